//! What the whole of a log says about its threads and turns, for the places at which it lacks a frame.

use std::collections::{HashMap, HashSet};

use codex_projection::{Body, Frame, Recording, Reducer, Side};
use serde_json::Value;

use crate::protocol::payload::thread_of;
use crate::protocol::{Method, PairedFrame, exchanges};

#[derive(Default)]
pub(super) struct LogSummary {
    pub roots: HashSet<String>,
    /// The indexes of the requests, of either side, that have a response.
    pub answered: HashSet<usize>,
    /// Each thread as codex first described it.
    pub threads: HashMap<String, Value>,
    /// The echo of each turn's first input.
    pub prompts: HashMap<String, Value>,
    /// The turns that have compacted their thread.
    pub compactions: HashSet<String>,
    /// How each item has ended, by the JSON of its id.
    pub statuses: HashMap<String, Value>,
    /// The first turn of each thread that the log has a frame of.
    first_turns: HashMap<String, String>,
    /// The turns that each thread's history has before that one.
    earlier_turns: HashMap<String, Vec<Value>>,
    /// The first input of each turn, as a history has it.
    saved_prompts: HashMap<String, Value>,
    last_gap: usize,
}

impl LogSummary {
    pub fn of(recording: &Recording) -> Self {
        let records = &recording.records;
        let mut reducer = Reducer::for_recording(&recording.header);
        for record in records {
            reducer.apply(record);
        }
        reducer.finish();
        let sessions = reducer.projection().sessions;
        let last_gap = records.iter().rposition(|record| matches!(record.body, Body::Gap { .. }));
        let mut summary = Self {
            roots: sessions.iter().map(|session| session.thread.to_string()).collect(),
            last_gap: last_gap.unwrap_or(0),
            ..Self::default()
        };
        for paired in exchanges(records) {
            if let (Frame::Response { .. }, Some(request)) = (&paired.frame, &paired.request) {
                summary.answered.insert(request.at);
            }
            if paired.from == Side::Server {
                summary.take(&paired, &paired.record.json().unwrap_or_default());
            }
        }
        summary
    }

    pub fn has_gap_after(&self, at: usize) -> bool {
        self.last_gap > at
    }

    pub fn earlier_turns(&self, thread: &str) -> Vec<Value> {
        self.earlier_turns.get(thread).cloned().unwrap_or_default()
    }

    pub fn saved_prompt(&self, turn: &str) -> Option<Value> {
        self.saved_prompts.get(turn).cloned()
    }

    fn take(&mut self, paired: &PairedFrame<'_>, frame: &Value) {
        let Some(thread) = thread_of(frame) else { return };
        let mut described = [&frame["params"]["thread"], &frame["result"]["thread"]].into_iter();
        if let Some(described) = described.find(|own| own.is_object()) {
            self.threads.entry(thread.into()).or_insert_with(|| described.clone());
            self.take_history(thread, described["turns"].as_array().map_or(&[], Vec::as_slice));
        }
        let Some(turn) = turn_of(paired, frame) else { return };
        self.first_turns.entry(thread.into()).or_insert_with(|| turn.into());
        let item = &frame["params"]["item"];
        if item["type"] == "userMessage" {
            self.prompts.entry(turn.into()).or_insert_with(|| item.clone());
        } else if item["type"] == "contextCompaction" {
            self.compactions.insert(turn.into());
        } else if paired.method() == Method::ItemCompleted {
            self.statuses.insert(item["id"].to_string(), item["status"].clone());
        }
    }

    fn take_history(&mut self, thread: &str, turns: &[Value]) {
        for turn in turns {
            let first = &turn["items"][0];
            if let Some(id) = turn["id"].as_str()
                && first["type"] == "userMessage"
            {
                self.saved_prompts.entry(id.into()).or_insert_with(|| first.clone());
            }
        }
        let earlier = match self.first_turns.get(thread) {
            Some(first) => turns.iter().position(|turn| turn["id"] == **first),
            None => Some(turns.iter().take_while(|turn| turn["status"] != "inProgress").count()),
        };
        if let Some(count @ 1..) = earlier {
            self.earlier_turns.insert(thread.into(), turns[..count].into());
        }
    }
}

/// The turn that a frame of the server is a part of. Usage and the like can name one that is long over.
pub(super) fn turn_of<'a>(paired: &PairedFrame<'_>, frame: &'a Value) -> Option<&'a str> {
    let method = paired.method();
    let is_part =
        method.tells_of_a_turn() || method.streams() || paired.is_request_of(Side::Server);
    if !is_part {
        return None;
    }
    frame["params"]["turnId"].as_str().or(frame["params"]["turn"]["id"].as_str())
}
