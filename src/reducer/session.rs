//! One root thread and its descendants: the four tables, and what ties them together.
//!
//! The rules live in the `impl Tree` blocks of `thread`, `turn`, `message`, `input`, `approval`
//! and `snapshot`.

use std::collections::HashMap;

use super::{
    cursor::{Key, Table},
    link::Loss,
};
use crate::{ApprovalRow, Event, MessageRow, Session, ThreadId, ThreadRow, TurnRow, Version};

/// The latest time that a JSON reader with doubles can hold. It also leaves room for arithmetic.
const LATEST_MS: i64 = 1 << 52;

pub(super) struct Tree {
    pub root: ThreadId,
    version: Version,
    pub threads: Table<ThreadRow>,
    pub turns: Table<TurnRow>,
    pub messages: Table<MessageRow>,
    pub approvals: Table<ApprovalRow>,
    /// The time of the record being applied, if the recording has times.
    pub now_ms: Option<i64>,
    latest_ms: i64,
    /// How often each row id was asked for.
    ids: HashMap<String, usize>,
    /// Children that items declared, for the reducer to adopt.
    pub declared: Vec<(Key<ThreadRow>, ThreadId)>,
    /// Unknown values that were met, for the reducer to report.
    pub unknown: Vec<String>,
}

impl Tree {
    pub fn new(root: ThreadId) -> Self {
        Self {
            root,
            version: Version(0),
            threads: Table::default(),
            turns: Table::default(),
            messages: Table::default(),
            approvals: Table::default(),
            now_ms: None,
            latest_ms: 0,
            ids: HashMap::new(),
            declared: Vec::new(),
            unknown: Vec::new(),
        }
    }

    /// The time for a new row: codex's own, or the record's, or else the latest one seen.
    pub fn stamp(&mut self, sent_ms: Option<i64>) -> i64 {
        let ms = sent_ms.or(self.now_ms).unwrap_or(self.latest_ms).clamp(0, LATEST_MS);
        self.latest_ms = self.latest_ms.max(ms);
        ms
    }

    /// `base` the first time, then `base#2` and so on.
    pub fn fresh_id(&mut self, base: &str) -> String {
        let mut id = base.to_owned();
        while self.ids.contains_key(&id) {
            let uses = self.ids.entry(base.to_owned()).or_insert(1);
            *uses += 1;
            id = format!("{base}#{uses}");
        }
        self.ids.insert(id.clone(), 1);
        id
    }

    /// The connection, or the server too, is gone (TURN-4, APR-4).
    pub fn lose(&mut self, thread: Key<ThreadRow>, loss: Loss) {
        self.threads.state_mut(thread).is_detached = true;
        self.lose_approvals(thread, loss);
        self.lose_inputs(thread, loss);
        self.lose_turns(thread, loss);
    }

    /// Numbers the changes of one record, and announces them.
    pub fn commit(&mut self, events: &mut Vec<Event>) {
        let before = self.version;
        self.threads.commit(&mut self.version, |_, _| {});
        self.turns.commit(&mut self.version, |row, state| {
            if row.phase.is_terminal() && !std::mem::replace(&mut state.announced, true) {
                events.push(Event::TurnEnded(row.clone().into()));
            }
        });
        self.messages.commit(&mut self.version, |_, _| {});
        self.approvals.commit(&mut self.version, |row, request| {
            if !std::mem::replace(&mut request.announced, true) && row.is_answerable() {
                events.push(Event::Asked(row.clone().into()));
            }
        });
        if self.version != before {
            events.push(Event::Changed { session: self.root.clone(), version: self.version });
        }
    }

    pub fn changes(&self, after: Version) -> Session {
        Session {
            thread: self.root.clone(),
            version: self.version,
            threads: self.threads.after(after),
            turns: self.turns.after(after),
            messages: self.messages.after(after),
            approvals: self.approvals.after(after),
        }
    }
}
