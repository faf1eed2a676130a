//! Runs scenarios against real codex, through the proxy, with the scripted model.

mod codex;
pub mod mcp;
mod runner;
mod scrub;
mod stage;
mod wire;

pub use codex::Codex;
pub(crate) use codex::scratch;
pub use runner::record;
pub use scrub::differs_only_in_time;
pub use stage::Stage;
