//! What happens on a socket before it is a WebSocket, as codex does it.

use axum::body::Body;
use futures_util::{FutureExt, future::BoxFuture};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, client, header, server};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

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

/// The first request on a connection, which is waiting for its response.
pub struct HttpRequest {
    /// The path, and the query.
    pub target: String,
    request: Request<Incoming>,
    responder: oneshot::Sender<Response<Body>>,
    /// It writes the response, and ends when the connection is closed or upgraded.
    connection: BoxFuture<'static, hyper::Result<()>>,
    is_on_tcp: bool,
}

impl HttpRequest {
    /// None if the peer leaves first, or speaks no HTTP.
    pub async fn read(stream: Box<dyn ByteStream>, is_on_tcp: bool) -> Option<Self> {
        let mut stream = BufReader::new(stream);
        // On a Unix socket, codex drops all but a GET without a word. hyper would answer 400.
        if !is_on_tcp && !stream.fill_buf().await.ok()?.starts_with(b"G") {
            return None;
        }
        let (sender, mut requests) = mpsc::unbounded_channel();
        let service = service_fn(move |request: Request<Incoming>| {
            let (responder, response) = oneshot::channel();
            let _ = sender.send((request, responder));
            response
        });
        let mut connection = server::conn::http1::Builder::new()
            .half_close(true)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
            .boxed();
        let (request, responder) = tokio::select! {
            Some(first) = requests.recv() => first,
            _ = &mut connection => return None,
        };
        let target = request.uri().to_string();
        Some(Self { target, request, responder, connection, is_on_tcp })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.request.headers().get(name)?.as_bytes()).ok()
    }

    /// Codex's status for a request that is not to be a WebSocket. On a Unix socket it is never sent.
    pub fn plain_status(&self) -> Option<u16> {
        // A web page must not be able to drive the agent.
        if self.is_on_tcp && self.request.headers().contains_key(header::ORIGIN) {
            return Some(403);
        }
        let is_health =
            self.is_on_tcp && matches!(self.request.uri().path(), "/healthz" | "/readyz");
        let is_upgrade =
            self.header("upgrade").is_some_and(|to| to.eq_ignore_ascii_case("websocket"));
        match self.request.method().as_str() {
            "GET" | "HEAD" if is_health => Some(200),
            "GET" if is_upgrade => None,
            "GET" => Some(400),
            _ => Some(405),
        }
    }

    /// Responds, and closes the connection.
    pub async fn respond(self, status: u16, text: &str) {
        if !self.is_on_tcp {
            return;
        }
        let mut response = Response::new(Body::from(text.to_owned()));
        *response.status_mut() = StatusCode::from_u16(status).unwrap_or_default();
        let _ = self.responder.send(closing(response));
        let _ = self.connection.await;
    }

    /// Has `server` respond, and closes the connection.
    pub async fn forward(self, server: Box<dyn ByteStream>) {
        let Ok((mut sender, upstream)) = client::conn::http1::handshake(TokioIo::new(server)).await
        else {
            return;
        };
        let exchange = async move {
            if let Ok(response) = sender.send_request(self.request).await {
                let _ = self.responder.send(closing(response.map(Body::new)));
            }
        };
        let _ = tokio::join!(exchange, upstream, self.connection);
    }

    /// With no `config` it has codex's own limit, of 16 MiB a frame.
    pub async fn accept(mut self, config: Option<WebSocketConfig>) -> Option<Socket> {
        let response = create_response_with_body(&self.request, Body::empty).ok()?;
        let upgrade = hyper::upgrade::on(&mut self.request);
        self.responder.send(response).ok()?;
        self.connection.await.ok()?;
        let stream: Box<dyn ByteStream> = Box::new(TokioIo::new(upgrade.await.ok()?));
        Some(Socket::from_raw_socket(stream, Role::Server, config).await)
    }
}

fn closing(mut response: Response<Body>) -> Response<Body> {
    response.headers_mut().insert(header::CONNECTION, header::HeaderValue::from_static("close"));
    response
}
