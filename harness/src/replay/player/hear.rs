//! Matches what the client sends against the script: by method and thread, never by position.

use std::io;

use codex_projection::{Frame, RequestId};
use serde_json::{Value, json};

use super::{Departure, Kind, Outlet, Player};
use crate::{
    payload::tree,
    replay::{
        echo,
        lane::{Lane, Request},
        script::{Act, Role},
        stock,
    },
    terminal::shorten,
};

/// The most threads that are opened beyond those of the recording.
const MAX_SIDE_THREADS: usize = 1000;

impl Player {
    /// Takes a line from the client. Call [`Player::play`] next.
    pub fn hear(&mut self, bytes: &[u8], out: &mut impl Outlet) -> io::Result<()> {
        let mut record = echo::frame(bytes);
        self.swap_in(&mut record);
        let bytes = record.frame().map_or(bytes, |(_, bytes)| bytes);
        match Frame::parse(bytes) {
            Ok(Frame::Request { id, method, params }) => {
                let request =
                    Request { id: json!(id), method: method.into(), params: tree(params) };
                self.requested(request, out)?;
            }
            Ok(Frame::Response { id, .. }) => {
                self.answered(&id, record.json().unwrap_or_default(), out)
            }
            Ok(Frame::Notification { .. }) => {}
            Err(_) if bytes.trim_ascii().is_empty() => {}
            Err(why) => {
                let line = shorten(&String::from_utf8_lossy(bytes), 80);
                out.depart(self.departure(
                    Kind::Stray,
                    None,
                    format!("the client sent {line:?}, which is {why}"),
                ));
            }
        }
        Ok(())
    }

    fn requested(&mut self, mut request: Request, out: &mut impl Outlet) -> io::Result<()> {
        let role = Role::of(&request.method);
        if role == Some(Role::Input) {
            self.hand_over(&mut request);
        }
        let home = self.lanes.iter().position(|lane| lane.has(&request.params["threadId"]));
        if let Some((index, at)) = role.and_then(|role| self.cue_for(role, &request, home)) {
            self.lanes[index].echo.cwd(self.script.cwd.as_deref(), &request.params);
            self.lanes[index].meet(at, request);
            self.awake.insert(index);
            return Ok(());
        }

        let response = self.errand(&request).unwrap_or_else(|| {
            let thread = request.params["threadId"].as_str();
            let on = thread.map(|thread| format!(" on thread {thread}")).unwrap_or_default();
            let message = format!("the recording has no answer to {}{on} here", request.method);
            // Codex's own code for a method that it does not know.
            let error = json!({ "code": -32600, "message": format!("codex-conform: {message}") });
            out.depart(self.departure(Kind::Unmatched, home, message));
            json!({ "id": 0, "error": error }).to_string().into_bytes()
        });
        let mut response = echo::frame(&response);
        response.edit(|frame| frame["id"] = request.id.clone());
        self.send(response, out)?;

        if request.method == "initialize" {
            let names = &request.params["capabilities"]["optOutNotificationMethods"];
            let names = names.as_array().into_iter().flatten().filter_map(Value::as_str);
            self.opted_out = names.map(str::to_owned).collect();
            for notification in &self.script.greeting {
                self.notify(echo::frame(notification), out)?;
            }
        } else if let (Some(Role::Resume), Some(index)) = (role, home) {
            // APR-5: a resume sends the open request again.
            self.lanes[index].is_open = true;
            self.awake.insert(index);
            if let Some(&Act::Answer { ask, .. }) = self.lanes[index].cue().map(|cue| &cue.act) {
                self.ask(index, ask, out)?;
            }
        }
        Ok(())
    }

    /// The lane and the cue that a request meets.
    fn cue_for(
        &mut self,
        role: Role,
        request: &Request,
        home: Option<usize>,
    ) -> Option<(usize, usize)> {
        match (role, home) {
            (Role::Start, _) => self.open(request),
            (_, None) => None,
            // A fork opens the track of the thread that it makes.
            _ if request.method == "thread/fork" => {
                let mut lanes = self.lanes.iter().enumerate();
                lanes.find_map(|(index, lane)| Some((index, lane.find(role, request)?)))
            }
            (_, Some(index)) => {
                if !self.lanes[index].is_open {
                    self.return_to(index, request);
                }
                Some((index, self.lanes[index].find(role, request)?))
            }
        }
    }

    /// The client names a thread that it did not open here, so it has been here before.
    fn return_to(&mut self, index: usize, request: &Request) {
        let recalled = self.recall(index);
        let lane = &mut self.lanes[index];
        if let Some((recalled, is_after_fault)) = recalled {
            (*lane, self.has_recovered) = (recalled, is_after_fault);
            // The client has left by itself, so the recording's own break has happened.
            if let Some(Act::Fault(_)) = lane.cue().map(|cue| &cue.act) {
                lane.cursor += 1;
            }
        } else if request.method == "thread/resume" {
            let resume = lane.calls_from(0).find(|(_, call)| call.role == Role::Resume);
            let first_input = || lane.calls_from(0).find(|(_, call)| call.role == Role::Input);
            lane.cursor = resume.or_else(first_input).map_or(0, |(at, _)| at);
        }
    }

    /// The lane for a `thread/start`: the one that a fault broke off, a fresh one, or a side thread.
    fn open(&mut self, request: &Request) -> Option<(usize, usize)> {
        let place = self.memory.recall();
        let broken_off = place.tracks.iter().zip(&self.lanes).enumerate().find_map(
            |(index, ((cursor, _), lane))| {
                let (at, call) = lane.calls_from(*cursor).next()?;
                (place.is_after_fault && *cursor > 0 && !lane.is_open && call.role == Role::Resume)
                    .then_some((index, at))
            },
        );
        if let Some((index, at)) = broken_off {
            (self.lanes[index].cursor, self.has_recovered) = (at, true);
            return broken_off;
        }

        let fresh = self.lanes.iter().enumerate().filter(|(_, lane)| !lane.is_open);
        let fresh = fresh.filter_map(|(index, lane)| {
            let (at, call) = lane.calls_from(0).next()?;
            let rank = match call.role {
                Role::Start => u8::from(call.params != request.params),
                Role::Resume => 2,
                _ => return None,
            };
            Some((rank, index, at))
        });
        if let Some((_, index, at)) = fresh.min() {
            return Some((index, at));
        }
        Some((self.add_side_lane()?, 0))
    }

    pub(super) fn add_side_lane(&mut self) -> Option<usize> {
        let number = self.lanes.len() - self.script.tracks.len();
        (number < MAX_SIDE_THREADS).then(|| {
            self.lanes.push(Lane::new(stock::side_thread(&self.script.stock, number), true));
            self.lanes.len() - 1
        })
    }

    fn answered(&mut self, id: &RequestId, answer: Value, out: &mut impl Outlet) {
        let open = |lane: &Lane| lane.asks.get(id).is_some_and(|asked| asked.answer.is_none());
        let Some(index) = self.lanes.iter().position(open) else {
            let message =
                format!("the client answered the id {id}, under which no request is open");
            return out.depart(self.departure(Kind::Stray, None, message));
        };
        let lane = &mut self.lanes[index];
        if let Some(asked) = lane.asks.get_mut(id) {
            asked.answer = Some(answer);
            let ask = asked.cue;
            lane.answered(ask);
        }
        self.awake.insert(index);
    }

    fn departure(&self, kind: Kind, lane: Option<usize>, message: String) -> Departure {
        let lane =
            lane.map(|index| &self.lanes[index]).or(self.lanes.iter().find(|lane| lane.is_open));
        let cue = lane
            .filter(|lane| !lane.is_side)
            .and_then(|lane| lane.cue().or(lane.track.cues.last()));
        Departure { kind, line: cue.map(|cue| cue.line), message }
    }
}
