//! Drops what has the shape of a frame, and is no part of the session. A log's frames come in a few
//! ways, each with its label, and the others of its label say what a doubtful one is.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use codex_projection::Frame;

use super::{EntryKind, Found, LogEntry, Omission, method};
use crate::protocol::Method;
use crate::protocol::payload::{About, tree};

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
        match entry.is_gap() {
            true => entry.context.run.clone_from(&run),
            false => run.clone_from(&entry.context.run),
        }
    }
}

fn other_protocols(entries: &[LogEntry]) -> Vec<Option<Omission>> {
    let mut open = HashSet::new();
    let is_other = |entry: &LogEntry| {
        // Those protocols need this member, and codex never sends it.
        memchr::memmem::find(&entry.bytes, b"\"jsonrpc\"")?;
        let has_method = |name: &str| {
            OTHERS.iter().any(|start| name.starts_with(start)) && method::direction(name).is_none()
        };
        match entry.frame()? {
            Frame::Request { id, method, params } => {
                let is_handshake = Method::of(&method) == Method::Initialize
                    && ["protocolVersion", "processId"]
                        .iter()
                        .any(|key| tree(params).get(key).is_some());
                (is_handshake || has_method(&method)).then(|| open.insert(id)).is_some()
            }
            Frame::Notification { method, .. } => has_method(&method),
            Frame::Response { id, .. } => open.remove(&id),
        }
        .then_some(Omission::OtherProtocol)
    };
    entries.iter().map(is_other).collect()
}

/// A tool's own data, which happens to have an `id` or a `method`.
fn tool_data(entries: &[LogEntry]) -> Vec<Option<Omission>> {
    let frames: Vec<_> = entries.iter().map(LogEntry::frame).collect();
    let asked: HashSet<_> = frames
        .iter()
        .flatten()
        .filter_map(|frame| match frame {
            Frame::Request { id, .. } => Some(id),
            _ => None,
        })
        .collect();
    // A client that logs a frame's id and method alone has logged no frame.
    let is_summary = |frame: &Frame<'_>| match frame {
        Frame::Request { params, .. } => params.get() == "null",
        Frame::Notification { method, params } => {
            params.get() == "null"
                && method::fields(method)
                    .is_some_and(|fields| fields.iter().any(|(_, is_needed)| *is_needed))
        }
        Frame::Response { .. } => false,
    };
    let is_sure = |entry: &LogEntry, frame: &Frame<'_>| match frame {
        _ if entry.kind == EntryKind::Declared => true,
        Frame::Response { id, outcome } => {
            let result = outcome.as_ref().map_or("", |result| result.get());
            // Its request can be before the start of an excerpt, or in a gap.
            let is_of_codex = || {
                outcome.as_ref().is_ok_and(|result| {
                    let about = About::of(result);
                    about.thread().or(about.turn()).is_some()
                })
            };
            asked.contains(id) || (result.starts_with('{') && (asked.is_empty() || is_of_codex()))
        }
        _ => {
            frame
                .method()
                .is_some_and(|name| name.contains('/') || method::direction(name).is_some())
                && !is_summary(frame)
        }
    };
    let sure: Vec<_> = entries
        .iter()
        .zip(&frames)
        .map(|(entry, frame)| frame.as_ref().is_some_and(|frame| is_sure(entry, frame)))
        .collect();
    let trusted: HashSet<_> = entries
        .iter()
        .zip(&sure)
        .filter(|(_, is_sure)| **is_sure)
        .map(|(entry, _)| entry.channel())
        .collect();
    let reason = |(entry, frame): (&LogEntry, &Option<Frame<'_>>)| {
        let is_http = frame
            .as_ref()
            .and_then(Frame::method)
            .is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_uppercase()));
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
    let fingerprint = |entry: &LogEntry| match entry.frame()? {
        Frame::Request { id, method, params } => Some(hasher.hash_one((id, method, params.get()))),
        Frame::Notification { method, params } => Some(hasher.hash_one((method, params.get()))),
        Frame::Response { id, outcome } => Some(
            hasher
                .hash_one((id, outcome.map(|result| result.get()).map_err(|error| error.message))),
        ),
    };
    let fingerprints: Vec<_> = entries.iter().map(fingerprint).collect();
    let tally = |places: &mut dyn Iterator<Item = usize>| {
        places.fold(HashMap::new(), |mut counts, at| {
            *counts.entry(fingerprints[at]).or_insert(0) += 1;
            counts
        })
    };
    let (mut all, mut channels) =
        (tally(&mut (0..entries.len())), Vec::from_iter(channels.into_values()));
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
        // Two deltas can be equal by chance.
        let is_distinctive = |at: &usize| {
            entries[*at].frame().is_some_and(|frame| {
                frame.method().is_some_and(|name| {
                    method::direction(name).is_some() && !Method::of(name).streams()
                })
            })
        };
        let is_repeat = own.iter().all(|(fingerprint, count)| all[fingerprint] >= 2 * count)
            && if places.len() < FEW {
                places.iter().all(is_beside_twin)
            } else {
                places.iter().any(is_distinctive)
            };
        if is_repeat {
            own.into_iter()
                .for_each(|(fingerprint, count)| *all.entry(fingerprint).or_default() -= count);
            places.into_iter().for_each(|at| reasons[at] = Some(Omission::Repeat));
        }
    }
    reasons
}
