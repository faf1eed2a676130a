//! The reference reducer: records in, a projection and events out.
//!
//! This file routes a record. `server` and `call` read frames, `children` finds the session that a
//! frame belongs to, and `session` holds that session's rows.

mod align;
mod approval;
mod call;
mod children;
mod cursor;
mod fallback;
mod held;
mod hydrate;
mod input;
mod item;
mod link;
mod message;
mod phase;
mod query;
mod review;
mod server;
mod session;
mod shortcut;
mod signal;
mod snapshot;
mod subject;
mod thread;
mod timeline;
mod turn;

use std::collections::{BTreeMap, HashMap};

pub use fallback::MAX_DEGRADED_NAMES;
pub use held::{MAX_HELD_BYTES, MAX_HELD_FRAMES};
pub(crate) use item::input_text;
pub use query::Outcome;

use self::{
    call::{Call, Purpose},
    children::Home,
    fallback::Tally,
    held::Held,
    link::{Link, Loss},
    session::Tree,
    shortcut::LastDelta,
    signal::Wired,
};
use crate::{
    Body, Event, Frame, Header, Reason, Record, RequestId, Side, ThreadId, question::Question,
    surface::Direction,
};

/// Folds what one client sent and received into a [`Projection`](crate::Projection).
///
/// It does no I/O and reads no clock. Its state changes only in [`Reducer::apply`] and
/// [`Reducer::finish`], so a live client and its recording give the same projection.
#[derive(Default)]
pub struct Reducer {
    link: Link,
    /// The Unix time at which a record's `t` is 0.
    origin_ms: Option<i64>,
    now_ms: Option<i64>,
    /// False in a log that holds only the server's side, or that begins in mid-session.
    heard_client: bool,
    /// Another tool's log can lack the requests that made threads the client's own.
    may_be_excerpt: bool,
    trees: Vec<Tree>,
    homes: HashMap<ThreadId, Home>,
    held: Held,
    /// The client's open requests. The server's ids are another space (WIRE-2).
    calls: BTreeMap<RequestId, Call>,
    /// The thread of each request of the server that can still be answered.
    askers: HashMap<RequestId, ThreadId>,
    degraded: Tally,
    last_delta: Option<Box<LastDelta>>,
    touched: Vec<usize>,
    events: Vec<Event>,
}

impl Reducer {
    /// A reducer for records that carry no times. It follows the first client that connects.
    pub fn new() -> Self {
        Self::default()
    }

    /// A reducer for the records that follow `header`.
    pub fn for_recording(header: &Header) -> Self {
        Self {
            origin_ms: header.started_at_ms,
            may_be_excerpt: header.origin == "import",
            ..Self::default()
        }
    }

    /// Follows the client with this name, rather than the first.
    #[must_use]
    pub fn following(mut self, client: &str) -> Self {
        self.link.client = Some(client.to_owned());
        self
    }

    /// Applies one record, and returns what came of it. It never fails (UNK-4).
    pub fn apply(&mut self, record: &Record<'_>) -> &[Event] {
        self.events.clear();
        self.now_ms = self.origin_ms.map(|origin| origin.saturating_add_unsigned(record.t / 1000));
        match &record.body {
            Body::Open { client } if self.link.opened(record.conn, client) => self.connect(record),
            Body::Close if self.link.carries(record.conn) => self.lose(Loss::Connection),
            Body::Exit { .. } if self.link.is_served_by(record.proc) => self.lose(Loss::Server),
            Body::Gap { .. } if self.link.carries(record.conn) => {
                // The request that made a thread the client's own may have been in it.
                self.heard_client &= !self.may_be_excerpt;
                self.degrade(Reason::Gap, None, None)
            }
            Body::Frame { from, bytes } => {
                if self.link.opens_unannounced(record.conn) {
                    self.connect(record);
                }
                if self.link.carries(record.conn) {
                    self.frame(*from, bytes);
                }
            }
            // WIRE-6: stderr is never state. Nor is a mark.
            _ => {}
        }
        self.commit()
    }

    /// Ends a log. If it had no client side or no start, threads that are still undeclared become roots (KID-4).
    pub fn finish(&mut self) -> &[Event] {
        self.events.clear();
        while !self.heard_client && self.promote_held() {}
        self.commit()
    }

    fn frame(&mut self, from: Side, bytes: &[u8]) {
        if from == Side::Client || !self.applied_quickly(bytes) {
            match Frame::parse(bytes) {
                Ok(frame) => self.route(from, frame, bytes),
                Err(_) if bytes.trim_ascii().is_empty() => return,
                Err(_) => return self.degrade(Reason::Malformed, None, None),
            }
        }
        // A frame that trails the loss counts (WIRE-3), but must leave nothing waiting.
        if let Some(loss) = self.link.lost {
            self.lose(loss);
        }
    }

    fn route(&mut self, from: Side, frame: Frame<'_>, bytes: &[u8]) {
        // A reply proves less: a tool that logs one direction may still hold a stray one.
        if let (false, Side::Client, Some(method)) = (self.heard_client, from, frame.method())
            && (!self.may_be_excerpt || method == "initialize")
        {
            while self.may_be_excerpt && self.promote_held() {}
            self.heard_client = true;
        }
        match (from, frame) {
            (Side::Server, Frame::Notification { method, params }) => {
                self.notified(&method, params, bytes)
            }
            (Side::Server, Frame::Request { id, method, params }) => {
                self.requested(id, &method, params, bytes)
            }
            (Side::Server, Frame::Response { id, outcome }) => self.responded(id, outcome),
            (Side::Client, Frame::Request { id, method, params }) => {
                self.called(id, &method, params, bytes)
            }
            (Side::Client, Frame::Response { id, outcome }) => self.replied(id, outcome, bytes),
            (Side::Client, Frame::Notification { .. }) => {}
        }
    }

    /// A client has one connection at a time, so a new one means that the last is gone.
    fn connect(&mut self, record: &Record<'_>) {
        self.lose(Loss::Connection);
        self.link.follow(record.conn, record.proc);
    }

    fn lose(&mut self, loss: Loss) {
        let loss = if self.link.lost == Some(Loss::Server) { Loss::Server } else { loss };
        self.link.lost = Some(loss);
        self.lose_calls();
        self.askers.clear();
        self.held.lose(loss);
        for (index, tree) in self.trees.iter_mut().enumerate() {
            for thread in tree.threads.keys() {
                tree.lose(thread, loss);
            }
            self.touched.push(index);
        }
    }

    fn degrade(&mut self, reason: Reason, method: Option<&str>, value: Option<&str>) {
        self.events.push(Event::Degraded(self.degraded.count(reason, method, value)));
    }

    fn commit(&mut self) -> &[Event] {
        for tree in self.touched.drain(..) {
            self.trees[tree].commit(&mut self.events);
        }
        &self.events
    }
}

pub(crate) fn is_wired(direction: Direction, method: &str) -> bool {
    match direction {
        Direction::ClientRequest => Purpose::of_method(method).is_some(),
        Direction::ClientNotification => false,
        Direction::ServerRequest => Question::of_method(method).is_some(),
        Direction::ServerNotification => {
            Wired::of_method(method).is_some() || method == server::THREAD_STARTED
        }
    }
}
