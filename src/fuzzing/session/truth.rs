//! What really happened in a generated session, and how much of it the client can know.

use serde_json::{Value, json};

use crate::{ApprovalState, Phase, Session, Status};

#[derive(Default)]
pub(super) struct Truth {
    pub threads: Vec<Thread>,
    pub items: Vec<Item>,
    pub approvals: Vec<Approval>,
}

#[derive(Default)]
pub(super) struct Thread {
    pub parent: Option<usize>,
    pub turns: Vec<Turn>,
    /// The items that the client should show, in order.
    pub shown: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Turn {
    /// Codex's status for it, once it has ended.
    pub status: Option<&'static str>,
    /// Its items, in the order that codex's history has them.
    pub history: Vec<usize>,
    pub fatal: bool,
    pub heard_fatal: bool,
    pub heard_end: bool,
    /// How the client should believe it ended.
    pub believed: Option<Phase>,
}

pub(super) struct Item {
    pub kind: &'static str,
    pub turn: usize,
    pub client_id: bool,
    pub text: String,
    /// The text that the client has been told.
    pub heard: String,
    pub known_completed: bool,
}

pub(super) struct Approval {
    pub thread: usize,
    pub item: usize,
    pub rpc_id: u64,
    pub open: bool,
    /// None until the client hears of it.
    pub state: Option<ApprovalState>,
    pub answered_by_us: bool,
    /// Its place in the order in which the client heard of approvals.
    pub heard_at: usize,
}

pub(super) fn thread_id(thread: usize) -> String {
    format!("T{thread}")
}

/// The same in every thread, since nothing promises that they differ.
pub(super) fn turn_id(turn: usize) -> String {
    format!("u{turn}")
}

/// What a session shows, in the form of [`Truth::expected`].
pub(super) fn shown_by(session: &Session) -> Value {
    let threads = session.threads.iter().map(|thread| {
        let turns = session.turns.iter().filter(|row| row.thread == thread.id);
        let rows = session.messages.iter().filter(|row| row.thread == thread.id);
        json!([
            thread.id,
            thread.parent,
            thread.phase,
            Value::from_iter(turns.map(|row| json!([row.id, row.phase]))),
            Value::from_iter(rows.map(|row| json!([row.turn, row.kind, row.status, row.text]))),
        ])
    });
    let approvals =
        session.approvals.iter().map(|row| json!([row.thread, row.state, row.decision]));
    json!({ "threads": Value::from_iter(threads), "approvals": Value::from_iter(approvals) })
}

impl Truth {
    /// Each thread with its parent, phase, turns and messages; and the approvals.
    pub fn expected(&self) -> Value {
        let threads = self.threads.iter().enumerate().map(|(index, thread)| {
            let turns = 0..thread.turns.len();
            let rows = thread.shown.iter().map(|item| &self.items[*item]);
            let rows = rows.map(|item| {
                json!([turn_id(item.turn), item.kind, status(thread, item), item.heard])
            });
            json!([
                thread_id(index),
                thread.parent.map(thread_id),
                turns.clone().next_back().map_or(Phase::Idle, |turn| self.phase(thread, turn)),
                Value::from_iter(
                    turns.map(|turn| json!([turn_id(turn), self.phase(thread, turn)]))
                ),
                Value::from_iter(rows),
            ])
        });
        let mut heard: Vec<_> = self.approvals.iter().filter(|one| one.state.is_some()).collect();
        heard.sort_by_key(|one| one.heard_at);
        let approvals = heard.iter().map(|one| {
            json!([thread_id(one.thread), one.state, one.answered_by_us.then_some("accept")])
        });
        json!({ "threads": Value::from_iter(threads), "approvals": Value::from_iter(approvals) })
    }

    fn phase(&self, thread: &Thread, turn: usize) -> Phase {
        let mut items = thread.shown.iter().map(|item| &self.items[*item]);
        let compacting = items.any(|item| {
            item.turn == turn && item.kind == "contextCompaction" && !item.known_completed
        });
        thread.turns[turn].believed.unwrap_or(if compacting {
            Phase::Compacting
        } else {
            Phase::Running
        })
    }
}

fn status(thread: &Thread, item: &Item) -> Status {
    match (item.known_completed, thread.turns[item.turn].believed, item.kind) {
        (true, ..) => Status::Completed,
        (false, None, _) => Status::InProgress,
        (false, Some(_), "userMessage") => Status::Undelivered,
        (false, Some(_), _) => Status::Unfinished,
    }
}
