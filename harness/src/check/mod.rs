//! Judges other people's code: a client through its driver, or a reducer through its output.

mod client;
mod driver;
mod evidence;
pub mod expected;
mod mutation;
mod reducer;
pub mod report;

use std::{path::PathBuf, time::Duration};

pub use client::Examiner;
use codex_projection::Recording;
pub use driver::Program;
pub use mutation::{Mutation, Seed};
pub use reducer::judge_reducer;
use serde::Serialize;

use crate::scenario::Scenario;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    /// It ended, with the wrong result.
    Fail,
    Hang,
    /// It ended, with no result.
    Crash,
    Skipped,
}

impl Verdict {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Pass | Self::Skipped)
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// How one case came out. Its JSON is an element of the report's `cases`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub name: String,
    pub rule: &'static str,
    pub verdict: Verdict,
    pub title: String,
    pub label: String,
    /// Whether real codex has been seen to do this.
    pub seen: bool,
    /// What a client that fails has got wrong.
    pub why: String,
    /// What happened, or why the case was skipped.
    pub detail: String,
    /// The end of the program's stderr, after a failure.
    pub stderr: String,
    /// The reason that the expected-failures file gives.
    pub expected: Option<String>,
    /// Where the session of a failure is kept.
    pub recording: Option<PathBuf>,
    /// The command that runs this case again.
    pub repeat: String,
    pub seconds: f64,
    #[serde(skip)]
    pub session: Option<Recording>,
}

impl Outcome {
    /// A case that has not run.
    pub fn skipped(scenario: &Scenario, why_not: &str) -> Self {
        let case = scenario.case();
        let pinned = crate::corpus::nearest(None);
        let rule = case.map_or_else(|| scenario.rules(&pinned), |case| case.rule.0.clone());
        Self {
            name: scenario.name.clone(),
            rule: rule.first().map_or("", |rule| rule.id),
            verdict: Verdict::Skipped,
            title: scenario.title().into(),
            label: scenario.label().to_string(),
            seen: case
                .and_then(|case| case.seen)
                .unwrap_or(scenario.label() == crate::scenario::Label::Live),
            why: case.map_or(scenario.title(), |case| &case.why).into(),
            detail: why_not.into(),
            stderr: String::new(),
            expected: None,
            recording: None,
            repeat: String::new(),
            seconds: 0.0,
            session: None,
        }
    }

    fn ended(self, verdict: Verdict, detail: String, took: Duration) -> Self {
        Self { verdict, detail, seconds: took.as_millis() as f64 / 1000.0, ..self }
    }

    /// It failed and nobody said that it would, or it passed and somebody said that it would not.
    pub fn is_surprise(&self) -> bool {
        self.verdict != Verdict::Skipped && self.verdict.is_failure() != self.expected.is_some()
    }
}
