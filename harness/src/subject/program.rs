//! Runs the user's program in a scratch folder.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::platform::process::{Child, kill_all_with};
use crate::platform::{files, os};

/// It names the scratch folder in every process that the program starts, so that each can be found.
const MARKER: &str = "CONFORM_SCRATCH";

const OUTPUT_KEPT: u64 = 4 << 10;

/// A driver's or a reducer's command line.
pub struct Program {
    pub words: Vec<OsString>,
    /// How long it may show no sign of life.
    pub timeout: Duration,
}

/// One run of a program. Dropping it ends every process of that run, and removes its folder.
pub(super) struct Run(TempDir);

impl Run {
    pub fn new() -> Result<Self> {
        files::scratch_folder().map(Self)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Starts the program, once `prepare` has had its say. It has no input, and its output goes to files.
    pub fn start(
        &self,
        program: &Program,
        prepare: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Child> {
        let mut command = os::command(&program.words[0]);
        command.args(&program.words[1..]).env(MARKER, self.0.path()).stdin(Stdio::null());
        command
            .stdout(File::create(self.path("stdout"))?)
            .stderr(File::create(self.path("stderr"))?);
        prepare(&mut command);
        Child::spawn(command, true)
            .with_context(|| format!("cannot run {}", program.words[0].display()))
    }

    /// The end of its `stdout` or its `stderr`.
    pub fn tail(&self, stream: &str) -> String {
        let mut tail = Vec::new();
        let _ = File::open(self.path(stream)).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(OUTPUT_KEPT)))?;
            file.read_to_end(&mut tail)
        });
        String::from_utf8_lossy(&tail).trim_end().into()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        kill_all_with(MARKER, self.0.path());
        os::remove_folder(self.0.path());
    }
}
