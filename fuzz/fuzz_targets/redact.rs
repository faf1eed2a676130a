#![no_main]

use codex_conform::fuzzing::{Check, Leak};

libfuzzer_sys::fuzz_target!(|input: Leak| input.check());
