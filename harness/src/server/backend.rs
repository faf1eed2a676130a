//! Where a job's session comes from: a corpus, or real codex.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use codex_projection::Recording;
use semver::Version;
use tokio::sync::OnceCell;

use super::live;
use crate::case::corpus::Corpus;
use crate::case::{Facts, Failure, Need, Scenario, corpus, need};
use crate::codex::{Codex, version};

#[derive(Clone, Copy)]
pub enum BackendChoice<'a> {
    /// This corpus, or else the one that holds the scenario.
    Recorded(Option<&'a Corpus>),
    Live(&'a RealCodex),
}

/// Real codex. It records each source once, however many scenarios start from it.
pub struct RealCodex {
    pub codex: Codex,
    timeout: Duration,
    facts: Facts,
    /// By the source's path and name.
    takes: Mutex<BTreeMap<(String, String), Take>>,
}

type Take = Arc<OnceCell<Result<Recording, Failure>>>;

impl BackendChoice<'_> {
    /// The recording that `scenario` is judged on.
    pub async fn recording(self, scenario: &Scenario, codex: &Version) -> Result<Recording> {
        match (self, scenario.source()) {
            (Self::Recorded(Some(corpus)), _) => corpus.recording(codex, scenario),
            (Self::Live(real_codex), Some(source)) => {
                let take = real_codex
                    .takes()
                    .entry((source.path.clone(), source.name.clone()))
                    .or_default()
                    .clone();
                let made = take
                    .get_or_init(|| live::record(source, &real_codex.codex, real_codex.timeout));
                scenario.recording(codex, Some(made.await.clone()?))
            }
            _ => Corpus::holding(scenario, codex).recording(codex, scenario),
        }
    }

    /// A recording that shows what happens in `scenario`. For a live run, a built-in one of a version that is near will do.
    pub async fn sample(self, scenario: &Scenario, codex: &Version) -> Result<Recording> {
        let near = version::nearest(Some(&codex.to_string()));
        // The steps must be the same on both.
        let is_alike =
            scenario.questions().iter().all(|need| need.is_met(codex) == need.is_met(&near));
        let stored = || {
            Corpus::holding(scenario, &near).recording(&near, scenario).ok().filter(|_| is_alike)
        };
        match matches!(self, Self::Live(_)).then(stored).flatten() {
            Some(recording) => Ok(recording),
            None => self.recording(scenario, codex).await,
        }
    }
}

impl RealCodex {
    /// `timeout` is for each wait of a scenario.
    pub fn new(codex: Codex, timeout: Duration) -> Self {
        Self { codex, timeout, facts: Facts::new(), takes: Mutex::default() }
    }

    /// Finds out which of `needs` this codex meets. Scenarios go by that from then on.
    pub async fn inquire(&mut self, needs: BTreeSet<Need>) -> Result<()> {
        self.facts = live::facts(&self.codex, &needs, self.timeout).await?;
        need::learn(&self.codex.version, self.facts.clone());
        Ok(())
    }

    pub fn forget_failures(&self) {
        self.takes().retain(|_, take| take.get().is_some_and(Result::is_ok));
    }

    pub fn has_recorded_all(&self) -> bool {
        self.takes().values().all(|take| take.get().is_some_and(Result::is_ok))
    }

    /// Saves the facts, and each recording that could be made, and says how many of those changed.
    /// One is saved even if the reducer fails on it: it is what codex did, and the evidence.
    pub fn save(&self, folder: &Path) -> Result<u32> {
        let (codex, mut changed) = (&self.codex.version, 0);
        for ((_, name), take) in self.takes().iter() {
            if let Some(Ok(recording)) = take.get() {
                changed +=
                    u32::from(corpus::save(folder, codex, name, recording).context("cannot save")?);
            }
        }
        need::save(folder, codex, &self.facts).map(|()| changed)
    }

    fn takes(&self) -> MutexGuard<'_, BTreeMap<(String, String), Take>> {
        self.takes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
