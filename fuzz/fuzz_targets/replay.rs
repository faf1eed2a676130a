#![no_main]

use codex_conform::fuzzing::{Check, ClientMoves};

libfuzzer_sys::fuzz_target!(|input: ClientMoves| input.check());
