//! What a scenario tells the model to do.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::OneOrMany;

/// For each lane, its responses in order. A lane is one thread's conversation with the model.
pub type ModelScript = BTreeMap<String, Vec<OneOrMany<ModelAction>>>;

/// One step of a response.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum ModelAction {
    /// Streams text word by word, and finishes the message.
    Say(String),
    /// As `say`, but passes the lane's own gate before each word.
    Trickle(String),
    /// Streams one piece of a message, and leaves it open.
    Delta(String),
    /// Finishes a message with this text, whatever was streamed.
    Done(String),
    /// Answers a request for compaction.
    Summary(String),
    /// A reasoning item, with these summary parts.
    Think(OneOrMany<String>),
    /// Sets the id of the next message.
    Id(String),
    /// Sets the phase of the next message.
    Phase(String),
    /// Runs a shell command.
    Exec(String),
    /// Creates this file with `apply_patch`.
    Patch(String),
    /// Spawns a child, which plays the lane of this name.
    Spawn(String),
    /// Waits for a child to finish.
    Join(String),
    /// Calls any tool.
    Call {
        /// The tool's name. Its namespace is looked up in codex's request.
        tool: String,
        /// Its arguments, in which `$lane` stands for that lane's thread id, and `$terminal` for the
        /// session of the latest command that still ran when its call returned.
        #[serde(default)]
        args: Value,
    },
    /// Waits until a step releases this gate.
    Gate(String),
    /// Reports this many tokens used.
    Usage(u64),
    /// Fails the response with this error code.
    Fail(String),
    /// Ends the stream with no `response.completed`.
    Cut,
    /// Any output item of the Responses API, begun and finished.
    Item(Value),
    /// Any event of the stream, which has its `type`.
    Event(Value),
    /// Sets these HTTP headers on the response.
    Headers(BTreeMap<String, String>),
    /// Answers with an HTTP error, and no stream.
    Refuse {
        /// The HTTP status.
        status: u16,
        /// The JSON body.
        #[serde(default)]
        body: Value,
    },
}
