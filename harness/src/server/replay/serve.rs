//! Plays the part of one codex process: its command line, and its stdio or its socket.

use std::{
    io,
    sync::{Arc, mpsc},
};

use anyhow::{Context, Result, bail};
use codex_projection::{Body, Side, wire::MAX_FRAME_BYTES};
use futures_util::{StreamExt, stream};
use tokio::task::JoinSet;
use tokio_tungstenite::tungstenite::Message;

use super::{
    Fault, Replay,
    session::{Ending, Talk},
};
use crate::{
    platform::{os, process::Exit},
    protocol::{
        argv::{self, Wish},
        connection::{Endpoint, Listener, Socket, frames_of, handshake},
        lines,
    },
    proxy::Recorder,
    server::{Launch, Outflow, StandIn, say},
};

impl StandIn for Replay {
    fn serve(self: Arc<Self>, launch: Launch) -> Result<Exit> {
        let text = match argv::wish(&launch.arguments) {
            Wish::Version => format!("codex-cli {}", self.playbook.version),
            Wish::Help => {
                "Usage: codex app-server [--listen URL]\n\nThis is a replay by codex-conform."
                    .into()
            }
            Wish::Other(word) => {
                bail!("a replay stands in for `codex app-server`, and not for `{word}`")
            }
            Wish::Serve => {
                let proc = self.recorder.as_ref().map_or(0, Recorder::start);
                let exit = match argv::endpoint(&launch.arguments, &launch.folder)? {
                    Some(endpoint) => self.on_socket(proc, launch, &endpoint)?,
                    None => self.on_stdio(proc, launch)?,
                };
                self.record(proc, 0, Body::Exit { code: exit.code, signal: exit.signal });
                return Ok(exit);
            }
        };
        say(&launch.stdout, &text);
        Ok(Exit::with(0))
    }
}

impl Replay {
    fn on_stdio(
        self: &Arc<Self>,
        proc: u32,
        Launch { stdin, stdout, stderr, .. }: Launch,
    ) -> Result<Exit> {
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
            _ => Exit::with((talk.has_departed || ending != Ending::ClientLeft).into()),
        })
    }

    /// Serves any number of clients. A recorded exit ends its connection alone, unless a next
    /// process can go on from there.
    #[tokio::main(flavor = "current_thread")]
    async fn on_socket(
        self: &Arc<Self>,
        proc: u32,
        mut launch: Launch,
        endpoint: &Endpoint,
    ) -> Result<Exit> {
        let listener = Listener::bind(endpoint)
            .await
            .with_context(|| format!("cannot listen on {endpoint}"))?;
        say(&launch.stderr, &format!("codex-conform: listening on: {}", listener.endpoint()));
        let (mut talks, mut has_departed) = (JoinSet::new(), false);
        loop {
            tokio::select! {
                _ = launch.ended.changed() => return Ok(Exit::with(has_departed.into())),
                stream = listener.accept() => {
                    let (replay, stderr) = (self.clone(), launch.stderr.clone());
                    talks.spawn(async move { replay.converse(proc, handshake(stream).await?.0, stderr).await });
                }
                Some(ended) = talks.join_next() => match ended? {
                    Some((Ending::Fault(Fault::Exit(exit)), _)) if self.has_successor => return Ok(exit),
                    ended => has_departed |= ended.is_some_and(|(_, has_departed)| has_departed),
                },
            }
        }
    }

    async fn converse(
        self: Arc<Self>,
        proc: u32,
        socket: Socket,
        stderr: Outflow,
    ) -> Option<(Ending, bool)> {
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
        std::thread::spawn(move || ended.send((talk.hold(&inbox), talk.has_departed)));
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
