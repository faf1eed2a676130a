//! How far a replay has got, kept for the next connection or process.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::echo::Echo;
use crate::codex::mask_inherited;
use crate::platform::{files, terminal};

/// For each track of the playbook, how many cues were played and what the client had said.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    pub(super) tracks: Vec<(usize, Echo)>,
    /// A fault ended the connection, so even a client that starts afresh goes on from here.
    pub(super) is_after_fault: bool,
}

impl Progress {
    /// For each track, whichever has got further, under the ids that it has here.
    pub(super) fn or_further(mut self, other: Self) -> Self {
        for (own, mut other) in
            self.tracks.iter_mut().zip(other.tracks).filter(|(own, other)| other.0 > own.0)
        {
            other.1.adopt_ids(&own.1);
            *own = other;
        }
        self
    }
}

/// Holds a [`Progress`]: in a file if it is to outlast this process.
#[derive(Default)]
pub struct ProgressStore(Option<PathBuf>, Mutex<Progress>);

impl ProgressStore {
    /// It fails if the file holds anything else, which keeping a place would destroy.
    pub fn new(file: Option<PathBuf>) -> Result<Self> {
        if let Some(file) = &file {
            let name = file.display();
            ensure!(
                file != Path::new("-") && !file.is_dir(),
                "the state is a file; {name} is none"
            );
            ensure!(
                !files::is_occupied(file) || Self::is_in(file),
                "{name} exists, and is no state of a replay"
            );
            files::make_private_parent(file).with_context(|| format!("cannot write {name}"))?;
        }
        Ok(Self(file, Mutex::default()))
    }

    /// Whether `file` holds a place.
    pub(super) fn is_in(file: &Path) -> bool {
        let is_place = |text| serde_json::from_reader::<_, Progress>(text).is_ok();
        file.is_file() && files::open(file).is_ok_and(is_place)
    }

    pub fn recall(&self) -> Progress {
        match &self.0 {
            // At first there is no file.
            Some(file) => {
                serde_json::from_slice(&std::fs::read(file).unwrap_or_default()).unwrap_or_default()
            }
            None => self.1.lock().unwrap_or_else(PoisonError::into_inner).clone(),
        }
    }

    pub fn keep(&self, place: Option<Progress>) {
        let Some(place) = place else { return };
        let saved = self.0.as_ref().map(|file| {
            files::write_as(
                files::PRIVATE,
                file,
                &mask_inherited::json(&serde_json::to_vec(&place)?),
            )
        });
        if let Some(Err(error)) = saved {
            terminal::note(format!("codex-conform: {error:#}"));
        }
        *self.1.lock().unwrap_or_else(PoisonError::into_inner) = place;
    }
}
