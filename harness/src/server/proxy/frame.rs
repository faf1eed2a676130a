//! A frame on its way through the proxy, with what its request says about it.

use std::collections::HashMap;

use codex_projection::{Body, Record, Side};
use serde_json::Value;

use crate::case::Pattern;
use crate::protocol::payload::{input_text, thread_of};
use crate::protocol::{Method, Names, Role};

#[derive(Clone)]
pub struct Frame {
    /// It may be a line of stderr, or bytes that are no JSON.
    pub record: Record<'static>,
    /// Null unless it is JSON.
    pub json: Value,
    pub kind: Kind,
    /// For a response, this is about its request.
    pub subject: Subject,
    /// It is about a thread that the client has opened for a side job. The case leaves those alone.
    pub is_aside: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Request,
    Notification,
    Response,
    Other,
}

#[derive(Clone, Default)]
pub struct Subject {
    pub method: String,
    pub thread: Option<String>,
    /// The text of its input.
    pub input: String,
    /// A file of the user's that it names, and that codex will not find.
    pub hidden_file: Option<String>,
}

/// The requests that have no response yet, by connection, asker and id.
#[derive(Default)]
pub struct OpenRequests(HashMap<(u32, Side, String), Subject>);

impl Frame {
    pub fn new(conn: u32, body: Body<'static>) -> Self {
        let record = Record { t: 0, proc: 0, conn, body };
        let json = record.json().unwrap_or_default();
        let method = json["method"].as_str();
        let kind = match (method, json.get("id")) {
            (Some(_), Some(_)) => Kind::Request,
            (Some(_), None) => Kind::Notification,
            (None, Some(_)) => Kind::Response,
            (None, None) => Kind::Other,
        };
        let subject = Subject {
            method: method.unwrap_or_default().into(),
            thread: thread_of(&json).map(Into::into),
            input: input_text(&json["params"]["input"]),
            hidden_file: None,
        };
        Self { record, json, kind, subject, is_aside: false }
    }

    pub fn conn(&self) -> u32 {
        self.record.conn
    }

    pub fn side(&self) -> Side {
        self.record.frame().map_or(Side::Server, |(side, _)| side)
    }

    pub fn bytes(&self) -> &[u8] {
        self.record.frame().map_or(&[], |(_, bytes)| bytes)
    }

    /// Whether it answers a request that a chat can do without.
    pub fn is_optional_result(&self) -> bool {
        self.kind == Kind::Response && self.method() == Method::Unlisted
    }

    pub fn has_text(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        let as_written = &quoted.as_bytes()[1..quoted.len() - 1];
        memchr::memmem::find(self.bytes(), as_written).is_some()
    }

    pub fn method(&self) -> Method {
        Method::of(&self.subject.method)
    }

    /// Empty if it names none.
    pub fn thread(&self) -> &str {
        self.subject.thread.as_deref().unwrap_or_default()
    }

    pub fn is(&self, side: Side, kind: Kind) -> bool {
        self.side() == side && self.kind == kind
    }

    pub fn is_result(&self) -> bool {
        self.kind == Kind::Response && self.json["error"].is_null()
    }

    /// Whether it is a request that carries input, or the response to one.
    pub fn is_input(&self) -> bool {
        self.method().role() == Role::Input
    }

    /// A client may send its user's words among its own.
    pub fn carries(&self, prompt: &str) -> bool {
        self.is_input() && self.subject.input.contains(prompt.trim())
    }

    /// Whether codex could have sent it before any frame of the case's threads.
    pub fn may_overtake(&self) -> bool {
        let method = self.method();
        let tells_of_turns = (method.drives() && method != Method::ThreadStart)
            || method.role() == Role::Read
            || matches!(method, Method::ThreadList | Method::QueueList | Method::QueueStart);
        self.is_aside || (self.kind == Kind::Response && !tells_of_turns)
    }

    /// `nth` is left to the caller.
    pub fn matches(&self, pattern: &Pattern, names: &Names) -> bool {
        let Some(wanted) = pattern.method_for(self.side(), self.kind != Kind::Response) else {
            return false;
        };
        // A client has several ways to begin a turn.
        let stands_in =
            Method::of(wanted) == Method::TurnStart && self.method() == Method::QueueAdd;
        if self.is_aside || !(wanted == self.subject.method || stands_in) {
            return false;
        }
        let mut json = self.json.clone();
        // Each client numbers its own requests.
        let is_clients = pattern.method.is_none();
        if let Some(id) = pattern.frame.as_ref().and_then(|frame| frame.get("id"))
            && is_clients
        {
            json["id"] = id.clone();
        }
        pattern.describes(json, names)
    }

    pub fn change(&mut self, change: impl FnOnce(&mut Record<'static>)) {
        change(&mut self.record);
        self.json = self.record.json().unwrap_or_default();
    }
}

impl OpenRequests {
    /// Keeps a request, and gives a response the subject of its request.
    pub fn pair(&mut self, frame: &mut Frame) {
        let id = frame.json.get("id").map(Value::to_string).unwrap_or_default();
        let asker = match (frame.kind, frame.side()) {
            (Kind::Request, side) => {
                self.0.insert((frame.conn(), side, id), frame.subject.clone());
                return;
            }
            (Kind::Response, Side::Client) => Side::Server,
            (Kind::Response, Side::Server) => Side::Client,
            _ => return,
        };
        if let Some(request) = self.0.remove(&(frame.conn(), asker, id)) {
            let thread = frame.subject.thread.take().or(request.thread);
            frame.subject = Subject { thread, ..request };
        }
    }

    /// The methods of those that the client has sent.
    pub fn of_client(&self) -> impl Iterator<Item = &str> {
        let own = self.0.iter().filter(|((_, asker, _), _)| *asker == Side::Client);
        own.map(|(_, subject)| &*subject.method)
    }

    pub fn forget(&mut self, conn: u32) {
        self.0.retain(|(own, ..), _| *own != conn);
    }
}
