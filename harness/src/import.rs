//! Turns another tool's log into a recording.
//!
//! The log has lines of `{"dir":"in"|"out","msg":FRAME}`, where `in` is from the server.

use std::{io::BufRead, path::Path};

use anyhow::{Result, anyhow, ensure};
use codex_projection::{
    Body, Frame, Header, Record, Recording, Side,
    recording::{DEFAULT_CLIENT, MAX_LINE_BYTES, mask::Masker},
    wire::{Line, LineSplitter},
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::files;

const SHAPE: &str = r#"{"dir":"in"|"out","msg":FRAME}"#;

/// A log, as a recording.
#[non_exhaustive]
pub struct Imported {
    /// The recording. It has no times, and its credentials are masked.
    pub recording: Recording,
    /// The number of each line that was left out, and why.
    pub skipped: Vec<(u64, String)>,
}

/// Reads the log at `path`, or standard input for `-`. It fails if no line is a frame.
pub fn import(path: &Path) -> Result<Imported> {
    read(files::open(path)?, path)
}

pub(crate) fn read(log: impl BufRead, path: &Path) -> Result<Imported> {
    let mut importer = Importer::default();
    let mut splitter = LineSplitter::new(MAX_LINE_BYTES);
    files::each_chunk(log, path, |chunk| {
        splitter.feed(chunk, |line| importer.line(line));
        let (line, limit) = (importer.lines + 1, MAX_LINE_BYTES >> 20);
        ensure!(
            !splitter.overflowing(),
            "{}: line {line} is longer than the limit of {limit} MiB",
            path.display()
        );
        Ok(())
    })?;
    splitter.finish(|line| importer.line(line));

    let Importer { records, skipped, codex, .. } = importer;
    if records.is_empty() {
        let first = skipped
            .first()
            .map_or("it is empty".into(), |(line, why)| format!("line {line}: {why}"));
        return Err(anyhow!("{}: no line has the form {SHAPE}; {first}", path.display()));
    }
    let mut header = Header::new("import");
    header.codex = codex;
    Ok(Imported { recording: Recording { header, records }, skipped })
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Entry<'a> {
    dir: Direction,
    #[serde(borrow)]
    msg: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Direction {
    In,
    Out,
}

#[derive(Default)]
struct Importer {
    lines: u64,
    conn: u32,
    codex: Option<String>,
    masker: Masker,
    records: Vec<Record<'static>>,
    skipped: Vec<(u64, String)>,
}

impl Importer {
    fn line(&mut self, line: Line<'_>) {
        self.lines += 1;
        let Line::Whole(line) = line else {
            return self.skipped.push((self.lines, "too long".into()));
        };
        let line = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line);
        match serde_json::from_slice::<Entry<'_>>(line) {
            Ok(Entry { dir: Direction::In, msg }) => self.frame(Side::Server, msg.get().as_bytes()),
            Ok(Entry { dir: Direction::Out, msg }) => {
                self.frame(Side::Client, msg.get().as_bytes())
            }
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(error) => self
                .skipped
                .push((self.lines, error.to_string().replace(" at line 1 column ", " at column "))),
        }
    }

    fn frame(&mut self, from: Side, bytes: &[u8]) {
        let frame = Frame::parse(bytes).ok();
        let shakes_hands =
            from == Side::Client && frame.as_ref().and_then(Frame::method) == Some("initialize");
        // Nothing in a log says whether the server lived, so only the drop is recorded (TURN-4).
        if shakes_hands && self.conn > 0 {
            self.push(Body::Close);
        }
        if self.conn == 0 || shakes_hands {
            self.conn += 1;
            self.push(Body::Open { client: DEFAULT_CLIENT.into() });
        }
        if from == Side::Server && self.codex.is_none() {
            self.codex = frame.and_then(|frame| frame.codex_version());
        }
        self.push(Body::frame(from, bytes));
    }

    fn push(&mut self, body: Body<'static>) {
        let mut record = Record { t: 0, proc: 1, conn: self.conn, body };
        self.masker.mask(&mut record);
        self.records.push(record);
    }
}
