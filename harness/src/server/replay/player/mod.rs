//! Plays a plan to one connection. It does no I/O and reads no clock.
//!
//! A request goes through `validate`, and then `assign` finds the step that waits for it: by method and
//! thread, never by position. `send` plays the steps that follow.

mod assign;
mod handshake;
mod send;
mod validate;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use codex_projection::{Frame, RequestId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::handshake::Handshake;
use self::send::{Scheduler, StepPlayer};
use self::validate::Validator;
use super::cursor::ClientRequest;
use super::plan::{Action, Fault, ReplayPlan};
use super::progress::{Progress, StoredThread};
use super::queue::Effect;
use super::side_request::SideResponder;
use super::tracks::{Bounds, StepIndex, TrackProgress, Tracks};
use super::{queue, unanswered};
use crate::codex::mask_inherited;
use crate::codex::survey::INVALID_REQUEST;
use crate::platform::terminal::shorten;
use crate::protocol::payload::tree;
use crate::protocol::{Method, Role};

/// How fast the server speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Pace {
    /// As fast as the client reads, but for up to 25 ms after the response to turn/start
    #[default]
    Fast,
    /// 100 ms after that response and 1 ms between frames, so that no race decides
    Steady,
    /// With the pauses that were recorded
    Recorded,
}

/// How a player treats its client.
#[derive(Clone, Copy, Default)]
pub struct ReplayOptions {
    pub pace: Pace,
    /// After the first of these lines and up to the second, the pace is fast in any case.
    pub hurried_lines: (u64, u64),
    /// Another decision than the recorded one does not stop it.
    pub keeps_going: bool,
    /// It refuses nothing that it has an answer to, and makes up nothing.
    pub is_lenient: bool,
    /// The client is taken to send the recorded prompt as it is, so any other is for a side job.
    pub keeps_prompt: bool,
    /// The server is on a socket, so it may have loaded a thread for another connection.
    pub is_shared: bool,
    /// It goes into the ids of side threads, so that no two connections make up the same.
    pub conn: u16,
}

/// Where a player's output goes.
pub trait Output {
    fn frame(&mut self, bytes: &[u8]);
    fn stderr(&mut self, line: &[u8]);
    fn depart(&mut self, departure: Departure);

    /// Whether the player is to stop, until what it has produced is written.
    fn is_full(&self) -> bool {
        false
    }
}

/// A point at which the client and the recording part ways.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departure {
    pub kind: DepartureKind,
    /// The line of the recording that the replay had come to.
    pub line: Option<u64>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DepartureKind {
    /// A request that the recording has nothing for: it got an error, or a turn that failed.
    Unmatched,
    /// A request that got an answer which codex was never seen to give, though it fits the schema.
    Guessed,
    /// A request that codex would refuse too.
    Refused,
    /// An answer with another decision than the recorded one.
    Decision,
    /// A line that is no frame, or an answer to no request.
    Stray,
    /// The client and the replay are waiting for each other.
    Stall,
}

impl DepartureKind {
    /// Whether the replay went on in a way that codex may not have.
    pub fn is_guess(self) -> bool {
        matches!(self, Self::Unmatched | Self::Guessed | Self::Decision)
    }
}

/// Why a player has stopped sending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlayerState {
    /// It has nothing to send until it receives something, or its bounds move.
    Idle,
    Until(Duration),
    OutputFull,
    Fault(Fault),
    /// The client decided otherwise, so what the recording has next would be a lie.
    Diverged,
}

pub struct Player {
    tracks: Tracks,
    handshake: Handshake,
    scheduler: Scheduler,
    side_responder: SideResponder,
}

impl Player {
    pub fn new(plan: Arc<ReplayPlan>, options: ReplayOptions) -> Self {
        Self {
            tracks: Tracks::new(plan, options),
            handshake: Handshake::default(),
            scheduler: Scheduler::default(),
            side_responder: SideResponder::default(),
        }
    }

    /// Takes a line from the client. `earlier` is how far other connections have got. Call
    /// [`Player::play`] next.
    pub fn receive(&mut self, bytes: &[u8], earlier: Progress, out: &mut impl Output) {
        self.set_earlier_progress(earlier);
        if self.tracks.plan.is_silent {
            return;
        }
        let whole = || serde_json::from_slice(bytes).unwrap_or_default();
        match Frame::parse(bytes) {
            Ok(Frame::Request { id, method, params }) => {
                let request = ClientRequest {
                    id: Some(json!(id)),
                    method: Method::of(&method),
                    method_name: method.into(),
                    params: tree(params),
                    frame: whole(),
                };
                self.receive_request(request, out);
            }
            Ok(Frame::Response { id, .. }) => self.receive_answer(&id, whole(), out),
            Ok(Frame::Notification { .. }) => {}
            Err(_) if bytes.trim_ascii().is_empty() => {}
            Err(why) => {
                let line = shorten(&mask_inherited::message(bytes), 80);
                let message = format!("the client sent {line:?}, which is {why}");
                out.depart(self.departure(DepartureKind::Stray, None, message));
            }
        }
    }

    /// Sends all that can be sent at `now`.
    pub fn play(&mut self, now: Duration, out: &mut impl Output) -> PlayerState {
        while !out.is_full() {
            let index = match self.scheduler.next(&mut self.tracks, now) {
                Ok(index) => index,
                Err(PlayerState::Idle) if self.start_queued_input(out) => continue,
                Err(state) => return state,
            };
            if let Some(state) = self.step_player(index).play_next(out) {
                return state;
            }
        }
        PlayerState::OutputFull
    }

    pub fn set_bounds(&mut self, bounds: Bounds) {
        if self.tracks.bounds.replace(bounds) != Some(bounds) {
            for index in 0..self.tracks.cursors.len() {
                self.scheduler.wake(index);
            }
        }
    }

    pub fn set_earlier_progress(&mut self, earlier: Progress) {
        self.tracks.set_earlier_progress(earlier);
    }

    /// Says whether another process has the thread that the next request resumes.
    pub(super) fn set_locked_out(&mut self, is_locked_out: bool) {
        self.tracks.is_locked_out = is_locked_out;
    }

    /// The recorded track whose root is `thread`, unless this connection has loaded that.
    pub(super) fn unloaded_track(&self, thread: &Value) -> Option<usize> {
        self.tracks.recorded().iter().position(|one| thread == one.root() && !one.is_loaded())
    }

    pub(super) fn written_tracks(&self) -> Vec<usize> {
        self.tracks.written()
    }

    pub(super) fn take_stored_changes(&mut self) -> BTreeMap<usize, StoredThread> {
        self.tracks.take_stored_changes()
    }

    /// A client that comes back and resumes goes on from here. None if there is nothing to keep.
    pub fn progress(&self, by_fault: bool) -> Option<Progress> {
        self.tracks.progress(by_fault)
    }

    /// For each recorded root that this connection has opened.
    pub fn track_progress(&self) -> impl Iterator<Item = (String, TrackProgress)> {
        self.tracks.track_progress()
    }

    /// What the replay is waiting for, if the client is likely to be waiting too.
    pub fn stall(&self) -> Option<Departure> {
        let cursor = self.tracks.cursors.iter().find(|one| one.is_awaited() && !one.is_ready())?;
        let message = cursor.describe_wait();
        Some(Departure { kind: DepartureKind::Stall, line: cursor.line(), message })
    }

    pub fn is_mid_turn(&self) -> bool {
        self.tracks.cursors.iter().any(|cursor| cursor.is_mid_turn)
    }

    fn receive_request(&mut self, request: ClientRequest, out: &mut impl Output) {
        let index = self.tracks.cursor_of(&request.params["threadId"]);
        if !self.tracks.options.is_lenient
            && let Some(error) = self.validator().error_for(&request, index)
        {
            return self.refuse(request, index, error, out);
        }
        let root = index.filter(|own| request.params["threadId"] == self.tracks[*own].root());
        let Some(root) = root else { return self.route(request, index, out) };
        if request.method == Method::TurnInterrupt && self.tracks[root].take_interrupt_as_cancel() {
            self.scheduler.wake(root);
            return self.send_frames(vec![json!({ "result": {} })], &request, out);
        }
        match queue::take(&mut self.tracks, root, &request) {
            Effect::None => self.route(request, index, out),
            Effect::Frames(frames) => self.send_frames(frames, &request, out),
            Effect::Start(input) => self.start_from_queue(*input, root, out),
            Effect::Unanswerable => self.leave_unanswered(&request, index, out),
        }
    }

    /// Says whether any queue had input that was due.
    fn start_queued_input(&mut self, out: &mut impl Output) -> bool {
        let mut cursors = self.tracks.cursors.iter_mut().enumerate();
        let due = cursors.find_map(|(index, cursor)| Some((index, queue::next_input(cursor)?)));
        let Some((index, input)) = due else { return false };
        self.start_from_queue(input, index, out);
        true
    }

    fn start_from_queue(&mut self, input: ClientRequest, index: usize, out: &mut impl Output) {
        self.send_frames(vec![queue::change_notice(&self.tracks[index])], &input, out);
        self.route(input, Some(index), out);
    }

    /// Gives a valid request to the step that waits for it, or responds to it at once.
    fn route(&mut self, request: ClientRequest, mut index: Option<usize>, out: &mut impl Output) {
        if let Some(own) = index
            && request.method.role() == Role::Input
            && request.params["threadId"] == self.tracks[own].root()
        {
            index = Some(assign::cursor_for_input(&mut self.tracks, own, &request.params));
        }
        match assign::step_for(&mut self.tracks, &self.side_responder, &request, index) {
            Some(step) => self.give_to_step(step, request),
            None => self.respond_aside(&request, index, out),
        }
    }

    fn receive_answer(&mut self, id: &RequestId, answer: Value, out: &mut impl Output) {
        let Some(index) = self.tracks.cursors.iter().position(|one| one.awaits_answer(id)) else {
            let message =
                format!("the client answered the id {id}, under which no request is open");
            return out.depart(self.departure(DepartureKind::Stray, None, message));
        };
        self.tracks[index].take_answer(id, answer);
        self.scheduler.wake(index);
    }

    fn give_to_step(&mut self, at: StepIndex, request: ClientRequest) {
        let cursor = &mut self.tracks.cursors[at.cursor];
        cursor.echo.set_cwd(self.tracks.plan.cwd.as_deref(), &request.params);
        cursor.take_request(at.step, request);
        self.scheduler.wake(at.cursor);
    }

    /// `index` is the cursor of the request's thread, here and below.
    fn refuse(
        &mut self,
        request: ClientRequest,
        index: Option<usize>,
        error: Value,
        out: &mut impl Output,
    ) {
        // If codex refused the recorded client for the same mistake, the recording answers, and so goes on.
        if let Some(at) = index.and_then(|own| self.validator().same_refusal(&request, own)) {
            return self.give_to_step(at, request);
        }
        if !self.side_responder.take_recorded_refusal(&self.tracks.plan, &request) {
            let method = &request.method_name;
            let why = error["message"].as_str().unwrap_or_default();
            let message = format!("codex refuses this {method}: {why}");
            out.depart(self.departure(DepartureKind::Refused, index, message));
        }
        out.frame(json!({ "error": error, "id": request.id }).to_string().as_bytes());
    }

    /// Responds to a request that no step waits for.
    fn respond_aside(
        &mut self,
        request: &ClientRequest,
        index: Option<usize>,
        out: &mut impl Output,
    ) {
        let Some(reply) = self.side_responder.respond(&mut self.tracks, request, index) else {
            return self.leave_unanswered(request, index, out);
        };
        if reply.frames.iter().any(|frame| Method::of_frame(frame) == Method::TurnCompleted) {
            let message = unanswered::describe(request);
            out.depart(self.departure(DepartureKind::Unmatched, index, message));
        } else if reply.is_guess {
            let message = format!("the answer to {} is only a guess", request.method_name);
            out.depart(self.departure(DepartureKind::Guessed, index, message));
        }
        let is_accepted = reply.frames.iter().any(|frame| frame.get("result").is_some());
        self.send_frames(reply.frames, request, out);
        if is_accepted {
            self.carry_out(request, index, out);
        }
    }

    fn leave_unanswered(
        &self,
        request: &ClientRequest,
        index: Option<usize>,
        out: &mut impl Output,
    ) {
        out.depart(self.departure(DepartureKind::Unmatched, index, unanswered::describe(request)));
        let error =
            json!({ "code": INVALID_REQUEST, "message": unanswered::error_message(request) });
        self.send_frames(vec![json!({ "error": error })], request, out);
    }

    /// A response among `frames` goes out under the id of `request`, unless that has had one.
    fn send_frames(&self, frames: Vec<Value>, request: &ClientRequest, out: &mut impl Output) {
        for mut frame in frames {
            if frame.get("method").is_none() {
                let Some(id) = &request.id else { continue };
                frame["id"] = id.clone();
            }
            self.handshake.send_unless_opted_out(frame.to_string().as_bytes(), out);
        }
    }

    /// Does what follows from a side request that has been accepted.
    fn carry_out(&mut self, request: &ClientRequest, index: Option<usize>, out: &mut impl Output) {
        self.side_responder.note_accepted(&mut self.tracks, request, index);
        if request.method == Method::Initialize {
            self.handshake = Handshake::accepted(&request.params);
            for notification in &self.tracks.plan.after_initialize {
                self.handshake.send_unless_opted_out(notification, out);
            }
        } else if let (Role::Resume, Some(index)) = (request.method.role(), index) {
            self.tracks[index].take_resume(&request.params["threadId"]);
            self.scheduler.wake(index);
            // APR-5: a resume sends the open request again.
            if let Some(&Action::AwaitAnswer { request, .. }) = self.tracks[index].next_action() {
                self.step_player(index).send_request(request, out);
            }
        }
    }

    fn departure(&self, kind: DepartureKind, index: Option<usize>, message: String) -> Departure {
        let cursor = match index {
            Some(index) => Some(&self.tracks[index]),
            None => self.tracks.cursors.iter().find(|cursor| cursor.is_open),
        };
        let line = cursor.filter(|cursor| !cursor.is_side).and_then(|cursor| cursor.line());
        Departure { kind, line, message }
    }

    fn validator(&self) -> Validator<'_> {
        Validator { tracks: &self.tracks, handshake: &self.handshake }
    }

    fn step_player(&mut self, index: usize) -> StepPlayer<'_> {
        StepPlayer {
            keeps_going: self.tracks.options.keeps_going,
            plays_faults: self.tracks.bounds.is_none(),
            cursor: &mut self.tracks[index],
            handshake: &self.handshake,
        }
    }
}
