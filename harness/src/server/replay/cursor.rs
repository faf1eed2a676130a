//! One track being played: how far it has got, and which of its waits the client has met.

use std::{collections::HashMap, sync::Arc, time::Duration};

use codex_projection::RequestId;
use serde_json::Value;

use super::echo::Echo;
use super::plan::{Act, Awaited, Cue, Track};
use crate::protocol::{Method, Role};

#[derive(Default)]
pub(super) struct Deck {
    pub track: Arc<Track>,
    /// It plays a thread beyond those of the recording.
    pub is_side: bool,
    /// The next cue.
    pub cursor: usize,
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
    pub requests: HashMap<usize, Pending>,
    /// The server's requests that were sent on this connection, by their live ids.
    pub asks: HashMap<RequestId, Asked>,
    /// The live id of each request that went out under another than its recorded one.
    pub renumbered: HashMap<RequestId, Value>,
    /// The furthest cue that the client has met.
    pub furthest: usize,
}

/// A request of the live client.
pub(super) struct Pending {
    pub id: Value,
    pub method: String,
    pub verb: Method,
    pub params: Value,
    pub frame: Value,
}

pub(super) struct Asked {
    pub cue: usize,
    pub answer: Option<Value>,
}

impl Deck {
    pub fn new(track: Arc<Track>) -> Self {
        Self { track, ..Self::default() }
    }

    /// The id by which the client knows the root.
    pub fn root(&self) -> &str {
        self.echo.live_id(&self.track.threads[0])
    }

    pub fn cue(&self) -> Option<&Cue> {
        self.track.cues.get(self.cursor)
    }

    pub fn has(&self, thread: &Value) -> bool {
        self.track.threads.iter().any(|own| thread == self.echo.live_id(own))
    }

    /// The calls from `start` on that no request has met, each with its index.
    pub fn calls_from(&self, start: usize) -> impl Iterator<Item = (usize, &Awaited)> {
        let cues = self.track.cues.iter().enumerate().skip(start);
        cues.filter_map(|(at, cue)| {
            Some((at, cue.call().filter(|_| !self.requests.contains_key(&at))?))
        })
    }

    /// The call ahead that `request` stands for. None lies beyond a fault.
    pub fn find(&self, request: &Pending) -> Option<usize> {
        let ahead = self.track.cues.iter().enumerate().skip(self.cursor);
        let mut ahead = ahead.take_while(|(_, cue)| !matches!(cue.act, Act::Fault(_)));
        let fits = |call: &Awaited| {
            call.verb.role() == request.verb.role()
                && (call.verb.role() != Role::Drive || call.verb == request.verb)
                && call.params["threadId"].as_str().map(|id| self.echo.live_id(id))
                    == request.params["threadId"].as_str()
        };
        ahead
            .find(|(at, cue)| cue.call().is_some_and(fits) && !self.requests.contains_key(at))
            .map(|(at, _)| at)
    }

    pub fn played(&self) -> &[Cue] {
        &self.track.cues[..self.cursor]
    }

    /// What the server has been through. A resume that is next knows what happened while the client was away,
    /// unless it is beyond the line `limit`: then the client is yet to go away.
    pub fn past(&self, limit: u64) -> &[Cue] {
        let cues = &self.track.cues;
        let next = (self.cursor..cues.len()).find(|at| !cues[*at].is_aside());
        let next = next.filter(|at| cues[*at].line <= limit);
        let resume = next
            .filter(|at| cues[*at].call().is_some_and(|call| call.verb == Method::ThreadResume));
        let response = resume.and_then(|resume| {
            (resume..cues.len())
                .find(|at| matches!(cues[*at].act, Act::Respond { call, .. } if call == resume))
        });
        &cues[..response.map_or(self.cursor, |at| at + 1)]
    }

    /// Codex's response to the latest resume that has been played, if it refused that.
    pub fn refused_resume(&self, limit: u64) -> Option<&[u8]> {
        let latest = self.past(limit).iter().rev().find_map(|cue| match &cue.act {
            Act::Respond { call, bytes, is_refusal, .. } => (self.track.cues[*call].call()?.verb
                == Method::ThreadResume)
                .then_some((bytes, is_refusal)),
            _ => None,
        });
        latest.filter(|(_, is_refusal)| **is_refusal).map(|(bytes, _)| &bytes[..])
    }

    /// Whether the recorded client sent the same at this point, about the same thread and turn.
    pub fn is_next(&self, request: &Pending) -> bool {
        let next =
            self.calls_from(self.cursor).next().filter(|(_, call)| call.verb == request.verb);
        let live = |id: &Value| id.as_str().map(|id| self.echo.live_id(id).to_owned());
        next.is_some_and(|(_, call)| {
            ["threadId", "turnId", "expectedTurnId"]
                .iter()
                .all(|key| live(&call.params[key]).as_deref() == request.params[key].as_str())
        })
    }

    /// Whether codex refused the call of the cue `at`.
    pub fn was_refused(&self, at: usize) -> bool {
        self.track.cues[at..]
            .iter()
            .any(|cue| matches!(cue.act, Act::Respond { call, is_refusal: true, .. } if call == at))
    }

    pub fn meet(&mut self, at: usize, request: Pending) {
        if let Some(call) =
            self.track.cues[at].call().filter(|call| call.verb.role() == Role::Input)
        {
            self.echo.input(&call.params, &request.params);
            self.has_input = true;
        }
        self.is_fresh =
            request.verb == Method::ThreadStart || (self.is_fresh && !request.verb.starts_turn());
        self.is_ephemeral |= request.params["ephemeral"] == true;
        self.requests.insert(at, request);
        self.is_open = true;
        self.furthest = self.furthest.max(at);
    }

    /// Takes the answer to the request that was sent at the cue `ask`.
    pub fn answered(&mut self, ask: usize) {
        let mut ahead = self.track.cues.iter().enumerate().skip(self.cursor);
        let id_at = |at: usize| self.track.cues[at].question();
        let awaited = ahead.find(|(_, cue)| matches!(cue.act, Act::Answer { ask: other, .. } if id_at(other) == id_at(ask)));
        self.furthest = self.furthest.max(awaited.map_or(0, |(at, _)| at));
    }

    /// The client's answer to the request of the cue `ask`.
    pub fn answer(&self, ask: usize) -> Option<&Value> {
        // Nearly every request keeps its recorded id.
        let same_id = self.track.cues[ask].question().and_then(|(_, id)| self.asks.get(id));
        same_id
            .into_iter()
            .chain(self.asks.values())
            .find(|asked| asked.cue == ask)?
            .answer
            .as_ref()
    }

    /// Whether the next cue can be played now.
    pub fn is_ready(&self) -> bool {
        self.is_open
            && self.cue().is_some_and(|cue| match &cue.act {
                // One client resumes where another does not, so going on without one is no fault.
                Act::Await(call) => {
                    self.requests.contains_key(&self.cursor)
                        || (matches!(call.verb.role(), Role::Resume | Role::Start)
                            && self.furthest > self.cursor)
                }
                Act::Answer { ask, .. } => self.answer(*ask).is_some(),
                _ => true,
            })
    }

    /// What it is waiting for, in a sentence.
    pub fn wait(&self) -> String {
        let goes_on = "the recording goes on when the client";
        match self.cue().map(|cue| &cue.act) {
            Some(Act::Await(call)) => format!("{goes_on} sends {}", call.verb),
            Some(Act::Answer { ask, .. }) => {
                let asked = self.track.cues[*ask].question();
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
