//! The items of a turn that are no messages: commands, file changes, searches, calls and the like.

use serde_json::Value;

use super::Tick;

/// These have a place of their own on a screen, or none.
const NO_TOOLS: [&str; 4] = ["userMessage", "agentMessage", "plan", "reasoning"];

#[derive(Clone)]
pub struct Tool {
    /// As codex last gave it.
    pub item: Value,
    /// The output that has come in deltas.
    pub streamed: String,
    pub began_at: Tick,
    /// None until it has completed.
    pub ended_at: Option<Tick>,
    /// History lacks it, so an app that has read that may too.
    pub is_omitted: bool,
    /// Its server died before it had completed.
    pub has_died: bool,
}

/// Those of one turn, in the order in which they began.
#[derive(Clone, Default)]
pub struct Tools(pub Vec<Tool>);

impl Tool {
    pub fn kind(&self) -> &str {
        self.item["type"].as_str().unwrap_or_default()
    }
}

impl Tools {
    pub fn with_id(&self, id: &Value) -> Option<&Tool> {
        self.0.iter().rfind(|tool| tool.item["id"] == *id)
    }

    pub(super) fn take_item(&mut self, item: &Value, is_completed: bool, now: Tick) {
        if item["type"].as_str().is_none_or(|kind| NO_TOOLS.contains(&kind)) {
            return;
        }
        let ended_at = if is_completed { Some(now) } else { None };
        let is_same =
            |old: &&mut Tool| old.item["id"] == item["id"] && old.item["type"] == item["type"];
        match self.0.iter_mut().rfind(is_same) {
            Some(old) if old.ended_at.is_some() => {}
            Some(old) => {
                old.item = item.clone();
                old.ended_at = ended_at;
            }
            None => self.0.push(Tool {
                item: item.clone(),
                streamed: String::new(),
                began_at: now,
                ended_at,
                is_omitted: false,
                has_died: false,
            }),
        }
    }

    pub(super) fn take_output(&mut self, delta: &Value) {
        if let Some(tool) = self.0.iter_mut().rfind(|tool| tool.item["id"] == delta["itemId"]) {
            tool.streamed += delta["delta"].as_str().unwrap_or_default();
        }
    }

    /// History keeps the ids of those that it has. It adds only to a turn with `has_gap`.
    pub(super) fn take_history(&mut self, items: &[Value], has_gap: bool, now: Tick) {
        for tool in &mut self.0 {
            tool.is_omitted |= items.iter().all(|item| item["id"] != tool.item["id"]);
        }
        let known = self.0.len();
        for item in items {
            self.take_item(item, item["status"] != "inProgress", now);
        }
        for added in &mut self.0[known..] {
            added.is_omitted = !has_gap;
        }
    }

    pub(super) fn take_death(&mut self) {
        for tool in self.0.iter_mut().filter(|tool| tool.ended_at.is_none()) {
            tool.has_died = true;
        }
    }

    pub(super) fn omit_all(&mut self) {
        self.take_history(&[], false, 0);
    }
}
