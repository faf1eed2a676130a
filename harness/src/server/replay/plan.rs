//! A recording, sorted into what the server says and what each part of that waits for.

use std::{collections::HashMap, sync::Arc, time::Duration};

use codex_projection::RequestId;
use serde_json::Value;

use super::cursor::TrackCursor;
use crate::platform::process::Exit;
use crate::protocol::payload::thread_of;
use crate::protocol::{Delivery, Method};

/// One client's view of a recording, ready to be played any number of times.
pub struct ReplayPlan {
    /// The version of codex, as `--version` gives it.
    pub version: String,
    pub(super) delivery: Option<Delivery>,
    /// The notifications that follow the response to `initialize`.
    pub(super) greeting: Vec<Vec<u8>>,
    pub(super) tracks: Vec<Arc<Track>>,
    /// By method.
    pub(super) side_requests: HashMap<String, SideRequests>,
    /// The working folder of the first thread.
    pub(super) cwd: Option<String>,
    /// The requests that codex accepted, whole.
    pub(super) accepted: Vec<Value>,
    /// False for an excerpt that begins after it.
    pub(super) has_handshake: bool,
    /// The server never said a word, though it was greeted.
    pub(super) is_mute: bool,
}

impl ReplayPlan {
    /// Whether codex gave this string in an answer to an errand, as it does a thread in a list.
    pub(super) fn mentions(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        let mut responses = self
            .side_requests
            .values()
            .flat_map(SideRequests::all)
            .map(|side_request| &side_request.response);
        let is_asked = self
            .accepted
            .iter()
            .any(|frame| ["threadId", "cursor"].iter().any(|key| frame["params"][key] == text));
        is_asked
            || (text.len() > 8
                && responses.any(|bytes| memchr::memmem::find(bytes, quoted.as_bytes()).is_some()))
    }

    /// Whether a deck plays one of its tracks, and not a stock one.
    pub(super) fn has(&self, cursor: &TrackCursor) -> bool {
        self.tracks.iter().any(|track| Arc::ptr_eq(track, &cursor.track))
    }

    /// Whether a turn ever starts in it.
    pub(super) fn has_turn(&self) -> bool {
        let mut steps = self.tracks.iter().flat_map(|track| &track.steps);
        steps.any(|step| {
            matches!(step.action, Action::Notify { kind: NotificationKind::Started, .. })
        })
    }
}

/// A root thread and its descendants. Tracks play apart, so a client can leave one out or take
/// them in another order.
#[derive(Default)]
pub(super) struct Track {
    /// The root first.
    pub threads: Vec<String>,
    pub turns: Vec<String>,
    pub steps: Vec<Step>,
}

pub(super) struct Step {
    /// Its line in the recording.
    pub line: u64,
    /// Microseconds into the recording.
    pub t: u64,
    pub action: Action,
}

pub(super) enum Action {
    /// Wait for the client to send this.
    AwaitRequest(Box<ExpectedRequest>),
    /// Respond to the [`Action::AwaitRequest`] at this index. `turn` is how long the turn that it starts
    /// went on afterwards.
    Respond {
        call: usize,
        bytes: Vec<u8>,
        turn: Duration,
        is_refusal: bool,
    },
    Notify {
        bytes: Vec<u8>,
        kind: NotificationKind,
    },
    /// Send a request. `collides` is the open call whose id it has (WIRE-2).
    Request {
        id: RequestId,
        method: String,
        bytes: Vec<u8>,
        collides: Option<usize>,
    },
    /// Wait for the answer to the [`Action::Request`] at this index.
    AwaitAnswer {
        ask: usize,
        recorded: Box<Value>,
    },
    Stderr(Vec<u8>),
    Fault(Fault),
    /// The server has exited, at a fault of another track.
    ServerExited,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NotificationKind {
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
    Exit(Exit),
    Drop,
}

/// A request that makes the server go on.
pub(super) struct ExpectedRequest {
    pub method: Method,
    pub params: Value,
}

/// A request that nothing waits for, and its response.
pub(super) struct SideRequest {
    pub line: u64,
    pub params: Value,
    pub response: Vec<u8>,
    pub is_refused: bool,
}

/// The errands of one method. A client that polls leaves thousands that differ only in their responses.
#[derive(Default)]
pub(super) struct SideRequests {
    /// Those with the same params that were all refused, or all not, in the recording's order.
    pub kinds: Vec<Vec<SideRequest>>,
    places: HashMap<(Value, bool), usize>,
}

impl SideRequests {
    pub fn add(&mut self, side_request: SideRequest) {
        let key = (side_request.params.clone(), side_request.is_refused);
        let place = *self.places.entry(key).or_insert(self.kinds.len());
        self.kinds.resize_with(self.kinds.len().max(place + 1), Vec::new);
        let kind = &mut self.kinds[place];
        kind.insert(kind.partition_point(|other| other.line < side_request.line), side_request);
    }

    pub fn all(&self) -> impl Iterator<Item = &SideRequest> {
        self.kinds.iter().flatten()
    }

    pub fn with(&self, params: &Value, is_refused: bool) -> &[SideRequest] {
        self.places.get(&(params.clone(), is_refused)).map_or(&[], |place| &self.kinds[*place])
    }
}

impl Track {
    /// The first result that describes its root.
    pub fn opening(&self) -> Option<Value> {
        self.steps.iter().find_map(|step| {
            let Action::Respond { bytes, .. } = &step.action else { return None };
            let result = serde_json::from_slice::<Value>(bytes).ok()?.get_mut("result")?.take();
            (result["thread"]["id"] == *self.threads[0]).then_some(result)
        })
    }
}

impl Step {
    /// It is about no thread, like the greeting of a new connection.
    pub fn is_aside(&self) -> bool {
        match &self.action {
            Action::Notify { bytes, .. } => {
                thread_of(&serde_json::from_slice(bytes).unwrap_or_default()).is_none()
            }
            action => matches!(action, Action::Stderr(_)),
        }
    }

    /// The method and the id of a request of the server.
    pub fn question(&self) -> Option<(&str, &RequestId)> {
        if let Action::Request { method, id, .. } = &self.action {
            Some((method, id))
        } else {
            None
        }
    }

    pub fn call(&self) -> Option<&ExpectedRequest> {
        if let Action::AwaitRequest(call) = &self.action { Some(call) } else { None }
    }
}
