//! Sends each cue once its cause has come.

use std::{io, time::Duration};

use codex_projection::{Frame, RequestId};
use serde_json::{Value, json};

use super::{Departure, DepartureKind, Outlet, Pace, Player, Rest};
use crate::protocol::payload::approves;
use crate::protocol::{Delivery, Method, Role};
use crate::server::replay::cursor::{Asked, Deck, Pending};
use crate::server::replay::plan::{Act, Notice};
use crate::server::replay::{echo, history};

impl Player {
    /// Sends all that can be sent at `now`.
    pub fn play(&mut self, now: Duration, out: &mut impl Outlet) -> io::Result<Rest> {
        loop {
            let (decks, bounds) = (&self.decks, self.bounds);
            let is_free = |deck: &Deck| {
                bounds.is_none_or(|bounds| !self.playbook.has(deck) || bounds.admit(deck))
            };
            self.awake.retain(|index| decks[*index].is_ready() && is_free(&decks[*index]));
            // The recording's own order, among the decks that can go on.
            let order = |index: &usize| {
                let deck = &decks[*index];
                (deck.due.filter(|due| *due > now), deck.cue().map(|cue| cue.line))
            };
            let Some(index) = self.awake.iter().copied().min_by_key(order) else {
                return Ok(Rest::Idle);
            };
            let pause = self.pause(&self.decks[index]);
            let deck = &mut self.decks[index];
            let is_new = deck.due.is_none();
            match *deck.due.get_or_insert(now.saturating_add(pause)) {
                due if due > now && is_new => continue,
                due if due > now => return Ok(Rest::Until(due)),
                _ => deck.due = None,
            }
            if let Some(rest) = self.act(index, out)? {
                return Ok(rest);
            }
        }
    }

    /// The pause before a deck's next cue.
    fn pause(&self, deck: &Deck) -> Duration {
        let Some([before, cue]) =
            deck.track.cues.get(deck.cursor.wrapping_sub(1)..).and_then(<[_]>::first_chunk)
        else {
            return Duration::ZERO;
        };
        let (settle, between) = match self.terms.pace {
            _ if matches!(cue.act, Act::Await(_) | Act::Answer { .. }) => return Duration::ZERO,
            _ if self.playbook.delivery == Some(Delivery::AtOnce) => return Duration::ZERO,
            Pace::Recorded => return Duration::from_micros(cue.t.saturating_sub(before.t)),
            Pace::Fast => (Duration::from_millis(25), Duration::ZERO),
            Pace::Steady => (Duration::from_millis(100), Duration::from_millis(1)),
        };
        match (&before.act, &cue.act) {
            // Real turns take time, and some clients listen only once they have read the response.
            (Act::Respond { turn, .. }, _) if !turn.is_zero() => {
                if self.terms.pace == Pace::Steady { settle } else { settle.min(*turn) }
            }
            // So that the client has the request in hand when the server dies.
            (Act::Ask { .. }, Act::Fault(_)) => settle,
            (_, Act::Fault(_) | Act::Stderr(_)) => Duration::ZERO,
            _ => between,
        }
    }

    fn act(&mut self, index: usize, out: &mut impl Outlet) -> io::Result<Option<Rest>> {
        let deck = &mut self.decks[index];
        let (track, at) = (deck.track.clone(), deck.cursor);
        deck.cursor += 1;
        match &track.cues[at].act {
            Act::Await(_) | Act::Outage => {}
            Act::Respond { call, bytes, .. } => {
                if let Some(request) = deck.requests.remove(call) {
                    let mut response = echo::frame(bytes);
                    if request.verb == Method::ThreadResume {
                        let recorded = track.cues[*call].call().map(|call| &call.params);
                        response.edit(|frame| repage(frame, &request, recorded, deck));
                    }
                    deck.echo.apply(&mut response);
                    response.edit(|frame| fit(frame, &request));
                    out.frame(echo::bytes_of(&response))?;
                }
            }
            Act::Notify { bytes, kind } => {
                let mut notification = echo::frame(bytes);
                match kind {
                    Notice::Started | Notice::Completed => {
                        deck.turn_is_open = *kind == Notice::Started
                    }
                    Notice::Resolved => notification.edit(|frame| {
                        if let Some(id) = frame.pointer_mut("/params/requestId") {
                            *id =
                                deck.renumbered.remove(&RequestId::from(&*id)).unwrap_or(id.take());
                        }
                    }),
                    _ => {}
                }
                match kind {
                    Notice::Delta => deck.echo.name(&mut notification),
                    _ => deck.echo.apply(&mut notification),
                }
                self.notify(echo::bytes_of(&notification), out)?;
            }
            Act::Ask { .. } => self.ask(index, at, out)?,
            Act::Answer { ask, recorded } => {
                let method = track.cues[*ask].question().map_or("", |(method, _)| method);
                let live = deck.answer(*ask).cloned().unwrap_or_default();
                if Method::of(method).role() == Role::Decide && gist(&live) != gist(recorded) {
                    let (live, recorded) = (gist(&live), gist(recorded));
                    let message = format!(
                        "the client answered {method} with {live}, and the recording with {recorded}"
                    );
                    out.depart(Departure {
                        kind: DepartureKind::Decision,
                        line: Some(track.cues[at].line),
                        message,
                    });
                    return Ok((!self.terms.keeps_going).then_some(Rest::Diverged));
                }
            }
            Act::Stderr(line) => out.stderr(line)?,
            Act::Fault(_) if self.bounds.is_some() => {}
            Act::Fault(fault) => return Ok(Some(Rest::Fault(*fault))),
        }
        Ok(None)
    }

    /// Sends the request of the cue `at`, for the first time or again.
    pub(super) fn ask(&mut self, index: usize, at: usize, out: &mut impl Outlet) -> io::Result<()> {
        let deck = &mut self.decks[index];
        let track = deck.track.clone();
        let Act::Ask { id, bytes, collides, .. } = &track.cues[at].act else { return Ok(()) };
        let mut request = echo::frame(bytes);
        deck.echo.apply(&mut request);
        let mut live_id = id.clone();
        if let Some(open) = collides.and_then(|call| deck.requests.get(&call)) {
            request.edit(|frame| frame["id"] = open.id.clone());
            deck.renumbered.insert(id.clone(), open.id.clone());
            live_id = RequestId::from(&open.id);
        }
        // A request that is sent again may have been answered in between.
        let earlier = deck.asks.remove(&live_id);
        let is_same = |asked: &Asked| matches!(&track.cues[asked.cue].act, Act::Ask { bytes: sent, .. } if sent == bytes);
        let answer = earlier.filter(is_same).and_then(|asked| asked.answer);
        deck.asks.insert(live_id, Asked { cue: at, answer: answer.clone() });
        if answer.is_some() { Ok(()) } else { out.frame(echo::bytes_of(&request)) }
    }

    pub(super) fn notify(&self, bytes: &[u8], out: &mut impl Outlet) -> io::Result<()> {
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
fn repage(response: &mut Value, request: &Pending, recorded: Option<&Value>, deck: &Deck) {
    let form =
        |params: &Value| (params["excludeTurns"] == true, params["initialTurnsPage"].clone());
    let is_other = recorded.is_some_and(|recorded| form(recorded) != form(&request.params));
    if let Some(result) = response.get_mut("result").filter(|_| is_other) {
        let mut params = request.params.clone();
        deck.echo.unname(&mut params);
        *result = history::result(request.verb, &params, result.take(), deck.played());
    }
}

/// Makes a recorded response the response to `request`.
fn fit(response: &mut Value, request: &Pending) {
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
    match request.verb {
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
