//! The commands that make or read a recording. Those that can find fault say whether they did.

pub(crate) mod ellipsis;
pub mod import;
pub mod lint;
pub mod proxy;
pub mod redact;
pub mod reduce;
pub mod show;
