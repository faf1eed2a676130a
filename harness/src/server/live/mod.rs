//! Runs scenarios against real codex, through the proxy, with the scripted model.

pub mod mcp;
mod runner;
mod scrub;
mod stage;
mod wire;

pub use runner::record;
pub use stage::Stage;

pub use crate::{protocol::Codex, scenario::corpus::differs_only_in_time};
