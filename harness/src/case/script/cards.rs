//! The open requests that wait for a person, and what their answers mean.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::case::Choice;
use crate::protocol::payload::approves;
use crate::protocol::{Method, Role};

#[derive(Default)]
pub(super) struct OpenCards {
    /// The id and the thread of each, by the line that asked.
    by_line: BTreeMap<u64, (Value, String)>,
    by_id: BTreeSet<(String, u64)>,
}

impl OpenCards {
    pub fn is_empty(&self) -> bool {
        self.by_line.is_empty()
    }

    pub fn add(&mut self, line: u64, id: &Value, thread: &str) {
        self.by_id.insert((id.to_string(), line));
        self.by_line.insert(line, (id.clone(), thread.into()));
    }

    /// The line and the thread of those with this id, oldest first.
    pub fn with_id(&self, id: &Value) -> impl Iterator<Item = (u64, &str)> {
        let lines = self.by_id.range((id.to_string(), 0)..=(id.to_string(), u64::MAX));
        lines.map(|(_, line)| (*line, &*self.by_line[line].1))
    }

    /// The threads of those that are older than the one of `line`.
    pub fn before(&self, line: u64) -> impl Iterator<Item = &str> {
        self.by_line.range(..line).map(|(_, (_, thread))| &**thread)
    }

    /// Returns its id.
    pub fn close(&mut self, line: u64) -> Option<Value> {
        let (id, _) = self.by_line.remove(&line)?;
        self.by_id.remove(&(id.to_string(), line));
        Some(id)
    }

    pub fn close_all_with(&mut self, id: &Value) {
        for line in Vec::from_iter(self.with_id(id).map(|(line, _)| line)) {
            self.close(line);
        }
    }

    pub fn close_all_of(&mut self, thread: &str) -> Vec<Value> {
        let own = self.by_line.iter().filter(|(_, (_, own))| own == thread);
        let lines: Vec<_> = own.map(|(line, _)| *line).collect();
        lines.into_iter().filter_map(|line| self.close(line)).collect()
    }
}

/// None if the answer cancels an approval. That stops the turn, so for a user it is the stop button.
pub(super) fn choice(method: Method, answer: &Value) -> Result<Option<Choice>, &'static str> {
    let result = &answer["result"];
    if approves(answer) || result["answers"].is_object() {
        Ok(Some(Choice::Accept))
    } else if matches!(result["decision"].as_str(), Some("cancel" | "abort")) {
        Ok(None)
    } else if method.role() == Role::Decide && result.is_null() {
        Err("its client answers an approval with an error")
    } else {
        Ok(Some(Choice::Decline))
    }
}
