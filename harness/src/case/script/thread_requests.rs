//! What the recorded client's requests about a whole thread say of its user: a fork, an undo, a
//! review or a reload.

use std::collections::HashMap;

use codex_projection::{Frame, Record, Side};
use serde_json::Value;

use crate::protocol::{Method, exchanges};

pub(super) struct ThreadRequests {
    /// The result of each accepted request of those kinds, by the index of its record.
    results: HashMap<usize, Value>,
    /// The ids of each thread's turns so far.
    turns: HashMap<String, Vec<Value>>,
    /// The threads that the client has used or asked for on its connection, and whether it has them.
    loads: HashMap<String, bool>,
}

impl ThreadRequests {
    pub fn new(records: &[Record<'_>]) -> Self {
        let mut results = HashMap::new();
        for paired in exchanges(records).filter(|one| one.is_response_of(Side::Server)) {
            let method = paired.method();
            if (method.undoes() || matches!(method, Method::ThreadFork | Method::Review))
                && matches!(paired.frame, Frame::Response { outcome: Ok(_), .. })
                && let Some((request, mut response)) = paired.request.zip(paired.record.json())
            {
                results.insert(request.at, response["result"].take());
            }
        }
        Self { results, turns: HashMap::new(), loads: HashMap::new() }
    }

    pub fn take_turn(&mut self, thread: &str, turn: &Value) {
        self.turns.entry(thread.into()).or_default().push(turn["id"].clone());
    }

    pub fn take_history(&mut self, thread: &str, turns: &[Value]) {
        self.turns.insert(thread.into(), turns.iter().map(|turn| turn["id"].clone()).collect());
    }

    pub fn take_load(&mut self, thread: &str, is_loaded: bool) {
        self.loads.insert(thread.into(), is_loaded);
    }

    pub fn take_break(&mut self) {
        self.loads.clear();
    }

    /// None if this connection has not asked for the thread.
    pub fn is_loaded(&self, thread: &str) -> Option<bool> {
        self.loads.get(thread).copied()
    }

    /// The thread that the request of the record `at` makes. Each of these fails if no action sends that.
    pub fn fork(&mut self, at: usize, params: &Value) -> Result<String, String> {
        let thread = self.result(at, Method::ThreadFork)?["thread"]["id"].as_str();
        let thread = thread.ok_or("its fork has no thread")?.to_owned();
        if ["lastTurnId", "beforeTurnId"].iter().any(|member| !params[member].is_null()) {
            return Err("its client forks only a part of a thread".into());
        }
        let source = self.turns.get(params["threadId"].as_str().unwrap_or_default());
        self.turns.insert(thread.clone(), source.cloned().unwrap_or_default());
        self.take_load(&thread, true);
        Ok(thread)
    }

    pub fn undo(&mut self, at: usize, method: Method, params: &Value) -> Result<(), String> {
        self.result(at, method)?;
        let turns = self.turns.get_mut(params["threadId"].as_str().unwrap_or_default());
        let latest = turns.and_then(Vec::pop);
        if params["numTurns"] != 1 && latest.as_ref() != Some(&params["beforeTurnId"]) {
            return Err("its client takes back more than the latest turn".into());
        }
        Ok(())
    }

    /// Its instructions.
    pub fn review(&self, at: usize, params: &Value) -> Result<String, String> {
        if self.result(at, Method::Review)?["reviewThreadId"] != params["threadId"] {
            return Err("its client asks for a review on another thread".into());
        }
        let instructions = params["target"]["instructions"].as_str();
        Ok(instructions.ok_or("its client asks for a review with no instructions")?.into())
    }

    fn result(&self, at: usize, method: Method) -> Result<&Value, String> {
        self.results.get(&at).ok_or_else(|| format!("codex does not accept its client's {method}"))
    }
}
