//! A frame that cannot be read: how far it reaches, and whether the log or its sender broke it.

use serde::de::IgnoredAny;

use crate::recording::ellipsis;

/// How far from the first wrong byte a mark can be, and still be its cause.
const NEAR: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Damage {
    /// A mark such as `...` stands for a part of it.
    Marked,
    /// It stops before its end, and nothing says why.
    Cut,
    /// It is no JSON for another reason.
    Other,
}

/// The length of the broken frame that `text` starts with: its first line, and those that go on from it.
pub(super) fn length(text: &[u8]) -> usize {
    let mut lines = text.split(|byte| *byte == b'\n');
    let mut length = lines.next().unwrap_or_default().len();
    for line in lines {
        let own = line.trim_ascii_start();
        let is_indented = own.len() < line.len();
        let goes_on = match own {
            [b'}' | b']', ..] => true,
            [b'"' | b'.' | b'/', ..] | [b'{'] => is_indented,
            _ => is_indented && !own.contains(&b'{') && ellipsis::is_in(own),
        };
        if !goes_on {
            break;
        }
        length += 1 + line.len();
    }
    length
}

impl Damage {
    /// `read` is how many bytes of `frame` could be read, in any dialect.
    pub fn of(frame: &[u8], read: usize) -> Self {
        let read = read.min(frame.len());
        let around = &frame[read.saturating_sub(NEAR)..frame.len().min(read + NEAR)];
        let stops = serde_json::from_slice::<IgnoredAny>(frame).is_err_and(|error| error.is_eof());
        // A cut in the middle can leave all in order but the brackets.
        if ellipsis::is_in(around) || (stops && ellipsis::is_in(frame)) {
            Self::Marked
        } else if stops || read == frame.len() && !frame.ends_with(b"}") {
            Self::Cut
        } else {
            Self::Other
        }
    }
}
