//! The folder in which a run keeps the recordings of its failures, and the scenarios that `fuzz` finds.
//!
//! Nothing in it is overwritten. A recording goes when the same driver has been judged on its case again.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};
use codex_projection::Header;
use sha2::{Digest, Sha256};

use super::{Report, first_case};
use crate::platform::{files, terminal};

pub const DEFAULT_FOLDER: &str = "conform-failures";

/// A header is far shorter.
const MAX_HEADER_BYTES: u64 = 4096;

pub struct FailureFolder {
    path: PathBuf,
    /// The `origin` in the header of each recording, which tells one driver and kind of run from another.
    origin: String,
    began: SystemTime,
}

impl FailureFolder {
    /// `run` has the words by which a later run is known to be the same, with no secret among them.
    pub fn new(path: &Path, run: &str) -> Self {
        let origin = format!("check {}", hex::encode(&Sha256::digest(run)[..6]));
        Self { path: path.into(), origin, began: SystemTime::now() }
    }

    /// Writes the session of each failure, and removes those that this run has made stale.
    pub fn keep_sessions(&self, report: &mut Report) {
        let earlier = files_in(&self.path);
        // It is run first whichever cases are chosen, and is in the report if it stops the run.
        if report.stopped.is_none() {
            for codex in &report.versions {
                self.remove_stale(&earlier, first_case::NAME, &codex.to_string());
            }
        }
        for case in report.cases.iter().filter(|case| case.has_run) {
            self.remove_stale(&earlier, &case.name, &case.codex);
        }
        for case in &mut report.cases {
            let Some(session) = &mut case.outcome.session else { continue };
            session.header.origin.clone_from(&self.origin);
            match self.create(&case.name, "jsonl", &session.to_bytes()) {
                Ok(path) => case.recording = Some(path),
                Err(error) => terminal::note(format!("warning: {error:#}")),
            }
        }
    }

    /// Those of these cases that an earlier run of the same kind has left a recording for.
    pub fn failed_among<'a>(&self, names: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
        let mut files = files_in(&self.path);
        files.retain(|path| header_of(path).is_some_and(|header| header.origin == self.origin));
        let has_failed = |name: &&str| files.iter().any(|path| is_named_for(path, name));
        names.filter(has_failed).map(String::from).collect()
    }

    /// Writes `STEM.EXTENSION` or, if another file has that name, `STEM.2.EXTENSION` and so on.
    pub fn create(&self, stem: &str, extension: &str, bytes: &[u8]) -> Result<PathBuf> {
        match self.is_default() {
            true => files::claim_private_folder(&self.path)?,
            false => files::make_private_folder(&self.path)?,
        }
        let mode = if extension == "jsonl" { files::PRIVATE } else { files::ORDINARY };
        for number in 1..u32::MAX {
            let path = match number {
                1 => self.path.join(format!("{stem}.{extension}")),
                _ => self.path.join(format!("{stem}.{number}.{extension}")),
            };
            let is_same = path.is_file() && std::fs::read(&path).is_ok_and(|old| old == bytes);
            if is_same || files::create(mode, &path, bytes)? {
                return Ok(path);
            }
        }
        bail!("{} has no free name for {stem}", self.path.display())
    }

    fn is_default(&self) -> bool {
        self.path.ends_with(DEFAULT_FOLDER)
    }

    fn remove_stale(&self, files: &[PathBuf], case: &str, codex: &str) {
        for path in files.iter().filter(|path| self.is_stale(path, case, codex)) {
            // Another run may have removed it just now.
            let _ = std::fs::remove_file(path);
        }
    }

    /// Whether an earlier run of the same kind wrote this file for `case`.
    fn is_stale(&self, path: &Path, case: &str, codex: &str) -> bool {
        if !is_named_for(path, case) || files::refuse_input(path).is_err() {
            return false;
        }
        let Some(header) = header_of(path) else { return false };
        // A recording with the bare origin does not say whose it is.
        let is_ours =
            header.origin == self.origin || (header.origin == "check" && self.is_default());
        let written = path.metadata().and_then(|file| file.modified());
        let is_earlier = written.is_ok_and(|written| written <= self.began);
        is_ours && is_earlier && header.codex.as_deref() == Some(codex)
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect()
}

/// Whether it is `CASE.jsonl` or `CASE.N.jsonl`.
fn is_named_for(path: &Path, case: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let middle = name.strip_prefix(case).and_then(|rest| rest.strip_suffix(".jsonl"));
    middle.is_some_and(|middle| match middle.strip_prefix('.') {
        Some(number) => number.parse::<u32>().is_ok(),
        None => middle.is_empty(),
    })
}

fn header_of(path: &Path) -> Option<Header> {
    let mut line = String::new();
    BufReader::new(File::open(path).ok()?.take(MAX_HEADER_BYTES)).read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}
