//! Acts as one codex process: its command line, and its stdio. `socket` has the rest.

use std::ffi::OsString;
use std::io;
use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use codex_projection::{Body, Side, wire::MAX_FRAME_BYTES};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::connection::{ConnectionKind, ServerProcess};
use super::{Backend, ClientConnection, Ending, Launch, socket};
use crate::codex::argv;
use crate::codex::argv::{APP_SERVER, Invocation};
use crate::codex::survey::RequestRules;
use crate::platform::process::Exit;
use crate::protocol::connection::Listener;
use crate::protocol::lines::Lines;
use crate::recording::proxy::Recorder;

const USAGE: &str = "Usage: codex app-server [--listen URL]\n\nThis is codex-conform's stand-in.";

/// What all the processes that a client starts as codex share.
pub struct Transport {
    pub backend: Box<dyn Backend>,
    /// The version of codex.
    pub version: String,
    /// It takes any flag, any token and a message of any size.
    pub is_lenient: bool,
    /// The backend's state outlasts the process that the client started.
    pub has_successor: bool,
    /// Records the session that the client really has.
    pub recorder: Option<Recorder>,
}

impl Transport {
    /// Serves a socket that no client has started. If its server dies, another takes its place.
    /// From `held` on, new connections are left to whoever serves the listener next.
    pub async fn serve_socket(self: Arc<Self>, listener: Arc<Listener>, held: CancellationToken) {
        socket::serve_for_ever(self, &listener, held).await;
    }

    /// Returns when the process is to end.
    pub(super) async fn serve(self: &Arc<Self>, launch: Launch) -> Result<Exit> {
        let checked = self.check_flags(&launch.arguments);
        let invocation = argv::invocation(&launch.arguments);
        let is_server = invocation == Invocation::Serve && names_server(&launch.arguments);
        if self.backend.is_real() && !is_server {
            return self.backend.run_command(launch).await;
        }
        let answer = match invocation {
            Invocation::Other(word) => {
                bail!("this stands in for `codex app-server`, and not for `{word}`")
            }
            Invocation::Version if checked.is_ok() => format!("codex-cli {}", self.version),
            Invocation::Help if checked.is_ok() => USAGE.to_owned(),
            _ => {
                let proc = self.record_start();
                let served = match checked {
                    Ok(()) => self.run_server(proc, launch).await,
                    Err(error) => Err(error),
                };
                self.record_end(proc, &served);
                return served;
            }
        };
        launch.stdout.write_line(&answer).await;
        Ok(Exit::with(0))
    }

    fn check_flags(&self, arguments: &[OsString]) -> Result<()> {
        let takes_any = self.is_lenient || self.backend.is_real();
        if takes_any || arguments.is_empty() || !RequestRules::are_known(&self.version) {
            return Ok(());
        }
        argv::check(arguments, &RequestRules::nearest(&self.version).survey.flags)
    }

    async fn run_server(self: &Arc<Self>, proc: u32, launch: Launch) -> Result<Exit> {
        // The word is implied on the command line of `replay`, and not on that of a `codex`.
        let is_server = launch.relay.is_none() || names_server(&launch.arguments);
        ensure!(
            is_server || self.is_lenient,
            "with no `{APP_SERVER}`, codex would open its terminal UI"
        );
        let process = ServerProcess {
            proc,
            arguments: launch.arguments.clone(),
            stderr: launch.stderr.clone(),
            ended: launch.ended.clone(),
            recorder: self.recorder.as_ref().map(Recorder::downgrade),
        };
        match argv::listen_url(&launch.arguments).map(str::to_owned) {
            Some(url) => socket::serve_launch(self.clone(), process, launch, &url).await,
            None => self.serve_stdio(process, launch).await,
        }
    }

    async fn serve_stdio(&self, process: ServerProcess, launch: Launch) -> Result<Exit> {
        let kind = match launch.relay {
            Some(_) => ConnectionKind::RelayedStdio,
            None => ConnectionKind::OwnStdio,
        };
        let client = ClientConnection::open(process, kind, launch.stdout, self.recorder.clone());
        let (frames, inbox) = unbounded_channel();
        let (errors, mut read_error) = unbounded_channel();
        let lines = Lines::new(MAX_FRAME_BYTES);
        let mut reader = FrameReader { lines, client: client.clone(), frames, errors };

        let mut serving = pin!(self.backend.serve(client.clone(), inbox));
        let ending = tokio::select! {
            biased;
            () = launch.stdin.read_into(move |read| reader.feed(read)) => serving.await,
            ending = &mut serving => ending,
        };
        client.record(Body::Close);
        if let Ok(error) = read_error.try_recv() {
            return Err(error).context("cannot read the client's frame");
        }
        Ok(match ending {
            Ending::ClientLeft => Exit::with(0),
            Ending::Drop => Exit::with(1),
            Ending::Exit(exit) => exit,
        })
    }

    /// Returns the new process's number.
    pub(super) fn record_start(&self) -> u32 {
        self.recorder.as_ref().map_or(0, Recorder::start)
    }

    pub(super) fn record_end(&self, proc: u32, served: &Result<Exit>) {
        let Some(recorder) = &self.recorder else { return };
        let Exit { code, signal } = match served {
            Ok(exit) => *exit,
            Err(error) => {
                let line = format!("error: {error:#}");
                recorder.record(proc, 0, Body::Stderr(line.into_bytes().into()));
                Exit::with(2)
            }
        };
        recorder.record(proc, 0, Body::Exit { code, signal });
    }
}

fn names_server(arguments: &[OsString]) -> bool {
    arguments.iter().any(|word| word == APP_SERVER)
}

/// Splits stdin into frames, and records each as it arrives.
struct FrameReader {
    lines: Lines,
    client: Arc<ClientConnection>,
    frames: UnboundedSender<Vec<u8>>,
    errors: UnboundedSender<io::Error>,
}

impl FrameReader {
    fn feed(&mut self, read: io::Result<&[u8]>) -> ControlFlow<()> {
        self.lines.feed(read);
        while let Some(line) = self.lines.pop() {
            match line {
                Ok(frame) => {
                    self.client.record(Body::frame(Side::Client, &*frame));
                    let _ = self.frames.send(frame);
                }
                Err(error) => {
                    let _ = self.errors.send(error);
                    return ControlFlow::Break(());
                }
            }
        }
        if self.lines.wants_more() {
            return ControlFlow::Continue(());
        }
        self.client.record(Body::Eof);
        ControlFlow::Break(())
    }
}
