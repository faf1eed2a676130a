//! Where a driver runs: a scratch folder, and a `codex` that leads to the backend and records the session.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use codex_projection::{Record, Side};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use super::{Program, Scratch};
use crate::oracle::{Cause, Violation};
use crate::protocol::connection::{Endpoint, Listener};
use crate::recording::proxy::{Recorder, Sink};
use crate::server::{Backend, Host, Transport};

/// The most that a client may send in one case. The session is kept in memory.
const MAX_SENT_BYTES: usize = 128 << 20;
const MAX_SENT_FRAMES: usize = 100_000;

/// Dropping it ends every process of the driver, and then the backend.
pub struct Sandbox {
    scratch: Scratch,
    host: Host,
    home: PathBuf,
    socket: JoinSet<()>,
    overflow: Arc<Notify>,
}

/// Passes records on, until the client has sent too much.
struct Capped {
    records: UnboundedSender<Record<'static>>,
    sent_bytes: usize,
    sent_frames: usize,
    overflow: Arc<Notify>,
}

impl Sink for Capped {
    fn push(&mut self, record: Record<'_>) {
        if let Some((Side::Client, bytes)) = record.frame() {
            self.sent_bytes += bytes.len();
            self.sent_frames += 1;
        }
        if self.sent_bytes > MAX_SENT_BYTES || self.sent_frames > MAX_SENT_FRAMES {
            self.overflow.notify_one();
        } else {
            self.records.push(record);
        }
    }
}

impl Sandbox {
    /// With the records as they come, which end when the last connection has. `home` is that of a real codex.
    pub async fn open(
        backend: Box<dyn Backend>,
        version: String,
        home: Option<PathBuf>,
    ) -> Result<(Self, UnboundedReceiver<Record<'static>>)> {
        let scratch = Scratch::new()?;
        let (sender, records) = unbounded_channel();
        let overflow = Arc::new(Notify::new());
        let sink =
            Capped { records: sender, sent_bytes: 0, sent_frames: 0, overflow: overflow.clone() };
        let transport = Transport {
            backend,
            version,
            is_lenient: false,
            has_successor: true,
            recorder: Some(Recorder::new(sink)),
        };
        let host = Host::open(&scratch.path("bin"), Arc::new(transport)).await?;
        let home = home.unwrap_or(scratch.path("home"));
        std::fs::create_dir_all(&home)?;
        Ok((Self { scratch, host, home, socket: JoinSet::new(), overflow }, records))
    }

    pub fn command(&self, program: &Program) -> Result<Command> {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders = [self.path("bin")].into_iter().chain(std::env::split_paths(&inherited));
        let mut command = self.scratch.command(program);
        command.env("CODEX_BIN", &self.host.codex).env("PATH", std::env::join_paths(folders)?);
        // So that a client reads and writes none of the user's own configuration.
        command.env("CODEX_HOME", &self.home);
        Ok(command)
    }

    /// The program that stands for codex.
    pub fn codex(&self) -> &std::path::Path {
        &self.host.codex
    }

    /// Serves the backend on a socket too, and returns its URL.
    pub async fn listen(&mut self) -> Result<String> {
        let listener = Listener::bind(&Endpoint::ANY_PORT).await?;
        let url = listener.endpoint().to_string();
        self.socket.spawn(self.host.transport.clone().serve_socket(listener));
        Ok(url)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path(name)
    }

    /// Waits until the client has sent more than a case holds.
    pub fn overflow(&self) -> impl Future<Output = Violation> + use<> {
        let overflow = self.overflow.clone();
        async move {
            overflow.notified().await;
            let size = MAX_SENT_BYTES >> 20;
            let limit = format!("the limit of {size} MiB or {MAX_SENT_FRAMES} frames");
            Violation::fail(Cause::Request, format!("the client sent more than {limit}"))
        }
    }
}
