//! The commands that read a recording or a schema, and `init`. Those that can find fault say whether they did.

pub mod coverage;
pub mod drift;
pub(crate) mod ellipsis;
pub mod import;
pub mod init;
pub mod lint;
mod recorded;
pub mod redact;
pub mod reduce;
pub mod show;
