#![no_main]

use codex_projection::fuzzing::{Check, Disorder};

libfuzzer_sys::fuzz_target!(|input: Disorder| input.check());
