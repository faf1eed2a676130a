//! Runs the user's program in a scratch folder.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::process::ChildStdout;

use super::output::{KEPT_BYTES, Output};
use crate::platform::process::{Child, kill_all_with};
use crate::platform::watchdog::{Cleanup, Guard};
use crate::platform::{files, os};

/// It names the scratch folder in every process that the program starts, so that each can be found.
const MARKER: &str = "CONFORM_SCRATCH";

/// A driver's or a reducer's command line.
pub struct Program {
    pub words: Vec<OsString>,
    /// How long it may show no sign of life.
    pub timeout: Duration,
}

/// One run of a program. Dropping it ends every process of that run, and removes its folder.
pub(super) struct Run {
    folder: TempDir,
    _guard: Guard,
}

/// A program that has been started. Its stdout is a pipe, which the caller reads.
pub(super) struct Started {
    pub child: Child,
    pub stdout: ChildStdout,
    pub stderr: Output,
}

impl Run {
    pub fn new() -> Result<Self> {
        let folder = files::scratch_folder()?;
        let guard = Guard::new(Cleanup::Scratch {
            variable: MARKER.into(),
            path: folder.path().into(),
            folder: folder.path().into(),
        });
        Ok(Self { folder, _guard: guard })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Starts the program, once `prepare` has had its say. By default it has no input.
    pub fn start(
        &self,
        program: &Program,
        prepare: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Started> {
        let mut command = os::command(&program.words[0]);
        command.args(&program.words[1..]).env(MARKER, self.folder.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        prepare(&mut command);
        let mut child = Child::spawn(command, true)
            .with_context(|| format!("cannot run {}", program.words[0].display()))?;
        let stdout = child.process.stdout().take().context("it has no stdout")?;
        let stderr = child.process.stderr().take().context("it has no stderr")?;
        Ok(Started { child, stdout, stderr: Output::read(stderr, KEPT_BYTES) })
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        kill_all_with(MARKER, self.folder.path());
        os::remove_folder(self.folder.path());
    }
}
