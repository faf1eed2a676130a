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

use super::cursor::TrackCursor;
use super::plan::{Fault, ReplayPlan};
use super::progress::Progress;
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
pub trait Output {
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
pub enum PlayerState {
    /// It has nothing to say until it hears something.
    Idle,
    Until(Duration),
    Fault(Fault),
    /// The client decided otherwise, so what the recording has next would be a lie.
    Diverged,
}

pub struct Player {
    pub(super) plan: Arc<ReplayPlan>,
    pub(super) cursors: Vec<TrackCursor>,
    /// The lines of the recorded errands that have been answered with.
    pub(super) given: HashSet<u64>,
    /// Where other connections had got to, when the client last spoke.
    before: Progress,
    pub(super) options: ReplayOptions,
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
    pub fn new(plan: Arc<ReplayPlan>, options: ReplayOptions) -> Self {
        Self {
            cursors: plan.tracks.iter().cloned().map(TrackCursor::new).collect(),
            plan,
            given: HashSet::new(),
            before: Progress::default(),
            options,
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
        let cursor =
            self.cursors.iter().find(|cursor| cursor.is_awaited() && !cursor.is_ready())?;
        let message = cursor.wait();
        let line = cursor.step().or(cursor.track.steps.last()).map(|step| step.line);
        Some(Departure { kind: DepartureKind::Stall, line, message })
    }

    /// Whether it is in the middle of saying something.
    pub fn is_mid_turn(&self) -> bool {
        self.cursors.iter().any(|cursor| cursor.turn_is_open)
    }

    /// A deck as an earlier connection left it, and whether a fault ended that.
    pub(super) fn recall(&self, index: usize) -> Option<(TrackCursor, bool)> {
        let (place, mut cursor) =
            (&self.before, TrackCursor::new(self.cursors[index].track.clone()));
        (cursor.position, cursor.echo) = place.tracks.get(index).cloned()?;
        if let Some(bounds) = self.bounds.filter(|_| cursor.position > 0) {
            cursor.position = cursor
                .position
                .max(cursor.track.steps.partition_point(|step| step.line <= bounds.floor));
        }
        (1..=cursor.track.steps.len())
            .contains(&cursor.position)
            .then_some((cursor, place.is_after_fault))
    }

    /// A client that comes back and resumes goes on from here.
    pub fn place(&self, by_fault: bool) -> Option<Progress> {
        let recorded = || self.cursors.iter().filter(|cursor| !cursor.is_side);
        // A process that only asked for the account, say, has no place to keep.
        recorded().any(|cursor| cursor.is_open).then(|| {
            let tracks = recorded().map(|cursor| (cursor.position, cursor.echo.clone())).collect();
            let goes_on = |cursor: &TrackCursor| cursor.next_input().is_some();
            let has_played_on = recorded().any(|cursor| cursor.has_input);
            let is_after_fault = (by_fault || (self.has_recovered && !has_played_on))
                && recorded().any(|cursor| cursor.is_open && goes_on(cursor));
            Progress { tracks, is_after_fault }
        })
    }
}
