//! A case as a test runner takes it: passed, skipped or failed, and why. An expected failure counts
//! as skipped, and a stale entry as a failure.

use serde::Serialize;
use serde_json::{Value, json};

use super::text::{STALE, explanation};
use crate::engine::{CaseResult, Report};
use crate::platform::terminal::inert;
use crate::subject::Verdict;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Pass,
    Skip,
    Fail,
}

/// With a line that says why.
pub fn grade(case: &CaseResult) -> (Grade, String) {
    let ruling = &case.ruling;
    match (ruling.verdict, &case.expected) {
        (Verdict::Pass, None) => (Grade::Pass, String::new()),
        (Verdict::Pass, Some(_)) => (Grade::Fail, STALE.into()),
        (Verdict::Skipped, _) => (Grade::Skip, ruling.detail.clone()),
        (verdict, Some(reason)) => (Grade::Skip, format!("expected {verdict}: {reason}")),
        (_, None) => {
            (Grade::Fail, format!("{}: {}", ruling.rule, case.why).trim_start_matches(": ").into())
        }
    }
}

/// What the helpers in `packages/` read of a run of one case.
pub fn of(report: &Report) -> Value {
    // If `plain-turn` has stopped the run, it stands first.
    let (grade, message) = match (report.cases.first(), &report.stopped) {
        (Some(case), Some(why)) if case.ruling.verdict.is_failure() => {
            (Grade::Fail, format!("{why}\n{}", explanation(case)))
        }
        (Some(case), None) => match grade(case) {
            (Grade::Fail, _) if case.ruling.verdict.is_failure() => {
                (Grade::Fail, format!("{}: {}", case.ruling.verdict, explanation(case)))
            }
            graded => graded,
        },
        (_, why) => (Grade::Fail, why.clone().unwrap_or_default()),
    };
    json!({ "grade": grade, "message": inert(&message) })
}
