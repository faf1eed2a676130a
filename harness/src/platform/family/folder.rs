//! A scratch folder that goes with the processes that use it, even if this one is killed.

use std::path::Path;

use tempfile::TempDir;

use super::Family;
use crate::platform::os;
use crate::platform::watchdog::{Cleanup, Guard};

/// Dropping it kills the family, and then removes the folder.
pub struct FamilyFolder {
    family: Option<Family>,
    folder: TempDir,
    _guard: Guard,
}

impl FamilyFolder {
    pub fn new(family: Family, folder: TempDir) -> Self {
        let guard = Guard::new(Cleanup::Folder(folder.path().into()));
        Self { family: Some(family), folder, _guard: guard }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for FamilyFolder {
    fn drop(&mut self) {
        drop(self.family.take());
        os::remove_folder(self.path());
    }
}
