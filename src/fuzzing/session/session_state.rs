//! What really happened in a generated session, and how much of it the client can know.

use serde_json::{Value, json};

use super::plan_step::THREADS;
use crate::{ApprovalState, Phase, Projection, Status};

pub(super) const INPUT: &str = "userMessage";
pub(super) const MESSAGE: &str = "agentMessage";
pub(super) const COMMAND: &str = "commandExecution";
pub(super) const COMPACTION: &str = "contextCompaction";

#[derive(Default)]
pub(super) struct SessionState {
    pub threads: [Thread; THREADS.len()],
    pub items: Vec<Item>,
    pub approvals: Vec<Approval>,
}

#[derive(Default)]
pub(super) struct Thread {
    pub exists: bool,
    /// The client has started or opened it, or has heard it declared.
    pub is_known: bool,
    pub parent: Option<usize>,
    pub is_archived: bool,
    pub has_review: bool,
    pub turns: Vec<Turn>,
    /// The items that the client should show, in order.
    pub shown: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Turn {
    pub id: String,
    /// The server that ran it.
    pub proc: u32,
    /// Codex's status for it, once it has ended.
    pub status: Option<&'static str>,
    pub was_killed: bool,
    pub is_undone: bool,
    /// Its thread's count when it began.
    pub tokens_before: u64,
    /// No `turn/started` of its thread has its id: it is a fork's copy, or a review.
    pub is_unstarted: bool,
    /// Its items, in the order of their starts.
    pub items: Vec<usize>,
    pub is_heard: bool,
    pub heard_fatal: bool,
    pub heard_end: bool,
    /// The client has asked for a stop, and has had no refusal.
    pub is_stopping: bool,
    /// How the client should believe it ended.
    pub expected_end: Option<Phase>,
}

#[derive(Default)]
pub(super) struct Item {
    pub kind: &'static str,
    /// As codex last sent it.
    pub json: Value,
    pub text: String,
    /// How it ended, if it has.
    pub end: Option<Status>,
    /// The turn that the client should put it in.
    pub turn: Option<usize>,
    /// For input, the client has heard that codex has accepted it; and its echo has begun.
    pub is_accepted: bool,
    pub is_echoed: bool,
    /// For input, the id of the turn that the client has heard its response name.
    pub promised_turn: Value,
    /// The text that the client has been told.
    pub heard: String,
    pub heard_end: Option<Status>,
}

pub(super) struct Approval {
    pub thread: usize,
    pub request: Value,
    pub item: Option<usize>,
    pub is_open: bool,
    /// Its thread has been without a client while it was open.
    pub was_unwatched: bool,
    /// None until the client hears of it.
    pub state: Option<ApprovalState>,
    /// What this client answered.
    pub decision: Option<&'static str>,
    /// Its place in the order in which the client heard of approvals.
    pub heard_at: usize,
}

/// Ids are UUIDs, because clients parse them. Those of threads come first.
pub(super) fn uuid(number: usize) -> String {
    format!("00000000-0000-7000-8000-{:012}", number + 1)
}

/// What a projection shows, in the form of [`SessionState::expected`].
pub(super) fn shown_by(projection: &Projection) -> Value {
    let mut threads = Vec::new();
    let mut approvals = Vec::new();
    let mut sessions = Vec::from_iter(&projection.sessions);
    sessions.sort_by_key(|session| &session.thread);
    for session in sessions {
        for thread in &session.threads {
            let turns = session.turns.iter().filter(|row| row.thread == thread.id);
            let rows = session.messages.iter().filter(|row| row.thread == thread.id);
            let rows = rows
                .map(|row| json!([row.turn, row.kind, row.status, text_of(&row.kind, &row.text)]));
            threads.push(json!([
                thread.id,
                thread.parent,
                thread.phase,
                Value::from_iter(turns.map(|row| turn_row(&row.id, row.phase, row.rolled_back))),
                Value::from_iter(rows),
            ]));
        }
        let rows = session.approvals.iter();
        approvals.extend(rows.map(|row| json!([row.thread, row.state, row.decision])));
    }
    threads.sort_by_key(|thread| thread[0].as_str().map(str::to_owned));
    json!({ "threads": threads, "approvals": approvals })
}

/// What the rows of other kinds have for their text is up to the reducer.
fn text_of<'a>(kind: &str, text: &'a str) -> &'a str {
    if [INPUT, MESSAGE].contains(&kind) { text } else { "" }
}

impl Thread {
    /// Those that a scenario numbers, as in `main/2`.
    pub fn started_turns(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().filter(|turn| !turn.is_unstarted)
    }

    /// The indexes of the turns that codex still has.
    pub fn kept_turns(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.turns.len()).filter(|index| !self.turns[*index].is_undone)
    }
}

impl SessionState {
    pub fn root(&self, thread: usize) -> usize {
        self.threads[thread].parent.map_or(thread, |parent| self.root(parent))
    }

    pub fn known(&self) -> impl Iterator<Item = (usize, &Thread)> {
        self.threads.iter().enumerate().filter(|(_, thread)| thread.is_known)
    }

    /// Each thread with its parent, phase, turns and messages; and the approvals.
    pub fn expected(&self) -> Value {
        let threads = self.known().map(|(index, thread)| {
            let rows = thread.shown.iter().map(|item| &self.items[*item]).map(|item| {
                let turn = item.turn.map(|turn| &thread.turns[turn].id);
                json!([turn, item.kind, status(thread, item), text_of(item.kind, &item.heard)])
            });
            json!([
                uuid(index),
                thread.parent.map(uuid),
                self.phases(thread)
                    .rfind(|(turn, _)| !turn.is_undone)
                    .map_or(Phase::Idle, |(_, phase)| phase),
                Value::from_iter(self.phases(thread).map(|(turn, phase)| turn_row(
                    &turn.id,
                    phase,
                    turn.is_undone
                ))),
                Value::from_iter(rows),
            ])
        });
        let approvals = self.heard_approvals().into_iter();
        let approvals = approvals.map(|one| json!([uuid(one.thread), one.state, one.decision]));
        json!({ "threads": Value::from_iter(threads), "approvals": Value::from_iter(approvals) })
    }

    /// The same of one thread, as a scenario's `expect`.
    pub fn expectation(&self, index: usize) -> Value {
        let thread = &self.threads[index];
        let messages = thread.shown.iter().map(|item| &self.items[*item]).map(|item| {
            let mut row = json!({ "kind": item.kind, "status": status(thread, item) });
            if !text_of(item.kind, &item.heard).is_empty() {
                row["text"] = item.heard.clone().into();
            }
            row
        });
        let approvals = self.heard_approvals().into_iter().filter(|one| one.thread == index);
        let approvals =
            approvals.map(|one| json!({ "state": one.state, "decision": one.decision }));
        json!({
            "rule": ["TURN-2", "MSG-8", "APR-9"],
            "client": super::script::OURS,
            "thread": THREADS[index],
            "turns": Value::from_iter(self.phases(thread).map(|(turn, phase)| json!({ "phase": phase, "rolledBack": turn.is_undone }))),
            "messages": Value::from_iter(messages),
            "approvals": Value::from_iter(approvals),
        })
    }

    fn heard_approvals(&self) -> Vec<&Approval> {
        let mut heard = Vec::from_iter(self.approvals.iter().filter(|one| one.state.is_some()));
        heard.sort_by_key(|one| (self.root(one.thread), one.heard_at));
        heard
    }

    /// Each turn that the client has heard of, and its phase.
    fn phases<'a>(
        &'a self,
        thread: &'a Thread,
    ) -> impl DoubleEndedIterator<Item = (&'a Turn, Phase)> {
        thread.turns.iter().filter(|turn| turn.is_heard).map(|turn| {
            let is_compacting = turn.items.iter().any(|index| {
                let item = &self.items[*index];
                item.kind == COMPACTION && item.heard_end.is_none() && thread.shown.contains(index)
            });
            let open = match (turn.is_stopping, is_compacting) {
                (true, _) => Phase::Interrupting,
                (_, true) => Phase::Compacting,
                _ => Phase::Running,
            };
            (turn, turn.expected_end.unwrap_or(open))
        })
    }
}

fn status(thread: &Thread, item: &Item) -> Status {
    let is_over = item.turn.is_some_and(|turn| thread.turns[turn].expected_end.is_some());
    item.heard_end.unwrap_or(match (is_over, item.kind) {
        (false, _) => Status::InProgress,
        (true, INPUT) if !item.is_echoed => Status::Undelivered,
        (true, _) => Status::Unfinished,
    })
}

fn turn_row(id: &str, phase: Phase, is_undone: bool) -> Value {
    if is_undone { json!([id, phase, "rolledBack"]) } else { json!([id, phase]) }
}
