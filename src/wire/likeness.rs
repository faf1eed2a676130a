//! Most frames of a session are deltas that differ from the one before only in their text and time.
//! Comparing bytes with that one is several times as fast as parsing them.

use memchr::memmem;
use serde_json::value::RawValue;

const BEFORE_TEXT: &[u8] = br#","delta":"#;

/// Ids are short, so a longer start is of no delta that is worth keeping.
const MAX_HEAD_BYTES: usize = 512;

/// The bytes of the latest delta, up to its text.
#[derive(Debug, Default)]
pub(crate) struct Likeness(Vec<u8>);

impl Likeness {
    /// Remembers a frame that is valid JSON, if it is laid out as codex does a delta. Returns its text.
    pub fn learn<'a>(&mut self, frame: &'a [u8]) -> Option<&'a RawValue> {
        self.0.clear();
        is_delta(frame).then_some(())?;
        let head = memmem::find(&frame[..frame.len().min(MAX_HEAD_BYTES)], BEFORE_TEXT)?
            + BEFORE_TEXT.len();
        text_before_end(&frame[head..]).inspect(|_| self.0.extend_from_slice(&frame[..head]))
    }

    /// The text of a frame that is otherwise like the latest, and so is valid JSON too.
    pub fn text_of<'a>(&self, frame: &'a [u8]) -> Option<&'a RawValue> {
        text_before_end(frame.strip_prefix(&*self.0).filter(|_| !self.0.is_empty())?)
    }
}

/// Whether it starts as codex's deltas do.
pub(crate) fn is_delta(frame: &[u8]) -> bool {
    let method = frame.strip_prefix(br#"{"method":"item/"#);
    method.is_some_and(|rest| {
        memchr::memchr(b'"', rest).is_some_and(|end| rest[..end].ends_with(b"elta"))
    })
}

/// The string, if only the end of the params and the time of the frame follow it.
fn text_before_end(rest: &[u8]) -> Option<&RawValue> {
    let rest = rest.strip_suffix(b"}")?;
    let digits = rest.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let text = match rest.split_at(rest.len() - digits) {
        (before, []) => before.strip_suffix(b"}")?,
        (before, [b'1'..=b'9', ..]) => before.strip_suffix(br#"},"emittedAtMs":"#)?,
        _ => return None,
    };
    let text =
        str::from_utf8(text).ok().filter(|text| text.starts_with('"') && text.ends_with('"'))?;
    serde_json::from_str(text).ok()
}
