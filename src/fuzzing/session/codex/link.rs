//! Connections and processes: ours, and those of the other clients that a live run needs.

use serde_json::{Value, json};

use super::{Alive, Codex, Link, State, ThreadRuntime};
use crate::fuzzing::session::plan_step::THREADS;
use crate::fuzzing::session::{
    Word,
    script::OURS,
    session_state::{INPUT, Thread, uuid},
};
use crate::{ApprovalState, Body, Phase};

const SIGKILL: i32 = 9;

/// What many apps read as they start.
const SETTINGS: [&str; 5] =
    ["account/read", "model/list", "config/read", "skills/list", "thread/list"];

impl Codex {
    pub(super) fn change_connection(&mut self, word: Word) -> Alive {
        match word {
            Word::Reconnect | Word::SkipReconnect => return self.reconnect(),
            Word::ReconnectUnanswered => return self.reconnect_in_vain(),
            Word::GoSilent => {
                self.send_held_response()?;
                self.link = Link::Hopeless;
            }
            Word::Close => self.link = Link::Closed,
            Word::Drop => {
                self.script.needs_socket = true;
                self.script.step(OURS, json!("disconnect"));
                self.disconnect();
            }
            _ => self.die(),
        }
        Some(())
    }

    pub(super) fn connect(&mut self) -> Alive {
        let call = self.begin_handshake()?;
        self.respond(call, "initialize", json!({}))?;
        self.emit(self.frame("remoteControl/status/changed", json!({})).to_string())?;
        self.client_sends(json!({ "method": "initialized" }));
        if self.conn == 1 && (self.has(Word::OlderResults) || self.has(Word::NewerResults)) {
            self.read_settings()?;
        }
        Some(())
    }

    pub(super) fn exit_at_start(&mut self) -> Alive {
        self.begin_handshake()?;
        self.disconnect();
        self.record(Body::Exit { code: Some(2), signal: None });
        self.link = Link::Hopeless;
        Some(())
    }

    /// Returns the id of the client's `initialize`.
    fn begin_handshake(&mut self) -> Alive<Value> {
        if self.link != Link::Dropped {
            self.proc += 1;
            self.next_request = 0;
            self.record(Body::Start);
        }
        self.conn += 1;
        self.link = Link::Up;
        self.record(Body::Open { client: OURS.into() });
        let client = json!({ "name": "codex-conform", "version": "0" });
        let can = json!({ "experimentalApi": true });
        self.call("initialize", json!({ "clientInfo": client, "capabilities": can }))
    }

    /// The harness changes these responses, and a replay gives them to an app that asks.
    fn read_settings(&mut self) -> Alive {
        for method in SETTINGS {
            if self.templates.get(&format!("={method}")).is_some() {
                let call = self.call(method, json!({}))?;
                self.respond(call, method, json!({}))?;
            }
        }
        Some(())
    }

    fn disconnect(&mut self) {
        if std::mem::replace(&mut self.link, Link::Dropped) == Link::Up {
            self.record(Body::Close);
        }
        self.held_response = None;
        self.shared_id = None;
        for runtime in &mut self.runtimes {
            runtime.is_followed = false;
            runtime.is_in_use = false;
            runtime.reused = None;
        }
        // For all that the client knows, codex has what it sent.
        let inputs = self.session.items.iter_mut().filter(|item| item.kind == INPUT);
        inputs.for_each(|item| item.is_accepted = true);
        for approval in &mut self.session.approvals {
            if approval.state == Some(ApprovalState::Pending) {
                approval.state = Some(ApprovalState::Interrupted);
            }
        }
    }

    fn die(&mut self) {
        self.script.push(json!({ "stop": "kill" }));
        self.script.watchers.clear();
        self.disconnect();
        self.record(Body::Exit { code: None, signal: Some(SIGKILL) });
        self.link = Link::Dead;
        self.session.approvals.iter_mut().for_each(|approval| approval.is_open = false);
        for thread in 0..THREADS.len() {
            let ThreadRuntime { tokens, is_full, has_planned, .. } = self.runtimes[thread];
            self.runtimes[thread] =
                ThreadRuntime { tokens, is_full, has_planned, ..ThreadRuntime::default() };
            self.give_up_input(thread);
            for turn in &mut self.session.threads[thread].turns {
                turn.was_killed |= turn.status.is_none();
                turn.status.get_or_insert("interrupted");
                if turn.is_heard {
                    let guess = if turn.heard_fatal { Phase::Failed } else { Phase::Canceled };
                    turn.expected_end.get_or_insert(guess);
                }
            }
        }
    }

    /// The client resumes each chat, and each child that it takes to be at work.
    fn reconnect(&mut self) -> Alive {
        self.connect()?;
        let is_due = |(_, thread): &(usize, &Thread)| {
            thread.parent.is_none() || thread.turns.iter().any(|turn| turn.expected_end.is_none())
        };
        let due = Vec::from_iter(self.session.known().filter(is_due).map(|(thread, _)| thread));
        due.into_iter().try_for_each(|thread| self.read(thread, Word::Open))
    }

    /// The new server says nothing to the first resume.
    fn reconnect_in_vain(&mut self) -> Alive {
        self.connect()?;
        let (chat, _) = self.session.known().next()?;
        self.call("thread/resume", json!({ "threadId": uuid(chat) }))?;
        self.link = Link::Hopeless;
        Some(())
    }

    /// A live run can only wait for frames that some client gets.
    pub(super) fn watch(&mut self, thread: usize) {
        if !self.runtimes[thread].is_followed && !self.script.watchers.contains_key(&thread) {
            let client = self.connect_other_client(thread);
            self.script.watchers.insert(thread, client);
        }
    }

    pub(super) fn stop_watching(&mut self, thread: usize) {
        if let Some(client) = self.script.watchers.remove(&thread) {
            self.script.step(&client, json!("disconnect"));
        }
    }

    /// Has another client of the thread take some steps.
    pub(super) fn as_watcher(&mut self, thread: usize, steps: impl FnOnce(&mut Self, &str)) {
        self.watch(thread);
        let watcher = self.script.watchers.get(&thread).cloned();
        let client = watcher.clone().unwrap_or_else(|| self.connect_other_client(thread));
        steps(self, &client);
        if watcher.is_none() {
            self.script.step(&client, json!("disconnect"));
        }
    }

    fn connect_other_client(&mut self, thread: usize) -> String {
        let client = self.script.new_client();
        let name = THREADS[thread];
        if self.session.threads[thread].exists {
            self.script.step(&client, json!({ "resume": name }));
            self.runtimes[thread].is_loaded = true;
        }
        if let State::Asking(approval) = self.runtimes[thread].state {
            let method = &self.session.approvals[approval].request["method"];
            self.script.step(&client, json!({ "wait": { "method": method, "thread": name } }));
        }
        client
    }
}
