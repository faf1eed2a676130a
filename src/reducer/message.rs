//! Message rows, as live frames make and change them.

use super::{
    align::Stream,
    cursor::{Key, Row},
    input::Input,
    item::{COMPACTION, Item, PART_BREAK, USER_MESSAGE},
    phase::Trigger,
    session::Tree,
    timeline::Timed,
};
use crate::{MessageRow, Status, ThreadRow, TurnRow, Version, surface};

pub(super) struct MessageState {
    pub thread: Key<ThreadRow>,
    pub turn: Option<Key<TurnRow>>,
    /// Present on input until codex echoes it.
    pub input: Option<Input>,
    pub stream: Stream,
    part: Option<Part>,
    /// Its `item/completed` was seen, and nothing rewrites it (MSG-11).
    pub is_final: bool,
}

/// The part of a reasoning item that a delta belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Summary(i64),
    Content(i64),
}

pub(super) struct Delta<'a> {
    pub kind: &'static str,
    pub item: &'a str,
    pub text: &'a str,
    pub part: Option<Part>,
}

impl Row for MessageRow {
    type State = MessageState;

    fn version_mut(&mut self) -> &mut Version {
        &mut self.version
    }

    fn occurred_at_ms(&self) -> i64 {
        self.occurred_at_ms
    }
}

impl Timed for MessageRow {
    fn set_occurred_at_ms(&mut self, ms: i64) {
        self.occurred_at_ms = ms;
    }
}

impl Tree {
    /// `item/started`, or `item/completed` with the item's final status.
    pub fn live_item(&mut self, turn: Key<TurnRow>, mut item: Item, completed: bool) {
        item.status = match item.status {
            _ if !completed => Status::InProgress,
            Status::InProgress => Status::Completed,
            status => status,
        };
        let known = self.find_item(turn, &item).filter(|row| !self.is_another(*row, &item));
        match known {
            None => self.check_kind(&item),
            // MSG-11: the frame is late, or has come twice. What only a snapshot said does yield to an end.
            Some(row) if self.messages.state(row).is_final => return,
            Some(row) if self.has_ended(row) && !completed => return,
            Some(_) => {}
        }
        let echoed = || self.input_echoed_by(turn, &item);
        let row = known.or_else(echoed).unwrap_or_else(|| self.add_item(turn, &item, None));
        self.fill(turn, row, item);
        self.messages.state_mut(row).is_final = completed;
    }

    /// Whether a live item only shares its id with the item of `row`, which has ended. Codex 0.142.5
    /// gives the two ends of a review one id, and a model can use an id again.
    fn is_another(&self, row: Key<MessageRow>, item: &Item) -> bool {
        let shown = &self.messages[row];
        if shown.kind != item.kind {
            return self.has_ended(row);
        }
        let is_second_end = self.messages.state(row).is_final && item.status != Status::InProgress;
        // A tool's output does not tell one call from another.
        let says_the_same =
            shown.subject == item.subject && (shown.text == item.text || !item.subject.is_empty());
        is_second_end && !says_the_same
    }

    /// Whether codex has said how an item ended, live or in a snapshot.
    pub fn has_ended(&self, row: Key<MessageRow>) -> bool {
        self.messages.state(row).is_final || !is_open(self.messages[row].status)
    }

    pub fn delta(&mut self, turn: Key<TurnRow>, delta: &Delta<'_>) {
        let row = self.turns.state(turn).items.get(delta.item).copied().unwrap_or_else(|| {
            let item = Item::unannounced(delta.kind, delta.item);
            let row = self.add_item(turn, &item, None);
            self.fill(turn, row, item);
            self.messages.state_mut(row).stream = Stream::Tail;
            row
        });
        // MSG-3: a completed text is final. TURN-7: an unfinished one is not.
        if delta.text.is_empty() || self.has_ended(row) {
            return;
        }
        let previous = self.messages.state(row).part;
        // A reasoning row shows its summary, and its raw content only until there is one.
        let text = match (previous, delta.part) {
            (Some(Part::Summary(_)), Some(Part::Content(_))) => return,
            (Some(Part::Content(_)), Some(Part::Summary(_))) => {
                let text = &mut self.messages.touch(row).text;
                text.clear();
                text
            }
            _ => &mut self.messages.touch(row).text,
        };
        if previous != delta.part && !text.is_empty() {
            text.push_str(PART_BREAK);
        }
        text.push_str(delta.text);
        self.messages.state_mut(row).part = delta.part;
    }

    pub fn find_item(&self, turn: Key<TurnRow>, item: &Item) -> Option<Key<MessageRow>> {
        self.turns.state(turn).items.get(item.id.as_ref()?).copied()
    }

    pub fn check_kind(&mut self, item: &Item) {
        if !surface::ITEM_TYPES.contains(&item.kind.as_str()) {
            self.unknown.push(item.kind.clone());
        }
    }

    /// Adds an empty row for an item, at `position` in its thread or at the end.
    pub fn add_item(
        &mut self,
        turn: Key<TurnRow>,
        item: &Item,
        position: Option<usize>,
    ) -> Key<MessageRow> {
        let name = format!("{}/{}", self.turns[turn].id, item.id.as_deref().unwrap_or(&item.kind));
        self.add_message(self.turns.state(turn).thread, &name, item, position)
    }

    /// Adds an empty row. Its id comes from the client id if there is one, so that it is the same
    /// live and after a reload (MSG-1), and else from `name`.
    pub fn add_message(
        &mut self,
        thread: Key<ThreadRow>,
        name: &str,
        item: &Item,
        position: Option<usize>,
    ) -> Key<MessageRow> {
        let ThreadRow { id: thread_id, parent, .. } = self.threads[thread].clone();
        let id = match item.client_id.as_ref().filter(|_| item.kind == USER_MESSAGE) {
            Some(client_id) => format!("{thread_id}/input/{client_id}"),
            None => format!("{thread_id}/{name}"),
        };
        let row = MessageRow {
            id: self.fresh_id(&id).as_str().into(),
            owner_thread_id: parent.map(|_| thread_id.clone()),
            thread: thread_id,
            turn: None,
            item: None,
            client_id: item.client_id.clone(),
            kind: item.kind.clone(),
            status: Status::InProgress,
            text: String::new(),
            subject: Vec::new(),
            detail: Default::default(),
            occurred_at_ms: self.stamp(item.started_at_ms),
            order: self.messages.next_order(),
            version: Version(0),
        };
        let state = MessageState {
            thread,
            turn: None,
            input: None,
            stream: Stream::Whole,
            part: None,
            is_final: false,
        };
        let row = self.messages.insert(row, state);
        let state = self.threads.state_mut(thread);
        state.messages.insert(&mut self.messages, position, row);
        // Input that waited in codex's queue has had no row so far.
        if let Some(client_id) = &item.client_id {
            state.submitted.entry(client_id.clone()).or_insert(row);
        }
        row
    }

    /// Makes a row say what `item` says. That replaces any streamed text (MSG-3).
    pub fn fill(&mut self, turn: Key<TurnRow>, row: Key<MessageRow>, item: Item) {
        let thread = self.turns.state(turn).thread;
        let state = self.messages.state_mut(row);
        (state.stream, state.part) = (Stream::Whole, None);
        if state.input.take().is_some() {
            self.threads.state_mut(thread).unechoed.retain(|input| *input != row);
        }
        self.join_turn(row, Some(turn));
        if let Some(id) = &item.id {
            self.turns.state_mut(turn).items.insert(id.clone(), row);
        }
        self.declared.extend(item.children.into_iter().map(|child| (thread, child)));

        let open = item.status == Status::InProgress;
        // CMP-1. The row's old kind counts too, so that no change of type leaves a turn compacting.
        if item.kind == COMPACTION && open {
            self.advance(turn, Trigger::CompactionStarted);
        } else if item.kind == COMPACTION || self.messages[row].kind == COMPACTION {
            self.advance(turn, Trigger::CompactionEnded);
        }
        let too_late = open && self.turns[turn].phase.is_terminal();
        self.messages.update(row, |row| {
            row.item = item.id.or(row.item.take());
            row.kind = item.kind;
            row.status = if too_late { Status::Unfinished } else { item.status };
            row.text = item.text;
            row.detail = item.detail;
            row.subject = item.subject;
        });
        self.name_approvals(turn);
    }

    /// Moves a row into a turn, or out of any.
    pub fn join_turn(&mut self, row: Key<MessageRow>, turn: Option<Key<TurnRow>>) {
        let old = std::mem::replace(&mut self.messages.state_mut(row).turn, turn);
        if old == turn {
            return;
        }
        if let Some(old) = old {
            self.turns.state_mut(old).messages.retain(|other| *other != row);
        }
        if let Some(turn) = turn {
            self.turns.state_mut(turn).messages.push(row);
        }
        self.messages.touch(row).turn = turn.map(|turn| self.turns[turn].id.clone());
    }

    /// Nothing stays in progress in a turn that has ended (TURN-7, MSG-5).
    pub fn close_messages(&mut self, turn: Key<TurnRow>) {
        for &row in &self.turns.state(turn).messages {
            if self.messages[row].status == Status::InProgress {
                let unechoed = self.messages.state(row).input.is_some();
                self.messages.touch(row).status =
                    if unechoed { Status::Undelivered } else { Status::Unfinished };
            }
        }
    }

    /// Notes how much of each open text is known to be free of holes.
    pub fn break_streams(&mut self, turn: Key<TurnRow>) {
        for &row in &self.turns.state(turn).messages {
            let length = self.messages[row].text.len();
            let stream = &mut self.messages.state_mut(row).stream;
            *stream = stream.broken_at(length);
        }
    }
}

/// Whether more can still be learned of an item.
pub(super) fn is_open(status: Status) -> bool {
    matches!(status, Status::InProgress | Status::Unfinished)
}
