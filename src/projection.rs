//! What the reducer shows: the public form of its state. `docs/projection.md` describes the JSON.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{ApprovalId, ClientMessageId, ItemId, MessageId, RequestId, ThreadId, TurnId, Version};

/// Everything that one client knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Projection {
    /// One for each root thread, in the order they became known.
    pub sessions: Vec<Session>,
    /// What the reducer could not use.
    pub degraded: Vec<Degraded>,
}

/// A root thread and all of its descendants. From [`Reducer::changes`](crate::Reducer::changes), it
/// holds only the rows that changed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Session {
    /// The root thread.
    pub thread: ThreadId,
    /// The latest change: the cursor for the next read (CUR-1).
    pub version: Version,
    /// A parent comes before its children.
    pub threads: Vec<ThreadRow>,
    /// In display order.
    pub turns: Vec<TurnRow>,
    /// In display order (MSG-2).
    pub messages: Vec<MessageRow>,
    /// In the order they were first asked.
    pub approvals: Vec<ApprovalRow>,
}

/// Where a turn stands (TURN-1). A thread has the phase of its latest turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Phase {
    /// A thread with no turn.
    Idle,
    /// The agent is at work.
    Running,
    /// Codex is compacting the context.
    Compacting,
    /// An interrupt was sent, and the turn has not ended yet.
    Interrupting,
    /// Ended well.
    Completed,
    /// Ended with an error, or with a status that is unknown.
    Failed,
    /// Ended by an interrupt, or by the death of its server.
    Canceled,
}

impl Phase {
    /// Whether the turn has ended.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled)
    }
}

/// A thread.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[non_exhaustive]
pub struct ThreadRow {
    /// Codex's id.
    pub id: ThreadId,
    /// The thread that spawned it; none for the root.
    pub parent: Option<ThreadId>,
    /// The phase of its latest turn that is not rolled back.
    pub phase: Phase,
    /// Its own latest `total.totalTokens`, if codex has given one (KID-9).
    pub tokens: Option<i64>,
    /// The name that somebody gave it.
    pub name: Option<String>,
    /// Whether it is archived.
    pub archived: bool,
    /// Whether codex has unloaded it, so that it needs a resume before its next turn.
    pub closed: bool,
    /// The row's creation order.
    pub order: usize,
    /// The row's latest change.
    pub version: Version,
}

/// A turn. `thread` and `id` identify it together.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TurnRow {
    /// Codex's id.
    pub id: TurnId,
    /// Its thread.
    pub thread: ThreadId,
    /// Where it stands.
    pub phase: Phase,
    /// The message of the error that failed it.
    pub error: Option<String>,
    /// Whether a rollback removed it from codex's history (MSG-6).
    pub rolled_back: bool,
    /// The steps of its latest plan (TURN-14).
    pub plan: Vec<Step>,
    /// All that it has changed in files, as one unified diff.
    pub diff: Option<String>,
    /// The first key of display order.
    pub occurred_at_ms: i64,
    /// The row's creation order, and the second key of display order.
    pub order: usize,
    /// The row's latest change.
    pub version: Version,
}

/// One step of a turn's plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Step {
    /// What is to be done.
    pub text: String,
    /// Codex's word, known or not: `pending`, `inProgress` or `completed`.
    pub status: String,
}

/// Where a message stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Status {
    /// Streaming, running, or submitted and not yet echoed.
    InProgress,
    /// Done.
    Completed,
    /// The item failed, or codex refused the input.
    Failed,
    /// The user declined it.
    Declined,
    /// Its turn ended first (TURN-7).
    Unfinished,
    /// Input that codex never echoed (MSG-5).
    Undelivered,
}

/// An item of any kind, or input that is not an item yet.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MessageRow {
    /// The row's identity (MSG-1).
    pub id: MessageId,
    /// Its thread.
    pub thread: ThreadId,
    /// The child that it belongs to; none for the main agent (KID-2).
    pub owner_thread_id: Option<ThreadId>,
    /// Its turn; none for input that no turn has taken.
    pub turn: Option<TurnId>,
    /// Codex's id for the item; none if it has only had a position (`item-N`), or no echo.
    pub item: Option<ItemId>,
    /// The `clientUserMessageId` of a user's message.
    pub client_id: Option<ClientMessageId>,
    /// Codex's item type, known or not.
    pub kind: String,
    /// Where it stands.
    pub status: Status,
    /// What to show: a message's text, a command's output, a reasoning summary.
    pub text: String,
    /// What a tool's row is about: its command, each of its files, its tool or its query (APR-11).
    pub subject: Vec<String>,
    /// The item's other members, as codex sent them.
    pub detail: Map<String, Value>,
    /// The first key of display order.
    pub occurred_at_ms: i64,
    /// The row's creation order, and the second key of display order.
    pub order: usize,
    /// The row's latest change.
    pub version: Version,
}

/// Where an approval stands (APR-1).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ApprovalState {
    /// Codex is waiting, or has not confirmed the answer yet.
    Pending,
    /// Somebody answered.
    Resolved,
    /// Its turn ended or its connection was lost first.
    Interrupted,
}

/// A request of the server that waits on the user or on a tool.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApprovalRow {
    /// The row's identity.
    pub id: ApprovalId,
    /// Its thread.
    pub thread: ThreadId,
    /// Its turn, if the request names one.
    pub turn: Option<TurnId>,
    /// The item or call that it is about, which need not have a row.
    pub item: Option<ItemId>,
    /// The request's method.
    pub method: String,
    /// The request's JSON-RPC id. Each process counts from 0, so this is no identity.
    pub request_id: RequestId,
    /// Where it stands.
    pub state: ApprovalState,
    /// What this client answered; none if it did not, whatever another client did (APR-2).
    pub decision: Option<String>,
    /// Whether the request died with its server, so that only a new turn can ask again (APR-6).
    pub redrivable: bool,
    /// What it asks about: the command, or each file, question or permission (APR-11).
    pub subject: Vec<String>,
    /// The request's params.
    pub detail: Value,
    /// The row's creation order.
    pub order: usize,
    /// The row's latest change.
    pub version: Version,
}

impl ApprovalRow {
    /// Whether an answer may be sent now (APR-6, APR-7).
    pub fn is_answerable(&self) -> bool {
        self.state == ApprovalState::Pending && self.decision.is_none()
    }
}

/// A count of frames or values that the reducer could not use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Degraded {
    /// Why not.
    pub reason: Reason,
    /// The frame's method. None if it had none, or if there were too many names to keep.
    pub method: Option<String>,
    /// The unknown item type or turn status.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "typescript", ts(optional))]
    pub value: Option<String>,
    /// How many times.
    pub count: u64,
}

/// Why something is degraded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Reason {
    /// A notification or request that the pinned schema lacks (UNK-1, UNK-2).
    UnknownMethod,
    /// A known request that the reference does not serve (UNK-2).
    UnhandledRequest,
    /// An item type or a turn status that the pinned schema lacks (UNK-3).
    UnknownValue,
    /// Not a frame, or a frame without the ids that give it meaning (UNK-4).
    Malformed,
    /// A frame of a thread that is not this client's, so far (KID-4).
    ForeignThread,
    /// A frame that was too long to record.
    Gap,
}
