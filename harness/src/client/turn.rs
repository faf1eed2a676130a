//! What a command returns: things to wait on.

use std::time::Duration;

use codex_projection::{CallError, Event, Outcome, RequestId, Submission};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

use super::{Error, Shared, state::failure};

/// A stream of events. They queue until they are read or this is dropped.
pub struct Events(pub(super) UnboundedReceiver<Event>);

impl Events {
    /// The next event; none once the client is gone.
    pub async fn next(&mut self) -> Option<Event> {
        self.0.recv().await
    }
}

/// A request that has been sent. It need not be waited for.
pub struct Call {
    pub(super) id: RequestId,
    pub(super) events: Events,
    pub(super) timeout: Option<Duration>,
}

impl Call {
    /// Waits for the response.
    pub async fn result(mut self) -> Result<Value, Error> {
        let response = async {
            loop {
                match self.events.next().await.ok_or(CallError::Lost)? {
                    Event::Settled { id, outcome } if id == self.id => return outcome,
                    _ => {}
                }
            }
        };
        serde_json::from_str(&within(self.timeout, response).await??).map_err(|_| Error::BadResult)
    }
}

/// Input that has been sent, and the turn that it settles with.
pub struct Turn {
    pub(super) state: Shared,
    pub(super) submission: Submission,
    pub(super) events: Events,
    pub(super) has_timed_out: bool,
    /// Why codex refused the input.
    pub(super) refusal: Option<CallError>,
}

impl Turn {
    /// The next event of its thread, of that thread's descendants, or of the connection itself; none
    /// once the input has an outcome, the connection is lost or the time-out has run out.
    pub async fn next(&mut self) -> Option<Event> {
        while !self.has_timed_out {
            let timeout = self.state.lock().options.timeout;
            match within(timeout, self.events.next()).await {
                Ok(event) => {
                    let error = event.as_ref().and_then(|event| failure(event, &self.submission));
                    if let Some(refusal @ CallError::Refused(_)) = error {
                        self.refusal = Some(refusal.clone());
                    }
                    return event;
                }
                Err(_) => {
                    self.has_timed_out = !self.state.lock().awaits_user(&self.submission.thread)
                }
            }
        }
        None
    }

    /// Waits for the outcome. If only the connection is lost the turn may still be running, so
    /// that is an error; ask again after a reconnect and a resume. So is a time-out, and a refusal
    /// of queued input, which has no row.
    pub async fn outcome(&mut self) -> Result<Outcome, Error> {
        while self.next().await.is_some() {}
        if self.refusal.is_none() {
            self.events = Events(self.state.lock().follow(self.submission.clone()));
            while self.next().await.is_some() {}
        }
        let why_not = if std::mem::take(&mut self.has_timed_out) {
            Error::TimedOut
        } else {
            self.refusal.clone().unwrap_or(CallError::Lost).into()
        };
        self.state.lock().outcome(&self.submission).ok_or(why_not)
    }
}

pub(super) async fn within<T>(
    limit: Option<Duration>,
    wait: impl Future<Output = T>,
) -> Result<T, Error> {
    let Some(limit) = limit else { return Ok(wait.await) };
    tokio::time::timeout(limit, wait).await.map_err(|_| Error::TimedOut)
}
