//! The scratch folder of real codex: its home, its workspace and its temporary files.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use crate::codex::scratch;
use crate::platform::watchdog::{Cleanup, Guard};
use crate::platform::{os, process};

const HOME: &str = "home";

/// Dropping it ends every process that has its home there, and removes it.
pub struct CodexFolder {
    folder: TempDir,
    _guard: Guard,
}

impl CodexFolder {
    pub fn new() -> Result<Self> {
        let folder = scratch()?;
        let guard = Guard::new(Cleanup::Scratch {
            variable: "HOME".into(),
            path: home_in(folder.path()),
            folder: folder.path().into(),
        });
        Ok(Self { folder, _guard: guard })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn home(&self) -> PathBuf {
        home_in(self.path())
    }

    pub fn names_in_home(&self) -> BTreeSet<OsString> {
        names_in(&self.home())
    }

    /// Removes all but the home itself, and what is `spared` in that.
    pub fn empty(&self, spared: &BTreeSet<OsString>) {
        for name in names_in(self.path()).iter().filter(|name| *name != HOME) {
            remove(&self.path().join(name));
        }
        for name in self.names_in_home().difference(spared) {
            remove(&self.home().join(name));
        }
    }
}

impl Drop for CodexFolder {
    fn drop(&mut self) {
        kill_all_in(self.path());
        os::remove_folder(self.path());
    }
}

pub(super) fn home_in(folder: &Path) -> PathBuf {
    folder.join(HOME)
}

/// Kills codex and whatever it started.
pub(super) fn kill_all_in(folder: &Path) {
    process::kill_all_with("HOME", &home_in(folder));
}

fn names_in(folder: &Path) -> BTreeSet<OsString> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
}

/// It follows no link.
fn remove(path: &Path) {
    if std::fs::remove_file(path).is_err() {
        os::remove_folder(path);
    }
}
