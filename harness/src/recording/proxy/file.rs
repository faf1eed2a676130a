//! A recording on disk. Trouble with the disk ends the recording, never the session.

use std::fs::File;
use std::io::{ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use codex_projection::{Body, Frame, Header, Record, Side, recording::Encoder};

use super::Sink;
use super::deltas::{DeltaWatch, Erasure};
use crate::codex::mask_inherited;
use crate::platform::files::PRIVATE;
use crate::platform::{files, os, terminal};

/// The header's line is padded to this length, to leave room for the codex version.
const HEADER_BYTES: usize = 160;

/// The `initialize` result is among a session's first frames, if it has one.
const FRAMES_SEARCHED: u32 = 100;

/// How much waits in memory for the server's first frame.
const MOST_WITHHELD: usize = 1 << 20;

/// Writes records to a file that only its owner can read, without the secrets that we have inherited.
pub struct FileSink {
    path: PathBuf,
    /// None after a failed write: a record after a hole would mislead.
    file: Option<File>,
    encoder: Encoder,
    buffer: Vec<u8>,
    /// How many bytes are in the file, before those of the buffer.
    written: u64,
    deltas: Option<DeltaWatch>,
    header: Header,
    frames_seen: u32,
    /// The file holds an earlier recording, which stays until the server shows that it works.
    holds_old: bool,
}

impl FileSink {
    /// Creates the file and writes its header. Only `force` replaces a file that holds anything.
    pub fn create(path: &Path, header: Header, force: bool) -> Result<Self> {
        let cannot = || format!("cannot create {}", path.display());
        files::make_private_parent(path).with_context(cannot)?;
        let options = os::writing(PRIVATE).create(true).clone();
        let Some(file) = os::open_alone(options, path).with_context(cannot)? else {
            bail!("another recorder is writing to {}", path.display());
        };
        if file.metadata().with_context(cannot)?.is_file() {
            files::refuse_to_overwrite(path, force)?;
            os::set_mode(path, PRIVATE).with_context(cannot)?;
        }
        let buffer = padded(&header);
        let holds_old = files::is_occupied(path);
        let file = Some(file);
        let mut sink = Self {
            path: path.into(),
            file,
            encoder: Encoder::default(),
            buffer,
            written: 0,
            deltas: DeltaWatch::new(),
            header,
            frames_seen: 0,
            holds_old,
        };
        sink.flush();
        Ok(sink)
    }

    /// Creates the first `session-N.jsonl` that `folder` lacks, whoever else is doing the same.
    pub fn create_in(folder: &Path, header: Header) -> Result<Self> {
        let cannot = || format!("cannot create a recording in {}", folder.display());
        files::make_private_folder(folder).with_context(cannot)?;
        let mut number = 1;
        loop {
            let path = folder.join(format!("session-{number}.jsonl"));
            match os::writing(PRIVATE).create_new(true).open(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                created => {
                    drop(created.with_context(cannot)?);
                    return Self::create(&path, header, false);
                }
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn replace_old_once_server_works(&mut self, record: &Record<'_>) {
        match record.body {
            Body::Frame { from: Side::Server, .. } | Body::Exit { code: Some(0), .. } => {}
            Body::Exit { .. } => {
                let path = self.path.display();
                return terminal::note(format!(
                    "codex-conform: the server failed before its first frame, so {path} stays as it was"
                ));
            }
            _ if self.buffer.len() < MOST_WITHHELD => return,
            _ => {}
        }
        self.holds_old = false;
        self.attempt(|file, _| file.set_len(0));
        self.flush();
    }

    fn attempt(&mut self, change: impl FnOnce(&File, &[u8]) -> std::io::Result<()>) {
        if let Some(Err(error)) = self.file.as_ref().map(|file| change(file, &self.buffer)) {
            let path = self.path.display();
            terminal::note(format!(
                "codex-conform: cannot write {path}: {error}. The recording ends here; the session goes on."
            ));
            self.file = None;
        }
    }

    fn learn_version(&mut self, bytes: &[u8]) {
        self.frames_seen += 1;
        self.header.codex = Frame::parse(bytes).ok().and_then(|frame| frame.codex_version());
        let line = padded(&self.header);
        if self.header.codex.is_some() && line.len() == HEADER_BYTES {
            self.overwrite(0, &line);
        }
    }

    fn erase(&mut self, Erasure { offset, bytes }: Erasure) {
        match offset.checked_sub(self.written) {
            Some(at) => self.buffer[at as usize..][..bytes.len()].copy_from_slice(&bytes),
            None => self.overwrite(offset, &bytes),
        }
    }

    /// A pipe cannot be rewritten, and stays as it is.
    fn overwrite(&self, offset: u64, bytes: &[u8]) {
        let Some(mut file) = self.file.as_ref() else { return };
        if file.seek(SeekFrom::Start(offset)).is_ok() {
            let _ = file.write_all(bytes);
            let _ = file.seek(SeekFrom::End(0));
        }
    }
}

impl Sink for FileSink {
    fn push(&mut self, mut record: Record<'_>) {
        if self.file.is_none() {
            return;
        }
        if self.holds_old {
            self.replace_old_once_server_works(&record);
        }
        if let (Some((Side::Server, bytes)), None) = (record.frame(), &self.header.codex)
            && self.frames_seen < FRAMES_SEARCHED
        {
            self.learn_version(bytes);
        }
        mask_inherited::record(&mut record);
        let start = self.buffer.len();
        self.encoder.encode(&record, &mut self.buffer);
        if let Some(deltas) = &mut self.deltas {
            for erasure in deltas.follow(&mut self.buffer, start, self.written) {
                self.erase(erasure);
            }
        }
    }

    fn flush(&mut self) {
        if self.holds_old {
            return;
        }
        self.attempt(|mut file, bytes| file.write_all(bytes));
        self.written += self.buffer.len() as u64;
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
