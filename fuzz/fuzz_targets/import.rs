#![no_main]

use codex_conform::fuzzing::{Check, Log};

libfuzzer_sys::fuzz_target!(|input: Log| input.check());
