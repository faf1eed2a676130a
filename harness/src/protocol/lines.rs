//! Reads the lines of a byte stream, up to a limit.

use std::{collections::VecDeque, io};

use codex_projection::wire::{Line, LineSplitter};
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt};

/// The lines that have come so far.
pub struct Lines {
    splitter: LineSplitter,
    limit: usize,
    ready: VecDeque<io::Result<Vec<u8>>>,
    is_over: bool,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { splitter: LineSplitter::new(limit), limit, ready: VecDeque::new(), is_over: false }
    }

    /// Takes what a read gave. A line past the limit is refused before it ends.
    pub fn feed(&mut self, read: io::Result<&[u8]>) {
        let mut keep = |line: Line<'_>| {
            self.ready.push_back(match line {
                Line::Whole(bytes) => Ok(bytes.to_vec()),
                _ => Err(io::Error::other(format!(
                    "longer than the limit of {} MiB",
                    self.limit >> 20
                ))),
            })
        };
        let chunk = read.as_deref().unwrap_or_default();
        self.splitter.feed(chunk, &mut keep);
        if chunk.is_empty() || self.splitter.overflowing() {
            self.splitter.finish(&mut keep);
            self.is_over = true;
        }
        self.ready.extend(read.err().map(Err));
    }

    pub fn wants_more(&self) -> bool {
        self.ready.is_empty() && !self.is_over
    }

    pub fn pop(&mut self) -> Option<io::Result<Vec<u8>>> {
        self.ready.pop_front()
    }
}

/// The lines of `reader`. An error is the last.
pub fn stream(
    limit: usize,
    reader: impl AsyncRead + Send + Unpin + 'static,
) -> BoxStream<'static, io::Result<Vec<u8>>> {
    let start = (reader, Lines::new(limit), vec![0; 1 << 16]);
    let lines = stream::unfold(start, |(mut reader, mut lines, mut buffer)| async move {
        while lines.wants_more() {
            lines.feed(reader.read(&mut buffer).await.map(|length| &buffer[..length]));
        }
        Some((lines.pop()?, (reader, lines, buffer)))
    });
    lines.boxed()
}

/// The lines that a blocking `read` gives.
pub fn of(
    limit: usize,
    mut read: impl FnMut(&mut [u8]) -> io::Result<usize>,
) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut lines = Lines::new(limit);
    let mut buffer = vec![0; 1 << 16];
    std::iter::from_fn(move || {
        while lines.wants_more() {
            lines.feed(read(&mut buffer).map(|length| &buffer[..length]));
        }
        lines.pop()
    })
}
