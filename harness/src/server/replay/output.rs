//! Turns a player's output into the writes that a client is to see.

use std::sync::Arc;

use codex_projection::{Body, Side};

use super::{Departure, Output};
use crate::codex::mask_inherited;
use crate::protocol::Delivery;
use crate::server::ClientConnection;

/// How much a player may produce before that is written.
const MAX_QUEUED_BYTES: usize = 1 << 16;

pub(super) enum Write {
    /// Frames on stdio, each with its line end.
    Lines(Vec<u8>),
    /// A frame on a socket.
    Message(Vec<u8>),
    Stderr(String),
}

/// Records a player's output, and keeps it until it is written.
pub(super) struct WriteQueue {
    client: Arc<ClientConnection>,
    on_departure: Arc<dyn Fn(Departure) + Send + Sync>,
    writes: Vec<Write>,
    /// The latest frames on stdio, which go out together.
    lines: Vec<u8>,
    queued_bytes: usize,
    max_bytes: usize,
}

impl WriteQueue {
    pub fn new(
        client: Arc<ClientConnection>,
        delivery: Option<Delivery>,
        on_departure: Arc<dyn Fn(Departure) + Send + Sync>,
    ) -> Self {
        let is_one_write = delivery == Some(Delivery::AtOnce) && !client.is_socket();
        Self {
            client,
            on_departure,
            writes: Vec::new(),
            lines: Vec::new(),
            queued_bytes: 0,
            max_bytes: if is_one_write { usize::MAX } else { MAX_QUEUED_BYTES },
        }
    }

    pub fn take(&mut self) -> Vec<Write> {
        self.end_lines();
        self.queued_bytes = 0;
        std::mem::take(&mut self.writes)
    }

    fn end_lines(&mut self) {
        if !self.lines.is_empty() {
            // The next write is likely to be as long.
            let next = Vec::with_capacity(self.lines.len().min(2 * MAX_QUEUED_BYTES));
            self.writes.push(Write::Lines(std::mem::replace(&mut self.lines, next)));
        }
    }
}

impl Output for WriteQueue {
    fn frame(&mut self, bytes: &[u8]) {
        self.client.record(Body::Frame { from: Side::Server, bytes: bytes.into() });
        self.queued_bytes += bytes.len() + 1;
        if self.client.is_socket() {
            self.writes.push(Write::Message(bytes.to_vec()));
            return;
        }
        let start = self.lines.len();
        self.lines.extend_from_slice(bytes);
        // A message of a WebSocket can hold line breaks between its tokens, and a line cannot.
        for at in memchr::memchr_iter(b'\n', bytes) {
            self.lines[start + at] = b' ';
        }
        self.lines.push(b'\n');
    }

    fn stderr(&mut self, line: &[u8]) {
        self.client.record(Body::Stderr(line.into()));
        self.end_lines();
        self.queued_bytes += line.len() + 1;
        self.writes.push(Write::Stderr(String::from_utf8_lossy(line).into_owned()));
    }

    fn depart(&mut self, mut departure: Departure) {
        departure.message = mask_inherited::message(&departure.message);
        let notice = match departure.line {
            Some(line) => format!("codex-conform: line {line}: {}", departure.message),
            None => format!("codex-conform: {}", departure.message),
        };
        (self.on_departure)(departure);
        self.writes.push(Write::Stderr(notice));
    }

    fn is_full(&self) -> bool {
        self.queued_bytes >= self.max_bytes
    }
}
