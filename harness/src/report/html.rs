//! A report as a page.

use maud::{Markup, html};

use super::text::{full_name, output, remark, summary, what_is_wrong, why_replayed};
use super::{bug_report, finding};
use crate::platform::terminal::escape_controls;
use crate::recording::show::Timeline;
use crate::recording::show::html::{page_with, view};
use crate::runner::{CaseResult, Finding, Report, Standing};

/// The findings, and then the cases as a table. Each failure opens to its explanation and its timeline.
pub fn of(report: &Report) -> String {
    let findings = finding::shown(report);
    let body = html! {
        p { (summary(report)) }
        @if let Some(why) = &report.stopped { p.stopped { "Stopped: " (escape_controls(why)) } }
        @if let Some(note) = &report.note { p { (escape_controls(note)) } }
        @if !findings.is_empty() { ol.findings { @for one in &findings { (item(report, one)) } } }
        table.cases {
            thead { tr { th { "Verdict" } th { "Case" } th { "Rule" } th { "Codex" } th { "Origin" } th { "What the server does" } } }
            tbody { @for case in &report.cases { (row(case, &address(report, case))) } }
        }
        @for case in report.cases.iter().filter(|case| case.outcome.verdict.is_failure()) {
            (failure(case, &full_name(report, case), &address(report, case)))
        }
    };
    let title = format!("codex-conform {}", report.command);
    page_with(&title, &body, include_str!("cases.js"), include_str!("findings.css"))
}

/// It needs no escape, and outlasts a run.
fn address(report: &Report, case: &CaseResult) -> String {
    let version =
        if report.names_versions() { format!("-on-{}", case.codex) } else { String::new() };
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    let name = format!("case-{}{version}", case.name);
    String::from_iter(
        name.bytes().map(|byte| {
            if is_plain(byte) { char::from(byte).into() } else { format!("~{byte:02x}") }
        }),
    )
}

fn item(report: &Report, one: &Finding<'_>) -> Markup {
    let link = |case: &CaseResult, text: &str| {
        html! { a href={ "#" (address(report, case)) } dir="auto" { (escape_controls(text)) } }
    };
    html! {
        li id={ "finding-" (one.id) } {
            h2 { (link(one.case, one.heading())) }
            p {
                (finding::facts(one)) "; shown on " (escape_controls(&full_name(report, one.case)))
                @if !finding::rule_id(one).is_empty() { "; breaks " (finding::rule_id(one)) }
            }
            @if let Some(screen) = one.case.outcome.bug_report.as_ref().and_then(bug_report::screenshot) { (screen) }
            @if !one.others.is_empty() {
                details {
                    summary { "It also fails " (finding::counted(one.others.len(), "case")) }
                    @for case in &one.others { (link(case, &full_name(report, case))) " " }
                }
            }
        }
    }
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
    let outcome = &case.outcome;
    let timeline = outcome.session.as_ref().map(|session| {
        let focus = outcome.focus.as_ref();
        let faults = focus.iter().map(|focus| (focus.record(), vec![focus.why.into()])).collect();
        let mut timeline = Timeline::new(session, &[], None, &faults);
        if outcome.cause.is_some() {
            timeline.excuse_degraded();
        }
        timeline.suspect = focus.and_then(|focus| timeline.event_of(focus.record()));
        view(&timeline, session, &format!("{address}/"))
    });
    html! {
        dialog.failure data-case=(address) aria-label=(escape_controls(name)) {
            header {
                h2 { (escape_controls(name)) ": " (outcome.verdict) }
                button.onward { "Next failed case" }
                button.back { "Back to the cases" }
            }
            div.gist {
                h3 dir="auto" { (escape_controls(outcome.heading())) }
                @if let Some(report) = &outcome.bug_report { (bug_report::differences(report)) }
                @if let Some(screen) = outcome.bug_report.as_ref().and_then(bug_report::screenshot) {
                    details { summary { "The screen" } (screen) }
                }
                @if !case.repeat.is_empty() { pre.repeat { (escape_controls(&case.repeat)) } }
            }
            div.report tabindex="0" {
                pre { (escape_controls(&what_is_wrong(case))) }
                @if let Some(report) = &outcome.bug_report { (bug_report::html(report)) }
                pre { (escape_controls(&output(case).join("\n"))) }
            }
            @if let Some(timeline) = timeline { (timeline) }
        }
    }
}
