//! Who sent each frame. Tools disagree on what "in" means, so the methods say it.

use std::collections::HashMap;

use codex_projection::recording::rewrite::Kind;
use codex_projection::{Body, Frame, Record, RequestId, Side};
use serde_json::value::RawValue;

use super::{EntryKind, LogEntry, method};
use crate::protocol::Method;
use crate::protocol::payload::{PayloadIds, tree};

/// The members that only a client's answers have.
const ANSWERS: [&str; 6] =
    ["decision", "action", "answers", "permissions", "contentItems", "accessToken"];

/// The sender of each entry. Stderr is the server's.
pub(super) fn sides(entries: &[LogEntry]) -> Vec<Side> {
    let known: Vec<_> =
        entries.iter().map(|entry| method::sender(entry.frame()?.method()?)).collect();
    let mut of_log = Senders::default();
    let mut of_channels: HashMap<_, Senders> = HashMap::new();
    for (entry, side) in entries.iter().zip(&known) {
        of_log.add(*side);
        if !entry.is_gap() {
            of_channels.entry(entry.channel()).or_default().add(*side);
        }
    }
    // A label that every frame has tells none from another.
    if of_channels.len() == 1 {
        of_channels.clear();
    }
    let mut guesser = Guesser { only: of_log.only(), ..Guesser::default() };
    let mut sides = Vec::new();
    for (entry, known) in entries.iter().zip(known) {
        let labelled = known.or_else(|| of_channels.get(&entry.channel())?.only());
        sides.push(guesser.sender(entry, labelled));
    }
    sides
}

/// Who sent those of some frames that have a known method.
#[derive(Default)]
struct Senders {
    client: bool,
    server: bool,
}

impl Senders {
    fn add(&mut self, side: Option<Side>) {
        self.client |= side == Some(Side::Client);
        self.server |= side == Some(Side::Server);
    }

    fn only(&self) -> Option<Side> {
        match (self.client, self.server) {
            (true, false) => Some(Side::Client),
            (false, true) => Some(Side::Server),
            _ => None,
        }
    }
}

/// Follows the requests of a log, since they say who sent the responses.
#[derive(Default)]
struct Guesser<'a> {
    /// The one side that the log seems to have.
    only: Option<Side>,
    /// Who has a request open, by run and id.
    open: HashMap<(&'a str, RequestId), Vec<Side>>,
    /// For a faulty answer: who last asked under each id, of whichever JSON type.
    latest_asker: HashMap<String, Side>,
    /// Codex counts its requests from 0, so this is the id of its next.
    server_requests: u64,
}

impl<'a> Guesser<'a> {
    /// `labelled` is the side that the entry's method or its label points to.
    fn sender(&mut self, entry: &'a LogEntry, labelled: Option<Side>) -> Side {
        let by_content = || guess_sender(&entry.bytes, &self.latest_asker);
        let side = match Frame::parse(&entry.bytes) {
            _ if entry.kind == EntryKind::Stderr => None,
            // Its label may be cut too, so what is left of it says more.
            _ if entry.is_gap() => by_content().or(labelled).or(self.only),
            Err(_) => labelled.or(self.only).or_else(by_content),
            Ok(Frame::Notification { .. }) => labelled,
            Ok(Frame::Request { id, method, params }) => {
                Some(self.of_request(&entry.context.run, id, &method, params, labelled))
            }
            Ok(Frame::Response { id, outcome }) => {
                Some(self.of_response(&entry.context.run, id, outcome.ok(), labelled))
            }
        };
        side.unwrap_or(Side::Server)
    }

    fn of_request(
        &mut self,
        run: &'a str,
        id: RequestId,
        method: &str,
        params: &RawValue,
        labelled: Option<Side>,
    ) -> Side {
        let is_like_the_servers = method.starts_with("item/")
            || PayloadIds::of(params).item().is_some()
            || id == RequestId::from(self.server_requests);
        let by_shape = if is_like_the_servers { Side::Server } else { Side::Client };
        let side = labelled.or(self.only).unwrap_or(by_shape);
        if Method::of(method) == Method::Initialize {
            self.open.retain(|(own, _), _| *own != run);
            self.server_requests = 0;
        }
        self.latest_asker.insert(untyped(&id), side);
        if side == Side::Server {
            self.server_requests += 1;
        }
        let askers = self.open.entry((run, id)).or_default();
        askers.retain(|other| *other != side);
        askers.push(side);
        side
    }

    /// An error has no `result`.
    fn of_response(
        &mut self,
        run: &'a str,
        id: RequestId,
        result: Option<&RawValue>,
        labelled: Option<Side>,
    ) -> Side {
        let only = self.only;
        let is_stray_answer = self.latest_asker.get(&untyped(&id)) == Some(&Side::Server);
        let askers = self.open.entry((run, id)).or_default();
        let by_shape = || result.map(responder);
        // A label can be for a kind of frame, as `rpc` is beside `event`.
        let is_own =
            |side: &Side| only.is_none() && askers[..] == [*side] && by_shape() != Some(*side);
        let labelled = labelled.filter(|side| !is_own(side));
        // WIRE-2: both sides can have a request open under one id. A log of one side has
        // that side's responses, among its own requests.
        let side = labelled.or_else(|| match (only, &askers[..]) {
            (Some(Side::Server), []) => Some(Side::Server),
            (None, []) if is_stray_answer => Some(Side::Client),
            (None, [asker]) => Some(other(*asker)),
            (Some(Side::Server), [_]) if result.is_none() => Some(Side::Server),
            _ => by_shape(),
        });
        let side = side.or(askers.last().copied().map(other)).or(only).unwrap_or(Side::Server);
        askers.retain(|asker| *asker == side);
        side
    }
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
    let mut by_method = None;
    let mut by_answer = None;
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
