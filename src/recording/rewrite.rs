//! The one way to change what a record says. Masking, corpus clean-up and derived scenarios are
//! all built on it.
//!
//! It works on the tokens of the text, so it leaves every other byte as it was, and still finds a
//! value in a frame that is cut short or is not JSON.

use std::borrow::Cow;

use serde_json::Value;

use super::{Body, Record};

/// A string or a number in a frame.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Token<'a> {
    /// The keys of the objects around it, outermost first. Arrays add nothing.
    pub path: &'a [Cow<'a, str>],
    /// What kind of token it is.
    pub kind: Kind,
    /// A string's content, or a number's digits.
    pub text: &'a str,
}

impl Token<'_> {
    /// The key that this is the value of, or an element of the value of.
    pub fn key(&self) -> &str {
        self.path.last().map_or("", |key| key)
    }
}

/// The kinds of token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An object's key.
    Key,
    /// A string value.
    String,
    /// A number.
    Number,
    /// A whole line of stderr, or the whole of a frame that is not JSON.
    Prose,
}

impl Record<'_> {
    /// Offers every token of a frame, a line of stderr or a mark to `replace`, which returns the
    /// new text for those that it wants changed.
    pub fn rewrite(&mut self, mut replace: impl FnMut(Token<'_>) -> Option<String>) {
        match &mut self.body {
            Body::Frame { bytes, .. } | Body::Stderr(bytes) => {
                if let Some(new) = tokens(bytes, &mut replace) {
                    *bytes = new.into();
                }
                if serde_json::from_slice::<serde::de::IgnoredAny>(bytes).is_err() {
                    *bytes = prose(bytes, &mut replace).into();
                }
            }
            Body::Mark(mark) => {
                let new = tokens(mark.to_string().as_bytes(), &mut replace);
                if let Some(new) = new.and_then(|new| serde_json::from_slice(&new).ok()) {
                    *mark = new;
                }
            }
            _ => {}
        }
    }

    /// Changes the structure of a frame that is JSON. If `edit` changes nothing, the bytes stay.
    pub fn edit(&mut self, edit: impl FnOnce(&mut Value)) {
        let (Some(old), Body::Frame { bytes, .. }) = (self.json(), &mut self.body) else { return };
        let mut new = old.clone();
        edit(&mut new);
        if new != old {
            *bytes = new.to_string().into_bytes().into();
        }
    }
}

fn prose(bytes: &[u8], replace: &mut impl FnMut(Token<'_>) -> Option<String>) -> Vec<u8> {
    let mut out = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        let new = replace(Token { path: &[], kind: Kind::Prose, text: chunk.valid() });
        out.extend_from_slice(new.as_deref().unwrap_or(chunk.valid()).as_bytes());
        out.extend_from_slice(chunk.invalid());
    }
    out
}

fn tokens(bytes: &[u8], replace: &mut impl FnMut(Token<'_>) -> Option<String>) -> Option<Vec<u8>> {
    let mut out: Option<Vec<u8>> = None;
    let mut path: Vec<Cow<'_, str>> = Vec::new();
    let (mut at, mut copied) = (0, 0);
    while let Some(&byte) = bytes.get(at) {
        let (end, kind) = match byte {
            b'"' => {
                let end = string_end(bytes, at);
                let is_key = bytes[end..].trim_ascii_start().starts_with(b":");
                (end, if is_key { Kind::Key } else { Kind::String })
            }
            b'-' | b'0'..=b'9' => {
                let digits = bytes[at..].iter().take_while(|b| b"0123456789+-.eE".contains(b));
                (at + digits.count(), Kind::Number)
            }
            _ => {
                match byte {
                    b'{' => path.push(Cow::Borrowed("")),
                    b'}' => drop(path.pop()),
                    _ => {}
                }
                at += 1;
                continue;
            }
        };
        let text = decode(&bytes[at..end]);
        if kind == Kind::Key {
            path.pop();
        }
        if let Some(new) = replace(Token { path: &path, kind, text: &text }) {
            let new = if kind == Kind::Number { new } else { Value::from(new).to_string() };
            let out = out.get_or_insert_default();
            out.extend_from_slice(&bytes[copied..at]);
            out.extend_from_slice(new.as_bytes());
            copied = end;
        }
        if kind == Kind::Key {
            path.push(text);
        }
        at = end;
    }
    out.map(|out| [&out, &bytes[copied..]].concat())
}

/// The index after the string that opens at `start`, or the end of the bytes if it never closes.
fn string_end(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(step) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes[at + step] == b'"' {
            return at + step + 1;
        }
        at += step + 2;
    }
    bytes.len()
}

fn decode(token: &[u8]) -> Cow<'_, str> {
    if token.contains(&b'\\')
        && let Ok(text) = serde_json::from_slice(token)
    {
        return Cow::Owned(text);
    }
    let token = token.strip_prefix(b"\"").unwrap_or(token);
    String::from_utf8_lossy(token.strip_suffix(b"\"").unwrap_or(token))
}
