//! The conformance harness for clients of `codex app-server`, and the reference client.
//!
//! As a library, this package is [`client`]. `docs/architecture.md` describes the rest.

// The reference drivers name this package as any other program would.
extern crate self as codex_conform;

mod case;
mod cli;
pub mod client;
mod codex;
mod driver;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod oracle;
mod platform;
mod projection;
mod protocol;
mod recording;
#[path = "../drivers/reference_app.rs"]
mod reference_app_driver;
#[path = "../drivers/reference.rs"]
mod reference_driver;
mod report;
mod runner;
mod server;

#[doc(hidden)]
pub use cli::main;

/// What the project's own tests and benchmarks use. It changes freely.
#[doc(hidden)]
pub mod internal {
    pub use crate::case::corpus::Corpus;
    pub use crate::case::failure::FailureKind;
    pub use crate::case::{Label, Scenario, embedded, interleave, retime, select};
    pub use crate::codex::Codex;
    pub use crate::codex::schema::{Schema, Validator, generate};
    pub use crate::projection::{Reference, TestedReducer, judge, reference, transcript};
    pub use crate::protocol::clients::clients;
    pub use crate::protocol::{RULES, calls_out};
    pub use crate::server::live::Environment;
    pub use crate::server::live::probe::{Ids, Probe, Sample, made_sensible, requests, with};
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Guide;
