#![no_main]

use codex_projection::fuzzing::{Check, Frames};

libfuzzer_sys::fuzz_target!(|input: Frames| input.check());
