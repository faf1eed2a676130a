//! What is judged: our reducer, another reducer, a client through its driver, or the generator of sessions.

use std::time::Duration;

use anyhow::Result;
use codex_projection::Recording;
use semver::Version;
use tokio::sync::Semaphore;

use super::client::Client;
use super::{Outcome, generator, reducer};
use crate::case::Scenario;
use crate::driver::Program;
use crate::oracle::Verdict;
use crate::projection::{judge, reference};
use crate::server::BackendChoice;

pub enum Subject {
    Reference,
    Reducer {
        program: Program,
        /// It is looked at after every record, and not only where a scenario has to.
        is_watched: bool,
    },
    Client(Box<Client>),
    /// `timeout` is for each wait for real codex.
    Generator {
        timeout: Duration,
    },
}

/// A scenario, and what it is judged on.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub scenario: &'a Scenario,
    pub codex: &'a Version,
    pub backend: BackendChoice<'a>,
    /// A driver holds one of these for as long as it is busy.
    pub cores: &'a Semaphore,
    /// How many of them there are.
    pub permits: usize,
    /// For a verdict that will be confirmed with the full time-out.
    pub short_timeout: Option<Duration>,
    /// It takes no driver that has been kept.
    pub is_fresh: bool,
    /// Whether it is among the expected failures, and whether with this outcome.
    pub is_listed: bool,
    pub is_expected: &'a dyn Fn(&Outcome) -> bool,
    /// Is told of a failure that is likely, while its case still waits.
    pub on_suspicion: &'a dyn Fn(Outcome),
}

impl Subject {
    pub async fn judge(&self, trial: Trial<'_>) -> Result<Outcome> {
        match self {
            Self::Client(client) => client.judge(trial).await,
            Self::Generator { timeout } => generator::judge(trial, *timeout).await,
            Self::Reducer { program, is_watched } => {
                // Or a slow start, shared with many others, would pass for a hang.
                let _core = trial.cores.acquire().await?;
                let recording = trial.recording().await?;
                let outcome = reducer::judge(program, *is_watched, trial, &recording).await?;
                Ok(outcome.with_session(recording))
            }
            Self::Reference => match trial.recording().await {
                Ok(recording) => {
                    let failures = judge(trial.scenario, trial.codex, &recording, &reference);
                    Ok(Outcome::of_failures(&failures).with_session(recording))
                }
                // `run` tests the scenario too. Nobody else is to blame for a faulty one.
                Err(error) => Ok(Outcome::new(Verdict::Fail, format!("{error:#}"))),
            },
        }
    }
}

impl<'a> Trial<'a> {
    /// For another scenario, which is not reported.
    pub fn of(self, scenario: &'a Scenario) -> Self {
        Self { scenario, is_listed: false, is_expected: &|_| false, on_suspicion: &drop, ..self }
    }

    /// Whether few cases are busy.
    pub fn are_most_waiting(&self) -> bool {
        self.cores.available_permits() * 2 > self.permits
    }

    async fn recording(&self) -> Result<Recording> {
        self.backend.recording(self.scenario, self.codex).await
    }
}
