//! One track being played: how far it has got, and which of its waits the client has met.

use std::{collections::HashMap, sync::Arc, time::Duration};

use codex_projection::RequestId;
use serde_json::Value;

use super::echo::Echo;
use super::plan::{Action, ExpectedRequest, Step, Track};
use crate::protocol::{Method, Role};

#[derive(Default)]
pub(super) struct TrackCursor {
    pub track: Arc<Track>,
    /// It plays a thread beyond those of the recording.
    pub is_side: bool,
    /// The next cue.
    pub position: usize,
    /// Whether the client has asked for this track at all.
    pub is_open: bool,
    /// The client asked for a thread that is not saved.
    pub is_ephemeral: bool,
    pub has_input: bool,
    /// The client has started it, and it has had no turn.
    pub is_fresh: bool,
    /// Its track is being played again, for a thread with a better claim.
    pub is_outranked: bool,
    pub is_archived: bool,
    /// The name that the client has given it.
    pub name: Option<String>,
    pub is_deleted: bool,
    pub turn_is_open: bool,
    /// The time before which the next cue is not played, once its pause has begun.
    pub due: Option<Duration>,
    pub echo: Echo,
    /// The client's request for each `Await`, until it is responded to.
    pub requests: HashMap<usize, ClientRequest>,
    /// The server's requests that were sent on this connection, by their live ids.
    pub asks: HashMap<RequestId, SentRequest>,
    /// The live id of each request that went out under another than its recorded one.
    pub renumbered: HashMap<RequestId, Value>,
    /// The furthest cue that the client has met.
    pub furthest: usize,
}

/// A request of the live client.
pub(super) struct ClientRequest {
    pub id: Value,
    pub method_name: String,
    pub method: Method,
    pub params: Value,
    pub frame: Value,
}

pub(super) struct SentRequest {
    pub step: usize,
    pub answer: Option<Value>,
}

impl TrackCursor {
    pub fn new(track: Arc<Track>) -> Self {
        Self { track, ..Self::default() }
    }

    /// The id by which the client knows the root.
    pub fn root(&self) -> &str {
        self.echo.live_id(&self.track.threads[0])
    }

    pub fn step(&self) -> Option<&Step> {
        self.track.steps.get(self.position)
    }

    pub fn has(&self, thread: &Value) -> bool {
        self.track.threads.iter().any(|own| thread == self.echo.live_id(own))
    }

    /// The calls from `start` on that no request has met, each with its index.
    pub fn calls_from(&self, start: usize) -> impl Iterator<Item = (usize, &ExpectedRequest)> {
        let steps = self.track.steps.iter().enumerate().skip(start);
        steps.filter_map(|(at, step)| {
            Some((at, step.call().filter(|_| !self.requests.contains_key(&at))?))
        })
    }

    /// The call ahead that `request` stands for. None lies beyond a fault.
    pub fn find(&self, request: &ClientRequest) -> Option<usize> {
        let ahead = self.track.steps.iter().enumerate().skip(self.position);
        let mut ahead = ahead.take_while(|(_, step)| !matches!(step.action, Action::Fault(_)));
        let fits = |call: &ExpectedRequest| {
            call.method.role() == request.method.role()
                && (call.method.role() != Role::Drive || call.method == request.method)
                && call.params["threadId"].as_str().map(|id| self.echo.live_id(id))
                    == request.params["threadId"].as_str()
        };
        ahead
            .find(|(at, step)| step.call().is_some_and(fits) && !self.requests.contains_key(at))
            .map(|(at, _)| at)
    }

    pub fn played(&self) -> &[Step] {
        &self.track.steps[..self.position]
    }

    /// What the server has been through. A resume that is next knows what happened while the client was away,
    /// unless it is beyond the line `limit`: then the client is yet to go away.
    pub fn past(&self, limit: u64) -> &[Step] {
        let steps = &self.track.steps;
        let next = (self.position..steps.len()).find(|at| !steps[*at].is_aside());
        let next = next.filter(|at| steps[*at].line <= limit);
        let resume = next
            .filter(|at| steps[*at].call().is_some_and(|call| call.method == Method::ThreadResume));
        let response = resume.and_then(|resume| {
            (resume..steps.len()).find(
                |at| matches!(steps[*at].action, Action::Respond { call, .. } if call == resume),
            )
        });
        &steps[..response.map_or(self.position, |at| at + 1)]
    }

    /// Codex's response to the latest resume that has been played, if it refused that.
    pub fn refused_resume(&self, limit: u64) -> Option<&[u8]> {
        let latest = self.past(limit).iter().rev().find_map(|step| match &step.action {
            Action::Respond { call, bytes, is_refusal, .. } => {
                (self.track.steps[*call].call()?.method == Method::ThreadResume)
                    .then_some((bytes, is_refusal))
            }
            _ => None,
        });
        latest.filter(|(_, is_refusal)| **is_refusal).map(|(bytes, _)| &bytes[..])
    }

    /// Whether the recorded client sent the same at this point, about the same thread and turn.
    pub fn is_next(&self, request: &ClientRequest) -> bool {
        let next =
            self.calls_from(self.position).next().filter(|(_, call)| call.method == request.method);
        let live = |id: &Value| id.as_str().map(|id| self.echo.live_id(id).to_owned());
        next.is_some_and(|(_, call)| {
            ["threadId", "turnId", "expectedTurnId"]
                .iter()
                .all(|key| live(&call.params[key]).as_deref() == request.params[key].as_str())
        })
    }

    /// Whether codex refused the call of the cue `at`.
    pub fn was_refused(&self, at: usize) -> bool {
        self.track.steps[at..]
            .iter()
            .any(|step| matches!(step.action, Action::Respond { call, is_refusal: true, .. } if call == at))
    }

    pub fn meet(&mut self, at: usize, request: ClientRequest) {
        if let Some(call) =
            self.track.steps[at].call().filter(|call| call.method.role() == Role::Input)
        {
            self.echo.input(&call.params, &request.params);
            self.has_input = true;
        }
        self.is_fresh = request.method == Method::ThreadStart
            || (self.is_fresh && !request.method.starts_turn());
        self.is_ephemeral |= request.params["ephemeral"] == true;
        self.requests.insert(at, request);
        self.is_open = true;
        self.furthest = self.furthest.max(at);
    }

    /// Takes the answer to the request that was sent at the cue `ask`.
    pub fn answered(&mut self, ask: usize) {
        let mut ahead = self.track.steps.iter().enumerate().skip(self.position);
        let id_at = |at: usize| self.track.steps[at].question();
        let awaited = ahead.find(|(_, step)| matches!(step.action, Action::AwaitAnswer { ask: other, .. } if id_at(other) == id_at(ask)));
        self.furthest = self.furthest.max(awaited.map_or(0, |(at, _)| at));
    }

    /// The client's answer to the request of the cue `ask`.
    pub fn answer(&self, ask: usize) -> Option<&Value> {
        // Nearly every request keeps its recorded id.
        let same_id = self.track.steps[ask].question().and_then(|(_, id)| self.asks.get(id));
        same_id
            .into_iter()
            .chain(self.asks.values())
            .find(|asked| asked.step == ask)?
            .answer
            .as_ref()
    }

    /// Whether the next cue can be played now.
    pub fn is_ready(&self) -> bool {
        self.is_open
            && self.step().is_some_and(|step| match &step.action {
                // One client resumes where another does not, so going on without one is no fault.
                Action::AwaitRequest(call) => {
                    self.requests.contains_key(&self.position)
                        || (matches!(call.method.role(), Role::Resume | Role::Start)
                            && self.furthest > self.position)
                }
                Action::AwaitAnswer { ask, .. } => self.answer(*ask).is_some(),
                _ => true,
            })
    }

    /// What it is waiting for, in a sentence.
    pub fn wait(&self) -> String {
        let goes_on = "the recording goes on when the client";
        match self.step().map(|step| &step.action) {
            Some(Action::AwaitRequest(call)) => format!("{goes_on} sends {}", call.method),
            Some(Action::AwaitAnswer { ask, .. }) => {
                let asked = self.track.steps[*ask].question();
                let asked = asked.map(|(method, id)| format!("{method}, which has the id {id}"));
                format!("{goes_on} answers {}", asked.unwrap_or_default())
            }
            _ => "the recording ends here, with the client still waiting".into(),
        }
    }

    /// Whether a client has reason to be waiting for this track.
    pub fn is_awaited(&self) -> bool {
        self.turn_is_open || !self.requests.is_empty()
    }
}
