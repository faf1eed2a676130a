//! Who sent each frame. Tools disagree on what "in" means, so the methods say it.

use std::collections::HashMap;

use codex_projection::recording::rewrite::Kind;
use codex_projection::{Body, Frame, Record, RequestId, Side};
use serde_json::value::RawValue;

use super::{EntryKind, LogEntry, method};
use crate::protocol::Method;
use crate::protocol::payload::{About, tree};

/// The members that only a client's answers have.
const ANSWERS: [&str; 6] =
    ["decision", "action", "answers", "permissions", "contentItems", "accessToken"];

/// The sender of each entry. Stderr is the server's.
pub(super) fn sides(entries: &[LogEntry]) -> Vec<Side> {
    let known: Vec<_> =
        entries.iter().map(|entry| method::sender(entry.frame()?.method()?)).collect();
    let has = |side| known.contains(&Some(side));
    let only = match (has(Side::Client), has(Side::Server)) {
        (true, false) => Some(Side::Client),
        (false, true) => Some(Side::Server),
        _ => None,
    };
    // For each label that frames have, who sent those of them that have a known method.
    let mut votes: HashMap<_, [bool; 2]> = HashMap::new();
    for (entry, side) in entries.iter().zip(&known).filter(|(entry, _)| !entry.is_gap()) {
        let vote = votes.entry(entry.channel()).or_default();
        side.iter().for_each(|side| vote[usize::from(*side == Side::Server)] = true);
    }
    let voted = |entry: &LogEntry| match votes.get(&entry.channel()).filter(|_| votes.len() > 1)? {
        [true, false] => Some(Side::Client),
        [false, true] => Some(Side::Server),
        _ => None,
    };

    let mut open: HashMap<(&str, RequestId), Vec<Side>> = HashMap::new();
    // For a faulty answer: who last asked under each id, of whichever JSON type.
    let mut latest_asker = HashMap::new();
    let mut server_asks = 0;
    let mut sides = Vec::new();
    for (entry, known) in entries.iter().zip(known) {
        let labelled = known.or_else(|| voted(entry));
        sides.push(match Frame::parse(&entry.bytes) {
            _ if entry.kind == EntryKind::Stderr => Side::Server,
            // Its label may be cut too, so what is left of it says more.
            _ if entry.is_gap() => guess_sender(&entry.bytes, &latest_asker)
                .or(labelled)
                .or(only)
                .unwrap_or(Side::Server),
            Err(_) => labelled
                .or(only)
                .or_else(|| guess_sender(&entry.bytes, &latest_asker))
                .unwrap_or(Side::Server),
            Ok(Frame::Notification { .. }) => labelled.unwrap_or(Side::Server),
            Ok(Frame::Request { id, method, params }) => {
                let about = About::of(params);
                let asks_of_turn = method.starts_with("item/")
                    || about.item().is_some()
                    || id == RequestId::from(server_asks);
                let side = labelled.or(only).unwrap_or(if asks_of_turn {
                    Side::Server
                } else {
                    Side::Client
                });
                if Method::of(&method) == Method::Initialize {
                    open.retain(|(run, _), _| *run != entry.context.run);
                    server_asks = 0;
                }
                latest_asker.insert(untyped(&id), side);
                server_asks += u64::from(side == Side::Server);
                let askers = open.entry((&entry.context.run, id)).or_default();
                askers.retain(|other| *other != side);
                askers.push(side);
                side
            }
            Ok(Frame::Response { id, outcome }) => {
                let is_stray_answer = latest_asker.get(&untyped(&id)) == Some(&Side::Server);
                let askers = open.entry((&entry.context.run, id)).or_default();
                let by_shape = || outcome.as_ref().ok().map(|result| responder(result));
                // A label can be for a kind of frame, as `rpc` is beside `event`.
                let is_own = |side: &Side| {
                    only.is_none() && askers[..] == [*side] && by_shape() != Some(*side)
                };
                let labelled = labelled.filter(|side| !is_own(side));
                // WIRE-2: both sides can have a request open under one id. A log of one side has
                // that side's responses, among its own requests.
                let side = labelled.or_else(|| match (only, &askers[..]) {
                    (Some(Side::Server), []) => Some(Side::Server),
                    (None, []) if is_stray_answer => Some(Side::Client),
                    (None, [asker]) => Some(other(*asker)),
                    (Some(Side::Server), [_]) if outcome.is_err() => Some(Side::Server),
                    _ => by_shape(),
                });
                let side =
                    side.or(askers.last().copied().map(other)).or(only).unwrap_or(Side::Server);
                askers.retain(|asker| *asker == side);
                side
            }
        });
    }
    sides
}

/// Who sent a result, by its shape alone.
pub(super) fn responder(result: &RawValue) -> Side {
    let result = tree(result);
    if ANSWERS.iter().any(|key| result.get(key).is_some()) { Side::Client } else { Side::Server }
}

fn untyped(id: &RequestId) -> String {
    id.to_string().trim_matches('"').into()
}

/// The sender of what is no frame, by whatever can be read of it.
fn guess_sender(bytes: &[u8], latest_asker: &HashMap<String, Side>) -> Option<Side> {
    let mut record = Record { t: 0, proc: 0, conn: 0, body: Body::frame(Side::Server, bytes) };
    let (mut by_method, mut by_answer) = (None, None);
    record.rewrite(|token| {
        match (token.kind, token.path) {
            (Kind::String, [key]) if key == "method" => {
                by_method = by_method.or(method::sender(token.text))
            }
            (Kind::String | Kind::Number, [key]) if key == "id" => {
                by_answer = by_answer.or(latest_asker.get(token.text).copied().map(other))
            }
            (Kind::Key, [key]) if key == "result" && ANSWERS.contains(&token.text) => {
                by_answer = Some(Side::Client)
            }
            _ => {}
        }
        None
    });
    by_method.or(by_answer)
}

fn other(side: Side) -> Side {
    if side == Side::Client { Side::Server } else { Side::Client }
}
