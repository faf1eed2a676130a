//! Finds all that a program has started, in order to end it.
//!
//! A variable in the environment marks a family. That is not enough: a process can drop it, and
//! macOS hides that of its own programs, such as `/bin/sh`. So whoever descends from a member, or is
//! in a group or a session that a member has founded, is noted while that can still be seen.

mod folder;
mod tree;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

pub use folder::FamilyFolder;
use tree::Census;
pub(super) use tree::Tree;

use super::os;
use super::watchdog::{Cleanup, Guard};

/// The least time between two looks that nothing has prompted.
const PAUSE: Duration = Duration::from_millis(200);

/// The pause is at least so many times as long as a look, which on a crowded machine is slow.
const PAUSE_PER_LOOK: u32 = 30;

/// By their markers.
static FOLLOWED: Mutex<BTreeMap<OsString, Followed>> = Mutex::new(BTreeMap::new());

/// A family that is being followed. Dropping it kills every member.
pub struct Family {
    marker: OsString,
}

struct Followed {
    tree: Tree,
    /// It has a copy of the tree.
    guard: Guard,
}

impl Family {
    /// Follows the processes whose `variable` names this scratch path, and all that they start.
    pub fn follow(variable: &str, scratch: &Path) -> Self {
        static LOOKING: Once = Once::new();
        if os::LOSES_ORPHANS {
            LOOKING.call_once(|| drop(std::thread::spawn(keep_looking)));
        }
        let marker = marker(variable.as_ref(), scratch.as_ref());
        let tree = Tree::new(&marker);
        let guard = Guard::new(Cleanup::Family(tree.clone()));
        followed().insert(marker.clone(), Followed { tree, guard });
        Self { marker }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        // Its guard stands until the killing is done.
        let removed = followed().remove(&self.marker);
        if let Some(Followed { tree, guard }) = removed {
            tree.kill_all();
            drop(guard);
        }
    }
}

impl Followed {
    fn change(&mut self, change: impl FnOnce(&mut Tree)) {
        change(&mut self.tree);
        self.guard.replace(Cleanup::Family(self.tree.clone()));
    }
}

/// Kills the family that this variable marks, which may go on to have new members.
pub fn kill_all_with(variable: &str, scratch: &Path) {
    let marker = marker(variable.as_ref(), scratch.as_ref());
    let known = followed().get(&marker).map(|family| family.tree.clone());
    known.unwrap_or_else(|| Tree::new(&marker)).kill_all();
}

/// Returns the marker of the family that this command is about to join. It comes before the start,
/// since we may be killed before we learn the new process's id.
pub(super) fn expect_root(command: &Command) -> Option<OsString> {
    let mut families = followed();
    let mut markers = command.get_envs().filter_map(|(name, value)| Some(marker(name, value?)));
    let marker = markers.find(|marker| families.contains_key(marker))?;
    families.get_mut(&marker)?.change(|tree| tree.is_ours = true);
    Some(marker)
}

/// Adds a process that we have just started, since its environment may be hidden from the first.
pub(super) fn add_root(marker: &OsStr, pid: u32, is_leader: bool) {
    if let Some(family) = followed().get_mut(marker) {
        family.change(|tree| tree.add_root(pid, is_leader));
    }
}

/// Notes the children of a member that is about to be killed alone.
pub(super) fn look_at(marker: &OsStr) {
    if os::LOSES_ORPHANS
        && let Some(family) = followed().get_mut(marker)
    {
        family.change(|tree| tree.update(&Census::take()));
    }
}

/// No system tells us when a grandchild is born, or loses its parent.
fn keep_looking() {
    loop {
        let start = Instant::now();
        look_at_all();
        std::thread::sleep(PAUSE.max(start.elapsed() * PAUSE_PER_LOOK));
    }
}

fn look_at_all() {
    // The lock comes first, or a root that is newer than the census would count as gone.
    let mut families = followed();
    if !families.is_empty() {
        let census = Census::take();
        families.values_mut().for_each(|family| family.change(|tree| tree.update(&census)));
    }
}

fn marker(variable: &OsStr, value: &OsStr) -> OsString {
    [variable, value].join(OsStr::new("="))
}

fn followed() -> MutexGuard<'static, BTreeMap<OsString, Followed>> {
    FOLLOWED.lock().unwrap_or_else(PoisonError::into_inner)
}
