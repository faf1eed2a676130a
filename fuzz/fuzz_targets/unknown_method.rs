#![no_main]

use codex_projection::fuzzing::{Check, UnknownMethod};

libfuzzer_sys::fuzz_target!(|input: UnknownMethod| input.check());
