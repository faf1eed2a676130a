//! Where a driver runs: a scratch folder, and a hosted stand-in that records the session.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use codex_projection::{Record, Recording, Side};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Program;
use super::program::{Run, Started};
use crate::protocol::header_now;
use crate::recording::proxy::{Recorder, Sink};
use crate::server::{Backend, Host, Transport};

/// The most that a client may send in one case. The session is kept in memory.
const MAX_SENT_BYTES: usize = 128 << 20;
const MAX_SENT_FRAMES: usize = 100_000;

/// Dropping it ends every process of the driver, and then the stand-in.
pub(super) struct Sandbox {
    run: Run,
    host: Host,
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
    /// With the records as they come, which end when the last connection has, and a recording for them.
    pub async fn open(
        backend: Box<dyn Backend>,
        version: String,
    ) -> Result<(Self, UnboundedReceiver<Record<'static>>, Recording)> {
        let run = Run::new()?;
        let (sender, records) = unbounded_channel();
        let overflow = Arc::new(Notify::new());
        let sink =
            Capped { records: sender, sent_bytes: 0, sent_frames: 0, overflow: overflow.clone() };
        let mut session = Recording { header: header_now("check"), records: Vec::new() };
        session.header.codex = Some(version.clone());
        let front = Transport {
            backend,
            version,
            is_lenient: false,
            has_successor: true,
            recorder: Some(Recorder::new(sink)),
        };
        let host = Host::open(&run.path("bin"), Arc::new(front)).await?;
        std::fs::create_dir(run.path("home"))?;
        Ok((Self { run, host, overflow }, records, session))
    }

    pub fn start(
        &self,
        program: &Program,
        prepare: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Started> {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(
            [self.path("bin")].into_iter().chain(std::env::split_paths(&inherited)),
        )?;
        self.run.start(program, |command| {
            // So that a client reads and writes none of the user's own configuration.
            prepare(
                command
                    .env("CODEX_BIN", &self.host.codex)
                    .env("PATH", path)
                    .env("CODEX_HOME", self.path("home")),
            )
        })
    }

    pub fn front(&self) -> Arc<Transport> {
        self.host.transport.clone()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.run.path(name)
    }

    /// Waits until the client has sent more than a case holds, and says so.
    pub async fn overflow(&self) -> String {
        self.overflow.notified().await;
        let size = MAX_SENT_BYTES >> 20;
        format!("the client sent more than the limit of {size} MiB or {MAX_SENT_FRAMES} frames")
    }
}
