//! Plays each step once its cause has come, and its pause is over.

use std::collections::BTreeSet;
use std::time::Duration;

use codex_projection::RequestId;
use serde_json::{Value, json};

use super::handshake::Handshake;
use super::{Departure, DepartureKind, Output, Pace, PlayerState};
use crate::protocol::payload::approves;
use crate::protocol::{Delivery, Method, Role};
use crate::server::replay::cursor::{ClientRequest, SentRequest, TrackCursor};
use crate::server::replay::plan::{Action, NotificationKind, Step};
use crate::server::replay::tracks::Tracks;
use crate::server::replay::{echo, history, queue};

/// Chooses the cursor whose step is next.
#[derive(Default)]
pub(super) struct Scheduler {
    /// The cursors that may be able to go on.
    awake: BTreeSet<usize>,
}

impl Scheduler {
    pub fn wake(&mut self, index: usize) {
        self.awake.insert(index);
    }

    /// Fails with the reason, if no step is due at `now`.
    pub fn next(&mut self, tracks: &mut Tracks, now: Duration) -> Result<usize, PlayerState> {
        self.awake.retain(|index| tracks.can_play(*index));
        loop {
            // The recording's own order, among the cursors that are not in a pause.
            let order = |index: &usize| {
                let cursor = &tracks[*index];
                (cursor.due.filter(|due| *due > now), cursor.line())
            };
            let index = self.awake.iter().copied().min_by_key(order).ok_or(PlayerState::Idle)?;
            if tracks[index].due.is_none() {
                let pause = pause_before_next(tracks, index);
                if !pause.is_zero() {
                    // Another cursor may go on meanwhile.
                    tracks[index].due = Some(now.saturating_add(pause));
                    continue;
                }
            }
            if let Some(due) = tracks[index].due
                && due > now
            {
                return Err(PlayerState::Until(due));
            }
            tracks[index].due = None;
            return Ok(index);
        }
    }
}

fn pause_before_next(tracks: &Tracks, index: usize) -> Duration {
    let cursor = &tracks[index];
    let (after, until) = tracks.options.hurried_lines;
    match (cursor.played().last(), cursor.next_step()) {
        _ if tracks.plan.delivery == Some(Delivery::AtOnce) => Duration::ZERO,
        (Some(previous), Some(next)) if after < next.line && next.line <= until => {
            pause_between(previous, next, Pace::Fast)
        }
        (Some(previous), Some(next)) => pause_between(previous, next, tracks.options.pace),
        _ => Duration::ZERO,
    }
}

fn pause_between(previous: &Step, next: &Step, pace: Pace) -> Duration {
    if matches!(next.action, Action::AwaitRequest(_) | Action::AwaitAnswer { .. }) {
        return Duration::ZERO;
    }
    let long = match pace {
        Pace::Recorded => return Duration::from_micros(next.t.saturating_sub(previous.t)),
        Pace::Fast => Duration::from_millis(25),
        Pace::Steady => Duration::from_millis(100),
    };
    match (&previous.action, &next.action) {
        // Real turns take time, and some clients listen only once they have read the response.
        (Action::Respond { turn_time, .. }, _) if !turn_time.is_zero() => {
            if pace == Pace::Steady {
                long
            } else {
                long.min(*turn_time)
            }
        }
        // So that the client has the request in hand when the server dies.
        (Action::Request(_), Action::Fault(_)) => long,
        (_, Action::Fault(_) | Action::Stderr(_)) => Duration::ZERO,
        _ if pace == Pace::Steady => Duration::from_millis(1),
        _ => Duration::ZERO,
    }
}

/// Plays the steps of one cursor.
pub(super) struct StepPlayer<'a> {
    pub cursor: &'a mut TrackCursor,
    pub handshake: &'a Handshake,
    pub keeps_going: bool,
    /// False under a control, which breaks connections itself.
    pub plays_faults: bool,
}

impl StepPlayer<'_> {
    /// Returns a state if the connection is to end.
    pub fn play_next(&mut self, out: &mut impl Output) -> Option<PlayerState> {
        let track = self.cursor.track.clone();
        let at = self.cursor.position;
        let step = &track.steps[at];
        self.cursor.position += 1;
        match &step.action {
            Action::Respond { request, bytes, .. } => self.respond(*request, bytes, out),
            Action::Notify { bytes, kind } => self.notify(bytes, *kind, out),
            Action::Request(_) => self.send_request(at, out),
            Action::AwaitAnswer { request, recorded } => {
                let message = self.other_decision(*request, recorded)?;
                let line = Some(step.line);
                out.depart(Departure { kind: DepartureKind::Decision, line, message });
                if !self.keeps_going {
                    return Some(PlayerState::Diverged);
                }
            }
            Action::Stderr(line) => out.stderr(line),
            Action::Fault(fault) if self.plays_faults => return Some(PlayerState::Fault(*fault)),
            Action::Fault(_) | Action::AwaitRequest(_) | Action::ServerExited => {}
        }
        None
    }

    /// Sends the request of the step `at`, for the first time or again.
    pub fn send_request(&mut self, at: usize, out: &mut impl Output) {
        let cursor = &mut *self.cursor;
        let track = cursor.track.clone();
        let Some(recorded) = track.steps[at].server_request() else { return };
        let mut request = echo::frame(&recorded.bytes);
        cursor.echo.apply(&mut request);
        let mut live_id = recorded.id.clone();
        let open = recorded.collides_with.and_then(|step| cursor.received.get(&step));
        if let Some(id) = open.and_then(|open| open.id.clone()) {
            request.edit(|frame| frame["id"] = id.clone());
            live_id = RequestId::from(&id);
            cursor.renumbered.insert(recorded.id.clone(), id);
        }
        // A request that is sent again may have been answered in between.
        let is_same = |sent: &SentRequest| {
            track.steps[sent.step].server_request().is_some_and(|one| one.bytes == recorded.bytes)
        };
        let answer = cursor.sent.remove(&live_id).filter(is_same).and_then(|sent| sent.answer);
        if answer.is_none() && !cursor.is_deaf_to(&recorded.bytes) {
            out.frame(echo::bytes_of(&request));
        }
        cursor.sent.insert(live_id, SentRequest { step: at, answer });
    }

    /// Responds to the request that has met the step `at`, unless the client has skipped that.
    fn respond(&mut self, at: usize, bytes: &[u8], out: &mut impl Output) {
        let Some(request) = self.cursor.received.remove(&at) else { return };
        if request.id.is_none() {
            return;
        }
        let mut response = echo::frame(bytes);
        if request.method == Method::ThreadResume {
            response.edit(|frame| self.fit_history(frame, &request, at));
        }
        if request.method.role() == Role::Input {
            response.edit(|frame| self.fit_queue(frame, &request, at, out));
        }
        self.cursor.echo.apply(&mut response);
        response.edit(|frame| fit_response(frame, &request));
        out.frame(echo::bytes_of(&response));
    }

    /// Fits the response to an input that the client has queued, or that only the recorded one has.
    fn fit_queue(
        &mut self,
        response: &mut Value,
        request: &ClientRequest,
        at: usize,
        out: &mut impl Output,
    ) {
        let Some(result) = response.get_mut("result") else { return };
        let was_queued = self.cursor.track.steps[at].expects(Method::QueueAdd);
        if request.method != Method::QueueAdd {
            if was_queued {
                *result = json!({ "turnId": self.cursor.track.turn_after(at) });
            }
            return;
        }
        let mut entry = self.cursor.stored.queue.new_entry(&request.params);
        if was_queued {
            entry["id"] = result["queuedSubmission"]["id"].clone();
        } else {
            // It comes and goes at once.
            let notice = queue::change_notice(self.cursor).to_string();
            self.handshake.send_unless_opted_out(notice.as_bytes(), out);
            self.handshake.send_unless_opted_out(notice.as_bytes(), out);
        }
        *result = json!({ "queuedSubmission": entry });
    }

    /// Gives a resume its history in the form that it asks for, if the recorded one asked for another.
    fn fit_history(&self, response: &mut Value, request: &ClientRequest, at: usize) {
        let Some(recorded) = self.cursor.track.steps[at].expected() else { return };
        let excludes_turns = |params: &Value| params["excludeTurns"] == true;
        let is_same_form = excludes_turns(&recorded.params) == excludes_turns(&request.params)
            && recorded.params["initialTurnsPage"] == request.params["initialTurnsPage"];
        if !is_same_form && let Some(result) = response.get_mut("result") {
            let params = self.cursor.echo.with_recorded_ids(&request.params);
            *result = history::result(request.method, &params, result.take(), self.cursor.played());
        }
    }

    fn notify(&mut self, bytes: &[u8], kind: NotificationKind, out: &mut impl Output) {
        let cursor = &mut *self.cursor;
        let mut notification = echo::frame(bytes);
        match kind {
            NotificationKind::TurnStarted => {
                cursor.is_mid_turn = true;
                cursor.is_cut_short = false;
            }
            NotificationKind::TurnCompleted => cursor.is_mid_turn = false,
            NotificationKind::Unloaded => cursor.is_closed = true,
            NotificationKind::Resolved => notification.edit(|frame| {
                if let Some(id) = frame.pointer_mut("/params/requestId")
                    && let Some(live) = cursor.renumbered.remove(&RequestId::from(&*id))
                {
                    *id = live;
                }
            }),
            NotificationKind::Delta | NotificationKind::Other => {}
        }
        if cursor.is_deaf_to(bytes) {
            return;
        }
        if kind == NotificationKind::Delta {
            cursor.echo.apply_ids(&mut notification);
        } else {
            cursor.echo.apply(&mut notification);
        }
        self.handshake.send_unless_opted_out(echo::bytes_of(&notification), out);
    }

    /// Says so, if the client has decided the approval of the step `at` otherwise than the recorded one.
    fn other_decision(&self, at: usize, recorded: &Value) -> Option<String> {
        let method = &self.cursor.track.steps[at].server_request()?.method;
        let live = decision(self.cursor.answer(at)?);
        let recorded = decision(recorded);
        if Method::of(method).role() != Role::Decide || live == recorded {
            return None;
        }
        Some(format!("the client answered {method} with {live}, and the recording with {recorded}"))
    }
}

/// Makes a recorded response the response to `request`.
fn fit_response(response: &mut Value, request: &ClientRequest) {
    response["id"] = json!(request.id);
    let Some(result) = response.get_mut("result").filter(|result| result.is_object()) else {
        return;
    };
    let params = &request.params;
    for (pointer, key) in [("/model", "model"), ("/thread/ephemeral", "ephemeral")] {
        if !params[key].is_null()
            && let Some(member) = result.pointer_mut(pointer)
        {
            member.clone_from(&params[key]);
        }
    }
    // A start can stand for a recorded resume, and either kind of input for the other.
    match request.method {
        Method::ThreadStart => {
            if let Some(turns) = result.pointer_mut("/thread/turns") {
                *turns = json!([]);
            }
        }
        Method::TurnSteer if result.get("turnId").is_none() => {
            *result = json!({ "turnId": params["expectedTurnId"] });
        }
        Method::TurnStart if result.get("turn").is_none() => {
            let id = &result["turnId"];
            let turn = json!({ "id": id, "items": [], "status": "inProgress", "error": null });
            *result = json!({ "turn": turn });
        }
        _ => {}
    }
}

/// What an answer to an approval comes to.
fn decision(answer: &Value) -> &str {
    match answer["result"]["decision"].as_str() {
        _ if approves(answer) => "accept",
        Some(word) => word,
        None if answer.get("error").is_some() => "an error",
        None => "no decision",
    }
}
