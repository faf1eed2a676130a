//! A report for a terminal: a line a case, then each surprise in full, then the totals.

use std::collections::BTreeMap;

use super::scene;
use crate::platform::terminal::shorten;
use crate::protocol::Rule;
use crate::runner::{CaseResult, Report, Standing};
use crate::subject::{Outcome, Verdict};

const UNJUDGED: &str = "The case was not judged, and has to be: it is named, or your own, or not among the expected failures.";

pub fn of(report: &Report) -> String {
    let is_stopped = report.stopped.is_some();
    let shown = Vec::from_iter(report.cases.iter().filter(|case| case.has_run));
    let width = shown.iter().map(|case| case.name.len()).max().unwrap_or(0);
    let failed = shown.iter().filter(|case| needs_explaining(case, is_stopped));
    let verdicts = shown.iter().map(|case| cells(case)[0].len());
    let verdict_width = verdicts.fold("skipped".len(), usize::max);
    let stopped = report.stopped.iter().map(|why| format!("\nstopped: {why}"));
    if !["run", "add"].contains(&report.command) {
        let failures = failed.map(|case| {
            format!("\n--- {}: {}\n{}", case.name, case.outcome.verdict, explanation(case))
        });
        let lines =
            shown.iter().map(|case| row(case, verdict_width, width)).chain(failures).chain(stopped);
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
    lines.extend(failed.map(|CaseResult { name, codex, outcome, repeat, .. }| {
        format!("\n--- {name} on codex {codex}\n{}\nrepeat: {repeat}", outcome.detail)
    }));
    lines.extend(report.note.iter().map(|note| format!("\n{note}")).chain(stopped));
    if report.command == "add" && (is_stopped || shown.is_empty()) {
        return lines.join("\n").trim_start().into();
    }
    let took = report.took.as_secs_f64();
    lines.push(format!("\nscenarios: {kinds}; on codex {}; {took:.2} s", report.codex));
    format!("{}\n{} passed, {count} failed", lines.join("\n"), shown.len() - count)
}

/// Whether a report says in full what became of it.
pub fn needs_explaining(case: &CaseResult, is_stopped: bool) -> bool {
    matches!(case.standing(), Standing::Unexpected | Standing::Changed)
        || (is_stopped && case.outcome.verdict.is_failure())
}

fn row(case: &CaseResult, verdict_width: usize, width: usize) -> String {
    let [word, name, rule, origin, note] = cells(case);
    format!("{word:verdict_width$}  {name:width$}  {rule:6}  {origin:12}  {note}")
}

/// What there is to say of a case that is listed, or that was not judged.
pub fn remark(case: &CaseResult) -> Option<String> {
    let Outcome { verdict, detail, .. } = &case.outcome;
    let Some(entry) = case.expected.as_ref().filter(|_| case.has_run) else {
        return (!verdict.is_judged()).then(|| detail.clone());
    };
    let reason = &entry.reason;
    Some(match (case.standing(), verdict) {
        (Standing::Stale, Verdict::Pass) => {
            format!("it passes, so take it out of the expected failures, where it has: {reason}")
        }
        (Standing::Stale, _) => {
            format!("it is among the expected failures, and is now skipped: {detail}")
        }
        (Standing::Changed, _) => {
            format!("it is listed as [{}], and is now [{}]", entry.how(), case.signature)
        }
        _ => format!("expected: {reason}"),
    })
}

/// A case's verdict, name, rule and origin, and what there is to say of it.
pub fn cells(case: &CaseResult) -> [String; 5] {
    let verdict = case.outcome.verdict.to_string();
    let word = match case.standing() {
        Standing::Harmless | Standing::Expected => verdict,
        Standing::Unexpected | Standing::Changed => verdict.to_uppercase(),
        Standing::Stale => "STALE".into(),
    };
    let note = remark(case).unwrap_or(case.title.clone());
    let origin = if case.seen { "seen" } else { "hypothetical" };
    [word, case.name.clone(), case.outcome.rule.into(), origin.into(), note]
}

fn tally<T: Ord + std::fmt::Display>(words: impl Iterator<Item = T>) -> String {
    let mut counts = BTreeMap::new();
    words.for_each(|word| *counts.entry(word).or_insert(0) += 1);
    let counts: Vec<_> = counts.iter().map(|(word, count)| format!("{count} {word}")).collect();
    if counts.is_empty() { "no cases".into() } else { counts.join(", ") }
}

pub fn summary(report: &Report) -> String {
    let count = |standing| report.cases.iter().filter(|case| case.standing() == standing).count();
    let notes = [
        (count(Standing::Expected), "expected to fail"),
        (count(Standing::Changed), "not as listed"),
        (count(Standing::Stale), "stale"),
    ];
    let notes: String = notes
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("; {count} {what}"))
        .collect();
    let verdicts = tally(report.cases.iter().map(|case| case.outcome.verdict));
    format!("{verdicts}{notes}; on codex {}; {:.1} s", report.codex, report.took.as_secs_f64())
}

pub fn explanation(case: &CaseResult) -> String {
    let scene = case.outcome.scene.as_ref().map(scene::text);
    Vec::from_iter([Some(complaint(case)), scene, Some(evidence(case))].into_iter().flatten())
        .join("\n")
}

/// What is wrong.
pub fn complaint(case: &CaseResult) -> String {
    let Outcome { rule, detail, .. } = &case.outcome;
    let mut lines = Vec::new();
    if case.standing() == Standing::Changed {
        lines.extend(remark(case));
    }
    if case.outcome.verdict.is_failure() {
        let breaks =
            Rule::named(rule).map_or(format!("breaks {rule}"), |rule| format!("breaks {rule}"));
        if !rule.is_empty() && !detail.contains(&breaks) {
            lines.push(breaks);
        }
        lines.push(case.why.clone());
    } else {
        lines.push(UNJUDGED.into());
    }
    lines.extend(detail.lines().map(|line| format!("  {line}")));
    lines.join("\n")
}

/// What the driver printed, and how to see it again.
pub fn evidence(case: &CaseResult) -> String {
    let (Outcome { stdout, stderr, .. }, mut lines) = (&case.outcome, Vec::new());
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
    if !case.repeat.is_empty() {
        lines.push(format!("repeat: {}", case.repeat));
    }
    lines.join("\n")
}
