//! A report as Markdown, for the summary of a job on GitHub. What needs a look stands first.

use super::finding;
use super::text::{cells, full_name, grounds, is_unjudged_surprise, needs_explaining, summary};
use crate::platform::terminal::{escape_controls, one_line, shorten};
use crate::runner::{CaseResult, Report};

/// GitHub drops a summary of over 1 MiB, which a few hundred failures of this length stay under.
const MAX_EXPLANATION_CHARS: usize = 3000;

const HEADING: &str = "### codex-conform";

/// Whether a file that starts so is one of these reports.
pub fn is_report(start: &str) -> bool {
    let first = start.lines().next().unwrap_or_default();
    first.starts_with(HEADING) && (first.ends_with(": passed") || first.ends_with(": failed"))
}

pub fn of(report: &Report) -> String {
    let word = if report.is_clean() { "passed" } else { "failed" };
    let mut blocks = vec![format!("{HEADING} {}: {word}", report.command)];
    let stopped = report.stopped.iter().map(|why| format!("Stopped: {why}"));
    let remarks = [summary(report)].into_iter().chain(stopped).chain(report.note.clone());
    blocks.extend(remarks.map(|remark| plain(&remark)));

    for (number, one) in (1..).zip(finding::shown(report)) {
        blocks.push(format!("#### {number}. {}", plain(one.heading())));
        blocks.push(plain(&finding::facts(&one)));
        blocks.push(in_full(report, one.case, &grounds(one.case)));
        blocks.extend(finding::other_cases(report, &one).map(|line| plain(&line)));
    }

    let is_fault =
        |case: &&CaseResult| case.is_surprise() || needs_explaining(case, report.stopped.is_some());
    let (faults, others): (Vec<_>, Vec<_>) = report.cases.iter().partition(is_fault);
    if !faults.is_empty() {
        blocks.push(table(report, &faults));
    }
    for case in faults.iter().filter(|case| is_unjudged_surprise(case)) {
        blocks.push(in_full(report, case, &grounds(case)));
    }
    if !others.is_empty() {
        let heading = if faults.is_empty() { "Every case" } else { "The other cases" };
        blocks.push(folded(heading, &table(report, &others)));
    }
    blocks.join("\n\n") + "\n"
}

fn in_full(report: &Report, case: &CaseResult, text: &str) -> String {
    folded(&full_name(report, case), &fenced(&shorten(text, MAX_EXPLANATION_CHARS)))
}

fn table(report: &Report, cases: &[&CaseResult]) -> String {
    let row = |case: &&CaseResult| {
        format!("\n| {} |", cells(report, case).map(|cell| plain(&cell)).join(" | "))
    };
    let head = "| Verdict | Case | Rule | Origin | About |\n|---|---|---|---|---|";
    head.to_owned() + &String::from_iter(cases.iter().map(row))
}

fn folded(heading: &str, body: &str) -> String {
    let heading = maud::html! { summary { (escape_controls(&one_line(heading))) } }.into_string();
    format!("<details>{heading}\n\n{body}\n\n</details>")
}

/// One line, in which nothing is markup.
fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for character in escape_controls(&one_line(text)).chars() {
        if r"\`*_[]<>|&~$!#:@".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// A block whose fence is longer than any in the text.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", escape_controls(text))
}
