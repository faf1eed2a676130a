//! The bodies of the fuzz targets, which `cargo test` runs under proptest, and the generator of sessions.
//!
//! This module exists for the project's own targets, and is no part of its stable interface.

mod bounds;
mod bytes;
mod cursor;
mod disorder;
mod evolved_payload;
mod invariants;
mod monitor;
mod real_sessions;
mod session;
mod unknown_method;

pub use bounds::{Bounds, seeds as limit_seeds};
pub use bytes::{Frames, RecordingFile, assert_round_trip};
pub use cursor::Cursor;
pub use disorder::Disorder;
pub use evolved_payload::EvolvedPayload;
pub use real_sessions::{real_session, seeds as session_seeds};
pub use session::{Origin, Plan, PlanStep, Played, Scope, Theme, Word};
pub use unknown_method::UnknownMethod;

use crate::{Body, Record, Recording};

/// The input of a fuzz target.
pub trait Check {
    /// The longest input worth trying, in bytes.
    const MAX_BYTES: usize = 512;

    /// Inputs to start from.
    fn seeds() -> Vec<Vec<u8>>;

    /// Panics if the code under test is wrong on this input.
    fn check(&self);

    /// The session that this input stands for, with marks for whatever else the oracle needs. An
    /// input picks from the corpus, so it changes meaning with the corpus. This does not.
    fn recording(&self) -> Option<Recording> {
        None
    }

    /// Holds a recording from [`Check::recording`] to the same oracle.
    fn recheck(_: &Recording) {}

    /// Whether the oracle stays sound on a recording that lacks this record.
    fn can_spare(_: &Record<'_>) -> bool {
        true
    }
}

fn mark(mark: serde_json::Value) -> Record<'static> {
    Record { t: 0, proc: 0, conn: 0, body: Body::Mark(mark) }
}

/// Each mark, and its index.
fn marks(recording: &Recording) -> impl Iterator<Item = (usize, &serde_json::Value)> {
    recording.records.iter().enumerate().filter_map(|(index, record)| match &record.body {
        Body::Mark(mark) => Some((index, mark)),
        _ => None,
    })
}

/// The element that an arbitrary number picks.
fn pick<T>(list: &[T], number: impl Into<usize>) -> &T {
    &list[number.into() % list.len()]
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    macro_rules! properties {
        ($($name:ident: $input:ty,)*) => {
            proptest! {
                #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
                $(
                    #[test]
                    fn $name(input: $input) {
                        input.check();
                    }
                )*
            }
        };
    }

    properties! {
        unknown_method: UnknownMethod,
        evolved_payload: EvolvedPayload,
        session: Plan,
        cursor: Cursor,
        disorder: Disorder,
    }
}
