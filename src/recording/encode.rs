//! Writes headers and records as lines.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Serialize, de::IgnoredAny};

use super::{Body, FORMAT_NAME, FORMAT_VERSION, Header, Record};
use crate::wire::{MAX_FRAME_BYTES, likeness::Likeness};

impl Header {
    /// Appends the header's line, with its 0x0A.
    pub fn encode(&self, out: &mut Vec<u8>) {
        #[derive(Serialize)]
        struct Line<'a> {
            format: &'a str,
            version: u32,
            #[serde(flatten)]
            header: &'a Header,
        }
        json(out, &Line { format: FORMAT_NAME, version: FORMAT_VERSION, header: self });
        out.push(b'\n');
    }
}

/// Writes the same lines as [`Record::encode`], and a run of deltas faster.
#[derive(Debug, Default)]
pub struct Encoder {
    last_delta: Likeness,
}

impl Encoder {
    /// Appends the record's line, with its 0x0A.
    pub fn encode(&mut self, record: &Record<'_>, out: &mut Vec<u8>) {
        record.encode_after(&mut self.last_delta, out);
    }
}

impl Record<'_> {
    /// Appends the record's line, with its 0x0A.
    pub fn encode(&self, out: &mut Vec<u8>) {
        self.encode_after(&mut Likeness::default(), out);
    }

    fn encode_after(&self, last_delta: &mut Likeness, out: &mut Vec<u8>) {
        if let Body::Unknown(line) = &self.body {
            out.extend_from_slice(line.as_bytes());
            return out.push(b'\n');
        }
        out.extend_from_slice(b"{\"t\":");
        json(out, &self.t);
        for (name, number) in [("proc", self.proc), ("conn", self.conn)] {
            if number != 0 {
                member(out, name, &number);
            }
        }
        match &self.body {
            Body::Frame { from, bytes } => {
                member(out, "from", from);
                frame(out, bytes, last_delta);
            }
            Body::Gap { from, length } => {
                member(out, "event", "gap");
                member(out, "from", from);
                member(out, "length", length);
            }
            Body::Start => member(out, "event", "start"),
            Body::Exit { code, signal } => {
                member(out, "event", "exit");
                member(out, "code", code);
                member(out, "signal", signal);
            }
            Body::Open { client } => {
                member(out, "event", "open");
                member(out, "client", client);
            }
            Body::Eof => member(out, "event", "eof"),
            Body::Close => member(out, "event", "close"),
            Body::Stderr(bytes) => {
                member(out, "event", "stderr");
                opaque(out, bytes);
            }
            Body::Mark(mark) => {
                member(out, "event", "mark");
                member(out, "mark", mark);
            }
            Body::Unknown(_) => {}
        }
        out.extend_from_slice(b"}\n");
    }
}

/// JSON goes in as it is. The white space around it, such as the CR of a CRLF, goes beside it,
/// because a reader of the line would lose it.
fn frame(out: &mut Vec<u8>, bytes: &[u8], last_delta: &mut Likeness) {
    if last_delta.text_of(bytes).is_some() {
        out.extend_from_slice(b",\"frame\":");
        return out.extend_from_slice(bytes);
    }
    let Ok(text) = str::from_utf8(bytes) else { return opaque(out, bytes) };
    let value = text.trim_ascii();
    let one_line = memchr::memchr2(b'\n', b'\r', value.as_bytes()).is_none();
    let padding = text.len() - value.len();
    if !one_line || padding > 1024 || serde_json::from_str::<IgnoredAny>(value).is_err() {
        return opaque(out, bytes);
    }
    out.extend_from_slice(b",\"frame\":");
    out.extend_from_slice(value.as_bytes());
    last_delta.learn(value.as_bytes());
    let start = text.len() - text.trim_ascii_start().len();
    for (name, space) in [("before", &text[..start]), ("after", &text[start + value.len()..])] {
        if !space.is_empty() {
            member(out, name, space);
        }
    }
}

fn opaque(out: &mut Vec<u8>, bytes: &[u8]) {
    match str::from_utf8(bytes) {
        // Escaping can make text six times as long, and the line must stay readable.
        Ok(text) if text.len() <= MAX_FRAME_BYTES / 6 => member(out, "text", text),
        _ => member(out, "base64", &BASE64_STANDARD.encode(bytes)),
    }
}

fn member(out: &mut Vec<u8>, name: &str, value: &(impl Serialize + ?Sized)) {
    out.extend_from_slice(b",\"");
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"\":");
    json(out, value);
}

fn json(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("plain data serialises, and a Vec takes any write");
}
