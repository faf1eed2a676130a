//! A report as JSON.

use serde_json::json;

use crate::runner::Report;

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
        "cases": report.cases,
    });
    format!("{whole:#}\n")
}
