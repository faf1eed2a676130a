//! The adapter for a one-turn driver. The first action starts it, and it is busy until its result is there.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use codex_projection::wire::MAX_FRAME_BYTES;

use super::output::{KEPT_BYTES, Output};
use super::{Done, Driver, Hello, Printed, Process};
use crate::case::script::ANY_PROMPT;
use crate::case::{Action, Capability, DriverResult};
use crate::oracle::{Cause, Verdict, View, Violation};

pub struct OneTurn {
    can: BTreeSet<Capability>,
    /// Until it is started.
    command: Option<Command>,
    running: Option<Running>,
    result: PathBuf,
}

struct Running {
    process: Process,
    stdout: Output,
    has_exited: bool,
}

impl OneTurn {
    /// The program learns of all its `actions` as it starts. `result` is the file that it is to write.
    pub fn new(
        mut command: Command,
        actions: &[Action],
        can: BTreeSet<Capability>,
        result: PathBuf,
    ) -> Self {
        command
            .env("CONFORM_RESULT", &result)
            .env("CONFORM_TASK", "turn")
            .env("CONFORM_THREAD", "");
        command.env("CONFORM_PROMPT", ANY_PROMPT).env("CONFORM_FOLLOW_UP", ANY_PROMPT);
        for action in actions {
            match action {
                Action::Send { text, .. } => command.env("CONFORM_PROMPT", text),
                Action::Steer { text, .. } => {
                    command.env("CONFORM_TASK", "steer").env("CONFORM_FOLLOW_UP", text)
                }
                Action::Interrupt { .. } => command.env("CONFORM_TASK", "interrupt"),
                Action::Reconnect => command.env("CONFORM_TASK", "resume"),
                Action::Open { thread, .. } => {
                    command.env("CONFORM_TASK", "rejoin").env("CONFORM_THREAD", thread)
                }
                _ => continue,
            };
        }
        Self { can, command: Some(command), running: None, result }
    }

    /// None if there is no such file.
    fn read_result(&self) -> Option<serde_json::Result<DriverResult>> {
        let mut bytes = Vec::new();
        File::open(&self.result).ok()?.take(MAX_FRAME_BYTES as u64).read_to_end(&mut bytes).ok()?;
        Some(serde_json::from_slice(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes)))
    }
}

#[async_trait(?Send)]
impl Driver for OneTurn {
    /// The command line has said it.
    async fn hello(&mut self, _: Duration) -> Result<Hello, Violation> {
        Ok(Hello { can: self.can.clone(), ..Hello::default() })
    }

    /// The program carries out any later action by itself, when the time has come.
    async fn act(&mut self, _: &Action, _: Duration) -> Result<Result<Done, Violation>> {
        if let Some(command) = self.command.take() {
            let (process, stdout) = Process::start(command)?;
            let stdout = Output::read(stdout, KEPT_BYTES);
            self.running = Some(Running { process, stdout, has_exited: false });
        }
        Ok(Ok(Done::default()))
    }

    async fn look(&mut self, _: &str, _: Duration) -> Result<View, Violation> {
        let has_exited = self.running.as_ref().is_some_and(|running| running.has_exited);
        match self.read_result() {
            Some(Ok(result)) => Ok(result.into()),
            // Until then it may be half written.
            Some(Err(error)) if has_exited => {
                let message = format!("$CONFORM_RESULT is not {{\"status\", \"text\"}}: {error}");
                Err(Violation::driver_lost(Verdict::Crash, Cause::Driver, message))
            }
            _ => Ok(View { busy: true, ..View::default() }),
        }
    }

    /// It has no input, and exits by itself.
    fn close(&mut self) {}

    async fn exited(&mut self) -> ExitStatus {
        let Some(running) = &mut self.running else { return std::future::pending().await };
        let status = running.process.exited().await;
        running.has_exited = true;
        status
    }

    async fn finish(self: Box<Self>) -> Printed {
        let Some(Running { process, stdout, .. }) = self.running else { return Printed::default() };
        let stderr = process.finish().await;
        Printed { stdout: stdout.finish().await.text(), stderr, ..Printed::default() }
    }
}
