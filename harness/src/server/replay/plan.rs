//! A recording, sorted into what the server sends and what each part of that waits for.

use std::{collections::HashMap, sync::Arc, time::Duration};

use codex_projection::RequestId;
use memchr::memmem;
use serde_json::Value;

use crate::platform::process::Exit;
use crate::protocol::payload::thread_of;
use crate::protocol::{Delivery, Method, Role};

/// One client's view of a recording, ready to be played any number of times.
#[derive(Default)]
pub struct ReplayPlan {
    /// The version of codex, as `--version` gives it.
    pub version: String,
    pub(super) delivery: Option<Delivery>,
    /// The notifications that follow the response to `initialize`.
    pub(super) after_initialize: Vec<Vec<u8>>,
    pub(super) tracks: Vec<Arc<Track>>,
    /// By method.
    pub(super) side_requests: HashMap<String, SideRequests>,
    /// The working folder of the first thread.
    pub(super) cwd: Option<String>,
    /// The requests that codex accepted, whole.
    pub(super) accepted: Vec<Value>,
    /// False for an excerpt that begins after it.
    pub(super) has_handshake: bool,
    /// The server never sent a frame, not even for `initialize`.
    pub(super) is_silent: bool,
}

impl ReplayPlan {
    /// Whether codex accepted this id or page cursor, or gave it in a response to a side request.
    pub(super) fn mentions(&self, text: &str) -> bool {
        let is_in_params = |frame: &Value| {
            frame["params"]["threadId"] == text || frame["params"]["cursor"] == text
        };
        if self.accepted.iter().any(is_in_params) {
            return true;
        }
        // A short one could be there by chance.
        if text.len() <= 8 {
            return false;
        }
        let quoted = Value::from(text).to_string();
        let mut recorded = self.side_requests.values().flat_map(SideRequests::all);
        recorded.any(|request| memmem::find(&request.response, quoted.as_bytes()).is_some())
    }

    /// The result of each side request of this method.
    pub(super) fn side_results(&self, method: Method) -> impl Iterator<Item = Value> {
        let recorded =
            self.side_requests.get(method.name()).into_iter().flat_map(SideRequests::all);
        recorded.filter_map(|request| result_of(&request.response))
    }

    /// False for the default track.
    pub(super) fn has_track(&self, track: &Arc<Track>) -> bool {
        self.tracks.iter().any(|own| Arc::ptr_eq(own, track))
    }

    /// Whether a turn ever starts in it.
    pub(super) fn has_turn(&self) -> bool {
        let mut steps = self.tracks.iter().flat_map(|track| &track.steps);
        steps.any(|step| step.notifies(NotificationKind::TurnStarted))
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

impl Track {
    /// The recorded id of its root.
    pub fn root(&self) -> &str {
        &self.threads[0]
    }

    /// The first result that describes its root.
    pub fn opening(&self) -> Option<Value> {
        self.steps.iter().find_map(|step| {
            let result = step.result()?;
            if result["thread"]["id"] == self.root() { Some(result) } else { None }
        })
    }

    /// The id of the first turn of the root that starts after the step `at`.
    pub fn turn_after(&self, at: usize) -> Option<Value> {
        let start =
            self.steps[at..].iter().find(|one| one.notifies(NotificationKind::TurnStarted))?;
        let Action::Notify { bytes, .. } = &start.action else { return None };
        Some(serde_json::from_slice::<Value>(bytes).ok()?.pointer_mut("/params/turn/id")?.take())
    }

    /// The params of its first input.
    pub fn first_input(&self) -> Option<&Value> {
        let mut requests = self.steps.iter().filter_map(Step::expected);
        requests.find(|request| request.method.role() == Role::Input).map(|input| &input.params)
    }
}

pub(super) struct Step {
    /// Its line in the recording.
    pub line: u64,
    /// Microseconds into the recording.
    pub t: u64,
    pub action: Action,
}

impl Step {
    /// The request of the client that it waits for.
    pub fn expected(&self) -> Option<&ExpectedRequest> {
        if let Action::AwaitRequest(request) = &self.action { Some(request) } else { None }
    }

    /// The result that it responds with.
    pub fn result(&self) -> Option<Value> {
        if let Action::Respond { bytes, .. } = &self.action { result_of(bytes) } else { None }
    }

    pub fn expects(&self, method: Method) -> bool {
        self.expected().is_some_and(|request| request.method == method)
    }

    pub fn server_request(&self) -> Option<&ServerRequest> {
        if let Action::Request(request) = &self.action { Some(request) } else { None }
    }

    pub fn notifies(&self, wanted: NotificationKind) -> bool {
        matches!(self.action, Action::Notify { kind, .. } if kind == wanted)
    }

    /// As the notifications after `initialize` are, and stderr.
    pub fn is_about_no_thread(&self) -> bool {
        match &self.action {
            Action::Notify { bytes, .. } => {
                thread_of(&serde_json::from_slice(bytes).unwrap_or_default()).is_none()
            }
            Action::Stderr(_) => true,
            _ => false,
        }
    }
}

fn result_of(response: &[u8]) -> Option<Value> {
    Some(serde_json::from_slice::<Value>(response).ok()?.get_mut("result")?.take())
}

pub(super) enum Action {
    /// Wait for the client to send this.
    AwaitRequest(Box<ExpectedRequest>),
    Respond {
        /// The index of its [`Action::AwaitRequest`].
        request: usize,
        bytes: Vec<u8>,
        /// How long the turn that it starts went on afterwards.
        turn_time: Duration,
        is_refusal: bool,
    },
    Notify {
        bytes: Vec<u8>,
        kind: NotificationKind,
    },
    Request(Box<ServerRequest>),
    AwaitAnswer {
        /// The index of its [`Action::Request`].
        request: usize,
        recorded: Box<Value>,
    },
    Stderr(Vec<u8>),
    Fault(Fault),
    /// The server has exited, at a fault of another track.
    ServerExited,
}

/// A request of the client that makes the server go on.
pub(super) struct ExpectedRequest {
    pub method: Method,
    pub params: Value,
}

pub(super) struct ServerRequest {
    pub id: RequestId,
    pub method: String,
    pub bytes: Vec<u8>,
    /// The step of the client's open request that has the same id (WIRE-2).
    pub collides_with: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NotificationKind {
    Delta,
    /// Of the root, and not of a child.
    TurnStarted,
    /// Of the root too.
    TurnCompleted,
    /// The root has been closed or archived, and not by the recorded client.
    Unloaded,
    Resolved,
    Other,
}

/// An end of the connection that was not the client's doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Exit(Exit),
    Drop,
}

/// A request that nothing waits for, and its response.
pub(super) struct SideRequest {
    pub line: u64,
    pub params: Value,
    pub response: Vec<u8>,
    pub is_refused: bool,
}

/// Those of one method. A client that polls leaves thousands that differ only in their responses.
#[derive(Default)]
pub(super) struct SideRequests {
    /// Those with the same params that were all refused, or all not, in the recording's order.
    pub groups: Vec<Vec<SideRequest>>,
    indices: HashMap<GroupKey, usize>,
}

#[derive(PartialEq, Eq, Hash)]
struct GroupKey {
    params: Value,
    is_refused: bool,
}

impl SideRequests {
    pub fn add(&mut self, request: SideRequest) {
        let key = GroupKey { params: request.params.clone(), is_refused: request.is_refused };
        let index = *self.indices.entry(key).or_insert(self.groups.len());
        if index == self.groups.len() {
            self.groups.push(Vec::new());
        }
        let group = &mut self.groups[index];
        group.insert(group.partition_point(|other| other.line < request.line), request);
    }

    pub fn all(&self) -> impl Iterator<Item = &SideRequest> {
        self.groups.iter().flatten()
    }

    pub fn group(&self, params: &Value, is_refused: bool) -> &[SideRequest] {
        let key = GroupKey { params: params.clone(), is_refused };
        self.indices.get(&key).map_or(&[], |index| &self.groups[*index])
    }
}
