//! Puts frames in the order in which they were sent, where a log has them in another.

use std::collections::{HashMap, HashSet, VecDeque};

use codex_projection::{Frame, RequestId, Side};

use super::direction::responder;
use super::{LogEntry, method};
use crate::protocol::Method;
use crate::protocol::payload::{About, tree};

/// Turns round a log that has its newest line first, as log viewers export it. Says if it did.
pub(super) fn oldest_first(entries: &mut [LogEntry]) -> bool {
    let whole: Vec<_> = entries.iter().filter(|entry| !entry.is_gap()).collect();
    let [first, .., last] = whole[..] else { return false };
    let timestamp = |entry: &LogEntry| entry.context.timestamp;
    let is_by_time = timestamp(first) > timestamp(last)
        && timestamp(last).is_some()
        && whole.is_sorted_by(|a, b| timestamp(a) >= timestamp(b));
    let is_result =
        |entry: &LogEntry| entry.frame().is_some_and(|frame| frame.codex_version().is_some());
    let ends_with_start = last.method() == Method::Initialize && is_result(whole[whole.len() - 2]);
    let is_backward = is_by_time || (ends_with_start && first.method() != Method::Initialize);
    if is_backward {
        entries.reverse();
    }
    is_backward
}

/// If all of one side's frames come before all of the other's, where the second side starts, and which it is.
pub(super) fn second_side(entries: &[LogEntry]) -> Option<(usize, Side)> {
    let sender = |entry: &LogEntry| match entry.frame()? {
        Frame::Response { outcome, .. } => Some(responder(outcome.ok()?)),
        frame => method::sender(frame.method()?),
    };
    let mut known = entries.iter().enumerate().filter_map(|(at, entry)| Some((at, sender(entry)?)));
    let first = known.next()?.1;
    let (further, (at, second)) =
        known.by_ref().enumerate().find(|(_, (_, side))| *side != first)?;
    // One request, and then its response and all else, is an ordinary excerpt.
    if (further == 0 && entries[0].context.source == entries[at].context.source)
        || known.any(|(_, side)| side != second)
    {
        return None;
    }
    // Errors and unknown methods at the boundary belong to the file or the label that they have.
    let boundary =
        (1..at).rev().take_while(|at| sender(&entries[*at]).is_none()).last().unwrap_or(at);
    let start = (boundary..at)
        .find(|start| entries[*start].channel() != entries[*start - 1].channel())
        .unwrap_or(at);
    // A client that speaks at the end of an excerpt has had no response.
    let ids = |entries: &[LogEntry], of_responses: bool| -> HashSet<_> {
        let ids = entries.iter().filter_map(|entry| match entry.frame()? {
            Frame::Request { id, .. } if !of_responses => Some(id),
            Frame::Response { id, .. } if of_responses => Some(id),
            _ => None,
        });
        ids.collect()
    };
    let is_apart = second == Side::Server
        || entries[0].context.source != entries[start].context.source
        || !ids(&entries[..start], true).is_disjoint(&ids(&entries[start..], false));
    is_apart.then_some((start, second))
}

/// Puts each frame of the client's before the first of the server's that depends on it.
pub(super) fn interleave(client: Vec<LogEntry>, server: Vec<LogEntry>) -> Vec<(LogEntry, Side)> {
    let mut places: HashMap<_, VecDeque<usize>> = HashMap::new();
    for (at, entry) in client.iter().enumerate() {
        if let Some(Frame::Request { id, .. }) = entry.frame() {
            places.entry(id).or_default().push_back(at);
        }
    }
    let (mut client, mut merged) = (client.into_iter().enumerate().peekable(), Vec::new());
    // The ids of the server's requests that wait, and the place of the client's latest `initialize`.
    let (mut asked, mut handshake_at) = (HashSet::<RequestId>::new(), 0);
    let responses =
        server.iter().filter(|entry| matches!(entry.frame(), Some(Frame::Response { .. })));
    let mut later: HashSet<_> = responses.filter_map(turn_of).collect();
    for entry in server {
        let frame = entry.frame();
        let is_handshake = frame.as_ref().is_some_and(|frame| frame.codex_version().is_some());
        if is_handshake {
            asked.clear();
        }
        let mut request = match &frame {
            Some(Frame::Response { id, .. }) => places.get_mut(id).and_then(|places| {
                // Those of an earlier connection will get no response.
                places.retain(|at| *at >= handshake_at);
                places.pop_front()
            }),
            _ => None,
        };
        let is_cause = |own: &LogEntry| match (own.method(), entry.method()) {
            (Method::TurnInterrupt, Method::TurnCompleted) => stops(own, &entry),
            // The response can be later than the start, and then names the turn.
            (Method::TurnStart, Method::TurnStarted) => {
                turn_of(&entry).is_some_and(|turn| later.contains(&turn))
            }
            _ => false,
        };
        request = request.or(client.peek().filter(|(_, own)| is_cause(own)).map(|(at, _)| *at));
        if matches!(frame, Some(Frame::Response { .. })) {
            turn_of(&entry).map(|turn| later.remove(&turn));
        }
        let is_due = |(at, own): &(usize, LogEntry), asked: &mut HashSet<_>| {
            let is_earlier =
                own.context.timestamp.is_some() && own.context.timestamp < entry.context.timestamp;
            let is_ready = match own.frame() {
                Some(Frame::Response { id, .. }) => {
                    asked.remove(&id) && own.context.timestamp <= entry.context.timestamp
                }
                Some(Frame::Request { .. }) => false,
                // It follows the response to the request before it.
                _ => request.is_none(),
            };
            is_ready || is_earlier || request.is_some_and(|request| *at <= request)
        };
        while let Some((at, own)) = client.next_if(|next| is_due(next, &mut asked)) {
            handshake_at = if is_handshake { at } else { handshake_at };
            merged.push((own, Side::Client));
        }
        if let Some(Frame::Request { id, .. }) = frame {
            asked.insert(id);
        }
        merged.push((entry, Side::Server));
    }
    merged.extend(client.map(|(_, own)| (own, Side::Client)));
    merged
}

/// Whether `told`, the end of a turn, is the one that an interrupt asks for. It can come before the response.
fn stops(request: &LogEntry, told: &LogEntry) -> bool {
    let (Some(Frame::Request { params: asked, .. }), Some(Frame::Notification { params, .. })) =
        (request.frame(), told.frame())
    else {
        return false;
    };
    About::of(asked).turn() == About::of(params).turn()
        && tree(params)["turn"]["status"] == "interrupted"
}

fn turn_of(entry: &LogEntry) -> Option<String> {
    let (Frame::Notification { params: payload, .. }
    | Frame::Response { outcome: Ok(payload), .. }) = entry.frame()?
    else {
        return None;
    };
    About::of(payload).turn().map(str::to_owned)
}
