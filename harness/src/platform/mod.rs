//! Files, processes and the terminal. Nothing outside this folder knows which system it is on.

pub mod family;
pub mod files;
pub mod launcher;
pub mod load;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
pub mod os;
pub mod process;
pub mod secrets;
pub mod sockets;
pub mod table;
pub mod terminal;
pub mod watchdog;
