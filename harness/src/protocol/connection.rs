//! The connection layer: frames over pipes, or over a WebSocket on TCP or a Unix socket.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::pin::Pin;
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, io};

use codex_projection::wire::MAX_FRAME_BYTES;
use futures_util::stream::{BoxStream, SplitStream};
use futures_util::{Sink, SinkExt, StreamExt, sink};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite;
use tokio_tungstenite::tungstenite::{
    Message, client::IntoClientRequest, http::HeaderMap, protocol::WebSocketConfig,
};

use super::lines;
use crate::platform::os;

/// How long to wait before trying a socket again.
pub(crate) const RETRY: Duration = Duration::from_millis(10);

/// Where a server listens, as codex's `--listen` writes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// `ws://127.0.0.1:PORT`.
    Tcp(SocketAddr),
    /// `unix://PATH`, which also speaks WebSocket.
    Unix(PathBuf),
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(url: &str) -> Result<Self, String> {
        if let Some(path) = url.strip_prefix("unix://").filter(|path| !path.is_empty()) {
            return Ok(Self::Unix(path.into()));
        }
        let address = url.strip_prefix("ws://").map(|rest| rest.trim_end_matches('/'));
        match address.and_then(|address| address.replace("localhost", "127.0.0.1").parse().ok()) {
            Some(address) => Ok(Self::Tcp(address)),
            None => Err(format!("`{url}` is neither ws://IP:PORT nor unix://PATH")),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => write!(f, "ws://{address}"),
            Self::Unix(path) => write!(f, "unix://{}", path.display()),
        }
    }
}

/// A stream of bytes of either kind.
pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}

/// A WebSocket on either kind of stream.
pub type Socket = WebSocketStream<Box<dyn ByteStream>>;

/// The peer decides how long a message is, as it does on stdio.
pub(crate) fn socket_config() -> Option<WebSocketConfig> {
    Some(WebSocketConfig::default().max_message_size(None).max_frame_size(None))
}

impl Endpoint {
    /// Loopback, on a port that the system picks.
    pub const ANY_PORT: Self =
        Self::Tcp(SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0));

    /// The address in a line that codex prints as it begins to listen.
    pub fn announced_in(line: &[u8]) -> Option<Self> {
        let line = String::from_utf8_lossy(line);
        let url = &line[line.find("ws://")?..];
        url.split(|c: char| c.is_whitespace() || c.is_control()).next()?.parse().ok()
    }

    /// One that only we know of: in `folder`, or else on any port.
    pub(crate) fn private(folder: Option<&std::path::Path>) -> Self {
        folder.map_or(Self::ANY_PORT, |folder| Self::Unix(folder.join("server")))
    }

    pub(crate) async fn dial(&self) -> io::Result<Box<dyn ByteStream>> {
        Ok(match self {
            Self::Tcp(address) => Box::new(without_delay(TcpStream::connect(address).await?)?),
            Self::Unix(path) => Box::new(os::connect_to(path).await?),
        })
    }

    pub(crate) async fn upgrade(
        &self,
        stream: Box<dyn ByteStream>,
        target: &str,
        headers: HeaderMap,
    ) -> tungstenite::Result<Socket> {
        let host = match self {
            Self::Tcp(address) => address.to_string(),
            Self::Unix(_) => "localhost".into(),
        };
        let mut request = format!("ws://{host}{target}").into_client_request()?;
        request.headers_mut().extend(headers);
        Ok(tokio_tungstenite::client_async_with_config(request, stream, socket_config()).await?.0)
    }
}

fn without_delay(stream: TcpStream) -> io::Result<TcpStream> {
    stream.set_nodelay(true).map(|()| stream)
}

/// Listens on loopback or on a private Unix socket, and nowhere else.
pub struct Listener {
    socket: Bound,
    endpoint: Endpoint,
}

enum Bound {
    Tcp(TcpListener),
    Unix(os::LocalListener),
}

impl Listener {
    /// Starts to listen.
    pub async fn bind(endpoint: &Endpoint) -> io::Result<Self> {
        match endpoint {
            Endpoint::Tcp(address) if !address.ip().is_loopback() => {
                Err(io::Error::other("only a loopback address is allowed"))
            }
            Endpoint::Tcp(address) => {
                let socket = TcpListener::bind(address).await?;
                Ok(Self {
                    endpoint: Endpoint::Tcp(socket.local_addr()?),
                    socket: Bound::Tcp(socket),
                })
            }
            Endpoint::Unix(path) => {
                Ok(Self { socket: Bound::Unix(os::listen_at(path)?), endpoint: endpoint.clone() })
            }
        }
    }

    /// Where it listens, with the real port.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub(crate) async fn accept(&self) -> Box<dyn ByteStream> {
        loop {
            let accepted = async {
                io::Result::<Box<dyn ByteStream>>::Ok(match &self.socket {
                    Bound::Tcp(socket) => Box::new(without_delay(socket.accept().await?.0)?),
                    Bound::Unix(socket) => Box::new(socket.accept().await?.0),
                })
            };
            match accepted.await {
                Ok(stream) => return stream,
                // Out of descriptors, or a peer that gave up. Neither lasts.
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Endpoint::Unix(path) = &self.endpoint {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// Frames in both directions. Dropping both halves closes it.
pub struct Connection {
    /// Takes frames, without line ends.
    pub outgoing: Pin<Box<dyn Sink<String, Error = io::Error> + Send>>,
    /// Gives frames until the peer is gone, or sends one that is past the limit.
    pub incoming: BoxStream<'static, Vec<u8>>,
}

impl Connection {
    /// One frame a line, as on a server's stdio.
    pub fn lines(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        let outgoing = sink::unfold(writer, |mut writer, frame: String| async move {
            writer.write_all((frame + "\n").as_bytes()).await?;
            writer.flush().await.map(|()| writer)
        });
        let incoming = lines::stream(MAX_FRAME_BYTES, reader)
            .scan((), |(), line| std::future::ready(line.ok()));
        Self { outgoing: Box::pin(outgoing), incoming: incoming.boxed() }
    }

    /// One frame a WebSocket message.
    pub async fn connect(endpoint: &Endpoint) -> io::Result<Self> {
        Self::connect_at(endpoint, "/").await
    }

    pub(crate) async fn connect_at(endpoint: &Endpoint, target: &str) -> io::Result<Self> {
        let socket = endpoint.upgrade(endpoint.dial().await?, target, HeaderMap::new()).await;
        let (sink, stream) = socket.map_err(io::Error::other)?.split();
        let outgoing = sink
            .sink_map_err(io::Error::other)
            .with(|frame: String| async { Ok(Message::text(frame)) });
        Ok(Self { outgoing: Box::pin(outgoing), incoming: frames_of(stream) })
    }
}

pub(crate) fn frames_of(socket: SplitStream<Socket>) -> BoxStream<'static, Vec<u8>> {
    let messages = socket.scan((), |(), message| std::future::ready(message.ok()));
    let frames = messages.filter_map(|message| async {
        let is_frame = message.is_text() || message.is_binary();
        if is_frame { Some(message.into_data().to_vec()) } else { None }
    });
    frames.boxed()
}
