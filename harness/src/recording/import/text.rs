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
        // Kubernetes cuts a long line, and marks each part but the last with `P`.
        static PART: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)^[0-9]{4}-\S+ std(?:out|err) ([PF]) ").expect("the pattern is valid")
        });
        let mut text = Self::default();
        let mut goes_on = false;
        for (number, line) in (1..).zip(lines::of(MAX_LINE_BYTES, |buffer| input.read(buffer))) {
            let mut line = line.with_context(|| format!("{}: line {number}", path.display()))?;
            if memchr::memchr2(0x1b, 0xef, &line).is_some() {
                line = COLOUR.replace_all(&line, b"").into_owned();
            }
            // In a table of Markdown, a bar in a cell is escaped.
            if line.starts_with(b"|") {
                line = String::from_utf8_lossy(&line).replace(r"\|", "|").into();
            }
            let may_have_date = line.first().is_some_and(u8::is_ascii_digit);
            let part = if may_have_date { PART.captures(&line) } else { None };
            let is_cut = part.as_ref().is_some_and(|part| &part[1] == b"P");
            let end = if is_cut {
                line.iter().rposition(|byte| *byte != b'\r').map_or(0, |at| at + 1)
            } else {
                line.trim_ascii_end().len()
            };
            match part {
                _ if end == 0 => continue,
                Some(part) if goes_on => {
                    text.bytes.pop();
                    text.bytes.extend_from_slice(&line[part[0].len().min(end)..end]);
                }
                _ => {
                    text.starts.push((text.bytes.len(), number));
                    text.bytes.extend_from_slice(&line[..end]);
                }
            }
            text.bytes.push(b'\n');
            goes_on = is_cut;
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
    pub fn lines_with_words(&self) -> impl Iterator<Item = u64> {
        let lines = self.starts.iter().zip(self.bytes.split(|byte| *byte == b'\n'));
        lines
            .filter(|(_, line)| {
                !line.iter().all(|byte| byte.is_ascii_punctuation() || *byte == b' ')
            })
            .map(|((_, number), _)| *number)
    }
}
