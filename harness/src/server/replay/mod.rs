//! A stand-in for codex, which plays a recording to any client.
//!
//! `build` turns a recording into a `playbook`. The `player` matches a client against it, a `deck`
//! for each track. `session` runs a player on a connection. What no track waits for is an `errand`.

mod build;
pub mod command;
mod cursor;
mod defaults;
mod echo;
mod fallback;
mod history;
mod list;
mod plan;
mod player;
mod progress;
mod session;
mod side_request;

pub use plan::ReplayPlan;
pub use player::{
    Bounds, Departure, DepartureKind, Output, Pace, Player, PlayerState, ReplayOptions,
    TrackProgress,
};
pub use progress::ProgressStore;
pub use session::Replay;
