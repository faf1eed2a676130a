//! A report for a terminal: each new finding in full, then a line a case, then the totals.

use std::collections::BTreeMap;

use super::{bug_report, finding};
use crate::oracle::Verdict;
use crate::platform::table;
use crate::platform::terminal::shorten;
use crate::protocol::Topic;
use crate::runner::{BackendKind, CaseResult, Outcome, Report, Standing};

const UNJUDGED: &str = "The case was not judged, and has to be: it is named, or your own, or not among the expected failures.";

pub fn of(report: &Report) -> String {
    let shown = Vec::from_iter(report.cases.iter().filter(|case| case.has_run));
    let mut blocks = match report.command {
        "run" | "add" => of_scenarios(report, &shown),
        _ => of_cases(report, &shown),
    };
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

fn of_cases(report: &Report, shown: &[&CaseResult]) -> Vec<String> {
    let findings = finding::shown(report);
    let mut blocks = Vec::new();
    for (number, one) in (1..).zip(&findings) {
        let mut lines = vec![format!("=== {number} of {}: {}", findings.len(), one.heading())];
        lines.push(finding::facts(one));
        lines.push(in_full(report, one.case, &grounds(one.case)));
        lines.extend(finding::other_cases(report, one));
        blocks.push(lines.join("\n"));
    }
    for case in shown.iter().filter(|case| is_unjudged_surprise(case)) {
        blocks.push(in_full(report, case, &explanation(case)));
    }
    blocks.push(table::of_rows(shown.iter().map(|case| cells(report, case))));
    blocks.extend(report.stopped.iter().map(|why| format!("stopped: {why}")));
    blocks
        .push(Vec::from_iter([summary(report)].into_iter().chain(report.note.clone())).join("\n"));
    blocks
}

fn in_full(report: &Report, case: &CaseResult, text: &str) -> String {
    format!("--- {}: {}\n{text}", full_name(report, case), case.outcome.verdict)
}

/// `run` has a case for each version, and a line for each scenario.
fn of_scenarios(report: &Report, shown: &[&CaseResult]) -> Vec<String> {
    let is_stopped = report.stopped.is_some();
    let scenarios = Vec::from_iter(shown.chunk_by(|a, b| a.name == b.name));
    let mut blocks = Vec::new();
    if report.command == "run" {
        blocks.push(table::of_rows(scenarios.iter().map(|runs| {
            let word = if runs.iter().any(|run| run.is_surprise()) { "FAIL" } else { "pass" };
            [word, &runs[0].name, &runs[0].label, &runs[0].title]
        })));
    }
    let failed = Vec::from_iter(shown.iter().filter(|case| needs_explaining(case, is_stopped)));
    for CaseResult { name, codex, outcome, repeat, .. } in &failed {
        blocks.push(format!("--- {name} on codex {codex}\n{}\nrepeat: {repeat}", outcome.detail));
    }
    blocks.extend(report.note.clone());
    blocks.extend(report.stopped.iter().map(|why| format!("stopped: {why}")));
    if report.command == "run" || !(is_stopped || shown.is_empty()) {
        blocks.push(format!(
            "scenarios: {}; on codex {}; {:.2} s\n{} passed, {} failed",
            tally(scenarios.iter().map(|runs| &runs[0].label)),
            report.codex(),
            report.took.as_secs_f64(),
            shown.len() - failed.len(),
            failed.len()
        ));
    }
    blocks
}

/// Whether a report says in full what became of it.
pub fn needs_explaining(case: &CaseResult, is_stopped: bool) -> bool {
    matches!(case.standing(), Standing::Unexpected | Standing::Changed)
        || (is_stopped && case.outcome.verdict.is_failure())
}

/// Whether it needs explaining, and is in no finding.
pub fn is_unjudged_surprise(case: &CaseResult) -> bool {
    case.finding.is_none() && needs_explaining(case, false)
}

/// What there is to say of a case that is listed, or that was not judged.
pub fn remark(case: &CaseResult) -> Option<String> {
    let Outcome { verdict, detail, .. } = &case.outcome;
    let entry = match &case.expected {
        Some(entry) if case.has_run => entry,
        _ if verdict.is_judged() => return None,
        _ => return Some(detail.clone()),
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

/// What tells a case from the others of its report.
pub fn full_name(report: &Report, case: &CaseResult) -> String {
    if report.names_versions() && !case.name.ends_with(&case.codex) {
        return format!("{} on {}", case.name, case.codex);
    }
    case.name.clone()
}

/// For a case that was not on real codex, though its run was.
pub fn why_replayed(case: &CaseResult) -> Option<String> {
    case.outcome.why_replayed.as_ref().map(|why| format!("replayed: {why}"))
}

/// A case's verdict, name, rule and origin, and what there is to say of it.
pub fn cells(report: &Report, case: &CaseResult) -> [String; 5] {
    let verdict = case.outcome.verdict.to_string();
    let word = match case.standing() {
        Standing::Harmless | Standing::Expected => verdict,
        Standing::Unexpected | Standing::Changed => verdict.to_uppercase(),
        Standing::Stale => "STALE".into(),
    };
    let mut note = remark(case).unwrap_or(case.title.clone());
    if let Some(why) = why_replayed(case) {
        note += &format!(" ({why})");
    }
    let origin = if case.seen { "seen" } else { "hypothetical" };
    [word, full_name(report, case), case.outcome.rule_id().into(), origin.into(), note]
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
    let seconds = report.took.as_secs_f64();
    let findings = match finding::shown(report).len() {
        0 => String::new(),
        count => format!("; {}", finding::counted(count, "finding")),
    };
    format!("{verdicts}{notes}{}{findings}; {seconds:.1} s", backends(report))
}

/// The part of the summary that says what the cases ran on. Empty if the run ended before it knew.
fn backends(report: &Report) -> String {
    if report.versions.is_empty() {
        return String::new();
    }
    let on = report.backend.map_or("codex", BackendKind::phrase);
    let mut words = format!("; on {on} {}", report.codex());
    let is_replayed = |case: &&CaseResult| case.outcome.backend == Some(BackendKind::Replay);
    let replayed = report.cases.iter().filter(is_replayed).count();
    if report.backend == Some(BackendKind::Codex) && replayed > 0 {
        words += &format!("; {replayed} replayed");
    }
    words
}

/// All there is to say of a case, for a place that has no heading of a finding above it.
pub fn explanation(case: &CaseResult) -> String {
    match case.outcome.verdict.is_failure() {
        true => format!("{}\n{}", case.outcome.heading(), grounds(case)),
        false => grounds(case),
    }
}

/// What stands under its heading.
pub fn grounds(case: &CaseResult) -> String {
    let mut parts = vec![what_is_wrong(case)];
    parts.extend(case.outcome.bug_report.as_ref().map(bug_report::text));
    parts.push(evidence(case));
    parts.join("\n")
}

pub fn what_is_wrong(case: &CaseResult) -> String {
    let Outcome { rule, detail, .. } = &case.outcome;
    let mut lines = Vec::new();
    if case.standing() == Standing::Changed {
        lines.extend(remark(case));
    }
    if case.outcome.has_earlier_cause {
        lines.push("What came of that:".into());
    } else if case.outcome.verdict.is_failure() {
        let breaks = rule.map(|rule| match rule.topic() {
            Topic::UsersOwn => format!("breaks {}", rule.id),
            _ => format!("breaks {rule}"),
        });
        lines.extend(breaks.filter(|breaks| !detail.contains(breaks)));
        lines.push(case.why.clone());
    } else {
        lines.push(UNJUDGED.into());
    }
    lines.extend(detail.lines().map(|line| format!("  {line}")));
    lines.join("\n")
}

/// What the driver printed, and how to see it again.
fn evidence(case: &CaseResult) -> String {
    let mut lines = output(case);
    if !case.repeat.is_empty() {
        lines.push(format!("repeat: {}", case.repeat));
    }
    lines.join("\n")
}

/// What the driver printed, and where its session is.
pub fn output(case: &CaseResult) -> Vec<String> {
    let Outcome { stdout, stderr, .. } = &case.outcome;
    let mut lines = Vec::new();
    for (name, text) in
        [("stdout", stdout), ("stderr", stderr)].into_iter().filter(|(_, text)| !text.is_empty())
    {
        lines.push(format!("its {name} ends:"));
        // A stack trace can be long, and comes after its message.
        let all = Vec::from_iter(text.lines());
        let (earlier, last) = all.split_at(all.len().saturating_sub(12));
        let tail = earlier.iter().rfind(|line| line.contains("rror:")).into_iter().chain(last);
        lines.extend(tail.map(|line| format!("  | {}", shorten(line, 200))));
    }
    lines.extend(why_replayed(case));
    lines.extend(case.recording.iter().map(|path| format!("recording: {}", path.display())));
    lines
}
