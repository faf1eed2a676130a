//! Finds an inherited secret that deltas have cut into pieces.
//!
//! A frame is written before it is passed on, so the first pieces are in the file by the time that
//! the last one gives them away. They are overwritten there. The last gets the mask, and so the
//! deltas still add up to the completed text.

use std::collections::VecDeque;
use std::ops::Range;

use codex_projection::recording::mask::MASK;
use memchr::memmem::Finder;

use crate::platform::secrets;

/// How many items can stream at once. Past it, the one that began first is forgotten.
const MOST_ITEMS: usize = 64;

/// Follows the lines of a recording as they are encoded.
pub(super) struct DeltaWatch {
    member: Finder<'static>,
    items: VecDeque<ItemDeltas>,
}

/// Bytes to put in the place of as many earlier ones.
pub(super) struct Erasure {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

/// The latest deltas of one item.
#[derive(Default)]
struct ItemDeltas {
    /// What each of its lines has between the time and the text: the connection, method and ids.
    head: Vec<u8>,
    /// Their texts, joined, as JSON spells them.
    text: Vec<u8>,
    /// For each, its length and where its text is in the file.
    pieces: VecDeque<(usize, u64)>,
}

impl DeltaWatch {
    /// None if there is no secret to watch for.
    pub fn new() -> Option<Self> {
        if secrets::inherited_values().patterns_len() == 0 {
            return None;
        }
        Some(Self { member: Finder::new(r#""delta":"#), items: VecDeque::new() })
    }

    /// Takes the line at the end of `buffer`, from `start`, and masks the end of a secret in it.
    /// The buffer's first byte goes to `offset` in the file.
    pub fn follow(&mut self, buffer: &mut Vec<u8>, start: usize, offset: u64) -> Vec<Erasure> {
        let Some(mut piece) = self.delta_in(buffer, start) else { return Vec::new() };
        let after_time = memchr::memchr(b',', &buffer[start..piece.start]).unwrap_or(0);
        let item = self.item(&buffer[start + after_time..piece.start]);
        let mut erasures = Vec::new();
        let known = item.text.len();
        item.text.extend_from_slice(&buffer[piece.clone()]);
        if let Some(secret) = item.secret_across(known) {
            erasures = item.erase(secret.start..known);
            let rest = piece.start..piece.start + secret.end - known;
            piece = piece.start + MASK.len()..piece.end + MASK.len() - rest.len();
            buffer.splice(rest, MASK.bytes());
            item.text = buffer[piece.clone()].to_vec();
        }
        item.add_piece(piece.len(), offset + piece.start as u64);
        erasures
    }

    /// Where the text of a delta is, without its quotes.
    fn delta_in(&self, buffer: &[u8], start: usize) -> Option<Range<usize>> {
        let value = start + self.member.find(&buffer[start..])? + self.member.needle().len();
        let text = buffer[value..].trim_ascii_start().strip_prefix(b"\"")?;
        let first = buffer.len() - text.len();
        let mut at = first;
        loop {
            at += memchr::memchr2(b'"', b'\\', buffer.get(at..)?)?;
            if buffer[at] == b'"' {
                return Some(first..at);
            }
            at += 2;
        }
    }

    fn item(&mut self, head: &[u8]) -> &mut ItemDeltas {
        if let Some(at) = self.items.iter().position(|item| item.head == head) {
            return &mut self.items[at];
        }
        self.items.truncate(MOST_ITEMS - 1);
        self.items.push_front(ItemDeltas { head: head.into(), ..ItemDeltas::default() });
        &mut self.items[0]
    }
}

impl ItemDeltas {
    /// A secret that has bytes on both sides of `boundary`.
    fn secret_across(&self, boundary: usize) -> Option<Range<usize>> {
        let values = secrets::inherited_values();
        let reach = values.max_pattern_len();
        let near = boundary.saturating_sub(reach)..self.text.len().min(boundary + reach);
        if !values.is_match(&self.text[near]) {
            return None;
        }
        let text = str::from_utf8(&self.text).ok()?;
        // A cut inside an escape would leave a line that is no JSON.
        let can_cut = |at| serde_json::from_str::<String>(&format!("\"{}\"", &text[..at])).is_ok();
        let mut found = secrets::find_inherited(text).into_iter();
        found.find(|one| {
            one.start < boundary && boundary < one.end && can_cut(one.start) && can_cut(one.end)
        })
    }

    /// Ends each piece where `secret`, which reaches to the end of the last, begins in it.
    fn erase(&mut self, secret: Range<usize>) -> Vec<Erasure> {
        let mut left = secret.len();
        let mut erasures = Vec::new();
        for (length, offset) in self.pieces.drain(..).rev() {
            let erased = length.min(left);
            left -= erased;
            if erased > 0 {
                // The closing quote moves up, and white space fills the rest.
                let bytes = [&b"\""[..], &vec![b' '; erased]].concat();
                erasures.push(Erasure { offset: offset + (length - erased) as u64, bytes });
            }
        }
        erasures
    }

    /// Notes the piece that `text` now ends in, and forgets those that no secret could reach back to.
    fn add_piece(&mut self, length: usize, offset: u64) {
        if length > 0 {
            self.pieces.push_back((length, offset));
        }
        let reach = secrets::inherited_values().max_pattern_len();
        let mut forgotten = 0;
        while let Some((first, _)) = self.pieces.front()
            && self.text.len() - forgotten - first > reach
        {
            forgotten += first;
            self.pieces.pop_front();
        }
        self.text.drain(..forgotten);
    }
}
