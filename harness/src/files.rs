//! Reading recordings from files, and writing files whole.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Write},
    path::Path,
};

use anyhow::{Context, Result};
use codex_projection::recording::{Decoder, Entry, Problem, ReadError};

use crate::{terminal, unix};

/// Opens a file, or standard input for `-`.
pub fn open(path: &Path) -> Result<Box<dyn BufRead>> {
    if path == Path::new("-") {
        return Ok(Box::new(BufReader::with_capacity(1 << 16, io::stdin())));
    }
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    Ok(Box::new(BufReader::with_capacity(1 << 16, file)))
}

/// Hands `input`, which is the file at `path`, to `each` in chunks.
pub fn each_chunk(
    mut input: impl BufRead,
    path: &Path,
    mut each: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    loop {
        let chunk = input.fill_buf().with_context(|| format!("cannot read {}", path.display()))?;
        if chunk.is_empty() {
            return Ok(());
        }
        each(chunk)?;
        let length = chunk.len();
        input.consume(length);
    }
}

/// Streams a recording. A cut last line is a warning.
pub fn read_recording(path: &Path, mut each: impl FnMut(Entry<'_>)) -> Result<()> {
    let place = |error: ReadError| {
        let hint = match error.problem {
            Problem::NoHeader => {
                "; if it is another tool's log, `codex-conform import` converts it"
            }
            _ => "",
        };
        anyhow::anyhow!("{}: {error}{hint}", path.display())
    };
    let mut decoder = Decoder::new();
    each_chunk(open(path)?, path, |chunk| decoder.feed(chunk, &mut each).map_err(place))?;
    if let Some(cut) = decoder.finish(&mut each).map_err(place)? {
        terminal::note(format!("warning: {}: {cut}", path.display()));
    }
    Ok(())
}

/// A file that appears whole at its path, or not at all.
pub struct Draft<'a> {
    path: &'a Path,
    file: io::BufWriter<tempfile::NamedTempFile>,
}

impl<'a> Draft<'a> {
    /// Starts a file beside `path`. A private one is for its owner alone.
    pub fn new(path: &'a Path, private: bool) -> Result<Self> {
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let file = unix::temporary_in(folder, private).with_context(|| cannot_write(path))?;
        Ok(Self { path, file: io::BufWriter::new(file) })
    }

    /// Appends to it.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).with_context(|| cannot_write(self.path))
    }

    /// Puts it in place.
    pub fn finish(self) -> Result<()> {
        let file = self.file.into_inner().map_err(io::IntoInnerError::into_error);
        file.and_then(|file| Ok(file.persist(self.path).map(drop)?))
            .with_context(|| cannot_write(self.path))
    }
}

/// Writes a file whole, and makes its folder if need be.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).with_context(|| cannot_write(path))?;
    }
    let mut draft = Draft::new(path, false)?;
    draft.write(bytes)?;
    draft.finish()
}

/// Fails if `path` is a file with something in it.
pub fn refuse_to_overwrite(path: &Path) -> Result<()> {
    let occupied = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    anyhow::ensure!(
        !occupied,
        "{} already exists; choose another name, or pass --force",
        path.display()
    );
    Ok(())
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
