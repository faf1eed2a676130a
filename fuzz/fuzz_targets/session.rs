#![no_main]

use codex_projection::fuzzing::{Check, Plan};

libfuzzer_sys::fuzz_target!(|input: Plan| input.check());
