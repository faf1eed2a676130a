//! A log's text as one piece, so that an object can span lines.

use std::{io::Read, path::Path, sync::LazyLock};

use anyhow::{Context, Result};
use codex_projection::recording::MAX_LINE_BYTES;
use regex::bytes::Regex;

use crate::protocol::lines;

/// It has no blank line, no white space at a line's end, and no colour code.
#[derive(Default)]
pub(super) struct LogText {
    pub bytes: Vec<u8>,
    /// Where each line starts, and its number in the file.
    starts: Vec<(usize, u64)>,
}

impl LogText {
    pub fn read(mut input: impl Read, path: &Path) -> Result<Self> {
        // A frame has these only as `\u001b`, so none is changed.
        static COLOUR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)^\xEF\xBB\xBF|\x1b\[[0-?]*[ -/]*[@-~]").expect("the pattern is valid")
        });
        let mut text = Self::default();
        for (number, line) in (1..).zip(lines::of(MAX_LINE_BYTES, |buffer| input.read(buffer))) {
            let line = line.with_context(|| format!("{}: line {number}", path.display()))?;
            let is_plain = memchr::memchr2(0x1b, 0xef, &line).is_none();
            let line =
                if is_plain { line.into() } else { COLOUR.replace_all(&line, b"").into_owned() };
            if let line @ [_, ..] = line.trim_ascii_end() {
                text.starts.push((text.bytes.len(), number));
                text.bytes.extend_from_slice(line);
                text.bytes.push(b'\n');
            }
        }
        Ok(text)
    }

    /// The line on which `part` starts, if it is a part of this text and no copy of one.
    pub fn line_of(&self, part: &[u8]) -> Option<u64> {
        let at = part
            .as_ptr()
            .addr()
            .checked_sub(self.bytes.as_ptr().addr())
            .filter(|at| *at < self.bytes.len())?;
        Some(self.starts[self.starts.partition_point(|(start, _)| *start <= at) - 1].1)
    }

    /// The numbers of the lines that have more than brackets and rules on them.
    pub fn wordy_lines(&self) -> impl Iterator<Item = u64> {
        let lines = self.starts.iter().zip(self.bytes.split(|byte| *byte == b'\n'));
        lines
            .filter(|(_, line)| {
                !line.iter().all(|byte| byte.is_ascii_punctuation() || *byte == b' ')
            })
            .map(|((_, number), _)| *number)
    }
}
