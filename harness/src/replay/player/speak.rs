//! Sends each cue once its cause has come.

use std::{io, time::Duration};

use codex_projection::{Frame, Record, RequestId};
use serde_json::{Value, json};

use super::{Departure, Kind, Outlet, Pace, Player, Rest};
use crate::{
    payload::approves,
    replay::{
        echo,
        lane::{Asked, Lane, Request},
        script::{Act, Notice},
    },
    scenario::Delivery,
};

impl Player {
    /// Sends all that can be sent at `now`.
    pub fn play(&mut self, now: Duration, out: &mut impl Outlet) -> io::Result<Rest> {
        loop {
            let lanes = &self.lanes;
            self.awake.retain(|index| lanes[*index].is_ready());
            // The recording's own order, among the lanes that can go on.
            let order = |index: &usize| {
                let lane = &lanes[*index];
                (lane.due.filter(|due| *due > now), lane.cue().map(|cue| cue.line))
            };
            let Some(index) = self.awake.iter().copied().min_by_key(order) else {
                return Ok(Rest::Idle);
            };
            let pause = self.pause(&self.lanes[index]);
            let lane = &mut self.lanes[index];
            let is_new = lane.due.is_none();
            match *lane.due.get_or_insert(now.saturating_add(pause)) {
                due if due > now && is_new => continue,
                due if due > now => return Ok(Rest::Until(due)),
                _ => lane.due = None,
            }
            if let Some(rest) = self.act(index, out)? {
                return Ok(rest);
            }
        }
    }

    /// The pause before a lane's next cue.
    fn pause(&self, lane: &Lane) -> Duration {
        let Some([before, cue]) =
            lane.track.cues.get(lane.cursor.wrapping_sub(1)..).and_then(<[_]>::first_chunk)
        else {
            return Duration::ZERO;
        };
        let (settle, between) = match self.pace {
            _ if matches!(cue.act, Act::Await(_) | Act::Answer { .. }) => return Duration::ZERO,
            _ if self.script.delivery == Some(Delivery::AtOnce) => return Duration::ZERO,
            Pace::Recorded => return Duration::from_micros(cue.t.saturating_sub(before.t)),
            Pace::Fast => (Duration::from_millis(25), Duration::ZERO),
            Pace::Steady => (Duration::from_millis(100), Duration::from_millis(1)),
        };
        match (&before.act, &cue.act) {
            // Real turns take time, and some clients listen only once they have read the response.
            (Act::Respond { turn, .. }, _) if !turn.is_zero() => {
                if self.pace == Pace::Steady {
                    settle
                } else {
                    settle.min(*turn)
                }
            }
            // So that the client has the request in hand when the server dies.
            (Act::Ask { .. }, Act::Fault(_)) => settle,
            (_, Act::Fault(_) | Act::Stderr(_)) => Duration::ZERO,
            _ => between,
        }
    }

    fn act(&mut self, index: usize, out: &mut impl Outlet) -> io::Result<Option<Rest>> {
        let lane = &mut self.lanes[index];
        let (track, at) = (lane.track.clone(), lane.cursor);
        lane.cursor += 1;
        match &track.cues[at].act {
            Act::Await(_) => {}
            Act::Respond { call, bytes, .. } => {
                if let Some(request) = lane.requests.remove(call) {
                    let mut response = echo::frame(bytes);
                    lane.echo.apply(&mut response);
                    response.edit(|frame| fit(frame, &request));
                    self.send(response, out)?;
                }
            }
            Act::Notify { bytes, kind } => {
                let mut notification = echo::frame(bytes);
                match kind {
                    Notice::Started | Notice::Completed => {
                        lane.turn_is_open = *kind == Notice::Started
                    }
                    Notice::Resolved => notification.edit(|frame| {
                        if let Some(id) = frame.pointer_mut("/params/requestId") {
                            *id =
                                lane.renumbered.remove(&RequestId::from(&*id)).unwrap_or(id.take());
                        }
                    }),
                    _ => {}
                }
                if *kind != Notice::Delta {
                    lane.echo.apply(&mut notification);
                }
                self.notify(notification, out)?;
            }
            Act::Ask { .. } => self.ask(index, at, out)?,
            Act::Answer { ask, recorded } => {
                let (method, _) = track.cues[*ask].request();
                let live = lane.answer(*ask).cloned().unwrap_or_default();
                // Only these decisions change what codex does next in a way that the client can see.
                let decides = method.contains("commandExecution") || method.contains("fileChange");
                if decides && gist(&live) != gist(recorded) {
                    let (live, recorded) = (gist(&live), gist(recorded));
                    let message = format!(
                        "the client answered {method} with {live}, and the recording with {recorded}"
                    );
                    out.depart(Departure {
                        kind: Kind::Decision,
                        line: Some(track.cues[at].line),
                        message,
                    });
                    return Ok((!self.keeps_going).then_some(Rest::Diverged));
                }
            }
            Act::Stderr(line) => out.stderr(line)?,
            Act::Fault(fault) => return Ok(Some(Rest::Fault(*fault))),
        }
        Ok(None)
    }

    /// Sends the request of the cue `at`, for the first time or again.
    pub(super) fn ask(&mut self, index: usize, at: usize, out: &mut impl Outlet) -> io::Result<()> {
        let lane = &mut self.lanes[index];
        let track = lane.track.clone();
        let Act::Ask { id, bytes, collides } = &track.cues[at].act else { return Ok(()) };
        let mut request = echo::frame(bytes);
        lane.echo.apply(&mut request);
        let mut live_id = id.clone();
        if let Some(open) = collides.and_then(|call| lane.requests.get(&call)) {
            request.edit(|frame| frame["id"] = open.id.clone());
            lane.renumbered.insert(id.clone(), open.id.clone());
            live_id = RequestId::from(&open.id);
        }
        // A request that is sent again may have been answered in between.
        let earlier = lane.asks.remove(&live_id);
        let is_same = |asked: &Asked| matches!(&track.cues[asked.cue].act, Act::Ask { bytes: sent, .. } if sent == bytes);
        let answer = earlier.filter(is_same).and_then(|asked| asked.answer);
        lane.asks.insert(live_id, Asked { cue: at, answer: answer.clone() });
        if answer.is_some() { Ok(()) } else { self.send(request, out) }
    }

    pub(super) fn notify(&self, notification: Record<'_>, out: &mut impl Outlet) -> io::Result<()> {
        let is_unwanted = |bytes| {
            Frame::parse(bytes).is_ok_and(|frame| {
                frame.method().is_some_and(|method| self.opted_out.contains(method))
            })
        };
        match notification.frame() {
            Some((_, bytes)) if !self.opted_out.is_empty() && is_unwanted(bytes) => Ok(()),
            _ => self.send(notification, out),
        }
    }

    pub(super) fn send(&self, mut frame: Record<'_>, out: &mut impl Outlet) -> io::Result<()> {
        self.swap_out(&mut frame);
        frame.frame().map_or(Ok(()), |(_, bytes)| out.frame(bytes))
    }
}

/// Makes a recorded response the response to `request`.
fn fit(response: &mut Value, request: &Request) {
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
    match &*request.method {
        "thread/start" => {
            result.pointer_mut("/thread/turns").into_iter().for_each(|turns| *turns = json!([]))
        }
        "turn/steer" if result.get("turnId").is_none() => {
            *result = json!({ "turnId": asked["expectedTurnId"] })
        }
        "turn/start" if result.get("turn").is_none() => {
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
