//! Matches what the client sends against the playbook: by method and thread, never by position.

use std::io;

use codex_projection::{Frame, RequestId};
use serde_json::{Value, json};

use super::{Departure, DepartureKind, Output, Player};
use crate::codex::mask_inherited;
use crate::codex::survey::INVALID_REQUEST;
use crate::platform::terminal::shorten;
use crate::protocol::payload::tree;
use crate::protocol::{Method, Role};
use crate::server::replay::cursor::{ClientRequest, TrackCursor};
use crate::server::replay::plan::{Action, SideRequests, Step};
use crate::server::replay::progress::Progress;

impl Player {
    /// Takes a line from the client. Call [`Player::play`] next.
    pub fn receive(
        &mut self,
        bytes: &[u8],
        before: Progress,
        out: &mut impl Output,
    ) -> io::Result<()> {
        self.before = before;
        self.recall_ids();
        if self.plan.is_mute {
            return Ok(());
        }
        match Frame::parse(bytes) {
            Ok(Frame::Request { id, method, params }) => {
                let (id, frame) = (json!(id), serde_json::from_slice(bytes).unwrap_or_default());
                self.requested(
                    ClientRequest {
                        id,
                        method_name: method.to_string(),
                        method: Method::of(&method),
                        params: tree(params),
                        frame,
                    },
                    out,
                )?;
            }
            Ok(Frame::Response { id, .. }) => {
                self.answered(&id, serde_json::from_slice(bytes).unwrap_or_default(), out)
            }
            Ok(Frame::Notification { .. }) => {}
            Err(_) if bytes.trim_ascii().is_empty() => {}
            Err(why) => {
                let line = shorten(&mask_inherited::message(bytes), 80);
                let message = format!("the client sent {line:?}, which is {why}");
                out.depart(self.departure(DepartureKind::Stray, None, message));
            }
        }
        Ok(())
    }

    fn requested(&mut self, request: ClientRequest, out: &mut impl Output) -> io::Result<()> {
        let home = self.cursors.iter().position(|cursor| cursor.has(&request.params["threadId"]));
        if !self.options.is_lenient
            && let Some(error) = self.refusal(&request, home)
        {
            return self.refuse(request, home, error, out);
        }
        let is_first = |own: &usize| {
            request.method.role() == Role::Input
                && request.params["threadId"] == self.cursors[*own].root()
        };
        let home =
            home.filter(is_first).map(|own| self.assign_first_input(own, &request.params)).or(home);
        if let Some((index, at)) = self.step_for(&request, home) {
            self.meet(index, at, request);
            return Ok(());
        }

        let frames = self.side_request(&request, home);
        let thread = request.params["threadId"].as_str();
        let on = thread.map(|thread| format!(" on thread {thread}")).unwrap_or_default();
        let message = format!("the recording has no answer to {}{on} here", request.method_name);
        let error =
            json!({ "code": INVALID_REQUEST, "message": format!("codex-conform: {message}") });
        let ends_turn =
            frames.iter().flatten().any(|frame| Method::of_frame(frame) == Method::TurnCompleted);
        if frames.is_none() || ends_turn {
            out.depart(self.departure(DepartureKind::Unmatched, home, message));
        }
        let mut is_accepted = false;
        for mut frame in frames.unwrap_or_else(|| vec![json!({ "error": error })]) {
            if frame.get("method").is_none() {
                (frame["id"], is_accepted) = (request.id.clone(), frame.get("result").is_some());
            }
            self.notify(frame.to_string().as_bytes(), out)?;
        }
        if !is_accepted {
            return Ok(());
        }

        self.remember(&request, home);
        if request.method == Method::Initialize {
            let names = &request.params["capabilities"]["optOutNotificationMethods"];
            let names = names.as_array().into_iter().flatten().filter_map(Value::as_str);
            (self.opted_out, self.hello) =
                (names.map(str::to_owned).collect(), Some(request.params.clone()));
            for notification in &self.plan.greeting {
                self.notify(notification, out)?;
            }
        } else if let (Role::Resume, Some(index)) = (request.method.role(), home) {
            // APR-5: a resume sends the open request again.
            self.cursors[index].is_open = true;
            self.awake.insert(index);
            if let Some(&Action::AwaitAnswer { ask, .. }) =
                self.cursors[index].step().map(|step| &step.action)
            {
                self.ask(index, ask, out)?;
            }
        }
        Ok(())
    }

    fn meet(&mut self, index: usize, at: usize, request: ClientRequest) {
        self.cursors[index].echo.cwd(self.plan.cwd.as_deref(), &request.params);
        self.cursors[index].meet(at, request);
        self.awake.insert(index);
    }

    /// If codex refused the recorded client for the same mistake, the recording answers, and so goes on.
    fn refuse(
        &mut self,
        request: ClientRequest,
        home: Option<usize>,
        error: Value,
        out: &mut impl Output,
    ) -> io::Result<()> {
        let cursor = home.filter(|at| self.cursors[*at].is_open && request.method.drives());
        let step = cursor.and_then(|index| Some((index, self.find(index, &request)?)));
        if let Some((index, at)) =
            step.filter(|(index, at)| self.was_refused_alike(&request, &self.cursors[*index], *at))
        {
            self.meet(index, at, request);
            return Ok(());
        }
        let (method, why) = (&request.method_name, error["message"].as_str().unwrap_or_default());
        let recorded = self.plan.side_requests.get(method);
        let mut response = json!({ "error": error, "id": request.id });
        match recorded.and_then(|side_requests| side_requests.with(&request.params, true).first()) {
            Some(side_request) => drop(self.given.insert(side_request.line)),
            None if why.contains("unknown variant") && why.contains(method) => {
                let message = format!(
                    "the recording has no answer to {method}, and codex has no such method"
                );
                response["error"]["message"] = format!("{why}; codex-conform: {message}").into();
                out.depart(self.departure(DepartureKind::Unmatched, home, message));
            }
            None => out.depart(self.departure(
                DepartureKind::Refused,
                home,
                format!("codex refuses this {method}: {why}"),
            )),
        }
        out.frame(response.to_string().as_bytes())
    }

    /// The deck and the cue that a request meets.
    fn step_for(&mut self, request: &ClientRequest, home: Option<usize>) -> Option<(usize, usize)> {
        match (request.method.role(), home) {
            _ if !request.method.drives() => None,
            (Role::Start, _) => self.open(request),
            (_, None) => None,
            // A fork opens the track of the thread that it makes.
            _ if request.method == Method::ThreadFork => {
                let mut cursors = self.cursors.iter().enumerate();
                cursors.find_map(|(index, cursor)| Some((index, cursor.find(request)?)))
            }
            (Role::Input, Some(index)) if !self.may_play(index, &request.params) => None,
            (_, Some(index)) => {
                if !self.cursors[index].is_open {
                    self.return_to(index, request);
                }
                Some((index, self.find(index, request)?))
            }
        }
    }

    /// The client names a thread that it did not open here, so it has been here before.
    fn return_to(&mut self, index: usize, request: &ClientRequest) {
        let recalled = self.recall(index);
        let cursor = &mut self.cursors[index];
        if let Some((recalled, is_after_fault)) = recalled {
            (*cursor, self.has_recovered) = (recalled, is_after_fault);
            // The client has left by itself, so the recording's own break has happened.
            if let (Some(Action::Fault(_)), None) =
                (cursor.step().map(|step| &step.action), self.bounds)
            {
                cursor.position += 1;
            }
        } else if request.method == Method::ThreadResume {
            let resume = cursor.calls_from(0).find(|(_, call)| call.method.role() == Role::Resume);
            cursor.position =
                resume.map(|(at, _)| at).or(cursor.next_input().map(|(at, _)| at)).unwrap_or(0);
        }
    }

    /// The deck for a `thread/start`: the one that a fault broke off, a fresh one, or a side thread.
    fn open(&mut self, request: &ClientRequest) -> Option<(usize, usize)> {
        let place = &self.before;
        let mut cursors = place.tracks.iter().zip(&self.cursors).enumerate();
        let broken_off = cursors.find_map(|(index, ((position, _), cursor))| {
            let (at, call) = cursor.calls_from(*position).next()?;
            let is_left = place.is_after_fault && *position > 0 && !cursor.is_open;
            (is_left && call.method == Method::ThreadResume).then_some((index, at))
        });
        if let Some((index, at)) = broken_off {
            (self.cursors[index].position, self.has_recovered) = (at, true);
            return broken_off;
        }

        let fresh = self
            .cursors
            .iter()
            .enumerate()
            .filter(|(index, cursor)| !cursor.is_open && !self.is_taken(*index));
        let fresh = fresh.filter_map(|(index, cursor)| {
            let (at, call) = cursor.calls_from(0).next()?;
            let rank = match call.method.role() {
                Role::Start => u8::from(call.params != request.params),
                Role::Resume if self.bounds.is_none() => 2,
                _ => return None,
            };
            Some((rank, index, at))
        });
        if let Some((_, index, at)) = fresh.min() {
            return Some((index, at));
        }
        // What codex refused to the recorded client is refused again, before any thread is made up.
        let refusals = self.plan.side_requests.get(&request.method_name).into_iter();
        if !self.options.is_lenient
            && refusals
                .flat_map(SideRequests::all)
                .any(|one| !self.given.contains(&one.line) || !self.plan.has_turn())
        {
            return None;
        }
        Some((self.add_side_cursor(self.side_track())?, 0))
    }

    fn answered(&mut self, id: &RequestId, answer: Value, out: &mut impl Output) {
        let open =
            |cursor: &TrackCursor| cursor.asks.get(id).is_some_and(|asked| asked.answer.is_none());
        let Some(index) = self.cursors.iter().position(open) else {
            let message =
                format!("the client answered the id {id}, under which no request is open");
            return out.depart(self.departure(DepartureKind::Stray, None, message));
        };
        let cursor = &mut self.cursors[index];
        if let Some(asked) = cursor.asks.get_mut(id) {
            let (ask, is_cancel) = (asked.step, answer["result"]["decision"] == "cancel");
            asked.answer = Some(answer);
            cursor.answered(ask);
            // To cancel an approval is another way to stop its turn.
            let is_stop = cursor
                .step()
                .and_then(Step::call)
                .is_some_and(|call| call.method == Method::TurnInterrupt);
            cursor.position += usize::from(
                is_cancel && is_stop && !cursor.requests.contains_key(&cursor.position),
            );
        }
        self.awake.insert(index);
    }

    fn departure(&self, kind: DepartureKind, cursor: Option<usize>, message: String) -> Departure {
        let cursor = cursor
            .map(|index| &self.cursors[index])
            .or(self.cursors.iter().find(|cursor| cursor.is_open));
        let step = cursor
            .filter(|cursor| !cursor.is_side)
            .and_then(|cursor| cursor.step().or(cursor.track.steps.last()));
        Departure { kind, line: step.map(|step| step.line), message }
    }
}
