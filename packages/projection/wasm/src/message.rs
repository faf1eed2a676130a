//! The JSON that passes between the wrapper and the module.

use codex_projection::{
    ApprovalId, ApprovalRow, Decision, Degraded, RequestId, RpcError, ThreadId, TurnRow, Version,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

/// All that the wrapper asks for, but for feeding.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Order {
    /// What starts each `clientUserMessageId`.
    Prefix(String),
    Open,
    End {
        exited: bool,
    },
    EndRecording,
    Watch(String),
    Roots,
    Projection,
    Changes {
        thread: ThreadId,
        after: Version,
    },
    Queued {
        thread: ThreadId,
    },
    Initialize {
        name: String,
        version: String,
    },
    Initialized,
    Send {
        thread: ThreadId,
        text: String,
    },
    SendWith {
        thread: ThreadId,
        params: Value,
    },
    Steer {
        thread: ThreadId,
        text: String,
    },
    Interrupt {
        thread: ThreadId,
    },
    Compact {
        thread: ThreadId,
    },
    Resume {
        thread: ThreadId,
    },
    List {
        cursor: Option<String>,
    },
    Archive {
        thread: ThreadId,
    },
    Fork {
        thread: ThreadId,
    },
    Undo {
        thread: ThreadId,
    },
    Review {
        thread: ThreadId,
        instructions: String,
    },
    Queue {
        thread: ThreadId,
        text: String,
    },
    Answer {
        thread: ThreadId,
        id: ApprovalId,
        decision: Decision,
    },
    Redrive {
        thread: ThreadId,
        id: ApprovalId,
    },
    Request {
        method: String,
        params: Value,
        unchecked: bool,
    },
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Reply {
    /// Whether any row did, or what is queued.
    pub changed: bool,
    pub notices: Vec<Notice>,
    /// What was read, or the id of a request that was built.
    #[cfg_attr(test, ts(type = "unknown"))]
    pub value: Option<Box<RawValue>>,
    pub error: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Notice {
    /// A frame of a command, which has been applied.
    Write {
        frame: String,
    },
    /// A frame that the reducer wants sent, and that has not.
    Send {
        frame: String,
        after_ms: u64,
    },
    /// The result is JSON text.
    Resolved {
        id: RequestId,
        result: String,
    },
    /// With no error, the connection was lost.
    Rejected {
        id: RequestId,
        error: Option<RpcError>,
    },
    /// A whole frame of a method that is watched.
    Notified {
        method: String,
        frame: String,
    },
    Asked {
        row: Box<ApprovalRow>,
    },
    TurnEnded {
        row: Box<TurnRow>,
    },
    Degraded {
        row: Degraded,
    },
}
