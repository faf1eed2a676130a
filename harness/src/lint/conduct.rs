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
    /// Its own open requests: each one's line and method.
    calls: HashMap<RequestId, (u64, String)>,
    /// The threads that it has named itself.
    threads: HashSet<String>,
    /// The turns that run, each with its thread and the line of its start.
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
    is_dead: bool,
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
                    let of_process =
                        client.asked.values_mut().filter(|ask| ask.proc == record.proc);
                    of_process.for_each(|ask| ask.is_dead = true);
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
        client.latest = line;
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
            for (turn, (_, line)) in client.turns.drain() {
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
        if let Some(result) =
            result.filter(|_| self.asked.values().any(|ask| ask.conn != self.conn && !ask.is_dead))
        {
            for turn in tree(result)["thread"]["turns"].as_array().into_iter().flatten() {
                if let Some(id) = turn["id"].as_str().filter(|_| turn["status"] != "inProgress") {
                    self.turns.remove(id);
                    let earlier = self.asked.values_mut().filter(|ask| ask.conn != self.conn);
                    earlier.for_each(|ask| ask.is_dead |= ask.about[1].as_deref() == Some(id));
                }
            }
        }
    }

    fn asked(&mut self, line: u64, proc: u32, id: &RequestId, method: &str, params: &RawValue) {
        let about = About::of(params);
        let about = [about.thread(), about.turn(), about.item()].map(|id| id.map(str::to_owned));
        let fresh = Ask {
            line,
            conn: self.conn,
            proc,
            method: method.into(),
            about,
            unanswered: 1,
            answered_at: None,
            is_dead: false,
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
                self.turns.retain(|_, (other, _)| other != thread);
                self.turns.insert(turn.into(), (thread.into(), line));
            }
            ("turn/completed", about) => {
                self.turns.retain(|_, (thread, _)| Some(&**thread) != about.thread());
                self.open.retain(|id| {
                    self.asked[id].about[0].is_none()
                        || self.asked[id].about[0].as_deref() != about.thread()
                });
            }
            _ => {}
        }
    }

    fn answered(&mut self, line: u64, proc: u32, id: &RequestId, out: &mut Findings) {
        let error = |rule, message| Finding::error(line, Side::Client, Some(rule), "/id", message);
        let twin = self.open.iter().find(|open| is_mistyped(open, id) && !self.open.contains(id));
        match (twin, self.asked.get_mut(id)) {
            (Some(twin), _) => out.push(error(
                "APR-7",
                format!(
                    "the answer has the id {id}, and its request has {twin}, so codex ignores it"
                ),
            )),
            (_, Some(ask)) if ask.conn != self.conn => {
                let is_dead = ask.is_dead || ask.proc != proc;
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
            let may_wait = is_for_a_person
                && turn
                    .as_ref()
                    .is_none_or(|turn| self.turns.contains_key(turn) || self.turns.is_empty());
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

/// Whether two ids differ in their JSON type alone, as `0` and `"0"` do.
fn is_mistyped(a: &RequestId, b: &RequestId) -> bool {
    let [a, b] = [a, b].map(|id| serde_json::json!(id));
    let is_spelled = |text: &Value, other: &Value| {
        !other.is_string() && text.as_str() == Some(&other.to_string())
    };
    is_spelled(&a, &b) || is_spelled(&b, &a)
}
