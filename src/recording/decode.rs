//! Reads a recording from chunks of bytes.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{Body, DEFAULT_CLIENT, FORMAT_NAME, FORMAT_VERSION, Header, Record};
use crate::{
    Side,
    wire::{Line, LineSplitter, MAX_FRAME_BYTES, likeness::Likeness, tolerant::present},
};

/// The longest line that is read: room for the longest frame in base64.
pub const MAX_LINE_BYTES: usize = MAX_FRAME_BYTES * 3 / 2;

/// One line of a recording.
#[derive(Debug)]
pub enum Entry<'a> {
    /// Comes first, once.
    Header(Header),
    /// Any later line.
    Record {
        /// Its line number, from 1.
        line: u64,
        /// What it says.
        record: Record<'a>,
    },
}

/// The last line stops in the middle, as it does when the recorder is killed during a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {0}: the last line is cut short, and was left out")]
pub struct CutLine(pub u64);

/// Why a recording cannot be read, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct ReadError {
    /// The line number, from 1.
    pub line: u64,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// There is no line at all.
    #[error("the recording is empty")]
    Empty,
    /// The first line is not this format's header.
    #[error("not a codex-conform recording: it does not start with a header")]
    NoHeader,
    /// A later release wrote the file.
    #[error("format version {0} is newer than this release reads ({FORMAT_VERSION}); upgrade")]
    NewerFormat(u64),
    /// The line is longer than [`MAX_LINE_BYTES`].
    #[error("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20)]
    TooLong,
    /// The line stops in the middle, and is not the last.
    #[error("the line is cut short, and more lines follow it")]
    Cut,
    /// The line is not a record.
    #[error("not a record: {0}")]
    Invalid(String),
}

/// A streaming reader. It takes a BOM, CRLF and blank lines as if they were not there.
#[derive(Debug)]
pub struct Decoder {
    splitter: LineSplitter,
    lines: Lines,
}

impl Default for Decoder {
    fn default() -> Self {
        Self::new()
    }
}

impl Decoder {
    /// A decoder at the start of a recording.
    pub fn new() -> Self {
        Self { splitter: LineSplitter::new(MAX_LINE_BYTES), lines: Lines::default() }
    }

    /// Calls `each` for every line that `chunk` completes.
    pub fn feed(&mut self, chunk: &[u8], mut each: impl FnMut(Entry<'_>)) -> Result<(), ReadError> {
        self.splitter.feed(chunk, |line| self.lines.take(line, &mut each));
        if self.splitter.overflowing() {
            self.splitter.finish(|line| self.lines.take(line, &mut each));
        }
        self.lines.error.clone().map_or(Ok(()), Err)
    }

    /// Ends the input, and says if the last line was cut short.
    pub fn finish(mut self, mut each: impl FnMut(Entry<'_>)) -> Result<Option<CutLine>, ReadError> {
        self.splitter.finish(|line| self.lines.take(line, &mut each));
        match self.lines.error {
            Some(error) => Err(error),
            None if !self.lines.has_header => Err(ReadError { line: 1, problem: Problem::Empty }),
            None => Ok(self.lines.cut),
        }
    }
}

#[derive(Debug, Default)]
struct Lines {
    number: u64,
    has_header: bool,
    cut: Option<CutLine>,
    error: Option<ReadError>,
    last_delta: Likeness,
}

impl Lines {
    fn take(&mut self, line: Line<'_>, each: &mut impl FnMut(Entry<'_>)) {
        self.number += 1;
        if self.error.is_some() {
            return;
        }
        let line = match line {
            Line::Whole(line) => line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line).trim_ascii(),
            Line::Oversized(_) => return self.fail(self.number, Problem::TooLong),
        };
        if line.is_empty() {
            return;
        }
        if let Some(CutLine(number)) = self.cut {
            return self.fail(number, Problem::Cut);
        }
        let entry = if std::mem::replace(&mut self.has_header, true) {
            self.record(line).map(|record| Entry::Record { line: self.number, record })
        } else {
            header(line).map(Entry::Header)
        };
        match entry {
            Ok(entry) => each(entry),
            Err(Problem::Cut) => self.cut = Some(CutLine(self.number)),
            Err(problem) => self.fail(self.number, problem),
        }
    }

    fn record<'a>(&mut self, line: &'a [u8]) -> Result<Record<'a>, Problem> {
        let plain = as_written(line).filter(|record| {
            record.frame().is_some_and(|(_, frame)| self.last_delta.text_of(frame).is_some())
        });
        plain.map(Ok).unwrap_or_else(|| {
            let read = record(line)?;
            // Only one that is borrowed was a `frame`, and so is JSON.
            if let Body::Frame { bytes: Cow::Borrowed(frame), .. } = read.body {
                self.last_delta.learn(frame);
            }
            Ok(read)
        })
    }

    fn fail(&mut self, line: u64, problem: Problem) {
        self.error = Some(ReadError { line, problem });
    }
}

/// The record of a line that is laid out as we write a frame of the server's, provided that is JSON.
fn as_written(line: &[u8]) -> Option<Record<'_>> {
    fn number<'a>(text: &'a [u8], key: &[u8]) -> Option<(u64, &'a [u8])> {
        let text = text.strip_prefix(key)?;
        let (digits, rest) = text.split_at(text.iter().position(|byte| !byte.is_ascii_digit())?);
        let add = |sum: u64, digit: &u8| sum * 10 + u64::from(digit - b'0');
        (matches!(digits, [_] | [b'1'..=b'9', ..]) && digits.len() < 19)
            .then(|| (digits.iter().fold(0, add), rest))
    }
    let (t, rest) = number(line, br#"{"t":"#)?;
    let (proc, rest) = number(rest, br#","proc":"#)?;
    let (conn, rest) = number(rest, br#","conn":"#)?;
    let frame = rest.strip_prefix(br#","from":"server","frame":"#)?.strip_suffix(b"}")?;
    let body = Body::Frame { from: Side::Server, bytes: frame.into() };
    Some(Record { t, proc: proc.try_into().ok()?, conn: conn.try_into().ok()?, body })
}

fn header(line: &[u8]) -> Result<Header, Problem> {
    let header: Value = serde_json::from_slice(line).map_err(|_| Problem::NoHeader)?;
    match header["version"].as_u64().filter(|_| header["format"] == FORMAT_NAME) {
        None => Err(Problem::NoHeader),
        Some(version) if version > FORMAT_VERSION.into() => Err(Problem::NewerFormat(version)),
        Some(_) => Header::deserialize(header).map_err(|error| Problem::Invalid(error.to_string())),
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Fields<'a> {
    #[serde(default)]
    t: u64,
    #[serde(default)]
    proc: u32,
    #[serde(default)]
    conn: u32,
    event: Option<String>,
    from: Option<Side>,
    #[serde(default, borrow, deserialize_with = "present")]
    frame: Option<&'a RawValue>,
    before: Option<String>,
    after: Option<String>,
    text: Option<String>,
    base64: Option<String>,
    length: Option<u64>,
    code: Option<i32>,
    signal: Option<i32>,
    client: Option<String>,
    #[serde(default)]
    mark: Value,
}

fn record(line: &[u8]) -> Result<Record<'_>, Problem> {
    let line = str::from_utf8(line).map_err(|error| match error.error_len() {
        None => Problem::Cut,
        Some(_) => Problem::Invalid(format!("not UTF-8 at byte {}", error.valid_up_to() + 1)),
    })?;
    let mut fields: Fields<'_> = serde_json::from_str(line).map_err(|error| {
        // The parser calls a line that stops after `-`, `.` or `e` an invalid number.
        let stops_in_number = error.is_syntax() && line.ends_with(['-', '+', '.', 'e', 'E']);
        if error.is_eof() || (stops_in_number && error.column() == line.len()) {
            return Problem::Cut;
        }
        Problem::Invalid(error.to_string().replace(" at line 1 column ", " at column "))
    })?;
    let sender = fields.from;
    let from = || sender.ok_or_else(|| Problem::Invalid("it has no `from`".into()));
    let body = match fields.event.take().as_deref() {
        None => Body::Frame { from: from()?, bytes: fields.bytes()? },
        Some("gap") => Body::Gap { from: from()?, length: fields.length.unwrap_or(0) },
        Some("start") => Body::Start,
        Some("exit") => Body::Exit { code: fields.code, signal: fields.signal },
        Some("open") => Body::Open { client: fields.client.unwrap_or(DEFAULT_CLIENT.into()) },
        Some("eof") => Body::Eof,
        Some("close") => Body::Close,
        Some("stderr") => Body::Stderr(fields.bytes()?),
        Some("mark") => Body::Mark(fields.mark),
        Some(_) => Body::Unknown(line.into()),
    };
    Ok(Record { t: fields.t, proc: fields.proc, conn: fields.conn, body })
}

impl<'a> Fields<'a> {
    fn bytes(&mut self) -> Result<Cow<'a, [u8]>, Problem> {
        if let Some(frame) = self.frame {
            return Ok(match (self.before.as_deref(), self.after.as_deref()) {
                (None, None) => frame.get().as_bytes().into(),
                (before, after) => [before.unwrap_or(""), frame.get(), after.unwrap_or("")]
                    .concat()
                    .into_bytes()
                    .into(),
            });
        }
        match (self.text.take(), &self.base64) {
            (Some(text), _) => Ok(text.into_bytes().into()),
            (None, Some(encoded)) => match BASE64_STANDARD.decode(encoded) {
                Ok(bytes) => Ok(bytes.into()),
                Err(error) => Err(Problem::Invalid(format!("bad `base64`: {error}"))),
            },
            (None, None) => Err(Problem::Invalid("it has no `frame`, `text` or `base64`".into())),
        }
    }
}
