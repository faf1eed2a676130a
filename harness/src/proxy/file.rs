//! A recording on disk. Trouble with the disk ends the recording, never the session.

use std::fs::File;
use std::io::{ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use codex_projection::{Frame, Header, Record, Side};

use super::Sink;
use crate::platform::files::PRIVATE;
use crate::platform::{files, os, terminal};

/// The header's line is padded to this length, to leave room for the codex version.
const HEADER_BYTES: usize = 160;

/// The `initialize` result is among a session's first frames, if it has one.
const FRAMES_SEARCHED: u32 = 100;

/// Writes records to a file that only its owner can read.
pub struct FileSink {
    path: PathBuf,
    /// None after a failed write: a record after a hole would mislead.
    file: Option<File>,
    buffer: Vec<u8>,
    header: Header,
    frames_seen: u32,
}

impl FileSink {
    /// Creates the file and writes its header. Only `force` replaces a file that holds anything.
    pub fn create(path: &Path, header: Header, force: bool) -> Result<Self> {
        let cannot = || format!("cannot create {}", path.display());
        let file = os::writing(PRIVATE).create(true).open(path).with_context(cannot)?;
        if file.metadata().with_context(cannot)?.is_file() {
            if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
                bail!("another recorder is writing to {}", path.display());
            }
            files::refuse_to_overwrite(path, force)?;
            os::set_mode(path, PRIVATE).and_then(|()| file.set_len(0)).with_context(cannot)?;
        }
        let buffer = padded(&header);
        let mut sink = Self { path: path.into(), file: Some(file), buffer, header, frames_seen: 0 };
        sink.flush();
        Ok(sink)
    }

    /// Creates the first `session-N.jsonl` that `folder` lacks, whoever else is doing the same.
    pub fn create_in(folder: &Path, header: Header) -> Result<Self> {
        let cannot = || format!("cannot create a recording in {}", folder.display());
        std::fs::create_dir_all(folder).with_context(cannot)?;
        let mut number = 1;
        loop {
            let path = folder.join(format!("session-{number}.jsonl"));
            match os::writing(PRIVATE).create_new(true).open(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                created => {
                    return created
                        .with_context(cannot)
                        .and_then(|_| Self::create(&path, header, false));
                }
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn learn_version(&mut self, bytes: &[u8]) {
        self.frames_seen += 1;
        self.header.codex = Frame::parse(bytes).ok().and_then(|frame| frame.codex_version());
        let line = padded(&self.header);
        if let (Some(mut file), Some(_), HEADER_BYTES) =
            (self.file.as_ref(), &self.header.codex, line.len())
        {
            // A pipe cannot be rewritten. The version is still in the frame.
            let _ =
                file.rewind().and_then(|()| file.write_all(&line)).and(file.seek(SeekFrom::End(0)));
        }
    }
}

impl Sink for FileSink {
    fn push(&mut self, record: Record<'_>) {
        if self.file.is_none() {
            return;
        }
        if let (Some((Side::Server, bytes)), None) = (record.frame(), &self.header.codex)
            && self.frames_seen < FRAMES_SEARCHED
        {
            self.learn_version(bytes);
        }
        record.encode(&mut self.buffer);
    }

    fn flush(&mut self) {
        if let Some(Err(error)) = self.file.as_mut().map(|file| file.write_all(&self.buffer)) {
            let path = self.path.display();
            terminal::note(format!(
                "codex-conform: cannot write {path}: {error}. The recording ends here; the session goes on."
            ));
            self.file = None;
        }
        self.buffer.clear();
        self.buffer.shrink_to(1 << 20);
    }
}

fn padded(header: &Header) -> Vec<u8> {
    let mut line = Vec::new();
    header.encode(&mut line);
    line.pop();
    line.resize(line.len().max(HEADER_BYTES - 1), b' ');
    line.push(b'\n');
    line
}
