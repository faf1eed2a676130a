//! Makes records of frames that have their order and their senders.

use std::collections::HashMap;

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
    /// The sides that have had their half of the handshake on this connection.
    greeted: [bool; 2],
}

pub(super) fn assemble(entries: Vec<(LogEntry, Side)>) -> Recording {
    let mut header = Header::new("import");
    let first = entries.iter().find_map(|(entry, _)| entry.context.timestamp);
    let has_fraction = |(entry, _): &(LogEntry, Side)| matches!(entry.context.timestamp, Some(Time::Relative(time)) if time.fract() != 0.0);
    let micros_in_unit = if entries.iter().any(has_fraction) { 1e6 } else { 1e3 };
    if let Some(Time::Absolute(micros)) = first {
        header.started_at_ms = Some(micros / 1000);
    }
    let since_first = |timestamp| match (first?, timestamp?) {
        (Time::Absolute(first), Time::Absolute(own)) => {
            u64::try_from(own - first / 1000 * 1000).ok()
        }
        (Time::Relative(first), Time::Relative(own)) => {
            Some(((own - first) * micros_in_unit).round() as u64)
        }
        _ => None,
    };
    let lasts: HashMap<_, _> = entries
        .iter()
        .enumerate()
        .map(|(at, (entry, _))| (entry.context.run.clone(), at))
        .collect();

    let (mut runs, mut records) = (HashMap::<String, ToolRun>::new(), Vec::new());
    let (mut masker, mut t, mut conns) = (Masker::default(), 0, 0);
    let mut version_guess = VersionGuess::default();
    for (at, (entry, from)) in entries.into_iter().enumerate() {
        t = since_first(entry.context.timestamp).unwrap_or(0).max(t);
        let mut push = |conn, body| {
            let mut record = Record { t, proc: 1, conn, body };
            masker.mask(&mut record);
            record.rewrite(without_inherited);
            records.push(record);
        };
        if entry.kind == EntryKind::Stderr {
            push(0, Body::Stderr(entry.bytes.into()));
            continue;
        }
        // That an excerpt has no start is no gap in it.
        if conns == 0 && entry.is_gap() && entry.bytes.is_empty() {
            continue;
        }
        let frame = Frame::parse(&entry.bytes).ok();
        let version =
            frame.as_ref().filter(|_| from == Side::Server).and_then(Frame::codex_version);
        let is_handshake = version.is_some()
            || (from == Side::Client
                && frame.as_ref().and_then(Frame::method) == Some(Method::Initialize.name()));
        header.codex = header.codex.or(version);
        if header.codex.is_none() {
            version_guess.take(from, &entry.bytes);
        }

        if !runs.contains_key(&entry.context.run) {
            // Runs that overlap are clients of their own. One that follows another is the same client.
            runs.extract_if(|_, run| run.last < at)
                .map(|(_, run)| run.conn)
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .for_each(|conn| push(conn, Body::Close));
            let client = free_client_name(|name| runs.values().any(|run| run.client == name));
            runs.insert(
                entry.context.run.clone(),
                ToolRun { client, conn: 0, last: lasts[&entry.context.run], greeted: [false; 2] },
            );
        }
        let Some(run) = runs.get_mut(&entry.context.run) else { continue };
        // Nothing in a log says whether the server lived, so only the drop is recorded (TURN-4).
        let is_again = is_handshake && (from == Side::Client || run.greeted[1] || !run.greeted[0]);
        if is_again && run.conn > 0 {
            push(run.conn, Body::Close);
        }
        if is_again || run.conn == 0 {
            conns += 1;
            (run.conn, run.greeted) = (conns, [false; 2]);
            push(conns, Body::Open { client: run.client.clone() });
        }
        run.greeted[usize::from(from == Side::Server)] |= is_handshake;
        push(run.conn, body(entry, from));
    }
    header.codex = header.codex.or(version_guess.version());
    Recording { header, records }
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
