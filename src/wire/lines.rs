//! Cuts a byte stream into lines.

/// One line of a stream, without its 0x0A.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// A line within the limit.
    Whole(&'a [u8]),
    /// A line past the limit, of which only the length was kept.
    Oversized(u64),
}

/// Ends a line at 0x0A and nowhere else, however the bytes are chunked (WIRE-1).
#[derive(Clone, Debug)]
pub struct LineSplitter {
    limit: usize,
    partial: Vec<u8>,
    length: u64,
}

impl LineSplitter {
    /// A splitter that never holds more than `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { limit, partial: Vec::new(), length: 0 }
    }

    /// Calls `each` for every line that `chunk` completes.
    pub fn feed(&mut self, chunk: &[u8], mut each: impl FnMut(Line<'_>)) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk) {
            let piece = &chunk[start..end];
            if self.length == 0 && piece.len() <= self.limit {
                each(Line::Whole(piece));
            } else {
                self.keep(piece);
                self.finish(&mut each);
            }
            start = end + 1;
        }
        self.keep(&chunk[start..]);
    }

    /// Hands over a last line that had no 0x0A: what arrived before EOF counts (WIRE-3).
    pub fn finish(&mut self, mut each: impl FnMut(Line<'_>)) {
        if self.overflowing() {
            each(Line::Oversized(self.length));
        } else if self.length > 0 {
            each(Line::Whole(&self.partial));
        }
        self.partial = Vec::new();
        self.length = 0;
    }

    /// Whether the unfinished line is already past the limit, so that a reader can refuse an
    /// endless one.
    pub fn overflowing(&self) -> bool {
        self.length > self.limit as u64
    }

    fn keep(&mut self, piece: &[u8]) {
        self.length += piece.len() as u64;
        if self.overflowing() {
            self.partial = Vec::new();
        } else {
            self.partial.extend_from_slice(piece);
        }
    }
}
