//! What a user does to a turn: our client's, or another's.

use serde_json::{Value, json};

use super::{Alive, Codex, HeldResponse, State, turn::TOKENS};
use crate::Status;
use crate::fuzzing::session::plan_step::THREADS;
use crate::fuzzing::session::session_state::{INPUT, uuid};
use crate::fuzzing::session::{Word, script::OURS, texts};

const REFUSED: i32 = -32600;
const OVERLOADED: i32 = -32001;

/// More than a page of history.
const MANY_TURNS: usize = 27;

/// More than the servers that an app may keep spare (WIRE-9).
const SEVERAL_TURNS: usize = 5;

impl Codex {
    pub(super) fn send(&mut self, thread: usize, word: Word) -> Alive {
        if !self.session.threads[thread].exists {
            self.start_thread(thread)?;
        }
        self.send_held_response()?;
        let item = self.type_in(thread, word);
        let refusal = match word {
            Word::SendRefused => Some((REFUSED, "Input exceeds the maximum length")),
            Word::SendOverloaded => Some((OVERLOADED, "Server overloaded; retry later.")),
            _ => None,
        };
        if let Some((code, message)) = refusal {
            let call = self.call("turn/start", self.input(thread, item))?;
            self.refuse(call, code, message)?;
        }
        self.submit(thread, item, word)?;
        if word == Word::Propose { self.propose(thread) } else { Some(()) }
    }

    /// Several whole turns, and the start of one more.
    pub(super) fn send_often(&mut self, thread: usize) -> Alive {
        for _ in 0..SEVERAL_TURNS {
            self.send(thread, Word::Send)?;
            self.send_message(thread, Word::Say)?;
            self.end_response(thread, Word::End)?;
        }
        self.send(thread, Word::Send)
    }

    /// The client holds the prompt, so codex hears nothing of it yet.
    pub(super) fn queue(&mut self, thread: usize) -> Alive {
        let text = format!("Queued question {} of the user.", self.number());
        self.runtimes[thread].queued.push(text.clone());
        self.look_and_mark("queued", json!({ "chat": THREADS[thread], "text": text }))
    }

    /// After a turn has completed.
    pub(super) fn send_queued(&mut self, thread: usize) -> Alive {
        if self.runtimes[thread].queued.is_empty() {
            return Some(());
        }
        let item = self.type_in(thread, Word::Queue);
        self.submit(thread, item, Word::Send)
    }

    fn submit(&mut self, thread: usize, item: usize, word: Word) -> Alive {
        let mut call = self.call("turn/start", self.input(thread, item))?;
        let turn = uuid(self.number());
        self.runtimes[thread].is_in_use = true;
        self.script_turn(OURS, thread, item, word == Word::Propose);
        if word == Word::SendAnsweredLate {
            // WIRE-2: the server's next request has the id of this call.
            if self.session.approvals.iter().all(|one| !one.is_open) && !self.has(Word::TextIds) {
                call = self.next_request.into();
                self.shared_id = Some(self.next_request);
                self.records.last_mut()?.edit(|frame| frame["id"] = call.clone());
            }
            let frame = self.turn_response(call, &turn);
            self.held_response = Some(HeldResponse { thread, input: item, frame });
        } else {
            self.accept(thread, item, &self.turn_response(call, &turn))?;
        }
        self.begin_turn_with(thread, item, turn)
    }

    /// A turn begins with this input.
    pub(super) fn begin_turn_with(&mut self, thread: usize, item: usize, turn: String) -> Alive {
        self.runtimes[thread].waiting.push(item);
        self.begin_turn(thread, turn)?;
        if self.runtimes[thread].is_full {
            self.begin_compaction(thread, false)
        } else {
            self.sample(thread)
        }
    }

    pub(super) fn steer(&mut self, thread: usize, word: Word) -> Alive {
        self.send_held_response()?;
        let item = self.type_in(thread, word);
        let turn = self.turn(thread).id.clone();
        if word == Word::SteerByStart {
            let call = self.call("turn/start", self.input(thread, item))?;
            self.script_turn(OURS, thread, item, false);
            // A new id never starts.
            let turn = if self.quirks.names_running_turn { turn } else { uuid(self.number()) };
            self.accept(thread, item, &self.turn_response(call, &turn))?;
        } else {
            let call = self.call_steer(thread, item)?;
            self.script.step(OURS, json!({ "steer": self.input_step(thread, item) }));
            let response =
                self.frame("=turn/steer", json!({ "id": call, "result": { "turnId": turn } }));
            self.accept(thread, item, &response)?;
        }
        self.runtimes[thread].waiting.push(item);
        let cuts_in =
            self.quirks.steering_cuts_in && self.runtimes[thread].state == State::Sampling;
        if cuts_in { self.sample(thread) } else { Some(()) }
    }

    pub(super) fn stop(&mut self, thread: usize, word: Word) -> Alive {
        let call = self.call_stop(thread)?;
        if word == Word::StopRefused {
            let is_heard = self.refuse(call, REFUSED, "no active turn to interrupt")?;
            self.turn(thread).is_stopping = !is_heard;
            return Some(());
        }
        self.script.step(OURS, json!({ "interrupt": THREADS[thread] }));
        self.abort(thread)?;
        if word == Word::Stop {
            self.respond(call, "turn/interrupt", json!({}))?;
        }
        self.end_turn(thread, "interrupted", Value::Null)
    }

    /// What comes of a stop before the turn's end does.
    fn abort(&mut self, thread: usize) -> Alive {
        if let State::Asking(approval) = self.runtimes[thread].state {
            self.abandon(approval)?;
            // Whether this update comes is chance, so a live run does not wait for it.
            self.runtimes[thread].tokens += TOKENS;
            self.send_unawaited(
                thread,
                &self.tokens(thread, self.runtimes[thread].tokens, TOKENS),
            )?;
        } else if self.quirks.echoes_despite_stop {
            self.echo_if_compacting(thread)?;
        }
        Some(())
    }

    /// The turn ends as the user's steer or stop is on its way. The client sends refused input again.
    pub(super) fn race_the_end(&mut self, thread: usize, word: Word) -> Alive {
        self.send_held_response()?;
        let item = if word == Word::SteerLate { Some(self.type_in(thread, word)) } else { None };
        let (method, call) = match item {
            Some(item) => ("steer", self.call_steer(thread, item)?),
            None => ("interrupt", self.call_stop(thread)?),
        };
        self.end_response(thread, Word::End)?;

        // The server cannot tell a request that crossed the end from one that followed it.
        let name = THREADS[thread];
        let turns = self.session.threads[thread].started_turns().count();
        let mut params = item.map_or(json!({}), |item| self.input(thread, item));
        params["threadId"] = format!("${name}").into();
        params[if item.is_some() { "expectedTurnId" } else { "turnId" }] =
            format!("${name}/{turns}").into();
        let request =
            json!({ "method": format!("turn/{method}"), "params": params, "reply": "error" });
        self.script.step(OURS, json!({ "request": request }));
        self.refuse(call, REFUSED, &format!("no active turn to {method}"))?;
        item.map_or(Some(()), |item| self.submit(thread, item, word))
    }

    pub(super) fn compact(&mut self, thread: usize) -> Alive {
        let call = self.call("thread/compact/start", json!({ "threadId": uuid(thread) }))?;
        self.script.step(OURS, json!({ "compact": THREADS[thread] }));
        self.respond(call, "thread/compact/start", json!({}))?;
        if self.runtimes[thread].state != State::Idle {
            self.end_turn(thread, "interrupted", Value::Null)?;
        }
        let turn = uuid(self.number());
        self.begin_turn(thread, turn)?;
        self.begin_compaction(thread, true)
    }

    pub(super) fn as_another(&mut self, thread: usize, word: Word) -> Alive {
        if word == Word::OtherStop {
            self.as_watcher(thread, |codex, client| {
                codex.script.step(client, json!({ "interrupt": THREADS[thread] }))
            });
            self.abort(thread)?;
            return self.end_turn(thread, "interrupted", Value::Null);
        }
        for _ in 0..if word == Word::OtherChats { MANY_TURNS } else { 1 } {
            let text = format!("Question {} of another client.", self.serial);
            let item = self.new_input(text);
            let turn = uuid(self.number());
            self.as_watcher(thread, |codex, client| codex.script_turn(client, thread, item, false));
            self.session.threads[thread].exists = true;
            self.begin_turn_with(thread, item, turn)?;
            if word == Word::OtherChats {
                self.send_message(thread, Word::Say)?;
                self.end_response(thread, Word::End)?;
            }
        }
        Some(())
    }

    pub(super) fn new_input(&mut self, text: String) -> usize {
        let id =
            if self.has(Word::NoClientIds) { None } else { Some(format!("input-{}", self.serial)) };
        let content = json!([{ "type": "text", "text": text, "text_elements": [] }]);
        let item = self.new_item(INPUT, json!({ "clientId": id, "content": content }));
        self.session.items[item].text = text;
        item
    }

    /// Input has its row from the moment that it is sent.
    fn type_in(&mut self, thread: usize, word: Word) -> usize {
        let text = match word {
            Word::SendAgain => "The same question again.".into(),
            Word::Queue => self.runtimes[thread].queued.remove(0),
            Word::SendCode => texts::prompt_with_code(self.serial),
            _ => format!("Question {} of the user.", self.serial),
        };
        let item = self.new_input(text.clone());
        self.session.threads[thread].shown.push(item);
        self.session.items[item].heard = text;
        item
    }

    /// Input that has no turn when its server dies, or in a history at rest, will never have one.
    pub(super) fn give_up_input(&mut self, thread: usize) {
        for item in &self.session.threads[thread].shown {
            let own = &mut self.session.items[*item];
            if own.turn.is_none() {
                own.heard_end.get_or_insert(Status::Undelivered);
            }
        }
    }

    fn input(&self, thread: usize, item: usize) -> Value {
        let item = &self.session.items[item];
        let input = json!([{ "type": "text", "text": item.text }]);
        json!({ "threadId": uuid(thread), "input": input, "clientUserMessageId": item.json["clientId"] })
    }

    fn call_steer(&mut self, thread: usize, item: usize) -> Alive<Value> {
        let mut params = self.input(thread, item);
        params["expectedTurnId"] = self.turn(thread).id.clone().into();
        self.call("turn/steer", params)
    }

    fn call_stop(&mut self, thread: usize) -> Alive<Value> {
        let params = json!({ "threadId": uuid(thread), "turnId": self.turn(thread).id });
        let call = self.call("turn/interrupt", params)?;
        self.turn(thread).is_stopping = true;
        Some(call)
    }

    fn turn_response(&self, call: Value, turn: &str) -> Value {
        let mut frame =
            self.frame("=turn/start", json!({ "id": call, "result": { "turn": { "id": turn } } }));
        frame.pointer_mut("/result/turn/rootTurnId").into_iter().for_each(|id| *id = turn.into());
        frame
    }

    /// The fields of a live step that sends this input.
    fn input_step(&self, thread: usize, item: usize) -> Value {
        let item = &self.session.items[item];
        let params = json!({ "clientUserMessageId": item.json["clientId"] });
        json!({ "say": item.text, "thread": THREADS[thread], "params": params })
    }

    fn script_turn(&mut self, client: &str, thread: usize, item: usize, is_for_plan: bool) {
        let mut step = self.input_step(thread, item);
        step["approvals"] = "untrusted".into();
        // A mode stays until another is asked for.
        self.runtimes[thread].has_planned |= is_for_plan;
        if self.runtimes[thread].has_planned {
            let mode = if is_for_plan { "plan" } else { "default" };
            step["params"]["collaborationMode"] =
                json!({ "mode": mode, "settings": { "model": "mock-model" } });
        }
        self.script.step(client, json!({ "turn": step }));
    }
}
