//! What the server starts: notifications and requests, and the fallback for the unknown ones.

use std::time::Duration;

use serde_json::value::RawValue;

use super::{
    Reducer,
    signal::{Signal, Wired},
};
use crate::{
    Event, Reason, RequestId, RpcError,
    question::Question,
    surface::{self, Direction},
    wire::view,
};

pub(super) const THREAD_STARTED: &str = "thread/started";

impl Reducer {
    pub(super) fn notified(&mut self, method: &str, params: &RawValue, bytes: &[u8]) {
        if let Some(wired) = Wired::of_method(method) {
            self.noticed(method, wired, view::Notice::of(params), bytes);
        } else if method == THREAD_STARTED {
            let thread = view::WithThread::of(params).thread.unwrap_or_default();
            // KID-4. Codex announces every client's threads, so this proves nothing of ours.
            if let Some(id) = &thread.id
                && self.recognise(&thread).is_none()
                && thread.parent.is_none()
                && !self.heard_client
            {
                self.claim(id);
                self.recognise(&thread);
            }
        } else if surface::method(Direction::ServerNotification, method).is_none() {
            self.degrade(Reason::UnknownMethod, Some(method), None);
        }
    }

    pub(super) fn noticed(
        &mut self,
        method: &str,
        wired: Wired,
        notice: view::Notice<'_>,
        bytes: &[u8],
    ) {
        match Signal::notification(wired, notice) {
            Some((thread, signal)) => self.deliver(&thread, Some(method), signal, bytes),
            None => self.degrade(Reason::Malformed, Some(method), None),
        }
    }

    pub(super) fn requested(
        &mut self,
        id: RequestId,
        method: &str,
        params: &RawValue,
        bytes: &[u8],
    ) {
        if let Some(question) = Question::of_method(method) {
            let Some((thread, signal)) = Signal::request(question, id.clone(), params) else {
                // Silence would hang the turn.
                return self.refuse(&id, method, Reason::Malformed);
            };
            self.askers.insert(id, (*thread).into());
            self.deliver(&thread, Some(method), signal, bytes);
        } else if surface::method(Direction::ServerRequest, method).is_none() {
            self.refuse(&id, method, Reason::UnknownMethod);
        } else if view::Question::of(params).thread.is_some_and(|id| self.home(&id).is_none()) {
            // UNK-5: the first answer wins, and a refusal would beat the owner's.
            self.degrade(Reason::ForeignThread, Some(method), None);
        } else {
            self.refuse(&id, method, Reason::UnhandledRequest);
        }
    }

    /// The client's reply to a request of the server.
    pub(super) fn replied(
        &mut self,
        id: RequestId,
        reply: Result<&RawValue, RpcError>,
        bytes: &[u8],
    ) {
        if let Some(thread) = self.askers.remove(&id) {
            self.deliver(&thread, None, Signal::Answered { id, reply }, bytes);
        }
    }

    /// UNK-2: exactly one reply, and never an approval.
    fn refuse(&mut self, id: &RequestId, method: &str, reason: Reason) {
        let (code, message) = match reason {
            Reason::Malformed => (RpcError::INVALID_PARAMS, "invalid params"),
            _ => (RpcError::METHOD_NOT_FOUND, "method not found"),
        };
        let frame = format!(r#"{{"id":{id},"error":{{"code":{code},"message":"{message}"}}}}"#);
        self.events.push(Event::Send { frame, after: Duration::ZERO });
        self.degrade(reason, Some(method), None);
    }
}
