//! The bodies of the fuzz targets. `cargo test` runs the same checks under proptest.
//!
//! This module exists for the project's own targets, and is no part of its stable interface.

mod bytes;
mod cursor;
mod evolved_payload;
mod invariants;
mod session;
mod sessions;
mod unknown_method;

pub use bytes::{Frames, RecordingFile};
pub use cursor::Cursor;
pub use evolved_payload::EvolvedPayload;
pub use session::Plan;
pub use unknown_method::UnknownMethod;

use crate::Recording;

/// The input of a fuzz target.
pub trait Check {
    /// Panics if the code under test is wrong on this input.
    fn check(&self);

    /// The session that this input stands for, if it stands for one.
    fn recording(&self) -> Option<Recording>;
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
                #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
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
        frames: Frames,
    }
}
