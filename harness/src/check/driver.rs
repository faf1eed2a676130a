//! Runs the user's program in a scratch folder, until it ends or goes quiet.

use std::{
    ffi::OsString,
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::unix;

/// It names the scratch folder in every process that the program starts, so that each can be found.
const MARKER: &str = "CONFORM_SCRATCH";

const STDERR_KEPT: u64 = 4 << 10;

/// A driver's or a reducer's command line.
#[derive(Clone)]
pub struct Program {
    pub words: Vec<OsString>,
    /// How long it may show no sign of life.
    pub timeout: Duration,
}

/// One run of a program. Dropping it ends every process of that run, and removes its folder.
pub(super) struct Run {
    folder: TempDir,
    leader: Option<u32>,
}

impl Run {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("codex-conform-").tempdir();
        Ok(Self { folder: folder.context("cannot make a scratch folder")?, leader: None })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn marker(&self) -> (&'static str, &Path) {
        (MARKER, self.folder.path())
    }

    /// The program, with no input, and with its output going to files.
    pub fn command(&self, program: &Program) -> Result<Command> {
        let mut command = Command::new(&program.words[0]);
        command.args(&program.words[1..]).env(MARKER, self.folder.path()).stdin(Stdio::null());
        command
            .stdout(File::create(self.path("stdout"))?)
            .stderr(File::create(self.path("stderr"))?);
        unix::lead_group(&mut command);
        Ok(command)
    }

    /// Runs `command` until it exits, or until `is_over`, which is given the time so far. None in
    /// the second case.
    pub async fn watch(
        &mut self,
        command: Command,
        mut is_over: impl FnMut(Duration) -> bool,
    ) -> Result<Option<ExitStatus>> {
        let name = Path::new(command.get_program()).display().to_string();
        let spawned = tokio::process::Command::from(command).kill_on_drop(true).spawn();
        let (mut child, began) =
            (spawned.with_context(|| format!("cannot run {name}"))?, Instant::now());
        self.leader = child.id();
        let status = loop {
            match tokio::time::timeout(Duration::from_millis(25), child.wait()).await {
                Ok(status) => break Some(status?),
                Err(_) if is_over(began.elapsed()) => break None,
                Err(_) => {}
            }
        };
        self.end();
        child.wait().await?;
        Ok(status)
    }

    pub fn stderr(&self) -> String {
        let mut tail = Vec::new();
        let _ = File::open(self.path("stderr")).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(STDERR_KEPT)))?;
            file.read_to_end(&mut tail)
        });
        String::from_utf8_lossy(&tail).trim_end().into()
    }

    fn end(&mut self) {
        if let Some(leader) = self.leader.take() {
            unix::kill_group(leader);
            unix::kill_all_with(MARKER, self.folder.path());
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.end();
    }
}
