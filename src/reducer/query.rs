//! Reading the reducer. Nothing here changes it.

use super::{
    Reducer,
    item::{AGENT_MESSAGE, USER_MESSAGE},
};
use crate::{
    ApprovalId, ApprovalRow, ClientMessageId, MessageRow, Projection, Reason, Session, Status,
    Submission, ThreadId, TurnRow, Version,
};

/// How submitted input came out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The input's own row. Its status says whether codex refused it, lost it or read it.
    pub input: MessageRow,
    /// The turn that it settled with, which has ended. None if no turn took it.
    pub turn: Option<TurnRow>,
    /// The text of that turn's last completed agent message.
    pub reply: Option<String>,
}

impl Reducer {
    /// The whole state. Frames that are still held count as foreign.
    pub fn projection(&self) -> Projection {
        let mut degraded = self.degraded.clone();
        for frame in self.held.iter() {
            degraded.count(Reason::ForeignThread, frame.method.as_deref(), None);
        }
        Projection {
            sessions: self.trees.iter().map(|tree| tree.changes(Version(0))).collect(),
            degraded: degraded.into_rows(),
        }
    }

    /// The root threads, in the order they became known.
    pub fn roots(&self) -> impl Iterator<Item = &ThreadId> {
        self.trees.iter().map(|tree| &tree.root)
    }

    /// The rows that changed after `version`, in the session that `thread` is part of. Merging
    /// them by id into an earlier read gives what a read at 0 would (CUR-2).
    pub fn changes(&self, thread: &str, after: Version) -> Option<Session> {
        Some(self.trees[self.home(thread)?.tree].changes(after))
    }

    /// A known thread, then its parent, and so on up to its root.
    pub fn lineage(&self, thread: &str) -> impl Iterator<Item = &ThreadId> {
        let row = |thread: &str| {
            self.home(thread).map(|home| &self.trees[home.tree].threads[home.thread])
        };
        std::iter::successors(row(thread), move |child| row(child.parent.as_ref()?))
            .map(|row| &row.id)
    }

    /// The thread's turn that has not ended, if there is one.
    pub fn live_turn(&self, thread: &str) -> Option<&TurnRow> {
        let home = self.home(thread)?;
        let tree = &self.trees[home.tree];
        Some(&tree.turns[tree.live_turn(home.thread)?])
    }

    /// Whether codex has closed the thread, or the client has left it or lost its connection, and no
    /// resume has succeeded since; or the client has never had it. Its next turn would be refused, or
    /// would not be heard.
    pub fn needs_resume(&self, thread: &str) -> bool {
        self.home(thread).is_none_or(|home| {
            let threads = &self.trees[home.tree].threads;
            threads[home.thread].closed || threads.state(home.thread).is_detached
        })
    }

    /// An approval as it stands now, given the row as it stood at any time.
    pub fn approval(&self, row: &ApprovalRow) -> Option<&ApprovalRow> {
        self.approval_by_id(&row.thread, &row.id)
    }

    /// The same, given the row's `thread` and `id`.
    pub fn approval_by_id(&self, thread: &str, id: &ApprovalId) -> Option<&ApprovalRow> {
        let home = self.home(thread)?;
        let tree = &self.trees[home.tree];
        Some(&tree.approvals[*tree.threads.state(home.thread).requests.by_id.get(id)?])
    }

    /// None until the input is refused or lost, or its turn ends.
    pub fn outcome(&self, submission: &Submission) -> Option<Outcome> {
        let home = self.home(&submission.thread)?;
        let tree = &self.trees[home.tree];
        let key = *tree.threads.state(home.thread).submitted.get(&submission.client_id)?;
        let input = &tree.messages[key];
        let turn = tree.messages.state(key).turn;
        let over = match turn {
            Some(turn) => tree.turns[turn].phase.is_terminal(),
            None => {
                input.status != Status::InProgress && !self.calls.contains_key(&submission.request)
            }
        };
        over.then(|| {
            let turn = turn.map(|turn| &tree.turns[turn]);
            let rows = turn.into_iter().flat_map(|turn| self.rows_of(&turn.thread, &turn.id));
            let mut replies =
                rows.filter(|row| row.kind == AGENT_MESSAGE && row.status == Status::Completed);
            let reply = replies.next_back().map(|row| row.text.clone());
            Outcome { input: input.clone(), turn: turn.cloned(), reply }
        })
    }

    /// The thread's latest turn that is not rolled back. Of a review's two, it is the first.
    pub(crate) fn latest_turn(&self, thread: &str) -> Option<&TurnRow> {
        let home = self.home(thread)?;
        let tree = &self.trees[home.tree];
        let mut turns = tree.threads.state(home.thread).turns.keys().iter().copied();
        let latest = turns.rfind(|turn| !tree.turns[*turn].rolled_back)?;
        Some(&tree.turns[tree.turns.state(latest).outer.unwrap_or(latest)])
    }

    /// Whether no turn of the thread runs, and no input waits for one to begin.
    pub(crate) fn is_idle(&self, thread: &str) -> bool {
        let Some(home) = self.home(thread) else { return true };
        let tree = &self.trees[home.tree];
        let mut inputs = tree.threads.state(home.thread).unechoed.iter();
        let awaits_turn = inputs.any(|row| tree.messages[*row].status == Status::InProgress);
        tree.live_turn(home.thread).is_none() && !awaits_turn
    }

    pub(crate) fn has_input(&self, thread: &str, client_id: &ClientMessageId) -> bool {
        self.home(thread).is_some_and(|home| {
            self.trees[home.tree].threads.state(home.thread).submitted.contains_key(client_id)
        })
    }

    pub(crate) fn is_paginated(&self, thread: &str) -> bool {
        let home = self.home(thread);
        home.is_some_and(|home| self.trees[home.tree].threads.state(home.thread).is_paginated)
    }

    /// What the user said in the turn of an approval.
    pub(crate) fn inputs_behind(&self, approval: &ApprovalRow) -> Vec<&MessageRow> {
        let mut rows = self.rows_of(&approval.thread, approval.turn.as_deref().unwrap_or_default());
        rows.retain(|row| row.kind == USER_MESSAGE);
        rows
    }

    /// A turn's rows, in display order.
    fn rows_of(&self, thread: &str, turn: &str) -> Vec<&MessageRow> {
        let Some(home) = self.home(thread) else { return Vec::new() };
        let tree = &self.trees[home.tree];
        let turn = tree.find_turn(home.thread, turn);
        let mut keys = turn.map(|turn| tree.turns.state(turn).messages.clone()).unwrap_or_default();
        keys.sort_unstable_by_key(|key| tree.messages.place(*key));
        keys.into_iter().map(|key| &tree.messages[key]).collect()
    }
}
