#![no_main]

use codex_conform::fuzzing::{Check, SecretInDeltas};

libfuzzer_sys::fuzz_target!(|input: SecretInDeltas| input.check());
