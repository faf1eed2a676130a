#![no_main]

use codex_conform::fuzzing::{Check, Limits};

libfuzzer_sys::fuzz_target!(|input: Limits| input.check());
