//! Plays a recording to any client, in place of codex.
//!
//! `build` sorts a recording into a `plan`: a track of steps for each root thread. The `player` matches
//! a client against that, with a `cursor` in each of its `tracks`. What no track waits for is a
//! `side_request`, or else gets a `fallback`. Where there is no true answer, the error is one that
//! `unanswered` finds again. `session` runs a player on a connection.

mod build;
pub mod command;
mod cursor;
mod defaults;
mod echo;
mod fallback;
mod history;
mod list;
mod output;
mod page;
mod plan;
mod player;
mod progress;
mod queue;
mod session;
mod side_request;
mod tracks;
mod unanswered;
mod writers;

pub use plan::ReplayPlan;
pub use player::{Departure, DepartureKind, Output, Pace, Player, PlayerState, ReplayOptions};
pub use progress::ProgressStore;
pub use session::Replay;
pub use tracks::{Bounds, TrackProgress};
pub use unanswered::Unanswered;
