//! Reads the user's actions off what the recorded client sent, and picks the checkpoints.

use std::collections::{HashMap, HashSet};

use codex_projection::{Body, Frame, Record, Side};
use serde_json::Value;

use super::cards::{OpenCards, choice};
use super::thread_requests::ThreadRequests;
use super::{
    ANY_PROMPT, Event, Expectation, History, RecordedChat, Script, ScriptStep, other_clients,
};
use crate::case::{Action, Capability, Expect, Scenario};
use crate::platform::process::Exit;
use crate::protocol::payload::{children_of, input_text, thread_of, turns_of};
use crate::protocol::{Exchanges, MAIN, Mark, Method, Names, PairedFrame, Role, is_card};

/// Fills in the actions, the steps and what goes with them. Fails with the reason why no user could follow.
pub(super) fn fill(
    script: &mut Script,
    scenario: &Scenario,
    expectations: &[Expectation<'_>],
) -> Result<(), String> {
    let mut records = std::mem::take(&mut script.recording.records);
    let mut reader = Reader::new(script, scenario, &records);
    let mut open = Exchanges::default();
    for (at, record) in records.iter().enumerate() {
        reader.line = at as u64 + 2;
        match open.take(at, record) {
            Some(paired) if paired.method().streams() => reader.finish_history(),
            Some(paired) => {
                let request = paired.request.as_ref().and_then(|open| records[open.at].json());
                reader.take_frame(&paired, &request.unwrap_or_default())?
            }
            None => reader.take_other(record, expectations)?,
        }
    }
    let first_line = reader.first_line;
    let reloads = std::mem::take(&mut reader.reloads);
    reader.finish()?;
    // How an app reloads a thread that it has is its own business. The lines keep their numbers.
    for at in reloads {
        records[at] = Mark::default().at(records[at].t);
    }
    script.recording.records = records;
    other_clients::fill(script, first_line);
    Ok(())
}

/// Goes through a recording once.
struct Reader<'a> {
    script: &'a mut Script,
    scenario: &'a Scenario,
    names: Names,
    line: u64,
    /// That of the first action.
    first_line: u64,
    parents: HashMap<String, String>,
    running: HashSet<String>,
    cards: OpenCards,
    threads: ThreadRequests,
    /// The records of each resume of a thread that was loaded, and of its response.
    reloads: HashSet<usize>,
    /// The text of each thread's latest input, unless codex has accepted it.
    unaccepted: HashMap<String, String>,
    is_disconnected: bool,
    /// The app is fetching history, at its own pace, so there is nothing to look at yet.
    is_fetching_history: bool,
    /// What is expected once it has that.
    deferred: Vec<Expect>,
    false_end: Option<FalseEnd>,
    is_racy: bool,
    /// The recording is played as it is, with no checkpoint that the scenario does not ask for.
    keeps_timing: bool,
    /// It is a user's recording, so a mistake of its client is the bug, and not the point of a script.
    is_users_own: bool,
}

/// A frame that a client could take for the end of a turn, or overlook.
struct FalseEnd {
    line: u64,
    thread: String,
}

impl<'a> Reader<'a> {
    fn new(script: &'a mut Script, scenario: &'a Scenario, records: &[Record<'_>]) -> Self {
        let is_racy = scenario.check().is_some_and(|check| check.racy);
        let has_delivery = records.iter().filter_map(Mark::of).any(|mark| mark.deliver.is_some());
        Self {
            script,
            scenario,
            names: Names::in_recording(records),
            line: 0,
            first_line: 0,
            parents: HashMap::new(),
            running: HashSet::new(),
            cards: OpenCards::default(),
            threads: ThreadRequests::new(records),
            reloads: HashSet::new(),
            unaccepted: HashMap::new(),
            is_disconnected: false,
            is_fetching_history: false,
            deferred: Vec::new(),
            false_end: None,
            is_racy,
            keeps_timing: is_racy || has_delivery,
            is_users_own: scenario.own_version().is_some(),
        }
    }

    fn finish(mut self) -> Result<(), String> {
        let never_speaks = self.script.is_silent || self.script.exit_at_start.is_some();
        if self.script.steps.is_empty() && never_speaks {
            self.add_action(Action::Send { chat: MAIN.into(), text: ANY_PROMPT.into() });
        }
        self.line = u64::MAX;
        self.finish_history();
        let last = self.script.steps.last_mut();
        last.ok_or("its client sends no prompt and opens no thread")?.until = u64::MAX - 1;
        Ok(())
    }

    /// For a record that is no frame.
    fn take_other(&mut self, record: &Record<'_>, all: &[Expectation<'_>]) -> Result<(), String> {
        match record.body {
            Body::Close | Body::Exit { .. } if self.script.exit_at_start.is_some() => {}
            Body::Close => self.add_break(None)?,
            Body::Exit { code, signal } => self.add_break(Some(Exit { code, signal }))?,
            Body::Open { .. } if self.is_disconnected => {
                self.is_disconnected = false;
                self.add_action(Action::Reconnect);
            }
            _ => {
                let number = Mark::of(record).and_then(|mark| mark.expect);
                if let Some(one) = number.and_then(|number| all.get(number.checked_sub(1)?))
                    && one.client.is_none_or(|client| client == self.script.client)
                {
                    self.add_expectation(one.expect);
                }
            }
        }
        Ok(())
    }

    /// `request` is null unless the frame is a response.
    fn take_frame(&mut self, paired: &PairedFrame<'_>, request: &Value) -> Result<(), String> {
        let frame = paired.record.json().unwrap_or_default();
        let thread = thread_of(&frame).or(thread_of(request)).unwrap_or_default();
        let method = paired.method();
        if paired.request.as_ref().is_some_and(|request| self.reloads.contains(&request.at)) {
            self.reloads.insert(paired.at);
        }
        match (paired.from, &paired.frame) {
            (Side::Client, Frame::Request { .. }) => {
                self.take_request(paired.at, method, &frame["params"], thread)?
            }
            (Side::Client, Frame::Response { .. }) => self.take_answer(paired, &frame)?,
            (Side::Client, _) => {}
            (Side::Server, Frame::Request { method, .. }) => {
                self.take_server_request(method, &frame["id"], thread)
            }
            (Side::Server, Frame::Response { outcome: Ok(_), .. }) => {
                self.take_result(method, &frame["result"], thread)
            }
            (Side::Server, Frame::Response { outcome: Err(_), .. }) => {
                self.take_refusal(&request["params"])?
            }
            (Side::Server, _) => self.take_notification(method, &frame["params"], thread),
        }
        Ok(())
    }

    fn take_request(
        &mut self,
        at: usize,
        method: Method,
        params: &Value,
        thread: &str,
    ) -> Result<(), String> {
        let is_child = self.parents.contains_key(thread);
        let is_known = self.chat_of(thread).is_some();
        let was_loaded = self.threads.is_loaded(thread);
        if method.drives() && was_loaded.is_none() {
            self.threads.take_load(thread, method != Method::ThreadResume);
        }
        let is_reload = is_known && was_loaded.is_some() && self.needs(Capability::Reload);
        let action = match method {
            Method::ThreadResume if is_reload => {
                if was_loaded == Some(true) {
                    self.reloads.insert(at);
                }
                Action::Reload { chat: self.chat(thread) }
            }
            Method::ThreadResume if is_child || is_known => return Ok(()),
            Method::ThreadStart => return Ok(()),
            Method::Archive if is_known && self.needs(Capability::Archive) => {
                Action::Archive { chat: self.chat(thread) }
            }
            _ if !method.drives() => return Ok(()),
            _ if is_child => return Err(format!("its client sends {method} to a child")),
            Method::TurnStart | Method::TurnSteer | Method::QueueAdd => {
                return self.take_input(method, params, thread);
            }
            Method::ThreadResume => Action::Open { chat: self.chat(thread), thread: thread.into() },
            Method::TurnInterrupt if is_known => Action::Interrupt { chat: self.chat(thread) },
            Method::Compact if is_known => Action::Compact { chat: self.chat(thread) },
            Method::ThreadFork if is_known => {
                let copy = self.threads.fork(at, params)?;
                Action::Fork { chat: self.chat(thread), into: self.chat(&copy) }
            }
            Method::Rollback | Method::Revert if is_known => {
                self.threads.undo(at, method, params)?;
                Action::Undo { chat: self.chat(thread) }
            }
            Method::Review => {
                Action::Review { text: self.threads.review(at, params)?, chat: self.chat(thread) }
            }
            _ => return Err(format!("no action of a user sends {method}")),
        };
        self.add_action(action);
        Ok(())
    }

    /// An app also archives, resumes and queues unasked. So that is its user's doing only if the case needs it.
    fn needs(&self, capability: Capability) -> bool {
        self.script.needs.contains(&capability)
    }

    fn take_input(&mut self, method: Method, params: &Value, thread: &str) -> Result<(), String> {
        let chat = self.chat(thread);
        let sent = input_text(&params["input"]);
        let typed = self.scenario.app().into_iter().flat_map(|app| &app.typed.0);
        let typed = typed.filter(|typed| sent.contains(*typed)).max_by_key(|typed| typed.len());
        let text = typed.cloned().unwrap_or(sent);
        if text.trim().is_empty() {
            return Err("its client sends input that has no text".into());
        }
        let previous = self.unaccepted.insert(thread.into(), text.clone());
        let is_retry = previous.as_ref() == Some(&text);
        let action = match self.running.contains(thread) {
            true if method == Method::QueueAdd && self.needs(Capability::Queue) => {
                Action::Queue { chat, text }
            }
            true => Action::Steer { chat, text },
            false => Action::Send { chat, text },
        };
        if is_retry {
            self.script.retries.insert(self.line);
            self.script.actions.push(action);
        } else {
            self.add_action(action);
        }
        Ok(())
    }

    fn take_answer(&mut self, paired: &PairedFrame<'_>, answer: &Value) -> Result<(), String> {
        let Some((line, thread)) = self.cards.with_id(&answer["id"]).next() else {
            if !self.is_users_own && (paired.request.is_none() || is_card(paired.method_name())) {
                return Err("its client answers a request that is not open".into());
            }
            return Ok(());
        };
        let root = self.root(thread).to_owned();
        if self.cards.before(line).any(|thread| self.root(thread) == root) {
            return Err("its client answers a card that is not the oldest".into());
        }
        let is_childs = root != thread;
        let chat = self.chat(&root);
        let action = match choice(paired.method(), answer)? {
            Some(with) => Action::Answer { chat, with },
            None if is_childs => return Err("its client cancels the request of a child".into()),
            None => {
                self.script.needs.insert(Capability::Cards);
                Action::Interrupt { chat }
            }
        };
        self.cards.close(line);
        self.add_action(action);
        Ok(())
    }

    fn take_server_request(&mut self, method: &str, id: &Value, thread: &str) {
        let is_new = self.cards.with_id(id).all(|(_, own)| own != thread);
        if is_card(method) && is_new {
            // The history that has been looked at had no such card.
            if !self.deferred.is_empty() {
                self.finish_history();
            }
            self.cards.add(self.line, id, thread);
        }
    }

    fn take_result(&mut self, method: Method, result: &Value, thread: &str) {
        if method.role() == Role::Input {
            self.unaccepted.remove(thread);
        } else if method.role() == Role::Resume {
            self.take_snapshot(thread, &result["thread"]);
        } else if method == Method::Compact && !self.running.contains(thread) {
            self.add_checkpoint(self.line);
        }
    }

    fn take_refusal(&self, params: &Value) -> Result<(), String> {
        let turn = params["turnId"].as_str().or(params["expectedTurnId"].as_str());
        let is_made_up = turn.is_some_and(|turn| self.names.0.values().all(|known| known != turn));
        if is_made_up && !self.is_users_own {
            return Err("its client aims at a turn that does not exist".into());
        }
        Ok(())
    }

    fn take_snapshot(&mut self, thread: &str, snapshot: &Value) {
        let turns = turns_of(snapshot);
        self.threads.take_load(thread, true);
        self.threads.take_history(thread, &turns);
        if turns.last().is_some_and(|turn| turn["status"] == "inProgress") {
            self.running.insert(thread.into());
        } else {
            self.running.remove(thread);
        }
        let flags = snapshot["status"]["activeFlags"].as_array();
        let may_wait = snapshot["status"].is_null() || flags.is_some_and(|flags| !flags.is_empty());
        let withdrawn = if may_wait { Vec::new() } else { self.cards.close_all_of(thread) };
        let history = self.chat_of(thread).map(|chat| History { chat: chat.into(), turns });
        if let Some(step) = self.script.steps.last_mut() {
            step.withdrawn.extend(withdrawn);
            step.histories.extend(history);
        }
    }

    fn take_notification(&mut self, method: Method, params: &Value, thread: &str) {
        let root = self.root(thread).to_owned();
        if method.tells_of_a_turn() && method != Method::Error {
            self.finish_history();
        }
        if method == Method::ItemStarted
            && let Some(false_end) = self.false_end.take_if(|one| one.thread == thread)
        {
            self.add_checkpoint(false_end.line);
        }
        if !self.keeps_timing
            && self.running.contains(&root)
            && self.looks_like_an_end(method, params, root != thread)
        {
            self.false_end = Some(FalseEnd { line: self.line, thread: root.clone() });
        }
        match method {
            Method::TurnStarted => {
                self.threads.take_turn(thread, &params["turn"]);
                self.running.insert(thread.into());
            }
            Method::TurnCompleted => {
                self.running.remove(thread);
                self.false_end.take_if(|one| one.thread == thread);
                self.cards.close_all_of(thread);
            }
            Method::Resolved => self.cards.close_all_with(&params["requestId"]),
            _ => {}
        }
        for child in children_of(&params["item"]) {
            if child != root && self.chat_of(child).is_none() {
                self.parents.entry(child.into()).or_insert(thread.into());
            }
        }
    }

    fn looks_like_an_end(&self, method: Method, params: &Value, is_childs: bool) -> bool {
        let item = &params["item"];
        match method {
            Method::StatusChanged => params["status"]["type"] != "active",
            Method::ItemCompleted => {
                item["type"] == "contextCompaction" || item["phase"] == "final_answer"
            }
            Method::TurnCompleted => is_childs,
            Method::Resolved => self.cards.with_id(&params["requestId"]).next().is_some(),
            _ => method == Method::Error,
        }
    }

    fn add_break(&mut self, exit: Option<Exit>) -> Result<(), String> {
        if self.script.steps.is_empty() {
            return Err("the server goes before the user has done anything".into());
        }
        // A plan's server may exit straight after a turn, unless it has a look there.
        let is_sudden = self.scenario.generated().is_ok()
            && self.running.is_empty()
            && !self.is_fetching_history;
        self.begin_step(Event::Break { line: self.line, exit });
        if let [.., before, _] = &mut self.script.steps[..] {
            before.skips_checkpoint = (self.is_racy || is_sudden) && before.expects.is_empty();
        }
        if exit.is_some() {
            self.running.clear();
            self.cards = OpenCards::default();
        } else {
            self.script.needs.insert(Capability::Socket);
        }
        self.is_disconnected = true;
        self.threads.take_break();
        Ok(())
    }

    fn add_action(&mut self, action: Action) {
        let loads_a_thread =
            matches!(action, Action::Reconnect | Action::Open { .. } | Action::Reload { .. });
        self.script.needs.extend(action.needs());
        self.script.actions.push(action.clone());
        self.begin_step(Event::Action(action));
        self.is_fetching_history = loads_a_thread;
    }

    fn begin_step(&mut self, event: Event) {
        self.finish_history();
        // An app with no cards would have accepted by now.
        if !self.cards.is_empty() && !matches!(event, Event::Action(Action::Answer { .. })) {
            self.script.needs.insert(Capability::Cards);
        }
        self.false_end = None;
        self.drop_empty_step();
        match self.script.steps.last_mut() {
            Some(step) => step.until = self.line - 1,
            None => self.first_line = self.line,
        }
        self.script.steps.push(ScriptStep { event: Some(event), ..ScriptStep::default() });
    }

    fn add_expectation(&mut self, expect: &Expect) {
        if self.is_fetching_history {
            // Only the last is about all that the recorded client fetched.
            self.deferred = vec![expect.clone()];
            return;
        }
        self.drop_empty_step();
        if let Some(step) = self.script.steps.last_mut() {
            step.expects.push(expect.clone());
            self.add_checkpoint(self.line);
        }
    }

    /// A step that has just been opened, and in which nothing was said, would only repeat a look.
    fn drop_empty_step(&mut self) {
        self.script.steps.pop_if(|step| step.event.is_none() && step.until == self.line - 1);
    }

    /// History has been fetched, and the session goes on with this line.
    fn finish_history(&mut self) {
        if std::mem::take(&mut self.is_fetching_history)
            && let Some(step) = self.script.steps.last_mut()
        {
            step.expects.append(&mut self.deferred);
            self.add_checkpoint(self.line - 1);
        }
    }

    /// Ends the step at `line`. Until the next one ends, its `until` is where it began.
    fn add_checkpoint(&mut self, line: u64) {
        if let Some(step) = self.script.steps.last_mut().filter(|step| step.until < line) {
            step.until = line;
            self.script.steps.push(ScriptStep { until: line, ..ScriptStep::default() });
        }
    }

    fn root<'b>(&'b self, thread: &'b str) -> &'b str {
        let parent = |thread: &&str| self.parents.get(*thread).map(String::as_str);
        // A recording may declare a ring.
        let lineage = std::iter::successors(Some(thread), parent).take(self.parents.len() + 1);
        lineage.last().unwrap_or(thread)
    }

    fn chat_of(&self, thread: &str) -> Option<&str> {
        self.script.chats.iter().find(|chat| chat.thread == thread).map(|chat| &*chat.name)
    }

    /// The chat of a root. A new one goes by the scenario's name for that thread.
    fn chat(&mut self, thread: &str) -> String {
        if let Some(name) = self.chat_of(thread) {
            return name.into();
        }
        let named = self.names.0.iter().find(|(_, id)| *id == thread).map(|(name, _)| name.clone());
        let name = named.unwrap_or_else(|| format!("chat-{}", self.script.chats.len() + 1));
        self.script.chats.push(RecordedChat { name: name.clone(), thread: thread.into() });
        name
    }
}
