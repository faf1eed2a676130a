//! A report for a terminal: a line a case, then each surprise in full, then the totals.

use std::collections::BTreeMap;

use super::scene;
use crate::engine::{CaseResult, Report};
use crate::platform::terminal::shorten;
use crate::scenario::Rule;
use crate::subject::{Ruling, Verdict};

pub const STALE: &str = "it passes, so take it out of the expected failures";

pub fn of(report: &Report) -> String {
    let is_stopped = report.stopped.is_some();
    let shown: Vec<_> = report
        .cases
        .iter()
        .filter(|case| !is_stopped || case.ruling.verdict != Verdict::Skipped)
        .collect();
    let width = shown.iter().map(|case| case.name.len()).max().unwrap_or(0);
    let failed = shown
        .iter()
        .filter(|case| case.ruling.verdict.is_failure() && (case.is_surprise() || is_stopped));
    let stopped = report.stopped.iter().map(|why| format!("\nstopped: {why}"));
    if !["run", "add"].contains(&report.command) {
        let failures = failed.map(|case| {
            format!("\n--- {}: {}\n{}", case.name, case.ruling.verdict, explanation(case))
        });
        let lines = shown.iter().map(|case| row(case, width)).chain(failures).chain(stopped);
        return Vec::from_iter(
            lines.chain([format!("\n{}", summary(report))]).chain(report.note.clone()),
        )
        .join("\n");
    }

    // `run` has a case for each version, and a line for each scenario.
    let (scenarios, mut lines) = (shown.chunk_by(|a, b| a.name == b.name), Vec::new());
    for runs in scenarios.clone().filter(|_| report.command == "run") {
        let word = if runs.iter().any(|run| run.is_surprise()) { "FAIL" } else { "pass" };
        lines.push(format!(
            "{word}  {:width$}  {:9}  {}",
            runs[0].name, runs[0].label, runs[0].title
        ));
    }
    let (count, kinds) = (failed.clone().count(), tally(scenarios.map(|runs| &runs[0].label)));
    lines.extend(failed.map(|CaseResult { name, codex, ruling, repeat, .. }| {
        format!("\n--- {name} on codex {codex}\n{}\nrepeat: {repeat}", ruling.detail)
    }));
    lines.extend(report.note.iter().map(|note| format!("\n{note}")).chain(stopped));
    if report.command == "add" && (is_stopped || shown.is_empty()) {
        return lines.join("\n").trim_start().into();
    }
    let took = report.took.as_secs_f64();
    lines.push(format!("\nscenarios: {kinds}; on codex {}; {took:.2} s", report.codex));
    format!("{}\n{} passed, {count} failed", lines.join("\n"), shown.len() - count)
}

fn row(case: &CaseResult, width: usize) -> String {
    let [word, name, rule, origin, note] = cells(case);
    format!("{word:7}  {name:width$}  {rule:6}  {origin:12}  {note}")
}

/// A case's verdict, name, rule and origin, and what there is to say of it.
pub fn cells(case: &CaseResult) -> [String; 5] {
    let (word, note) = match (case.ruling.verdict, &case.expected) {
        (Verdict::Pass, Some(_)) => ("STALE".into(), STALE.into()),
        (Verdict::Skipped, _) => ("skipped".into(), case.ruling.detail.clone()),
        (verdict, Some(reason)) => (verdict.to_string(), format!("expected: {reason}")),
        (Verdict::Pass, None) => ("pass".into(), case.title.clone()),
        (verdict, None) => (verdict.to_string().to_uppercase(), case.title.clone()),
    };
    let origin = if case.seen { "seen" } else { "hypothetical" };
    [word, case.name.clone(), case.ruling.rule.into(), origin.into(), note]
}

fn tally<T: Ord + std::fmt::Display>(words: impl Iterator<Item = T>) -> String {
    let mut counts = BTreeMap::new();
    words.for_each(|word| *counts.entry(word).or_insert(0) += 1);
    let counts: Vec<_> = counts.iter().map(|(word, count)| format!("{count} {word}")).collect();
    if counts.is_empty() { "no cases".into() } else { counts.join(", ") }
}

pub fn summary(report: &Report) -> String {
    let listed = || report.cases.iter().filter(|case| case.expected.is_some());
    let notes = [
        (listed().filter(|case| case.ruling.verdict.is_failure()).count(), "expected to fail"),
        (listed().filter(|case| case.is_surprise()).count(), "stale"),
    ];
    let notes: String = notes
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("; {count} {what}"))
        .collect();
    let verdicts = tally(report.cases.iter().map(|case| case.ruling.verdict));
    format!("{verdicts}{notes}; on codex {}; {:.1} s", report.codex, report.took.as_secs_f64())
}

pub fn explanation(case: &CaseResult) -> String {
    let scene = case.ruling.scene.as_ref().map(scene::text);
    Vec::from_iter([Some(complaint(case)), scene, Some(evidence(case))].into_iter().flatten())
        .join("\n")
}

/// What is wrong.
pub fn complaint(case: &CaseResult) -> String {
    let Ruling { rule, detail, .. } = &case.ruling;
    let breaks =
        Rule::named(rule).map_or(format!("breaks {rule}"), |rule| format!("breaks {rule}"));
    let mut lines =
        Vec::from_iter((!rule.is_empty() && !detail.contains(&breaks)).then_some(breaks));
    lines.push(case.why.clone());
    lines.extend(detail.lines().map(|line| format!("  {line}")));
    lines.join("\n")
}

/// What the driver printed, and how to see it again.
pub fn evidence(case: &CaseResult) -> String {
    let (Ruling { stdout, stderr, .. }, mut lines) = (&case.ruling, Vec::new());
    for (name, text) in
        [("stdout", stdout), ("stderr", stderr)].into_iter().filter(|(_, text)| !text.is_empty())
    {
        lines.push(format!("its {name} ends:"));
        // A stack trace can be long, and comes after its message.
        let (all, is_message) =
            (Vec::from_iter(text.lines()), |line: &&&str| line.contains("rror:"));
        let (earlier, last) = all.split_at(all.len().saturating_sub(12));
        let tail = earlier.iter().rfind(is_message).into_iter().chain(last);
        lines.extend(tail.map(|line| format!("  | {}", shorten(line, 200))));
    }
    lines.extend(case.recording.iter().map(|path| format!("recording: {}", path.display())));
    lines.push(format!("repeat: {}", case.repeat));
    lines.join("\n")
}
