//! Sends each cue once its cause has come.

use std::{io, time::Duration};

use codex_projection::{Frame, RequestId};
use serde_json::{Value, json};

use super::{Departure, DepartureKind, Output, Pace, Player, PlayerState};
use crate::protocol::payload::approves;
use crate::protocol::{Delivery, Method, Role};
use crate::server::replay::cursor::{ClientRequest, SentRequest, TrackCursor};
use crate::server::replay::plan::{Action, NotificationKind};
use crate::server::replay::{echo, history};

impl Player {
    /// Sends all that can be sent at `now`.
    pub fn play(&mut self, now: Duration, out: &mut impl Output) -> io::Result<PlayerState> {
        loop {
            let (cursors, bounds) = (&self.cursors, self.bounds);
            let is_free = |cursor: &TrackCursor| {
                bounds.is_none_or(|bounds| !self.plan.has(cursor) || bounds.admit(cursor))
            };
            self.awake.retain(|index| cursors[*index].is_ready() && is_free(&cursors[*index]));
            // The recording's own order, among the decks that can go on.
            let order = |index: &usize| {
                let cursor = &cursors[*index];
                (cursor.due.filter(|due| *due > now), cursor.step().map(|step| step.line))
            };
            let Some(index) = self.awake.iter().copied().min_by_key(order) else {
                return Ok(PlayerState::Idle);
            };
            let pause = self.pause(&self.cursors[index]);
            let cursor = &mut self.cursors[index];
            let is_new = cursor.due.is_none();
            match *cursor.due.get_or_insert(now.saturating_add(pause)) {
                due if due > now && is_new => continue,
                due if due > now => return Ok(PlayerState::Until(due)),
                _ => cursor.due = None,
            }
            if let Some(rest) = self.action(index, out)? {
                return Ok(rest);
            }
        }
    }

    /// The pause before a deck's next cue.
    fn pause(&self, cursor: &TrackCursor) -> Duration {
        let Some([before, step]) =
            cursor.track.steps.get(cursor.position.wrapping_sub(1)..).and_then(<[_]>::first_chunk)
        else {
            return Duration::ZERO;
        };
        let (settle, between) = match self.options.pace {
            _ if matches!(step.action, Action::AwaitRequest(_) | Action::AwaitAnswer { .. }) => {
                return Duration::ZERO;
            }
            _ if self.plan.delivery == Some(Delivery::AtOnce) => return Duration::ZERO,
            Pace::Recorded => return Duration::from_micros(step.t.saturating_sub(before.t)),
            Pace::Fast => (Duration::from_millis(25), Duration::ZERO),
            Pace::Steady => (Duration::from_millis(100), Duration::from_millis(1)),
        };
        match (&before.action, &step.action) {
            // Real turns take time, and some clients listen only once they have read the response.
            (Action::Respond { turn, .. }, _) if !turn.is_zero() => {
                if self.options.pace == Pace::Steady { settle } else { settle.min(*turn) }
            }
            // So that the client has the request in hand when the server dies.
            (Action::Request { .. }, Action::Fault(_)) => settle,
            (_, Action::Fault(_) | Action::Stderr(_)) => Duration::ZERO,
            _ => between,
        }
    }

    fn action(&mut self, index: usize, out: &mut impl Output) -> io::Result<Option<PlayerState>> {
        let cursor = &mut self.cursors[index];
        let (track, at) = (cursor.track.clone(), cursor.position);
        cursor.position += 1;
        match &track.steps[at].action {
            Action::AwaitRequest(_) | Action::ServerExited => {}
            Action::Respond { call, bytes, .. } => {
                if let Some(request) = cursor.requests.remove(call) {
                    let mut response = echo::frame(bytes);
                    if request.method == Method::ThreadResume {
                        let recorded = track.steps[*call].call().map(|call| &call.params);
                        response.edit(|frame| repage(frame, &request, recorded, cursor));
                    }
                    cursor.echo.apply(&mut response);
                    response.edit(|frame| fit(frame, &request));
                    out.frame(echo::bytes_of(&response))?;
                }
            }
            Action::Notify { bytes, kind } => {
                let mut notification = echo::frame(bytes);
                match kind {
                    NotificationKind::Started | NotificationKind::Completed => {
                        cursor.turn_is_open = *kind == NotificationKind::Started
                    }
                    NotificationKind::Resolved => notification.edit(|frame| {
                        if let Some(id) = frame.pointer_mut("/params/requestId") {
                            *id = cursor
                                .renumbered
                                .remove(&RequestId::from(&*id))
                                .unwrap_or(id.take());
                        }
                    }),
                    _ => {}
                }
                match kind {
                    NotificationKind::Delta => cursor.echo.name(&mut notification),
                    _ => cursor.echo.apply(&mut notification),
                }
                self.notify(echo::bytes_of(&notification), out)?;
            }
            Action::Request { .. } => self.ask(index, at, out)?,
            Action::AwaitAnswer { ask, recorded } => {
                let method = track.steps[*ask].question().map_or("", |(method, _)| method);
                let live = cursor.answer(*ask).cloned().unwrap_or_default();
                if Method::of(method).role() == Role::Decide && gist(&live) != gist(recorded) {
                    let (live, recorded) = (gist(&live), gist(recorded));
                    let message = format!(
                        "the client answered {method} with {live}, and the recording with {recorded}"
                    );
                    out.depart(Departure {
                        kind: DepartureKind::Decision,
                        line: Some(track.steps[at].line),
                        message,
                    });
                    return Ok((!self.options.keeps_going).then_some(PlayerState::Diverged));
                }
            }
            Action::Stderr(line) => out.stderr(line)?,
            Action::Fault(_) if self.bounds.is_some() => {}
            Action::Fault(fault) => return Ok(Some(PlayerState::Fault(*fault))),
        }
        Ok(None)
    }

    /// Sends the request of the cue `at`, for the first time or again.
    pub(super) fn ask(&mut self, index: usize, at: usize, out: &mut impl Output) -> io::Result<()> {
        let cursor = &mut self.cursors[index];
        let track = cursor.track.clone();
        let Action::Request { id, bytes, collides, .. } = &track.steps[at].action else {
            return Ok(());
        };
        let mut request = echo::frame(bytes);
        cursor.echo.apply(&mut request);
        let mut live_id = id.clone();
        if let Some(open) = collides.and_then(|call| cursor.requests.get(&call)) {
            request.edit(|frame| frame["id"] = open.id.clone());
            cursor.renumbered.insert(id.clone(), open.id.clone());
            live_id = RequestId::from(&open.id);
        }
        // A request that is sent again may have been answered in between.
        let earlier = cursor.asks.remove(&live_id);
        let is_same = |asked: &SentRequest| matches!(&track.steps[asked.step].action, Action::Request { bytes: sent, .. } if sent == bytes);
        let answer = earlier.filter(is_same).and_then(|asked| asked.answer);
        cursor.asks.insert(live_id, SentRequest { step: at, answer: answer.clone() });
        if answer.is_some() { Ok(()) } else { out.frame(echo::bytes_of(&request)) }
    }

    pub(super) fn notify(&self, bytes: &[u8], out: &mut impl Output) -> io::Result<()> {
        let is_unwanted =
            |frame: Frame<'_>| frame.method().is_some_and(|method| self.opted_out.contains(method));
        if !self.opted_out.is_empty() && Frame::parse(bytes).is_ok_and(is_unwanted) {
            Ok(())
        } else {
            out.frame(bytes)
        }
    }
}

/// Gives a resume its history in the form that it asks for, if the recorded one asked for another.
fn repage(
    response: &mut Value,
    request: &ClientRequest,
    recorded: Option<&Value>,
    cursor: &TrackCursor,
) {
    let form =
        |params: &Value| (params["excludeTurns"] == true, params["initialTurnsPage"].clone());
    let is_other = recorded.is_some_and(|recorded| form(recorded) != form(&request.params));
    if let Some(result) = response.get_mut("result").filter(|_| is_other) {
        let mut params = request.params.clone();
        cursor.echo.unname(&mut params);
        *result = history::result(request.method, &params, result.take(), cursor.played());
    }
}

/// Makes a recorded response the response to `request`.
fn fit(response: &mut Value, request: &ClientRequest) {
    response["id"] = request.id.clone();
    let Some(result) = response.get_mut("result").filter(|result| result.is_object()) else {
        return;
    };
    let asked = &request.params;
    for (pointer, value) in
        [("/model", &asked["model"]), ("/thread/ephemeral", &asked["ephemeral"])]
    {
        if let Some(slot) = result.pointer_mut(pointer).filter(|_| !value.is_null()) {
            slot.clone_from(value);
        }
    }
    match request.method {
        Method::ThreadStart => {
            result.pointer_mut("/thread/turns").into_iter().for_each(|turns| *turns = json!([]))
        }
        Method::TurnSteer if result.get("turnId").is_none() => {
            *result = json!({ "turnId": asked["expectedTurnId"] })
        }
        Method::TurnStart if result.get("turn").is_none() => {
            *result = json!({ "turn": { "id": result["turnId"], "items": [], "status": "inProgress", "error": null } })
        }
        _ => {}
    }
}

/// What an answer to an approval comes to.
fn gist(answer: &Value) -> &str {
    match answer["result"]["decision"].as_str() {
        _ if approves(answer) => "accept",
        Some(word) => word,
        None if answer.get("error").is_some() => "an error",
        None => "no decision",
    }
}
