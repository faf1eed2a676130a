//! What a user does to a whole chat: archive, fork, undo and review.

use serde_json::{Value, json};

use super::turn::TOKENS;
use super::{Alive, Codex};
use crate::Phase;
use crate::fuzzing::session::plan_step::THREADS;
use crate::fuzzing::session::script::{OURS, REVIEWER};
use crate::fuzzing::session::session_state::{Item, MESSAGE, Turn, uuid};
use crate::fuzzing::session::templates::overlay;

/// The chat that a fork is of.
pub(super) const FORKED: usize = 0;

impl Codex {
    pub(super) fn archive(&mut self, thread: usize) -> Alive {
        let call = self.request_on(thread, "thread/archive", json!({}), json!({}))?;
        self.set_status(thread, json!({ "type": "notLoaded" }))?;
        self.respond(call, "thread/archive", json!({}))?;
        self.send_awaited(thread, &self.thread_frame(thread, "thread/archived", json!({})))?;
        self.session.threads[thread].is_archived = true;
        Some(())
    }

    /// `copy` is the chat that it makes.
    pub(super) fn fork(&mut self, copy: usize) -> Alive {
        let call =
            self.request_on(FORKED, "thread/fork", json!({}), json!({ "name": THREADS[copy] }))?;
        for index in Vec::from_iter(self.session.threads[FORKED].kept_turns()) {
            let turn = self.copy_of_turn(index);
            self.session.threads[copy].turns.push(turn);
        }
        self.session.threads[copy].exists = true;
        self.session.threads[copy].is_known = true;
        self.runtimes[copy].is_followed = true;
        self.runtimes[copy].is_loaded = true;
        self.runtimes[copy].tokens = self.runtimes[FORKED].tokens;
        self.runtimes[copy].has_planned = self.runtimes[FORKED].has_planned;
        self.respond_with_history(call, "thread/fork", copy)?;
        if self.runtimes[copy].tokens > 0 {
            self.send_awaited(copy, &self.tokens(copy, self.runtimes[copy].tokens, TOKENS))?;
        }
        Some(())
    }

    fn copy_of_turn(&mut self, index: usize) -> Turn {
        let Turn { id, status, was_killed, items, .. } = &self.session.threads[FORKED].turns[index];
        let mut copies = Vec::new();
        for item in items {
            let Item { kind, json, text, end, .. } = &self.session.items[*item];
            let copy =
                Item { kind, json: json.clone(), text: text.clone(), end: *end, ..Item::default() };
            copies.push(self.session.items.len());
            self.session.items.push(copy);
        }
        let id = id.clone();
        Turn {
            id,
            status: *status,
            was_killed: *was_killed,
            is_unstarted: true,
            items: copies,
            ..Turn::default()
        }
    }

    pub(super) fn undo(&mut self, thread: usize) -> Alive {
        let own = &mut self.session.threads[thread];
        let latest = own.kept_turns().next_back()?;
        own.turns[latest].is_undone = true;
        if self.templates.has("=thread/rollback") {
            let call =
                self.request_on(thread, "thread/rollback", json!({ "numTurns": 1 }), json!({}))?;
            return self.respond_with_history(call, "thread/rollback", thread);
        }
        let id = own.turns[latest].id.clone();
        let number = own.started_turns().position(|turn| turn.id == id)? + 1;
        let by_name =
            json!({ "params": { "beforeTurnId": format!("${}/{number}", THREADS[thread]) } });
        let call =
            self.request_on(thread, "thread/revert", json!({ "beforeTurnId": id }), by_name)?;
        // Codex loads the thread afresh.
        self.runtimes[thread].tokens = self.session.threads[thread].turns[latest].tokens_before;
        self.set_status(thread, json!({ "type": "notLoaded" }))?;
        self.set_status(thread, self.describe(thread)["status"].take())?;
        let cursors = json!({ "thread": self.describe(thread), "turnsBackwardsCursor": null, "itemsBackwardsCursor": null });
        self.respond(call, "thread/revert", cursors)?;
        // The pinned schema lacks this notification.
        self.has_unknowns = true;
        self.send_awaited(thread, &self.thread_frame(thread, "thread/reverted", json!({})))
            .map(drop)
    }

    /// The whole of it. Its items and its end have one turn id, and its start another.
    pub(super) fn review(&mut self, thread: usize) -> Alive {
        let instructions = format!("Review change {}. {REVIEWER}", self.number());
        let verdict = format!("Finding {} of the reviewer.", self.number());
        self.script.answer_review(&verdict);
        let target = json!({ "target": { "type": "custom", "instructions": instructions } });
        let call = self.request_on(thread, "review/start", target, json!({}))?;
        let id = uuid(self.number());
        let result = json!({ "reviewThreadId": uuid(thread), "turn": { "id": id, "items": [] } });
        self.respond(call, "review/start", result)?;
        let review =
            Turn { id, proc: self.proc, is_heard: true, is_unstarted: true, ..Turn::default() };
        self.session.threads[thread].turns.push(review);
        self.session.threads[thread].has_review = true;
        self.send_whole_item(thread, "enteredReviewMode", json!({ "review": instructions }))?;

        self.set_status(thread, json!({ "type": "active", "activeFlags": [] }))?;
        let reviewers = uuid(self.number());
        let mut start = self.thread_frame(thread, "turn/started", json!({}));
        start["params"]["turn"]["id"] = reviewers.clone().into();
        self.send_awaited(thread, &start)?;
        let prompt = self.new_input(instructions);
        self.session.items[prompt].json["clientId"] = Value::Null;
        self.runtimes[thread].waiting.push(prompt);
        self.echo(thread)?;
        let unfinished = self.new_item(MESSAGE, json!({}));
        self.start(thread, unfinished)?;
        self.send_whole_item(thread, "exitedReviewMode", json!({ "review": verdict }))?;
        self.send_whole_item(thread, MESSAGE, json!({ "text": verdict }))?;
        self.end_turn(thread, "completed", Value::Null)?;
        self.session.threads[thread].turns.push(Turn {
            id: reviewers,
            status: Some("completed"),
            is_heard: true,
            heard_end: true,
            expected_end: Some(Phase::Completed),
            ..Turn::default()
        });
        Some(())
    }

    fn send_whole_item(&mut self, thread: usize, kind: &'static str, members: Value) -> Alive {
        let text = members["text"].as_str().unwrap_or_default().into();
        let item = self.new_item(kind, members);
        self.session.items[item].text = text;
        self.start(thread, item)?;
        self.complete(thread, item, json!({}))
    }

    /// Sends a request about a thread, and returns its id. `step` is laid over the live step that does the same.
    fn request_on(
        &mut self,
        thread: usize,
        method: &str,
        mut params: Value,
        step: Value,
    ) -> Alive<Value> {
        let mut request = json!({ "method": method, "params": params, "unchecked": true });
        request["params"]["threadId"] = format!("${}", THREADS[thread]).into();
        overlay(&mut request, step);
        params["threadId"] = uuid(thread).into();
        let call = self.call(method, params)?;
        self.script.step(OURS, json!({ "request": request }));
        Some(call)
    }

    fn respond_with_history(&mut self, call: Value, method: &str, thread: usize) -> Alive {
        let mut described = self.describe(thread);
        described["turns"] = self.history(thread, false).into();
        let mut response = self.frame(&format!("={method}"), json!({ "id": call }));
        response["result"]["thread"] = described;
        self.emit(response.to_string()).map(drop)
    }
}
