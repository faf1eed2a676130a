//! Plays a script to one connection. It does no I/O and reads no clock.

mod hear;
mod speak;
mod swap;

use std::{
    collections::{BTreeSet, HashSet},
    io,
    sync::Arc,
    time::Duration,
};

use codex_projection::Frame;
use serde::{Deserialize, Serialize};

use super::{
    lane::Lane,
    place::{Memory, Place},
    script::{Act, Fault, Role, Script},
};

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

/// Where a player's output goes.
pub trait Outlet {
    fn frame(&mut self, bytes: &[u8]) -> io::Result<()>;
    fn stderr(&mut self, line: &[u8]) -> io::Result<()>;
    fn depart(&mut self, departure: Departure);
}

/// A point at which the client and the recording part ways.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departure {
    pub kind: Kind,
    /// The line of the recording that the replay had come to.
    pub line: Option<u64>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    /// A request that got an error, for want of anything to answer with.
    Unmatched,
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
    pub(super) script: Arc<Script>,
    pub(super) lanes: Vec<Lane>,
    /// The lines of the recorded errands that have been answered with.
    pub(super) given: HashSet<u64>,
    memory: Arc<Memory>,
    pace: Pace,
    keeps_going: bool,
    /// The lanes that may be able to go on.
    awake: BTreeSet<usize>,
    opted_out: HashSet<String>,
    /// Pairs of thread ids that have changed places, since the client took the threads in another order.
    swaps: Vec<(String, String)>,
    /// It took up a place that a fault had left.
    has_recovered: bool,
}

impl Player {
    /// With `keeps_going`, another decision than the recorded one does not stop it.
    pub fn new(script: Arc<Script>, memory: Arc<Memory>, pace: Pace, keeps_going: bool) -> Self {
        Self {
            lanes: script.tracks.iter().map(|track| Lane::new(track.clone(), false)).collect(),
            script,
            given: HashSet::new(),
            memory,
            pace,
            keeps_going,
            awake: BTreeSet::new(),
            opted_out: HashSet::new(),
            swaps: Vec::new(),
            has_recovered: false,
        }
    }

    /// Takes the whole script in place of its start, of which only the handshake was played.
    pub(super) fn go_on_with(&mut self, whole: &Arc<Script>) {
        if !Arc::ptr_eq(&self.script, whole) {
            let fresh = Self::new(whole.clone(), self.memory.clone(), self.pace, self.keeps_going);
            *self = Self { opted_out: std::mem::take(&mut self.opted_out), ..fresh };
        }
    }

    /// What the replay is waiting for, if the client is likely to be waiting too.
    pub fn stall(&self) -> Option<Departure> {
        let lane = self.lanes.iter().find(|lane| lane.is_awaited() && !lane.is_ready())?;
        let message = match lane.cue().map(|cue| &cue.act) {
            Some(Act::Await(call)) => {
                format!("the recording goes on when the client sends {}", call.method)
            }
            Some(Act::Answer { ask, .. }) => {
                let (method, id) = lane.track.cues[*ask].request();
                format!(
                    "the recording goes on when the client answers {method}, which has the id {id}"
                )
            }
            _ => "the recording ends here, with the client still waiting".into(),
        };
        let line = lane.cue().or(lane.track.cues.last()).map(|cue| cue.line);
        Some(Departure { kind: Kind::Stall, line, message })
    }

    /// Whether it is in the middle of saying something.
    pub fn is_mid_turn(&self) -> bool {
        self.lanes.iter().any(|lane| lane.turn_is_open)
    }

    /// A lane as an earlier connection left it, and whether a fault ended that.
    pub(super) fn recall(&self, index: usize) -> Option<(Lane, bool)> {
        let (place, mut lane) =
            (self.memory.recall(), Lane::new(self.lanes[index].track.clone(), false));
        (lane.cursor, lane.echo) = place.tracks.get(index).cloned()?;
        (1..=lane.track.cues.len()).contains(&lane.cursor).then_some((lane, place.is_after_fault))
    }

    /// A client that comes back and resumes goes on from here.
    pub fn keep_place(&self, by_fault: bool) {
        let recorded = || self.lanes.iter().filter(|lane| !lane.is_side);
        // A process that only asked for the account, say, has no place to keep.
        if recorded().any(|lane| lane.is_open) {
            let tracks = recorded().map(|lane| (lane.cursor, lane.echo.clone())).collect();
            let goes_on = |lane: &Lane| {
                lane.calls_from(lane.cursor).any(|(_, call)| call.role == Role::Input)
            };
            let has_played_on = recorded().any(|lane| lane.has_input);
            let is_after_fault = (by_fault || (self.has_recovered && !has_played_on))
                && recorded().any(|lane| lane.is_open && goes_on(lane));
            self.memory.keep(Place { tracks, is_after_fault });
        }
    }
}

impl super::script::Cue {
    /// The method and the id of a request of the server.
    fn request(&self) -> (String, String) {
        let Act::Ask { id, bytes, .. } = &self.act else { return Default::default() };
        let method = Frame::parse(bytes).ok().and_then(|frame| frame.method().map(str::to_owned));
        (method.unwrap_or_default(), id.to_string())
    }
}
