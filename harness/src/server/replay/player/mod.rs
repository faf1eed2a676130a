//! Plays a playbook to one connection. It does no I/O and reads no clock.

mod assign;
mod bounds;
mod receive;
mod send;
mod validate;

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cursor::Deck;
use super::plan::{Fault, ReplayPlan};
use super::progress::Place;
pub use bounds::{Bounds, TrackProgress};

/// How fast the server speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Pace {
    /// As fast as the client reads, but for up to 25 ms after the response to turn/start
    #[default]
    Fast,
    /// 100 ms after that response and 1 ms between frames, so that no race decides
    Steady,
    /// With the pauses that were recorded
    Recorded,
}

/// How a player treats its client.
#[derive(Clone, Copy, Default)]
pub struct ReplayOptions {
    pub pace: Pace,
    /// Another decision than the recorded one does not stop it.
    pub keeps_going: bool,
    /// It refuses nothing that it has an answer to, and improvises nothing.
    pub is_lenient: bool,
    /// The client is taken to send the recorded prompt as it is, so any other is for a side job.
    pub keeps_prompt: bool,
    /// The server is on a socket, so it may have loaded a thread for another connection.
    pub is_shared: bool,
    /// It goes into the ids of side threads, so that no two connections make up the same.
    pub conn: u16,
}

/// Where a player's output goes.
pub trait Outlet {
    fn frame(&mut self, bytes: &[u8]) -> io::Result<()>;
    fn stderr(&mut self, line: &[u8]) -> io::Result<()>;
    fn depart(&mut self, departure: Departure);
}

/// A point at which the client and the recording part ways.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departure {
    pub kind: DepartureKind,
    /// The line of the recording that the replay had come to.
    pub line: Option<u64>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DepartureKind {
    /// A request that the recording has nothing for: it got an error, or a turn that failed.
    Unmatched,
    /// A request that codex would refuse too.
    Refused,
    /// An answer with another decision than the recorded one.
    Decision,
    /// A line that is no frame, or an answer to no request.
    Stray,
    /// The client and the replay are waiting for each other.
    Stall,
}

/// Why a player has stopped speaking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    /// It has nothing to say until it hears something.
    Idle,
    Until(Duration),
    Fault(Fault),
    /// The client decided otherwise, so what the recording has next would be a lie.
    Diverged,
}

pub struct Player {
    pub(super) playbook: Arc<ReplayPlan>,
    pub(super) decks: Vec<Deck>,
    /// The lines of the recorded errands that have been answered with.
    pub(super) given: HashSet<u64>,
    /// Where other connections had got to, when the client last spoke.
    before: Place,
    pub(super) terms: ReplayOptions,
    /// The params of the `initialize` that was accepted.
    hello: Option<Value>,
    /// The ids that the client has made up for things of its own, such as processes.
    pub(super) handles: HashSet<String>,
    /// How many answers were made from the survey's.
    pub(super) improvised: u32,
    /// The decks that may be able to go on.
    awake: BTreeSet<usize>,
    opted_out: HashSet<String>,
    /// It took up a place that a fault had left.
    has_recovered: bool,
    /// None if it plays the whole recording, faults and all.
    bounds: Option<Bounds>,
}

impl Player {
    pub fn new(playbook: Arc<ReplayPlan>, terms: ReplayOptions) -> Self {
        Self {
            decks: playbook.tracks.iter().cloned().map(Deck::new).collect(),
            playbook,
            given: HashSet::new(),
            before: Place::default(),
            terms,
            hello: None,
            handles: HashSet::new(),
            improvised: 0,
            awake: BTreeSet::new(),
            opted_out: HashSet::new(),
            has_recovered: false,
            bounds: None,
        }
    }

    /// What the replay is waiting for, if the client is likely to be waiting too.
    pub fn stall(&self) -> Option<Departure> {
        let deck = self.decks.iter().find(|deck| deck.is_awaited() && !deck.is_ready())?;
        let message = deck.wait();
        let line = deck.cue().or(deck.track.cues.last()).map(|cue| cue.line);
        Some(Departure { kind: DepartureKind::Stall, line, message })
    }

    /// Whether it is in the middle of saying something.
    pub fn is_mid_turn(&self) -> bool {
        self.decks.iter().any(|deck| deck.turn_is_open)
    }

    /// A deck as an earlier connection left it, and whether a fault ended that.
    pub(super) fn recall(&self, index: usize) -> Option<(Deck, bool)> {
        let (place, mut deck) = (&self.before, Deck::new(self.decks[index].track.clone()));
        (deck.cursor, deck.echo) = place.tracks.get(index).cloned()?;
        if let Some(bounds) = self.bounds.filter(|_| deck.cursor > 0) {
            deck.cursor =
                deck.cursor.max(deck.track.cues.partition_point(|cue| cue.line <= bounds.floor));
        }
        (1..=deck.track.cues.len()).contains(&deck.cursor).then_some((deck, place.is_after_fault))
    }

    /// A client that comes back and resumes goes on from here.
    pub fn place(&self, by_fault: bool) -> Option<Place> {
        let recorded = || self.decks.iter().filter(|deck| !deck.is_side);
        // A process that only asked for the account, say, has no place to keep.
        recorded().any(|deck| deck.is_open).then(|| {
            let tracks = recorded().map(|deck| (deck.cursor, deck.echo.clone())).collect();
            let goes_on = |deck: &Deck| deck.next_input().is_some();
            let has_played_on = recorded().any(|deck| deck.has_input);
            let is_after_fault = (by_fault || (self.has_recovered && !has_played_on))
                && recorded().any(|deck| deck.is_open && goes_on(deck));
            Place { tracks, is_after_fault }
        })
    }
}
