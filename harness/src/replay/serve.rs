//! Puts a replay on stdio, or on a socket.

use std::{
    fs::File,
    io,
    sync::{Arc, mpsc},
};

use anyhow::{Context, Result};
use codex_projection::{
    Body, Side,
    recording::DEFAULT_CLIENT,
    wire::{self, LineSplitter, MAX_FRAME_BYTES},
};
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;

use super::{Ending, Fault, Stage, session::Line};
use crate::{
    connection::{Endpoint, Listener, Socket, handshake},
    terminal, unix,
};

impl Line for &File {
    const HAS_MESSAGES: bool = false;

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        unix::write_all(self, bytes)
    }
}

impl Line for tokio::sync::mpsc::Sender<Message> {
    const HAS_MESSAGES: bool = true;

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let message =
            str::from_utf8(bytes).map_or_else(|_| Message::binary(bytes.to_vec()), Message::text);
        self.blocking_send(message).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// Serves one client on stdin and stdout.
pub fn on_stdio(stage: &Arc<Stage>) -> Ending {
    let ((input, output), (heard, inbox)) = (unix::take_stdio(), mpsc::channel());
    let (conn, listener) = (stage.open(), stage.clone());
    // A thread of its own, so that a client that writes before it reads is never blocked.
    std::thread::spawn(move || {
        let (mut splitter, mut buffer) = (LineSplitter::new(MAX_FRAME_BYTES), vec![0; 1 << 16]);
        let mut pass = |line: wire::Line<'_>| {
            if let wire::Line::Whole(bytes) = line {
                listener.record(conn, Body::Frame { from: Side::Client, bytes: bytes.into() });
                let _ = heard.send(bytes.to_vec());
            }
        };
        while let Ok(length @ 1..) = unix::read(&input, &mut buffer) {
            splitter.feed(&buffer[..length], &mut pass);
            if splitter.overflowing() {
                let limit = MAX_FRAME_BYTES >> 20;
                terminal::note(format!(
                    "error: the client's frame is longer than the limit of {limit} MiB"
                ));
                std::process::exit(2);
            }
        }
        splitter.finish(&mut pass);
        listener.record(conn, Body::Eof);
    });
    unix::widen_pipe(&output, 1 << 20);
    // It stays open until the process exits, so that the client sees one event and not two.
    let output = std::mem::ManuallyDrop::new(output);
    let ending = stage.serve(conn, &inbox, &*output);
    stage.record(conn, Body::Close);
    let (code, signal) = match ending {
        Ending::Fault(Fault::Exit { code, signal }) => (code, signal),
        _ => (Some(i32::from(ending != Ending::ClientLeft)), None),
    };
    stage.record(0, Body::Exit { code, signal });
    ending
}

/// Serves any number of clients until a signal comes. A recorded exit ends its connection alone,
/// unless there is a state file for a next process to go on from.
#[tokio::main]
pub async fn on_socket(stage: &Arc<Stage>, endpoint: &Endpoint) -> Result<()> {
    let interrupted = unix::interrupted()?;
    let listener =
        Listener::bind(endpoint).await.with_context(|| format!("cannot listen on {endpoint}"))?;
    terminal::note(format!("codex-conform: listening on: {}", listener.endpoint()));
    let accepting = async {
        loop {
            let (stream, stage) = (listener.accept().await, stage.clone());
            tokio::spawn(async move {
                if let Some((socket, _)) = handshake(stream).await {
                    converse(stage, socket).await;
                }
            });
        }
    };
    tokio::select! {
        _ = interrupted => Ok(()),
        () = accepting => Ok(()),
    }
}

async fn converse(stage: Arc<Stage>, socket: Socket) {
    let ((mut sink, mut source), conn) = (socket.split(), stage.open());
    let ((heard, inbox), (said, mut outbox)) = (mpsc::channel(), tokio::sync::mpsc::channel(256));
    let speaker = stage.clone();
    let (ended, ending) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || ended.send(speaker.serve(conn, &inbox, said)));
    let listen = async {
        while let Some(Ok(message)) = source.next().await {
            if message.is_text() || message.is_binary() {
                let bytes = message.into_data().to_vec();
                stage.record(
                    conn,
                    Body::Frame { from: Side::Client, bytes: bytes.as_slice().into() },
                );
                let _ = heard.send(bytes);
            }
        }
    };
    let speak = async {
        let _ = sink
            .send_all(
                &mut futures_util::stream::poll_fn(|context| outbox.poll_recv(context)).map(Ok),
            )
            .await;
    };
    tokio::select! {
        () = listen => {}
        () = speak => {}
    }
    stage.record(conn, Body::Close);
    drop((heard, outbox));
    if let Ok(Ending::Fault(Fault::Exit { code, signal })) = ending.await
        && stage.memory.outlasts_process()
    {
        stage.record(0, Body::Exit { code, signal });
        unix::exit_with(code, signal);
    }
}

impl Stage {
    fn open(&self) -> u32 {
        self.recorder.as_ref().map_or(0, |recorder| recorder.open(1, DEFAULT_CLIENT))
    }
}
