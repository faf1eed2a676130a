//! What has happened in a session, as far as a user can tell.

mod actions;
mod decision;
mod repeats;
mod sent_request;
mod server_requests;
mod thread;
mod thread_life;
mod tool;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use codex_projection::{Frame, Side, surface::Direction};
use serde_json::Value;

pub use self::actions::UserAction;
pub use self::decision::Button;
use self::repeats::Repeats;
pub use self::sent_request::SentRequest;
pub use self::server_requests::{Card, Decider, ServerRequests};
use self::thread::text;
pub use self::thread::{Message, Speaker, Thread, Turn, TurnEnd};
pub use self::tool::Tool;
use crate::case::{Action, Contract};
use crate::protocol::payload::{children_of, thread_of};
use crate::protocol::{Method, PairedFrame, Role, Rule};

/// Everything is stamped with the count of events so far.
pub type Tick = u64;

#[derive(Default)]
pub struct SessionModel {
    pub contract: Contract,
    pub now: Tick,
    pub threads: BTreeMap<String, Thread>,
    pub actions: Vec<UserAction>,
    /// The name of each chat, in the order of their first use, and the index of that action.
    chats: Vec<(String, usize)>,
    /// The client's requests that make a thread go on, by their records.
    pub sent: BTreeMap<usize, SentRequest>,
    pub requests: ServerRequests,
    /// The latest break: a death of the server or a drop of the connection, which the case made.
    pub broken_at: Tick,
    /// From a break until the user reconnects.
    pub is_away: bool,
    /// The latest checkpoint.
    pub checked_at: Tick,
    /// That, as it was at the latest break.
    pub checked_before_break: Tick,
    /// When a turn did not complete, an error was fatal or a connection closed.
    pub setbacks: Vec<Tick>,
    /// The messages of codex's errors and warnings.
    pub notices: BTreeSet<String>,
    /// Those that are no errors.
    pub warnings: BTreeSet<String>,
    /// From when the app has cause to stop a turn unasked: its server is silent, or it is being closed.
    pub may_stop_from: Option<Tick>,
    /// When the server last sent a frame, in the recording's time.
    heard_at: Duration,
    /// When a connection that a chat was loaded on last closed.
    closed_at: Tick,
    closed_connections: Vec<u32>,
    has_asked_for_history: bool,
    /// The names of the dynamic tools that the client has offered.
    pub own_tools: Vec<Value>,
    /// The ids in codex's latest list of the threads that are not archived. One may be there twice.
    pub listed: Vec<String>,
    /// The records of the open requests for such a list, and whether each is for its first page.
    lists: BTreeMap<usize, bool>,
    /// The app has ended a server during a turn, to reload.
    has_reloaded_a_turn_away: bool,
    /// The records of its interrupts and of its resumes, which are asked for at each look.
    stops: Vec<usize>,
    resumes: Vec<usize>,
    /// When the client last canceled an approval, which stops its turn.
    canceled_at: Tick,
    /// The thread of each open read of history, by its record.
    reads: BTreeMap<usize, String>,
    /// The threads whose latest read codex has refused, since the latest break.
    unreadable: BTreeSet<String>,
    repeats: Repeats,
    /// The ids of what the client has taken out of a queue.
    withdrawn: Vec<String>,
}

/// The events.
impl SessionModel {
    pub fn new(contract: Contract) -> Self {
        Self { contract, ..Self::default() }
    }

    pub fn take_break(&mut self, is_death: bool) {
        self.now += 1;
        self.broken_at = self.now;
        self.is_away = true;
        self.checked_before_break = self.checked_at;
        self.unreadable.clear();
        self.repeats.close_all();
        self.requests.take_break(is_death);
        for thread in self.threads.values_mut() {
            thread.take_break(is_death, self.now);
        }
    }

    pub fn allow_stops(&mut self) {
        self.may_stop_from.get_or_insert(self.now);
    }

    pub fn take_close(&mut self, connection: u32) {
        self.repeats.close(connection);
        self.setbacks.push(self.now);
        let roots = self.chat_threads();
        let had_a_chat =
            |sent: &SentRequest| sent.connection == connection && roots.contains(&&*sent.thread);
        if self.sent.values().any(had_a_chat) {
            self.closed_at = self.now;
            self.closed_connections.push(connection);
        }
    }

    /// Takes the history that codex has of a chat, whether or not the app asks for it.
    pub fn take_history(&mut self, chat: &str, turns: &[Value]) {
        self.now += 1;
        let Some(id) = self.thread_of(chat).map(str::to_owned) else { return };
        let is_reload = matches!(self.last_action(), Some(Action::Reload { .. }));
        let thread = self.threads.entry(id.clone()).or_default();
        // The app has missed nothing of a turn that is running, and another process reads that wrongly.
        let running = thread.turns.iter().find(|turn| is_reload && turn.is_running());
        let end = running.and_then(|own| turns.iter().position(|turn| turn["id"] == *own.id));
        let turns = &turns[..end.unwrap_or(turns.len())];
        if thread.take_history(turns, self.now) {
            self.requests.end_turn(&id, false);
        }
    }

    pub fn take_frame(&mut self, paired: &PairedFrame<'_>) {
        if self.repeats.take(paired) {
            return;
        }
        let method = paired.method();
        let frame = paired.record.json().unwrap_or_default();
        let thread = thread_of(&frame).unwrap_or_default();
        // What a client asks on the side, and the answer, changes nothing that it must show.
        let is_aside = paired.direction() == Direction::ClientRequest
            && !is_followed(method)
            && method.role() != Role::Read;
        if !is_aside {
            self.now += 1;
        }
        if paired.from == Side::Server {
            if !method.streams() {
                self.notices.extend(notices_in(&frame).map(Into::into));
                let warning = ["message", "summary"].map(|member| frame["params"][member].as_str());
                self.warnings.extend(warning.into_iter().flatten().map(Into::into));
            }
            if !is_aside {
                self.heard_at = Duration::from_micros(paired.record.t);
            }
        }
        match (paired.from, &paired.frame) {
            (Side::Client, Frame::Request { .. }) => {
                self.take_request(paired, &frame["params"], thread)
            }
            (Side::Client, Frame::Response { .. }) => {
                if frame["result"]["decision"] == "cancel" {
                    self.canceled_at = self.now;
                    self.take_stop();
                }
                let is_stopping = self.has_reloaded_a_turn_away
                    || matches!(self.last_action(), Some(Action::Interrupt { .. }));
                self.requests.take_answer(paired.at, &frame, is_stopping)
            }
            (Side::Server, Frame::Response { outcome, .. }) => {
                self.take_response(paired, &frame, outcome.is_ok())
            }
            (Side::Server, Frame::Request { .. }) => {
                self.requests.take_request(&frame, thread, self.is_foreign(thread))
            }
            (Side::Server, _) if method == Method::Resolved => {
                self.requests.resolve(&frame["params"]["requestId"])
            }
            (Side::Server, _) if !thread.is_empty() => {
                self.take_notification(method, &frame["params"], thread)
            }
            _ => {}
        }
    }

    fn take_request(&mut self, paired: &PairedFrame<'_>, params: &Value, thread: &str) {
        let method = paired.method();
        self.has_asked_for_history |= matches!(method.role(), Role::Resume | Role::Read);
        if method == Method::QueueDelete {
            self.withdrawn.push(text(&params["queuedSubmissionId"]));
        }
        if method == Method::ThreadRead && self.broken_at > 0 {
            self.reads.insert(paired.at, thread.into());
        }
        if method == Method::ThreadList && params["archived"] != true {
            self.lists.insert(paired.at, params["cursor"].is_null());
        }
        if method == Method::TurnInterrupt {
            self.stops.push(paired.at);
            self.take_stop();
        }
        if method == Method::ThreadResume {
            self.resumes.push(paired.at);
        }
        for offered in params["dynamicTools"].as_array().into_iter().flatten() {
            // A namespace has tools in it.
            let tools = offered["tools"].as_array().into_iter().flatten().chain([offered]);
            self.own_tools.extend(tools.map(|tool| tool["name"].clone()));
        }
        if !is_followed(method) {
            return;
        }
        let mut silence = Duration::from_micros(paired.record.t).saturating_sub(self.heard_at);
        if self.requests.has_open_card(&self.family(thread)) {
            silence = Duration::ZERO;
        }
        self.sent.insert(paired.at, SentRequest::new(paired, params, self.now, silence));
    }

    fn take_response(&mut self, paired: &PairedFrame<'_>, frame: &Value, is_result: bool) {
        let request = paired.request.as_ref();
        if let Some(sent) = request.and_then(|request| self.sent.get_mut(&request.at)) {
            sent.take_response(frame, is_result);
        }
        if let Some(request) = request
            && is_result
        {
            self.take_thread_result(request.at, &frame["result"]);
        }
        match request.and_then(|request| self.reads.remove(&request.at)) {
            Some(thread) if is_result => _ = self.unreadable.remove(&thread),
            Some(thread) => _ = self.unreadable.insert(thread),
            None => {}
        }
        if paired.method() == Method::ThreadStart && is_result {
            let id = thread_of(frame).unwrap_or_default();
            let thread = self.threads.entry(id.into()).or_default();
            thread.is_ephemeral = frame["result"]["thread"]["ephemeral"] == true;
        }
    }

    fn take_notification(&mut self, method: Method, params: &Value, id: &str) {
        for child in children_of(&params["item"]) {
            self.declare_child(id, child);
        }
        if let Some(parent) = params["thread"]["parentThreadId"].as_str() {
            self.declare_child(parent, id);
        }
        if matches!(method, Method::TurnCompleted | Method::Error)
            && let Some(root) = self.lineage(id).skip(1).last().map(str::to_owned)
        {
            self.threads.entry(root).or_default().false_end_rule = Some(Rule::KID_3);
        }
        self.threads.entry(id.into()).or_default().take_notification(method, params, self.now);

        let is_turn_end = method == Method::TurnCompleted;
        if is_turn_end && thread::turn_id(params).is_some() {
            self.requests.end_turn(id, true);
        }
        if (is_turn_end && params["turn"]["status"] != "completed") || params["willRetry"] == false
        {
            self.setbacks.push(self.now);
        }
    }

    /// The first to declare a thread is its parent. No root is anybody's child.
    fn declare_child(&mut self, parent: &str, child: &str) {
        let opens_it = |one: &UserAction| matches!(&one.action, Action::Open { thread, .. } if thread == child);
        let is_root =
            self.actions.iter().any(opens_it) || self.inputs().any(|sent| sent.thread == child);
        if !is_root && self.lineage(parent).all(|ancestor| ancestor != child) {
            self.threads.entry(child.into()).or_default().parent.get_or_insert(parent.into());
        }
    }
}

/// The questions.
impl SessionModel {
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

    pub fn inputs(&self) -> impl DoubleEndedIterator<Item = &SentRequest> {
        self.sent.values().filter(|sent| sent.is_input())
    }

    /// Whether the client has taken this input out of the queue, and so may send it another way.
    pub fn is_withdrawn(&self, input: &SentRequest) -> bool {
        input.submission.as_ref().is_some_and(|id| self.withdrawn.contains(id))
    }

    pub fn resumes<'a>(
        &'a self,
        thread: &'a str,
    ) -> impl DoubleEndedIterator<Item = &'a SentRequest> {
        let resumes = self.resumes.iter().filter_map(|record| self.sent.get(record));
        resumes.filter(move |sent| sent.thread == thread)
    }

    pub fn is_running(&self, thread: &str) -> bool {
        self.threads.get(thread).is_some_and(Thread::is_running)
    }

    /// Whether a thread cannot be the client's. One that nobody has declared may be the child of a
    /// turn that is running, or of one that the client has missed.
    fn is_foreign(&self, thread: &str) -> bool {
        let is_clients = |thread: &str| self.sent.values().any(|sent| sent.thread == thread);
        let is_own = |thread: &str| self.lineage(thread).any(is_clients);
        let has_own_turn = self.threads.keys().any(|one| is_own(one) && self.is_running(one));
        let has_history = self.threads.values().any(|one| one.has_history);
        let may_be_child = has_own_turn || has_history || self.has_asked_for_history;
        self.contract == Contract::App && !thread.is_empty() && !is_own(thread) && !may_be_child
    }

    pub fn is_ephemeral(&self, thread: &str) -> bool {
        self.threads.get(thread).is_some_and(|thread| thread.is_ephemeral)
    }

    /// Whether the app has closed the connection that a thread at rest was on, and not loaded it since.
    pub fn is_unloaded(&self, thread: &str) -> bool {
        let latest = self.sent.values().rfind(|sent| sent.thread == thread);
        let was_closed = |sent: &SentRequest| {
            sent.at > self.broken_at && self.closed_connections.contains(&sent.connection)
        };
        !self.is_running(thread) && latest.is_some_and(was_closed)
    }

    /// Whether the app has ended its own server between turns, as one with a process a turn does.
    pub fn has_ended_its_server(&self) -> bool {
        let acted_at = self.actions.last().map_or(0, |one| one.at);
        let roots = self.chat_threads().into_iter().filter_map(|id| self.threads.get(id));
        let mut turns = roots.flat_map(|thread| &thread.turns);
        let has_ended_since =
            |turn: &Turn| matches!(turn.end, Some(TurnEnd::Heard(_))) && turn.ended_at > acted_at;
        self.closed_at > acted_at.max(self.broken_at) && turns.any(has_ended_since)
    }

    /// Whether a turn of a chat or of its sub-agents has outlasted the last one that the client asked for.
    pub fn has_had_a_later_turn(&self) -> bool {
        let sent_at = self.sent.values().next_back().map_or(0, |sent| sent.at);
        let ends = |id: &str| {
            let turns = self.threads.get(id).into_iter().flat_map(|thread| &thread.turns);
            turns.map(|turn| turn.ended_at)
        };
        self.chat_threads().into_iter().any(|root| {
            let Some(asked_end) = ends(root).find(|at| *at > sent_at) else { return false };
            self.family(root).iter().any(|id| ends(id).any(|at| at > asked_end))
        })
    }

    /// An app's stop may be for its sub-agents too. A recording knows nothing of what follows that.
    pub fn has_stopped_a_child(&self) -> bool {
        let stops = self.stops.iter().filter_map(|record| self.sent.get(record));
        stops.filter(|sent| sent.is_accepted()).any(|sent| self.lineage(&sent.thread).count() > 1)
    }
}

fn is_followed(method: Method) -> bool {
    method.drives() || method == Method::Archive
}

fn notices_in(frame: &Value) -> impl Iterator<Item = &str> {
    const PLACES: [&str; 8] = [
        "/error/message",
        "/params/message",
        "/params/summary",
        "/params/details",
        "/params/error/message",
        "/params/error/additionalDetails",
        "/params/turn/error/message",
        "/params/turn/error/additionalDetails",
    ];
    let turns =
        frame["result"]["thread"]["turns"].as_array().or(frame["result"]["data"].as_array());
    let in_history = turns.into_iter().flatten().map(|turn| &turn["error"]["message"]);
    let live = PLACES.iter().filter_map(|place| frame.pointer(place));
    live.chain(in_history).filter_map(Value::as_str)
}
