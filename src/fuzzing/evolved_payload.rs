//! One known frame of a real session, as a newer or a broken codex might send it (UNK-3, UNK-4).

use arbitrary::Arbitrary;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Check, invariants, mark, marks, pick,
    sessions::{self, Part, SESSIONS, reduce, reduce_records},
};
use crate::{
    Body, Frame, MessageRow, Phase, Projection, Record, Recording, Session, Side,
    surface::{self, Direction},
};

/// A frame, a value in it, and what becomes of that value.
#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct EvolvedPayload {
    session: u16,
    frame: u16,
    value: u16,
    change: Change,
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub enum Change {
    /// An object gains a field.
    NewField(String, Sample),
    /// A string, such as an enum value or an item's type, becomes one that nobody knows.
    NewWord(String),
    Missing,
    Mistyped(Sample),
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub enum Sample {
    Null,
    Flag(bool),
    Number(i64),
    List,
    Object,
}

/// The keys that say which row a frame is about. With one of them gone it is about another, or none.
const ADDRESS: &[&str] = &[
    "params",
    "id",
    "threadId",
    "turnId",
    "itemId",
    "callId",
    "requestId",
    "clientId",
    "turn",
    "item",
    "receiverThreadIds",
    "agentThreadId",
    "tool",
];

/// The item types that other rows depend on.
const LINKING: &[&str] =
    &["userMessage", "collabAgentToolCall", "subAgentActivity", "enteredReviewMode"];

struct Evolved {
    part: &'static Part,
    index: usize,
    edit: Edit,
    record: Record<'static>,
}

/// What was done to a frame. In a finding, it is the mark before that frame.
#[derive(Serialize, Deserialize)]
struct Edit {
    original: Value,
    /// The keys and indexes that lead to the value.
    path: Vec<String>,
    is_new_field: bool,
}

impl EvolvedPayload {
    fn evolve(&self) -> Option<Evolved> {
        let session = pick(&SESSIONS, self.session);
        let index = usize::from(self.frame) % session.recording.records.len();
        let mut record = session.recording.records[index].clone();
        let original =
            record.json().filter(|_| matches!(record.frame(), Some((Side::Server, _))))?;
        let payload = if original.get("result").is_some() { "result" } else { "params" };
        let mut paths = Vec::new();
        collect_paths(original.get(payload)?, &mut vec![payload.into()], &mut paths);
        let path = pick(&paths, self.value).clone();

        let mut frame = original.clone();
        let (key, parents) = path.split_last()?;
        let parent = parents.iter().try_fold(&mut frame, |value, key| child(value, key))?;
        match &self.change {
            Change::Missing => drop(parent.as_object_mut()?.remove(key)),
            Change::Mistyped(sample) => *child(parent, key)? = sample.json(),
            Change::NewWord(word) => {
                *child(parent, key).filter(|old| old.is_string())? = json!(format!("new{word}"))
            }
            Change::NewField(name, sample) => {
                child(parent, key)?.as_object_mut()?.insert(format!("new{name}"), sample.json());
            }
        }
        record.edit(|old| *old = frame);
        let part = session.parts.iter().find(|part| index < part.end)?;
        let is_new_field = matches!(self.change, Change::NewField(..));
        Some(Evolved { part, index, edit: Edit { original, path, is_new_field }, record })
    }

    fn records<'a>(&self, evolved: &'a Evolved) -> impl Iterator<Item = &'a Record<'static>> {
        let records =
            pick(&SESSIONS, self.session).recording.records[..evolved.part.end].iter().enumerate();
        records.map(|(index, record)| if index == evolved.index { &evolved.record } else { record })
    }
}

impl Check for EvolvedPayload {
    const MAX_BYTES: usize = 64;

    fn seeds() -> Vec<Vec<u8>> {
        sessions::seeds()
    }

    fn check(&self) {
        let Some(evolved) = self.evolve() else { return };
        let header = &pick(&SESSIONS, self.session).recording.header;
        evolved.edit.check(&reduce_records(header, self.records(&evolved)), &evolved.part.clean);
    }

    fn recording(&self) -> Option<Recording> {
        let evolved = self.evolve()?;
        let mut records: Vec<_> = self.records(&evolved).cloned().collect();
        records.insert(evolved.index, mark(json!(evolved.edit)));
        Some(Recording { header: pick(&SESSIONS, self.session).recording.header.clone(), records })
    }

    fn recheck(recording: &Recording) {
        let (at, edit) = marks(recording).next().expect("a mark names the evolved frame");
        let edit = Edit::deserialize(edit).expect("the mark is an edit");
        let mut clean = recording.clone();
        clean.records[at + 1].body = Body::frame(Side::Server, edit.original.to_string());
        edit.check(&reduce(recording), &reduce(&clean));
    }

    /// The reducer may lean on any frame that it acts on to make up for the spoiled one.
    fn can_spare(record: &Record<'_>) -> bool {
        let Some((Side::Server, bytes)) = record.frame() else { return false };
        matches!(Frame::parse(bytes), Ok(Frame::Notification { method, .. })
            if !surface::is_wired(Direction::ServerNotification, &method))
    }
}

impl Edit {
    /// A new field changes nothing but `detail`. Any other change spoils at most the row that its
    /// frame is about, and a turn that ended still ends.
    fn check(&self, evolved: &Projection, clean: &Projection) {
        invariants::check(evolved);
        let params = &self.original["params"];
        let key = self.path.iter().rfind(|key| key.parse::<usize>().is_err());
        let key = key.map_or("", String::as_str);
        let retypes_link =
            key == "type" && LINKING.iter().any(|kind| params["item"]["type"] == *kind);
        let is_history = self.path[0] == "result" || self.path.iter().any(|key| key == "items");
        if !self.is_new_field && (is_history || ADDRESS.contains(&key) || retypes_link) {
            return;
        }
        let touched = Some(params).filter(|_| !self.is_new_field);
        let [evolved, clean] = [evolved, clean].map(|projection| {
            let sessions = projection.sessions.iter();
            sessions.map(|session| untouched(session, touched)).collect::<Vec<_>>()
        });
        assert_eq!(evolved, clean, "UNK-3: a change to {:?} spread", self.path);
    }
}

/// What a session shows, less what the frame with these params may fairly have spoiled.
fn untouched(session: &Session, touched: Option<&Value>) -> impl PartialEq + std::fmt::Debug {
    let params = touched.unwrap_or(&Value::Null);
    let is = |id: Option<&str>, values: [&Value; 2]| {
        id.is_some_and(|id| values.iter().any(|value| *value == id))
    };
    let (item, turn) =
        ([&params["itemId"], &params["item"]["id"]], [&params["turnId"], &params["turn"]["id"]]);
    let speaks_of_turn = params.get("turn").or(params.get("willRetry")).is_some()
        || params["item"]["type"] == "contextCompaction";

    // TURN-2: the reviewer's turn ends as its review does.
    let is_review =
        |row: &MessageRow| row.kind == "enteredReviewMode" && is(row.turn.as_deref(), turn);
    let is_review = session.messages.iter().any(is_review);
    let turns = session.turns.iter().map(|row| {
        let is_touched = speaks_of_turn && (is_review || is(Some(&row.id), turn));
        let phase = Some(row.phase).filter(|_| !is_touched);
        (&row.thread, &row.id, Phase::is_terminal(row.phase), phase)
    });
    let mut turns: Vec<_> = turns.collect();
    // Times order the threads among themselves, and a time is a value like any other.
    turns.sort_by_key(|(thread, ..)| *thread);
    let mut rows: Vec<&MessageRow> =
        session.messages.iter().filter(|row| !is(row.item.as_deref(), item)).collect();
    rows.sort_by_key(|row| &row.thread);
    let rows: Vec<_> = rows
        .into_iter()
        .map(|row| (&row.id, &row.turn, &row.kind, row.status, &row.text))
        .collect();
    let approvals: Vec<_> =
        session.approvals.iter().map(|row| (&row.id, row.state, &row.decision)).collect();
    let threads: Vec<_> = session.threads.iter().map(|row| (&row.id, &row.parent)).collect();
    (threads, turns, rows, approvals)
}

impl Sample {
    fn json(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Flag(flag) => json!(flag),
            Self::Number(number) => json!(number),
            Self::List => json!([1, "two", []]),
            Self::Object => json!({ "type": "other", "threadId": 1 }),
        }
    }
}

fn collect_paths(value: &Value, path: &mut Vec<String>, paths: &mut Vec<Vec<String>>) {
    paths.push(path.clone());
    let members =
        value.as_object().into_iter().flatten().map(|(key, member)| (key.clone(), member));
    let elements = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, element)| (index.to_string(), element));
    for (key, inner) in members.chain(elements) {
        path.push(key);
        collect_paths(inner, path, paths);
        path.pop();
    }
}

fn child<'a>(value: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    match value {
        Value::Array(elements) => elements.get_mut(key.parse::<usize>().ok()?),
        _ => value.get_mut(key),
    }
}
