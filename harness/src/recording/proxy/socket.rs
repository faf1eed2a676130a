//! Relays WebSocket connections to a server, and records their messages.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use codex_projection::{Body, Side, wire::MAX_FRAME_BYTES};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use tokio::task::JoinSet;
use tokio_tungstenite::tungstenite;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::http::{HeaderMap, header};

use super::Recorder;
use crate::platform::terminal;
use crate::protocol::connection::{ByteStream, Endpoint, Listener, RETRY, Socket, socket_config};
use crate::protocol::http::HttpRequest;

/// How long a server that has just been started may take to listen.
const START_UP: Duration = Duration::from_secs(30);

/// Serves `listener` until `stop` is ready, and then lets the open connections end. Dropping the
/// future drops them.
///
/// A connection belongs to the client that its URL names, as in `/?client=editor`. One that names
/// none takes the first name that is not connected, so a reconnect is the same client.
pub async fn relay(
    listener: Listener,
    upstream: Endpoint,
    recorder: Recorder,
    proc: u32,
    stop: impl Future,
) {
    let relay = Arc::new(Relay { upstream, recorder, proc });
    let mut connections = JoinSet::new();
    let accepting = async {
        loop {
            let stream = listener.accept().await;
            while connections.try_join_next().is_some() {}
            let relay = relay.clone();
            connections.spawn(async move {
                if let Err(error) = relay.serve(stream).await {
                    terminal::note(format!(
                        "codex-conform: cannot reach {}: {error}",
                        relay.upstream
                    ));
                }
            });
        }
    };
    tokio::select! {
        _ = stop => {}
        () = accepting => {}
    }
    drop(listener);
    connections.join_all().await;
}

struct Relay {
    upstream: Endpoint,
    recorder: Recorder,
    proc: u32,
}

impl Relay {
    async fn serve(&self, stream: Box<dyn ByteStream>) -> tungstenite::Result<()> {
        let is_on_tcp = matches!(self.upstream, Endpoint::Tcp(_));
        let Some(caller) = HttpRequest::read(stream, is_on_tcp).await else { return Ok(()) };
        match caller.plain_status() {
            Some(403) => {
                caller.respond(403, "").await;
                return Ok(());
            }
            // It carries no frames, so the server can answer it itself.
            Some(_) => {
                caller.forward(self.dial().await?).await;
                return Ok(());
            }
            None => {}
        }
        let mut query = caller.target.split(['?', '&']).skip(1);
        let named = query.find_map(|pair| pair.strip_prefix("client=")).map(str::to_owned);
        let credential = caller.header("authorization").and_then(|value| value.parse().ok());
        let headers = HeaderMap::from_iter(credential.map(|value| (header::AUTHORIZATION, value)));
        let server = match self.upstream.upgrade(self.dial().await?, &caller.target, headers).await
        {
            Err(tungstenite::Error::Http(refusal)) => {
                let text = String::from_utf8_lossy(refusal.body().as_deref().unwrap_or_default());
                caller.respond(refusal.status().into(), &text).await;
                return Ok(());
            }
            server => server?,
        };
        let Some(client) = caller.accept(socket_config()).await else { return Ok(()) };

        let conn = self.recorder.open(self.proc, named.as_deref());
        let (to_client, from_client) = client.split();
        let (to_server, from_server) = server.split();
        tokio::select! {
            () = self.pass(conn, Side::Client, from_client, to_server) => {}
            () = self.pass(conn, Side::Server, from_server, to_client) => {}
        }
        self.recorder.record(self.proc, conn, Body::Close);
        Ok(())
    }

    async fn dial(&self) -> io::Result<Box<dyn ByteStream>> {
        let began = tokio::time::Instant::now();
        loop {
            match self.upstream.dial().await {
                Err(_) if began.elapsed() < START_UP => tokio::time::sleep(RETRY).await,
                result => return result,
            }
        }
    }

    async fn pass(
        &self,
        conn: u32,
        from: Side,
        mut source: SplitStream<Socket>,
        mut sink: SplitSink<Socket, Message>,
    ) {
        while let Some(Ok(message)) = source.next().await {
            let bytes: &[u8] = match &message {
                Message::Text(text) => text.as_bytes(),
                Message::Binary(bytes) => bytes,
                Message::Close(_) => {
                    let _ = sink.send(message).await;
                    continue;
                }
                // Each leg answers its own pings.
                _ => continue,
            };
            let body = match bytes.len() {
                ..=MAX_FRAME_BYTES => Body::Frame { from, bytes: bytes.into() },
                length => Body::Gap { from, length: length as u64 },
            };
            self.recorder.record(self.proc, conn, body);
            // If that peer is gone, the other direction ends the connection once it has drained.
            let _ = sink.send(message).await;
        }
    }
}
