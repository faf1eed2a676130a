#![no_main]

use codex_conform::fuzzing::{ChangedRequest, Check};

libfuzzer_sys::fuzz_target!(|input: ChangedRequest| input.check());
