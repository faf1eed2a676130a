//! Carries one connection of the client to codex and back.

use std::time::Duration;

use codex_projection::{Body, Side};
use futures_util::{SinkExt, StreamExt};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::timeout;

use super::Proxy;
use super::frame::{Frame, Kind};
use super::processes::Upstream;
use super::traffic::{Link, Output};
use crate::platform::process::Exit;
use crate::protocol::connection::Connection;
use crate::protocol::{Delivery, Method};
use crate::server::splitter::Splitter;
use crate::server::{ClientConnection, Ending, Inbox};

/// Frames that are to go in one write wait this long for another. Nothing tells whether codex has one.
const GATHERING: Duration = Duration::from_millis(200);

pub async fn carry(
    proxy: &Proxy,
    client: &ClientConnection,
    mut inbox: Inbox,
    upstream: Upstream,
) -> Ending {
    let Upstream { connection: Connection { mut outgoing, mut incoming }, own } = upstream;
    let conn = client.conn;
    let (to_codex, mut for_codex) = unbounded_channel();
    let (to_client, outputs) = unbounded_channel();
    let arguments = client.process.arguments.join(" ".as_ref()).to_string_lossy().into();
    proxy.update(|traffic| traffic.open(conn, Link::new(to_codex, to_client, arguments)));

    let read_client = async {
        while let Some(frame) = inbox.recv().await {
            proxy.update(|traffic| traffic.take_clients(conn, frame));
        }
        proxy.update(|traffic| traffic.take_clients_end(conn));
    };
    let write_codex = async move {
        while let Some(frame) = for_codex.recv().await {
            // If codex has gone, its frames end too.
            let _ = outgoing.send(String::from_utf8_lossy(&frame).into()).await;
        }
        let _ = outgoing.close().await;
    };
    let read_codex = async {
        while let Some(frame) = incoming.next().await {
            proxy.update(|traffic| traffic.take_codexs(conn, frame));
        }
        let exit = match own {
            Some(process) => process.wait().await,
            None => Exit::with(0),
        };
        let ending = if exit == Exit::with(0) { Ending::ClientLeft } else { Ending::Exit(exit) };
        if let Some(link) = proxy.update(|traffic| traffic.remove(conn)) {
            link.end(ending);
        }
    };
    let pass = async {
        tokio::join!(read_client, write_codex, read_codex);
        std::future::pending().await
    };
    let ending = tokio::select! {
        biased;
        ending = write_client(proxy, client, outputs) => ending,
        ending = pass => ending,
        // The client has killed its codex, so the real one dies as suddenly.
        () = client.process.ended.cancelled() => Ending::ClientLeft,
    };
    proxy.update(|traffic| traffic.remove(conn));
    ending
}

async fn write_client(
    proxy: &Proxy,
    client: &ClientConnection,
    mut outputs: UnboundedReceiver<Output>,
) -> Ending {
    let mut splitter = Splitter::new(proxy.delivery);
    let gathers = proxy.delivery == Some(Delivery::AtOnce);
    loop {
        let mut frames = Vec::new();
        let mut next = Some(outputs.recv().await.unwrap_or(Output::End(Ending::Drop)));
        while let Some(Output::Frame(frame)) = next {
            next = match gathers && !is_waited_for(&frame) {
                true => timeout(GATHERING, outputs.recv()).await.ok().flatten(),
                false => outputs.try_recv().ok(),
            };
            frames.push(*frame);
        }
        write(client, &frames, &mut splitter).await;
        proxy.update(|traffic| {
            if let Some(link) = traffic.links.get_mut(&client.conn) {
                link.unwritten -= frames.len();
            }
        });
        if let Some(Output::End(ending)) = next {
            return ending;
        }
    }
}

/// Whether codex has no more to say until the client has had this frame.
fn is_waited_for(frame: &Frame) -> bool {
    match frame.kind {
        Kind::Response => !frame.is_input() || !frame.is_result(),
        Kind::Request => true,
        _ => frame.method() == Method::TurnCompleted,
    }
}

/// A write fails only if the client has left, and then codex's stdin closes too.
async fn write(client: &ClientConnection, frames: &[Frame], splitter: &mut Splitter) {
    let output = client.lock_output().await;
    let is_log = |frame: &Frame| matches!(frame.record.body, Body::Stderr(_));
    for run in frames.chunk_by(|one, next| !is_log(one) && !is_log(next) && !client.is_socket()) {
        if let Body::Stderr(line) = &run[0].record.body {
            client.process.log(&String::from_utf8_lossy(line)).await;
            continue;
        }
        let mut lines = Vec::new();
        for frame in run {
            client.record(Body::Frame { from: Side::Server, bytes: frame.bytes().into() });
            lines.extend_from_slice(frame.bytes());
            lines.push(b'\n');
        }
        let _ = match client.is_socket() {
            true => output.write(run[0].bytes()).await,
            false => splitter.write(&lines, &**output).await,
        };
    }
}
