#![no_main]

use codex_projection::fuzzing::{Check, EvolvedPayload};

libfuzzer_sys::fuzz_target!(|input: EvolvedPayload| input.check());
