//! What happens on a socket before it is a WebSocket, as codex does it.

use std::io::Cursor;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use super::connection::{ByteStream, Socket};

const MAX_HEAD_BYTES: usize = 64 << 10;

/// What the first line of an HTTP message says.
pub enum StartLine {
    Request,
    /// A response that agrees to an upgrade.
    Switch,
    /// Any other response.
    Refusal,
}

/// None if `line`, which lacks its 0x0A, is no such line.
pub fn start_line(line: &[u8]) -> Option<StartLine> {
    // Either parser stops at a frame's first byte. With no headers, neither gets to the end.
    let mut request = httparse::Request::new(&mut []);
    if request.parse(line).is_ok() && request.version.is_some() {
        return Some(StartLine::Request);
    }
    let mut response = httparse::Response::new(&mut []);
    response.parse(line).ok()?;
    Some(if response.code? == 101 { StartLine::Switch } else { StartLine::Refusal })
}

/// Somebody who has connected, and what they ask for.
pub struct HttpRequest {
    /// It gives the request again, from its first byte.
    pub stream: Box<dyn ByteStream>,
    method: String,
    /// The path, and the query.
    pub target: String,
    headers: Vec<(String, String)>,
    is_on_tcp: bool,
}

impl HttpRequest {
    /// None if it leaves first, or speaks no HTTP.
    pub async fn hear(mut stream: Box<dyn ByteStream>, is_on_tcp: bool) -> Option<Self> {
        let mut head = Vec::new();
        while head.len() < MAX_HEAD_BYTES && stream.read_buf(&mut head).await.ok()? > 0 {
            let mut headers = [httparse::EMPTY_HEADER; 100];
            let mut request = httparse::Request::new(&mut headers);
            if request.parse(&head).ok()?.is_complete() {
                let (method, target) = (request.method?.into(), request.path?.into());
                let owned = |one: &httparse::Header<'_>| {
                    (one.name.to_lowercase(), String::from_utf8_lossy(one.value).into())
                };
                let (headers, (reader, writer)) =
                    (request.headers.iter().map(owned).collect(), tokio::io::split(stream));
                let stream = Box::new(tokio::io::join(Cursor::new(head).chain(reader), writer));
                return Some(Self { stream, method, target, headers, is_on_tcp });
            }
        }
        None
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| &**value)
    }

    /// Codex's status for a request that is not to be a WebSocket. On a Unix socket it is never sent.
    pub fn plain_status(&self) -> Option<u16> {
        let is_health = matches!(self.target.split('?').next(), Some("/healthz" | "/readyz"));
        let is_upgrade =
            self.header("upgrade").is_some_and(|to| to.eq_ignore_ascii_case("websocket"));
        match (&*self.method, is_health && self.is_on_tcp) {
            // A web page must not be able to drive the agent.
            _ if self.is_on_tcp && self.header("origin").is_some() => Some(403),
            ("GET" | "HEAD", true) => Some(200),
            ("GET", false) => (!is_upgrade).then_some(400),
            _ => Some(405),
        }
    }

    pub async fn dismiss(mut self, status: u16, text: &str) {
        let status =
            tokio_tungstenite::tungstenite::http::StatusCode::from_u16(status).unwrap_or_default();
        let response = format!(
            "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{text}",
            text.len()
        );
        if self.is_on_tcp {
            let _ = self.stream.write_all(response.as_bytes()).await;
        }
    }

    /// With no `config` it has codex's own limit, of 16 MiB a frame.
    pub async fn accept(self, config: Option<WebSocketConfig>) -> Option<Socket> {
        tokio_tungstenite::accept_async_with_config(self.stream, config).await.ok()
    }
}
