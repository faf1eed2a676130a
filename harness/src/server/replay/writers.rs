//! Which server process has which thread loaded. Some versions of codex let only one write to a thread.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::case::Need;
use crate::codex::version;
use crate::platform::{files, os};
use crate::server::lock;

/// A process that its client has just ended may be noticed late, and must not count.
const TIME_TO_END: Duration = Duration::from_millis(500);
const LOOK_GAP: Duration = Duration::from_millis(10);

/// What all the connections of a replay share.
#[derive(Default)]
pub(super) struct Writers {
    /// With the file of a state, other replays are writers too. Each locks a file beside it.
    state: Option<PathBuf>,
    holds: Mutex<Vec<Hold>>,
}

#[derive(Clone, Copy, PartialEq)]
struct Hold {
    track: usize,
    proc: u32,
}

/// The tracks that one connection has loaded. They are free again when it is dropped.
pub(super) struct ThreadWriter {
    all: Arc<Writers>,
    proc: u32,
    /// Each with its locked file, if there is one.
    held: BTreeMap<usize, Option<File>>,
}

impl Writers {
    pub fn new(state: Option<PathBuf>) -> Self {
        Self { state, holds: Mutex::default() }
    }

    /// Whether this version of codex refuses a second writer.
    pub fn are_exclusive_in(codex: &str) -> bool {
        let codex = codex.parse().unwrap_or_else(|_| version::nearest(None));
        Need::Behaviour("locks-threads".into()).is_met(&codex)
    }

    /// None too if it cannot be opened, since to refuse nothing accuses nobody.
    fn open_lock(&self, track: usize) -> Option<File> {
        let path = lock_path(self.state.as_ref()?, track);
        os::writing(files::PRIVATE).create(true).read(true).open(path).ok()
    }
}

impl ThreadWriter {
    pub fn new(all: Arc<Writers>, proc: u32) -> Self {
        Self { all, proc, held: BTreeMap::new() }
    }

    /// From now on it holds just these.
    pub fn hold(&mut self, tracks: &[usize]) {
        let freed = Vec::from_iter(self.held.keys().copied().filter(|one| !tracks.contains(one)));
        for track in freed {
            self.held.remove(&track);
            let own = Hold { track, proc: self.proc };
            let mut holds = lock(&self.all.holds);
            if let Some(at) = holds.iter().position(|hold| *hold == own) {
                holds.swap_remove(at);
            }
        }
        for &track in tracks {
            self.held.entry(track).or_insert_with(|| {
                lock(&self.all.holds).push(Hold { track, proc: self.proc });
                // The connections of one process may all hold it.
                self.all.open_lock(track).filter(|file| file.lock_shared().is_ok())
            });
        }
    }

    /// Whether another process has the track, and keeps it. It blocks while it finds out.
    pub fn is_locked_out_of(&self, track: usize) -> bool {
        let began = Instant::now();
        while self.is_held_elsewhere(track) {
            if began.elapsed() > TIME_TO_END {
                return true;
            }
            std::thread::sleep(LOOK_GAP);
        }
        false
    }

    fn is_held_elsewhere(&self, track: usize) -> bool {
        let holds = lock(&self.all.holds).clone();
        if holds.contains(&Hold { track, proc: self.proc }) {
            return false;
        }
        let is_locked = |file: File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        holds.iter().any(|hold| hold.track == track)
            || self.all.open_lock(track).is_some_and(is_locked)
    }
}

impl Drop for ThreadWriter {
    fn drop(&mut self) {
        self.hold(&[]);
    }
}

fn lock_path(state: &Path, track: usize) -> PathBuf {
    let mut path = state.as_os_str().to_owned();
    path.push(format!(".{track}.lock"));
    path.into()
}
