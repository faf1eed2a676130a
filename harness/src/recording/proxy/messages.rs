//! Joins the WebSocket frames of one direction into messages, without taking part in the talk.
//!
//! It reads only the headers with tungstenite. A whole `WebSocket` would want to answer pings, and
//! would give up at a message that is too long, where a recording has to go on.

use std::io::Cursor;
use std::mem::take;

use codex_projection::wire::{Line, MAX_FRAME_BYTES};
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::OpCode;

const LONGEST_HEADER: usize = 14;

/// A message that it cannot read is given by its length alone, as one that is too long is.
#[derive(Default)]
pub(super) struct MessageSplitter {
    /// What has come of the next header.
    header: Vec<u8>,
    frame: Option<OpenFrame>,
    message: PartialMessage,
    /// After a bad header, nothing tells where the next one is.
    is_lost: bool,
}

struct OpenFrame {
    header: FrameHeader,
    length: u64,
    read: u64,
}

#[derive(Default)]
struct PartialMessage {
    bytes: Vec<u8>,
    length: u64,
    is_unreadable: bool,
}

impl MessageSplitter {
    /// Calls `each` for every message that `chunk` completes.
    pub fn feed(&mut self, mut chunk: &[u8], mut each: impl FnMut(Line<'_>)) {
        while !chunk.is_empty() {
            if self.is_lost {
                return self.skip(chunk);
            }
            let used = match &mut self.frame {
                Some(frame) => frame.read(chunk, &mut self.message),
                None => self.read_header(chunk),
            };
            chunk = &chunk[used..];
            let ended = self.frame.take_if(|frame| frame.read == frame.length);
            if ended.is_some_and(|frame| frame.is_data() && frame.header.is_final) {
                take(&mut self.message).hand_over(&mut each);
            }
        }
    }

    /// Counts bytes that are no frames.
    pub fn skip(&mut self, chunk: &[u8]) {
        self.message.length += chunk.len() as u64;
    }

    /// A message that the end of the stream has cut short reached nobody, and is not kept.
    pub fn finish(&mut self, mut each: impl FnMut(Line<'_>)) {
        if self.message.length > 0 {
            each(Line::Oversized(take(&mut self.message).length));
        }
    }

    /// Returns how much of `chunk` it has used.
    fn read_header(&mut self, chunk: &[u8]) -> usize {
        let known = self.header.len();
        let offered = chunk.len().min(LONGEST_HEADER);
        self.header.extend_from_slice(&chunk[..offered]);
        let mut cursor = Cursor::new(&self.header);
        match FrameHeader::parse(&mut cursor) {
            Ok(None) => offered,
            Ok(Some((header, length))) => {
                let used = cursor.position() as usize - known;
                // These bits mean an extension, such as compression, and codex agrees to none.
                self.message.is_unreadable |= header.rsv1 || header.rsv2 || header.rsv3;
                self.frame = Some(OpenFrame { header, length, read: 0 });
                self.header.clear();
                used
            }
            Err(_) => {
                self.is_lost = true;
                self.message.length += known as u64;
                0
            }
        }
    }
}

impl OpenFrame {
    /// A ping, a pong or a close is none, and can come between the fragments of a message.
    fn is_data(&self) -> bool {
        matches!(self.header.opcode, OpCode::Data(_))
    }

    /// Returns how much of `chunk` it has used.
    fn read(&mut self, chunk: &[u8], message: &mut PartialMessage) -> usize {
        let used = (self.length - self.read).min(chunk.len() as u64) as usize;
        if self.is_data() {
            let mut mask = self.header.mask.unwrap_or_default();
            mask.rotate_left((self.read % 4) as usize);
            message.add(&chunk[..used], mask);
        }
        self.read += used as u64;
        used
    }
}

impl PartialMessage {
    fn add(&mut self, piece: &[u8], mask: [u8; 4]) {
        self.length += piece.len() as u64;
        self.is_unreadable |= self.length > MAX_FRAME_BYTES as u64;
        if self.is_unreadable {
            self.bytes = Vec::new();
        } else {
            self.bytes.extend(piece.iter().enumerate().map(|(at, byte)| byte ^ mask[at % 4]));
        }
    }

    fn hand_over(self, each: &mut impl FnMut(Line<'_>)) {
        if self.is_unreadable {
            each(Line::Oversized(self.length));
        } else {
            each(Line::Whole(&self.bytes));
        }
    }
}
