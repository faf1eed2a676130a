//! The scratch folder of real codex: its home, its workspace and its temporary files.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::codex::scratch;
use crate::platform::family::{Family, FamilyFolder, kill_all_with};
use crate::platform::os;

const HOME: &str = "home";

/// It names the home in each of codex's processes.
const MARKER: &str = "HOME";

/// Dropping it ends every process that has its home there, and removes it.
pub struct CodexFolder {
    folder: FamilyFolder,
}

impl CodexFolder {
    pub fn new() -> Result<Self> {
        let folder = scratch()?;
        Ok(Self { folder: FamilyFolder::new(family_in(folder.path()), folder) })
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

pub(super) fn home_in(folder: &Path) -> PathBuf {
    folder.join(HOME)
}

/// Codex, and whatever it starts.
pub(super) fn family_in(folder: &Path) -> Family {
    Family::follow(MARKER, &home_in(folder))
}

/// Kills those.
pub(super) fn kill_all_in(folder: &Path) {
    kill_all_with(MARKER, &home_in(folder));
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
