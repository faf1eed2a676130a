//! What applying a record tells the caller.

use std::time::Duration;

use crate::{ApprovalRow, Degraded, RequestId, RpcError, ThreadId, TurnRow, Version};

/// One consequence of a record. Only [`Event::Send`] asks for an action.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// Rows changed. [`Reducer::changes`](crate::Reducer::changes) has them.
    Changed {
        /// The session's root thread.
        session: ThreadId,
        /// Its version now.
        version: Version,
    },
    /// An approval can be answered: it is new, or was sent again after a reconnect.
    Asked(Box<ApprovalRow>),
    /// A turn is first known to have ended. It comes once a turn (TURN-2).
    TurnEnded(Box<TurnRow>),
    /// A request of ours is over, one way or another (WIRE-5).
    Settled {
        /// The request.
        id: RequestId,
        /// Its result as JSON text, or why there is none.
        outcome: Result<String, CallError>,
    },
    /// Send this frame on the current connection: a refusal (UNK-2), or a retry (WIRE-5).
    Send {
        /// The frame, without a line end.
        frame: String,
        /// How long to wait first.
        after: Duration,
    },
    /// Something could not be used. Log it (UNK-1).
    Degraded(Degraded),
}

/// Why a request has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// Codex answered with an error.
    #[error("codex refused the request: {0}")]
    Refused(RpcError),
    /// No answer can come any more.
    #[error("the connection to codex was lost")]
    Lost,
}
