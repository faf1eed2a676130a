//! Masks the secrets that this process has inherited, in what it is about to write.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use codex_projection::recording::mask::{MASK, Masker};
use codex_projection::recording::rewrite::{Kind, Token};
use codex_projection::{Body, Record};
use regex::bytes::Regex;

use super::schema::Schema;
use crate::platform::secrets;
use crate::protocol::base64_member;

/// A shorter secret can be a part of an id, or one of the protocol's numbers, by chance.
const SHORTEST_UNIQUE: usize = 8;

/// Masks them in a record. The protocol's own words stay, even if one is somebody's password.
pub fn record(record: &mut Record<'_>) {
    match &mut record.body {
        Body::Frame { bytes, .. } | Body::Stderr(bytes) if may_hold_one(bytes) => {
            record.rewrite(|token| masked_token(&token));
        }
        Body::Open { client } => {
            if let Some(masked) = masked_text(client) {
                *client = masked;
            }
        }
        _ => {}
    }
}

/// Masks them in a JSON text that holds parts of frames.
pub fn json(bytes: &[u8]) -> Vec<u8> {
    as_record(bytes, record)
}

/// Masks them in a message that may quote a frame or an address, and the credentials of those too.
pub fn message(text: impl AsRef<[u8]>) -> String {
    let masked = as_record(text.as_ref(), |line| {
        Masker::default().mask(line);
        record(line);
    });
    String::from_utf8_lossy(&masked).into()
}

fn as_record(bytes: &[u8], change: impl FnOnce(&mut Record<'_>)) -> Vec<u8> {
    let mut line = Record { t: 0, proc: 0, conn: 0, body: Body::Stderr(bytes.into()) };
    change(&mut line);
    let Body::Stderr(bytes) = line.body else { unreachable!("masking keeps a record's kind") };
    bytes.into_owned()
}

/// Every frame of a session passes here, so this does not parse.
fn may_hold_one(bytes: &[u8]) -> bool {
    static OTHER_SPELLING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\\[u/\\]|Base64""#).expect("the pattern is valid"));
    let values = secrets::inherited_values();
    values.patterns_len() > 0 && (values.is_match(bytes) || OTHER_SPELLING.is_match(bytes))
}

fn masked_token(token: &Token<'_>) -> Option<String> {
    if let Some(bytes) = base64_member::bytes_of(token) {
        let masked = json(&bytes);
        return if masked == bytes { None } else { Some(base64_member::text_of(&masked)) };
    }
    let mut found = secrets::find_inherited(token.text);
    found.retain(|range| !is_the_protocols(token, range));
    if found.is_empty() {
        return None;
    }
    Some(if token.kind == Kind::Number { "0".into() } else { with_masks(token.text, found) })
}

fn masked_text(text: &str) -> Option<String> {
    let found = secrets::find_inherited(text);
    if found.is_empty() { None } else { Some(with_masks(text, found)) }
}

fn with_masks(text: &str, found: Vec<Range<usize>>) -> String {
    let mut masked = text.to_owned();
    for range in found.into_iter().rev() {
        masked.replace_range(range, MASK);
    }
    masked
}

/// Whether the token would have these bytes whatever the environment held.
fn is_the_protocols(token: &Token<'_>, range: &Range<usize>) -> bool {
    /// Each member of the schema, with the values that it lists.
    static MEMBERS: LazyLock<HashMap<String, HashSet<String>>> =
        LazyLock::new(|| Schema::nearest(None).enum_values());
    let key = token.key();
    let is_short = range.len() < SHORTEST_UNIQUE;
    let is_id = key == "id" || key.ends_with("Id") || key.ends_with("Ids");
    match token.kind {
        Kind::Prose => false,
        Kind::Key => MEMBERS.contains_key(token.text),
        Kind::Number => is_short && MEMBERS.contains_key(key),
        Kind::String if is_id => is_short,
        Kind::String if token.path == ["method"] => true,
        Kind::String => MEMBERS.get(key).is_some_and(|words| words.contains(token.text)),
    }
}
