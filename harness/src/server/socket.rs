//! Acts as a codex that listens on a socket, for any number of clients.

use std::io;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use async_trait::async_trait;
use codex_projection::{Body, Side};
use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, stream};
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::CancellationToken;

use super::auth::Auth;
use super::connection::{ConnectionKind, ServerProcess};
use super::{ClientConnection, Ending, Launch, Transport, Writer, lock};
use crate::codex::argv;
use crate::platform::process::Exit;
use crate::platform::sockets;
use crate::protocol::connection::{
    ByteStream, Endpoint, Listener, Socket, frames_of, socket_config,
};
use crate::protocol::http::HttpRequest;

/// How far a backend can be ahead of a client that reads slowly.
const MAX_QUEUED_MESSAGES: usize = 256;

/// Listens at `url`. An exit ends its connection alone, unless a next process can go on from there.
pub(super) async fn serve_launch(
    transport: Arc<Transport>,
    process: ServerProcess,
    mut launch: Launch,
    url: &str,
) -> Result<Exit> {
    launch.stdin.ignore();
    let is_on_tcp = !url.starts_with("unix://");
    let auth = if is_on_tcp && !transport.is_lenient {
        Auth::from_flags(&launch.arguments, &launch.folder)?
    } else {
        Auth::Open
    };
    if let Some(exit) = transport.backend.listen(&process).await? {
        return Ok(exit);
    }
    let (listener, _folder) = match &launch.relay {
        Some(relay) => listen_privately(is_on_tcp)
            .await
            .inspect_err(|error| relay.own_fault.note(format!("{error:#}")))?,
        None => (listen_on(&argv::endpoint(url)?).await?, None),
    };
    announce(&launch, listener.endpoint(), is_on_tcp).await?;

    let stopped = CancellationToken::new();
    let _stop_on_drop = stopped.clone().drop_guard();
    let has_successor = transport.has_successor;
    let server = Arc::new(SocketServer::new(transport, auth, is_on_tcp, stopped));
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            () = launch.ended.cancelled() => return Ok(Exit::with(0)),
            stream = listener.accept() => connections.push(server.spawn(process.clone(), stream)),
            Some(ending) = connections.next() => match ending? {
                Some(Ending::Exit(exit)) if has_successor => return Ok(exit),
                _ => {}
            },
        }
    }
}

/// A relay listens at the client's address itself, and passes each connection on to this.
async fn listen_privately(is_on_tcp: bool) -> Result<(Listener, Option<TempDir>)> {
    let folder = if is_on_tcp { None } else { Some(sockets::scratch_folder()?) };
    let endpoint = Endpoint::private(folder.as_ref().map(TempDir::path));
    Ok((listen_on(&endpoint).await?, folder))
}

pub(super) async fn listen_on(endpoint: &Endpoint) -> Result<Listener> {
    Listener::bind(endpoint).await.with_context(|| format!("cannot listen on {endpoint}"))
}

/// Clients read the address from stderr.
async fn announce(launch: &Launch, own: &Endpoint, is_on_tcp: bool) -> Result<()> {
    let public = match &launch.relay {
        Some(relay) => relay.listen_for(own).await?,
        None => own.to_string(),
    };
    launch.stderr.write_line(&format!("codex-conform: listening on: {public}")).await;
    if is_on_tcp {
        let origin = public.replacen("ws", "http", 1);
        for path in ["readyz", "healthz"] {
            launch.stderr.write_line(&format!("  {path}: {origin}/{path}")).await;
        }
    }
    Ok(())
}

/// After an exit, the next connection belongs to a new process.
pub(super) async fn serve_for_ever(
    transport: Arc<Transport>,
    listener: &Listener,
    held: CancellationToken,
) {
    let stopped = CancellationToken::new();
    let _stop_on_drop = stopped.clone().drop_guard();
    let server = Arc::new(SocketServer::new(transport, Auth::Open, true, stopped));
    let mut connections = FuturesUnordered::new();
    let mut running = None;
    loop {
        let stream = tokio::select! {
            biased;
            // The connections that it has go on until it is dropped.
            () = held.cancelled() => return std::future::pending().await,
            stream = listener.accept() => Some(stream),
            Some(_) = connections.next() => None,
        };
        // A client can be back before the task of its old connection has ended.
        let death = *lock(&server.latest_death);
        if let Some((proc, exit)) = death.filter(|(proc, _)| running == Some(*proc)) {
            server.transport.record_end(proc, &Ok(exit));
            running = None;
        }
        if let Some(stream) = stream {
            let proc = *running.get_or_insert_with(|| server.transport.record_start());
            connections.push(server.spawn(ServerProcess::unstarted(proc), stream));
        }
    }
}

struct SocketServer {
    transport: Arc<Transport>,
    auth: Auth,
    is_on_tcp: bool,
    /// It drops each socket. The tasks are not aborted, since a replay has yet to save its progress.
    stopped: CancellationToken,
    /// The number of the process, and how it exited. It is set before any client can learn of that.
    latest_death: Mutex<Option<(u32, Exit)>>,
}

impl SocketServer {
    fn new(
        transport: Arc<Transport>,
        auth: Auth,
        is_on_tcp: bool,
        stopped: CancellationToken,
    ) -> Self {
        Self { transport, auth, is_on_tcp, stopped, latest_death: Mutex::default() }
    }

    /// The task gives None if the stream never becomes a WebSocket.
    fn spawn(
        self: &Arc<Self>,
        process: ServerProcess,
        stream: Box<dyn ByteStream>,
    ) -> JoinHandle<Option<Ending>> {
        let server = self.clone();
        tokio::spawn(async move {
            let socket = server.stopped.run_until_cancelled(server.upgrade(stream)).await??;
            Some(server.serve(process, socket).await)
        })
    }

    async fn upgrade(&self, stream: Box<dyn ByteStream>) -> Option<Socket> {
        let request = HttpRequest::read(stream, self.is_on_tcp).await?;
        if let Some(status) = request.plain_status() {
            request.respond(status, "").await;
            return None;
        }
        if let Err(why) = self.auth.check(request.header("authorization")) {
            request.respond(401, why).await;
            return None;
        }
        let config = if self.transport.is_lenient { socket_config() } else { None };
        request.accept(config).await
    }

    async fn serve(&self, process: ServerProcess, socket: Socket) -> Ending {
        let (sink, source) = socket.split();
        let (frames, inbox) = mpsc::unbounded_channel();
        let (messages, mut outbox) = mpsc::channel(MAX_QUEUED_MESSAGES);
        let output = Arc::new(MessageQueue(messages));
        let recorder = self.transport.recorder.clone();
        let client =
            ClientConnection::open(process, ConnectionKind::Socket, output.clone(), recorder);

        let answer = async {
            let ending = self.transport.backend.serve(client.clone(), inbox).await;
            if let Ending::Exit(exit) = ending {
                let mut latest = lock(&self.latest_death);
                if latest.is_none_or(|(proc, _)| proc < client.process.proc) {
                    *latest = Some((client.process.proc, exit));
                }
            }
            output.close().await;
            ending
        };
        let receive = frames_of(source).for_each({
            let client = client.clone();
            move |frame| {
                client.record(Body::frame(Side::Client, &*frame));
                let _ = frames.send(frame);
                std::future::ready(())
            }
        });
        let queued = stream::poll_fn(move |context| outbox.poll_recv(context).map(Option::flatten));
        // Its end drops both queues, which is how the backend learns of it.
        let carry = async {
            tokio::select! {
                biased;
                () = receive => client.record(Body::Close),
                _ = queued.map(Ok).forward(sink) => client.record(Body::Close),
                () = self.stopped.cancelled() => {}
            }
        };
        let (ending, ()) = tokio::join!(answer, carry);
        ending
    }
}

/// None closes the socket, once all that came before has gone out.
struct MessageQueue(mpsc::Sender<Option<Message>>);

impl MessageQueue {
    async fn close(&self) {
        let _ = self.0.send(None).await;
    }
}

#[async_trait]
impl Writer for MessageQueue {
    async fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let message = match str::from_utf8(bytes) {
            Ok(text) => Message::text(text),
            Err(_) => Message::binary(bytes.to_vec()),
        };
        self.0.send(Some(message)).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}
