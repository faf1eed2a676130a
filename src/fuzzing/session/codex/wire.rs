//! Sends frames: to the recording if the client is there to hear them, and to the script as waits.

use serde_json::{Value, json};

use super::{Alive, Break, Codex, Link};
use crate::fuzzing::session::plan_step::THREADS;
use crate::fuzzing::session::script::OURS;
use crate::fuzzing::session::templates::{overlay, stamp};
use crate::fuzzing::session::{Word, session_state::uuid};
use crate::{Body, Record, Side};

/// Calls count from here, so that none has the id of a request of the server by chance.
const FIRST_CALL: usize = 1000;

impl Codex {
    /// The real frame under `key`, with these members.
    pub(super) fn frame(&self, key: &str, members: Value) -> Value {
        let mut frame =
            self.templates.get(key).unwrap_or_else(|| panic!("the corpus has no {key}"));
        overlay(&mut frame, members);
        stamp(&mut frame, self.now_ms);
        frame
    }

    /// The real frame under `key` with these params, about the thread and its latest turn.
    pub(super) fn thread_frame(&self, thread: usize, key: &str, params: Value) -> Value {
        let mut frame = self.frame(key, json!({ "params": params }));
        let turns = |thread: usize| &self.session.threads[thread].turns;
        let root = turns(self.session.root(thread)).last().map(|turn| turn.id.clone());
        let turn = turns(thread).last().map(|turn| turn.id.clone());
        let places = [
            ("/params/threadId", Some(uuid(thread))),
            ("/params/turnId", turn.clone()),
            ("/params/turn/id", turn),
            ("/params/turn/rootTurnId", root),
        ];
        for (pointer, id) in places {
            frame.pointer_mut(pointer).into_iter().for_each(|slot| *slot = json!(id));
        }
        frame
    }

    /// Sends a frame of the thread that a live run waits for, and says if the client has heard it.
    pub(super) fn send_awaited(&mut self, thread: usize, frame: &Value) -> Alive<bool> {
        let mut wait = json!({ "method": frame["method"], "thread": THREADS[thread] });
        if let Some(kind) = frame["params"]["item"].get("type") {
            wait["item"] = kind.clone();
        } else if let Some(total) = frame.pointer("/params/tokenUsage/total/totalTokens") {
            wait["frame"] =
                json!({ "params": { "tokenUsage": { "total": { "totalTokens": total } } } });
        }
        if self.runtimes[thread].is_followed {
            self.script.step(OURS, json!({ "wait": wait }));
        } else if let Some(client) = self.script.watchers.get(&thread).cloned() {
            self.script.step(&client, json!({ "wait": wait }));
        }
        self.send_unawaited(thread, frame)
    }

    /// The same for a frame whose place varies from run to run, or that real codex does not send.
    pub(super) fn send_unawaited(&mut self, thread: usize, frame: &Value) -> Alive<bool> {
        if self.runtimes[thread].is_followed { self.emit(frame.to_string()) } else { Some(false) }
    }

    /// Sends a line of the server, and says if the client has heard it.
    pub(super) fn emit(&mut self, line: String) -> Alive<bool> {
        match &mut self.pending_break {
            Some(Break { word: Word::Die, frames_left: 0 }) => return None,
            Some(Break { frames_left: 0, .. }) => return Some(false),
            Some(Break { frames_left, .. }) => *frames_left -= 1,
            None => {}
        }
        self.frames_of_step += 1;
        self.record(Body::frame(Side::Server, line));
        Some(true)
    }

    /// Sends a request of the client, and returns its id.
    pub(super) fn call(&mut self, method: &str, params: Value) -> Alive<Value> {
        self.send_held_response()?;
        let id = json!(FIRST_CALL + self.number());
        self.client_sends(json!({ "id": id, "method": method, "params": params }));
        Some(id)
    }

    /// Sends any frame of the client, which must have heard all that came before.
    pub(super) fn client_sends(&mut self, frame: Value) {
        self.record(Body::frame(Side::Client, frame.to_string()));
    }

    pub(super) fn respond(&mut self, id: Value, method: &str, result: Value) -> Alive<bool> {
        let frame = self.frame(&format!("={method}"), json!({ "id": id, "result": result }));
        self.emit(frame.to_string())
    }

    pub(super) fn refuse(&mut self, id: Value, code: i32, message: &str) -> Alive<bool> {
        self.emit(json!({ "error": { "code": code, "message": message }, "id": id }).to_string())
    }

    /// Sends the response that was held back.
    pub(super) fn send_held_response(&mut self) -> Alive {
        let Some(held) = self.held_response.take() else { return Some(()) };
        self.accept(held.thread, held.input, &held.frame)
    }

    pub(super) fn record(&mut self, body: Body<'static>) {
        debug_assert!(self.link == Link::Up || !matches!(body, Body::Frame { .. }));
        self.now_ms += match (self.has(Word::SameTime), self.has(Word::BackwardTime)) {
            (true, _) => 0,
            (_, true) => -7,
            _ => 7,
        };
        let conn = if matches!(body, Body::Start | Body::Exit { .. } | Body::Stderr(_)) {
            0
        } else {
            self.conn
        };
        self.records.push(Record { t: self.micros(), proc: self.proc, conn, body });
    }

    /// The time of the next record, by the recorder's clock.
    pub(super) fn micros(&self) -> u64 {
        if self.has(Word::SameTime) { 0 } else { self.records.len() as u64 * 7000 }
    }
}
