//! Runs the user's program, so that all its processes can be ended.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::process::{ChildStdin, ChildStdout};

use super::output::{KEPT_BYTES, Output};
use crate::platform::family::{Family, FamilyFolder};
use crate::platform::process::Child;
use crate::platform::{os, sockets};

/// It names the scratch folder in every process that the program starts, so that each can be found.
const MARKER: &str = "CONFORM_SCRATCH";

/// A driver's or a reducer's command line.
pub struct Program {
    pub words: Vec<OsString>,
    /// How long it may show no sign of life.
    pub timeout: Duration,
}

/// The folder of one run of a program. Dropping it ends every process of that run, and removes it.
pub struct Scratch {
    folder: FamilyFolder,
}

/// A program that has been started.
pub struct Process {
    child: Child,
    stderr: Output,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = sockets::scratch_folder()?;
        let family = Family::follow(MARKER, folder.path());
        Ok(Self { folder: FamilyFolder::new(family, folder) })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// By default the program has no input.
    pub fn command(&self, program: &Program) -> Command {
        let mut command = os::command(&program.words[0]);
        command.args(&program.words[1..]).env(MARKER, self.folder.path());
        with_pipes(command)
    }
}

/// For a program that may have to be started again.
pub fn copy_of(original: &Command) -> Command {
    let mut command = os::command(original.get_program());
    command.args(original.get_args());
    for (name, value) in original.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    with_pipes(command)
}

fn with_pipes(mut command: Command) -> Command {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

impl Process {
    /// With its stdout, which the caller must read.
    pub fn start(command: Command) -> Result<(Self, ChildStdout)> {
        let name = command.get_program().to_owned();
        let mut child = Child::spawn(command, true)
            .with_context(|| format!("cannot run {}", name.display()))?;
        let stdout = child.process.stdout().take().context("it has no stdout")?;
        let stderr = child.process.stderr().take().context("it has no stderr")?;
        Ok((Self { child, stderr: Output::read(stderr, KEPT_BYTES) }, stdout))
    }

    pub fn take_stdin(&mut self) -> Result<ChildStdin> {
        self.child.process.stdin().take().context("it has no stdin")
    }

    /// A process that cannot be waited for counts as running, and so meets its time-out.
    pub async fn exited(&mut self) -> ExitStatus {
        match self.child.wait().await {
            Ok(status) => status,
            Err(_) => std::future::pending().await,
        }
    }

    /// With its group.
    pub fn kill(&mut self) {
        self.child.kill();
    }

    /// The end of its stderr since this was last called.
    pub fn take_stderr(&self) -> String {
        self.stderr.take_text()
    }

    /// Ends it, and returns the end of its stderr.
    pub async fn finish(self) -> String {
        drop(self.child);
        self.stderr.finish().await.text()
    }
}
