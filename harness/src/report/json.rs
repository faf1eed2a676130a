//! A report as JSON.

use serde_json::{Value, json};

use super::finding;
use crate::runner::{Finding, Report};

/// Whether a file that starts so is one of these reports.
pub fn is_report(start: &str) -> bool {
    let lines = Vec::from_iter(start.lines().take(4).map(str::trim_start));
    let beginnings = ["{", r#""codex": "#, r#""ok": "#, r#""stopped": "#];
    lines.len() == beginnings.len()
        && lines.iter().zip(beginnings).all(|(line, beginning)| line.starts_with(beginning))
}

pub fn of(report: &Report) -> String {
    let whole = json!({
        "codex": report.codex(),
        "ok": report.is_clean(),
        "stopped": report.stopped,
        "note": report.note,
        "findings": Vec::from_iter(report.findings().iter().map(of_finding)),
        "cases": report.cases,
    });
    format!("{whole:#}\n")
}

fn of_finding(one: &Finding<'_>) -> Value {
    let mut names = Vec::new();
    // With several versions, a case may be there once for each.
    for case in one.cases() {
        if !names.contains(&&case.name) {
            names.push(&case.name);
        }
    }
    json!({
        "id": one.id,
        "heading": one.heading(),
        "rule": finding::rule_id(one),
        "seen": one.is_seen(),
        "expected": one.is_expected(),
        "case": one.case.name,
        "codex": one.case.codex,
        "cases": names,
    })
}
