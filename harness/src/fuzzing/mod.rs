//! Every fuzz target by name, and the bodies of those that test the harness.
//!
//! This module exists for the project's own targets, and is no part of its stable interface.

mod bug;
mod driver_lines;
mod finding;
mod limits;
mod parsers;
mod random_client;
mod redact;
mod replay;
mod requests;

use std::collections::BTreeSet;

use anyhow::Context;
use arbitrary::{Arbitrary, Unstructured};
pub use bug::Bug;
pub use codex_projection::fuzzing::Check;
use codex_projection::fuzzing::{
    Bounds, Cursor, Disorder, EvolvedPayload, Frames, Plan, RecordingFile, UnknownMethod,
};
use codex_projection::{Record, Recording, surface};
pub use driver_lines::DriverLines;
pub use finding::Finding;
pub use limits::Limits;
pub use parsers::{Log, ScenarioFile};
pub use redact::SecretInDeltas;
pub use replay::ClientMoves;
pub use requests::ChangedRequest;

/// The targets in `fuzz/fuzz_targets`.
pub const TARGETS: &[Target] = &[
    Target::of::<UnknownMethod>("unknown_method"),
    Target::of::<EvolvedPayload>("evolved_payload"),
    Target::of::<Plan>("session"),
    Target::of::<Cursor>("cursor"),
    Target::of::<Disorder>("disorder"),
    Target::of::<Bounds>("bounds"),
    Target::of::<Limits>("limits"),
    Target::of::<Frames>("frames"),
    Target::of::<RecordingFile>("recording"),
    Target::of::<ScenarioFile>("scenario"),
    Target::of::<Log>("import"),
    Target::of::<ClientMoves>("replay"),
    Target::of::<SecretInDeltas>("redact"),
    Target::of::<DriverLines>("driver_lines"),
    Target::of::<ChangedRequest>("requests"),
];

/// A [`Check`], on a fuzzer's bytes.
pub struct Target {
    /// Its name for `cargo fuzz`.
    pub name: &'static str,
    /// The longest input worth trying.
    pub max_bytes: usize,
    /// Inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Panics if the code under test is wrong on this input.
    pub check: fn(&[u8]),
    recording: fn(&[u8]) -> Option<Recording>,
    type_name: fn() -> &'static str,
    recheck: fn(&Recording),
    can_spare: fn(&Record<'_>) -> bool,
}

impl Target {
    /// The target that takes a `T`.
    pub const fn of<T: Check + for<'a> Arbitrary<'a>>(name: &'static str) -> Self {
        fn input<T: for<'a> Arbitrary<'a>>(bytes: &[u8]) -> Option<T> {
            T::arbitrary_take_rest(Unstructured::new(bytes)).ok()
        }
        Self {
            name,
            max_bytes: T::MAX_BYTES,
            seeds: T::seeds,
            check: |bytes| input::<T>(bytes).iter().for_each(T::check),
            recording: |bytes| input::<T>(bytes)?.recording(),
            type_name: std::any::type_name::<T>,
            recheck: T::recheck,
            can_spare: T::can_spare,
        }
    }

    /// Whether it tests the harness. One that tests only the library builds in a fraction of the time.
    pub fn needs_harness(&self) -> bool {
        !(self.type_name)().starts_with("codex_projection::")
    }

    /// One of [`TARGETS`].
    pub fn named(name: &str) -> anyhow::Result<&'static Self> {
        let names = TARGETS.iter().map(|target| target.name).collect::<Vec<_>>().join(", ");
        let found = TARGETS.iter().find(|target| target.name == name);
        found.with_context(|| format!("there is no target `{name}`; there are: {names}"))
    }
}

/// A libFuzzer dictionary of the surface: methods, item types, and the fields that are read.
pub fn dictionary() -> String {
    let methods = surface::METHODS.iter().chain(surface::SUPPLEMENT).map(|method| method.name);
    let words = methods.chain(surface::ITEM_TYPES.iter().copied());
    let mut lines: BTreeSet<_> = words.map(|word| format!("\"{word}\"\n")).collect();
    lines
        .extend(surface::fields_read().iter().map(|read| format!("\"\\\"{}\\\":\"\n", read.field)));
    lines.into_iter().collect()
}
