//! A report as JUnit XML.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::grade::{Grade, grade};
use super::text::{explanation, full_name, why_replayed};
use crate::platform::terminal;
use crate::runner::Report;

/// Whether a file that starts so is one of these reports.
pub fn is_report(start: &str) -> bool {
    let second = start.lines().nth(1).unwrap_or_default();
    start.starts_with("<?xml") && second.starts_with(r#"<testsuites name="codex-conform""#)
}

pub fn of(report: &Report) -> Result<String> {
    let mut suite = TestSuite::new(format!("codex {}", report.codex()));
    for case in &report.cases {
        let outcome = &case.outcome;
        let (grade, message) = grade(case);
        let mut status = match grade {
            Grade::Pass => TestCaseStatus::success(),
            Grade::Skip => TestCaseStatus::skipped(),
            Grade::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        };
        status.set_type(outcome.verdict.to_string()).set_message(xml_text(&message));
        if outcome.verdict.is_failure() {
            status.set_description(xml_text(&explanation(case)));
        }
        let mut test = TestCase::new(xml_text(&full_name(report, case)), status);
        if let Some(why) = why_replayed(case) {
            test.set_system_out(xml_text(&why));
        }
        test.set_classname(outcome.rule.map_or("client", |rule| rule.id))
            .set_time(Duration::from_secs_f64(case.seconds));
        suite.add_test_case(test);
    }
    if let Some(why) = &report.stopped {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(xml_text(why));
        suite.add_test_case(TestCase::new("the run", status));
    }
    let mut whole = quick_junit::Report::new("codex-conform");
    let xml = whole.set_time(report.took).add_test_suite(suite).to_string()?;
    // Jenkins' schema allows this attribute on a suite, and not on `testsuites`, which comes first.
    Ok(xml.replacen(&format!(" skipped=\"{}\"", whole.skipped), "", 1))
}

/// XML cannot hold these, even escaped.
fn xml_text(text: &str) -> String {
    terminal::escape_controls(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
