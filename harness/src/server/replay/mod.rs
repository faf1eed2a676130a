//! A stand-in for codex, which plays a recording to any client.
//!
//! `build` turns a recording into a `playbook`. The `player` matches a client against it, a `deck`
//! for each track. `session` runs a player on a connection, and `serve` does that for a process.

mod build;
pub mod command;
mod deck;
mod echo;
mod errand;
mod history;
mod place;
mod playbook;
mod player;
mod serve;
mod session;
mod stock;

pub use place::Memory;
pub use playbook::{Fault, Playbook};
pub use player::{Departure, Deviation, Outlet, Pace, Player, Rest};
pub use session::Replay;
