//! The bodies of the fuzz targets. `cargo test` runs the same checks under proptest.
//!
//! Each input type has a `check` that panics if the reducer is wrong. This module exists for the
//! project's own targets, and is no part of its stable interface.

mod sessions;
mod unknown_method;

pub use unknown_method::UnknownMethod;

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

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn unknown_method(input: UnknownMethod) {
            input.check();
        }
    }
}
