//! Reads a recording from a file. One thread decodes its lines while the caller takes the records.

use std::io::BufRead;
use std::{ops::Range, path::Path, sync::mpsc, thread};

use anyhow::{Context, Result, anyhow};
use codex_projection::recording::{CutLine, Decoder, Entry, Problem, ReadError};
use codex_projection::{Body, Header, Record, Recording};

use crate::platform::{files, terminal};

/// Streams a recording, and stops at the first error of `each`. A cut last line is a warning.
pub fn stream(path: &Path, mut each: impl FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
    let (sender, batches) = mpsc::sync_channel(2);
    let owned = path.to_owned();
    // Not scoped: after an error here, it may be waiting for standard input.
    let decoder = thread::spawn(move || decode(&owned, &sender));
    for Chunk { entries, frames } in batches {
        for (mut entry, range) in entries {
            if let Entry::Record {
                record: Record { body: Body::Frame { bytes, .. }, .. }, ..
            } = &mut entry
            {
                *bytes = frames[range].into();
            }
            each(entry)?;
        }
    }
    if let Some(cut) = decoder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))? {
        terminal::note(format!("warning: {}: {cut}", path.display()));
    }
    Ok(())
}

/// A whole recording, and the line number of each record.
pub type Numbered = (Recording, Vec<u64>);

pub fn load(path: &Path) -> Result<Numbered> {
    let mut header = Header::new("");
    let mut records = Vec::new();
    let mut lines = Vec::new();
    stream(path, |entry| {
        match entry {
            Entry::Header(read) => header = read,
            Entry::Record { line, record } => {
                records.push(record.into_owned());
                lines.push(line);
            }
        }
        Ok(())
    })?;
    Ok((Recording { header, records }, lines))
}

/// The entries of one read. The bytes of their frames share a buffer, which saves an allocation each.
#[derive(Default)]
struct Chunk {
    entries: Vec<(Entry<'static>, Range<usize>)>,
    frames: Vec<u8>,
}

impl Chunk {
    fn push(&mut self, entry: Entry<'_>) {
        let start = self.frames.len();
        let entry = match entry {
            Entry::Header(header) => Entry::Header(header),
            Entry::Record { line, mut record } => {
                if let Body::Frame { bytes, .. } = &mut record.body {
                    self.frames.extend_from_slice(&std::mem::take(bytes));
                }
                Entry::Record { line, record: record.into_owned() }
            }
        };
        self.entries.push((entry, start..self.frames.len()));
    }
}

fn decode(path: &Path, sender: &mpsc::SyncSender<Chunk>) -> Result<Option<CutLine>> {
    let place = |error: ReadError| {
        let hint = match error.problem {
            Problem::NoHeader => {
                "; if it is another tool's log, `codex-conform import` converts it"
            }
            _ => "",
        };
        anyhow!("{}: {error}{hint}", path.display())
    };
    let mut decoder = Decoder::new();
    let mut last = Chunk::default();
    let mut input = files::open(path)?;
    let cannot = || format!("cannot read {}", path.display());
    while let chunk @ [_, ..] = input.fill_buf().with_context(cannot)? {
        let length = chunk.len();
        let mut batch =
            Chunk { entries: Vec::with_capacity(length / 200), frames: Vec::with_capacity(length) };
        decoder.feed(chunk, |entry| batch.push(entry)).map_err(place)?;
        sender.send(batch)?;
        input.consume(length);
    }
    let cut = decoder.finish(|entry| last.push(entry)).map_err(place)?;
    sender.send(last)?;
    Ok(cut)
}
