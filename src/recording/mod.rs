//! The recording format: a header, then one record a line. `docs/recording.md` describes it.

mod decode;
mod encode;
pub mod mask;
pub mod rewrite;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use decode::{CutLine, Decoder, Entry, MAX_LINE_BYTES, Problem, ReadError};
pub use encode::Encoder;

use crate::Side;

/// The format version that this release writes, and the newest that it reads.
const FORMAT_VERSION: u32 = 1;

/// The client that a connection belongs to when nothing names another.
pub const DEFAULT_CLIENT: &str = "main";

const FORMAT_NAME: &str = "codex-conform";

/// A whole recording in memory. [`Decoder`] reads one of any length.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    /// The first line.
    pub header: Header,
    /// The other lines, in the order things happened.
    pub records: Vec<Record<'static>>,
}

impl Recording {
    /// Reads a recording, and says if its last line was cut short.
    pub fn parse(bytes: &[u8]) -> Result<(Self, Option<CutLine>), ReadError> {
        let mut recording = Self { header: Header::new(""), records: Vec::new() };
        let mut keep = |entry: Entry<'_>| match entry {
            Entry::Header(header) => recording.header = header,
            Entry::Record { record, .. } => recording.records.push(record.into_owned()),
        };
        let mut decoder = Decoder::new();
        decoder.feed(bytes, &mut keep)?;
        let cut = decoder.finish(&mut keep)?;
        Ok((recording, cut))
    }

    /// The recording as a file holds it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut bytes, mut encoder) = (Vec::new(), Encoder::default());
        self.header.encode(&mut bytes);
        for record in &self.records {
            encoder.encode(record, &mut bytes);
        }
        bytes
    }
}

/// The first line of a recording.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Header {
    /// The version of codex, if the session got far enough to say.
    pub codex: Option<String>,
    /// What made the recording, such as `record`, `import` or `scenario`.
    #[serde(default)]
    pub origin: String,
    /// The Unix time at which `t` is 0. Absent if the records carry no times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at_ms: Option<i64>,
    /// The hash of the script and steps of the scenario that was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scenario_hash: Option<String>,
}

impl Header {
    /// A header with nothing but its origin.
    pub fn new(origin: &str) -> Self {
        Self { codex: None, origin: origin.into(), started_at_ms: None, scenario_hash: None }
    }
}

/// One thing that happened.
#[derive(Clone, Debug, PartialEq)]
pub struct Record<'a> {
    /// Microseconds since the recording began.
    pub t: u64,
    /// The server process, from 1; 0 if the record is about none.
    pub proc: u32,
    /// The connection, from 1 and unique in the recording; 0 if the record is about none.
    pub conn: u32,
    /// What happened.
    pub body: Body<'a>,
}

/// The kinds of record.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Body<'a> {
    /// A line of stdio or a WebSocket message, whether or not it is a valid frame.
    Frame {
        /// The sender.
        from: Side,
        /// The bytes, without the 0x0A that ended them.
        bytes: Cow<'a, [u8]>,
    },
    /// A frame that was forwarded but was too long to record, or what an imported log lacks.
    Gap {
        /// The sender.
        from: Side,
        /// Its length in bytes, or 0 for a gap of a log.
        length: u64,
    },
    /// The server process started.
    Start,
    /// The server process ended.
    Exit {
        /// Its exit code, unless a signal ended it.
        code: Option<i32>,
        /// The signal that ended it.
        signal: Option<i32>,
    },
    /// A connection opened.
    Open {
        /// The client that it belongs to.
        client: String,
    },
    /// The client closed the server's stdin. The server may still write.
    Eof,
    /// A connection closed. That says nothing of the server.
    Close,
    /// A line of the server's stderr.
    Stderr(Cow<'a, [u8]>),
    /// A note that a scenario left. It is never state.
    Mark(Value),
    /// A kind of record that a later release added, as the whole line.
    Unknown(String),
}

impl<'a> Record<'a> {
    /// The sender and the bytes, if this is a frame.
    pub fn frame(&self) -> Option<(Side, &[u8])> {
        match &self.body {
            Body::Frame { from, bytes } => Some((*from, bytes)),
            _ => None,
        }
    }

    /// The frame as a JSON tree, if this is a frame and is JSON.
    pub fn json(&self) -> Option<Value> {
        serde_json::from_slice(self.frame()?.1).ok()
    }

    /// Another record at the same time, on the same process and connection.
    pub fn beside<'b>(&self, body: Body<'b>) -> Record<'b> {
        Record { t: self.t, proc: self.proc, conn: self.conn, body }
    }

    /// Copies what is borrowed.
    pub fn into_owned(self) -> Record<'static> {
        let body = match self.body {
            Body::Frame { from, bytes } => Body::frame(from, bytes.into_owned()),
            Body::Stderr(bytes) => Body::Stderr(bytes.into_owned().into()),
            Body::Gap { from, length } => Body::Gap { from, length },
            Body::Start => Body::Start,
            Body::Exit { code, signal } => Body::Exit { code, signal },
            Body::Open { client } => Body::Open { client },
            Body::Eof => Body::Eof,
            Body::Close => Body::Close,
            Body::Mark(mark) => Body::Mark(mark),
            Body::Unknown(line) => Body::Unknown(line),
        };
        Record { t: self.t, proc: self.proc, conn: self.conn, body }
    }
}

impl Body<'static> {
    /// A frame that owns its bytes.
    pub fn frame(from: Side, bytes: impl Into<Vec<u8>>) -> Self {
        Self::Frame { from, bytes: Cow::Owned(bytes.into()) }
    }
}
