//! Finds the frames in one direction of a server's stdio. They are lines, unless the stream opens
//! with an HTTP upgrade, as that of `codex app-server proxy` does.

use codex_projection::wire::{Line, LineSplitter, MAX_FRAME_BYTES};

use super::messages::MessageSplitter;
use crate::protocol::http;
use crate::protocol::http::StartLine;

pub(super) struct Framing {
    part: StreamPart,
    lines: LineSplitter,
    messages: MessageSplitter,
}

#[derive(Clone, Copy, PartialEq)]
enum StreamPart {
    /// No line has looked like a frame yet. A wrapper may print some of its own first.
    Start,
    Lines,
    /// The headers of an upgrade. They can hold a token, and are not recorded.
    Headers,
    /// Those of a response that refuses one, and its body, which can repeat the token.
    Refusal,
    Messages,
}

impl Framing {
    /// For stdin or stdout.
    pub fn detected() -> Self {
        Self { part: StreamPart::Start, ..Self::of_lines() }
    }

    /// For stderr.
    pub fn of_lines() -> Self {
        Self {
            part: StreamPart::Lines,
            lines: LineSplitter::new(MAX_FRAME_BYTES),
            messages: MessageSplitter::default(),
        }
    }

    /// Calls `each` for every frame that `chunk` completes.
    pub fn feed(&mut self, mut chunk: &[u8], mut each: impl FnMut(Line<'_>)) {
        while !chunk.is_empty() {
            match self.part {
                StreamPart::Lines => return self.lines.feed(chunk, each),
                StreamPart::Messages => return self.messages.feed(chunk, each),
                StreamPart::Refusal => return self.messages.skip(chunk),
                StreamPart::Start | StreamPart::Headers => {}
            }
            // One line at a time, since any of them can be the last.
            let end = memchr::memchr(b'\n', chunk).map_or(chunk.len(), |at| at + 1);
            self.lines.feed(&chunk[..end], |line| self.part.take(line, &mut each));
            chunk = &chunk[end..];
        }
    }

    /// Hands over what the end of the stream has cut short.
    pub fn finish(&mut self, mut each: impl FnMut(Line<'_>)) {
        self.lines.finish(|line| self.part.take(line, &mut each));
        self.messages.finish(each);
    }
}

impl StreamPart {
    fn take(&mut self, line: Line<'_>, each: &mut impl FnMut(Line<'_>)) {
        match (*self, line) {
            (Self::Headers, Line::Whole(b"" | b"\r")) => *self = Self::Messages,
            (Self::Headers, _) => {}
            (Self::Start, Line::Whole(bytes)) => match http::start_line(bytes) {
                Some(StartLine::Request | StartLine::Switch) => *self = Self::Headers,
                Some(StartLine::Refusal) => *self = Self::Refusal,
                None if bytes.trim_ascii_start().starts_with(b"{") => {
                    *self = Self::Lines;
                    each(line);
                }
                None => each(line),
            },
            _ => each(line),
        }
    }
}
