#![no_main]

use codex_conform::fuzzing::{Check, Knock};

libfuzzer_sys::fuzz_target!(|input: Knock| input.check());
