#![no_main]

use codex_projection::fuzzing::{Bounds, Check};

libfuzzer_sys::fuzz_target!(|input: Bounds| input.check());
