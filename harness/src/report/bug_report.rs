//! An app's failure as a bug report: the user's steps, the two views side by side, and the last frames.

use maud::{Markup, html};

use crate::platform::table;
use crate::platform::terminal::escape_controls;
use crate::runner::BugReport;

pub fn text(report: &BugReport) -> String {
    let mut lines = Vec::new();
    if !report.steps.is_empty() {
        lines.push("steps:".to_owned());
        lines.extend((1..).zip(&report.steps).map(|(number, step)| format!("  {number}. {step}")));
    }
    if !report.view.is_empty() {
        lines.push(format!("the chat {}:", report.chat));
        lines.push(views(report));
    }
    if !report.frames.is_empty() {
        lines.push("the last frames:".into());
        lines.extend(report.frames.iter().map(|frame| format!("  {frame}")));
    }
    lines.join("\n")
}

fn views(report: &BugReport) -> String {
    let mut rows = vec![[String::new(), "expected".into(), "| actual".into()]];
    for member in &report.view {
        let mark = if member.violation.is_some() { ">" } else { " " };
        for row in 0..member.expected.len().max(member.actual.len()) {
            let heading =
                if row == 0 { format!("  {mark} {}", member.member) } else { String::new() };
            let cell = |cells: &[String]| cells.get(row).cloned().unwrap_or_default();
            rows.push([heading, cell(&member.expected), format!("| {}", cell(&member.actual))]);
        }
    }
    table::of_rows(rows)
}

pub fn html(report: &BugReport) -> Markup {
    html! {
        h3 { "Steps" }
        ol { @for step in &report.steps { li dir="auto" { (escape_controls(step)) } } }
        @if !report.view.is_empty() {
            h3 { "The chat " (escape_controls(&report.chat)) }
            table.view {
                thead { tr { th {} th { "Expected" } th { "Actual" } } }
                tbody {
                    @for member in &report.view {
                        tr.fail[member.violation.is_some()] {
                            th { (member.member) }
                            @for cells in [&member.expected, &member.actual] {
                                td { @for cell in cells { div dir="auto" { (escape_controls(cell)) } } }
                            }
                        }
                    }
                }
            }
        }
        h3 { "The last frames" }
        pre { (escape_controls(&report.frames.join("\n"))) }
    }
}
