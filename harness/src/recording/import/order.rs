//! Puts frames in the order in which they were sent, where a log has them in another.

use std::collections::{HashMap, HashSet, VecDeque};

use codex_projection::{Frame, RequestId, Side};

use super::direction::responder;
use super::{LogEntry, method};
use crate::protocol::Method;
use crate::protocol::payload::{PayloadIds, tree};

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
    if is_apart { Some((start, second)) } else { None }
}

/// Puts each frame of the client's before the first of the server's that depends on it.
pub(super) fn interleave(client: Vec<LogEntry>, server: Vec<LogEntry>) -> Vec<(LogEntry, Side)> {
    let mut merge = Merge::new(client, &server);
    for entry in server {
        merge.take(entry);
    }
    let Merge { mut merged, client, .. } = merge;
    merged.extend(client.into_iter().map(|(_, own)| (own, Side::Client)));
    merged
}

struct Merge {
    merged: Vec<(LogEntry, Side)>,
    /// The client's entries that are still to be placed, each with its index.
    client: VecDeque<(usize, LogEntry)>,
    /// The indexes of the client's requests that have had no response, by id.
    requests: HashMap<RequestId, VecDeque<usize>>,
    /// The ids of the server's requests that wait.
    asked: HashSet<RequestId>,
    /// The index of the client's latest `initialize`.
    handshake_at: usize,
    /// The turns that a response which is still to come names.
    named_later: HashSet<String>,
}

impl Merge {
    fn new(client: Vec<LogEntry>, server: &[LogEntry]) -> Self {
        let mut requests: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (at, entry) in client.iter().enumerate() {
            if let Some(Frame::Request { id, .. }) = entry.frame() {
                requests.entry(id).or_default().push_back(at);
            }
        }
        let responses =
            server.iter().filter(|entry| matches!(entry.frame(), Some(Frame::Response { .. })));
        Self {
            merged: Vec::new(),
            client: client.into_iter().enumerate().collect(),
            requests,
            asked: HashSet::new(),
            handshake_at: 0,
            named_later: responses.filter_map(turn_of).collect(),
        }
    }

    /// Places the server's next entry, after those of the client that must come before it.
    fn take(&mut self, entry: LogEntry) {
        let frame = entry.frame();
        let is_handshake = frame.as_ref().is_some_and(|frame| frame.codex_version().is_some());
        if is_handshake {
            self.asked.clear();
        }
        let cause = self.cause_of(&entry);
        while self.next_is_due(&entry, cause)
            && let Some((at, own)) = self.client.pop_front()
        {
            if is_handshake {
                self.handshake_at = at;
            }
            self.merged.push((own, Side::Client));
        }
        if let Some(Frame::Request { id, .. }) = frame {
            self.asked.insert(id);
        }
        self.merged.push((entry, Side::Server));
    }

    /// The index of the client's request that led to an entry of the server.
    fn cause_of(&mut self, entry: &LogEntry) -> Option<usize> {
        if let Some(Frame::Response { id, .. }) = entry.frame() {
            if let Some(turn) = turn_of(entry) {
                self.named_later.remove(&turn);
            }
            let requests = self.requests.get_mut(&id)?;
            // Those of an earlier connection will get no response.
            requests.retain(|at| *at >= self.handshake_at);
            return requests.pop_front();
        }
        let (at, next) = self.client.front()?;
        let is_cause = match (next.method(), entry.method()) {
            (Method::TurnInterrupt, Method::TurnCompleted) => stops(next, entry),
            // The response can be later than the start, and then names the turn.
            (Method::TurnStart, Method::TurnStarted) => {
                turn_of(entry).is_some_and(|turn| self.named_later.contains(&turn))
            }
            _ => false,
        };
        if is_cause { Some(*at) } else { None }
    }

    fn next_is_due(&mut self, entry: &LogEntry, cause: Option<usize>) -> bool {
        let Some((at, next)) = self.client.front() else { return false };
        let time = next.context.timestamp;
        let is_earlier = time.is_some() && time < entry.context.timestamp;
        let is_ready = match next.frame() {
            Some(Frame::Response { id, .. }) => {
                self.asked.remove(&id) && time <= entry.context.timestamp
            }
            Some(Frame::Request { .. }) => false,
            // It follows the response to the request before it.
            _ => cause.is_none(),
        };
        is_ready || is_earlier || cause.is_some_and(|cause| *at <= cause)
    }
}

/// Whether `completed`, the end of a turn, is the one that an interrupt asks for. It can come before the response.
fn stops(request: &LogEntry, completed: &LogEntry) -> bool {
    let (Some(Frame::Request { params: asked, .. }), Some(Frame::Notification { params, .. })) =
        (request.frame(), completed.frame())
    else {
        return false;
    };
    PayloadIds::of(asked).turn() == PayloadIds::of(params).turn()
        && tree(params)["turn"]["status"] == "interrupted"
}

fn turn_of(entry: &LogEntry) -> Option<String> {
    let (Frame::Notification { params: payload, .. }
    | Frame::Response { outcome: Ok(payload), .. }) = entry.frame()?
    else {
        return None;
    };
    PayloadIds::of(payload).turn().map(str::to_owned)
}
