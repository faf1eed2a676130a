//! Drops what has the shape of a frame, and is no part of the session. A log's frames come in a few
//! ways, each with its label, and the others of its label say what a doubtful one is.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use codex_projection::{Frame, RequestId};

use super::{EntryKind, Found, LogEntry, Omission, method};
use crate::protocol::Method;
use crate::protocol::payload::{PayloadIds, tree};

/// How the methods of MCP, ACP and LSP start. An adapter or an editor logs those beside codex's.
const OTHERS: [&str; 10] = [
    "tools/",
    "resources/",
    "prompts/",
    "notifications/",
    "session/",
    "terminal/",
    "fs/read_",
    "fs/write_",
    "textDocument/",
    "$/",
];

/// A label with fewer frames is only a repeat if each is next to its twin: codex, too, sends some again.
const FEW: usize = 4;
const NEXT_TO: usize = 2;

pub(super) fn drop_non_frames(found: &mut Found) {
    for reasons in [other_protocols, tool_data, repeats] {
        let mut reasons = reasons(&found.entries).into_iter();
        for entry in std::mem::take(&mut found.entries) {
            match reasons.next().flatten() {
                Some(reason) => found.omit(&entry.context, reason),
                None => found.entries.push(entry),
            }
        }
    }
    // A process id or the like tells connections apart if each has a handshake of its own.
    let mut connections: HashMap<_, bool> = HashMap::new();
    for entry in found.entries.iter().filter(|entry| !entry.is_gap()) {
        *connections.entry(&entry.context.connection).or_default() |=
            !entry.context.connection.is_empty() && entry.method() == Method::Initialize;
    }
    if connections.values().all(|has_handshake| *has_handshake) {
        found
            .entries
            .iter_mut()
            .for_each(|LogEntry { context, .. }| context.run += &context.connection);
    }
    // What is around a gap cannot be read, so it is of the run before it.
    let mut frames = found.entries.iter().filter(|entry| !entry.is_gap());
    let mut run = frames.next().map(|first| first.context.run.clone()).unwrap_or_default();
    for entry in &mut found.entries {
        if entry.is_gap() {
            entry.context.run.clone_from(&run)
        } else {
            run.clone_from(&entry.context.run)
        }
    }
}

fn other_protocols(entries: &[LogEntry]) -> Vec<Option<Omission>> {
    let mut open = HashSet::new();
    let reason = |entry: &LogEntry| {
        // Those protocols need this member, and codex never sends it.
        memchr::memmem::find(&entry.bytes, b"\"jsonrpc\"")?;
        let has_method = |name: &str| {
            OTHERS.iter().any(|start| name.starts_with(start)) && method::direction(name).is_none()
        };
        let is_other = match entry.frame()? {
            Frame::Request { id, method, params } => {
                let is_handshake = Method::of(&method) == Method::Initialize
                    && ["protocolVersion", "processId"]
                        .iter()
                        .any(|key| tree(params).get(key).is_some());
                let is_other = is_handshake || has_method(&method);
                if is_other {
                    open.insert(id);
                }
                is_other
            }
            Frame::Notification { method, .. } => has_method(&method),
            Frame::Response { id, .. } => open.remove(&id),
        };
        if is_other { Some(Omission::OtherProtocol) } else { None }
    };
    entries.iter().map(reason).collect()
}

/// A tool's own data, which happens to have an `id` or a `method`.
fn tool_data(entries: &[LogEntry]) -> Vec<Option<Omission>> {
    let frames: Vec<_> = entries.iter().map(LogEntry::frame).collect();
    let mut asked = HashSet::new();
    for frame in frames.iter().flatten() {
        if let Frame::Request { id, .. } = frame {
            asked.insert(id);
        }
    }
    let mut trusted = HashSet::new();
    for (entry, frame) in entries.iter().zip(&frames) {
        if let Some(frame) = frame
            && (entry.kind == EntryKind::Declared || is_surely_traffic(frame, &asked))
        {
            trusted.insert(entry.channel());
        }
    }
    let reason = |(entry, frame): (&LogEntry, &Option<Frame<'_>>)| {
        let method = frame.as_ref().and_then(Frame::method);
        let is_http = method.is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_uppercase()));
        let is_bare = entry.context.label.is_empty() && frame.is_some();
        match entry.kind {
            EntryKind::Stderr | EntryKind::Gap(_) => None,
            _ if is_http => Some(Omission::Note),
            _ if is_bare || trusted.contains(&entry.channel()) => None,
            EntryKind::Faulty if entry.context.label.is_empty() => Some(Omission::Unreadable),
            EntryKind::Faulty => Some(Omission::Note),
            _ => Some(Omission::Mention),
        }
    };
    entries.iter().zip(&frames).map(reason).collect()
}

/// `asked` has the id of each request in the log.
fn is_surely_traffic(frame: &Frame<'_>, asked: &HashSet<&RequestId>) -> bool {
    let Frame::Response { id, outcome } = frame else {
        let is_method = |name: &str| name.contains('/') || method::direction(name).is_some();
        return frame.method().is_some_and(is_method) && !is_summary(frame);
    };
    if asked.contains(id) {
        return true;
    }
    // Its request can be before the start of an excerpt, or in a gap.
    let Ok(result) = outcome else { return false };
    let ids = PayloadIds::of(result);
    result.get().starts_with('{') && (asked.is_empty() || ids.thread().or(ids.turn()).is_some())
}

/// A client that logs a frame's id and method alone has logged no frame.
fn is_summary(frame: &Frame<'_>) -> bool {
    match frame {
        Frame::Request { params, .. } => params.get() == "null",
        Frame::Notification { method, params } => {
            params.get() == "null"
                && method::fields(method)
                    .is_some_and(|fields| fields.iter().any(|(_, is_needed)| *is_needed))
        }
        Frame::Response { .. } => false,
    }
}

/// All the frames of a label that only says again what others have: a tool can log a frame raw and
/// parsed, and stderr can quote one.
fn repeats(entries: &[LogEntry]) -> Vec<Option<Omission>> {
    let mut channels: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (at, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.is_frame()) {
        channels.entry(entry.channel()).or_default().push(at);
    }
    let mut reasons = vec![None; entries.len()];
    if channels.len() < 2 {
        return reasons;
    }
    let hasher = RandomState::new();
    let fingerprints: Vec<_> = entries.iter().map(|entry| fingerprint(entry, &hasher)).collect();
    let tally = |places: &mut dyn Iterator<Item = usize>| {
        places.fold(HashMap::new(), |mut counts, at| {
            *counts.entry(fingerprints[at]).or_insert(0) += 1;
            counts
        })
    };
    let mut all = tally(&mut (0..entries.len()));
    let mut channels = Vec::from_iter(channels.into_values());
    channels.sort_by_key(|places| (places.len(), usize::MAX - places[0]));
    for places in channels {
        let own = tally(&mut places.iter().copied());
        let is_beside_twin = |at: &usize| {
            let mut near = at.saturating_sub(NEXT_TO)..entries.len().min(at + NEXT_TO + 1);
            entries[*at].kind != EntryKind::Declared
                && near.any(|other| {
                    other != *at
                        && reasons[other].is_none()
                        && fingerprints[other] == fingerprints[*at]
                })
        };

        let is_repeat = own.iter().all(|(fingerprint, count)| all[fingerprint] >= 2 * count)
            && if places.len() < FEW {
                places.iter().all(is_beside_twin)
            } else {
                places.iter().any(|at| is_distinctive(&entries[*at]))
            };
        if is_repeat {
            own.into_iter()
                .for_each(|(fingerprint, count)| *all.entry(fingerprint).or_default() -= count);
            places.into_iter().for_each(|at| reasons[at] = Some(Omission::Repeat));
        }
    }
    reasons
}

/// It is the same for two frames that differ only in what a logger may add or leave out.
fn fingerprint(entry: &LogEntry, hasher: &RandomState) -> Option<u64> {
    Some(match entry.frame()? {
        Frame::Request { id, method, params } => hasher.hash_one((id, method, params.get())),
        Frame::Notification { method, params } => hasher.hash_one((method, params.get())),
        Frame::Response { id, outcome } => {
            let outcome = outcome.map(|result| result.get()).map_err(|error| error.message);
            hasher.hash_one((id, outcome))
        }
    })
}

/// Whether a second one like it must be a repeat. Two deltas can be equal by chance.
fn is_distinctive(entry: &LogEntry) -> bool {
    let frame = entry.frame();
    let name = frame.as_ref().and_then(Frame::method);
    name.is_some_and(|name| method::direction(name).is_some() && !Method::of(name).streams())
}
