//! How far a replay has got, kept for the next connection or process.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::echo::Echo;
use super::queue::Queue;
use super::writers::Writers;
use crate::codex::mask_inherited;
use crate::platform::{files, terminal};
use crate::server::lock;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    /// One for each track of the plan.
    pub(super) tracks: Vec<SavedTrack>,
    /// A fault ended the connection, so even a client that starts afresh goes on from here.
    pub(super) is_after_fault: bool,
    /// By track. A connection can change these for a thread that it has not opened.
    #[serde(default)]
    pub(super) stored: BTreeMap<usize, StoredThread>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SavedTrack {
    /// How many steps were played.
    pub position: usize,
    pub echo: Echo,
    #[serde(default)]
    pub is_ephemeral: bool,
}

/// What the client has done to a thread besides its turns, and codex keeps for every process.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredThread {
    pub name: Option<String>,
    pub is_archived: bool,
    pub is_deleted: bool,
    pub queue: Queue,
}

impl Progress {
    /// Takes each track in which `other` has got further, under the ids that it has here.
    pub(super) fn catch_up_with(&mut self, other: Self) {
        for (own, mut other) in self.tracks.iter_mut().zip(other.tracks) {
            if other.position > own.position {
                other.echo.adopt_ids(&own.echo);
                *own = other;
            }
        }
    }
}

#[derive(Default)]
pub struct ProgressStore {
    /// With one, the progress outlasts this process.
    file: Option<PathBuf>,
    latest: Mutex<Progress>,
    pub(super) writers: Arc<Writers>,
}

impl ProgressStore {
    /// It fails if the file holds anything else, which saving would destroy.
    pub fn new(file: Option<PathBuf>) -> Result<Self> {
        if let Some(file) = &file {
            let name = file.display();
            ensure!(
                file != Path::new("-") && !file.is_dir(),
                "the state is a file; {name} is none"
            );
            ensure!(
                !files::is_occupied(file) || holds_progress(file),
                "{name} exists, and is no state of a replay"
            );
            files::make_private_parent(file).with_context(|| format!("cannot write {name}"))?;
        }
        let writers = Arc::new(Writers::new(file.clone()));
        Ok(Self { file, latest: Mutex::default(), writers })
    }

    pub fn load(&self) -> Progress {
        let Some(file) = &self.file else { return lock(&self.latest).clone() };
        read(file)
    }

    /// No other connection of this process gets in between.
    pub fn update(&self, change: impl FnOnce(&mut Progress)) {
        let mut latest = lock(&self.latest);
        let Some(file) = &self.file else { return change(&mut latest) };
        let mut progress = read(file);
        change(&mut progress);
        if let Err(error) = write(file, &progress) {
            terminal::note(format!("codex-conform: {error:#}"));
        }
    }
}

fn holds_progress(file: &Path) -> bool {
    let is_progress = |text| serde_json::from_reader::<_, Progress>(text).is_ok();
    file.is_file() && files::open(file).is_ok_and(is_progress)
}

fn read(file: &Path) -> Progress {
    // At first there is no file.
    let bytes = std::fs::read(file).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

fn write(file: &Path, progress: &Progress) -> Result<()> {
    let bytes = mask_inherited::json(&serde_json::to_vec(progress)?);
    files::write_as(files::PRIVATE, file, &bytes)
}
