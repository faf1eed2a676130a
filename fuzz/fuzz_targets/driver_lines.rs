#![no_main]

use codex_conform::fuzzing::{Check, DriverLines};

libfuzzer_sys::fuzz_target!(|input: DriverLines| input.check());
