//! Makes a failure of the first frame that says that a turn failed, be it live or from history.

use std::collections::HashSet;

use serde_json::Value;

use super::timeline::TimelineEvent;

/// The turns that are counted, each by its lane and its id.
#[derive(Default)]
pub(super) struct FailedTurns(HashSet<(Option<usize>, String)>);

impl FailedTurns {
    /// `turn` is that of a `turn/completed`.
    pub fn completed(&mut self, turn: &Value, event: &mut TimelineEvent) {
        if self.is_news(event.lane, turn) {
            event.summary.trouble.push("The turn failed.".into());
        }
    }

    pub fn read(&mut self, history: &[&Value], event: &mut TimelineEvent) {
        for turn in history {
            if self.is_news(event.lane, turn) {
                let id = turn["id"].as_str().unwrap_or("with no id");
                event.summary.trouble.push(format!("History says that the turn {id} failed."));
            }
        }
    }

    fn is_news(&mut self, lane: Option<usize>, turn: &Value) -> bool {
        if turn["status"] != "failed" {
            return false;
        }
        let Some(id) = turn["id"].as_str() else { return true };
        let is_new = self.0.insert((lane, id.into()));
        // In a log that lacks the request, a page of turns names no thread.
        self.0.insert((None, id.into()));
        is_new
    }
}
