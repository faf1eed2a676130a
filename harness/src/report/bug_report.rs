//! An app's failure as a bug report: the user's steps, the two views side by side, and the last frames.

use maud::{Markup, html};

use crate::oracle::MemberComparison;
use crate::platform::table;
use crate::platform::terminal::escape_controls;
use crate::runner::BugReport;

const DIFFERING_ROWS_SHOWN: usize = 2;

pub fn text(report: &BugReport) -> String {
    let mut lines = Vec::new();
    if !report.steps.is_empty() {
        lines.push("steps:".to_owned());
        lines.extend((1..).zip(&report.steps).map(|(number, step)| format!("  {number}. {step}")));
    }
    if has_wrong_member(report) {
        lines.push(format!("the chat {}:", report.chat));
        lines.push(views(report));
    }
    if !report.frames.is_empty() {
        lines.push("the last frames:".into());
        lines.extend(report.frames.iter().map(|frame| format!("  {frame}")));
    }
    if !report.acp.is_empty() {
        lines.push("the last messages of ACP:".into());
        lines.extend(report.acp.iter().map(|message| format!("  {message}")));
    }
    lines.join("\n")
}

/// If it has none, expected and actual would look the same.
fn has_wrong_member(report: &BugReport) -> bool {
    report.view.iter().any(|member| member.violation.is_some())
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

/// Of each wrong member, the rows that differ. They are few, so that they can stay in sight.
pub fn differences(report: &BugReport) -> Markup {
    let wrong = report.view.iter().filter(|member| member.violation.is_some());
    html! {
        @if has_wrong_member(report) {
            table.view.differences {
                (head())
                tbody {
                    @for member in wrong {
                        @let [expected, actual] = differing_rows(member);
                        (row(member, expected, actual))
                    }
                }
            }
        }
    }
}

pub fn screenshot(report: &BugReport) -> Option<Markup> {
    if report.withholds_screenshot {
        return Some(
            html! { p { "The screenshot is left out, since the screen showed a secret." } },
        );
    }
    let url = &report.screenshot.as_ref()?.url;
    Some(html! { img.screenshot src=(url) alt="The app's screen when the case failed"; })
}

pub fn html(report: &BugReport) -> Markup {
    html! {
        h3 { "Steps" }
        ol { @for step in &report.steps { li dir="auto" { (escape_controls(step)) } } }
        @if has_wrong_member(report) {
            h3 { "The chat " (escape_controls(&report.chat)) }
            table.view {
                (head())
                tbody { @for member in &report.view { (row(member, &member.expected, &member.actual)) } }
            }
        }
        h3 { "The last frames" }
        pre { (escape_controls(&report.frames.join("\n"))) }
        @if !report.acp.is_empty() {
            h3 { "The last messages of ACP" }
            pre { (escape_controls(&report.acp.join("\n"))) }
        }
    }
}

fn head() -> Markup {
    html! { thead { tr { th {} th { "Expected" } th { "Actual" } } } }
}

fn row(member: &MemberComparison, expected: &[String], actual: &[String]) -> Markup {
    html! {
        tr.fail[member.violation.is_some()] {
            th { (member.member) }
            @for cells in [expected, actual] {
                td {
                    @for cell in cells { div dir="auto" { (escape_controls(cell)) } }
                    @if cells.is_empty() { em { "no further row" } }
                }
            }
        }
    }
}

/// Its expected and its actual rows, from the first that differs.
fn differing_rows(member: &MemberComparison) -> [&[String]; 2] {
    let mut expected = &member.expected[..];
    let mut actual = &member.actual[..];
    while let Some((wanted, rest)) = expected.split_first() {
        // An expected row may end in a remark, such as that it need not be there.
        if actual.first().is_some_and(|shown| *wanted == *shown || *wanted == optional(shown)) {
            actual = &actual[1..];
        } else if !wanted.ends_with(&optional("")) {
            break;
        }
        expected = rest;
    }
    if expected.is_empty() && actual.is_empty() {
        expected = &member.expected;
        actual = &member.actual;
    }
    [expected, actual].map(|rows| &rows[..rows.len().min(DIFFERING_ROWS_SHOWN)])
}

fn optional(row: &str) -> String {
    format!("{row} (or not)")
}
