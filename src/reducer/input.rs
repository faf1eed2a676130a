//! The user's input, from submit to echo (MSG-1, MSG-5, TURN-6).

use super::{
    cursor::Key,
    item::{Item, USER_MESSAGE},
    link::Loss,
    session::Tree,
};
use crate::{MessageRow, RpcError, Status, ThreadRow, TurnId, TurnRow};

/// What is known of input that has no echo yet.
pub(super) struct Input {
    /// The turn that codex's response named. On 0.142.5 it may never start.
    promised: Option<TurnId>,
    /// The last turn that had ended when it was sent. No turn up to that one can hold it.
    sent_after: Option<Key<TurnRow>>,
    /// Its connection was lost, so neither a response nor an echo may come.
    stranded: bool,
    overloaded: bool,
}

impl Tree {
    /// The row for input that the client has just sent.
    pub fn submit(&mut self, thread: Key<ThreadRow>, item: Item) -> Key<MessageRow> {
        let row = match self.find_input(thread, |row, input| is_resent(row, input, &item)) {
            Some(row) => {
                let state = self.threads.state_mut(thread);
                state.unechoed.retain(|other| *other != row);
                state.messages.remove(&self.messages, row);
                state.messages.insert(&mut self.messages, None, row);
                self.join_turn(row, None);
                row
            }
            None => self.add_message(thread, "input", &item, None),
        };
        let state = self.threads.state_mut(thread);
        state.unechoed.push(row);
        if let Some(client_id) = item.client_id {
            state.submitted.insert(client_id, row);
        }
        let mut turns = state.turns.keys().iter().copied();
        let sent_after = turns.rfind(|turn| self.turns[*turn].phase.is_terminal());
        let input = Input { promised: None, sent_after, stranded: false, overloaded: false };
        self.messages.state_mut(row).input = Some(input);
        let shown = self.messages.touch(row);
        (shown.status, shown.text, shown.detail) = (Status::InProgress, item.text, item.detail);
        row
    }

    /// Codex took the input, and named a turn for it.
    pub fn input_accepted(&mut self, row: Key<MessageRow>, promised: &str) {
        let state = self.messages.state_mut(row);
        let (thread, Some(input)) = (state.thread, &mut state.input) else { return };
        input.promised = Some(promised.into());
        if let Some(turn) = self.find_turn(thread, promised).or(self.live_turn(thread)) {
            self.settle_with(row, turn);
        }
    }

    pub fn input_refused(&mut self, row: Key<MessageRow>, error: &RpcError) {
        let Some(input) = &mut self.messages.state_mut(row).input else { return };
        input.overloaded = error.code == RpcError::OVERLOADED;
        let shown = self.messages.touch(row);
        shown.status = Status::Failed;
        shown.detail.insert("error".into(), error.message.clone().into());
    }

    /// The input that a live item is the echo of: by client id, or else the oldest that waits.
    pub fn input_echoed_by(&self, turn: Key<TurnRow>, echo: &Item) -> Option<Key<MessageRow>> {
        if echo.kind != USER_MESSAGE {
            return None;
        }
        let (thread, id) = (self.turns.state(turn).thread, &self.turns[turn].id);
        // Input that was given up for lost can still turn up, but only where it was expected.
        let expected = |row: &MessageRow, input: &Input| match row.status {
            Status::InProgress => true,
            Status::Undelivered => [&input.promised, &row.turn].contains(&&Some(id.clone())),
            _ => false,
        };
        let find = |is_it: &dyn Fn(&MessageRow) -> bool| {
            self.find_input(thread, |row, input| expected(row, input) && is_it(row))
        };
        if echo.client_id.is_some() {
            let same_id = |row: &MessageRow| row.client_id == echo.client_id;
            let lost =
                |row: &MessageRow, _: &Input| row.status == Status::Undelivered && same_id(row);
            return find(&same_id).or_else(|| self.find_input(thread, lost));
        }
        find(&|row| row.text == echo.text).or_else(|| find(&|row| row.client_id.is_none()))
    }

    /// Unechoed input outside any turn that a snapshot of `turn` could hold.
    pub fn inputs_that_may_be_in(&self, turn: Key<TurnRow>) -> Vec<Key<MessageRow>> {
        self.inputs(self.turns.state(turn).thread, |row, input| {
            let later = |earlier| self.turn_position(earlier) < self.turn_position(turn);
            row.turn.is_none() && row.status != Status::Failed && input.sent_after.is_none_or(later)
        })
    }

    /// Input outside any turn that was given up before `turn` was heard of, and so came before it.
    pub fn inputs_lost_before(&self, turn: Key<TurnRow>) -> Vec<Key<MessageRow>> {
        self.inputs(self.turns.state(turn).thread, |row, input| {
            let later = |earlier| self.turn_position(earlier) < self.turn_position(turn);
            row.turn.is_none()
                && row.status == Status::Undelivered
                && input.sent_after.is_some_and(later)
        })
    }

    /// A new turn takes the input that it was promised.
    pub fn take_promised_inputs(&mut self, turn: Key<TurnRow>) {
        let promised = Some(self.turns[turn].id.clone());
        for row in self.inputs(self.turns.state(turn).thread, |_, input| input.promised == promised)
        {
            self.settle_with(row, turn);
        }
    }

    /// A running turn takes the input that waits for no response and has no turn. A second
    /// `turn/start` that came before the first turn began is such input.
    pub fn take_waiting_inputs(&mut self, turn: Key<TurnRow>) {
        let waiting = |row: &MessageRow, input: &Input| {
            is_adrift(row) && (input.promised.is_some() || input.stranded)
        };
        for row in self.inputs(self.turns.state(turn).thread, waiting) {
            self.settle_with(row, turn);
        }
    }

    /// The turn that was promised under `id` will never start.
    pub fn break_promise(&mut self, thread: Key<ThreadRow>, id: &str) {
        self.give_up(thread, |_, input| input.promised.as_deref() == Some(id));
    }

    /// The whole history lacks this input and no turn runs, so codex does not have it.
    pub fn give_up_stranded_inputs(&mut self, thread: Key<ThreadRow>) {
        self.give_up(thread, |_, input| input.stranded);
    }

    pub fn lose_inputs(&mut self, thread: Key<ThreadRow>, loss: Loss) {
        for &row in &self.threads.state(thread).unechoed {
            if let Some(input) = &mut self.messages.state_mut(row).input {
                input.stranded = true;
            }
        }
        if loss == Loss::Server {
            self.give_up_stranded_inputs(thread);
        }
    }

    fn give_up(&mut self, thread: Key<ThreadRow>, lost: impl Fn(&MessageRow, &Input) -> bool) {
        for row in
            self.inputs(thread, |row, input| row.status == Status::InProgress && lost(row, input))
        {
            self.messages.touch(row).status = Status::Undelivered;
        }
    }

    fn settle_with(&mut self, row: Key<MessageRow>, turn: Key<TurnRow>) {
        self.join_turn(row, Some(turn));
        let ended = self.turns[turn].phase.is_terminal();
        let status = if ended { Status::Undelivered } else { Status::InProgress };
        self.messages.update(row, |row| row.status = status);
    }

    fn find_input(
        &self,
        thread: Key<ThreadRow>,
        wanted: impl Fn(&MessageRow, &Input) -> bool,
    ) -> Option<Key<MessageRow>> {
        self.inputs(thread, wanted).first().copied()
    }

    fn inputs(
        &self,
        thread: Key<ThreadRow>,
        wanted: impl Fn(&MessageRow, &Input) -> bool,
    ) -> Vec<Key<MessageRow>> {
        let unechoed = self.threads.state(thread).unechoed.iter().copied();
        let input = |row| self.messages.state(row).input.as_ref();
        unechoed
            .filter(|&row| input(row).is_some_and(|input| wanted(&self.messages[row], input)))
            .collect()
    }
}

fn is_adrift(row: &MessageRow) -> bool {
    row.turn.is_none() && row.status == Status::InProgress
}

/// Sending the same message again, after it did not get through, is still one message. That keeps
/// its id the same as a reload gives it, since codex's history holds it once.
fn is_resent(row: &MessageRow, input: &Input, again: &Item) -> bool {
    let did_not_arrive = matches!(row.status, Status::Failed | Status::Undelivered);
    let same = row.client_id == again.client_id && row.text == again.text;
    did_not_arrive && same && (again.client_id.is_some() || input.overloaded)
}
