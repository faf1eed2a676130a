//! Puts frames in the order in which they were sent, where a log has them in another.

use std::collections::{HashMap, HashSet, VecDeque};

use codex_projection::{Frame, RequestId, Side};

use super::direction::responder;
use super::{Logged, method};
use crate::protocol::Method;
use crate::protocol::payload::{About, tree};

/// Turns round a log that has its newest line first, as log viewers export it. Says if it did.
pub(super) fn oldest_first(entries: &mut [Logged]) -> bool {
    let whole: Vec<_> = entries.iter().filter(|entry| !entry.is_gap()).collect();
    let [first, .., last] = whole[..] else { return false };
    let stamp = |entry: &Logged| entry.site.stamp;
    let is_by_time = stamp(first) > stamp(last)
        && stamp(last).is_some()
        && whole.is_sorted_by(|a, b| stamp(a) >= stamp(b));
    let is_result =
        |entry: &Logged| entry.frame().is_some_and(|frame| frame.codex_version().is_some());
    let ends_with_start = last.method() == Method::Initialize && is_result(whole[whole.len() - 2]);
    let is_backward = is_by_time || (ends_with_start && first.method() != Method::Initialize);
    if is_backward {
        entries.reverse();
    }
    is_backward
}

/// If all of one side's frames come before all of the other's, where the second side starts, and which it is.
pub(super) fn second_side(entries: &[Logged]) -> Option<(usize, Side)> {
    let sender = |entry: &Logged| match entry.frame()? {
        Frame::Response { outcome, .. } => Some(responder(outcome.ok()?)),
        frame => method::sender(frame.method()?),
    };
    let mut known = entries.iter().enumerate().filter_map(|(at, entry)| Some((at, sender(entry)?)));
    let first = known.next()?.1;
    let (further, (at, second)) =
        known.by_ref().enumerate().find(|(_, (_, side))| *side != first)?;
    // One request, and then its response and all else, is an ordinary excerpt.
    if (further == 0 && entries[0].site.source == entries[at].site.source)
        || known.any(|(_, side)| side != second)
    {
        return None;
    }
    // Errors and unknown methods at the seam belong to the file or the label that they have.
    let seam = (1..at).rev().take_while(|at| sender(&entries[*at]).is_none()).last().unwrap_or(at);
    let start = (seam..at)
        .find(|start| entries[*start].carrier() != entries[*start - 1].carrier())
        .unwrap_or(at);
    // A client that speaks at the end of an excerpt has had no response.
    let ids = |entries: &[Logged], of_responses: bool| -> HashSet<_> {
        let ids = entries.iter().filter_map(|entry| match entry.frame()? {
            Frame::Request { id, .. } if !of_responses => Some(id),
            Frame::Response { id, .. } if of_responses => Some(id),
            _ => None,
        });
        ids.collect()
    };
    let is_apart = second == Side::Server
        || entries[0].site.source != entries[start].site.source
        || !ids(&entries[..start], true).is_disjoint(&ids(&entries[start..], false));
    is_apart.then_some((start, second))
}

/// Puts each frame of the client's before the first of the server's that depends on it.
pub(super) fn weave(client: Vec<Logged>, server: Vec<Logged>) -> Vec<(Logged, Side)> {
    let mut places: HashMap<_, VecDeque<usize>> = HashMap::new();
    for (at, entry) in client.iter().enumerate() {
        if let Some(Frame::Request { id, .. }) = entry.frame() {
            places.entry(id).or_default().push_back(at);
        }
    }
    let (mut client, mut woven) = (client.into_iter().enumerate().peekable(), Vec::new());
    // The ids of the server's requests that wait, and the place of the client's latest `initialize`.
    let (mut asked, mut greeting) = (HashSet::<RequestId>::new(), 0);
    let responses =
        server.iter().filter(|entry| matches!(entry.frame(), Some(Frame::Response { .. })));
    let mut later: HashSet<_> = responses.filter_map(turn_of).collect();
    for entry in server {
        let frame = entry.frame();
        let greets = frame.as_ref().is_some_and(|frame| frame.codex_version().is_some());
        if greets {
            asked.clear();
        }
        let mut request = match &frame {
            Some(Frame::Response { id, .. }) => places.get_mut(id).and_then(|places| {
                // Those of an earlier connection will get no response.
                places.retain(|at| *at >= greeting);
                places.pop_front()
            }),
            _ => None,
        };
        let is_cause = |own: &Logged| match (own.method(), entry.method()) {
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
        let is_due = |(at, own): &(usize, Logged), asked: &mut HashSet<_>| {
            let is_earlier = own.site.stamp.is_some() && own.site.stamp < entry.site.stamp;
            let is_ready = match own.frame() {
                Some(Frame::Response { id, .. }) => {
                    asked.remove(&id) && own.site.stamp <= entry.site.stamp
                }
                Some(Frame::Request { .. }) => false,
                // It follows the response to the request before it.
                _ => request.is_none(),
            };
            is_ready || is_earlier || request.is_some_and(|request| *at <= request)
        };
        while let Some((at, own)) = client.next_if(|next| is_due(next, &mut asked)) {
            greeting = if greets { at } else { greeting };
            woven.push((own, Side::Client));
        }
        if let Some(Frame::Request { id, .. }) = frame {
            asked.insert(id);
        }
        woven.push((entry, Side::Server));
    }
    woven.extend(client.map(|(_, own)| (own, Side::Client)));
    woven
}

/// Whether `told`, the end of a turn, is the one that an interrupt asks for. It can come before the response.
fn stops(request: &Logged, told: &Logged) -> bool {
    let (Some(Frame::Request { params: asked, .. }), Some(Frame::Notification { params, .. })) =
        (request.frame(), told.frame())
    else {
        return false;
    };
    About::of(asked).turn() == About::of(params).turn()
        && tree(params)["turn"]["status"] == "interrupted"
}

fn turn_of(entry: &Logged) -> Option<String> {
    let (Frame::Notification { params: payload, .. }
    | Frame::Response { outcome: Ok(payload), .. }) = entry.frame()?
    else {
        return None;
    };
    About::of(payload).turn().map(str::to_owned)
}
