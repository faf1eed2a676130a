//! Which thread plays which track, and which step a request meets. Until their first prompts, new
//! threads are all alike.

use std::mem::swap;
use std::sync::Arc;

use serde_json::Value;

use crate::protocol::payload::input_text;
use crate::protocol::side_job::{Signs, wants_data};
use crate::protocol::{Method, Role};
use crate::server::replay::cursor::{ClientRequest, TrackCursor};
use crate::server::replay::plan::Track;
use crate::server::replay::queue;
use crate::server::replay::side_request::SideResponder;
use crate::server::replay::tracks::{StepIndex, Tracks};

/// The step that waits for `request`, whose thread is on the cursor `index`.
pub(super) fn step_for(
    tracks: &mut Tracks,
    side_responder: &SideResponder,
    request: &ClientRequest,
    index: Option<usize>,
) -> Option<StepIndex> {
    let role = request.method.role();
    if !request.method.drives() {
        return None;
    }
    if role == Role::Start {
        return start_thread(tracks, side_responder, request);
    }
    let index = index?;
    // A fork opens the track of the thread that it makes.
    if request.method == Method::ThreadFork {
        let mut cursors = tracks.cursors.iter().enumerate();
        return cursors
            .find_map(|(cursor, one)| Some(StepIndex { cursor, step: one.find(request)? }));
    }
    if role == Role::Input && !may_play(tracks, index, &request.params) {
        return None;
    }
    if !tracks[index].is_open {
        tracks.return_to(index, request.method);
    }
    let found = tracks.find(index, request)?;
    let cursor = &tracks[index];
    // Queued input waits for the end of the running turn, and any other joins that.
    let was_queued = cursor.track.steps[found.step].expects(Method::QueueAdd);
    if was_queued && request.method != Method::QueueAdd && queue::is_in_a_turn(cursor, found.step) {
        return None;
    }
    Some(found)
}

/// A new thread gets the track that a fault broke off, an unused one, or the default one.
fn start_thread(
    tracks: &mut Tracks,
    side_responder: &SideResponder,
    request: &ClientRequest,
) -> Option<StepIndex> {
    if let Some(step) = tracks.recover_from_fault().or_else(|| unused_track(tracks, request)) {
        return Some(step);
    }
    // What codex refused to the recorded client is refused again, before any thread is made up.
    if !tracks.options.is_lenient && side_responder.owes_refusal(&tracks.plan, request) {
        return None;
    }
    let cursor = tracks.add_side_cursor(tracks.default_track())?;
    Some(StepIndex { cursor, step: 0 })
}

/// How well the first request of a track fits a `thread/start`, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    SameParams,
    OtherParams,
    Resume,
}

fn unused_track(tracks: &Tracks, request: &ClientRequest) -> Option<StepIndex> {
    let mut candidates = Vec::new();
    for (index, cursor) in tracks.cursors.iter().enumerate() {
        if cursor.is_open || tracks.is_taken(index) {
            continue;
        }
        let Some((step, first)) = cursor.unmet_from(0).next() else { continue };
        let fit = match first.method.role() {
            Role::Start if first.params == request.params => Fit::SameParams,
            Role::Start => Fit::OtherParams,
            Role::Resume if tracks.bounds.is_none() => Fit::Resume,
            _ => continue,
        };
        candidates.push((fit, StepIndex { cursor: index, step }));
    }
    candidates.into_iter().min_by_key(|(fit, _)| *fit).map(|(_, step)| step)
}

/// Whether a cursor may play its turn for this input. The default turn is only ever for a side job:
/// any other prompt would get a success that nothing recorded.
fn may_play(tracks: &Tracks, index: usize, input: &Value) -> bool {
    let cursor = &tracks[index];
    let is_default = cursor.is_side && Arc::ptr_eq(&cursor.track, &tracks.default_track());
    if tracks.options.is_lenient || !is_default {
        return true;
    }
    let prompt = input_text(&input["input"]);
    let mut recorded_inputs = tracks.plan.accepted.iter().map(|frame| &frame["params"]["input"]);
    let is_recorded = recorded_inputs.any(|one| one.is_array() && input_text(one) == prompt);
    let is_chat_ephemeral = tracks.recorded().iter().any(|chat| chat.is_ephemeral);
    let signs = Signs {
        wants_data: wants_data(input),
        is_ephemeral: cursor.is_ephemeral && !is_chat_ephemeral && !is_recorded,
        is_reworded: tracks.options.keeps_prompt && !is_recorded,
    };
    signs.has_any() && tracks.plan.has_turn()
}

/// Moves a thread to the cursor that its first input is meant for, and returns that cursor.
pub(super) fn cursor_for_input(tracks: &mut Tracks, own: usize, input: &Value) -> usize {
    if !is_unprompted(&tracks[own]) {
        return own;
    }
    let Some(better) = better_cursor(tracks, own, input) else { return own };
    let [from, to] = tracks.cursors.get_disjoint_mut([own, better]).expect("they differ");
    swap_threads(from, to);
    better
}

fn better_cursor(tracks: &mut Tracks, own: usize, input: &Value) -> Option<usize> {
    let cursor = &tracks[own];
    if !cursor.is_side && expects(cursor, input) {
        return None;
    }
    let recorded = tracks.recorded();
    let waiting = recorded.iter().position(|other| is_unprompted(other) && expects(other, input));
    if waiting.is_some() {
        return waiting;
    }
    if !cursor.is_side {
        if !is_side_job(tracks, cursor, input) {
            return None;
        }
        return add_cursor_for(tracks, own, tracks.default_track());
    }

    // The recorded prompt, or a thread that is to be kept, is the client's real one.
    let other = recorded.iter().position(|other| {
        let has_better_claim =
            expects(other, input) || (other.is_ephemeral && !cursor.is_ephemeral);
        has_better_claim
            && !other.is_outranked
            && (is_unprompted(other) || other.echo.is_reworded())
    })?;
    if is_unprompted(&tracks[other]) {
        return Some(other);
    }
    // Another thread has taken the track with other words, so the track is played again.
    tracks[other].is_outranked = true;
    add_cursor_for(tracks, own, tracks[other].track.clone())
}

/// For an input that is not the one which this recorded track waits for.
fn is_side_job(tracks: &Tracks, cursor: &TrackCursor, input: &Value) -> bool {
    let chat_wants_no_data = first_input(cursor).is_some_and(|chat| !wants_data(chat));
    let signs = Signs {
        wants_data: wants_data(input) && chat_wants_no_data,
        is_ephemeral: cursor.is_ephemeral,
        is_reworded: tracks.options.keeps_prompt,
    };
    signs.is_side_job() && tracks.plan.has_turn()
}

/// Adds a cursor that is at the first input of `track`, for the thread that leaves the cursor `own`.
fn add_cursor_for(tracks: &mut Tracks, own: usize, track: Arc<Track>) -> Option<usize> {
    let added = tracks.add_side_cursor(track)?;
    let (first_input, _) = tracks[added].next_input()?;
    tracks[added].position = first_input;
    // The cursor that the thread leaves is as good as new.
    tracks[own].position = 0;
    Some(added)
}

fn swap_threads(a: &mut TrackCursor, b: &mut TrackCursor) {
    swap(&mut a.is_ephemeral, &mut b.is_ephemeral);
    swap(&mut a.is_fresh, &mut b.is_fresh);
    swap(&mut a.is_open, &mut b.is_open);
    swap(&mut a.is_saved_early, &mut b.is_saved_early);
    swap(&mut a.is_unsubscribed, &mut b.is_unsubscribed);
    swap(&mut a.stored, &mut b.stored);
    let id_of_a = a.root().to_owned();
    a.echo.rename(a.track.root(), b.root());
    b.echo.rename(b.track.root(), &id_of_a);
}

fn is_unprompted(cursor: &TrackCursor) -> bool {
    cursor.is_open && !cursor.has_input
}

fn expects(cursor: &TrackCursor, input: &Value) -> bool {
    first_input(cursor).is_some_and(|first| {
        input_text(&first["input"]) == input_text(&input["input"])
            && (wants_data(first) || !wants_data(input))
    })
}

/// The recorded input that a thread's first one on this cursor stands for.
fn first_input(cursor: &TrackCursor) -> Option<&Value> {
    if is_unprompted(cursor) {
        cursor.next_input().map(|(_, params)| params)
    } else {
        cursor.track.first_input()
    }
}
