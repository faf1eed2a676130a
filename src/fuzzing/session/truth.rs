//! What really happened in a generated session, and how much of it the client can know.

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

impl Truth {
    pub fn assert_shown_by(&self, session: &Session) {
        let parents = session
            .threads
            .iter()
            .map(|row| (row.id.to_string(), row.parent.as_deref().map(Into::into)));
        let expected = self
            .threads
            .iter()
            .enumerate()
            .map(|(id, thread)| (thread_id(id), thread.parent.map(thread_id)));
        assert_eq!(parents.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "threads");

        for (index, thread) in self.threads.iter().enumerate() {
            let id = thread_id(index);
            let turns = session
                .turns
                .iter()
                .filter(|row| *row.thread == id)
                .map(|row| (row.id.to_string(), row.phase));
            let expected =
                (0..thread.turns.len()).map(|turn| (turn_id(turn), self.phase(thread, turn)));
            assert_eq!(turns.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "turns of {id}");

            let rows = session.messages.iter().filter(|row| *row.thread == id);
            let rows = rows.map(|row| {
                (
                    row.turn.as_deref().map(Into::into),
                    row.kind.as_str(),
                    row.status,
                    row.text.as_str(),
                )
            });
            let expected = thread.shown.iter().map(|item| &self.items[*item]);
            let expected = expected.map(|item| {
                (Some(turn_id(item.turn)), item.kind, status(thread, item), item.heard.as_str())
            });
            assert_eq!(rows.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "messages of {id}");
        }

        let mut heard: Vec<_> =
            self.approvals.iter().filter(|approval| approval.state.is_some()).collect();
        heard.sort_by_key(|approval| approval.heard_at);
        let expected = heard
            .iter()
            .map(|one| (thread_id(one.thread), one.state, one.answered_by_us.then_some("accept")));
        let rows = session
            .approvals
            .iter()
            .map(|row| (row.thread.to_string(), Some(row.state), row.decision.as_deref()));
        assert_eq!(rows.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "approvals");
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
