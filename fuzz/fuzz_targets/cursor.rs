#![no_main]

use codex_projection::fuzzing::{Check, Cursor};

libfuzzer_sys::fuzz_target!(|input: Cursor| input.check());
