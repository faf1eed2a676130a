//! Changes to the store, each of which happens whole or not at all.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use semver::Version;
use tempfile::TempDir;

use super::install::is_replaceable;
use super::store;
use crate::platform::files;

const PREFIX: &str = ".draft-";
const LOCK: &str = "lock";

/// A folder in the store, with the store's own layout, that nothing reads. Dropping it removes it.
pub struct StoreDraft {
    /// While it is held, no other process takes the folder for one that a killed process left.
    _lock: File,
    folder: TempDir,
}

impl StoreDraft {
    pub fn new() -> Result<Self> {
        let root = store::root()?;
        for left in store::names_in(&root).iter().filter(|name| name.starts_with(PREFIX)) {
            if File::open(root.join(left).join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok()) {
                fs::remove_dir_all(root.join(left))?;
            }
        }
        let begin = || {
            fs::create_dir_all(&root)?;
            let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(&root)?;
            let lock = File::create(folder.path().join(LOCK))?;
            lock.lock()?;
            files::claim_private_folder(folder.path())?;
            anyhow::Ok(Self { _lock: lock, folder })
        };
        begin()
            .with_context(|| format!("cannot write in {}; set {}", root.display(), store::VARIABLE))
    }

    pub fn corpora(&self) -> PathBuf {
        self.folder.path().join(store::CORPORA)
    }

    /// Puts its corpus of this version in place of what the store has.
    pub fn commit(self, codex: &Version) -> Result<()> {
        self.replace(&[store::CORPORA], codex)
    }

    /// Takes this version out of the store: its corpus, and codex itself.
    pub fn remove(codex: &Version) -> Result<()> {
        let installed = store::root()?.join(store::INSTALLED).join(codex.to_string());
        ensure!(is_replaceable(&installed), refusal(&installed));
        Self::new()?.replace(&[store::INSTALLED, store::CORPORA], codex)
    }

    /// Puts what it has in these `parts` in place of what the store has, be that nothing.
    fn replace(self, parts: &[&str], codex: &Version) -> Result<()> {
        let root = store::root()?;
        let draft = self.folder.path();
        let codex = codex.to_string();
        let corpus = root.join(store::CORPORA).join(&codex);
        let is_added = corpus.join(store::MANIFEST).is_file();
        ensure!(is_added || store::names_in(&corpus).is_empty(), refusal(&corpus));
        for part in parts {
            let new = draft.join(part).join(&codex);
            let place = root.join(part).join(&codex);
            files::make_private_folder(&root.join(part))?;
            let swap = || {
                if place.exists() {
                    fs::rename(&place, draft.join(format!("old-{part}")))?;
                }
                if new.exists() { fs::rename(&new, &place) } else { Ok(()) }
            };
            swap().with_context(|| format!("cannot write {}", place.display()))?;
        }
        Ok(())
    }
}

/// The store can be any folder, in which our names may be taken.
fn refusal(place: &Path) -> String {
    format!("{} has files that `corpus add` did not write; move them away", place.display())
}
