//! Where a job's session comes from: a corpus, or real codex.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use codex_projection::Recording;
use semver::Version;
use tokio::sync::OnceCell;

use super::live;
use crate::platform::terminal;
use crate::protocol::{Codex, version};
use crate::scenario::corpus::Corpus;
use crate::scenario::{Failure, Scenario, corpus};

#[derive(Clone, Copy)]
pub enum Venue<'a> {
    /// This corpus, or else the one that holds the scenario.
    Recorded(Option<&'a Corpus>),
    Live(&'a Studio),
}

/// Real codex. It records each source once, however many scenarios start from it.
pub struct Studio {
    pub codex: Codex,
    timeout: Duration,
    /// By the source's path and name.
    takes: Mutex<BTreeMap<(String, String), Take>>,
}

type Take = Arc<OnceCell<Result<Recording, Failure>>>;

impl Venue<'_> {
    /// The recording that `scenario` is judged on.
    pub async fn recording(self, scenario: &Scenario, codex: &Version) -> Result<Recording> {
        match (self, scenario.source()) {
            (Self::Recorded(Some(corpus)), _) => corpus.recording(codex, scenario),
            (Self::Live(studio), Some(source)) => {
                let take = studio
                    .takes()
                    .entry((source.path.clone(), source.name.clone()))
                    .or_default()
                    .clone();
                let made = take.get_or_init(|| live::record(source, &studio.codex, studio.timeout));
                scenario.recording(codex, Some(made.await.clone()?))
            }
            _ => Corpus::holding(scenario, codex).recording(codex, scenario),
        }
    }

    /// A recording that shows what happens in `scenario`. For a live run, a built-in one of a version that is near will do.
    pub async fn sample(self, scenario: &Scenario, codex: &Version) -> Result<Recording> {
        let near = version::nearest(Some(&codex.to_string()));
        let stored = || Corpus::holding(scenario, &near).recording(&near, scenario).ok();
        match matches!(self, Self::Live(_)).then(stored).flatten() {
            Some(recording) => Ok(recording),
            None => self.recording(scenario, codex).await,
        }
    }
}

impl Studio {
    /// `timeout` is for each wait of a scenario.
    pub fn new(codex: Codex, timeout: Duration) -> Self {
        Self { codex, timeout, takes: Mutex::default() }
    }

    /// A recording is saved even if the reducer fails on it: it is what codex did, and the evidence.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let (takes, codex, mut changed) = (self.takes(), &self.codex.version, 0);
        let made = takes.iter().map(|((_, name), take)| Some((name, take.get()?.as_ref().ok()?)));
        let Some(made) = made.collect::<Option<Vec<_>>>() else {
            terminal::note("nothing was saved, because not every scenario could be recorded");
            return Ok(());
        };
        for (name, recording) in made {
            changed +=
                u32::from(corpus::save(folder, codex, name, recording).context("cannot save")?);
        }
        let folder = folder.join(codex.to_string());
        terminal::note(format!(
            "saved to {}; recordings that differ in more than their times: {changed}",
            folder.display()
        ));
        Ok(())
    }

    fn takes(&self) -> MutexGuard<'_, BTreeMap<(String, String), Take>> {
        self.takes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
