#![no_main]

use codex_conform::fuzzing::{Check, Wander};

libfuzzer_sys::fuzz_target!(|input: Wander| input.check());
