//! What is judged: our reducer, another reducer, or a client through its driver.

mod driver;
mod evidence;
pub mod judge;
mod program;
mod reducer;

use std::fmt;

use anyhow::Result;
use codex_projection::Recording;
pub use program::Program;
use semver::Version;
use serde::Serialize;

use self::judge::{judge, reference};
use crate::scenario::{Failure, Scenario};

pub enum Candidate {
    Reference,
    /// With true it is looked at after every record, and not only where a scenario has to.
    Reducer(Program, bool),
    Driver(Program),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Pass,
    /// It ended, with the wrong result.
    Fail,
    Hang,
    /// It ended, with no result.
    Crash,
    Skipped,
}

/// A verdict, and its grounds.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Ruling {
    pub verdict: Verdict,
    /// Empty if it is the case's own.
    pub rule: &'static str,
    /// What happened, or why the case was skipped.
    pub detail: String,
    /// The end of the program's stderr, after a failure.
    pub stderr: String,
    /// The session of a failure.
    #[serde(skip)]
    pub session: Option<Recording>,
}

/// A scenario, and the session on which it is judged.
pub struct Sitting<'a> {
    pub scenario: &'a Scenario,
    pub codex: &'a Version,
    pub recording: Recording,
}

impl Candidate {
    pub async fn examine(&self, on: Sitting<'_>) -> Result<Ruling> {
        let ruling = match self {
            Self::Reference => Ruling::of(&judge(on.scenario, on.codex, &on.recording, &reference)),
            Self::Reducer(program, is_watched) => {
                reducer::examine(program, *is_watched, &on).await?
            }
            Self::Driver(program) => driver::examine(program, &on).await?,
        };
        let session = ruling.session.or(Some(on.recording)).filter(|_| ruling.verdict.is_failure());
        Ok(Ruling { session, ..ruling })
    }
}

impl Ruling {
    pub fn new(verdict: Verdict, detail: impl Into<String>) -> Self {
        Self { verdict, detail: detail.into(), ..Self::default() }
    }

    fn of(failures: &[Failure]) -> Self {
        let Some(first) = failures.first() else { return Self::default() };
        let detail = failures.iter().map(Failure::to_string).collect::<Vec<_>>().join("\n");
        Self {
            rule: first.rules.first().map_or("", |rule| rule.id),
            ..Self::new(Verdict::Fail, detail)
        }
    }
}

impl Verdict {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Pass | Self::Skipped)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
