//! Follows each client across its connections, for answers that are missing, doubled or misdirected.

use std::collections::{BTreeMap, HashMap, HashSet};

use codex_projection::surface::Direction;
use codex_projection::{Body, Frame, Record, RequestId, Side, surface};
use serde_json::{Value, value::RawValue};

use super::{Remark, Remarks};
use crate::protocol::payload::{PayloadIds, tree};
use crate::protocol::{Exchanges, Method, PairedFrame, Rule};

#[derive(Default)]
pub(super) struct AnswerTracker {
    /// The client of each connection that was announced.
    names: HashMap<u32, String>,
    clients: BTreeMap<String, ClientState>,
}

/// One client, across its connections.
#[derive(Default)]
struct ClientState {
    conn: u32,
    proc: u32,
    /// The latest request of the server under each id.
    asked: HashMap<RequestId, ServerRequest>,
    /// The ids of those that are still open.
    open: HashSet<RequestId>,
    /// For each thread, the ids that the end of its turn closes.
    of_thread: HashMap<String, Vec<RequestId>>,
    /// The servers that have exited, and the turns that a snapshot has shown to be over.
    exited: HashSet<u32>,
    ended: HashSet<String>,
    /// The threads that it has named itself.
    threads: HashSet<String>,
    /// By thread.
    turns: HashMap<String, RunningTurn>,
    /// The line of an `initialize` that no `initialized` has followed.
    handshake: Option<u64>,
    /// Its frames are in the log from the start of this connection.
    is_logged: bool,
    has_server_side: bool,
    has_client_side: bool,
    /// The line of the latest thing that it had the time to act before.
    latest: u64,
    /// The line of the latest gap, or 0. Whatever is missing since an earlier line may have been there.
    gap: u64,
}

struct ServerRequest {
    line: u64,
    conn: u32,
    proc: u32,
    method: String,
    about: Ids,
    /// How many more answers it can take: one for each time that it was sent.
    unanswered: u32,
    answered_at: Option<u64>,
}

/// What a request is about.
#[derive(PartialEq)]
struct Ids {
    thread: Option<String>,
    turn: Option<String>,
    item: Option<String>,
}

struct RunningTurn {
    id: String,
    /// That of its start.
    line: u64,
}

impl AnswerTracker {
    pub fn take(
        &mut self,
        line: u64,
        record: &Record<'_>,
        paired: Option<&PairedFrame<'_>>,
        open: &mut Exchanges,
        out: &mut Remarks,
    ) {
        match &record.body {
            Body::Open { client } => drop(self.names.insert(record.conn, client.clone())),
            Body::Exit { .. } => {
                for client in self.clients.values_mut() {
                    client.exited.insert(record.proc);
                    // It may have gone on to the next process already.
                    if client.proc <= record.proc {
                        client.end_connection(open, out, "the server exited");
                        client.turns.clear();
                    }
                }
                return;
            }
            Body::Frame { .. } | Body::Gap { .. } | Body::Eof => {}
            _ => return,
        }
        let name = self.names.get(&record.conn).map_or("", String::as_str);
        let client = self.clients.entry(name.into()).or_default();
        if client.conn != record.conn {
            client.end_connection(open, out, "the connection was lost");
            client.conn = record.conn;
            client.proc = record.proc;
        }
        // Deltas come too fast for a client to have acted between them.
        if !paired.is_some_and(|paired| paired.method().streams()) {
            client.latest = line;
        }
        if let Some(paired) = paired {
            client.take(line, paired, out);
        }
        if matches!(record.body, Body::Gap { .. }) {
            self.note_gap(line, record.conn);
        }
    }

    /// Something of this connection is missing at `line`.
    pub fn note_gap(&mut self, line: u64, conn: u32) {
        let name = self.names.get(&conn).map_or("", String::as_str);
        self.clients.entry(name.into()).or_default().gap = line;
    }

    pub fn finish(&mut self, open: &mut Exchanges, out: &mut Remarks) {
        for client in self.clients.values_mut() {
            client.end_connection(open, out, "the recording ended");
            for (_, turn) in client.turns.drain() {
                if turn.line > client.gap {
                    let message = format!("the recording ends while turn {} runs", turn.id);
                    out.warn(turn.line, Side::Server, "", message);
                }
            }
        }
    }
}

impl ClientState {
    fn take(&mut self, line: u64, paired: &PairedFrame<'_>, out: &mut Remarks) {
        self.has_server_side |= paired.from == Side::Server;
        self.has_client_side |= paired.from == Side::Client;
        match (paired.from, &paired.frame) {
            (Side::Client, Frame::Request { id, params, .. }) => {
                if paired.method() == Method::Initialize {
                    self.handshake = Some(line);
                    self.is_logged = true;
                }
                self.threads.extend(PayloadIds::of(params).thread().map(str::to_owned));
                if let Some(earlier) = paired.request.as_ref().map(|request| request.at as u64)
                    && earlier > self.gap
                {
                    let message = format!(
                        "the request on line {earlier} has the id {id} too, and is still open"
                    );
                    out.warn(line, Side::Client, "/id", message);
                }
            }
            (Side::Client, Frame::Notification { .. }) => self.handshake = None,
            (Side::Client, Frame::Response { id, .. }) => {
                self.answered(line, paired.record.proc, id, out)
            }
            (_, Frame::Request { id, method, params }) => {
                self.asked(line, paired.record.proc, id, method, params)
            }
            (_, Frame::Notification { .. }) if paired.method().streams() => {}
            (_, Frame::Notification { params, .. }) => self.notified(line, paired.method(), params),
            (_, Frame::Response { id, outcome }) => {
                if paired.request.is_none() && self.is_logged && self.gap == 0 {
                    let message = format!("no request with the id {id} is open");
                    out.warn(line, Side::Server, "/id", message);
                }
                self.responded(outcome.as_ref().ok().copied());
            }
        }
    }

    fn responded(&mut self, result: Option<&RawValue>) {
        // A snapshot can show that a request of an earlier connection has died with its turn.
        if let Some(result) = result
            && !self.asked.is_empty()
        {
            let thread = &tree(result)["thread"];
            let turns = thread["turns"].as_array().into_iter().flatten();
            let over = turns.filter(|turn| turn["status"] != "inProgress");
            self.ended.extend(over.filter_map(|turn| turn["id"].as_str()).map(str::to_owned));
            let thread = thread["id"].as_str().unwrap_or_default();
            if self.turns.get(thread).is_some_and(|turn| self.ended.contains(&turn.id)) {
                self.turns.remove(thread);
            }
        }
    }

    fn asked(&mut self, line: u64, proc: u32, id: &RequestId, method: &str, params: &RawValue) {
        let about = PayloadIds::of(params);
        let about = Ids {
            thread: about.thread().map(str::to_owned),
            turn: about.turn().map(str::to_owned),
            item: about.item().map(str::to_owned),
        };
        if let Some(thread) = &about.thread {
            self.of_thread.entry(thread.clone()).or_default().push(id.clone());
        }
        let fresh = ServerRequest {
            line,
            conn: self.conn,
            proc,
            method: method.into(),
            about,
            unanswered: 1,
            answered_at: None,
        };
        self.open.insert(id.clone());
        match self.asked.get_mut(id) {
            // APR-5.
            Some(request)
                if (request.conn, &request.method, &request.about)
                    == (fresh.conn, &fresh.method, &fresh.about) =>
            {
                request.unanswered += 1
            }
            _ => drop(self.asked.insert(id.clone(), fresh)),
        }
    }

    fn notified(&mut self, line: u64, method: Method, params: &RawValue) {
        match (method, &PayloadIds::of(params)) {
            (Method::Resolved, _) => {
                self.open.remove(&RequestId::from(&tree(params)["requestId"]));
            }
            (Method::TurnStarted, about) => {
                let thread = about.thread().unwrap_or_default();
                let turn = about.turn().unwrap_or_default();
                self.turns.insert(thread.into(), RunningTurn { id: turn.into(), line });
            }
            (Method::TurnCompleted, about) => {
                let thread = about.thread().unwrap_or_default();
                self.turns.remove(thread);
                for id in self.of_thread.remove(thread).into_iter().flatten() {
                    if self.asked[&id].about.thread.as_deref() == Some(thread) {
                        self.open.remove(&id);
                    }
                }
            }
            _ => {}
        }
    }

    fn answered(&mut self, line: u64, proc: u32, id: &RequestId, out: &mut Remarks) {
        let error = |rule, message| Remark::error(line, Side::Client, Some(rule), "/id", message);
        let twin = retyped(id).filter(|twin| self.open.contains(twin) && !self.open.contains(id));
        match (twin, self.asked.get_mut(id)) {
            (Some(twin), _) => {
                let ids = format!("the answer has the id {id}, and its request has {twin}");
                out.push(error(Rule::APR_7, format!("{ids}, so codex ignores it")))
            }
            // It may have been asked again in the gap.
            (_, Some(request)) if request.line < self.gap => drop(self.open.remove(id)),
            (_, Some(request)) if request.conn != self.conn => {
                let is_dead = request.proc != proc
                    || self.exited.contains(&proc)
                    || request.about.turn.as_ref().is_some_and(|turn| self.ended.contains(turn));
                let why = if is_dead {
                    "died with its server"
                } else {
                    "came on an earlier connection, and was not sent again"
                };
                let message =
                    format!("it answers the request on line {}, which {why}", request.line);
                out.push(error(Rule::APR_6, message).only_a_warning_if(!is_dead));
            }
            (_, Some(ServerRequest { unanswered: 0, answered_at: Some(first), method, .. })) => out
                .push(error(
                    Rule::APR_7,
                    format!("{method} is answered twice; the first answer is on line {first}"),
                )),
            (_, Some(request)) => {
                request.unanswered = request.unanswered.saturating_sub(1);
                request.answered_at = request.answered_at.or(Some(line));
                self.open.remove(id);
            }
            // A log of the client's side alone has no requests.
            (_, None) if !self.has_server_side || self.gap > 0 => {}
            (_, None) => {
                let message = format!("it answers the id {id}, under which nothing was asked");
                out.push(error(Rule::APR_7, message).only_a_warning_if(!self.is_logged))
            }
        }
    }

    fn end_connection(&mut self, open: &mut Exchanges, out: &mut Remarks, how: &str) {
        for id in self.open.drain() {
            let request = &self.asked[&id];
            if request.line < self.gap || !self.has_client_side {
                continue;
            }
            let Ids { thread, turn, .. } = &request.about;
            // A person may take any time, but only while there is a turn to decide about.
            let is_for_a_person = surface::is_wired(Direction::ServerRequest, &request.method);
            let running = thread.as_ref().and_then(|thread| self.turns.get(thread));
            let may_wait = is_for_a_person
                && turn.as_ref().zip(running).is_none_or(|(turn, running)| *turn == running.id);
            let is_foreign = thread.as_ref().is_some_and(|thread| !self.threads.contains(thread));
            let is_excused =
                may_wait || is_foreign || !self.is_logged || self.latest == request.line;
            let rule = if is_for_a_person { Rule::APR_7 } else { Rule::UNK_2 };
            let message = format!("{} with the id {id} had no answer when {how}", request.method);
            out.push(
                Remark::error(request.line, Side::Client, Some(rule), "/id", message)
                    .only_a_warning_if(is_excused),
            );
        }
        let calls =
            open.0.extract_if(|(conn, from, _), _| (*conn, *from) == (self.conn, Side::Client));
        for ((.., id), call) in calls {
            if !self.has_server_side || (call.at as u64) < self.gap {
                continue;
            }
            let message = format!("{} with the id {id} had no response when {how}", call.method);
            out.warn(call.at as u64, Side::Server, "/id", message);
        }
        if let Some(line) = self.handshake.take().filter(|line| *line > self.gap) {
            out.warn(line, Side::Client, "", "no `initialized` follows `initialize`".into());
        }
        self.is_logged = false;
    }
}

/// The id that differs from this one in its JSON type alone, as `"0"` does from `0`.
fn retyped(id: &RequestId) -> Option<RequestId> {
    let other = match serde_json::json!(id) {
        Value::String(text) => text.parse().ok().filter(|other: &Value| !other.is_string())?,
        other => other.to_string().into(),
    };
    Some(RequestId::from(&other))
}
