//! The conformance harness for clients of `codex app-server`, and the reference client.
//!
//! Data flows one way: a [`scenario`] drives real codex ([`live`]) through a proxy, which makes a
//! recording, on which a reducer is judged ([`judge`]).

// The reference driver names this package as any other program would.
extern crate self as codex_conform;

// The layers. `docs/architecture.md` has their order, and a test holds imports to it.
#[path = "../drivers/reference_app.rs"]
mod app_driver;
pub mod cli;
pub mod client;
#[path = "../drivers/reference.rs"]
mod driver;
mod engine;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod platform;
mod protocol;
mod proxy;
mod report;
pub mod scenario;
mod server;
mod subject;
mod tools;

pub use protocol::{connection, schema};
pub use server::{live, model};
pub use subject::judge;
pub use tools::import;

/// Where scenarios' recordings are kept: in this binary, or in a folder with the same layout.
pub mod corpus {
    pub use crate::{
        protocol::version::{nearest, version},
        scenario::corpus::{Corpus, save},
    };
}

/// For the project's own tests on real codex. It is no part of the stable interface.
#[cfg(feature = "live-tests")]
#[doc(hidden)]
pub mod probing {
    pub use crate::protocol::calls_out;
    pub use crate::server::live::probe::{Probe, made_sensible, requests, with};
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Guide;
