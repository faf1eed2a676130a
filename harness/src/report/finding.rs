//! What every format says of a finding.

use super::text::{full_name, needs_explaining};
use crate::runner::{CaseResult, Finding, Report, Standing};

/// Those that a report shows in full.
pub fn shown(report: &Report) -> Vec<Finding<'_>> {
    let mut findings = report.findings();
    findings.retain(|finding| needs_explaining(finding.case, report.stopped.is_some()));
    findings
}

pub fn origin(finding: &Finding<'_>) -> &'static str {
    if finding.is_seen() { "seen" } else { "hypothetical" }
}

/// Empty if something went wrong before the rule was broken.
pub fn rule_id(finding: &Finding<'_>) -> &'static str {
    let outcome = &finding.case.outcome;
    if outcome.has_earlier_cause { "" } else { outcome.rule_id() }
}

/// Its id, its origin and its size.
pub fn facts(finding: &Finding<'_>) -> String {
    let count = finding.others.len() + 1;
    format!("finding {}; {}; {}", finding.id, origin(finding), counted(count, "case"))
}

/// A line that names its other cases. None if it has none.
pub fn other_cases(report: &Report, finding: &Finding<'_>) -> Option<String> {
    let names = Vec::from_iter(finding.others.iter().map(|case| listed_name(report, case)));
    if names.is_empty() {
        return None;
    }
    Some(format!("it also fails: {}", names.join(", ")))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn listed_name(report: &Report, case: &CaseResult) -> String {
    match case.standing() {
        Standing::Expected => format!("{} (expected)", full_name(report, case)),
        _ => full_name(report, case),
    }
}
