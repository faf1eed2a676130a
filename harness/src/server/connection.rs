//! One connection of a client, as a backend sees it.

use std::ffi::OsString;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use async_trait::async_trait;
use codex_projection::{Body, Side};
use tokio::sync::{Mutex, MutexGuard, mpsc};
use tokio_util::sync::CancellationToken;

use super::launch::Discard;
use super::{Launch, Writer};
use crate::platform::process::Exit;
use crate::recording::proxy::{Recorder, WeakRecorder};

/// Whatever answers a client's frames: a replay, or real codex.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Serves one connection until it ends. When the client has gone, the inbox closes and writes fail.
    async fn serve(&self, client: Arc<ClientConnection>, inbox: Inbox) -> Ending;

    /// Whether it is codex itself, which judges a command line and has every command.
    fn is_real(&self) -> bool {
        false
    }

    /// Starts a server that is to listen. Returns how that has exited, if it did not get so far.
    async fn listen(&self, _process: &ServerProcess) -> Result<Option<Exit>> {
        Ok(None)
    }

    /// Runs a command that is no server.
    async fn run_command(&self, _launch: Launch) -> Result<Exit> {
        bail!("this stands in for `codex app-server` alone")
    }

    /// Ends whatever it has started.
    fn close(&self) {}
}

/// The client's frames. It has no bound, so that a client that writes before it reads is never blocked.
pub type Inbox = mpsc::UnboundedReceiver<Vec<u8>>;

/// Why a connection is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    ClientLeft,
    /// The server dies.
    Exit(Exit),
    /// The connection drops, or the backend cannot go on.
    Drop,
}

/// What carries a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ConnectionKind {
    /// The stdio of this very process, which therefore has no other work and may block.
    OwnStdio,
    RelayedStdio,
    /// A frame is a message of its own, and the server may have had other connections.
    Socket,
}

/// What the connections of one server process share.
#[derive(Clone)]
pub struct ServerProcess {
    /// Its number in the recording.
    pub proc: u32,
    pub arguments: Vec<OsString>,
    pub stderr: Arc<dyn Writer>,
    /// It is cancelled when the client has killed the process.
    pub ended: CancellationToken,
    pub recorder: Option<WeakRecorder>,
}

impl ServerProcess {
    /// One that no client has started.
    pub fn unstarted(proc: u32) -> Self {
        let ended = CancellationToken::new();
        Self { proc, arguments: Vec::new(), stderr: Arc::new(Discard), ended, recorder: None }
    }

    /// Records a line of its stderr, and writes it.
    pub async fn log(&self, text: &str) {
        if let Some(recorder) = self.recorder.as_ref().and_then(WeakRecorder::upgrade) {
            recorder.record(self.proc, 0, Body::Stderr(text.as_bytes().into()));
        }
        self.stderr.write_line(text).await;
    }
}

/// The server's end of one connection.
pub struct ClientConnection {
    pub process: ServerProcess,
    /// Its number in the recording.
    pub conn: u32,
    pub kind: ConnectionKind,
    recorder: Option<Recorder>,
    output: Mutex<Arc<dyn Writer>>,
    has_sent: AtomicBool,
}

impl ClientConnection {
    /// Records that a connection has opened.
    pub(super) fn open(
        process: ServerProcess,
        kind: ConnectionKind,
        output: Arc<dyn Writer>,
        recorder: Option<Recorder>,
    ) -> Arc<Self> {
        let conn = match &recorder {
            Some(recorder) => recorder.open(process.proc, None),
            None => 0,
        };
        let output = Mutex::new(output);
        Arc::new(Self { process, conn, kind, recorder, output, has_sent: AtomicBool::new(false) })
    }

    pub fn is_socket(&self) -> bool {
        self.kind == ConnectionKind::Socket
    }

    pub fn record(&self, body: Body<'_>) {
        if matches!(body, Body::Frame { from: Side::Server, .. }) {
            self.has_sent.store(true, Ordering::SeqCst);
        }
        if let Some(recorder) = &self.recorder {
            let conn = if matches!(body, Body::Stderr(_)) { 0 } else { self.conn };
            recorder.record(self.process.proc, conn, body);
        }
    }

    /// Whether the server has sent it any frame.
    pub fn has_sent(&self) -> bool {
        self.has_sent.load(Ordering::SeqCst)
    }

    /// Keeps anybody else from writing, for as long as the guard lives.
    pub async fn lock_output(&self) -> MutexGuard<'_, Arc<dyn Writer>> {
        self.output.lock().await
    }

    pub async fn send(&self, frame: Vec<u8>) -> io::Result<()> {
        let output = self.lock_output().await;
        self.record(Body::frame(Side::Server, &*frame));
        output.write(&self.delimited(frame)).await
    }

    pub async fn send_unrecorded(&self, frame: Vec<u8>) -> io::Result<()> {
        self.lock_output().await.write(&self.delimited(frame)).await
    }

    fn delimited(&self, mut frame: Vec<u8>) -> Vec<u8> {
        if !self.is_socket() {
            frame.push(b'\n');
        }
        frame
    }

    /// Writes a line of untrusted text to the server's stderr.
    pub async fn log(&self, text: &str) {
        self.process.stderr.write_line(text).await;
    }
}
