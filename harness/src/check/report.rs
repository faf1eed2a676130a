//! The results of `check`, for people and for CI.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;

use super::{Outcome, Verdict};
use crate::{scenario::Rule, terminal};

const STALE: &str = "it passes, so take it out of the expected failures";

pub struct Report {
    pub codex: String,
    pub cases: Vec<Outcome>,
    pub took: Duration,
    /// Why not every case was run.
    pub stopped: Option<String>,
}

impl Report {
    pub fn is_clean(&self) -> bool {
        self.stopped.is_none() && !self.cases.iter().any(Outcome::is_surprise)
    }

    pub fn summary(&self) -> String {
        let mut counts = BTreeMap::new();
        self.cases.iter().for_each(|case| *counts.entry(case.verdict).or_insert(0) += 1);
        let counts: Vec<_> =
            counts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
        let count = |is_it: fn(&Outcome) -> bool| {
            self.cases.iter().filter(|case| case.expected.is_some() && is_it(case)).count()
        };
        let notes = [
            (count(|case| case.verdict.is_failure()), "expected to fail"),
            (count(Outcome::is_surprise), "stale"),
        ];
        let notes = notes
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("; {count} {what}"));
        format!(
            "{}{}; on codex {}; {:.1} s",
            if counts.is_empty() { "no cases".into() } else { counts.join(", ") },
            notes.collect::<String>(),
            self.codex,
            self.took.as_secs_f64()
        )
    }

    /// A line a case, then each surprise in full, then the totals.
    pub fn text(&self) -> String {
        let shown = || {
            self.cases
                .iter()
                .filter(|case| self.stopped.is_none() || case.verdict != Verdict::Skipped)
        };
        let width = shown().map(|case| case.name.len()).max().unwrap_or(0);
        let mut lines = Vec::new();
        for case in shown() {
            let (word, note) = match (case.verdict, &case.expected) {
                (Verdict::Pass, Some(_)) => ("STALE".into(), STALE.into()),
                (Verdict::Skipped, _) => ("skipped".into(), case.detail.clone()),
                (verdict, Some(reason)) => (verdict.to_string(), format!("expected: {reason}")),
                (Verdict::Pass, None) => ("pass".into(), case.title.clone()),
                (verdict, None) => (verdict.to_string().to_uppercase(), case.title.clone()),
            };
            let origin = if case.seen { "seen" } else { "hypothetical" };
            lines.push(format!(
                "{word:7}  {:width$}  {:6}  {origin:12}  {note}",
                case.name, case.rule
            ));
        }
        for case in shown().filter(|case| {
            case.verdict.is_failure() && (case.is_surprise() || self.stopped.is_some())
        }) {
            lines.push(format!("\n--- {}: {}\n{}", case.name, case.verdict, explanation(case)));
        }
        lines.extend(self.stopped.iter().map(|why| format!("\nstopped: {why}")));
        format!("{}\n\n{}", lines.join("\n"), self.summary())
    }

    pub fn json(&self) -> String {
        format!(
            "{:#}\n",
            json!({ "codex": self.codex, "ok": self.is_clean(), "stopped": self.stopped, "cases": self.cases })
        )
    }

    /// An expected failure counts as skipped, and a stale entry as a failure.
    pub fn junit(&self) -> Result<String> {
        let mut suite = TestSuite::new(format!("codex {}", self.codex));
        for case in &self.cases {
            let (mut status, message) = match (case.verdict, &case.expected) {
                (Verdict::Pass, None) => (TestCaseStatus::success(), String::new()),
                (Verdict::Pass, Some(_)) => {
                    (TestCaseStatus::non_success(NonSuccessKind::Failure), STALE.into())
                }
                (Verdict::Skipped, _) => (TestCaseStatus::skipped(), case.detail.clone()),
                (verdict, Some(reason)) => {
                    (TestCaseStatus::skipped(), format!("expected {verdict}: {reason}"))
                }
                (_, None) => (
                    TestCaseStatus::non_success(NonSuccessKind::Failure),
                    format!("{}: {}", case.rule, case.why),
                ),
            };
            status.set_type(case.verdict.to_string()).set_message(xml_text(&message));
            if case.verdict.is_failure() {
                status.set_description(xml_text(&explanation(case)));
            }
            let mut test = TestCase::new(xml_text(&case.name), status);
            test.set_classname(case.rule).set_time(Duration::from_secs_f64(case.seconds));
            suite.add_test_case(test);
        }
        if let Some(why) = &self.stopped {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message(xml_text(why));
            suite.add_test_case(TestCase::new("the run", status));
        }
        let mut report = quick_junit::Report::new("codex-conform");
        Ok(report.set_time(self.took).add_test_suite(suite).to_string()?)
    }
}

/// XML cannot hold these, even escaped.
fn xml_text(text: &str) -> String {
    terminal::inert(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

pub fn explanation(case: &Outcome) -> String {
    let mut lines: Vec<_> =
        Rule::named(case.rule).iter().map(|rule| format!("breaks {rule}")).collect();
    lines.push(case.why.clone());
    lines.extend(case.detail.lines().map(|line| format!("  {line}")));
    if !case.stderr.is_empty() {
        lines.push("its stderr ends:".into());
        let tail: Vec<_> = case.stderr.lines().rev().take(12).collect();
        lines.extend(
            tail.into_iter().rev().map(|line| format!("  | {}", terminal::shorten(line, 200))),
        );
    }
    lines.extend(case.recording.iter().map(|path| format!("recording: {}", path.display())));
    lines.push(format!("repeat: {}", case.repeat));
    lines.join("\n")
}
