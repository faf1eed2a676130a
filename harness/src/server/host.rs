//! Keeps a backend in this process, and serves from it each relay that a client starts as codex.

use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use async_trait::async_trait;
use futures_util::{SinkExt, StreamExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Mutex, watch};
use tokio_util::bytes::Bytes;
use tokio_util::codec::{FramedRead, FramedWrite};
use tokio_util::sync::CancellationToken;

use super::launch::Stdin;
use super::packet::{Codec, Hello, Kind, Packet, Ticket};
use super::{Launch, Transport, Writer, shim};
use crate::platform::files;
use crate::platform::process::Exit;
use crate::protocol::connection::Endpoint;

/// Dropping it ends every relay, even one that has left its process group and its environment.
pub struct Host {
    /// The executable that a client runs.
    pub codex: PathBuf,
    attached: Option<Attachment>,
    /// What a new relay is served from. With none, it waits.
    offered: watch::Sender<Option<Attachment>>,
    closed: CancellationToken,
}

#[derive(Clone)]
struct Attachment {
    transport: Arc<Transport>,
    /// The tasks are not aborted, so that each takes what its client has sent, and records its end.
    detached: CancellationToken,
    own_fault: OwnFault,
}

/// Why a relay could not listen, if the cause is an address of our own choice.
#[derive(Clone, Default)]
pub struct OwnFault(Arc<OnceLock<String>>);

impl OwnFault {
    /// The first one counts.
    pub(super) fn note(&self, why: String) {
        let _ = self.0.set(why);
    }

    /// Whatever the client has made of that, it gets no verdict.
    pub fn ensure_none(&self) -> Result<()> {
        if let Some(why) = self.0.get() {
            bail!(
                "{why}; codex-conform chose that address, so the client is not judged. \
                 Set TMPDIR and CODEX_CONFORM_SCRATCH to short paths that can hold a socket"
            );
        }
        Ok(())
    }
}

impl Host {
    /// Writes a `codex` into `folder`, and listens for it. `home` is the client's `CODEX_HOME`.
    pub async fn open(folder: &Path, home: &Path) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let secret = format!("{:x}{:x}", getrandom::u64()?, getrandom::u64()?);
        let ticket = Ticket { address: listener.local_addr()?, secret, home: home.into() };
        let path = folder.join("ticket");
        files::write_as(files::PRIVATE, &path, &serde_json::to_vec(&ticket)?)?;
        let codex = shim::write(folder, &["relay".into(), path.into()])?;

        let closed = CancellationToken::new();
        let (offered, offers) = watch::channel(None);
        tokio::spawn(accept_relays(listener, ticket.secret, offers, closed.clone()));
        Ok(Self { codex, attached: None, offered, closed })
    }

    /// Serves each relay that waits, and each new one.
    pub fn attach(&mut self, transport: Arc<Transport>, own_fault: OwnFault) {
        self.detach();
        let detached = CancellationToken::new();
        self.attached = Some(Attachment { transport, detached, own_fault });
        self.offered.send_replace(self.attached.clone());
    }

    /// New relays wait for the next transport. The others go on.
    pub fn hold(&self) {
        self.offered.send_replace(None);
    }

    /// Ends the backend, and its relays.
    pub fn detach(&mut self) {
        self.hold();
        if let Some(Attachment { transport, detached, .. }) = self.attached.take() {
            transport.backend.close();
            detached.cancel();
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.detach();
        self.closed.cancel();
    }
}

async fn accept_relays(
    listener: TcpListener,
    secret: String,
    offers: watch::Receiver<Option<Attachment>>,
    closed: CancellationToken,
) {
    while let Some(Ok((stream, _))) = closed.run_until_cancelled(listener.accept()).await {
        tokio::spawn(serve_relay(stream, secret.clone(), offers.clone(), closed.child_token()));
    }
}

async fn next_attachment(mut offers: watch::Receiver<Option<Attachment>>) -> Option<Attachment> {
    offers.wait_for(Option::is_some).await.ok()?.clone()
}

/// `ended` is cancelled when its backend or the host closes, or the relay has gone.
async fn serve_relay(
    stream: TcpStream,
    secret: String,
    offers: watch::Receiver<Option<Attachment>>,
    ended: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let (reader, writer) = stream.into_split();
    let packets = FramedRead::new(reader, Codec::to_host());
    let mut reader = PacketReader { packets, ended: ended.clone() };
    let Some(hello) = reader.hello(&secret).await else { return };

    let (reads, stdin) = unbounded_channel();
    let (reply_sender, replies) = unbounded_channel();
    let packets = FramedWrite::new(writer, Codec::to_relay());
    let commands = Mutex::new(Commands { packets, replies });
    let serve = async move {
        let attachment = tokio::select! {
            biased;
            attachment = next_attachment(offers) => attachment,
            () = ended.cancelled() => None,
        };
        let Some(Attachment { transport, detached, own_fault }) = attachment else {
            return ended.cancel();
        };
        let relay = Arc::new(RelayLink { commands, ended: ended.clone(), own_fault });
        let stderr = Arc::new(RelayedStream { relay: relay.clone(), kind: Kind::Stderr });
        let launch = Launch {
            arguments: hello.arguments,
            folder: hello.folder,
            stdin: Stdin::Relayed(stdin),
            stdout: Arc::new(RelayedStream { relay: relay.clone(), kind: Kind::Stdout }),
            stderr: stderr.clone(),
            relay: Some(relay.clone()),
            ended: ended.clone(),
        };
        let end_with_backend = async {
            detached.cancelled().await;
            ended.cancel();
            std::future::pending().await
        };
        let served = tokio::select! {
            served = transport.serve(launch) => served,
            never = end_with_backend => never,
        };
        // The recording ends with the last handle on it, and a relay may be slow to exit.
        drop(transport);
        let exit = match served {
            Ok(exit) => exit,
            Err(error) => {
                stderr.write_line(&format!("error: {error:#}")).await;
                Exit::with(2)
            }
        };
        relay.exit(exit).await;
    };
    tokio::join!(reader.dispatch(reads, reply_sender), serve);
}

struct PacketReader {
    packets: FramedRead<OwnedReadHalf, Codec>,
    ended: CancellationToken,
}

impl PacketReader {
    /// None if the peer lacks the secret, or has left.
    async fn hello(&mut self, secret: &str) -> Option<Hello> {
        let hello: Hello = serde_json::from_slice(&self.next().await?.bytes).ok()?;
        if hello.secret == secret { Some(hello) } else { None }
    }

    async fn dispatch(mut self, stdin: UnboundedSender<Bytes>, replies: UnboundedSender<Packet>) {
        while let Some(packet) = self.next().await {
            if packet.kind == Kind::Stdin {
                let _ = stdin.send(packet.bytes);
            } else {
                let _ = replies.send(packet);
            }
        }
        self.ended.cancel();
    }

    async fn next(&mut self) -> Option<Packet> {
        tokio::select! {
            // What has arrived counts, even if the host has closed since.
            biased;
            packet = self.packets.next() => packet?.ok(),
            () = self.ended.cancelled() => None,
        }
    }
}

/// Has a relay do what only the client's own child can.
pub struct RelayLink {
    commands: Mutex<Commands>,
    ended: CancellationToken,
    pub(super) own_fault: OwnFault,
}

struct Commands {
    packets: FramedWrite<OwnedWriteHalf, Codec>,
    replies: UnboundedReceiver<Packet>,
}

impl RelayLink {
    /// Has the relay listen as its arguments say, and pass each connection to `private`. Returns
    /// where it listens.
    pub async fn listen_for(&self, private: &Endpoint) -> io::Result<String> {
        self.command(Kind::Listen, private.to_string().as_bytes()).await
    }

    async fn exit(&self, exit: Exit) {
        // The relay exits in place of a reply, so this always fails.
        let _ = self.command(Kind::Exit, serde_json::json!(exit).to_string().as_bytes()).await;
    }

    /// Waiting for each reply keeps writes apart, and waits as a full pipe would.
    async fn command(&self, kind: Kind, bytes: &[u8]) -> io::Result<String> {
        let exchange = async {
            let mut commands = self.commands.lock().await;
            commands.packets.send(Packet::new(kind, bytes)).await.ok()?;
            commands.replies.recv().await
        };
        match self.ended.run_until_cancelled(exchange).await.flatten() {
            Some(reply) if reply.kind == Kind::Done => Ok(reply.text()),
            Some(reply) => {
                if reply.kind == Kind::OwnFault {
                    self.own_fault.note(reply.text());
                }
                Err(io::Error::other(reply.text()))
            }
            None => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}

/// A relay's stdout or stderr.
struct RelayedStream {
    relay: Arc<RelayLink>,
    kind: Kind,
}

#[async_trait]
impl Writer for RelayedStream {
    async fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.relay.command(self.kind, bytes).await?;
        Ok(())
    }
}
