//! A report as a page.

use maud::{Markup, html};

use super::text::{evidence, explanation, full_name, remark, summary, what_is_wrong, why_replayed};
use super::{bug_report, focus};
use crate::platform::terminal::escape_controls;
use crate::recording::show::Timeline;
use crate::recording::show::html::{page, view};
use crate::runner::{CaseResult, Report, Standing};

/// The cases as a table. Each failure opens to its explanation and its timeline.
pub fn of(report: &Report) -> String {
    // An address needs no escape, and outlasts a run.
    let address = |case: &CaseResult| {
        let version =
            if report.names_versions() { format!("-on-{}", case.codex) } else { String::new() };
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        let name = format!("case-{}{version}", case.name);
        String::from_iter(name.bytes().map(|byte| {
            if is_plain(byte) { char::from(byte).into() } else { format!("~{byte:02x}") }
        }))
    };
    let body = html! {
        p { (summary(report)) }
        @if let Some(why) = &report.stopped { p.stopped { "Stopped: " (escape_controls(why)) } }
        @if let Some(note) = &report.note { p { (escape_controls(note)) } }
        table.cases {
            thead { tr { th { "Verdict" } th { "Case" } th { "Rule" } th { "Codex" } th { "Origin" } th { "What the server does" } } }
            tbody { @for case in &report.cases { (row(case, &address(case))) } }
        }
        @for case in report.cases.iter().filter(|case| case.outcome.verdict.is_failure()) {
            (failure(case, &full_name(report, case), &address(case)))
        }
    };
    page(&format!("codex-conform {}", report.command), &body, include_str!("cases.js"))
}

fn row(case: &CaseResult, address: &str) -> Markup {
    let verdict = case.outcome.verdict;
    let (word, class) = match case.standing() {
        Standing::Stale => ("stale".into(), "fail".into()),
        Standing::Expected => (format!("expected {verdict}"), "expected".into()),
        Standing::Unexpected | Standing::Changed if !verdict.is_failure() => {
            (verdict.to_string(), "fail".into())
        }
        _ => (verdict.to_string(), verdict.to_string()),
    };
    let note = Vec::from_iter(remark(case).into_iter().chain(why_replayed(case))).join("; ");
    html! {
        tr.wrong[verdict.is_failure() || case.is_surprise()] id=(address) {
            td.verdict.(class) { (word) }
            td { a href={ "#" (address) } { (escape_controls(&case.name)) } }
            td { (case.outcome.rule_id()) }
            td { (case.codex) }
            td { @if case.seen { "seen" } @else { "hypothetical" } }
            td { div dir="auto" { (escape_controls(&case.title)) } @if !note.is_empty() { em { (escape_controls(&note)) } } }
        }
    }
}

fn failure(case: &CaseResult, name: &str, address: &str) -> Markup {
    let timeline = case.outcome.session.as_ref().map(|session| {
        let focus = focus::of(&case.outcome, session);
        let faults = focus.iter().map(|focus| (focus.record, vec![focus.why.into()])).collect();
        let mut timeline = Timeline::new(session, &[], None, &faults);
        timeline.suspect = focus.and_then(|focus| timeline.event_of(focus.record));
        view(&timeline, session, &format!("{address}/"))
    });
    html! {
        dialog.failure data-case=(address) aria-label=(escape_controls(name)) {
            header {
                h2 { (escape_controls(name)) ": " (case.outcome.verdict) }
                button.onward { "Next failed case" }
                button.back { "Back to the cases" }
            }
            @if let Some(report) = &case.outcome.bug_report {
                div.report tabindex="0" { pre { (escape_controls(&what_is_wrong(case))) } (bug_report::html(report)) pre { (escape_controls(&evidence(case))) } }
            } @else {
                pre.report tabindex="0" { (escape_controls(&explanation(case))) }
            }
            @if let Some(timeline) = timeline { (timeline) }
        }
    }
}
