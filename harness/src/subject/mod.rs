//! What is judged: our reducer, another reducer, a client through its driver, for one turn or as a whole app, or
//! the generator of sessions.

pub(crate) mod app;
mod booth;
mod conduct;
mod driver;
mod evidence;
mod generator;
mod output;
mod program;
mod reducer;
mod reply;
mod task;

use std::{fmt, time::Duration};

use anyhow::Result;
pub use app::{App, Scene};
use codex_projection::Recording;
pub use program::Program;
use semver::Version;
use serde::Serialize;
use tokio::sync::Semaphore;

use crate::case::{Failure, Scenario};
use crate::projection::{judge, reference};
use crate::server::BackendChoice;

pub enum Subject {
    Reference,
    /// With true it is looked at after every record, and not only where a scenario has to.
    Reducer(Program, bool),
    Driver(Program),
    App(App),
    /// The generator of sessions, with the time that each wait for real codex may take.
    Generator(Duration),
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
    /// The case could not be judged, or not to its end.
    Inconclusive,
    /// The driver lacks a capability that the case needs, or the version of codex does.
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// The client never sent the prompt, or whatever else the task asks.
    Start,
    /// It sent a request that codex refuses, or input twice.
    Request,
    /// It answered a request of the server wrongly.
    Answer,
    /// It raised an error, or died.
    Error,
    Silence,
    /// It reported the wrong status or text.
    Outcome,
    /// The driver's result is missing, unreadable or not the client's.
    Driver,
}

/// A verdict, and its grounds.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Outcome {
    pub verdict: Verdict,
    /// What kind of thing a driver's failure comes down to.
    pub cause: Option<Cause>,
    /// Empty if no rule is broken, or for the engine to put in the case's own.
    pub rule: &'static str,
    /// What happened, or why the case was not judged.
    pub detail: String,
    /// Words for what is wrong, such as the members of a view. They stay the same from run to run.
    #[serde(skip)]
    pub symptoms: Vec<String>,
    /// For an app's failure, how it came about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scene: Option<Scene>,
    /// The error that the client raised, if that is the cause.
    #[serde(skip)]
    pub error: String,
    /// The end of what the program printed, after a failure.
    pub stdout: String,
    pub stderr: String,
    /// The session of a failure.
    #[serde(skip)]
    pub session: Option<Recording>,
    /// The index of the record of that session at which it failed, if that is certain.
    #[serde(skip)]
    pub at: Option<usize>,
}

/// A scenario, and what it is judged on.
pub struct Trial<'a> {
    pub scenario: &'a Scenario,
    pub codex: &'a Version,
    pub backend: BackendChoice<'a>,
    /// A driver holds one of these for as long as it is busy.
    pub cores: &'a Semaphore,
    /// A shorter time-out, for a verdict that will be checked.
    pub haste: Option<Duration>,
}

impl Subject {
    pub async fn examine(&self, on: Trial<'_>) -> Result<Outcome> {
        let recording = || on.backend.recording(on.scenario, on.codex);
        let (outcome, recording) = match self {
            Self::Driver(program) => return driver::examine(program, &on).await,
            Self::App(app) => return app.examine(&on).await,
            Self::Generator(timeout) => return generator::examine(&on, *timeout).await,
            Self::Reducer(program, is_watched) => {
                // Or a slow start, shared with many others, would pass for a hang.
                let _core = on.cores.acquire().await?;
                let recording = recording().await?;
                (reducer::examine(program, *is_watched, &on, &recording).await?, recording)
            }
            Self::Reference => match recording().await {
                Ok(recording) => {
                    (Outcome::of(&judge(on.scenario, on.codex, &recording, &reference)), recording)
                }
                // `run` tests the scenario too. Nobody else is to blame for a faulty one.
                Err(error) => return Ok(Outcome::new(Verdict::Fail, format!("{error:#}"))),
            },
        };
        Ok(Outcome { session: outcome.verdict.is_failure().then_some(recording), ..outcome })
    }
}

impl Outcome {
    pub fn new(verdict: Verdict, detail: impl Into<String>) -> Self {
        Self { verdict, detail: detail.into(), ..Self::default() }
    }

    fn of(failures: &[Failure]) -> Self {
        let Some(first) = failures.first() else { return Self::default() };
        let detail = failures.iter().map(Failure::to_string).collect::<Vec<_>>().join("\n");
        Self {
            at: first.at,
            rule: first.rules.first().map_or("", |rule| rule.id),
            ..Self::new(Verdict::Fail, detail)
        }
    }
}

impl Verdict {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Hang | Self::Crash)
    }

    pub fn is_judged(self) -> bool {
        self == Self::Pass || self.is_failure()
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
