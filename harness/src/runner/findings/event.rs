//! What each record of a session is, in terms that hold from one case to another.

use std::collections::BTreeSet;

use codex_projection::{Body, Frame, Record, Side};
use serde_json::Value;

use crate::oracle::SessionModel;
use crate::platform::terminal::shorten;
use crate::protocol::payload::{children_of, thread_of};
use crate::protocol::{Exchanges, Method, PairedFrame, Role, is_card};

/// Many readers of lines stop at this length, and a pipe holds as much.
const LONG_LINE: usize = 64 << 10;

/// The places in a frame that hold one of a few words.
const WORDS: [&str; 9] = [
    "/params/item/type",
    "/params/item/status",
    "/params/item/phase",
    "/params/item/tool",
    "/params/turn/status",
    "/params/status/type",
    "/params/willRetry",
    "/result/decision",
    "/error/code",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    TurnStart,
    TurnEnd,
    /// The start or the end of the echo of a user's input.
    Echo,
    /// The start, a piece or the end of an agent's message or plan.
    Message,
    /// The same of any other item.
    Item,
    /// A request of the server that is for the user.
    Card,
    /// Any other request of the server.
    Request,
    Resolved,
    Error,
    Status,
    Tokens,
    /// A result that tells of a thread's past.
    History,
    Result,
    Refusal,
    /// The line at which the server's stderr has filled a pipe.
    Stderr,
    /// Any other frame of the server, or a line that is no frame.
    Other,
    /// The connection has closed, or the server has ended.
    Break,
    /// The client has closed the server's stdin.
    Eof,
    /// A frame of the client.
    Sent,
}

/// Something that is true of an event, and may be what a client cannot cope with.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Property {
    /// Of what it says, or of the state that it comes in.
    Content(String),
    /// Of its bytes. A client that trips on that can show any symptom.
    Bytes(&'static str),
    /// Of how the server's writes are cut, and the same goes for that.
    Delivery(&'static str),
    /// Of the session before it.
    After(String),
}

/// An event, without what is peculiar to one session.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub kind: Kind,
    pub properties: BTreeSet<Property>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// A chat's own thread, or none.
    Chat,
    Child,
    Stranger,
}

pub struct Event {
    /// The index of its record.
    pub record: usize,
    pub shape: Shape,
    pub owner: Owner,
    /// Its method, or that of its request.
    pub method_name: String,
    /// Null unless it is a frame.
    pub frame: Value,
    /// For a response, the index of its request's record.
    pub request: Option<usize>,
}

/// Reads a session, a record at a time.
struct Reader<'a> {
    model: &'a SessionModel,
    /// What is true of how every frame of the server comes.
    delivery: Option<&'static str>,
    stderr_bytes: usize,
    /// The processes whose stdin the client has closed.
    left: BTreeSet<u32>,
}

pub fn events(
    records: &[Record<'_>],
    model: &SessionModel,
    delivery: Option<&'static str>,
) -> Vec<Event> {
    let mut reader = Reader { model, delivery, stderr_bytes: 0, left: BTreeSet::new() };
    let mut open = Exchanges::default();
    let mut events = Vec::new();
    for (at, record) in records.iter().enumerate() {
        let event = match open.take(at, record) {
            Some(paired) => reader.of_frame(&paired),
            None => reader.of_other_record(at, record),
        };
        events.extend(event);
    }
    events
}

impl Shape {
    /// Without what came before it.
    pub fn present(&self) -> Self {
        let own = self.properties.iter().filter(|one| !matches!(one, Property::After(_)));
        Self { kind: self.kind, properties: own.cloned().collect() }
    }
}

impl Event {
    /// The label of a break.
    pub const BREAK: &str = "the end of the connection";

    pub fn kind(&self) -> Kind {
        self.shape.kind
    }

    pub fn method(&self) -> Method {
        Method::of(&self.method_name)
    }

    pub fn item(&self) -> &Value {
        &self.frame["params"]["item"]
    }

    pub fn is_servers(&self) -> bool {
        !matches!(self.kind(), Kind::Sent | Kind::Eof)
    }

    pub fn declares_a_child(&self) -> bool {
        children_of(self.item()).next().is_some()
    }

    pub fn has_failed_item(&self) -> bool {
        matches!(self.item()["status"].as_str(), Some("failed" | "declined"))
    }

    /// Whether a client builds its view from it, or waits for it.
    pub fn matters(&self) -> bool {
        self.is_servers()
            && !matches!(self.kind(), Kind::Other | Kind::Stderr | Kind::Status | Kind::Tokens)
    }

    /// The item that it is a part of, among those of all threads and turns.
    pub fn item_key(&self) -> String {
        let params = &self.frame["params"];
        let id = params.get("itemId").unwrap_or(&self.item()["id"]);
        format!("{} {} {id}", params["threadId"], params["turnId"])
    }

    /// A few words for it, such as `a child's turn/completed (failed)`.
    pub fn label(&self) -> String {
        let method = shorten(&self.method_name, 60);
        match self.kind() {
            Kind::Break => return Self::BREAK.into(),
            Kind::Stderr => return "the server's stderr".into(),
            Kind::Error => return "an error notification".into(),
            Kind::Eof => return "the end of the server's stdin".into(),
            Kind::History | Kind::Result => return format!("the result of {method}"),
            Kind::Refusal => return format!("the refusal of {method}"),
            Kind::Sent if self.frame["method"].is_null() && method.is_empty() => {
                return "the client's answer".into();
            }
            Kind::Sent if self.frame["method"].is_null() => {
                return format!("the client's answer to {method}");
            }
            Kind::Sent => return format!("the client's {method}"),
            _ if method.is_empty() => return "a line that is no frame".into(),
            _ => {}
        }
        let whose = match self.owner {
            Owner::Chat => "",
            Owner::Child => "a child's ",
            Owner::Stranger => "another thread's ",
        };
        let places = ["/params/item/type", "/params/turn/status", "/params/status/type"];
        match places.iter().find_map(|place| self.frame.pointer(place)?.as_str()) {
            Some(word) if self.kind() != Kind::TurnStart => {
                format!("{whose}{method} ({})", shorten(word, 40))
            }
            _ => format!("{whose}{method}"),
        }
    }

    pub fn add(&mut self, content: impl Into<String>) {
        self.shape.properties.insert(Property::Content(content.into()));
    }
}

impl Reader<'_> {
    /// None for the harness's own request and its answer, which are no part of the case.
    fn of_frame(&mut self, paired: &PairedFrame<'_>) -> Option<Event> {
        if paired.method() == Method::Probe {
            return None;
        }
        let frame = paired.record.json().unwrap_or_default();
        let mut event = Event {
            record: paired.at,
            shape: Shape { kind: kind_of(paired, &frame), properties: BTreeSet::new() },
            owner: self.owner_of(&frame),
            method_name: paired.method_name().into(),
            frame,
            request: paired.request.as_ref().map(|request| request.at),
        };
        add_content(&mut event);
        if let Some((Side::Server, bytes)) = paired.record.frame() {
            event.shape.properties.extend(of_bytes(bytes).map(Property::Bytes));
            event.shape.properties.extend(self.delivery.map(Property::Delivery));
        }
        Some(event)
    }

    fn of_other_record(&mut self, at: usize, record: &Record<'_>) -> Option<Event> {
        let mut properties = BTreeSet::new();
        let kind = match &record.body {
            // The client has asked for that.
            Body::Close | Body::Exit { code: Some(0), .. } if self.left.contains(&record.proc) => {
                return None;
            }
            Body::Close | Body::Exit { .. } => Kind::Break,
            Body::Eof => {
                self.left.insert(record.proc);
                Kind::Eof
            }
            Body::Frame { from: Side::Server, .. } => Kind::Other,
            Body::Frame { from: Side::Client, .. } => Kind::Sent,
            Body::Stderr(line) if self.stderr_bytes <= LONG_LINE => {
                self.stderr_bytes += line.len();
                if self.stderr_bytes <= LONG_LINE {
                    return None;
                }
                properties.insert(Property::Bytes("fills a pipe"));
                Kind::Stderr
            }
            _ => return None,
        };
        Some(Event {
            record: at,
            shape: Shape { kind, properties },
            owner: Owner::Chat,
            method_name: String::new(),
            frame: Value::Null,
            request: None,
        })
    }

    fn owner_of(&self, frame: &Value) -> Owner {
        let Some(thread) = thread_of(frame) else { return Owner::Chat };
        let chats = self.model.chat_threads();
        match self.model.lineage(thread).position(|one| chats.contains(&one)) {
            Some(0) => Owner::Chat,
            Some(_) => Owner::Child,
            None if chats.is_empty() => Owner::Chat,
            None => Owner::Stranger,
        }
    }
}

fn kind_of(paired: &PairedFrame<'_>, frame: &Value) -> Kind {
    let method = paired.method();
    match &paired.frame {
        _ if paired.from == Side::Client => Kind::Sent,
        Frame::Response { outcome: Err(_), .. } => Kind::Refusal,
        Frame::Response { .. } if matches!(method.role(), Role::Resume | Role::Read) => {
            Kind::History
        }
        Frame::Response { .. } => Kind::Result,
        Frame::Request { method, .. } if is_card(method) => Kind::Card,
        Frame::Request { .. } => Kind::Request,
        Frame::Notification { .. } => kind_of_notification(method, frame),
    }
}

fn kind_of_notification(method: Method, frame: &Value) -> Kind {
    match method {
        Method::TurnStarted => Kind::TurnStart,
        Method::TurnCompleted => Kind::TurnEnd,
        Method::ItemStarted | Method::ItemCompleted => {
            match frame["params"]["item"]["type"].as_str() {
                Some("userMessage") => Kind::Echo,
                Some("agentMessage" | "plan") => Kind::Message,
                _ => Kind::Item,
            }
        }
        Method::MessageDelta => Kind::Message,
        Method::Delta => Kind::Item,
        Method::Resolved => Kind::Resolved,
        Method::Error => Kind::Error,
        Method::StatusChanged => Kind::Status,
        Method::TokenUsage => Kind::Tokens,
        _ => Kind::Other,
    }
}

fn add_content(event: &mut Event) {
    event.add(event.method_name.clone());
    event.add(format!("{:?}", event.owner));
    for place in WORDS {
        if let Some(word) = event.frame.pointer(place).filter(|word| !word.is_null()) {
            event.add(format!("{place} {}", shorten(&word.to_string(), 40)));
        }
    }
    if event.has_failed_item() {
        event.add("did not succeed");
    }
    if event.frame["id"].is_string() && matches!(event.kind(), Kind::Card | Kind::Request) {
        event.add("has a string for an id");
    }
    if event.frame["result"]["nextCursor"].is_string() {
        event.add("has a further page");
    }
    let text = event.item()["text"].as_str().unwrap_or_default().to_owned();
    for (name, signs) in [("lines", "\n"), ("markup", "<&`*")] {
        if text.contains(|character| signs.contains(character)) {
            event.add(format!("has {name}"));
        }
    }
}

fn of_bytes(bytes: &[u8]) -> Option<&'static str> {
    if bytes.len() > LONG_LINE {
        return Some("is long");
    }
    if bytes.is_ascii() {
        return None;
    }
    let has_separator = String::from_utf8_lossy(bytes).contains(['\u{2028}', '\u{2029}', '\u{85}']);
    Some(if has_separator { "has a line separator" } else { "is not ASCII" })
}
