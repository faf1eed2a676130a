//! The agent's process, and the lines between it and the editor.

use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use codex_projection::wire::MAX_FRAME_BYTES;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::editor::Editor;
use crate::driver::messages::read_json;
use crate::driver::output::{KEPT_BYTES, Tail};
use crate::driver::program::copy_of;
use crate::driver::{Printed, Process};
use crate::platform::terminal::json_in_ascii;
use crate::protocol;

/// ACP does not ask an agent to exit at the end of its stdin, so an editor kills it after a while.
const CLOSING_TIME: Duration = Duration::from_millis(700);

/// For a report: so many of the last lines, and so much of each.
const LINES_KEPT: usize = 10;
const LINE_BYTES: usize = 1500;

pub struct Agent {
    command: Command,
    shared: Arc<Shared>,
    running: Running,
    /// That of the processes before this one.
    stderr: String,
}

struct Running {
    process: Process,
    tasks: JoinSet<()>,
}

struct Shared {
    editor: Mutex<Editor>,
    /// To the agent's stdin. None once that has been closed.
    lines: Mutex<Option<mpsc::UnboundedSender<String>>>,
    changes: watch::Sender<()>,
    /// The lines in both directions.
    log: Tail,
}

impl Agent {
    pub fn start(command: Command, editor: Editor) -> Result<Self> {
        let shared = Arc::new(Shared {
            editor: Mutex::new(editor),
            lines: Mutex::default(),
            changes: watch::Sender::new(()),
            log: Tail::new(KEPT_BYTES),
        });
        let running = Running::start(&command, &shared)?;
        Ok(Self { command, shared, running, stderr: String::new() })
    }

    pub fn editor(&self) -> MutexGuard<'_, Editor> {
        lock(&self.shared.editor)
    }

    /// Sends whatever the editor then has to say.
    pub fn change<T>(&self, change: impl FnOnce(&mut Editor) -> T) -> T {
        self.shared.change(change)
    }

    /// For at most `limit`.
    pub async fn wait_until(&self, limit: Duration, is_true: impl Fn(&Editor) -> bool) {
        let mut changes = self.shared.changes.subscribe();
        let _ = timeout(limit, changes.wait_for(|()| is_true(&self.editor()))).await;
    }

    pub async fn restart(&mut self) -> Result<()> {
        self.close();
        self.running.process.kill();
        self.running.process.exited().await;
        self.running.tasks.shutdown().await;
        self.change(|editor| editor.lose("the user has restarted the agent"));
        let ended =
            std::mem::replace(&mut self.running, Running::start(&self.command, &self.shared)?);
        self.stderr += &ended.process.finish().await;
        self.stderr += "\n";
        Ok(())
    }

    pub fn close(&mut self) {
        *lock(&self.shared.lines) = None;
    }

    pub async fn exited(&mut self) -> ExitStatus {
        let process = &mut self.running.process;
        if timeout(CLOSING_TIME, process.exited()).await.is_err() {
            process.kill();
        }
        process.exited().await
    }

    pub fn take_printed(&mut self) -> Printed {
        let stderr = std::mem::take(&mut self.stderr) + &self.running.process.take_stderr();
        printed(&stderr, &self.shared.log.take_text())
    }

    pub async fn finish(self) -> Printed {
        let stderr = self.stderr + &self.running.process.finish().await;
        printed(&stderr, &self.shared.log.text())
    }
}

fn printed(stderr: &str, log: &str) -> Printed {
    // The first line may have lost its start.
    let lines = Vec::from_iter(log.lines().filter(|line| line.starts_with(['<', '-', '?'])));
    let last = &lines[lines.len().saturating_sub(LINES_KEPT)..];
    let exchange = last.iter().copied().map(String::from).collect();
    Printed { stdout: String::new(), stderr: stderr.trim().into(), exchange }
}

impl Running {
    fn start(command: &Command, shared: &Arc<Shared>) -> Result<Self> {
        let mut command = copy_of(command);
        command.stdin(Stdio::piped());
        let (mut process, stdout) = Process::start(command)?;
        let mut stdin = process.take_stdin()?;
        let mut incoming = protocol::lines::stream(MAX_FRAME_BYTES, stdout);
        let (sender, mut lines) = mpsc::unbounded_channel::<String>();
        *lock(&shared.lines) = Some(sender);
        shared.change(Editor::connect);

        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            while let Some(line) = lines.recv().await {
                // The reader notices that the agent has gone.
                let _ = stdin.write_all((line + "\n").as_bytes()).await;
            }
        });
        let shared = shared.clone();
        tasks.spawn(async move {
            while let Some(line) = incoming.next().await {
                match line {
                    Ok(line) => shared.receive(&line),
                    Err(error) => {
                        let doubt = format!("a line of the agent cannot be read: {error}");
                        shared.change(|editor| editor.doubt = Some(doubt));
                    }
                }
                // One read can hold thousands of lines, and other cases share this thread.
                tokio::task::consume_budget().await;
            }
            shared.change(|editor| editor.lose("the agent has exited"));
        });
        Ok(Self { process, tasks })
    }
}

impl Shared {
    fn change<T>(&self, change: impl FnOnce(&mut Editor) -> T) -> T {
        let mut editor = lock(&self.editor);
        let result = change(&mut editor);
        for message in editor.take_outgoing() {
            if let Some(lines) = &*lock(&self.lines) {
                // In ASCII, since Node's `readline` ends a line at U+2028.
                let line = json_in_ascii(&message.to_string());
                self.note("->", line.as_bytes());
                let _ = lines.send(line);
            }
        }
        drop(editor);
        self.changes.send_replace(());
        result
    }

    fn receive(&self, line: &[u8]) {
        let messages = match read_json(line) {
            Some(serde_json::Value::Array(batch)) => batch,
            other => Vec::from_iter(other),
        };
        self.note("<-", line);
        for message in messages {
            if !self.change(|editor| editor.receive(message)) {
                self.note("??", b"the editor cannot use that message");
            }
        }
    }

    fn note(&self, source: &str, line: &[u8]) {
        let start = String::from_utf8_lossy(&line[..line.len().min(LINE_BYTES)]);
        self.log.push(format!("{source} {}\n", start.trim_end()).as_bytes());
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
