//! What has happened in a session, as far as a user can tell. It is written from the rules and the
//! driver's contract, and shares nothing with the reducer, which it judges like any other app.

use std::collections::BTreeMap;

use codex_projection::{Frame, Side, surface::Direction};
use serde_json::Value;

use super::requests::Requests;
use super::strand::{Thread, TurnEnd, text};
use crate::case::Action;
use crate::protocol::payload::{children_of, input_text, thread_of};
use crate::protocol::{Method, PairedFrame, Role};

/// Everything is stamped with the count of events so far.
pub type Tick = u64;

#[derive(Default)]
pub struct SessionModel {
    pub now: Tick,
    pub threads: BTreeMap<String, Thread>,
    pub actions: Vec<(Tick, Action)>,
    /// The client's requests that make a thread go on, by their records.
    pub sent: BTreeMap<usize, SentRequest>,
    pub requests: Requests,
    pub broken_at: Tick,
    /// When a connection that a chat was loaded on last closed.
    pub closed_at: Tick,
    closed_conns: Vec<u32>,
    /// The latest checkpoint, as it was at the latest break.
    pub seen_before_break: Tick,
    pub seen_at: Tick,
    /// From a break until the user reconnects.
    pub is_away: bool,
}

/// A request of the client.
pub struct SentRequest {
    pub at: Tick,
    pub conn: u32,
    pub verb: Method,
    pub thread: String,
    pub text: String,
    pub wants_data: bool,
    /// The turn that it names.
    pub aim: Option<String>,
    /// Whether codex accepted it, once that is known.
    pub fate: Option<bool>,
    pub refusal: String,
}

impl SessionModel {
    pub fn did(&mut self, action: &Action) {
        self.now += 1;
        self.is_away &= *action != Action::Reconnect;
        if let Action::Answer { chat, with } = action {
            let family = self.thread_of(chat).map(|thread| self.family(thread)).unwrap_or_default();
            self.requests.choose(&family, *with);
        }
        self.actions.push((self.now, action.clone()));
    }

    pub fn broke(&mut self, is_death: bool) {
        self.now += 1;
        (self.broken_at, self.is_away) = (self.now, true);
        self.seen_before_break = self.seen_at;
        self.requests.broke(is_death);
        for strand in self.threads.values_mut() {
            strand.is_stale = !is_death;
            for round in strand.turns.iter_mut().filter(|round| round.end.is_none()) {
                (round.has_gap, round.end) = (true, is_death.then_some((self.now, TurnEnd::Died)));
                for words in &mut round.words {
                    words.is_optional |= !words.is_whole || (is_death && words.is_unsaved);
                }
            }
        }
    }

    pub fn closed(&mut self, conn: u32) {
        let is_chats = |sent: &SentRequest| {
            self.chats().iter().any(|chat| self.thread_of(chat) == Some(&*sent.thread))
        };
        if self.sent.values().any(|sent| sent.conn == conn && is_chats(sent)) {
            self.closed_at = self.now;
            self.closed_conns.push(conn);
        }
    }

    /// Whether the app has closed the connection that a thread at rest was on, and not loaded it since.
    pub fn is_unloaded(&self, thread: &str) -> bool {
        let latest = self.sent.values().rfind(|sent| sent.thread == thread);
        !self.is_running(thread)
            && latest.is_some_and(|sent| {
                sent.at > self.broken_at && self.closed_conns.contains(&sent.conn)
            })
    }

    /// Takes the history that codex has of a chat, whether or not the app asks for it.
    pub fn owe(&mut self, chat: &str, turns: &[Value]) {
        self.now += 1;
        let Some(thread) = self.thread_of(chat).map(str::to_owned) else { return };
        let strand = self.threads.entry(thread.clone()).or_default();
        (strand.has_history, strand.is_stale) = (true, false);
        for (index, turn) in turns.iter().enumerate() {
            let (id, status) = (text(&turn["id"]), text(&turn["status"]));
            let is_new = strand.turns.iter().all(|round| round.id != id);
            let round = strand.round(&id, self.now);
            round.has_gap |= is_new;
            round.merge(turn["items"].as_array().into_iter().flatten(), self.now);
            match &round.end {
                // A killed turn reads as running again while a later one runs.
                None if status == "inProgress" && index + 1 == turns.len() => {}
                None => {
                    round.end = Some((self.now, TurnEnd::Read(status)));
                    self.requests.end_turn(&thread);
                }
                Some(_) => round.second_opinion = Some(status),
            }
        }
    }

    pub fn take(&mut self, said: &PairedFrame<'_>) {
        let (verb, frame) = (said.method(), said.record.json().unwrap_or_default());
        let (params, thread) = (&frame["params"], thread_of(&frame).unwrap_or_default());
        // What an app asks on the side, and the answer, changes nothing that it must show.
        let is_aside = !verb.drives()
            && verb.role() != Role::Read
            && said.direction() == Direction::ClientRequest;
        self.now += u64::from(!is_aside);
        match (said.from, &said.frame) {
            (Side::Client, Frame::Request { .. }) if verb.drives() => {
                let aim = params["turnId"].as_str().or(params["expectedTurnId"].as_str());
                let sent = SentRequest {
                    at: self.now,
                    conn: said.record.conn,
                    verb,
                    thread: thread.into(),
                    text: input_text(&params["input"]),
                    wants_data: params["outputSchema"].is_object(),
                    aim: aim.filter(|aim| !aim.is_empty()).map(Into::into),
                    fate: None,
                    refusal: String::new(),
                };
                self.sent.insert(said.at, sent);
            }
            (Side::Client, Frame::Response { .. }) => {
                let is_stopping =
                    matches!(self.actions.last(), Some((_, Action::Interrupt { .. })));
                self.requests.answered(said.at, &frame, is_stopping)
            }
            (Side::Server, Frame::Response { outcome, .. }) => {
                if let Some(sent) =
                    said.request.as_ref().and_then(|request| self.sent.get_mut(&request.at))
                {
                    (sent.fate, sent.refusal) =
                        (Some(outcome.is_ok()), text(&frame["error"]["message"]));
                }
                if verb == Method::ThreadStart && outcome.is_ok() {
                    self.threads.entry(thread.into()).or_default().is_ephemeral =
                        frame["result"]["thread"]["ephemeral"] == true;
                }
            }
            (Side::Server, Frame::Request { .. }) => self.requests.asked(&frame, thread),
            (Side::Server, _) if verb == Method::Resolved => {
                self.requests.resolved(&params["requestId"])
            }
            (Side::Server, _) if !thread.is_empty() => self.notified(verb, params, thread),
            _ => {}
        }
    }

    fn notified(&mut self, verb: Method, params: &Value, thread: &str) {
        let (now, item) = (self.now, &params["item"]);
        for child in children_of(item) {
            self.adopt(thread, child);
        }
        if let Some(parent) = params["thread"]["parentThreadId"].as_str() {
            self.adopt(parent, thread);
        }
        if matches!(verb, Method::TurnCompleted | Method::Error)
            && let Some(root) = self.lineage(thread).skip(1).last().map(str::to_owned)
        {
            self.threads.entry(root).or_default().lure = Some("KID-3");
        }
        let strand = self.threads.entry(thread.into()).or_default();
        let turn = params["turnId"].as_str().or(params["turn"]["id"].as_str());
        match (verb, turn) {
            (Method::TokenUsage, _) => {
                strand.tokens =
                    params["tokenUsage"]["total"]["totalTokens"].as_u64().or(strand.tokens)
            }
            (Method::StatusChanged, _) if params["status"]["type"] != "active" => {
                strand.lure = Some("TURN-3")
            }
            (Method::TurnStarted, Some(turn)) => {
                strand.round(turn, now);
                (strand.lure, strand.is_stale) = (None, false);
            }
            (Method::TurnCompleted, Some(turn)) => {
                // That ends a reviewer's turn too, which has no end of its own.
                let is_first = strand.round(turn, now).end.is_none();
                for round in strand.turns.iter_mut().filter(|round| is_first && round.end.is_none())
                {
                    round.end = Some((now, TurnEnd::Heard(text(&params["turn"]["status"]))));
                }
                strand.is_stale = false;
                self.requests.end_turn(thread);
            }
            (Method::Error, Some(turn)) => {
                strand.lure = Some("TURN-3");
                let round = strand.round(turn, now);
                round.has_fatal_error |= params["willRetry"] == false;
                round.words.iter_mut().for_each(|words| words.is_optional |= !words.is_whole);
            }
            (Method::MessageDelta, Some(turn)) => strand.round(turn, now).stream(params, now),
            (Method::ItemStarted | Method::ItemCompleted, Some(turn)) => {
                let is_compaction = item["type"] == "contextCompaction";
                strand.has_compacted |= is_compaction;
                strand.lure = Some(if is_compaction { "CMP-2" } else { "TURN-3" });
                let round = strand.round(turn, now);
                round.is_compaction |= is_compaction && round.words.is_empty();
                round.item(item, verb == Method::ItemCompleted, now);
            }
            _ => {}
        }
    }

    /// The first to declare a thread is its parent. No root is anybody's child.
    fn adopt(&mut self, parent: &str, child: &str) {
        let is_opened =
            |action: &Action| matches!(action, Action::Open { thread, .. } if thread == child);
        let is_root = self.actions.iter().any(|(_, action)| is_opened(action))
            || self
                .sent
                .values()
                .any(|sent| sent.thread == child && sent.verb.role() == Role::Input);
        if !is_root && self.lineage(parent).all(|ancestor| ancestor != child) {
            self.threads.entry(child.into()).or_default().parent.get_or_insert(parent.into());
        }
    }

    /// A thread, its parent, and so on.
    pub fn lineage<'a>(&'a self, thread: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(thread), |thread| self.threads.get(*thread)?.parent.as_deref())
    }

    /// A thread and its descendants.
    pub fn family(&self, root: &str) -> Vec<String> {
        let others = self.threads.keys().filter(|thread| *thread != root);
        let descendants = others.filter(|thread| self.lineage(thread).any(|one| one == root));
        [root.to_owned()].into_iter().chain(descendants.cloned()).collect()
    }

    /// In the order of their first use.
    pub fn chats(&self) -> Vec<&str> {
        let mut chats = Vec::new();
        for chat in self.actions.iter().filter_map(|(_, action)| action.chat()) {
            chats.extend((!chats.contains(&chat)).then_some(chat));
        }
        chats
    }

    /// The thread that was opened, or that got the chat's first words. An app may send those elsewhere too, for a title.
    pub fn thread_of(&self, chat: &str) -> Option<&str> {
        match self.actions.iter().find(|(_, action)| action.chat() == Some(chat))? {
            (_, Action::Open { thread, .. }) => Some(thread),
            (at, Action::Send { text, .. }) => {
                let inputs =
                    self.inputs().filter(|sent| sent.at > *at && sent.text.contains(text.trim()));
                let is_ephemeral = |sent: &SentRequest| {
                    self.threads.get(&sent.thread).is_some_and(|strand| strand.is_ephemeral)
                };
                let best = inputs
                    .min_by_key(|sent| (sent.wants_data, is_ephemeral(sent), sent.text != *text));
                best.map(|sent| &*sent.thread)
            }
            _ => None,
        }
    }

    pub fn inputs(&self) -> impl DoubleEndedIterator<Item = &SentRequest> {
        self.sent.values().filter(|sent| sent.verb.role() == Role::Input)
    }

    pub fn is_running(&self, thread: &str) -> bool {
        self.threads.get(thread).is_some_and(Thread::is_running)
    }

    /// Whether codex has refused to load the chat's thread, so that nothing can be sent to it.
    pub fn is_orphaned(&self, chat: &str) -> bool {
        let thread = self.thread_of(chat);
        let mut resumes = self
            .sent
            .values()
            .filter(|sent| sent.verb == Method::ThreadResume && Some(&*sent.thread) == thread);
        resumes.rfind(|sent| sent.fate.is_some()).is_some_and(|sent| sent.fate == Some(false))
    }
}
