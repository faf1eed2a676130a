//! What an agent offers, and so what it is judged on.
//!
//! `initialize` tells only a part of that. An agent need not report tools, plans or sub-agents, nor ask
//! before a command runs. So the rest is learned from a few sample sessions, before the first case.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::case::Capability;
use crate::driver::Hello;
use crate::oracle::Blindness;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Version {
    #[value(name = "1")]
    V1,
    #[default]
    #[value(name = "2")]
    V2,
}

/// Its clones are one, so that each sample adds to it.
#[derive(Clone)]
pub struct Offers {
    /// The highest that the editor asks for.
    pub highest: Version,
    known: Arc<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    version: Option<Version>,
    can: BTreeSet<Capability>,
    sessions: Vec<String>,
    /// A session's id is not that of its thread.
    has_own_ids: bool,
    is_complete: bool,
}

/// What no version of ACP has a word for. It tells how full the context is, and not a thread's total.
const UNSAID: [Capability; 6] = {
    use Capability::*;
    [Tokens, Socket, Shared, Deadline, Undo, Queue]
};

impl Offers {
    pub fn new(highest: Version) -> Self {
        Self { highest, known: Arc::default() }
    }

    pub fn version(&self) -> Option<Version> {
        self.known().version
    }

    pub(super) fn set_version(&self, version: Version) {
        self.known().version.get_or_insert(version);
    }

    /// Nothing is added once the samples are over, so that no verdict depends on the order of the cases.
    pub fn add(&self, capability: Capability) {
        let mut known = self.known();
        if !known.is_complete {
            known.can.insert(capability);
        }
    }

    /// ACP has no call for these, so they go by the names that codex's own terminal UI has for them.
    pub(super) fn add_command(&self, name: &str, takes_input: bool) {
        match name {
            "compact" => self.add(Capability::Compact),
            "review" if takes_input => self.add(Capability::Review),
            _ => {}
        }
    }

    pub(super) fn add_session(&self, id: &str) {
        let mut known = self.known();
        if !known.is_complete {
            known.sessions.push(id.into());
        }
    }

    /// Says whether it had been offered.
    pub fn take_back(&self, capability: Capability) -> bool {
        self.known().can.remove(&capability)
    }

    /// Finds out whether the sessions so far have the ids of their threads.
    pub fn compare_ids(&self, is_thread: impl Fn(&str) -> bool) {
        let mut known = self.known();
        known.has_own_ids = !known.sessions.iter().any(|session| is_thread(session));
    }

    pub fn complete(&self) {
        self.known().is_complete = true;
    }

    /// Whether the user answers cards. Until then the editor accepts each by itself.
    pub(super) fn has_cards(&self) -> bool {
        let known = self.known();
        known.is_complete && known.can.contains(&Capability::Cards)
    }

    pub(super) fn has_thread_ids(&self) -> bool {
        !self.known().has_own_ids
    }

    pub(super) fn hello(&self) -> Hello {
        use Capability::*;
        let known = self.known();
        let mut can = BTreeSet::from([Messages, Interrupt, Error, Inspect, Reset]);
        if known.is_complete {
            can.extend(&known.can);
        }
        if can.contains(&Cards) {
            can.insert(Asks);
        }
        // Only the list can then lead from a thread to its session, and nothing leads back.
        if known.has_own_ids {
            let has_list = can.remove(&List);
            can.retain(|one| has_list || *one != Open);
        }
        let blindness = match known.version {
            Some(Version::V1) => &[Blindness::RetractedText, Blindness::UnaskedTurn][..],
            _ => &[],
        };
        Hello { can, blindness, ..Hello::default() }
    }

    /// Completes "it needs `X`, ".
    pub fn why_not(&self, lacking: Capability) -> String {
        let version = self.version().unwrap_or_default();
        if UNSAID.contains(&lacking) || (lacking == Capability::Steer && version == Version::V1) {
            return format!("which {version} cannot say");
        }
        format!("which the agent has not offered over {version}")
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Version {
    pub fn number(self) -> u8 {
        match self {
            Self::V1 => 1,
            Self::V2 => 2,
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ACP v{}", self.number())
    }
}
