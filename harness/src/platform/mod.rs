//! Files, processes and the terminal. Nothing outside this folder knows which system it is on.

pub mod files;
#[cfg_attr(unix, path = "unix.rs")]
pub mod os;
pub mod process;
pub mod terminal;
