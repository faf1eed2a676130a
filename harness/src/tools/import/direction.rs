//! Who sent each frame. Tools disagree on what "in" means, so the methods say it.

use std::{collections::HashMap, sync::LazyLock};

use codex_projection::recording::rewrite::Kind;
use codex_projection::surface::Direction;
use codex_projection::{Body, Frame, Record, RequestId, Side, corpus, surface};

use super::line::Logged;
use crate::protocol::Verb;
use crate::protocol::payload::{About, tree};
use crate::protocol::schema::Schema;

/// The members that only a client's answers have.
const ANSWERS: [&str; 6] =
    ["decision", "action", "answers", "permissions", "contentItems", "accessToken"];

/// The methods of every vendored version, for those that the pinned one lacks.
static VENDORED: LazyLock<HashMap<String, Side>> = LazyLock::new(|| {
    let schemas = corpus::versions().filter_map(|version| Schema::vendored(version).ok());
    schemas
        .flat_map(|schema| schema.methods())
        .map(|method| (method.name, sender(method.direction)))
        .collect()
});

/// The sender of each entry. None for stderr, and for what is no frame and has a label that no frame has.
pub(super) fn sides(entries: &[Logged]) -> Vec<Option<Side>> {
    let by_method = |entry: &Logged| {
        side_of(Frame::parse(&entry.bytes).ok().filter(|_| entry.is_frame)?.method()?)
    };
    let known: Vec<_> = entries.iter().map(by_method).collect();
    let has = |side| known.contains(&Some(side));
    let only = match (has(Side::Client), has(Side::Server)) {
        (true, false) => Some(Side::Client),
        (false, true) => Some(Side::Server),
        _ => None,
    };
    // For each label that frames have, who sent those of them that have a known method.
    let mut votes: HashMap<&str, [bool; 2]> = HashMap::new();
    for (entry, side) in entries.iter().zip(&known).filter(|(entry, _)| entry.is_frame) {
        let vote = votes.entry(&entry.label).or_default();
        side.iter().for_each(|side| vote[usize::from(*side == Side::Server)] = true);
    }
    let voted = |label: &str| match votes.get(label).filter(|_| !label.is_empty())? {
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
        let labelled = known.or_else(|| voted(&entry.label));
        sides.push(match Frame::parse(&entry.bytes) {
            _ if entry.is_stderr => None,
            Err(_) if !entry.label.is_empty() && !votes.contains_key(&*entry.label) => None,
            Err(_) => labelled
                .or(only)
                .or_else(|| glean(&entry.bytes, &latest_asker))
                .or(Some(Side::Server)),
            Ok(Frame::Notification { .. }) => labelled.or(Some(Side::Server)),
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
                if Verb::of(&method) == Verb::Initialize {
                    open.retain(|(run, _), _| *run != entry.run);
                    server_asks = 0;
                }
                latest_asker.insert(untyped(&id), side);
                server_asks += u64::from(side == Side::Server);
                let askers = open.entry((&entry.run, id)).or_default();
                askers.retain(|other| *other != side);
                askers.push(side);
                Some(side)
            }
            Ok(Frame::Response { id, outcome }) => {
                let is_stray_answer = latest_asker.get(&untyped(&id)) == Some(&Side::Server);
                let askers = open.entry((&entry.run, id)).or_default();
                let by_shape = || {
                    let result = tree(outcome.as_ref().ok()?);
                    Some(if ANSWERS.iter().any(|key| result.get(key).is_some()) {
                        Side::Client
                    } else {
                        Side::Server
                    })
                };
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
                Some(side)
            }
        });
    }
    sides
}

fn untyped(id: &RequestId) -> String {
    id.to_string().trim_matches('"').into()
}

/// The sender of what is no frame, by whatever can be read of it.
fn glean(bytes: &[u8], latest_asker: &HashMap<String, Side>) -> Option<Side> {
    let mut record = Record { t: 0, proc: 0, conn: 0, body: Body::frame(Side::Server, bytes) };
    let (mut by_method, mut by_answer) = (None, None);
    record.rewrite(|token| {
        match (token.kind, token.path) {
            (Kind::String, [key]) if key == "method" => by_method = side_of(token.text),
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

fn side_of(method: &str) -> Option<Side> {
    use Direction::*;
    let directions = [ServerNotification, ClientRequest, ServerRequest, ClientNotification];
    let pinned =
        directions.into_iter().find(|direction| surface::method(*direction, method).is_some());
    pinned.map(sender).or_else(|| VENDORED.get(method).copied())
}

fn sender(direction: Direction) -> Side {
    match direction {
        Direction::ClientRequest | Direction::ClientNotification => Side::Client,
        Direction::ServerRequest | Direction::ServerNotification => Side::Server,
    }
}

fn other(side: Side) -> Side {
    if side == Side::Client { Side::Server } else { Side::Client }
}
