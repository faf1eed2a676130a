//! A report as a page.

use maud::html;

use super::scene;
use super::text::{complaint, evidence, explanation, summary};
use crate::engine::Report;
use crate::platform::terminal::inert;
use crate::tools::show::Timeline;
use crate::tools::show::html::{page, view};

/// The cases as a table. Each failure opens to its explanation and its timeline.
pub fn of(report: &Report) -> String {
    let body = html! {
        p { (summary(report)) }
        @if let Some(why) = &report.stopped { p.stopped { "Stopped: " (why) } }
        table.cases {
            thead { tr { th { "Verdict" } th { "Case" } th { "Rule" } th { "Codex" } th { "Origin" } th { "What the server does" } } }
            tbody {
                @for (index, case) in report.cases.iter().enumerate() {
                    tr {
                        td class=(format!("verdict {}", case.ruling.verdict)) { (case.ruling.verdict) }
                        td { @if case.ruling.verdict.is_failure() { a href=(format!("#case-{index}")) { (inert(&case.name)) } } @else { (inert(&case.name)) } }
                        td { (case.ruling.rule) }
                        td { (case.codex) }
                        td { @if case.seen { "seen" } @else { "hypothetical" } }
                        td { (inert(&case.title)) @if let Some(reason) = &case.expected { br; em { "Expected to fail: " (inert(reason)) } } }
                    }
                }
            }
        }
        @for (index, case) in report.cases.iter().enumerate().filter(|(_, case)| case.ruling.verdict.is_failure()) {
            section.failure id=(format!("case-{index}")) {
                h2 { (inert(&case.name)) ": " (case.ruling.verdict) " " a href="#" { "back to the cases" } }
                @if let Some(scene) = &case.ruling.scene {
                    div.report { pre { (inert(&complaint(case))) } (scene::html(scene)) pre { (inert(&evidence(case))) } }
                } @else {
                    pre { (inert(&explanation(case))) }
                }
                @if let Some(session) = &case.ruling.session { (view(&Timeline::new(session, &[], None), session)) }
            }
        }
    };
    page(&format!("codex-conform {}", report.command), &body)
}
