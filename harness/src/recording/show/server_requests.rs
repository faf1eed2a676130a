//! Follows each request of the server to its outcome.
//!
//! The reducer's rows are not enough. A foreign thread's request has none, and a row does not say
//! what interrupted it.

use std::collections::{BTreeSet, HashMap};

use codex_projection::{ApprovalRow, ApprovalState, Body, Frame, Record, RequestId, Side};

use super::outcome::{Outcome, Standing, word_for};
use super::timeline::TimelineEvent;
use crate::protocol::Method;
use crate::protocol::payload::{PayloadIds, tree};

#[derive(Default)]
pub(super) struct ServerRequests {
    requests: Vec<Request>,
    /// The latest request under each of the running server's ids.
    by_id: HashMap<RequestId, usize>,
    /// The latest request that a row of the reducer can stand for.
    by_identity: HashMap<Identity, usize>,
    /// Those that an answer would still count for.
    open: BTreeSet<usize>,
    has_client_frames: bool,
}

/// What tells a request that is sent again from a new one.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    id: RequestId,
    method: String,
    thread: Option<String>,
    turn: Option<String>,
}

struct Request {
    identity: Identity,
    /// The connection that it last came on.
    conn: u32,
    standing: Standing,
    /// The line that gave it its standing.
    line: Option<u64>,
    /// The events that ask it.
    asks: Vec<usize>,
    /// The events that answer it or close it.
    replies: Vec<usize>,
    /// Its connection or its turn ended between this client's answer and codex's confirmation.
    is_unconfirmed: bool,
    /// This client asked to interrupt its turn while it was open.
    is_interrupted: bool,
    /// The log has a gap while it was open.
    may_lack_answer: bool,
}

/// Where a record is.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub event: usize,
    pub line: u64,
    pub conn: u32,
}

impl ServerRequests {
    /// Takes a record that is no frame.
    pub fn link(&mut self, record: &Record<'_>, line: u64) {
        match record.body {
            Body::Close | Body::Open { .. } => {
                let is_waiting = |request: &Request| request.standing == Standing::Waiting;
                self.settle_open(Standing::ConnectionLost, line, is_waiting);
            }
            Body::Exit { .. } | Body::Start => {
                self.settle_open(Standing::ServerDied, line, |_| true);
                self.by_id.clear();
            }
            Body::Gap { from, length } if from == Side::Client || length == 0 => {
                for at in &self.open {
                    self.requests[*at].may_lack_answer = true;
                }
            }
            _ => {}
        }
    }

    pub fn frame(&mut self, from: Side, frame: &Frame<'_>, place: Place) {
        self.has_client_frames |= from == Side::Client;
        match (from, frame) {
            (Side::Server, Frame::Request { id, method, params }) => {
                let ids = PayloadIds::of(params);
                let identity = Identity {
                    id: id.clone(),
                    method: method.to_string(),
                    thread: ids.thread().map(Into::into),
                    turn: ids.turn().map(Into::into),
                };
                self.asked(identity, place);
            }
            (Side::Client, Frame::Request { method, params, .. })
                if Method::of(method) == Method::TurnInterrupt =>
            {
                self.interrupted(&PayloadIds::of(params));
            }
            (Side::Client, Frame::Response { id, outcome }) => {
                self.replied(id, Standing::Answered(word_for(outcome)), place);
            }
            (Side::Server, Frame::Notification { method, params }) => match Method::of(method) {
                Method::Resolved => {
                    let id = RequestId::from(&tree(params)["requestId"]);
                    self.replied(&id, Standing::Resolved, place);
                }
                Method::TurnCompleted => self.turn_ended(&PayloadIds::of(params), place.line),
                _ => {}
            },
            _ => {}
        }
    }

    /// Takes what the reducer has inferred.
    pub fn row(&mut self, row: &ApprovalRow, line: u64) {
        let identity = Identity {
            id: row.request_id.clone(),
            method: row.method.clone(),
            thread: Some(row.thread.to_string()),
            turn: row.turn.as_ref().map(ToString::to_string),
        };
        let Some(&at) = self.by_identity.get(&identity) else { return };
        self.requests[at].is_unconfirmed =
            row.state == ApprovalState::Interrupted && row.decision.is_some();
        // APR-6. Where no exit was recorded, only history shows that the server died.
        if row.redrivable && self.requests[at].standing == Standing::ConnectionLost {
            self.settle(at, Standing::ServerDied, line);
        }
    }

    /// Gives each request's outcome to the events that are about it.
    pub fn finish(&self, events: &mut [TimelineEvent]) {
        for request in &self.requests {
            let outcome = request.outcome(self.has_client_frames);
            for at in request.asks.iter().chain(&request.replies) {
                events[*at].outcome = Some(outcome.clone());
            }
            for at in &request.asks {
                events[*at].asks = true;
            }
        }
    }

    fn asked(&mut self, identity: Identity, place: Place) {
        if let Some(&at) = self.by_id.get(&identity.id) {
            let earlier = &mut self.requests[at];
            if earlier.identity == identity && earlier.can_be_sent_again() {
                earlier.asks.push(place.event);
                // APR-5. Any answer on the old connection never arrived, or codex would not ask again.
                if earlier.conn != place.conn {
                    earlier.conn = place.conn;
                    earlier.standing = Standing::Waiting;
                    earlier.line = None;
                    self.open.insert(at);
                }
                return;
            }
            // The id is in use again, so the process that asked under it before is gone.
            self.settle(at, Standing::ServerDied, place.line);
        }
        let at = self.requests.len();
        self.by_id.insert(identity.id.clone(), at);
        self.by_identity.insert(identity.clone(), at);
        self.open.insert(at);
        self.requests.push(Request {
            identity,
            conn: place.conn,
            standing: Standing::Waiting,
            line: None,
            asks: vec![place.event],
            replies: Vec::new(),
            is_unconfirmed: false,
            is_interrupted: false,
            may_lack_answer: false,
        });
    }

    fn replied(&mut self, id: &RequestId, standing: Standing, place: Place) {
        let Some(&at) = self.by_id.get(id) else { return };
        let request = &mut self.requests[at];
        request.replies.push(place.event);
        let standing = match standing {
            Standing::Resolved if request.is_interrupted => Standing::Interrupted,
            other => other,
        };
        self.settle(at, standing, place.line);
    }

    fn interrupted(&mut self, ids: &PayloadIds<'_>) {
        for at in &self.open {
            let request = &mut self.requests[*at];
            request.is_interrupted |= request.is_of_turn(ids);
        }
    }

    fn turn_ended(&mut self, ids: &PayloadIds<'_>, line: u64) {
        self.settle_open(Standing::TurnEnded, line, |request| {
            // While this client was away, another may have answered.
            request.standing == Standing::Waiting && request.is_of_turn(ids)
        });
    }

    fn settle_open(&mut self, standing: Standing, line: u64, is_hit: impl Fn(&Request) -> bool) {
        for at in self.open.clone() {
            if is_hit(&self.requests[at]) {
                self.settle(at, standing, line);
            }
        }
    }

    /// What closes a request first decides it. Codex ignores a later answer.
    fn settle(&mut self, at: usize, standing: Standing, line: u64) {
        let request = &mut self.requests[at];
        if !request.standing.is_open() {
            return;
        }
        request.standing = standing;
        request.line = Some(line);
        if !standing.is_open() {
            self.open.remove(&at);
        }
    }
}

impl Request {
    fn is_of_turn(&self, ids: &PayloadIds<'_>) -> bool {
        let Identity { thread, turn, .. } = &self.identity;
        thread.as_deref() == ids.thread() && turn.as_deref() == ids.turn()
    }

    /// With no turn to tell it by, what looks like a closed request is a new process's.
    fn can_be_sent_again(&self) -> bool {
        self.standing.is_open() || self.is_unconfirmed || self.identity.turn.is_some()
    }

    fn outcome(&self, has_client_frames: bool) -> Outcome {
        let (word, why) = self.standing.words();
        let mut outcome = Outcome { word, why: why.into(), line: self.line };
        if let Standing::Answered(_) = self.standing {
            if self.is_unconfirmed {
                outcome.why += " Codex never confirmed that.";
            }
        } else if self.may_lack_answer || !has_client_frames {
            outcome.word = if self.standing == Standing::Resolved {
                "answered"
            } else {
                "no answer in the log"
            };
            outcome.why += " The log may lack this client's answer.";
        }
        outcome
    }
}
