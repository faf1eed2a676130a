//! The client of the targets that talk to a replay. It panics unless each request gets exactly one
//! response, or the replay says what it is waiting for.

use std::{collections::HashSet, time::Duration};

use codex_projection::Frame;
use serde_json::{Value, json};

use crate::protocol::payload::PayloadIds;
use crate::server::replay::{Departure, DepartureKind, Output, Player, PlayerState, ProgressStore};

#[derive(Default)]
pub struct RandomClient {
    sent: usize,
    pub open: HashSet<String>,
    pub threads: Vec<Value>,
    now: Duration,
    pub memory: ProgressStore,
    /// Whether its latest request has had an error for a response.
    pub got_error: bool,
    /// Why the replay said, since the latest frame, that codex would refuse it.
    pub refusal: Option<String>,
}

impl RandomClient {
    /// Says whether the connection is still there once the replay has had its say.
    pub fn send(&mut self, player: &mut Player, mut frame: Value) -> bool {
        self.sent += 1;
        self.got_error = false;
        self.refusal = None;
        if frame["method"].is_string() && frame.get("id").is_some() {
            frame["id"] = self.latest_id();
            self.open.insert(frame["id"].to_string());
        }
        player.receive(frame.to_string().as_bytes(), self.memory.load(), self);
        loop {
            match player.play(self.now, self) {
                PlayerState::Until(due) => self.now = due,
                PlayerState::OutputFull => {}
                PlayerState::Idle => break,
                PlayerState::Fault(_) | PlayerState::Diverged => return false,
            }
        }
        assert!(self.open.is_empty() || player.stall().is_some(), "silence on {:?}", self.open);
        true
    }

    /// So that the next connection goes on from where this one has ended.
    pub fn save_progress(&self, player: &Player, by_fault: bool) {
        if let Some(progress) = player.progress(by_fault) {
            self.memory.update(|saved| *saved = progress);
        }
    }

    fn latest_id(&self) -> Value {
        json!(format!("live-{}", self.sent))
    }
}

impl Output for RandomClient {
    fn frame(&mut self, bytes: &[u8]) {
        if let Frame::Response { id, outcome } =
            Frame::parse(bytes).expect("codex sent frames only")
        {
            assert!(self.open.remove(&id.to_string()), "no request {id} is open");
            self.got_error |= outcome.is_err() && json!(id) == self.latest_id();
            let ids = outcome.map(PayloadIds::of).unwrap_or_default();
            let thread = ids.thread().map(Value::from);
            self.threads.extend(thread.filter(|thread| !self.threads.contains(thread)));
        }
    }

    fn stderr(&mut self, _: &[u8]) {}

    fn depart(&mut self, departure: Departure) {
        if departure.kind == DepartureKind::Refused {
            self.refusal = Some(departure.message);
        }
    }
}
