//! The conformance harness for clients of `codex app-server`, and the reference client.
//!
//! Data flows one way: a [`scenario`] drives real codex ([`live`]) through the [`proxy`], which
//! makes a recording, on which a reducer is judged ([`judge`]).

// The reference driver names this package as any other program would.
extern crate self as codex_conform;

mod argv;
mod check;
pub mod cli;
pub mod client;
pub mod connection;
pub mod corpus;
#[path = "../drivers/reference.rs"]
mod driver;
mod files;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
pub mod import;
pub mod judge;
mod lint;
pub mod live;
pub mod model;
mod payload;
mod proxy;
mod reader;
mod redact;
mod replay;
pub mod scenario;
pub mod schema;
mod shim;
mod show;
mod terminal;
mod unix;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
