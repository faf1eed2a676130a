//! Where a job's session comes from: a corpus, or real codex.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use codex_projection::Recording;
use semver::Version;
use tokio::sync::OnceCell;

use super::{live, lock};
use crate::case::corpus::Corpus;
use crate::case::{Facts, Failure, Need, Scenario, corpus, need};
use crate::codex::Codex;

#[derive(Clone, Copy)]
pub enum BackendChoice<'a> {
    /// This corpus, or else the one that holds the scenario.
    Recorded(Option<&'a Corpus>),
    Live(&'a RealCodex),
}

/// Real codex. It records each source once, however many scenarios start from it.
pub struct RealCodex {
    pub codex: Codex,
    /// Whether a scenario that is not built in may run its commands on this machine.
    pub trusts_scenarios: bool,
    timeout: Duration,
    facts: Facts,
    recordings: Mutex<BTreeMap<Source, RecordedOnce>>,
}

/// A scenario that has steps of its own.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Source {
    path: String,
    name: String,
}

type RecordedOnce = Arc<OnceCell<Result<Recording, Failure>>>;

impl BackendChoice<'_> {
    /// The recording that `scenario` is judged on.
    pub async fn recording(self, scenario: &Scenario, codex: &Version) -> Result<Recording> {
        match (self, scenario.source()) {
            (Self::Recorded(Some(corpus)), _) => corpus.recording(codex, scenario),
            (Self::Live(real_codex), Some(source)) => {
                scenario.recording(codex, Some(real_codex.record(source).await?))
            }
            _ => Corpus::holding(scenario, codex).recording(codex, scenario),
        }
    }

    /// A recording for a client's case: the corpus's if it has one, and else a new one from real codex.
    pub async fn for_client(self, scenario: &Scenario, codex: &Version) -> Result<Recording> {
        let stored = Self::Recorded(None).recording(scenario, codex).await;
        match (self, scenario.source()) {
            (Self::Live(real), Some(source)) if source.is_embedded || real.trusts_scenarios => {
                match stored {
                    Ok(stored) => Ok(stored),
                    Err(_) => self.recording(scenario, codex).await,
                }
            }
            _ => stored,
        }
    }
}

impl RealCodex {
    /// `timeout` is for each wait of a scenario.
    pub fn new(codex: Codex, timeout: Duration) -> Self {
        Self {
            codex,
            trusts_scenarios: false,
            timeout,
            facts: Facts::new(),
            recordings: Mutex::default(),
        }
    }

    /// Finds out which of `needs` this codex meets. Scenarios go by that from then on.
    pub async fn inquire(&mut self, needs: BTreeSet<Need>) -> Result<()> {
        self.facts = live::facts(&self.codex, &needs, self.timeout).await?;
        need::learn(&self.codex.version, self.facts.clone());
        Ok(())
    }

    pub fn forget_failures(&self) {
        lock(&self.recordings).retain(|_, once| has_succeeded(once));
    }

    pub fn has_recorded_all(&self) -> bool {
        lock(&self.recordings).values().all(has_succeeded)
    }

    /// Saves the facts, and each recording that could be made, and says how many of those changed.
    /// One is saved even if the reducer fails on it: it is what codex did, and the evidence.
    pub fn save(&self, folder: &Path) -> Result<u32> {
        let codex = &self.codex.version;
        let mut changed = 0;
        for (source, once) in lock(&self.recordings).iter() {
            if let Some(Ok(recording)) = once.get()
                && corpus::save(folder, codex, &source.name, recording).context("cannot save")?
            {
                changed += 1;
            }
        }
        need::save(folder, codex, &self.facts)?;
        Ok(changed)
    }

    async fn record(&self, source: &Scenario) -> Result<Recording, Failure> {
        let key = Source { path: source.path.clone(), name: source.name.clone() };
        let once = lock(&self.recordings).entry(key).or_default().clone();
        once.get_or_init(|| live::record(source, &self.codex, self.timeout)).await.clone()
    }
}

fn has_succeeded(once: &RecordedOnce) -> bool {
    once.get().is_some_and(Result::is_ok)
}
