//! Pairs requests with their answers, and finds those that are missing, doubled or misdirected.

use std::collections::{BTreeMap, HashMap, HashSet};

use codex_projection::{
    Body, Frame, Record, RequestId, Side,
    surface::{self, Direction},
};
use serde_json::{Value, value::RawValue};

use super::{Finding, Findings};
use crate::payload::{About, is_delta, tree};

#[derive(Default)]
pub(super) struct Conduct {
    /// The client of each connection that was announced.
    names: HashMap<u32, String>,
    clients: BTreeMap<String, Client>,
}

/// One client, across its connections.
#[derive(Default)]
struct Client {
    conn: u32,
    /// The latest request of the server under each id.
    asked: HashMap<RequestId, Ask>,
    /// The ids of those that are still open.
    open: HashSet<RequestId>,
    /// For each thread, the ids that the end of its turn closes.
    of_thread: HashMap<String, Vec<RequestId>>,
    /// The servers that have exited, and the turns that a snapshot has shown to be over.
    exited: HashSet<u32>,
    ended: HashSet<String>,
    /// Its own open requests: each one's line and method.
    calls: HashMap<RequestId, (u64, String)>,
    /// The threads that it has named itself.
    threads: HashSet<String>,
    /// For each thread, the turn that runs and the line of its start.
    turns: HashMap<String, (String, u64)>,
    /// The line of an `initialize` that no `initialized` has followed.
    handshake: Option<u64>,
    /// Its frames are in the log from the start of this connection.
    is_logged: bool,
    has_server_side: bool,
    /// The line of the latest thing that it had the time to act before.
    latest: u64,
}

struct Ask {
    line: u64,
    conn: u32,
    proc: u32,
    method: String,
    /// Its thread, turn and item.
    about: [Option<String>; 3],
    /// How many more answers it can take: one for each time that it was sent.
    unanswered: u32,
    answered_at: Option<u64>,
}

impl Conduct {
    pub fn take(
        &mut self,
        line: u64,
        record: &Record<'_>,
        frame: Option<&(Side, Frame<'_>)>,
        out: &mut Findings,
    ) {
        match &record.body {
            Body::Open { client } => drop(self.names.insert(record.conn, client.clone())),
            Body::Exit { .. } => {
                for client in self.clients.values_mut() {
                    client.end_connection(out, "the server exited");
                    client.exited.insert(record.proc);
                    client.turns.clear();
                }
                return;
            }
            Body::Frame { .. } | Body::Eof => {}
            _ => return,
        }
        let name = self.names.get(&record.conn).map_or("", String::as_str);
        if !self.clients.contains_key(name) {
            self.clients.insert(name.into(), Client::default());
        }
        let Some(client) = self.clients.get_mut(name) else { return };
        if client.conn != record.conn {
            client.end_connection(out, "the connection was lost");
            client.conn = record.conn;
        }
        // Deltas come too fast for a client to have acted between them.
        if !frame.and_then(|(_, frame)| frame.method()).is_some_and(is_delta) {
            client.latest = line;
        }
        client.has_server_side |= matches!(frame, Some((Side::Server, _)));
        match frame {
            Some((Side::Client, Frame::Request { id, method, params })) => {
                client.called(line, id, method, params, out)
            }
            Some((Side::Client, Frame::Notification { .. })) => client.handshake = None,
            Some((Side::Client, Frame::Response { id, .. })) => {
                client.answered(line, record.proc, id, out)
            }
            Some((Side::Server, Frame::Request { id, method, params })) => {
                client.asked(line, record.proc, id, method, params)
            }
            Some((Side::Server, Frame::Notification { method, params })) if !is_delta(method) => {
                client.notified(line, method, params)
            }
            Some((Side::Server, Frame::Response { id, outcome })) => {
                client.responded(line, id, outcome.as_ref().ok().copied(), out)
            }
            _ => {}
        }
    }

    pub fn finish(&mut self, out: &mut Findings) {
        for client in self.clients.values_mut() {
            client.end_connection(out, "the recording ended");
            for (_, (turn, line)) in client.turns.drain() {
                out.push(warning(
                    line,
                    Side::Server,
                    None,
                    "",
                    format!("the recording ends while turn {turn} runs"),
                ));
            }
        }
    }
}

impl Client {
    fn called(
        &mut self,
        line: u64,
        id: &RequestId,
        method: &str,
        params: &RawValue,
        out: &mut Findings,
    ) {
        if method == "initialize" {
            (self.handshake, self.is_logged) = (Some(line), true);
        }
        self.threads.extend(About::of(params).thread().map(str::to_owned));
        if let Some((earlier, _)) = self.calls.insert(id.clone(), (line, method.into())) {
            let message =
                format!("the request on line {earlier} has the id {id} too, and is still open");
            out.push(warning(line, Side::Client, None, "/id", message));
        }
    }

    fn responded(
        &mut self,
        line: u64,
        id: &RequestId,
        result: Option<&RawValue>,
        out: &mut Findings,
    ) {
        if self.calls.remove(id).is_none() && self.is_logged {
            out.push(warning(
                line,
                Side::Server,
                None,
                "/id",
                format!("no request with the id {id} is open"),
            ));
        }
        // A snapshot can show that a request of an earlier connection has died with its turn.
        if let Some(result) = result.filter(|_| !self.asked.is_empty()) {
            let thread = &tree(result)["thread"];
            let turns = thread["turns"].as_array().into_iter().flatten();
            let over = turns.filter(|turn| turn["status"] != "inProgress");
            self.ended.extend(over.filter_map(|turn| turn["id"].as_str()).map(str::to_owned));
            let thread = thread["id"].as_str().unwrap_or_default();
            if self.turns.get(thread).is_some_and(|(turn, _)| self.ended.contains(turn)) {
                self.turns.remove(thread);
            }
        }
    }

    fn asked(&mut self, line: u64, proc: u32, id: &RequestId, method: &str, params: &RawValue) {
        let about = About::of(params);
        let about = [about.thread(), about.turn(), about.item()].map(|id| id.map(str::to_owned));
        if let Some(thread) = &about[0] {
            self.of_thread.entry(thread.clone()).or_default().push(id.clone());
        }
        let fresh = Ask {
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
            Some(ask)
                if (ask.conn, &ask.method, &ask.about)
                    == (fresh.conn, &fresh.method, &fresh.about) =>
            {
                ask.unanswered += 1
            }
            _ => drop(self.asked.insert(id.clone(), fresh)),
        }
    }

    fn notified(&mut self, line: u64, method: &str, params: &RawValue) {
        match (method, &About::of(params)) {
            ("serverRequest/resolved", _) => {
                self.open.remove(&RequestId::from(&tree(params)["requestId"]));
            }
            ("turn/started", about) => {
                let (thread, turn) =
                    (about.thread().unwrap_or_default(), about.turn().unwrap_or_default());
                self.turns.insert(thread.into(), (turn.into(), line));
            }
            ("turn/completed", about) => {
                let thread = about.thread().unwrap_or_default();
                self.turns.remove(thread);
                for id in self.of_thread.remove(thread).into_iter().flatten() {
                    if self.asked[&id].about[0].as_deref() == Some(thread) {
                        self.open.remove(&id);
                    }
                }
            }
            _ => {}
        }
    }

    fn answered(&mut self, line: u64, proc: u32, id: &RequestId, out: &mut Findings) {
        let error = |rule, message| Finding::error(line, Side::Client, Some(rule), "/id", message);
        let twin = retyped(id).filter(|twin| self.open.contains(twin) && !self.open.contains(id));
        match (twin, self.asked.get_mut(id)) {
            (Some(twin), _) => out.push(error(
                "APR-7",
                format!(
                    "the answer has the id {id}, and its request has {twin}, so codex ignores it"
                ),
            )),
            (_, Some(ask)) if ask.conn != self.conn => {
                let is_dead = ask.proc != proc
                    || self.exited.contains(&proc)
                    || ask.about[1].as_ref().is_some_and(|turn| self.ended.contains(turn));
                let why = if is_dead {
                    "died with its server"
                } else {
                    "came on an earlier connection, and was not sent again"
                };
                let message = format!("it answers the request on line {}, which {why}", ask.line);
                out.push(error("APR-6", message).only_a_warning_if(!is_dead));
            }
            (_, Some(Ask { unanswered: 0, answered_at: Some(first), method, .. })) => {
                out.push(error(
                    "APR-7",
                    format!("{method} is answered twice; the first answer is on line {first}"),
                ))
            }
            (_, Some(ask)) => {
                (ask.unanswered, ask.answered_at) =
                    (ask.unanswered.saturating_sub(1), ask.answered_at.or(Some(line)));
                self.open.remove(id);
            }
            // A log of the client's side alone has no requests.
            (_, None) if !self.has_server_side => {}
            (_, None) => {
                let message = format!("it answers the id {id}, under which nothing was asked");
                out.push(error("APR-7", message).only_a_warning_if(!self.is_logged))
            }
        }
    }

    fn end_connection(&mut self, out: &mut Findings, how: &str) {
        for id in self.open.drain() {
            let ask = &self.asked[&id];
            let [thread, turn, _] = &ask.about;
            // A person may take any time, but only while there is a turn to decide about.
            let is_for_a_person = surface::is_wired(Direction::ServerRequest, &ask.method);
            let running = thread.as_ref().and_then(|thread| self.turns.get(thread));
            let may_wait = is_for_a_person
                && turn.as_ref().zip(running).is_none_or(|(turn, (running, _))| turn == running);
            let is_foreign = thread.as_ref().is_some_and(|thread| !self.threads.contains(thread));
            let is_excused = may_wait || is_foreign || !self.is_logged || self.latest == ask.line;
            let (rule, message) = (
                if is_for_a_person { "APR-7" } else { "UNK-2" },
                format!("{} with the id {id} had no answer when {how}", ask.method),
            );
            out.push(
                Finding::error(ask.line, Side::Client, Some(rule), "/id", message)
                    .only_a_warning_if(is_excused),
            );
        }
        for (id, (line, method)) in self.calls.drain().filter(|_| self.has_server_side) {
            out.push(warning(
                line,
                Side::Server,
                None,
                "/id",
                format!("{method} with the id {id} had no response when {how}"),
            ));
        }
        if let Some(line) = self.handshake.take() {
            out.push(warning(
                line,
                Side::Client,
                None,
                "",
                "no `initialized` follows `initialize`".into(),
            ));
        }
        self.is_logged = false;
    }
}

fn warning(
    line: u64,
    side: Side,
    rule: Option<&'static str>,
    pointer: &str,
    message: String,
) -> Finding {
    Finding::error(line, side, rule, pointer, message).only_a_warning_if(true)
}

/// The id that differs from this one in its JSON type alone, as `"0"` does from `0`.
fn retyped(id: &RequestId) -> Option<RequestId> {
    let other = match serde_json::json!(id) {
        Value::String(text) => text.parse().ok().filter(|other: &Value| !other.is_string())?,
        other => other.to_string().into(),
    };
    Some(RequestId::from(&other))
}
