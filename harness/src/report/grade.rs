//! A case as a test runner takes it: passed, skipped or failed, and why. An expected failure counts
//! as skipped, and whatever fails the run as a failure.

use serde::Serialize;
use serde_json::{Value, json};

use super::text::{explanation, needs_explaining, remark};
use crate::oracle::Verdict;
use crate::platform::terminal::escape_controls;
use crate::runner::{CaseResult, Report, Standing};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Pass,
    Skip,
    Fail,
}

/// With a line that says why.
pub fn grade(case: &CaseResult) -> (Grade, String) {
    let verdict = case.outcome.verdict;
    let message = match (case.standing(), &case.expected) {
        (Standing::Expected, Some(entry)) => format!("expected {verdict}: {}", entry.reason),
        (Standing::Unexpected, _) if case.outcome.has_earlier_cause => {
            case.outcome.heading().into()
        }
        (Standing::Unexpected, _) if verdict.is_failure() => {
            format!("{}: {}", case.outcome.rule_id(), case.why).trim_start_matches(": ").into()
        }
        _ => remark(case).unwrap_or_default(),
    };
    match verdict {
        _ if case.is_surprise() => (Grade::Fail, message),
        Verdict::Pass => (Grade::Pass, message),
        _ => (Grade::Skip, message),
    }
}

/// What the helpers in `packages/` read of a run of one case, on any number of versions.
pub fn of(report: &Report) -> Value {
    let case = match report.stopped {
        // If `plain-turn` has stopped the run, it stands first.
        Some(_) => report.cases.first(),
        None => report.cases.iter().min_by_key(|case| precedence(case)),
    };
    let (grade, message) = match (case, &report.stopped) {
        (Some(case), Some(why)) if case.outcome.verdict.is_failure() => {
            (Grade::Fail, format!("{why}\n{}", explanation(case)))
        }
        (Some(case), None) => match grade(case) {
            _ if needs_explaining(case, false) => {
                (Grade::Fail, format!("{}: {}", case.outcome.verdict, explanation(case)))
            }
            graded => graded,
        },
        (_, why) => (Grade::Fail, why.clone().unwrap_or_default()),
    };
    json!({ "grade": grade, "message": escape_controls(&message) })
}

/// Of the versions of a case, the one with the least speaks for all.
fn precedence(case: &CaseResult) -> u8 {
    match case.standing() {
        _ if case.is_surprise() => 0,
        Standing::Expected => 1,
        _ if case.outcome.verdict == Verdict::Pass => 2,
        _ => 3,
    }
}
