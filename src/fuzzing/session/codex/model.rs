//! What the model does in a response, and what codex makes of it.

use serde_json::{Value, json};

use super::{Alive, Codex, State, turn::TOKENS};
use crate::fuzzing::session::script::{MOST_RETRIES, TOKEN_LIMIT};
use crate::fuzzing::session::session_state::{COMMAND, MESSAGE};
use crate::fuzzing::session::{Word, texts};

/// Longer than the buffer that most readers of lines start with.
const LONG_TEXT_BYTES: usize = 70_000;
const BURST_FRAMES: usize = 1200;

impl Codex {
    pub(super) fn stream(&mut self, thread: usize, word: Word) -> Alive {
        let has_code = word == Word::StreamCode;
        let (item, delta, mut actions) = match self.runtimes[thread].open {
            Some(item) if has_code => (item, texts::MORE_LINES.into(), vec![]),
            Some(item) => (item, "and goes on, ".into(), vec![]),
            None => {
                let item = self.new_message(thread, Value::Null);
                let id = json!({ "id": self.session.items[item].json["id"] });
                let number = self.number();
                let delta = if has_code {
                    texts::open_code_block(number)
                } else {
                    format!("Reply {number} begins, ")
                };
                (item, delta, vec![id])
            }
        };
        actions.push(json!({ "delta": delta }));
        self.script.act(thread, actions.into());
        if self.runtimes[thread].open.replace(item).is_none() {
            self.start(thread, item)?;
        }
        self.delta(thread, item, &delta)?;
        self.script.hold(thread);
        Some(())
    }

    /// A whole message or thought, or the end of the message that is streaming.
    pub(super) fn send_message(&mut self, thread: usize, word: Word) -> Alive {
        match self.runtimes[thread].open.take() {
            Some(item) => self.finish_message(thread, item, word)?,
            None if word == Word::Think => self.think(thread)?,
            None => self.say(thread, word)?,
        }
        self.script.hold(thread);
        Some(())
    }

    fn finish_message(&mut self, thread: usize, item: usize, word: Word) -> Alive {
        let text = if word == Word::Reword {
            let text = format!("Reply {}, in other words.", self.number());
            self.script.act(thread, json!([{ "done": text }]));
            text
        } else {
            self.script.act(thread, json!([{ "say": "ends." }]));
            self.delta(thread, item, "ends.")?;
            self.session.items[item].text.clone()
        };
        self.end_message(thread, item, text)
    }

    fn say(&mut self, thread: usize, word: Word) -> Alive {
        let number = self.number();
        let text = match word {
            Word::SayAgain => "The same reply again.".into(),
            Word::SayLong => format!("Reply {number} is lo{}ng.", "o".repeat(LONG_TEXT_BYTES)),
            Word::SayUnicode => format!("Reply {number}: größer,\u{2028}日本語, 🦀."),
            Word::SayCode => texts::reply_with_code(number),
            Word::SayMarkdown => texts::reply_with_markdown(number),
            Word::Comment => format!("Remark {number} on the way."),
            _ => format!("Reply {number}, in one piece."),
        };
        let phase = match word {
            Word::Comment => json!("commentary"),
            Word::Conclude => json!("final_answer"),
            Word::NewPhase => json!("futurePhase"),
            _ => Value::Null,
        };
        let item = self.new_message(thread, phase.clone());
        let json = &mut self.session.items[item].json;
        if word == Word::NewFields {
            json["futureField"] = json!({ "level": [1] });
        }
        let mut actions = vec![json!({ "id": json["id"] }), json!({ "done": text })];
        if phase.is_string() {
            actions.insert(0, json!({ "phase": phase }));
        }
        self.script.act(thread, actions.into());
        self.start(thread, item)?;
        self.end_message(thread, item, text)
    }

    fn new_message(&mut self, thread: usize, phase: Value) -> usize {
        let item = self.runtimes[thread]
            .reused
            .take()
            .unwrap_or_else(|| self.new_item(MESSAGE, json!({})));
        let own = &mut self.session.items[item];
        own.text = String::new();
        own.json["phase"] = phase;
        item
    }

    fn delta(&mut self, thread: usize, item: usize, delta: &str) -> Alive {
        let params = json!({ "itemId": self.session.items[item].json["id"], "delta": delta });
        let frame = self.thread_frame(thread, "item/agentMessage/delta", params);
        let is_heard = self.send_awaited(thread, &frame)?;
        self.session.items[item].text += delta;
        if is_heard {
            self.session.items[item].heard += delta;
            self.show(thread, item);
        }
        Some(())
    }

    fn end_message(&mut self, thread: usize, item: usize, text: String) -> Alive {
        self.session.items[item].text.clone_from(&text);
        self.complete(thread, item, json!({ "text": text }))
    }

    fn think(&mut self, thread: usize) -> Alive {
        let text = format!("Thought {} of the model.", self.number());
        let item = self.new_item("reasoning", json!({}));
        self.script.act(thread, json!([{ "think": text }]));
        self.start(thread, item)?;
        let id = self.session.items[item].json["id"].clone();
        let part =
            self.thread_frame(thread, "item/reasoning/summaryPartAdded", json!({ "itemId": id }));
        self.send_awaited(thread, &part)?;
        let delta = json!({ "itemId": id, "delta": text });
        self.send_awaited(
            thread,
            &self.thread_frame(thread, "item/reasoning/summaryTextDelta", delta),
        )?;
        self.complete(thread, item, json!({ "summary": [text] }))
    }

    /// A turn in plan mode gives a plan, and nothing else.
    pub(super) fn propose(&mut self, thread: usize) -> Alive {
        let text = format!("Plan {} in two parts.\n", self.number());
        let item = self.new_item("plan", json!({}));
        self.script
            .act(thread, json!([{ "done": format!("<proposed_plan>\n{text}</proposed_plan>") }]));
        self.start(thread, item)?;
        self.complete(thread, item, json!({ "text": text }))?;
        self.count_tokens(thread, TOKENS)?;
        self.end_turn(thread, "completed", Value::Null)
    }

    /// A command that needs no approval.
    pub(super) fn run(&mut self, thread: usize, word: Word) -> Alive {
        let fails = word == Word::RunFailing;
        let overflows = word == Word::Overflow;
        let command = if fails { "false" } else { "true" };
        let tokens = if overflows { TOKEN_LIMIT * 2 } else { TOKENS };
        self.script.act(thread, json!([{ "exec": command }, { "usage": tokens }]));
        let item = self.new_command(command);
        self.start(thread, item)?;
        let output = json!({ "itemId": self.session.items[item].json["id"], "delta": "." });
        for _ in 0..if word == Word::Burst { BURST_FRAMES } else { 0 } {
            self.send_unawaited(
                thread,
                &self.thread_frame(thread, "item/commandExecution/outputDelta", output.clone()),
            )?;
        }
        let status = if fails { "failed" } else { "completed" };
        self.complete(
            thread,
            item,
            json!({ "status": status, "exitCode": u8::from(fails), "durationMs": 0 }),
        )?;
        self.count_tokens(thread, tokens)?;
        self.runtimes[thread].is_full = overflows;
        self.runtimes[thread].has_old_child_news = false;
        if overflows { self.begin_compaction(thread, false) } else { self.sample(thread) }
    }

    pub(super) fn new_command(&mut self, command: &str) -> usize {
        let actions = json!([{ "type": "unknown", "command": command }]);
        self.new_item(
            COMMAND,
            json!({ "command": format!("/bin/bash -c '{command}'"), "commandActions": actions }),
        )
    }

    /// The stream from the model breaks off, and codex asks again.
    pub(super) fn retry(&mut self, thread: usize, word: Word) -> Alive {
        let runtime = &mut self.runtimes[thread];
        let cut_off = runtime.open.take();
        runtime.reused = if word == Word::RetrySameId { cut_off } else { None };
        let first = runtime.retries + 1;
        let is_long = word == Word::RetryToTheLast;
        for attempt in first..=if is_long { MOST_RETRIES } else { first } {
            self.script.act(thread, json!(["cut"]));
            let error = json!({ "message": format!("Reconnecting... {attempt}/{MOST_RETRIES}") });
            self.send_awaited(
                thread,
                &self.thread_frame(thread, "error", json!({ "error": error })),
            )?;
            self.runtimes[thread].retries = attempt;
            self.script.call(thread);
        }
        Some(())
    }

    /// Codex counts retries for each request to the model, so a turn that gets further can pass the limit.
    pub(super) fn retry_often(&mut self, thread: usize) -> Alive {
        for _ in 0..=MOST_RETRIES {
            self.retry(thread, Word::Retry)?;
            self.run(thread, Word::Run)?;
        }
        Some(())
    }

    pub(super) fn fail(&mut self, thread: usize, word: Word) -> Alive {
        if self.quirks.retries_any_compaction
            && matches!(self.runtimes[thread].state, State::Compacting { .. })
        {
            self.retry(thread, Word::RetryToTheLast)?;
        }
        self.script.act(thread, json!([{ "fail": "invalid_prompt" }]));
        if self.quirks.echoes_despite_compaction {
            self.echo_if_compacting(thread)?;
        }
        self.set_status(thread, json!({ "type": "systemError" }))?;
        let code = if word == Word::NewError { "futureError" } else { "other" };
        let error = json!({ "message": "The model has refused.", "codexErrorInfo": code, "additionalDetails": null });
        let frame =
            self.thread_frame(thread, "error", json!({ "error": error, "willRetry": false }));
        self.turn(thread).heard_fatal = self.send_awaited(thread, &frame)?;
        // Codex saves the end before it sends it, so history may have it though a death comes between.
        self.turn(thread).status = Some("failed");
        self.end_turn(thread, "failed", frame["params"]["error"].clone())
    }

    /// Input that waits for a compaction is kept, though the compaction comes to nothing.
    pub(super) fn echo_if_compacting(&mut self, thread: usize) -> Alive {
        if matches!(self.runtimes[thread].state, State::Compacting { .. }) {
            self.echo(thread)
        } else {
            Some(())
        }
    }

    /// The response is over. So is the turn, unless there is more for the model to read.
    pub(super) fn end_response(&mut self, thread: usize, word: Word) -> Alive {
        let state = self.runtimes[thread].state;
        let is_summary = matches!(state, State::Compacting { .. });
        self.script
            .act(thread, if is_summary { json!([{ "summary": "So far." }]) } else { json!([]) });
        self.count_tokens(thread, TOKENS)?;
        let runtime = &self.runtimes[thread];
        let mut goes_on = runtime.has_child_news || !runtime.waiting.is_empty();
        if let State::Compacting { item, is_manual } = state {
            self.complete(thread, item, json!({}))?;
            self.runtimes[thread].is_full = false;
            goes_on = !is_manual;
        }
        match word {
            _ if goes_on => self.sample(thread),
            Word::NewStatus => self.end_turn(thread, "futureStatus", Value::Null),
            _ => {
                self.end_turn(thread, "completed", Value::Null)?;
                self.send_queued(thread)
            }
        }
    }
}
