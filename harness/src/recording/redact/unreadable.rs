//! Removes the bytes that cannot be searched, since they could hold anything.

use std::collections::HashSet;
use std::sync::LazyLock;

use codex_projection::{Body, Record};
use regex::Regex;
use serde_json::Value;

use crate::protocol::http;

/// What stands for a record of an unknown kind.
pub(super) const REMOVED_RECORD: &str = r#"{"event":"redacted"}"#;

/// Returns the index of each record that it changed. A frame becomes a gap.
pub(super) fn remove(records: &mut [Record<'_>]) -> Vec<usize> {
    let binary = binary_connections(records);
    let mut changed = Vec::new();
    for (at, record) in records.iter_mut().enumerate() {
        record.body = match &record.body {
            Body::Frame { from, bytes } if binary.contains(&record.conn) && !is_object(bytes) => {
                Body::Gap { from: *from, length: bytes.len() as u64 }
            }
            Body::Stderr(bytes) if as_text(bytes).is_none() => {
                Body::Stderr(format!("[{} unreadable bytes]", bytes.len()).into_bytes().into())
            }
            Body::Unknown(line) if has_encoded_bytes(line) => Body::Unknown(REMOVED_RECORD.into()),
            _ => continue,
        };
        changed.push(at);
    }
    changed
}

/// None unless it is UTF-8 with no control character that a terminal's text would lack.
pub(super) fn as_text(bytes: &[u8]) -> Option<&str> {
    let is_binary = |byte: &u8| *byte < b' ' && !b"\t\n\r\x1b".contains(byte);
    if bytes.iter().any(is_binary) {
        return None;
    }
    str::from_utf8(bytes).ok()
}

/// The connections on which something other than lines was cut into lines, as 0.1.0 did with a
/// WebSocket on stdio. A piece of that can be text by chance, and still be a secret under a mask.
fn binary_connections(records: &[Record<'_>]) -> HashSet<u32> {
    let is_sign = |bytes| as_text(bytes).is_none() || http::start_line(bytes).is_some();
    let signs = records.iter().filter(|one| one.frame().is_some_and(|(_, bytes)| is_sign(bytes)));
    signs.map(|record| record.conn).collect()
}

fn is_object(bytes: &[u8]) -> bool {
    serde_json::from_slice::<Value>(bytes).is_ok_and(|frame| frame.is_object())
}

/// Whether a line that is no known record has bytes in base64, in hex, as numbers or raw.
fn has_encoded_bytes(line: &str) -> bool {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        let member = r#"(?i:base64)"\s*:"#;
        let run = r#""[A-Za-z0-9+/]{24,}={0,2}""#;
        let numbers = r"\[(?:\s*\d{1,3}\s*,){7}";
        let raw = r"\x{FFFD}|[\x00-\x08]|\\u000[0-8]";
        Regex::new(&[member, run, numbers, raw].join("|")).expect("the pattern is valid")
    });
    SIGN.is_match(line)
}
