//! A recording, sorted into what the server says and what each part of that waits for.

use std::{collections::HashMap, sync::Arc, time::Duration};

use codex_projection::RequestId;
use semver::Version;
use serde_json::Value;

use crate::scenario::Delivery;

/// One client's view of a recording, ready to be played any number of times.
pub struct Script {
    /// The version of codex, as `--version` gives it.
    pub version: String,
    /// The built-in corpus that answers what the recording does not.
    pub(super) stock: Version,
    pub(super) delivery: Option<Delivery>,
    /// The notifications that follow the response to `initialize`.
    pub(super) greeting: Vec<Vec<u8>>,
    pub(super) tracks: Vec<Arc<Track>>,
    /// By method, in the recording's order.
    pub(super) errands: HashMap<String, Vec<Errand>>,
    /// The working folder of the first thread.
    pub(super) cwd: Option<String>,
}

/// A root thread and its descendants. Tracks play apart, so a client can leave one out or take
/// them in another order.
#[derive(Default)]
pub(super) struct Track {
    /// The root first.
    pub threads: Vec<String>,
    pub cues: Vec<Cue>,
}

pub(super) struct Cue {
    /// Its line in the recording.
    pub line: u64,
    /// Microseconds into the recording.
    pub t: u64,
    pub act: Act,
}

pub(super) enum Act {
    /// Wait for the client to send this.
    Await(Box<Call>),
    /// Respond to the [`Act::Await`] at this index. `turn` is how long the turn that it starts
    /// went on afterwards.
    Respond {
        call: usize,
        bytes: Vec<u8>,
        turn: Duration,
    },
    Notify {
        bytes: Vec<u8>,
        kind: Notice,
    },
    /// Send a request. `collides` is the open call whose id it has (WIRE-2).
    Ask {
        id: RequestId,
        bytes: Vec<u8>,
        collides: Option<usize>,
    },
    /// Wait for the answer to the [`Act::Ask`] at this index.
    Answer {
        ask: usize,
        recorded: Box<Value>,
    },
    Stderr(Vec<u8>),
    Fault(Fault),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Notice {
    Delta,
    /// The root's turn starts or ends.
    Started,
    Completed,
    Resolved,
    Other,
}

/// An end of the connection that was not the client's doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Exit { code: Option<i32>, signal: Option<i32> },
    Drop,
}

/// A request that makes the server go on.
pub(super) struct Call {
    pub method: String,
    pub role: Role,
    pub params: Value,
}

/// Requests with one role can stand in for each other, but for `Other`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Start,
    Resume,
    Input,
    Other,
}

impl Role {
    /// None for an errand.
    pub fn of(method: &str) -> Option<Self> {
        Some(match method {
            "thread/start" => Self::Start,
            "thread/resume" => Self::Resume,
            "turn/start" | "turn/steer" => Self::Input,
            "thread/fork"
            | "turn/interrupt"
            | "thread/compact/start"
            | "review/start"
            | "thread/shellCommand"
            | "thread/rollback"
            | "thread/revert" => Self::Other,
            _ => return None,
        })
    }
}

/// A request that nothing waits for, and its response.
pub(super) struct Errand {
    pub line: u64,
    pub params: Value,
    pub response: Vec<u8>,
}

impl Cue {
    pub fn call(&self) -> Option<&Call> {
        match &self.act {
            Act::Await(call) => Some(call),
            _ => None,
        }
    }
}
