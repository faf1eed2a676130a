//! How far a replay has got, kept for the next connection or process.

use std::{
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use serde::{Deserialize, Serialize};

use super::echo::Echo;
use crate::{files, terminal};

/// For each track of the script, how many cues were played and what the client had said.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Place {
    pub(super) tracks: Vec<(usize, Echo)>,
    /// A fault ended the connection, so even a client that starts afresh goes on from here.
    pub(super) is_after_fault: bool,
}

/// Holds a [`Place`]: in a file if it is to outlast the process.
#[derive(Default)]
pub struct Memory {
    file: Option<PathBuf>,
    held: Mutex<Place>,
}

impl Memory {
    pub fn new(file: Option<PathBuf>) -> Self {
        Self { file, held: Mutex::default() }
    }

    pub(super) fn outlasts_process(&self) -> bool {
        self.file.is_some()
    }

    pub(super) fn recall(&self) -> Place {
        match &self.file {
            // Before the first fault there is no file.
            Some(file) => {
                serde_json::from_slice(&std::fs::read(file).unwrap_or_default()).unwrap_or_default()
            }
            None => self.held.lock().unwrap_or_else(PoisonError::into_inner).clone(),
        }
    }

    pub(super) fn keep(&self, place: Place) {
        match &self.file {
            Some(file) => {
                if let Err(error) =
                    files::write(file, serde_json::json!(place).to_string().as_bytes())
                {
                    terminal::note(format!("codex-conform: {error:#}"));
                }
            }
            None => *self.held.lock().unwrap_or_else(PoisonError::into_inner) = place,
        }
    }
}
