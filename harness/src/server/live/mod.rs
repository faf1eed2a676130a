//! Runs scenarios against real codex, through the proxy, with the scripted model.

mod clients;
mod confine;
mod detect;
mod environment;
mod folder;
pub mod mcp;
mod normalize;
pub(crate) mod probe;
pub(crate) mod shim;
mod steps;
mod survey;

pub(crate) use detect::facts;
pub use environment::Environment;
pub(super) use environment::{MODEL, PROVIDER};
pub(crate) use folder::CodexFolder;
pub(super) use steps::StepRunner;
pub use steps::record;
pub(crate) use survey::{Reach, save as save_survey, survey};

pub use crate::codex::Codex;
