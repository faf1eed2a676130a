//! A stand-in for codex, which plays a recording to any client.
//!
//! `build` turns a recording into a `playbook`. The `player` matches a client against it, a `deck`
//! for each track. `session` runs a player on a connection. What no track waits for is an `errand`.

mod build;
pub mod command;
mod deck;
mod echo;
mod errand;
mod history;
mod improvise;
mod list;
mod place;
mod playbook;
mod player;
mod session;
mod stock;

pub use place::Memory;
pub use playbook::Playbook;
pub use player::{Bounds, Departure, Deviation, Headway, Outlet, Pace, Player, Rest, Terms};
pub use session::Replay;
