//! What every turn is made of: its start and its end, its items, and its calls of the model.

use serde_json::{Value, json};

use super::{Alive, Codex, State};
use crate::fuzzing::session::session_state::{COMPACTION, INPUT, Item, MESSAGE, Turn, uuid};
use crate::fuzzing::session::templates::{overlay, stamp};
use crate::{Phase, Status};

/// What the scripted model reports for a response.
pub(super) const TOKENS: u64 = 10;

impl Codex {
    pub(super) fn begin_turn(&mut self, thread: usize, id: String) -> Alive {
        self.set_status(thread, json!({ "type": "active", "activeFlags": [] }))?;
        let tokens_before = self.runtimes[thread].tokens;
        self.session.threads[thread].turns.push(Turn {
            id,
            proc: self.proc,
            tokens_before,
            ..Turn::default()
        });
        let runtime = &mut self.runtimes[thread];
        runtime.state = State::Sampling;
        runtime.has_run = true;
        runtime.is_loaded = true;
        runtime.has_grant = false;
        let Some(is_heard) =
            self.send_awaited(thread, &self.thread_frame(thread, "turn/started", json!({})))
        else {
            self.session.threads[thread].turns.pop();
            return None;
        };
        if is_heard {
            self.hear_of_turn(thread, self.session.threads[thread].turns.len() - 1);
        }
        Some(())
    }

    /// Accepted input belongs to the turn that is running, or else to the next (TURN-6).
    pub(super) fn hear_of_turn(&mut self, thread: usize, turn: usize) {
        let own = &mut self.session.threads[thread];
        own.turns[turn].is_heard = true;
        let Turn { id, expected_end, .. } = &own.turns[turn];
        for item in &own.shown {
            let item = &mut self.session.items[*item];
            let is_waiting = item.is_accepted && item.heard_end.is_none() && expected_end.is_none();
            if is_waiting || item.promised_turn == **id {
                item.turn.get_or_insert(turn);
            }
        }
    }

    /// Sends the response that accepts input.
    pub(super) fn accept(&mut self, thread: usize, item: usize, response: &Value) -> Alive {
        self.session.items[item].is_accepted = self.emit(response.to_string())?;
        if self.session.items[item].is_accepted {
            self.session.items[item].promised_turn = response["result"]["turn"]["id"].clone();
        }
        let turns = &self.session.threads[thread].turns;
        if turns.last().is_some_and(|turn| turn.is_heard) {
            self.hear_of_turn(thread, turns.len() - 1);
        }
        Some(())
    }

    /// Codex echoes the input that waits, and calls the model.
    pub(super) fn sample(&mut self, thread: usize) -> Alive {
        self.echo(thread)?;
        let runtime = &mut self.runtimes[thread];
        runtime.state = State::Sampling;
        runtime.has_child_news = false;
        runtime.retries = 0;
        runtime.open = None;
        runtime.reused = None;
        self.script.call(thread);
        Some(())
    }

    pub(super) fn echo(&mut self, thread: usize) -> Alive {
        while let Some(item) = self.runtimes[thread].waiting.first().copied() {
            self.start(thread, item)?;
            self.runtimes[thread].waiting.remove(0);
            self.complete(thread, item, json!({}))?;
        }
        Some(())
    }

    pub(super) fn begin_compaction(&mut self, thread: usize, is_manual: bool) -> Alive {
        let item = self.new_item(COMPACTION, json!({}));
        self.start(thread, item)?;
        let runtime = &mut self.runtimes[thread];
        runtime.state = State::Compacting { item, is_manual };
        runtime.open = None;
        runtime.retries = 0;
        self.script.call(thread);
        Some(())
    }

    /// Adds a response to the thread's total, and tells of it.
    pub(super) fn count_tokens(&mut self, thread: usize, more: u64) -> Alive {
        self.send_awaited(thread, &self.tokens(thread, self.runtimes[thread].tokens + more, more))?;
        self.runtimes[thread].tokens += more;
        self.send_unawaited(thread, &self.frame("account/rateLimits/updated", json!({}))).map(drop)
    }

    pub(super) fn tokens(&self, thread: usize, total: u64, last: u64) -> Value {
        let usage = |all: u64| json!({ "totalTokens": all, "inputTokens": all - all / 5, "outputTokens": all / 5 });
        let usage = json!({ "tokenUsage": { "total": usage(total), "last": usage(last) } });
        self.thread_frame(thread, "thread/tokenUsage/updated", usage)
    }

    pub(super) fn set_status(&mut self, thread: usize, status: Value) -> Alive {
        let mut frame = self.thread_frame(thread, "thread/status/changed", json!({}));
        frame["params"]["status"] = status;
        self.send_unawaited(thread, &frame).map(drop)
    }

    pub(super) fn end_turn(&mut self, thread: usize, status: &'static str, error: Value) -> Alive {
        if error.is_null() {
            self.set_status(thread, json!({ "type": "idle" }))?;
        }
        let items =
            self.turn(thread).items.clone().into_iter().map(|item| &self.session.items[item]);
        let mut answers = items.filter(|item| item.kind == MESSAGE && item.end.is_some());
        let last = answers.rfind(|item| item.json["phase"] != "commentary");
        let has_summary = self.quirks.summarises_turn && status == "completed";
        let summary = if has_summary { last.map(|item| &item.json) } else { None };
        let view = if summary.is_some() { "summary" } else { "notLoaded" };
        let turn = json!({ "status": status, "error": error, "items": Vec::from_iter(summary), "itemsView": view });
        let frame = self.thread_frame(thread, "turn/completed", json!({ "turn": turn }));
        let is_heard = self.send_awaited(thread, &frame)?;
        let turn = self.turn(thread);
        turn.status = Some(status);
        if is_heard {
            turn.heard_end = true;
            turn.expected_end = Some(phase(status));
        }
        let runtime = &mut self.runtimes[thread];
        let state = std::mem::take(&mut runtime.state);
        runtime.open = None;
        runtime.reused = None;
        runtime.waiting = Vec::new();
        if let State::Asking(approval) = state {
            self.withdraw(approval, is_heard)?;
        }
        if self.held_response.as_ref().is_some_and(|held| held.thread == thread) {
            self.send_held_response()?;
        }
        self.notify_parent(thread, status)
    }

    /// An item of the real shape, with these members.
    pub(super) fn new_item(&mut self, kind: &'static str, members: Value) -> usize {
        let number = self.number();
        let id = match kind {
            INPUT | COMPACTION => uuid(number),
            MESSAGE => format!("msg_{number}"),
            _ => format!("call_{number}"),
        };
        let real = ["item/started", "item/completed"].iter();
        let real = real.filter_map(|method| self.templates.get(&format!("{method} {kind}"))).next();
        let mut json =
            real.map_or(json!({ "type": kind }), |mut real| real["params"]["item"].take());
        json["id"] = id.into();
        overlay(&mut json, members);
        self.session.items.push(Item { kind, json, ..Item::default() });
        self.session.items.len() - 1
    }

    pub(super) fn start(&mut self, thread: usize, item: usize) -> Alive {
        let is_heard = self.send_item(thread, item, "item/started")?;
        let own = &mut self.session.items[item];
        if is_heard && own.kind == INPUT {
            own.heard = own.text.clone();
            own.is_echoed = true;
        } else if is_heard {
            own.heard.clear();
        }
        Some(())
    }

    /// `members` are those that change at its end.
    pub(super) fn complete(&mut self, thread: usize, item: usize, members: Value) -> Alive {
        let json = &mut self.session.items[item].json;
        overlay(json, members);
        json.get_mut("completedAtMs").into_iter().for_each(|time| *time = 0.into());
        let end = Some(match json["status"].as_str() {
            Some("failed") => Status::Failed,
            Some("declined") => Status::Declined,
            _ => Status::Completed,
        });
        let is_heard = self.send_item(thread, item, "item/completed")?;
        let own = &mut self.session.items[item];
        own.end = end;
        if is_heard {
            own.heard = own.text.clone();
            own.heard_end = end;
        }
        Some(())
    }

    fn send_item(&mut self, thread: usize, item: usize, method: &str) -> Alive<bool> {
        let mut frame = self.thread_frame(thread, &format!("{method} {INPUT}"), json!({}));
        stamp(&mut self.session.items[item].json, self.now_ms);
        frame["params"]["item"] = self.session.items[item].json.clone();
        let is_heard = self.send_awaited(thread, &frame)?;
        if !self.turn(thread).items.contains(&item) {
            self.turn(thread).items.push(item);
        }
        if is_heard {
            self.show(thread, item);
        }
        Some(is_heard)
    }

    /// The client has heard of an item of the thread's latest turn.
    pub(super) fn show(&mut self, thread: usize, item: usize) {
        let own = &mut self.session.threads[thread];
        self.session.items[item].turn = own.turns.len().checked_sub(1);
        if !own.shown.contains(&item) {
            own.shown.push(item);
        }
    }
}

pub(super) fn phase(status: &str) -> Phase {
    match status {
        "completed" => Phase::Completed,
        "interrupted" => Phase::Canceled,
        _ => Phase::Failed,
    }
}
