//! The reference client for callers that would rather wait. It has no logic of its own.

use codex_projection::{ApprovalRow, Decision, Event, Outcome, ThreadId};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::{Error, Options, Server};

/// A [`super::Client`] with a runtime of its own. Do not use it inside another runtime.
pub struct Client {
    client: super::Client,
    runtime: Runtime,
}

impl Client {
    /// Connects, and shakes hands.
    pub fn connect(server: impl Into<Server>) -> Result<Self, Error> {
        Self::connect_with(server, Options::default())
    }

    /// The same, with options.
    pub fn connect_with(server: impl Into<Server>, options: Options) -> Result<Self, Error> {
        // With a worker, the connection is served between calls too.
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        Ok(Self {
            client: runtime.block_on(super::Client::connect_with(server, options))?,
            runtime,
        })
    }

    /// Starts a thread with these params of `thread/start`.
    pub fn start_thread(&self, params: Value) -> Result<ThreadId, Error> {
        self.runtime.block_on(self.client.start_thread(params))
    }

    /// Sends any request, and waits for its result.
    pub fn call(&self, method: &str, params: Value) -> Result<Value, Error> {
        self.runtime.block_on(self.client.request_unchecked(method, params)?.result())
    }

    /// Runs one turn, has `decide` answer its approvals, and returns its outcome and its events.
    pub fn run_turn(
        &self,
        thread: &ThreadId,
        text: &str,
        mut decide: impl FnMut(&ApprovalRow) -> Decision,
    ) -> Result<(Outcome, Vec<Event>), Error> {
        let mut turn = self.client.submit(thread, text);
        let mut events = Vec::new();
        while let Some(event) = self.runtime.block_on(turn.next()) {
            if let Event::Asked(approval) = &event {
                // It may have been closed while the caller was deciding.
                let _ = self.client.answer(approval, &decide(approval));
            }
            events.push(event);
        }
        Ok((self.runtime.block_on(turn.outcome())?, events))
    }

    /// The client underneath, for its commands and its projection.
    pub fn inner(&self) -> &super::Client {
        &self.client
    }
}
