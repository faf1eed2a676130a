//! A stand-in for codex, which plays a recording to any client.
//!
//! `build` turns a recording into a `script`. The `player` matches a client against it and does no
//! I/O; `session` runs a player on a connection, and `serve` on stdio or a socket.

mod build;
mod echo;
mod errand;
mod history;
mod lane;
mod loading;
mod place;
mod player;
mod script;
mod serve;
mod session;
mod stock;

pub use loading::Loading;
pub use place::Memory;
pub use player::{Departure, Kind, Outlet, Pace, Player, Rest};
pub use script::{Fault, Script};
pub use serve::{on_socket, on_stdio};
pub use session::{Ending, Stage};
