//! Where a driver runs: a scratch folder, and a `codex` that leads to the backend and records the session.
//!
//! A driver that is kept has one sandbox, with another backend for each case.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use codex_projection::{Record, Side};
use semver::Version;
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Program, Scratch};
use crate::oracle::{Cause, Violation};
use crate::protocol::connection::{Endpoint, Listener};
use crate::recording::proxy::{Recorder, Sink};
use crate::server::live::CodexFolder;
use crate::server::{Backend, Host, OwnFault, Transport};

/// The most that a client may send in one case. The session is kept in memory.
const MAX_SENT_BYTES: usize = 128 << 20;
const MAX_SENT_FRAMES: usize = 100_000;

/// Dropping it ends every process of the driver, and then the backend.
pub struct Sandbox {
    scratch: Scratch,
    host: Host,
    /// None in a run that has no real codex.
    codex_folder: Option<CodexFolder>,
    home: PathBuf,
    /// What the driver has put in codex's home as it started.
    own_files: BTreeSet<OsString>,
    listener: Arc<Listener>,
    socket: JoinSet<()>,
    socket_held: CancellationToken,
    overflow: Arc<Notify>,
    own_fault: OwnFault,
}

/// What a driver learns of codex as it starts, and so what all its cases have in common.
#[derive(Clone, PartialEq)]
pub struct Setup {
    pub version: Version,
    pub has_real_codex: bool,
    /// The driver's `CODEX_HOME` is empty, and not that of real codex.
    pub hides_files: bool,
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
    pub async fn open(setup: &Setup) -> Result<Self> {
        let scratch = Scratch::new()?;
        let codex_folder = if setup.has_real_codex { Some(CodexFolder::new()?) } else { None };
        let home = match &codex_folder {
            Some(folder) if !setup.hides_files => folder.home(),
            _ => scratch.path("home"),
        };
        std::fs::create_dir_all(&home)?;
        Ok(Self {
            host: Host::open(&scratch.path("bin"), &home).await?,
            scratch,
            codex_folder,
            home,
            own_files: BTreeSet::new(),
            listener: Listener::bind(&Endpoint::ANY_PORT).await?.into(),
            socket: JoinSet::new(),
            socket_held: CancellationToken::new(),
            overflow: Arc::default(),
            own_fault: OwnFault::default(),
        })
    }

    /// Returns the records as they come, which end when the last connection has.
    pub fn attach(
        &mut self,
        backend: Box<dyn Backend>,
        version: String,
    ) -> UnboundedReceiver<Record<'static>> {
        let (sender, records) = unbounded_channel();
        self.overflow = Arc::default();
        let overflow = self.overflow.clone();
        let sink = Capped { records: sender, sent_bytes: 0, sent_frames: 0, overflow };
        let transport = Arc::new(Transport {
            backend,
            version,
            is_lenient: false,
            has_successor: true,
            recorder: Some(Recorder::new(sink)),
        });
        self.own_fault = OwnFault::default();
        self.host.attach(transport.clone(), self.own_fault.clone());
        self.socket_held = CancellationToken::new();
        self.socket.spawn(transport.serve_socket(self.listener.clone(), self.socket_held.clone()));
        records
    }

    /// Each new server, and each new connection to the socket, waits for the next backend.
    pub fn hold(&self) {
        self.host.hold();
        self.socket_held.cancel();
    }

    /// Ends the backend, and removes all that codex has written.
    pub fn detach(&mut self) {
        self.host.detach();
        self.socket = JoinSet::new();
        if let Some(folder) = &self.codex_folder {
            folder.empty(&self.own_files);
        }
    }

    pub fn codex_folder(&self) -> Option<&CodexFolder> {
        self.codex_folder.as_ref()
    }

    pub fn names_in_home(&self) -> BTreeSet<OsString> {
        self.codex_folder().map(CodexFolder::names_in_home).unwrap_or_default()
    }

    /// What has come into codex's home since it had `earlier` is the driver's, and stays.
    pub fn spare_new_files(&mut self, earlier: &BTreeSet<OsString>) {
        self.own_files = &self.names_in_home() - earlier;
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

    /// That of the socket on which the backend is served too.
    pub fn url(&self) -> String {
        self.listener.endpoint().to_string()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path(name)
    }

    /// That of the latest backend.
    pub fn own_fault(&self) -> OwnFault {
        self.own_fault.clone()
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
