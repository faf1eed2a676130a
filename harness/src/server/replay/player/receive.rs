//! Matches what the client sends against the playbook: by method and thread, never by position.

use std::io;

use codex_projection::{Frame, RequestId};
use serde_json::{Value, json};

use super::{Departure, DepartureKind, Outlet, Player};
use crate::codex::mask_inherited;
use crate::codex::survey::INVALID_REQUEST;
use crate::platform::terminal::shorten;
use crate::protocol::payload::tree;
use crate::protocol::{Method, Role};
use crate::server::replay::cursor::{Deck, Pending};
use crate::server::replay::plan::{Act, Cue, Errands};
use crate::server::replay::progress::Place;

impl Player {
    /// Takes a line from the client. Call [`Player::play`] next.
    pub fn hear(&mut self, bytes: &[u8], before: Place, out: &mut impl Outlet) -> io::Result<()> {
        self.before = before;
        self.recall_ids();
        if self.playbook.is_mute {
            return Ok(());
        }
        match Frame::parse(bytes) {
            Ok(Frame::Request { id, method, params }) => {
                let (id, verb, frame) = (
                    json!(id),
                    Method::of(&method),
                    serde_json::from_slice(bytes).unwrap_or_default(),
                );
                self.requested(
                    Pending { id, method: method.into(), verb, params: tree(params), frame },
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

    fn requested(&mut self, request: Pending, out: &mut impl Outlet) -> io::Result<()> {
        let home = self.decks.iter().position(|deck| deck.has(&request.params["threadId"]));
        if !self.terms.is_lenient
            && let Some(error) = self.refusal(&request, home)
        {
            return self.refuse(request, home, error, out);
        }
        let is_first = |own: &usize| {
            request.verb.role() == Role::Input
                && request.params["threadId"] == self.decks[*own].root()
        };
        let home = home.filter(is_first).map(|own| self.cast(own, &request.params)).or(home);
        if let Some((index, at)) = self.cue_for(&request, home) {
            self.meet(index, at, request);
            return Ok(());
        }

        let frames = self.errand(&request, home);
        let thread = request.params["threadId"].as_str();
        let on = thread.map(|thread| format!(" on thread {thread}")).unwrap_or_default();
        let message = format!("the recording has no answer to {}{on} here", request.method);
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
        if request.verb == Method::Initialize {
            let names = &request.params["capabilities"]["optOutNotificationMethods"];
            let names = names.as_array().into_iter().flatten().filter_map(Value::as_str);
            (self.opted_out, self.hello) =
                (names.map(str::to_owned).collect(), Some(request.params.clone()));
            for notification in &self.playbook.greeting {
                self.notify(notification, out)?;
            }
        } else if let (Role::Resume, Some(index)) = (request.verb.role(), home) {
            // APR-5: a resume sends the open request again.
            self.decks[index].is_open = true;
            self.awake.insert(index);
            if let Some(&Act::Answer { ask, .. }) = self.decks[index].cue().map(|cue| &cue.act) {
                self.ask(index, ask, out)?;
            }
        }
        Ok(())
    }

    fn meet(&mut self, index: usize, at: usize, request: Pending) {
        self.decks[index].echo.cwd(self.playbook.cwd.as_deref(), &request.params);
        self.decks[index].meet(at, request);
        self.awake.insert(index);
    }

    /// If codex refused the recorded client for the same mistake, the recording answers, and so goes on.
    fn refuse(
        &mut self,
        request: Pending,
        home: Option<usize>,
        error: Value,
        out: &mut impl Outlet,
    ) -> io::Result<()> {
        let deck = home.filter(|at| self.decks[*at].is_open && request.verb.drives());
        let cue = deck.and_then(|index| Some((index, self.find(index, &request)?)));
        if let Some((index, at)) =
            cue.filter(|(index, at)| self.was_refused_alike(&request, &self.decks[*index], *at))
        {
            self.meet(index, at, request);
            return Ok(());
        }
        let (method, why) = (&request.method, error["message"].as_str().unwrap_or_default());
        let recorded = self.playbook.errands.get(method);
        let mut response = json!({ "error": error, "id": request.id });
        match recorded.and_then(|errands| errands.with(&request.params, true).first()) {
            Some(errand) => drop(self.given.insert(errand.line)),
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
    fn cue_for(&mut self, request: &Pending, home: Option<usize>) -> Option<(usize, usize)> {
        match (request.verb.role(), home) {
            _ if !request.verb.drives() => None,
            (Role::Start, _) => self.open(request),
            (_, None) => None,
            // A fork opens the track of the thread that it makes.
            _ if request.verb == Method::ThreadFork => {
                let mut decks = self.decks.iter().enumerate();
                decks.find_map(|(index, deck)| Some((index, deck.find(request)?)))
            }
            (Role::Input, Some(index)) if !self.may_play(index, &request.params) => None,
            (_, Some(index)) => {
                if !self.decks[index].is_open {
                    self.return_to(index, request);
                }
                Some((index, self.find(index, request)?))
            }
        }
    }

    /// The client names a thread that it did not open here, so it has been here before.
    fn return_to(&mut self, index: usize, request: &Pending) {
        let recalled = self.recall(index);
        let deck = &mut self.decks[index];
        if let Some((recalled, is_after_fault)) = recalled {
            (*deck, self.has_recovered) = (recalled, is_after_fault);
            // The client has left by itself, so the recording's own break has happened.
            if let (Some(Act::Fault(_)), None) = (deck.cue().map(|cue| &cue.act), self.bounds) {
                deck.cursor += 1;
            }
        } else if request.verb == Method::ThreadResume {
            let resume = deck.calls_from(0).find(|(_, call)| call.verb.role() == Role::Resume);
            deck.cursor =
                resume.map(|(at, _)| at).or(deck.next_input().map(|(at, _)| at)).unwrap_or(0);
        }
    }

    /// The deck for a `thread/start`: the one that a fault broke off, a fresh one, or a side thread.
    fn open(&mut self, request: &Pending) -> Option<(usize, usize)> {
        let place = &self.before;
        let mut decks = place.tracks.iter().zip(&self.decks).enumerate();
        let broken_off = decks.find_map(|(index, ((cursor, _), deck))| {
            let (at, call) = deck.calls_from(*cursor).next()?;
            let is_left = place.is_after_fault && *cursor > 0 && !deck.is_open;
            (is_left && call.verb == Method::ThreadResume).then_some((index, at))
        });
        if let Some((index, at)) = broken_off {
            (self.decks[index].cursor, self.has_recovered) = (at, true);
            return broken_off;
        }

        let fresh = self
            .decks
            .iter()
            .enumerate()
            .filter(|(index, deck)| !deck.is_open && !self.is_taken(*index));
        let fresh = fresh.filter_map(|(index, deck)| {
            let (at, call) = deck.calls_from(0).next()?;
            let rank = match call.verb.role() {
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
        let refusals = self.playbook.errands.get(&request.method).into_iter();
        if !self.terms.is_lenient
            && refusals
                .flat_map(Errands::all)
                .any(|one| !self.given.contains(&one.line) || !self.playbook.has_turn())
        {
            return None;
        }
        Some((self.add_side_deck(self.side_track())?, 0))
    }

    fn answered(&mut self, id: &RequestId, answer: Value, out: &mut impl Outlet) {
        let open = |deck: &Deck| deck.asks.get(id).is_some_and(|asked| asked.answer.is_none());
        let Some(index) = self.decks.iter().position(open) else {
            let message =
                format!("the client answered the id {id}, under which no request is open");
            return out.depart(self.departure(DepartureKind::Stray, None, message));
        };
        let deck = &mut self.decks[index];
        if let Some(asked) = deck.asks.get_mut(id) {
            let (ask, is_cancel) = (asked.cue, answer["result"]["decision"] == "cancel");
            asked.answer = Some(answer);
            deck.answered(ask);
            // To cancel an approval is another way to stop its turn.
            let is_stop = deck
                .cue()
                .and_then(Cue::call)
                .is_some_and(|call| call.verb == Method::TurnInterrupt);
            deck.cursor +=
                usize::from(is_cancel && is_stop && !deck.requests.contains_key(&deck.cursor));
        }
        self.awake.insert(index);
    }

    fn departure(&self, kind: DepartureKind, deck: Option<usize>, message: String) -> Departure {
        let deck =
            deck.map(|index| &self.decks[index]).or(self.decks.iter().find(|deck| deck.is_open));
        let cue = deck
            .filter(|deck| !deck.is_side)
            .and_then(|deck| deck.cue().or(deck.track.cues.last()));
        Departure { kind, line: cue.map(|cue| cue.line), message }
    }
}
