//! What each record of a session is, in terms that hold from one case to another.

use std::collections::{BTreeMap, BTreeSet};

use codex_projection::surface::{self, Direction};
use codex_projection::{Body, Frame, Record, Side};
use serde_json::Value;

use crate::oracle::SessionModel;
use crate::platform::terminal::shorten;
use crate::protocol::payload::{children_of, thread_of};
use crate::protocol::{Exchanges, Method, PairedFrame, Role};

/// Many readers of lines stop at this length.
const LONG_LINE: usize = 64 << 10;

/// What is true of a message's `item/started`, if it is not the first with that id.
pub const RESTART: &str = "starts again";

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
    /// Of what it says.
    Content(String),
    /// Of its bytes, or of how they come. A client that trips on that can show any symptom.
    Bytes(&'static str),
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
    /// What has happened so far.
    past: BTreeSet<Property>,
    /// For each message that has started, what has been streamed of it.
    streamed: BTreeMap<String, String>,
    /// What is true of how every frame of the server comes.
    delivery: Option<&'static str>,
}

pub fn events(
    records: &[Record<'_>],
    model: &SessionModel,
    delivery: Option<&'static str>,
) -> Vec<Event> {
    let mut reader = Reader { model, past: BTreeSet::new(), streamed: BTreeMap::new(), delivery };
    let mut open = Exchanges::default();
    let mut events = Vec::new();
    for (at, record) in records.iter().enumerate() {
        let event = match open.take(at, record) {
            Some(paired) => reader.of_frame(&paired),
            None => of_other_record(at, record),
        };
        events.extend(event.map(|event| reader.place(event)));
    }
    events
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

    /// Whether a client builds its view from it, or waits for it.
    pub fn matters(&self) -> bool {
        self.is_servers() && !matches!(self.kind(), Kind::Other | Kind::Status | Kind::Tokens)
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

    fn add(&mut self, content: impl Into<String>) {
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
        if event.kind() == Kind::Message {
            self.follow_message(&mut event);
        }
        if let Some((Side::Server, bytes)) = paired.record.frame() {
            let properties = of_bytes(bytes).into_iter().chain(self.delivery);
            event.shape.properties.extend(properties.map(Property::Bytes));
        }
        Some(event)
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

    fn follow_message(&mut self, event: &mut Event) {
        let key = event.item_key();
        match event.method() {
            Method::ItemStarted => {
                if self.streamed.insert(key, String::new()).is_some() {
                    event.add(RESTART);
                }
            }
            Method::ItemCompleted => {
                let streamed = self.streamed.get(&key).map_or("", String::as_str);
                if event.item()["text"] != streamed {
                    event.add("is not what was streamed");
                }
            }
            _ => {
                let piece = event.frame["params"]["delta"].as_str().unwrap_or_default();
                self.streamed.entry(key).or_default().push_str(piece);
            }
        }
    }

    /// Tells it what came before, and keeps it for those that follow.
    fn place(&mut self, mut event: Event) -> Event {
        event.shape.properties.extend(self.past.iter().cloned());
        let is_memorable = match event.kind() {
            Kind::Sent => event.method().drives(),
            Kind::Item => event.method() == Method::ItemStarted,
            Kind::Message | Kind::Echo | Kind::TurnStart | Kind::Result => false,
            _ => event.matters(),
        };
        if is_memorable {
            self.past.insert(Property::After(event.label()));
        }
        if event.owner != Owner::Chat {
            self.past.insert(Property::After(format!("{:?}", event.owner)));
        }
        if matches!(event.kind(), Kind::TurnEnd | Kind::Card) {
            self.past.insert(Property::After(format!("{:?}", event.kind())));
        }
        event
    }
}

fn of_other_record(at: usize, record: &Record<'_>) -> Option<Event> {
    let kind = match record.body {
        Body::Close | Body::Exit { .. } => Kind::Break,
        Body::Eof => Kind::Eof,
        Body::Frame { from: Side::Server, .. } => Kind::Other,
        Body::Frame { from: Side::Client, .. } => Kind::Sent,
        _ => return None,
    };
    Some(Event {
        record: at,
        shape: Shape { kind, properties: BTreeSet::new() },
        owner: Owner::Chat,
        method_name: String::new(),
        frame: Value::Null,
        request: None,
    })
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
        Frame::Request { method, .. } if surface::is_wired(Direction::ServerRequest, method) => {
            Kind::Card
        }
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

fn of_bytes(bytes: &[u8]) -> Vec<&'static str> {
    if bytes.len() > LONG_LINE {
        return vec!["is long"];
    }
    if bytes.is_ascii() {
        return Vec::new();
    }
    let has_separator = String::from_utf8_lossy(bytes).contains(['\u{2028}', '\u{2029}', '\u{85}']);
    vec![if has_separator { "has a line separator" } else { "is not ASCII" }]
}
