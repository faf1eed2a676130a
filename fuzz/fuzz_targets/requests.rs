#![no_main]

use codex_conform::fuzzing::{Check, ChangedRequest};

libfuzzer_sys::fuzz_target!(|input: ChangedRequest| input.check());
