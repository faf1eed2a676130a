//! A thread as codex describes it, with the history that each version keeps.

use serde_json::{Value, json};

use super::{
    Alive, Codex, State,
    turn::{TOKENS, phase},
};
use crate::fuzzing::session::plan_step::THREADS;
use crate::fuzzing::session::session_state::{Turn, uuid};
use crate::fuzzing::session::{Word, script::OURS, templates::overlay};
use crate::{Phase, history};

impl Codex {
    pub(super) fn start_thread(&mut self, thread: usize) -> Alive {
        let call = self.call("thread/start", json!({}))?;
        let own = &mut self.session.threads[thread];
        own.exists = true;
        own.is_known = true;
        self.runtimes[thread].is_followed = true;
        let described = json!({ "thread": self.describe(thread) });
        self.respond(call, "thread/start", described.clone())?;
        self.send_unawaited(thread, &self.frame("thread/started", json!({ "params": described })))
            .map(drop)
    }

    /// A resume, which also brings the thread's frames from now on, or a read.
    pub(super) fn read(&mut self, thread: usize, word: Word) -> Alive {
        let is_resume = word != Word::Read;
        let id = uuid(thread);
        let (step, params) = if is_resume {
            ("resume", json!({ "threadId": id }))
        } else {
            ("read", json!({ "threadId": id, "includeTurns": true }))
        };
        let call = self.call(&format!("thread/{step}"), params)?;
        self.stop_watching(thread);
        self.script.step(OURS, json!({ step: THREADS[thread] }));
        if is_resume {
            self.session.threads[thread].is_known = true;
            self.runtimes[thread].is_followed = true;
            if !std::mem::replace(&mut self.runtimes[thread].is_loaded, true) {
                self.set_status(thread, json!({ "type": "idle" }))?;
            }
        }
        let mut described = self.describe(thread);
        described["turns"] = self.history(thread, is_resume).into();
        let mut response = json!({ "id": call, "result": { "thread": {} } });
        if is_resume {
            response = self.frame("=thread/resume", response);
            for cursor in ["turnsBackwardsCursor", "itemsBackwardsCursor"] {
                response["result"].get_mut(cursor).map(Value::take);
            }
        }
        response["result"]["thread"] = described;
        self.emit(response.to_string())?;
        if is_resume {
            // The response that asks is counted already, though its update comes only after the answer.
            let runtime = &self.runtimes[thread];
            let total =
                runtime.tokens + if matches!(runtime.state, State::Asking(_)) { TOKENS } else { 0 };
            if total > 0 {
                self.send_awaited(thread, &self.tokens(thread, total, TOKENS))?;
            }
            if let State::Asking(approval) = self.runtimes[thread].state {
                self.session.approvals[approval].was_unwatched |= word != Word::Reload;
            }
            // An app may reload with no resume.
            self.runtimes[thread].is_in_use &= word != Word::Reload;
            self.request(thread)?;
        }
        Some(())
    }

    pub(super) fn describe(&self, thread: usize) -> Value {
        let real = self.frame("=thread/start", json!({}))["result"]["thread"].take();
        let text = real.to_string().replace(real["id"].as_str().unwrap_or_default(), &uuid(thread));
        let mut described: Value = serde_json::from_str(&text).unwrap_or_default();
        let own = &self.session.threads[thread];
        let root = uuid(self.session.root(thread));
        let has_failed = own.turns.last().is_some_and(|turn| turn.status == Some("failed"));
        let status = match self.runtimes[thread].state {
            State::Idle if has_failed && self.runtimes[thread].has_run => {
                json!({ "type": "systemError" })
            }
            State::Idle => json!({ "type": "idle" }),
            State::Asking(_) => json!({ "type": "active", "activeFlags": ["waitingOnApproval"] }),
            _ => json!({ "type": "active", "activeFlags": [] }),
        };
        overlay(
            &mut described,
            json!({ "parentThreadId": own.parent.map(uuid), "sessionId": root, "status": status }),
        );
        described
    }

    /// The client learns all that is in it.
    pub(super) fn history(&mut self, thread: usize, is_resume: bool) -> Vec<Value> {
        let is_running = self.runtimes[thread].state != State::Idle;
        let own = &self.session.threads[thread];
        let kept_turns = Vec::from_iter(own.kept_turns());
        let happened =
            Vec::from_iter(kept_turns.iter().map(|index| self.as_happened(&own.turns[*index])));
        let read = history::Read { is_resume, is_running };
        let mut turns = Vec::new();
        for (index, read_turn) in
            kept_turns.into_iter().zip(self.quirks.history.read_back(&happened, read))
        {
            let history::ReadTurn { status, items, sources } = read_turn;
            let own = &self.session.threads[thread].turns[index];
            let kept: Vec<_> = sources.iter().map(|at| own.items[*at]).collect();
            let error = match status {
                Some("failed") => json!({ "message": "The model has refused." }),
                _ => Value::Null,
            };
            let key = if status.is_some() { "turn/completed" } else { "turn/started" };
            let mut turn = self.frame(key, json!({}))["params"]["turn"].take();
            turn.get_mut("rootTurnId").into_iter().for_each(|id| *id = own.id.clone().into());
            let named = status.unwrap_or("inProgress");
            overlay(
                &mut turn,
                json!({ "id": own.id, "items": items, "itemsView": "full", "status": named, "error": error }),
            );
            turns.push(turn);
            self.learn(thread, index, &kept, status);
        }
        if !is_running {
            self.give_up_input(thread);
        }
        turns
    }

    fn as_happened(&self, turn: &Turn) -> history::Turn<'static> {
        let items = turn.items.iter().map(|item| &self.session.items[*item]);
        let items = items.map(|item| history::Item {
            json: item.json.clone(),
            // Real codex knows nothing of it, and so keeps none of it.
            is_complete: item.end.is_some() && item.kind != "futureItem",
        });
        history::Turn {
            status: turn.status,
            was_killed: turn.was_killed,
            is_of_this_server: turn.proc == self.proc,
            items: items.collect(),
        }
    }

    fn learn(&mut self, thread: usize, turn: usize, items: &[usize], status: Option<&str>) {
        let own = &mut self.session.threads[thread];
        for (place, item) in items.iter().enumerate() {
            let position = |item: &usize| own.shown.iter().position(|one| one == item);
            // Steered input is shown from its submit, which can be before what history has ahead of it.
            let before = items[..place].iter().filter_map(position).max();
            let next = items[place..].iter().find_map(position).filter(|next| Some(*next) > before);
            if position(item).is_none() {
                // Input that codex may not have got stays last, until it has a turn or is given up.
                let is_unconfirmed = |one: &&usize| {
                    self.session.items[**one].turn.is_none()
                        && self.session.items[**one].heard_end.is_none()
                };
                let end =
                    own.shown.len() - own.shown.iter().rev().take_while(is_unconfirmed).count();
                own.shown.insert(next.unwrap_or(end), *item);
            }
            let item = &mut self.session.items[*item];
            item.turn = Some(turn);
            item.heard_end = item.end;
            item.heard = item.text.clone();
        }
        let is_last = turn + 1 == own.turns.len();
        let own = &mut own.turns[turn];
        own.is_stopping = false;
        // A killed turn can read as running, but a thread runs only its last.
        if !is_last {
            own.expected_end.get_or_insert(Phase::Canceled);
        }
        if let Some(status) = status
            && !own.heard_end
        {
            own.expected_end = Some(if own.heard_fatal { Phase::Failed } else { phase(status) });
        }
        self.hear_of_turn(thread, turn);
    }
}
