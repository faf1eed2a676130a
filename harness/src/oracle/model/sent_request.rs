//! A request of the client that makes a thread go on, or archives it.

use std::time::Duration;

use serde_json::Value;

use super::Tick;
use super::thread::text;
use crate::protocol::payload::input_text;
use crate::protocol::{Method, PairedFrame, Role, side_job};

pub struct SentRequest {
    pub at: Tick,
    pub(super) proc: u32,
    pub(super) connection: u32,
    pub method: Method,
    pub thread: String,
    /// Of its input, or of the instructions for a review.
    pub text: String,
    pub wants_data: bool,
    /// Its input is one part, twice.
    pub repeats_itself: bool,
    /// The turn that it names.
    pub turn: Option<String>,
    /// How many turns it takes back. Once it has, those with no input are not counted.
    pub turn_count: usize,
    /// The thread that it has made, if it is a fork.
    pub fork: Option<String>,
    /// It asks for a review on another thread.
    pub(super) is_detached: bool,
    /// How long the server had been silent. While a card is open, it is the user who is.
    pub silence: Duration,
    response: Option<Result<(), String>>,
    /// The id that the queue has given to its input.
    pub(super) submission: Option<String>,
}

impl SentRequest {
    pub(super) fn new(
        paired: &PairedFrame<'_>,
        params: &Value,
        at: Tick,
        silence: Duration,
    ) -> Self {
        let turn = ["turnId", "expectedTurnId", "beforeTurnId"]
            .iter()
            .find_map(|key| params[key].as_str());
        let parts = params["input"].as_array().map(Vec::as_slice);
        Self {
            at,
            proc: paired.record.proc,
            connection: paired.record.conn,
            method: paired.method(),
            thread: text(&params["threadId"]),
            text: input_text(&params["input"]) + &text(&params["target"]["instructions"]),
            wants_data: side_job::wants_data(params),
            repeats_itself: matches!(parts, Some([one, other]) if one == other),
            turn: turn.filter(|turn| !turn.is_empty()).map(Into::into),
            turn_count: params["numTurns"].as_u64().unwrap_or_default() as usize,
            fork: None,
            is_detached: params["delivery"] == "detached",
            silence,
            response: None,
            submission: None,
        }
    }

    pub(super) fn take_response(&mut self, frame: &Value, is_result: bool) {
        self.response =
            Some(if is_result { Ok(()) } else { Err(text(&frame["error"]["message"])) });
        self.submission = frame["result"]["queuedSubmission"]["id"].as_str().map(Into::into);
    }

    pub fn is_input(&self) -> bool {
        self.method.role() == Role::Input
    }

    /// A client may send its user's words among its own.
    pub fn carries(&self, typed: &str) -> bool {
        self.is_input() && self.text.contains(typed.trim())
    }

    pub fn has_response(&self) -> bool {
        self.response.is_some()
    }

    pub fn is_accepted(&self) -> bool {
        self.response == Some(Ok(()))
    }

    pub fn is_refused(&self) -> bool {
        self.refusal().is_some()
    }

    /// Whether codex has refused it since another live process has its thread.
    pub fn is_locked_out(&self) -> bool {
        self.refusal().is_some_and(|refusal| refusal.contains("already has an active writer"))
    }

    pub fn refusal(&self) -> Option<&str> {
        self.response.as_ref()?.as_ref().err().map(String::as_str)
    }
}
