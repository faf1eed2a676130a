//! An object that comes in several strings: docker cuts long lines, and tools log each chunk that they read.

use super::context::Context;

/// The pieces so far.
pub(super) struct Unfinished {
    pub bytes: Vec<u8>,
    /// That of the first, and the lines of all.
    pub context: Context,
    /// How many entries the log had before it.
    pub place: usize,
    open: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Unfinished {
    pub fn new(start: &[u8], context: Context, place: usize) -> Self {
        let mut new = Self {
            bytes: Vec::new(),
            context,
            place,
            open: 0,
            is_in_string: false,
            is_escaped: false,
        };
        new.add(start);
        new
    }

    /// Says whether the object ends in this piece. Parsing it all again would cost its square.
    pub fn add(&mut self, piece: &[u8]) -> bool {
        self.bytes.extend_from_slice(piece);
        piece.iter().any(|byte| {
            match (byte, self.is_in_string, std::mem::take(&mut self.is_escaped)) {
                // No string has a line break, so the object is broken there.
                (b'\n', true, _) => return true,
                (.., true) => {}
                (b'\\', true, _) => self.is_escaped = true,
                (b'"', ..) => self.is_in_string = !self.is_in_string,
                (b'{', false, _) => self.open += 1,
                (b'}', false, _) => self.open = self.open.saturating_sub(1),
                _ => {}
            }
            self.open == 0
        })
    }
}
