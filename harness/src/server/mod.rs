//! What a client is judged on: a replay of a recording, or real codex on a scripted model.
//!
//! A client starts "codex" as a process. Each such start is a [`Launch`], which a [`Transport`] serves:
//! in that very process for `replay`, and through a [`Host`] for `check`. Each connection is one task,
//! which reads the client's frames while a [`Backend`] answers them.
//!
//! Read `connection`, `transport` and `socket` first, then `host` and `relay`, and then `control`.

mod auth;
mod backend;
mod connection;
mod control;
pub mod fixture;
mod host;
mod launch;
pub mod live;
pub mod model;
mod packet;
pub mod proxy;
pub mod relay;
pub mod replay;
pub mod shim;
mod socket;
mod splitter;
mod transport;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use backend::{BackendChoice, RealCodex};
pub use connection::{Backend, ClientConnection, Ending, Inbox};
pub use control::{Control, Controlled};
pub use host::{Host, OwnFault};
use launch::{Launch, Writer};
pub use transport::Transport;

/// A panic on one connection must not take the others with it.
fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
