//! Plays the part of one codex process: its command line, and its stdio or its socket.

use std::io;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, bail};
use codex_projection::{Body, Side, wire::MAX_FRAME_BYTES};
use futures_util::{StreamExt, stream};
use tokio::task::JoinSet;
use tokio_tungstenite::tungstenite::Message;

use super::session::{Ending, Talk};
use super::{Fault, Replay};
use crate::platform::{os, process::Exit};
use crate::protocol::argv::Wish;
use crate::protocol::connection::{Endpoint, Listener, Socket, frames_of, handshake};
use crate::protocol::{argv, lines};
use crate::proxy::Recorder;
use crate::server::{Launch, Outflow, StandIn, say};

impl StandIn for Replay {
    fn serve(self: Arc<Self>, launch: Launch) -> Result<Exit> {
        const USAGE: &str =
            "Usage: codex app-server [--listen URL]\n\nThis is a replay by codex-conform.";
        match argv::wish(&launch.arguments) {
            Wish::Version => say(&launch.stdout, &format!("codex-cli {}", self.playbook.version)),
            Wish::Help => say(&launch.stdout, USAGE),
            Wish::Other(word) => bail!("a replay is `codex app-server`, and not for `{word}`"),
            Wish::Serve => {
                let proc = self.recorder.as_ref().map_or(0, Recorder::start);
                let exit = match argv::endpoint(&launch.arguments, &launch.folder)? {
                    Some(at) => self.on_socket(proc, launch, &at)?,
                    None => self.on_stdio(proc, launch)?,
                };
                self.record(proc, 0, Body::Exit { code: exit.code, signal: exit.signal });
                return Ok(exit);
            }
        }
        Ok(Exit::with(0))
    }
}

impl Replay {
    fn on_stdio(self: &Arc<Self>, proc: u32, launch: Launch) -> Result<Exit> {
        let Launch { stdin, stdout, stderr, .. } = launch;
        let (mut talk, (heard, inbox)) =
            (Talk::open(self.clone(), proc, stdout, stderr, false), mpsc::channel());
        let (replay, conn) = (self.clone(), talk.conn);
        // A thread of its own, so that a client that writes before it reads is never blocked.
        let listener = std::thread::spawn(move || {
            for line in lines::of(MAX_FRAME_BYTES, |buffer| os::read(&stdin, buffer)) {
                let bytes = line.context("cannot read the client's frame")?;
                replay.record(proc, conn, Body::frame(Side::Client, &*bytes));
                let _ = heard.send(bytes);
            }
            replay.record(proc, conn, Body::Eof);
            anyhow::Ok(())
        });
        let ending = talk.hold(&inbox);
        if ending == Ending::ClientLeft && inbox.try_recv() == Err(mpsc::TryRecvError::Disconnected)
        {
            listener.join().unwrap_or(Ok(()))?;
        }
        self.record(proc, conn, Body::Close);
        Ok(match ending {
            Ending::Fault(Fault::Exit(exit)) => exit,
            _ => Exit::with((ending != Ending::ClientLeft).into()),
        })
    }

    /// Serves any number of clients. A recorded exit ends its connection alone, unless a next
    /// process can go on from there.
    #[tokio::main(flavor = "current_thread")]
    async fn on_socket(self: &Arc<Self>, proc: u32, launch: Launch, at: &Endpoint) -> Result<Exit> {
        let (listener, mut ended) =
            (Listener::bind(at).await.context(format!("cannot listen on {at}"))?, launch.ended);
        say(&launch.stderr, &format!("codex-conform: listening on: {}", listener.endpoint()));
        let mut talks = JoinSet::new();
        loop {
            tokio::select! {
                _ = ended.changed() => return Ok(Exit::with(0)),
                stream = listener.accept() => {
                    let (replay, stderr) = (self.clone(), launch.stderr.clone());
                    talks.spawn(async move { replay.converse(proc, handshake(stream).await?.0, stderr).await });
                }
                Some(ended) = talks.join_next() => match ended? {
                    Some(Ending::Fault(Fault::Exit(exit))) if self.has_successor => return Ok(exit),
                    _ => {}
                },
            }
        }
    }

    async fn converse(
        self: Arc<Self>,
        proc: u32,
        socket: Socket,
        stderr: Outflow,
    ) -> Option<Ending> {
        let ((sink, source), (heard, inbox)) = (socket.split(), mpsc::channel());
        let ((said, mut outbox), (ended, ending)) =
            (tokio::sync::mpsc::channel(256), tokio::sync::oneshot::channel());
        let out: Outflow = Arc::new(move |bytes| {
            let message = str::from_utf8(bytes)
                .map_or_else(|_| Message::binary(bytes.to_vec()), Message::text);
            said.blocking_send(message).map_err(|_| io::ErrorKind::BrokenPipe.into())
        });
        let mut talk = Talk::open(self.clone(), proc, out, stderr, true);
        let (conn, replay) = (talk.conn, self.clone());
        std::thread::spawn(move || ended.send(talk.hold(&inbox)));
        let listen = frames_of(source).for_each(move |bytes| {
            replay.record(proc, conn, Body::frame(Side::Client, &*bytes));
            let _ = heard.send(bytes);
            std::future::ready(())
        });
        let speak = stream::poll_fn(move |context| outbox.poll_recv(context)).map(Ok).forward(sink);
        tokio::select! {
            () = listen => {}
            _ = speak => {}
        }
        self.record(proc, conn, Body::Close);
        ending.await.ok()
    }
}
