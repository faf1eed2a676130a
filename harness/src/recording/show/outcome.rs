//! What became of a request of the server, and the words for it.

use codex_projection::RpcError;
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use crate::protocol::payload::{approves, tree};

#[derive(Clone, Serialize)]
pub struct Outcome {
    /// Short enough for a row.
    pub word: &'static str,
    pub why: String,
    /// The line that decided it. None if the recording ends first.
    pub line: Option<u64>,
}

/// What a request has come to so far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Waiting,
    /// The server may still be waiting, and may ask again.
    ConnectionLost,
    /// By this client. It has the word for the answer.
    Answered(&'static str),
    /// With no answer of this client.
    Resolved,
    /// Resolved only because this client interrupted its turn.
    Interrupted,
    TurnEnded,
    ServerDied,
}

impl Standing {
    /// Whether an answer would still count.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Waiting | Self::ConnectionLost)
    }

    /// The word for it, and why that is the word.
    pub fn words(self) -> (&'static str, &'static str) {
        const NEVER: &str = "never answered";
        match self {
            Self::Waiting => (NEVER, "It still waits when the recording ends."),
            Self::ConnectionLost => {
                (NEVER, "The connection was lost, and this client was not asked again.")
            }
            Self::Answered(word) => (word, "This client answered it."),
            Self::Resolved => (
                "answered by another client",
                "Codex closed it, and does not say with what answer.",
            ),
            Self::Interrupted => (NEVER, "Codex closed it after this client interrupted its turn."),
            Self::TurnEnded => (NEVER, "Its turn ended first."),
            Self::ServerDied => ("died with its server", "The server ended before any answer."),
        }
    }
}

/// The word for a client's reply, in the shape of any method.
pub(super) fn word_for(reply: &Result<&RawValue, RpcError>) -> &'static str {
    let Ok(result) = reply else { return "answered with an error" };
    let result = tree(result);
    if let Some(answers) = result["answers"].as_object() {
        return if answers.is_empty() { "declined" } else { "answered" };
    }
    if approves(&json!({ "result": result })) {
        return "accepted";
    }
    match result.get("decision").or(result.get("action")) {
        Some(Value::String(word)) if word == "cancel" || word == "abort" => "canceled",
        Some(Value::String(word)) if word == "decline" || word == "denied" => "declined",
        // Such as a rule that denies a host.
        Some(Value::Object(_)) => "declined",
        None if result["permissions"].is_object() || result["success"] == false => "declined",
        _ => "answered",
    }
}
