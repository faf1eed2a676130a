//! An app's failure as a bug report: the user's steps, the two views side by side, and the last frames.

use maud::{Markup, html};

use crate::platform::terminal::inert;
use crate::subject::Scene;

pub fn text(scene: &Scene) -> String {
    let mut lines = Vec::from_iter((!scene.steps.is_empty()).then(|| "steps:".to_owned()));
    lines.extend((1..).zip(&scene.steps).map(|(number, step)| format!("  {number}. {step}")));
    if !scene.view.is_empty() {
        let cells = scene.view.iter().flat_map(|aspect| &aspect.expected);
        let width = cells.map(|cell| cell.chars().count()).fold("expected".len(), usize::max);
        lines.push(format!(
            "the chat {}:\n    {:8}  {:width$}  | actual",
            scene.chat, "", "expected"
        ));
        for aspect in &scene.view {
            for row in 0..aspect.expected.len().max(aspect.actual.len()) {
                let mark = if row == 0 && aspect.fault.is_some() { ">" } else { " " };
                let member = if row == 0 { aspect.member } else { "" };
                let [expected, actual] = [&aspect.expected, &aspect.actual]
                    .map(|cells| cells.get(row).map_or("", String::as_str));
                lines.push(
                    format!("  {mark} {member:8}  {expected:width$}  | {actual}").trim_end().into(),
                );
            }
        }
    }
    lines.extend((!scene.frames.is_empty()).then(|| "the last frames:".into()));
    lines.extend(scene.frames.iter().map(|frame| format!("  {frame}")));
    lines.join("\n")
}

pub fn html(scene: &Scene) -> Markup {
    html! {
        h3 { "Steps" }
        ol { @for step in &scene.steps { li dir="auto" { (inert(step)) } } }
        @if !scene.view.is_empty() {
            h3 { "The chat " (inert(&scene.chat)) }
            table.view {
                thead { tr { th {} th { "Expected" } th { "Actual" } } }
                tbody {
                    @for aspect in &scene.view {
                        tr.fail[aspect.fault.is_some()] {
                            th { (aspect.member) }
                            @for cells in [&aspect.expected, &aspect.actual] {
                                td { @for cell in cells { div dir="auto" { (inert(cell)) } } }
                            }
                        }
                    }
                }
            }
        }
        h3 { "The last frames" }
        pre { (inert(&scene.frames.join("\n"))) }
    }
}
