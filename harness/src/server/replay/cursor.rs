//! One track being played: how far it has got, and which of its waits the client has met.

use std::{collections::HashMap, sync::Arc, time::Duration};

use codex_projection::RequestId;
use serde_json::Value;

use super::echo::Echo;
use super::plan::{Action, ExpectedRequest, NotificationKind, Step, Track};
use super::progress::StoredThread;
use crate::protocol::payload::thread_of;
use crate::protocol::{Method, Role};

#[derive(Default)]
pub(super) struct TrackCursor {
    pub track: Arc<Track>,
    /// It plays a thread beyond those of the recording.
    pub is_side: bool,
    /// The index of the next step.
    pub position: usize,
    /// Whether the client has asked for this track at all.
    pub is_open: bool,
    /// The client asked for a thread that is not saved.
    pub is_ephemeral: bool,
    pub has_input: bool,
    /// The client has started it, and it has had no turn.
    pub is_fresh: bool,
    /// Its track is being played again, for a thread with a better claim.
    pub is_outranked: bool,
    /// Codex has saved it though it is fresh, so that it can be resumed and read.
    pub is_saved_early: bool,
    /// The server has unloaded it, and it has not been resumed since.
    pub is_closed: bool,
    /// This connection hears nothing of its turns until it resumes it.
    pub is_unsubscribed: bool,
    /// The client has stopped its latest turn, which the recording lets run.
    pub is_cut_short: bool,
    pub stored: StoredThread,
    pub is_mid_turn: bool,
    /// The time before which the next step is not played, once its pause has begun.
    pub due: Option<Duration>,
    pub echo: Echo,
    /// The client's requests, by the step that each has met, until it is responded to.
    pub received: HashMap<usize, ClientRequest>,
    /// The server's requests that were sent on this connection, by their live ids.
    pub sent: HashMap<RequestId, SentRequest>,
    /// The live id of each request that went out under another than its recorded one.
    pub renumbered: HashMap<RequestId, Value>,
    /// The furthest step that the client has met.
    pub furthest: usize,
}

/// A request of the live client.
pub(super) struct ClientRequest {
    /// None for input that the queue starts, whose request has had its response.
    pub id: Option<Value>,
    pub method_name: String,
    pub method: Method,
    pub params: Value,
    pub frame: Value,
}

pub(super) struct SentRequest {
    pub step: usize,
    pub answer: Option<Value>,
}

impl TrackCursor {
    pub fn new(track: Arc<Track>) -> Self {
        Self { track, ..Self::default() }
    }

    /// The id by which the client knows the root.
    pub fn root(&self) -> &str {
        self.echo.live_id(self.track.root())
    }

    pub fn has_thread(&self, thread: &Value) -> bool {
        self.track.threads.iter().any(|own| thread == self.echo.live_id(own))
    }

    pub fn is_loaded(&self) -> bool {
        self.is_open && !self.is_closed
    }

    /// Whether the root's latest turn was interrupted. One that died with its server was not.
    pub fn was_stopped(&self) -> bool {
        let is_turn_edge = |step: &&Step| {
            step.notifies(NotificationKind::TurnStarted)
                || step.notifies(NotificationKind::TurnCompleted)
        };
        let latest = self.played().iter().rfind(is_turn_edge).map(|step| &step.action);
        let Some(Action::Notify { bytes, .. }) = latest else { return false };
        let frame: Value = serde_json::from_slice(bytes).unwrap_or_default();
        self.is_cut_short || frame["params"]["turn"]["status"] == "interrupted"
    }

    /// Whether a recorded frame is one that only a subscriber of the root gets, and this is none.
    pub fn is_deaf_to(&self, bytes: &[u8]) -> bool {
        if !self.is_unsubscribed {
            return false;
        }
        let frame: Value = serde_json::from_slice(bytes).unwrap_or_default();
        let is_of_a_turn =
            frame["params"].get("turnId").is_some() || Method::of_frame(&frame).tells_of_a_turn();
        is_of_a_turn && thread_of(&frame) == Some(self.track.root())
    }

    /// Takes a resume of `thread`, which loads it and subscribes to it.
    pub fn take_resume(&mut self, thread: &Value) {
        self.is_open = true;
        if thread == self.root() {
            self.is_closed = false;
            self.is_unsubscribed = false;
        }
    }

    pub fn next_step(&self) -> Option<&Step> {
        self.track.steps.get(self.position)
    }

    pub fn next_action(&self) -> Option<&Action> {
        self.next_step().map(|step| &step.action)
    }

    /// The line of the recording that it has come to.
    pub fn line(&self) -> Option<u64> {
        self.next_step().or(self.track.steps.last()).map(|step| step.line)
    }

    pub fn played(&self) -> &[Step] {
        &self.track.steps[..self.position]
    }

    /// The steps from `start` on that wait for a request which has not come, each with its index.
    pub fn unmet_from(&self, start: usize) -> impl Iterator<Item = (usize, &ExpectedRequest)> {
        let steps = self.track.steps.iter().enumerate().skip(start);
        let expected = steps.filter_map(|(at, step)| Some((at, step.expected()?)));
        expected.filter(|(at, _)| !self.received.contains_key(at))
    }

    /// The index and the params of the next input that it waits for.
    pub fn next_input(&self) -> Option<(usize, &Value)> {
        let mut unmet = self.unmet_from(self.position);
        let (at, input) = unmet.find(|(_, expected)| expected.method.role() == Role::Input)?;
        Some((at, &input.params))
    }

    /// The step ahead that `request` stands for. None lies beyond a fault.
    pub fn find(&self, request: &ClientRequest) -> Option<usize> {
        for (at, step) in self.track.steps.iter().enumerate().skip(self.position) {
            match &step.action {
                Action::Fault(_) => return None,
                Action::AwaitRequest(expected)
                    if self.fits(expected, request) && !self.received.contains_key(&at) =>
                {
                    return Some(at);
                }
                // A resume before the first turn does not stand for one after it.
                Action::AwaitRequest(expected)
                    if self.is_fresh
                        && request.method == Method::ThreadResume
                        && expected.method.starts_turn() =>
                {
                    return None;
                }
                _ => {}
            }
        }
        None
    }

    fn fits(&self, expected: &ExpectedRequest, request: &ClientRequest) -> bool {
        let role = expected.method.role();
        role == request.method.role()
            && (role != Role::Drive || expected.method == request.method)
            && self.has_same_id("threadId", expected, request)
    }

    /// Whether the recorded client sent the same at this point, about the same thread and turn.
    pub fn is_next(&self, request: &ClientRequest) -> bool {
        let Some((_, expected)) = self.unmet_from(self.position).next() else { return false };
        let keys = ["threadId", "turnId", "expectedTurnId"];
        expected.method == request.method
            && keys.iter().all(|key| self.has_same_id(key, expected, request))
    }

    fn has_same_id(&self, key: &str, expected: &ExpectedRequest, request: &ClientRequest) -> bool {
        expected.params[key].as_str().map(|id| self.echo.live_id(id))
            == request.params[key].as_str()
    }

    /// What the server has been through. A resume that is next knows what happened while the client was away,
    /// unless it is beyond the line `limit`: then the client is yet to go away.
    pub fn past(&self, limit: u64) -> &[Step] {
        let steps = &self.track.steps;
        if let Some(next) = (self.position..steps.len()).find(|at| !steps[*at].is_about_no_thread())
            && steps[next].line <= limit
            && steps[next].expects(Method::ThreadResume)
            && let Some(response) = self.response_to(next)
        {
            return &steps[..=response];
        }
        self.played()
    }

    /// Codex's response to the latest resume that has been played, if it refused that.
    pub fn refused_resume(&self, limit: u64) -> Option<&[u8]> {
        for step in self.past(limit).iter().rev() {
            if let Action::Respond { request, bytes, is_refusal, .. } = &step.action
                && self.track.steps[*request].expects(Method::ThreadResume)
            {
                return if *is_refusal { Some(bytes) } else { None };
            }
        }
        None
    }

    /// Whether codex refused the request of the step `at`.
    pub fn was_refused(&self, at: usize) -> bool {
        let response = self.response_to(at).map(|response| &self.track.steps[response].action);
        matches!(response, Some(Action::Respond { is_refusal: true, .. }))
    }

    fn response_to(&self, at: usize) -> Option<usize> {
        let steps = &self.track.steps;
        (at..steps.len()).find(
            |later| matches!(steps[*later].action, Action::Respond { request, .. } if request == at),
        )
    }

    /// Takes the request that the step `at` waits for.
    pub fn take_request(&mut self, at: usize, request: ClientRequest) {
        if let Some(expected) = self.track.steps[at].expected()
            && expected.method.role() == Role::Input
        {
            self.echo.add_input(&expected.params, &request.params);
            self.has_input = true;
        }
        if request.method == Method::ThreadStart {
            self.is_fresh = true;
            self.stored = StoredThread::default();
        } else if request.method == Method::ThreadResume {
            self.take_resume(&request.params["threadId"]);
        } else if request.method.starts_turn() {
            self.is_fresh = false;
        }
        self.is_ephemeral |= request.params["ephemeral"] == true;
        self.received.insert(at, request);
        self.is_open = true;
        self.furthest = self.furthest.max(at);
    }

    pub fn awaits_answer(&self, id: &RequestId) -> bool {
        self.sent.get(id).is_some_and(|sent| sent.answer.is_none())
    }

    /// Takes the answer to the request that was sent under `id`.
    pub fn take_answer(&mut self, id: &RequestId, answer: Value) {
        let Some(sent) = self.sent.get_mut(id) else { return };
        let is_cancel = answer["result"]["decision"] == "cancel";
        sent.answer = Some(answer);
        let request = sent.step;
        if let Some(awaiting) = self.step_awaiting_answer(request) {
            self.furthest = self.furthest.max(awaiting);
        }
        // To cancel an approval is another way to stop its turn.
        let awaits_interrupt = !self.received.contains_key(&self.position)
            && self.next_step().is_some_and(|step| step.expects(Method::TurnInterrupt));
        if is_cancel && awaits_interrupt {
            self.position += 1;
        }
    }

    /// The other way round: an interrupt stands for the recorded client's cancel, if that is next.
    pub fn take_interrupt_as_cancel(&mut self) -> bool {
        let Some(Action::AwaitAnswer { recorded, .. }) = self.next_action() else { return false };
        let is_cancel = recorded["result"]["decision"] == "cancel";
        self.position += usize::from(is_cancel);
        is_cancel
    }

    /// The recorded client may have answered only when the request of the step `sent` came again.
    fn step_awaiting_answer(&self, sent: usize) -> Option<usize> {
        let steps = &self.track.steps;
        let identity = |at: usize| steps[at].server_request().map(|one| (&one.method, &one.id));
        (self.position..steps.len()).find(|at| match steps[*at].action {
            Action::AwaitAnswer { request, .. } => identity(request) == identity(sent),
            _ => false,
        })
    }

    /// The client's answer to the request of the step `at`.
    pub fn answer(&self, at: usize) -> Option<&Value> {
        // Nearly every request keeps its recorded id, which saves the search.
        let recorded = self.track.steps[at].server_request();
        let same_id = recorded.and_then(|request| self.sent.get(&request.id));
        let sent = same_id.into_iter().chain(self.sent.values()).find(|sent| sent.step == at)?;
        sent.answer.as_ref()
    }

    /// Whether the next step can be played now.
    pub fn is_ready(&self) -> bool {
        if !self.is_open {
            return false;
        }
        match self.next_action() {
            None => false,
            Some(Action::AwaitRequest(expected)) => {
                // One client resumes where another does not, so going on without one is no fault.
                let is_skipped = matches!(expected.method.role(), Role::Resume | Role::Start)
                    && self.furthest > self.position;
                is_skipped || self.received.contains_key(&self.position)
            }
            Some(Action::AwaitAnswer { request, .. }) => self.answer(*request).is_some(),
            Some(_) => true,
        }
    }

    /// Whether a client has reason to be waiting for this track.
    pub fn is_awaited(&self) -> bool {
        self.is_mid_turn || !self.received.is_empty()
    }

    /// What it is waiting for, in a sentence.
    pub fn describe_wait(&self) -> String {
        let goes_on = "the recording goes on when the client";
        match self.next_action() {
            Some(Action::AwaitRequest(expected)) => format!("{goes_on} sends {}", expected.method),
            Some(Action::AwaitAnswer { request, .. }) => {
                let request = self.track.steps[*request].server_request();
                let name =
                    request.map(|one| format!("{}, which has the id {}", one.method, one.id));
                format!("{goes_on} answers {}", name.unwrap_or_default())
            }
            _ => "the recording ends here, with the client still waiting".into(),
        }
    }
}
