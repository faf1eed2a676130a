//! From bytes to frames, and from frames to the few fields that the reducer reads.

mod frame;
pub(crate) mod likeness;
mod lines;
pub(crate) mod tolerant;
pub(crate) mod view;

pub use frame::{Frame, Malformed, RpcError, Side};
pub use lines::{Line, LineSplitter};

/// The longest frame that is recorded, in bytes.
pub const MAX_FRAME_BYTES: usize = 64 << 20;
