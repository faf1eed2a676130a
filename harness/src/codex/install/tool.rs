//! Runs a package manager.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::platform::process::{Exit, asks_to_stop};
use crate::platform::terminal::{Progress, shorten};

const BETWEEN_REPORTS: Duration = Duration::from_secs(2);

/// How much of a failed command's stderr an error quotes.
const LINES_SHOWN: usize = 8;

/// The user has ended it, so no other tool is to be tried.
#[derive(Debug, thiserror::Error)]
#[error("it was interrupted")]
pub struct Stopped;

/// What the command prints.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output().context("it cannot be run")?;
    if Exit::from(output.status).signal.is_some_and(asks_to_stop) {
        bail!(Stopped);
    }
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let lines = Vec::from_iter(stderr.lines().filter(|line| !line.trim().is_empty()));
        let last = &lines[lines.len().saturating_sub(LINES_SHOWN)..];
        let quoted = last.iter().map(|line| format!("\n    {}", shorten(line, 300)));
        bail!("it failed ({}){}", output.status, String::from_iter(quoted));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Runs the command, and shows how much it has put in `folder`. Neither tool tells its progress to a pipe.
pub fn download(mut command: Command, name: &str, folder: &Path) -> Result<()> {
    let began = Instant::now();
    let progress = Progress::endless();
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || sender.send(output(&mut command)));
    loop {
        match ended.recv_timeout(BETWEEN_REPORTS) {
            Err(RecvTimeoutError::Timeout) => {}
            result => return result?.map(drop),
        }
        let seconds = began.elapsed().as_secs();
        let megabytes = size_of(folder) / 1_000_000;
        progress.step(&format!("{name} has written {megabytes} MB, in {seconds} s"));
    }
}

fn size_of(folder: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|file| file.len()).sum()
}
