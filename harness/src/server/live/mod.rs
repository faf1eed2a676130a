//! Runs scenarios against real codex, through the proxy, with the scripted model.

mod clients;
mod confine;
mod detect;
mod environment;
mod follower;
pub mod mcp;
mod normalize;
mod other_clients;
mod overrides;
mod per_connection;
pub(crate) mod probe;
pub(crate) mod shim;
mod steps;
mod survey;

pub(crate) use detect::facts;
pub use environment::Environment;
pub(crate) use follower::StepFollower;
pub(crate) use other_clients::{OtherClients, SharedServer};
pub(crate) use per_connection::ServerPerConnection;
pub use steps::record;
pub(crate) use survey::{Reach, save as save_survey, survey};

pub use crate::codex::Codex;
