#![no_main]

use codex_projection::fuzzing::{Check, RecordingFile};

libfuzzer_sys::fuzz_target!(|input: RecordingFile| input.check());
