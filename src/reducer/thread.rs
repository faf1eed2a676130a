//! Thread rows: what codex says of a thread as a whole (KID-9).

use super::{
    approval::Requests,
    cursor::{Key, Row},
    phase::Trigger,
    session::Tree,
    timeline::Timeline,
};
use crate::wire::view;
use crate::{ClientMessageId, MessageRow, Phase, ThreadId, ThreadRow, TurnId, TurnRow, Version};
use std::collections::HashMap;

#[derive(Default)]
pub(super) struct ThreadState {
    pub turns: Timeline<TurnRow>,
    pub turn_ids: HashMap<TurnId, Key<TurnRow>>,
    pub open_turns: Vec<Key<TurnRow>>,
    pub messages: Timeline<MessageRow>,
    /// Input that codex has not echoed, oldest first.
    pub unechoed: Vec<Key<MessageRow>>,
    /// The latest input under each client id.
    pub submitted: HashMap<ClientMessageId, Key<MessageRow>>,
    pub requests: Requests,
    /// The client has unsubscribed or lost its connection, and has not resumed since.
    pub is_detached: bool,
    /// Its `historyMode` is `paginated`. Codex refuses `thread/rollback` for such a thread.
    pub is_paginated: bool,
}

impl Row for ThreadRow {
    type State = ThreadState;

    fn version_mut(&mut self) -> &mut Version {
        &mut self.version
    }
}

impl Tree {
    pub fn add_thread(&mut self, id: ThreadId, parent: Option<Key<ThreadRow>>) -> Key<ThreadRow> {
        let row = ThreadRow {
            id,
            parent: parent.map(|parent| self.threads[parent].id.clone()),
            phase: Phase::Idle,
            tokens: None,
            name: None,
            archived: false,
            closed: false,
            order: self.threads.next_order(),
            version: Version(0),
        };
        self.threads.insert(row, ThreadState::default())
    }

    /// Takes what a snapshot says of the thread itself. One that has no name may be older than the name.
    pub fn describe_thread(&mut self, thread: Key<ThreadRow>, snapshot: &view::Thread<'_>) {
        if let Some(name) = &snapshot.name {
            self.rename_thread(thread, Some(name));
        }
        if let Some(mode) = &snapshot.history_mode {
            self.threads.state_mut(thread).is_paginated = mode == "paginated";
        }
    }

    pub fn rename_thread(&mut self, thread: Key<ThreadRow>, name: Option<&str>) {
        self.threads.update(thread, |row| row.name = name.map(str::to_owned));
    }

    /// Codex has unloaded the thread, so no turn of it runs (TURN-8).
    pub fn close_thread(&mut self, thread: Key<ThreadRow>) {
        self.threads.update(thread, |row| row.closed = true);
        while let Some(turn) = self.live_turn(thread) {
            self.advance(turn, Trigger::Abandoned);
        }
    }

    /// Archiving also unloads a thread, though no `thread/closed` says so.
    pub fn archive_thread(&mut self, thread: Key<ThreadRow>) {
        self.threads.update(thread, |row| row.archived = true);
        self.close_thread(thread);
    }

    /// Codex has loaded the thread for this client. It does that for no archived one.
    pub fn attach_thread(&mut self, thread: Key<ThreadRow>) {
        self.threads.state_mut(thread).is_detached = false;
        self.threads.update(thread, |row| {
            row.closed = false;
            row.archived = false;
        });
    }
}
