//! What must hold from one record to the next, whatever the records are and in whatever order.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::invariants;
use crate::{
    ApprovalId, ApprovalRow, Event, Header, MessageId, MessageRow, Reason, Record, Reducer,
    Session, Side, Status, ThreadId, ThreadRow, TurnId, TurnRow, Version,
};

/// A reducer, and its rows as they were before the latest record.
pub(super) struct Monitor {
    reducer: Reducer,
    versions: HashMap<ThreadId, Version>,
    threads: HashMap<ThreadId, ThreadRow>,
    turns: HashMap<(ThreadId, TurnId), TurnRow>,
    messages: HashMap<MessageId, MessageRow>,
    approvals: HashMap<ApprovalId, ApprovalRow>,
    /// The rows whose `item/completed` has come.
    completed: HashSet<MessageId>,
}

/// A notification of the server. For any other record, both members are null.
#[derive(Default)]
struct Notice {
    method: Value,
    params: Value,
    /// The frame is too deep or too odd to read here, though the reducer may have read it.
    is_unread: bool,
}

impl Monitor {
    pub fn new(header: &Header) -> Self {
        Self {
            reducer: Reducer::for_recording(header),
            versions: HashMap::new(),
            threads: HashMap::new(),
            turns: HashMap::new(),
            messages: HashMap::new(),
            approvals: HashMap::new(),
            completed: HashSet::new(),
        }
    }

    /// The record must be of the client's latest connection.
    pub fn apply(&mut self, record: &Record<'_>) -> Vec<Event> {
        let events = self.reducer.apply(record).to_vec();
        let notice = Notice::of(record, &events);
        for event in &events {
            if let Event::Asked(row) = event {
                let was_open = self.approvals.get(&row.id).is_some_and(ApprovalRow::is_answerable);
                assert!(!was_open, "APR-9: {row:?} was announced twice");
            }
        }
        for event in &events {
            if let Event::Changed { session, version } = event {
                let after = self.versions.insert(session.clone(), *version).unwrap_or_default();
                let changes = self.reducer.changes(session, after).expect("it has changed");
                self.take(changes, &notice);
            }
        }
        self.check_effect(&notice);
        events
    }

    pub fn finish(mut self) {
        self.reducer.finish();
        invariants::check(&self.reducer.projection());
    }

    /// Keeps each row that changed, if the record had the right to change it.
    fn take(&mut self, changes: Session, notice: &Notice) {
        for row in changes.threads {
            if let Some(old) = self.threads.get(&row.id) {
                let is_counted = notice.may_be("thread/tokenUsage/updated", &row.id);
                assert!(is_counted || old.tokens == row.tokens, "KID-9: {old:?} became {row:?}");
                let is_archived = notice.may_be("thread/archived", &row.id);
                assert!(is_archived || old.archived >= row.archived, "KID-9: {row:?}");
            }
            self.threads.insert(row.id.clone(), row);
        }
        for row in changes.turns {
            let key = (row.thread.clone(), row.id.clone());
            if let Some(old) = self.turns.get(&key) {
                assert!(old.phase.is_terminal() <= row.phase.is_terminal(), "TURN-5: {row:?}");
                let is_own = notice.is_unread || notice.params["turnId"] == *row.id;
                let is_planned = is_own && notice.may_be("turn/plan/updated", &row.thread);
                assert!(is_planned || old.plan == row.plan, "TURN-14: {old:?} became {row:?}");
                let is_diffed = is_own && notice.may_be("turn/diff/updated", &row.thread);
                assert!(is_diffed || old.diff == row.diff, "TURN-14: {old:?} became {row:?}");
            }
            self.turns.insert(key, row);
        }
        for row in changes.messages {
            if let Some(old) = self.messages.get(&row.id)
                && self.is_final(old, notice)
            {
                assert!(content(old) == content(&row), "MSG-11: {old:?} became {row:?}");
            }
            self.messages.insert(row.id.clone(), row);
        }
        for row in changes.approvals {
            if let Some(old) = self.approvals.get(&row.id) {
                let is_kept = old.subject.is_empty() || old.subject == row.subject;
                assert!(is_kept, "APR-11: {old:?} became {row:?}");
            }
            self.approvals.insert(row.id.clone(), row);
        }
    }

    /// An item that only a snapshot has ended yields to its `item/completed`, and to nothing else.
    fn is_final(&self, row: &MessageRow, notice: &Notice) -> bool {
        let has_ended = matches!(row.status, Status::Completed | Status::Failed | Status::Declined);
        let may_end = notice.may_be("item/completed", &row.thread);
        self.completed.contains(&row.id) || (has_ended && row.item.is_some() && !may_end)
    }

    /// A notification about a known thread shows in its row at once.
    fn check_effect(&mut self, notice: &Notice) {
        let params = &notice.params;
        let Some(thread) = params["threadId"].as_str().and_then(|id| self.threads.get(id)) else {
            return;
        };
        let turn = || {
            let id = params["turnId"].as_str().expect("it is not malformed");
            &self.turns[&(thread.id.clone(), id.into())]
        };
        match notice.method.as_str().unwrap_or_default() {
            "thread/tokenUsage/updated" => {
                let total = params["tokenUsage"]["total"]["totalTokens"].as_i64();
                assert!(total.is_none() || thread.tokens == total, "KID-9: {thread:?}");
            }
            "thread/name/updated" => {
                assert_eq!(thread.name.as_deref(), params["threadName"].as_str(), "KID-9")
            }
            "thread/archived" => assert!(thread.archived, "KID-9: {thread:?}"),
            "thread/unarchived" => assert!(!thread.archived, "KID-9: {thread:?}"),
            "thread/closed" => assert!(thread.closed, "KID-9: {thread:?}"),
            "turn/plan/updated" => {
                let steps = params["plan"].as_array().into_iter().flatten();
                let steps = steps.filter_map(|step| {
                    Some((step["step"].as_str()?, step["status"].as_str().unwrap_or_default()))
                });
                let shown = turn().plan.iter().map(|step| (&*step.text, &*step.status));
                assert!(shown.eq(steps), "TURN-14: {:?}", turn());
            }
            "turn/diff/updated" => assert_eq!(json!(turn().diff), params["diff"], "TURN-14"),
            "item/completed" => {
                let rows = self.messages.values().filter(|row| {
                    let is_item = row.item.as_deref() == params["item"]["id"].as_str();
                    is_item && row.thread == thread.id && row.turn.as_ref() == Some(&turn().id)
                });
                let row = rows.max_by_key(|row| row.order).expect("MSG-3: an item has a row");
                self.completed.insert(row.id.clone());
            }
            _ => {}
        }
    }
}

impl Notice {
    fn of(record: &Record<'_>, events: &[Event]) -> Self {
        let is_malformed = |event: &Event| matches!(event, Event::Degraded(row) if row.reason == Reason::Malformed);
        if !matches!(record.frame(), Some((Side::Server, _))) || events.iter().any(is_malformed) {
            return Self::default();
        }
        match record.json() {
            Some(Value::Object(mut frame)) if !frame.contains_key("id") => Self {
                method: frame.remove("method").unwrap_or_default(),
                params: frame.remove("params").unwrap_or_default(),
                is_unread: false,
            },
            Some(_) => Self::default(),
            None => Self { is_unread: true, ..Self::default() },
        }
    }

    fn may_be(&self, method: &str, thread: &str) -> bool {
        self.is_unread || (self.method == method && self.params["threadId"] == thread)
    }
}

/// All of a row but its place and its version.
fn content(row: &MessageRow) -> impl PartialEq {
    (&row.turn, &row.kind, row.status, &row.text, &row.subject, &row.detail)
}
