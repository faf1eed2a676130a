//! How far a change to one value may spread.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{MessageRow, Phase, Projection, Session, fuzzing::invariants};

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

/// The keys that can say how a turn stands.
const DECIDING: &[&str] = &["status", "willRetry", "type"];

/// What was done to a frame. In a finding, it is the mark before that frame.
#[derive(Serialize, Deserialize)]
pub struct Edit {
    pub original: Value,
    /// The keys and indexes that lead to the value.
    pub path: Vec<String>,
    pub is_new_field: bool,
}

impl Edit {
    /// A new field changes nothing but `detail`. Any other change spoils at most the row that its
    /// frame is about, and a turn that ended still ends.
    pub fn check(&self, evolved: &Projection, clean: &Projection) {
        invariants::check(evolved);
        let params = &self.original["params"];
        let key = self.path.iter().rfind(|key| key.parse::<usize>().is_err());
        let key = key.map_or("", String::as_str);
        let retypes_link =
            key == "type" && LINKING.iter().any(|kind| params["item"]["type"] == *kind);
        let is_history = self.path[0] == "result" || self.path.iter().any(|key| key == "items");
        if !self.is_new_field && is_history {
            return self.check_history(evolved, clean);
        } else if !self.is_new_field && (ADDRESS.contains(&key) || retypes_link) {
            return;
        }
        if params["item"].is_object() {
            assert_eq!(
                items(evolved),
                items(clean),
                "UNK-3: a change to {:?} lost a row",
                self.path
            );
        }
        let touched = if self.is_new_field { None } else { Some(params) };
        let [evolved, clean] = [evolved, clean].map(|projection| {
            let sessions = projection.sessions.iter();
            sessions.map(|session| untouched(session, touched, key)).collect::<Vec<_>>()
        });
        assert_eq!(evolved, clean, "UNK-3: a change to {:?} spread", self.path);
    }

    /// An item of a snapshot may no longer match its row, which shifts the others of its type. The
    /// turns, and the rows of any other type, stay.
    fn check_history(&self, evolved: &Projection, clean: &Projection) {
        let Some(list) = self.path.iter().position(|key| key == "items") else { return };
        let pointer = self.path.get(..list + 2).map(|item| format!("/{}/type", item.join("/")));
        let kind = pointer.and_then(|pointer| self.original.pointer(&pointer)?.as_str());
        let Some(kind) = kind.filter(|kind| !LINKING.contains(kind)) else { return };
        let [evolved, clean] = [evolved, clean].map(|projection| {
            let turns = projection.sessions.iter().flat_map(|session| &session.turns);
            let turns = turns.map(|row| (&row.thread, &row.id, row.phase.is_terminal()));
            let rows = rows(projection).filter(|row| row.kind != kind);
            let rows = rows.map(|row| (&row.thread, &row.turn, &row.kind, &row.text));
            (BTreeSet::from_iter(turns), BTreeSet::from_iter(rows))
        });
        assert_eq!(evolved.0, clean.0, "UNK-3: a change to {:?} reached a turn", self.path);
        let lost = Vec::from_iter(clean.1.difference(&evolved.1));
        assert!(lost.is_empty(), "UNK-3: a change to {:?} lost {lost:?}", self.path);
    }
}

fn rows(projection: &Projection) -> impl Iterator<Item = &MessageRow> {
    projection.sessions.iter().flat_map(|session| &session.messages)
}

/// The items that have a row.
fn items(projection: &Projection) -> impl PartialEq + std::fmt::Debug {
    BTreeSet::from_iter(rows(projection).map(|row| (&row.thread, &row.turn, &row.item)))
}

/// What a session shows, less what the frame with these params may fairly have spoiled.
fn untouched(
    session: &Session,
    touched: Option<&Value>,
    key: &str,
) -> impl PartialEq + std::fmt::Debug {
    let params = touched.unwrap_or(&Value::Null);
    let is = |id: Option<&str>, values: [&Value; 2]| {
        id.is_some_and(|id| values.iter().any(|value| *value == id))
    };
    let item = [&params["itemId"], &params["item"]["id"]];
    let turn = [&params["turnId"], &params["turn"]["id"]];
    let speaks_of_turn = params.get("turn").or(params.get("willRetry")).is_some()
        || params["item"]["type"] == "contextCompaction";

    // TURN-2: the reviewer's turn ends as its review does.
    let is_review =
        |row: &MessageRow| row.kind == "enteredReviewMode" && is(row.turn.as_deref(), turn);
    let is_review = session.messages.iter().any(is_review);
    let turns = session.turns.iter().map(|row| {
        let is_touched =
            speaks_of_turn && DECIDING.contains(&key) && (is_review || is(Some(&row.id), turn));
        let phase = if is_touched { None } else { Some(row.phase) };
        let plan = if params.get("plan").is_some() { None } else { Some(&row.plan) };
        let diff = if params.get("diff").is_some() { None } else { Some(&row.diff) };
        (&row.thread, &row.id, Phase::is_terminal(row.phase), phase, plan, diff)
    });
    let mut turns: Vec<_> = turns.collect();
    // Times order the threads among themselves, and a time is a value like any other.
    turns.sort_by_key(|(thread, ..)| *thread);
    let mut rows: Vec<&MessageRow> =
        session.messages.iter().filter(|row| !is(row.item.as_deref(), item)).collect();
    rows.sort_by_key(|row| &row.thread);
    let rows: Vec<_> = rows
        .into_iter()
        .map(|row| (&row.id, &row.turn, &row.kind, row.status, &row.text, &row.subject))
        .collect();
    let approvals: Vec<_> =
        session.approvals.iter().map(|row| (&row.id, row.state, &row.decision)).collect();
    let names_thread = params.get("threadName").or(params.get("thread")).is_some();
    let threads = session.threads.iter().map(|row| {
        let tokens = if params.get("tokenUsage").is_some() { None } else { Some(row.tokens) };
        let name = if names_thread { None } else { Some(&row.name) };
        (&row.id, &row.parent, tokens, name, row.archived, row.closed)
    });
    let threads: Vec<_> = threads.collect();
    (threads, turns, rows, approvals)
}
