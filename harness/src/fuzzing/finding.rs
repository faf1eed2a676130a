//! From a crash to a small file that replays it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use codex_projection::Recording;

use super::Target;
use crate::runner::shrink;

/// A fault that a target found.
#[derive(Debug)]
pub enum Finding {
    /// A session, whose marks hold what the oracle needs.
    Recording(Recording),
    /// The input itself, where that is a file or the fault does not show in a recording.
    Input(Vec<u8>),
}

impl Finding {
    /// The smallest finding that `crash` leads to; none if it does not fail.
    pub fn minimise(target: &Target, crash: &[u8]) -> Option<Self> {
        let crashes = |input: &[u8]| attempt(|| (target.check)(input)).is_none();
        if !crashes(crash) {
            return None;
        }
        let input = shrink(crash.to_vec(), crashes);

        let fails = |recording: &Recording| attempt(|| (target.recheck)(recording)).is_none();
        let Some(whole) = attempt(|| (target.recording)(&input)).flatten().filter(fails) else {
            return Some(Self::Input(input));
        };
        let with = |kept: &[usize]| {
            let records = whole.records.iter().enumerate();
            let records = records.filter(|(index, record)| {
                kept.binary_search(index).is_ok() || !(target.can_spare)(record)
            });
            let records = records.map(|(_, record)| record.clone()).collect();
            Recording { header: whole.header.clone(), records }
        };
        let spare = (0..whole.records.len()).filter(|at| (target.can_spare)(&whole.records[*at]));
        Some(Self::Recording(with(&shrink(spare.collect(), |kept| fails(&with(kept))))))
    }

    /// The extension of its file, and the file's bytes.
    pub fn to_file(&self) -> (&'static str, Vec<u8>) {
        match self {
            Self::Recording(recording) => ("jsonl", recording.to_bytes()),
            Self::Input(bytes) => ("input", bytes.clone()),
        }
    }

    /// Reads what [`Finding::to_file`] gave.
    pub fn from_file(extension: &str, bytes: Vec<u8>) -> anyhow::Result<Self> {
        match extension {
            "jsonl" => Ok(Self::Recording(Recording::parse(&bytes)?.0)),
            "input" => Ok(Self::Input(bytes)),
            _ => anyhow::bail!("a finding is a .jsonl or an .input file"),
        }
    }

    /// Panics if the fault is there.
    pub fn replay(&self, target: &Target) {
        match self {
            Self::Recording(recording) => (target.recheck)(recording),
            Self::Input(bytes) => (target.check)(bytes),
        }
    }
}

fn attempt<T>(run: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(run)).ok()
}
