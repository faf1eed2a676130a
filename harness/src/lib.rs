//! The conformance harness for clients of `codex app-server`, and the reference client.
//!
//! Data flows one way: a [`scenario`] drives real codex ([`live`]) through the [`proxy`], which
//! makes a recording, on which a reducer is judged ([`judge`]).

pub mod cli;
pub mod client;
pub mod connection;
pub mod corpus;
mod files;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
pub mod import;
pub mod judge;
pub mod live;
pub mod model;
mod proxy;
pub mod scenario;
pub mod schema;
#[cfg(feature = "fuzzing")]
mod shrink;
mod terminal;
mod unix;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
