//! Files, processes and the terminal. Nothing outside this folder knows which system it is on.

pub mod files;
#[path = "unix.rs"]
pub mod os;
pub mod process;
pub mod terminal;
pub mod warden;
