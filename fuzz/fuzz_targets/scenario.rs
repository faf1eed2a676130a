#![no_main]

use codex_conform::fuzzing::{Check, ScenarioFile};

libfuzzer_sys::fuzz_target!(|input: ScenarioFile| input.check());
