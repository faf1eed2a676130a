//! Plays the part of one codex process: its command line, and its stdio or its socket.

use std::ffi::OsString;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use anyhow::{Context, Result, bail, ensure};
use codex_projection::{Body, Side, recording::DEFAULT_CLIENT, wire::MAX_FRAME_BYTES};
use futures_util::{StreamExt, stream};
use tempfile::TempDir;
use tokio::task::JoinSet;
use tokio_tungstenite::tungstenite::Message;

use super::auth::Auth;
use super::{Launch, Outflow, say};
use crate::codex::argv;
use crate::codex::argv::{APP_SERVER, Invocation};
use crate::codex::survey::RequestRules;
use crate::platform::os;
use crate::platform::process::Exit;
use crate::protocol::connection::{Endpoint, Listener, Socket, frames_of, socket_config};
use crate::protocol::http::HttpRequest;
use crate::protocol::lines;
use crate::recording::proxy::Recorder;

const USAGE: &str = "Usage: codex app-server [--listen URL]\n\nThis is codex-conform's stand-in.";

/// Whatever answers a client's frames: a replay, or real codex.
pub trait Backend: Send + Sync {
    /// Serves one connection, and blocks until it ends.
    fn converse(&self, link: Arc<ClientConnection>, inbox: mpsc::Receiver<Vec<u8>>) -> Ending;

    /// Ends whatever it has started.
    fn close(&self) {}
}

/// Why a connection is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    ClientLeft,
    /// The server dies.
    Exit(Exit),
    /// The connection drops, or the stand-in cannot go on.
    Drop,
}

/// What all the processes of a stand-in share.
pub struct Transport {
    pub backend: Box<dyn Backend>,
    /// The version of codex.
    pub version: String,
    /// It takes any flag, any token and a message of any size.
    pub is_lenient: bool,
    /// The stand-in's state outlasts the process that the client started.
    pub has_successor: bool,
    /// Records the session that the client really has.
    pub recorder: Option<Recorder>,
}

/// The stand-in's end of one connection.
pub struct ClientConnection {
    recorder: Option<Recorder>,
    proc: u32,
    pub conn: u32,
    /// Held while frames are written in pieces. True once any has been.
    floor: Mutex<bool>,
    pub arguments: Vec<OsString>,
    pub out: Outflow,
    pub stderr: Outflow,
    /// Then a frame is a message of its own, and the server may have had other connections.
    pub is_socket: bool,
}

impl ClientConnection {
    pub fn record(&self, body: Body<'_>) {
        let conn = if matches!(body, Body::Stderr(_)) { 0 } else { self.conn };
        self.recorder.iter().for_each(|recorder| recorder.record(self.proc, conn, body.clone()));
    }

    /// Keeps anybody else from writing, for as long as the guard lives.
    pub fn lock_output(&self) -> MutexGuard<'_, bool> {
        let mut floor = self.floor.lock().unwrap_or_else(PoisonError::into_inner);
        *floor = true;
        floor
    }

    pub fn has_written(&self) -> bool {
        !self.floor.try_lock().is_ok_and(|has_written| !*has_written)
    }

    /// Writes one frame between the others, and does not record it.
    pub fn interject(&self, frame: impl Into<Vec<u8>>) -> io::Result<()> {
        let (mut bytes, _floor) = (frame.into(), self.lock_output());
        bytes.extend((!self.is_socket).then_some(b'\n'));
        (self.out)(&bytes)
    }
}

impl Transport {
    /// Blocks for as long as the process is to live.
    pub fn serve(self: &Arc<Self>, launch: Launch) -> Result<Exit> {
        let (wish, is_strict) = (argv::wish(&launch.arguments), !self.is_lenient);
        let checked = match is_strict
            && RequestRules::are_known(&self.version)
            && !launch.arguments.is_empty()
        {
            true => {
                argv::check(&launch.arguments, &RequestRules::nearest(&self.version).survey.flags)
            }
            false => Ok(()),
        };
        match (wish, &checked) {
            (Invocation::Version, Ok(())) => {
                say(&launch.stdout, &format!("codex-cli {}", self.version))
            }
            (Invocation::Help, Ok(())) => say(&launch.stdout, USAGE),
            (Invocation::Other(word), _) => {
                bail!("this stands in for `codex app-server`, and not for `{word}`")
            }
            _ => {
                let proc = self.recorder.as_ref().map_or(0, Recorder::start);
                let served = checked.and_then(|()| self.run(proc, launch));
                let Exit { code, signal } = *served.as_ref().unwrap_or(&Exit::with(2));
                let error = served
                    .as_ref()
                    .err()
                    .map(|error| Body::Stderr(format!("error: {error:#}").into_bytes().into()));
                for body in error.into_iter().chain([Body::Exit { code, signal }]) {
                    self.recorder
                        .iter()
                        .for_each(|recorder| recorder.record(proc, 0, body.clone()));
                }
                return served;
            }
        }
        Ok(Exit::with(0))
    }

    fn run(self: &Arc<Self>, proc: u32, launch: Launch) -> Result<Exit> {
        // The word is implied on the command line of `replay`, and not on that of a `codex`.
        let is_server =
            launch.expose.is_none() || launch.arguments.iter().any(|word| word == APP_SERVER);
        ensure!(
            is_server || self.is_lenient,
            "with no `{APP_SERVER}`, codex would open its terminal UI"
        );
        match argv::listen_url(&launch.arguments).map(|(_, url)| url.to_owned()) {
            Some(url) => self.on_socket(proc, launch, &url),
            None => self.on_stdio(proc, launch),
        }
    }

    fn link(
        &self,
        proc: u32,
        arguments: Vec<OsString>,
        [out, stderr]: [Outflow; 2],
        is_socket: bool,
    ) -> Arc<ClientConnection> {
        let conn = self.recorder.as_ref().map_or(0, |recorder| recorder.open(proc, DEFAULT_CLIENT));
        Arc::new(ClientConnection {
            recorder: self.recorder.clone(),
            proc,
            conn,
            floor: Mutex::default(),
            arguments,
            out,
            stderr,
            is_socket,
        })
    }

    fn on_stdio(&self, proc: u32, launch: Launch) -> Result<Exit> {
        let Launch { arguments, stdin, stdout, stderr, .. } = launch;
        let (link, (heard, inbox), (fail, failure)) =
            (self.link(proc, arguments, [stdout, stderr], false), mpsc::channel(), mpsc::channel());
        let listener = link.clone();
        // A thread of its own, so that a client that writes before it reads is never blocked.
        std::thread::spawn(move || {
            for line in lines::of(MAX_FRAME_BYTES, |buffer| os::read(&stdin, buffer)) {
                let Ok(bytes) = line.map_err(|error| fail.send(error)) else { return };
                listener.record(Body::frame(Side::Client, &*bytes));
                let _ = heard.send(bytes);
            }
            listener.record(Body::Eof);
        });
        let ending = self.backend.converse(link.clone(), inbox);
        link.record(Body::Close);
        match (failure.try_recv(), ending) {
            (Ok(error), _) => Err(error).context("cannot read the client's frame"),
            (_, Ending::Exit(exit)) => Ok(exit),
            (_, ending) => Ok(Exit::with((ending == Ending::Drop).into())),
        }
    }

    /// Serves any number of clients. An exit ends its connection alone, unless a next process can go on from there.
    #[tokio::main(flavor = "current_thread")]
    async fn on_socket(self: &Arc<Self>, proc: u32, mut launch: Launch, url: &str) -> Result<Exit> {
        let is_on_tcp = !url.starts_with("unix://");
        let folder = (!is_on_tcp && launch.expose.is_some()).then(tempfile::tempdir).transpose()?;
        let auth = Arc::new(if self.is_lenient || !is_on_tcp {
            Auth::Nothing
        } else {
            Auth::of(&launch.arguments, &launch.folder)?
        });
        let own = match launch.expose {
            Some(_) => Endpoint::private(folder.as_ref().map(TempDir::path)),
            None => argv::endpoint(url)?,
        };
        let listener =
            Listener::bind(&own).await.with_context(|| format!("cannot listen on {own}"))?;
        let mut public = listener.endpoint().to_string();
        if let Some(expose) = &launch.expose {
            public = expose(public.as_bytes())?;
        }
        say(&launch.stderr, &format!("codex-conform: listening on: {public}"));
        for path in ["readyz", "healthz"].into_iter().filter(|_| is_on_tcp) {
            say(&launch.stderr, &format!("  {path}: {}/{path}", public.replacen("ws", "http", 1)));
        }
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                _ = launch.ended.changed() => return Ok(Exit::with(0)),
                stream = listener.accept() => {
                    let (transport, auth) = (self.clone(), auth.clone());
                    let (arguments, stderr) = (launch.arguments.clone(), launch.stderr.clone());
                    connections.spawn(async move {
                        let socket = transport.admit(HttpRequest::hear(stream, is_on_tcp).await?, &auth).await?;
                        transport.converse(proc, socket, arguments, stderr).await
                    });
                }
                Some(ended) = connections.join_next() => match ended? {
                    Some(Ending::Exit(exit)) if self.has_successor => return Ok(exit),
                    _ => {}
                },
            }
        }
    }

    /// Serves a socket that no client has started. If its server dies, another takes its place.
    pub async fn serve_socket(self: Arc<Self>, listener: Listener) {
        let (mut connections, mut running) = (JoinSet::new(), None);
        loop {
            tokio::select! {
                stream = listener.accept() => {
                    let proc = *running.get_or_insert_with(|| self.recorder.as_ref().map_or(0, Recorder::start));
                    let transport = self.clone();
                    connections.spawn(async move {
                        let socket = transport.admit(HttpRequest::hear(stream, true).await?, &Auth::Nothing).await?;
                        transport.converse(proc, socket, Vec::new(), Arc::new(|_| Ok(()))).await
                    });
                }
                Some(ended) = connections.join_next() => {
                    if let Ok(Some(Ending::Exit(Exit { code, signal }))) = ended
                        && let Some((proc, recorder)) = running.take().zip(self.recorder.as_ref())
                    {
                        recorder.record(proc, 0, Body::Exit { code, signal });
                    }
                }
            }
        }
    }

    async fn admit(&self, request: HttpRequest, auth: &Auth) -> Option<Socket> {
        match (request.plain_status(), auth.objection(request.header("authorization"))) {
            (Some(status), _) => request.dismiss(status, "").await,
            (None, Some(why)) => request.dismiss(401, why).await,
            (None, None) => {
                return request.accept(socket_config().filter(|_| self.is_lenient)).await;
            }
        }
        None
    }

    async fn converse(
        self: Arc<Self>,
        proc: u32,
        socket: Socket,
        arguments: Vec<OsString>,
        stderr: Outflow,
    ) -> Option<Ending> {
        let ((sink, source), (heard, inbox)) = (socket.split(), mpsc::channel());
        // None closes it, once all that came before has gone out.
        let ((said, mut outbox), (ended, ending)) =
            (tokio::sync::mpsc::channel(256), tokio::sync::oneshot::channel());
        let closer = said.clone();
        let out: Outflow = Arc::new(move |bytes| {
            let message = str::from_utf8(bytes)
                .map_or_else(|_| Message::binary(bytes.to_vec()), Message::text);
            said.blocking_send(Some(message)).map_err(|_| io::ErrorKind::BrokenPipe.into())
        });
        let link = self.link(proc, arguments, [out, stderr], true);
        let (speaker, listener) = (link.clone(), link.clone());
        std::thread::spawn(move || {
            let _ = ended.send(self.backend.converse(speaker, inbox));
            closer.blocking_send(None)
        });
        let listen = frames_of(source).for_each(move |bytes| {
            listener.record(Body::frame(Side::Client, &*bytes));
            let _ = heard.send(bytes);
            std::future::ready(())
        });
        let speak = stream::poll_fn(move |context| outbox.poll_recv(context).map(Option::flatten));
        tokio::select! {
            () = listen => {}
            _ = speak.map(Ok).forward(sink) => {}
        }
        link.record(Body::Close);
        ending.await.ok()
    }
}
