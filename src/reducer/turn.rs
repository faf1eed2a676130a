//! Turn rows: when one appears, and what its end does to the rows around it.

use std::collections::HashMap;

use super::{
    cursor::{Key, Row},
    link::Loss,
    phase::{self, Progress, Trigger},
    session::Tree,
    timeline::Timed,
};
use crate::{
    ApprovalRow, ItemId, MessageRow, Phase, ThreadRow, TurnId, TurnRow, Version, wire::view,
};

pub(super) struct TurnState {
    pub thread: Key<ThreadRow>,
    pub progress: Progress,
    pub announced: bool,
    /// Codex's own start time, in seconds.
    pub started_at: Option<i64>,
    pub messages: Vec<Key<MessageRow>>,
    pub items: HashMap<ItemId, Key<MessageRow>>,
    pub approvals: Vec<Key<ApprovalRow>>,
    /// Those of them that wait for their item to say what they are about.
    pub unnamed: Vec<Key<ApprovalRow>>,
    /// Some of its frames were never seen.
    pub partly_missed: bool,
    /// The creation order of the first row after frames were missed, until a snapshot fills in.
    pub gap: Option<usize>,
    /// Of a review, the reviewer's turn; and of that turn, its review.
    pub inner: Option<Key<TurnRow>>,
    pub outer: Option<Key<TurnRow>>,
}

impl Row for TurnRow {
    type State = TurnState;

    fn version_mut(&mut self) -> &mut Version {
        &mut self.version
    }

    fn occurred_at_ms(&self) -> i64 {
        self.occurred_at_ms
    }
}

impl Timed for TurnRow {
    fn set_occurred_at_ms(&mut self, ms: i64) {
        self.occurred_at_ms = ms;
    }
}

impl Tree {
    pub fn find_turn(&self, thread: Key<ThreadRow>, id: &str) -> Option<Key<TurnRow>> {
        self.threads.state(thread).turn_ids.get(id).copied()
    }

    pub fn live_turn(&self, thread: Key<ThreadRow>) -> Option<Key<TurnRow>> {
        self.threads.state(thread).open_turns.last().copied()
    }

    /// Adds a running turn whose start was not seen, at `position` in its thread or at the end.
    pub fn add_turn(
        &mut self,
        thread: Key<ThreadRow>,
        id: &str,
        started_at: Option<i64>,
        position: Option<usize>,
    ) -> Key<TurnRow> {
        let row = TurnRow {
            id: TurnId::from(id),
            thread: self.threads[thread].id.clone(),
            phase: Phase::Running,
            error: None,
            rolled_back: false,
            plan: Vec::new(),
            diff: None,
            occurred_at_ms: self.stamp(started_at.map(|seconds| seconds.saturating_mul(1000))),
            order: self.turns.next_order(),
            version: Version(0),
        };
        let state = TurnState {
            thread,
            progress: Progress::RUNNING,
            announced: false,
            started_at,
            messages: Vec::new(),
            items: HashMap::new(),
            approvals: Vec::new(),
            unnamed: Vec::new(),
            partly_missed: true,
            gap: Some(self.messages.next_order()),
            inner: None,
            outer: None,
        };
        let turn = self.turns.insert(row, state);
        let state = self.threads.state_mut(thread);
        state.turn_ids.insert(self.turns[turn].id.clone(), turn);
        state.open_turns.push(turn);
        state.turns.insert(&mut self.turns, position, turn);
        self.show_thread_phase(thread);
        self.take_promised_inputs(turn);
        turn
    }

    /// The row of a turn that one of its own frames names (TURN-6).
    pub fn confirm_turn(&mut self, thread: Key<ThreadRow>, id: &str) -> Key<TurnRow> {
        self.find_turn(thread, id).unwrap_or_else(|| self.add_turn(thread, id, None, None))
    }

    pub fn turn_started(&mut self, thread: Key<ThreadRow>, id: &str, started_at: Option<i64>) {
        if self.find_turn(thread, id).is_some() {
            return;
        }
        let earlier = self.threads.state(thread).open_turns.clone();
        let turn = self.add_turn(thread, id, started_at, None);
        let state = self.turns.state_mut(turn);
        (state.partly_missed, state.gap) = (false, None);
        for earlier in earlier {
            if !self.nest_in_review(earlier, turn) {
                // A thread runs one turn at a time, so the end of this one was missed.
                self.advance(earlier, Trigger::Abandoned);
            }
        }
        self.take_waiting_inputs(turn);
        self.withdraw_redrives(thread);
    }

    pub fn turn_completed(&mut self, thread: Key<ThreadRow>, id: &str, turn: &view::Turn<'_>) {
        let key = self.confirm_turn(thread, id);
        if self.turns.state(key).progress.seen_live {
            return;
        }
        self.merge_items(key, turn.items.as_deref().unwrap_or_default());
        // TURN-2: the frame ends the turn, whatever status it gives.
        let outcome = Some(self.reported_phase(turn)).filter(|phase| phase.is_terminal());
        self.note_error(key, turn.error.as_ref());
        for turn in self.stray_reviewer(key).into_iter().chain([key]) {
            self.advance(turn, Trigger::Completed(outcome.unwrap_or(Phase::Failed)));
        }
    }

    /// An `error` that codex will not retry. It does not end the turn (TURN-3), and it confirms
    /// none: the turn that it names may never start, and would then never end.
    pub fn fatal_error(
        &mut self,
        thread: Key<ThreadRow>,
        id: &str,
        error: Option<&view::TurnError<'_>>,
    ) {
        match self.find_turn(thread, id) {
            Some(turn) => {
                self.note_error(turn, error);
                self.advance(turn, Trigger::FatalError);
            }
            None => self.break_promise(thread, id),
        }
    }

    /// An unknown status counts as a failure (TURN-2).
    pub fn reported_phase(&mut self, turn: &view::Turn<'_>) -> Phase {
        let status = turn.status.as_deref().unwrap_or_default();
        phase::of_status(status).unwrap_or_else(|| {
            self.unknown.push(status.to_owned());
            Phase::Failed
        })
    }

    pub fn note_error(&mut self, turn: Key<TurnRow>, error: Option<&view::TurnError<'_>>) {
        if let Some(message) = error.and_then(|error| error.message.as_deref())
            && !self.turns.state(turn).progress.seen_live
        {
            // The reviewer's turn is the latest of its thread, and fails as its review does.
            for turn in self.turns.state(turn).inner.into_iter().chain([turn]) {
                self.turns.update(turn, |row| row.error = Some(message.to_owned()));
            }
        }
    }

    /// Moves a turn's state machine, and carries the result to the rows that depend on it.
    pub fn advance(&mut self, turn: Key<TurnRow>, trigger: Trigger) {
        let state = self.turns.state_mut(turn);
        state.progress = state.progress.step(trigger);
        let (thread, phase) = (state.thread, state.progress.phase);
        if phase == self.turns[turn].phase {
            return;
        }
        self.turns.touch(turn).phase = phase;
        self.show_thread_phase(thread);
        if phase.is_terminal() {
            self.threads.state_mut(thread).open_turns.retain(|open| *open != turn);
            self.close_messages(turn);
            self.close_approvals(turn);
            if let Some(inner) = self.turns.state(turn).inner {
                self.advance(inner, trigger);
            }
        }
    }

    pub fn lose_turns(&mut self, thread: Key<ThreadRow>, loss: Loss) {
        for turn in self.threads.state(thread).open_turns.clone() {
            let state = self.turns.state_mut(turn);
            (state.partly_missed, state.gap) = (true, Some(self.messages.next_order()));
            self.break_streams(turn);
            if loss == Loss::Server {
                self.advance(turn, Trigger::Abandoned);
            }
        }
    }

    /// Marks the turns from `position` on as rolled back. Their rows stay (MSG-4).
    pub fn roll_back(&mut self, thread: Key<ThreadRow>, position: usize) {
        for turn in self.threads.state(thread).turns.keys().to_vec().split_off(position) {
            self.turns.update(turn, |row| row.rolled_back = true);
            self.advance(turn, Trigger::Abandoned);
        }
        self.show_thread_phase(thread);
    }

    pub fn turn_position(&self, turn: Key<TurnRow>) -> usize {
        self.threads.state(self.turns.state(turn).thread).turns.position(&self.turns, turn)
    }

    fn show_thread_phase(&mut self, thread: Key<ThreadRow>) {
        let turns = self.threads.state(thread).turns.keys().iter().map(|turn| &self.turns[*turn]);
        let phase =
            turns.rev().find(|turn| !turn.rolled_back).map_or(Phase::Idle, |turn| turn.phase);
        self.threads.update(thread, |row| row.phase = phase);
    }
}
