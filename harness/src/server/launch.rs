//! One process that a client has started in place of codex, and its standard streams.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::bytes::Bytes;
use tokio_util::sync::CancellationToken;

use super::host::RelayLink;
use crate::codex::argv;
use crate::platform::os;
use crate::platform::terminal::escape_controls;

pub struct Launch {
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    pub stdin: Stdin,
    pub stdout: Arc<dyn Writer>,
    pub stderr: Arc<dyn Writer>,
    /// None if the client has started this very process.
    pub relay: Option<Arc<RelayLink>>,
    /// It is cancelled when the process is to end.
    pub ended: CancellationToken,
}

impl Launch {
    /// This very process. A server on a socket ends well at a signal, and one on stdio dies of it.
    pub fn own(arguments: Vec<OsString>) -> Result<Self> {
        let (stdin, stdout) = os::take_stdio();
        let stderr = os::stderr()?;
        let ended = CancellationToken::new();
        if argv::listen_url(&arguments).is_some() {
            let ended = ended.clone();
            os::on_stop(move |_| ended.cancel())?;
        }
        os::widen_pipe(&stdout, 1 << 20);
        // It stays open until the process exits, so that the client sees one event and not two.
        let stdout = Box::leak(Box::new(stdout));
        Ok(Self {
            arguments,
            folder: PathBuf::new(),
            stdin: Stdin::Own(stdin),
            stdout: Arc::new(OwnStdout(stdout)),
            stderr: Arc::new(OwnStderr(Arc::new(stderr))),
            relay: None,
            ended,
        })
    }
}

pub enum Stdin {
    Own(File),
    /// What each read of a relay gave.
    Relayed(UnboundedReceiver<Bytes>),
}

impl Stdin {
    /// Gives the result of each read to `take`, until that has had enough. No bytes mean the end.
    /// The process's own stdin goes on being read after this returns.
    pub async fn read_into(
        self,
        mut take: impl FnMut(io::Result<&[u8]>) -> ControlFlow<()> + Send + 'static,
    ) {
        match self {
            // Only a thread can wait for a pipe, a file and a terminal alike, on every system.
            Self::Own(file) => {
                std::thread::spawn(move || {
                    let mut buffer = vec![0; 1 << 16];
                    loop {
                        let read = os::read(&file, &mut buffer);
                        if take(read.map(|length| &buffer[..length])).is_break() {
                            return;
                        }
                    }
                });
            }
            Self::Relayed(mut reads) => loop {
                let bytes = reads.recv().await.unwrap_or_default();
                if take(Ok(&bytes)).is_break() {
                    return;
                }
            },
        }
    }

    /// Keeps what nobody will read from piling up.
    pub fn ignore(&mut self) {
        if let Self::Relayed(reads) = self {
            reads.close();
        }
    }
}

/// A stream to the client.
#[async_trait]
pub trait Writer: Send + Sync {
    /// Makes one write, or one message on a socket. It waits while the client does not read.
    async fn write(&self, bytes: &[u8]) -> io::Result<()>;

    /// Writes a line of untrusted text, if anybody reads it.
    async fn write_line(&self, text: &str) {
        let line = format!("{}\n", escape_controls(text));
        let _ = self.write(line.as_bytes()).await;
    }
}

/// It blocks, which is fastest, since a process on stdio has no other connection to serve.
struct OwnStdout(&'static File);

#[async_trait]
impl Writer for OwnStdout {
    async fn write(&self, bytes: &[u8]) -> io::Result<()> {
        os::write_all(self.0, bytes)
    }
}

/// All the connections of a socket share it, so it must not block them.
struct OwnStderr(Arc<File>);

#[async_trait]
impl Writer for OwnStderr {
    async fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let file = self.0.clone();
        let bytes = bytes.to_vec();
        tokio::task::spawn_blocking(move || os::write_all(&file, &bytes)).await?
    }
}

/// The stderr of a server that no client has started.
pub struct Discard;

#[async_trait]
impl Writer for Discard {
    async fn write(&self, _: &[u8]) -> io::Result<()> {
        Ok(())
    }
}
