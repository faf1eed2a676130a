//! The reference reducer for clients of `codex app-server`.
//!
//! Give a [`Reducer`] every frame that a client sends and receives, and it keeps one
//! [`Projection`] of threads, turns, messages and approvals. [`Commands`] builds the frames to
//! send, and an [`Outbox`] says when. There is no I/O and no clock here: both are the
//! caller's.
//!
//! ```
//! use codex_projection::{Body, Phase, Record, Reducer, Side};
//!
//! let mut reducer = Reducer::new();
//! for line in [
//!     r#"{"method":"thread/started","params":{"thread":{"id":"T"}}}"#,
//!     r#"{"method":"turn/started","params":{"threadId":"T","turn":{"id":"u"}}}"#,
//! ] {
//!     reducer.apply(&Record { t: 0, proc: 1, conn: 1, body: Body::frame(Side::Server, line) });
//! }
//! assert_eq!(reducer.projection().sessions[0].turns[0].phase, Phase::Running);
//! ```
//!
//! Comments cite rules such as `APR-6`. `docs/rules.md` states them.

mod command;
#[cfg(feature = "corpus")]
pub mod corpus;
mod event;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod history;
mod id;
mod outbox;
mod projection;
mod question;
pub mod recording;
mod reducer;
pub mod surface;
pub mod wire;

pub use command::{CommandError, Commands, Request, Submission};
pub use event::{CallError, Event};
pub use id::{
    ApprovalId, ClientMessageId, ItemId, MessageId, RequestId, ThreadId, TurnId, Version,
};
pub use outbox::Outbox;
pub use projection::{
    ApprovalRow, ApprovalState, Degraded, MessageRow, Phase, Projection, Reason, Session, Status,
    Step, ThreadRow, TurnRow,
};
pub use question::Decision;
pub use recording::{Body, Header, Record, Recording};
pub use reducer::{MAX_DEGRADED_NAMES, MAX_HELD_BYTES, MAX_HELD_FRAMES, Outcome, Reducer};
pub use wire::{Frame, RpcError, Side};
