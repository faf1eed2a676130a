//! A thread's queue of input, for a client that uses it where the recorded one sent `turn/start`.
//!
//! Codex starts the first entry whenever the thread is loaded and at rest, unless its latest turn was
//! stopped. Each entry that starts stands for the recording's next input.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cursor::{ClientRequest, TrackCursor};
use super::echo::as_repeated;
use super::history;
use super::tracks::Tracks;
use crate::codex::survey::INVALID_REQUEST;
use crate::protocol::Method;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Queue {
    /// As codex lists them.
    entries: Vec<Value>,
    /// How many ids have been given.
    added: u64,
}

/// What comes of a request about the queue.
pub(super) enum Effect {
    /// The request is for the recording to answer.
    None,
    /// The queue has answered it. The response is under any id.
    Frames(Vec<Value>),
    /// It starts this input, which takes its place.
    Start(Box<ClientRequest>),
    /// The recording does not show what codex would do next.
    Unanswerable,
}

impl Queue {
    /// The entry that the params of a `thread/queue/add` make.
    pub fn new_entry(&mut self, params: &Value) -> Value {
        self.added += 1;
        json!({
            "id": format!("90e0e000-0000-7000-8000-{:012}", self.added),
            "input": as_repeated(&params["input"]),
            "clientUserMessageId": params["clientUserMessageId"],
            "responsesapiClientMetadata": params["responsesapiClientMetadata"],
        })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn position(&self, id: &Value) -> Option<usize> {
        self.entries.iter().position(|entry| entry["id"] == *id)
    }
}

/// Takes a valid request about the root of the cursor `index`.
pub(super) fn take(tracks: &mut Tracks, index: usize, request: &ClientRequest) -> Effect {
    if request.method == Method::QueueAdd {
        return add(tracks, index, request);
    }
    let cursor = &mut tracks[index];
    let queue = &mut cursor.stored.queue;
    // The recording or the survey has what codex says of an empty one.
    if queue.is_empty() {
        return Effect::None;
    }
    let params = &request.params;
    let named = queue.position(&params["queuedSubmissionId"]);
    match (request.method, named) {
        (Method::QueueList, _) => {
            let result = json!({ "data": queue.entries, "nextCursor": null });
            Effect::Frames(vec![json!({ "id": 0, "result": result })])
        }
        (Method::QueueDelete, Some(at)) => {
            queue.entries.remove(at);
            changed(cursor, json!({ "deleted": true }))
        }
        (Method::QueueUpdate, Some(at)) => {
            queue.entries[at]["input"] = as_repeated(&params["input"]);
            let result = json!({ "queuedSubmission": queue.entries[at] });
            changed(cursor, result)
        }
        (Method::QueueReorder, _) => reorder(cursor, &params["queuedSubmissionIds"]),
        (Method::QueueStart, _) => start(cursor, request),
        _ => Effect::None,
    }
}

/// The input that a cursor's queue starts by itself now.
pub(super) fn next_input(cursor: &mut TrackCursor) -> Option<ClientRequest> {
    if cursor.stored.queue.is_empty() || !cursor.is_loaded() || !starts_at_once(cursor) {
        return None;
    }
    let entry = cursor.stored.queue.entries.remove(0);
    Some(input_of(cursor, &entry, Method::QueueAdd, None))
}

/// The notification that codex sends when an entry comes, and when it goes.
pub(super) fn change_notice(cursor: &TrackCursor) -> Value {
    json!({ "method": Method::QueueChanged.name(), "params": { "threadId": cursor.root() } })
}

fn add(tracks: &mut Tracks, index: usize, request: &ClientRequest) -> Effect {
    let takes_any_thread = tracks.options.is_lenient || tracks.may_be_loaded_elsewhere();
    let cursor = &mut tracks[index];
    let next = cursor.next_input().map(|(at, _)| at);
    let steps = &cursor.track.steps;
    if next.is_some_and(|at| steps[at].expects(Method::QueueAdd)) {
        return Effect::None;
    }
    if !cursor.is_open && takes_any_thread {
        return Effect::None;
    }
    if cursor.is_loaded() {
        // The recorded input joined a turn, and a queued one waits for the turn's end.
        let joins_a_turn =
            |at: usize| steps[at].expects(Method::TurnSteer) || is_in_a_turn(cursor, at);
        if next.is_some_and(joins_a_turn) {
            return Effect::Unanswerable;
        }
        if cursor.stored.queue.is_empty() && starts_at_once(cursor) {
            return Effect::None;
        }
        // A refusal cannot come after the entry has been accepted.
        if next.is_some_and(|at| cursor.was_refused(at)) {
            return Effect::Unanswerable;
        }
    }
    let entry = cursor.stored.queue.new_entry(&request.params);
    cursor.stored.queue.entries.push(entry.clone());
    changed(cursor, json!({ "queuedSubmission": entry }))
}

fn reorder(cursor: &mut TrackCursor, ids: &Value) -> Effect {
    let ids = ids.as_array().map(Vec::as_slice).unwrap_or_default();
    let entries = &mut cursor.stored.queue.entries;
    let place = |entry: &Value| ids.iter().position(|id| *id == entry["id"]);
    if ids.len() != entries.len() || entries.iter().any(|entry| place(entry).is_none()) {
        return refused("queue reorder must include every queued submission exactly once");
    }
    entries.sort_by_key(place);
    changed(cursor, json!({}))
}

fn start(cursor: &mut TrackCursor, request: &ClientRequest) -> Effect {
    let id = &request.params["queuedSubmissionId"];
    let at = if id.is_null() { Some(0) } else { cursor.stored.queue.position(id) };
    let Some(at) = at else {
        let id = id.as_str().unwrap_or_default();
        return refused(&format!("queued submission not found: {id}"));
    };
    if is_busy(cursor) {
        return refused("thread already has an active or pending turn");
    }
    let entry = cursor.stored.queue.entries.remove(at);
    // Its result is that of a `turn/start`.
    Effect::Start(input_of(cursor, &entry, Method::TurnStart, request.id.clone()).into())
}

fn input_of(
    cursor: &TrackCursor,
    entry: &Value,
    method: Method,
    id: Option<Value>,
) -> ClientRequest {
    let params = json!({
        "threadId": cursor.root(),
        "input": entry["input"],
        "clientUserMessageId": entry["clientUserMessageId"],
    });
    let frame = json!({ "id": id, "method": method.name(), "params": params });
    ClientRequest { id, method_name: method.name().into(), method, params, frame }
}

fn starts_at_once(cursor: &TrackCursor) -> bool {
    !cursor.was_stopped() && !is_busy(cursor)
}

fn is_busy(cursor: &TrackCursor) -> bool {
    cursor.received.values().any(|request| request.method.starts_turn())
        || is_in_a_turn(cursor, cursor.position)
}

/// Whether a turn of the root is running when the step `at` comes.
pub(super) fn is_in_a_turn(cursor: &TrackCursor, at: usize) -> bool {
    history::running_turn(&cursor.track.steps[..at], cursor.track.root()).is_some()
}

fn changed(cursor: &TrackCursor, result: Value) -> Effect {
    Effect::Frames(vec![json!({ "id": 0, "result": result }), change_notice(cursor)])
}

fn refused(message: &str) -> Effect {
    let error = json!({ "code": INVALID_REQUEST, "message": message });
    Effect::Frames(vec![json!({ "id": 0, "error": error })])
}
