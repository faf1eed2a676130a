//! Makes records of frames that have their order and their senders.

use std::collections::{BTreeSet, HashMap};

use codex_projection::recording::mask::{MASK, Masker};
use codex_projection::recording::rewrite::{Kind, Token};
use codex_projection::{Body, Frame, Header, Record, Recording, Side};

use super::broken_frame::Damage;
use super::codex_version::VersionGuess;
use super::time::Time;
use super::{EntryKind, LogEntry};
use crate::platform::secrets;
use crate::protocol::Method;
use crate::protocol::clients::free_client_name;

/// One run of the tool, or the whole log if it names none.
struct ToolRun {
    client: String,
    conn: u32,
    /// The index of its last entry.
    last: usize,
    /// Whether this connection has had `initialize`, and whether it has had its result.
    has_initialize: bool,
    has_result: bool,
}

pub(super) fn assemble(entries: Vec<(LogEntry, Side)>) -> Recording {
    let clock = Clock::of(&entries);
    let mut assembler = Assembler::default();
    for (at, (entry, _)) in entries.iter().enumerate() {
        assembler.last_of_run.insert(entry.context.run.clone(), at);
    }
    for (at, (entry, from)) in entries.into_iter().enumerate() {
        assembler.output.advance_to(clock.since_first(entry.context.timestamp).unwrap_or(0));
        assembler.take(at, entry, from);
    }
    let mut header = Header::new("import");
    if let Some(Time::Absolute(micros)) = clock.first {
        header.started_at_ms = Some(micros / 1000);
    }
    header.codex = assembler.codex.or(assembler.version_guess.version());
    Recording { header, records: assembler.output.records }
}

/// Turns the log's times into those of a recording.
struct Clock {
    first: Option<Time>,
    /// Relative times are in seconds if any has a fraction, and else in milliseconds.
    micros_in_unit: f64,
}

impl Clock {
    fn of(entries: &[(LogEntry, Side)]) -> Self {
        let mut times = entries.iter().filter_map(|(entry, _)| entry.context.timestamp);
        let first = times.clone().next();
        let has_fraction =
            times.any(|time| matches!(time, Time::Relative(time) if time.fract() != 0.0));
        Self { first, micros_in_unit: if has_fraction { 1e6 } else { 1e3 } }
    }

    /// In microseconds.
    fn since_first(&self, time: Option<Time>) -> Option<u64> {
        match (self.first?, time?) {
            (Time::Absolute(first), Time::Absolute(own)) => {
                u64::try_from(own - first / 1000 * 1000).ok()
            }
            (Time::Relative(first), Time::Relative(own)) => {
                Some(((own - first) * self.micros_in_unit).round() as u64)
            }
            _ => None,
        }
    }
}

#[derive(Default)]
struct Assembler {
    output: Output,
    /// The runs that have begun and have not been closed, by name.
    runs: HashMap<String, ToolRun>,
    /// The index of each run's last entry.
    last_of_run: HashMap<String, usize>,
    connections: u32,
    /// The version in the first result of `initialize`.
    codex: Option<String>,
    version_guess: VersionGuess,
}

impl Assembler {
    fn take(&mut self, at: usize, entry: LogEntry, from: Side) {
        if entry.kind == EntryKind::Stderr {
            return self.output.push(0, Body::Stderr(entry.bytes.into()));
        }
        // That an excerpt has no start is no gap in it.
        if self.connections == 0 && entry.is_gap() && entry.bytes.is_empty() {
            return;
        }
        let frame = Frame::parse(&entry.bytes).ok();
        let is_handshake = if from == Side::Client {
            frame.as_ref().and_then(Frame::method) == Some(Method::Initialize.name())
        } else {
            let version = frame.as_ref().and_then(Frame::codex_version);
            self.codex = self.codex.take().or(version.clone());
            version.is_some()
        };
        if self.codex.is_none() {
            self.version_guess.take(from, &entry.bytes);
        }
        if !self.runs.contains_key(&entry.context.run) {
            self.begin_run(at, &entry.context.run);
        }
        let conn = self.connection_of(&entry.context.run, from, is_handshake);
        self.output.push(conn, body(entry, from));
    }

    /// Runs that overlap are clients of their own. One that follows another is the same client.
    fn begin_run(&mut self, at: usize, name: &str) {
        let ended = self.runs.extract_if(|_, run| run.last < at);
        for conn in BTreeSet::from_iter(ended.map(|(_, run)| run.conn)) {
            self.output.push(conn, Body::Close);
        }
        let client = free_client_name(|client| self.runs.values().any(|run| run.client == client));
        let last = self.last_of_run[name];
        let run = ToolRun { client, conn: 0, last, has_initialize: false, has_result: false };
        self.runs.insert(name.into(), run);
    }

    /// The connection that a run's next frame is on. Each handshake opens a new one.
    fn connection_of(&mut self, run: &str, from: Side, is_handshake: bool) -> u32 {
        let run = self.runs.get_mut(run).expect("the run has begun");
        let is_awaited_result = from == Side::Server && run.has_initialize && !run.has_result;
        let reconnects = is_handshake && !is_awaited_result;
        // Nothing in a log says whether the server lived, so only the drop is recorded (TURN-4).
        if reconnects && run.conn > 0 {
            self.output.push(run.conn, Body::Close);
        }
        if reconnects || run.conn == 0 {
            self.connections += 1;
            run.conn = self.connections;
            run.has_initialize = false;
            run.has_result = false;
            self.output.push(run.conn, Body::Open { client: run.client.clone() });
        }
        run.has_initialize |= is_handshake && from == Side::Client;
        run.has_result |= is_handshake && from == Side::Server;
        run.conn
    }
}

/// The records so far, masked.
#[derive(Default)]
struct Output {
    records: Vec<Record<'static>>,
    masker: Masker,
    t: u64,
}

impl Output {
    /// A recording's time never goes back, whatever the log's does.
    fn advance_to(&mut self, t: u64) {
        self.t = self.t.max(t);
    }

    fn push(&mut self, conn: u32, body: Body<'static>) {
        let mut record = Record { t: self.t, proc: 1, conn, body };
        self.masker.mask(&mut record);
        record.rewrite(without_inherited);
        self.records.push(record);
    }
}

fn body(entry: LogEntry, from: Side) -> Body<'static> {
    // A client that builds its JSON by hand can forget a brace. Codex cannot.
    let lacks_brace = || {
        let bytes = &entry.bytes[..];
        bytes.ends_with(b"}") && Frame::parse(&[bytes, b"}"].concat()).is_ok()
    };
    match entry.kind {
        EntryKind::Gap(Damage::Cut) if from == Side::Client && lacks_brace() => {
            Body::frame(from, entry.bytes)
        }
        EntryKind::Gap(_) => Body::Gap { from, length: 0 },
        _ => Body::frame(from, entry.bytes),
    }
}

/// The text of a token, if the value of an inherited variable with a secret's name has to be masked in it.
fn without_inherited(token: Token<'_>) -> Option<String> {
    // A password can be a word that the protocol has too.
    let is_word = token.text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'/');
    let is_structure =
        token.kind == Kind::Key || ["method", "type", "status"].contains(&token.key());
    if token.kind == Kind::Number || (is_word && is_structure) {
        return None;
    }
    let mut masked: Option<String> = None;
    for range in secrets::find_inherited(token.text).into_iter().rev() {
        masked.get_or_insert_with(|| token.text.into()).replace_range(range, MASK);
    }
    masked
}
