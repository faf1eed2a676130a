//! Reading files as text, and writing them whole.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::os;

/// The mode of a file that is for its owner alone.
pub const PRIVATE: u32 = 0o600;

/// The extensions of a scenario's file.
pub const YAML: &[&str] = &["yaml", "yml"];

/// Opens a file, or standard input for `-`. A BOM is dropped, and UTF-16 that has one becomes UTF-8.
pub fn open(path: &Path) -> Result<impl BufRead + Send + use<>> {
    let file: Box<dyn Read + Send> = match path == Path::new("-") {
        true => Box::new(io::stdin()),
        false => {
            Box::new(File::open(path).with_context(|| format!("cannot open {}", path.display()))?)
        }
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    Ok(BufReader::with_capacity(1 << 16, text))
}

/// A whole file of at most `limit` bytes, which is a number of MiB.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    let (mut bytes, name) = (Vec::new(), path.display());
    let read = open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes);
    read.with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() <= limit, "{name}: larger than the limit of {} MiB", limit >> 20);
    String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = before.split(|byte| *byte == b'\n').count();
        anyhow::anyhow!("{name}:{line}: not UTF-8; save the file as UTF-8")
    })
}

/// Writes a file that appears whole at its path, or not at all. It makes the folder if need be.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_as(0o666, path, bytes)
}

/// The same, with this mode on a system that has modes.
pub fn write_as(mode: u32, path: &Path, bytes: &[u8]) -> Result<()> {
    ensure!(path != Path::new("-"), "the output is a file, and cannot be standard output");
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let written = std::fs::create_dir_all(folder).and_then(|()| {
        let create = |draft: &Path| os::writing(mode).create_new(true).open(draft);
        let mut draft = tempfile::Builder::new().make_in(folder, create)?;
        draft.write_all(bytes)?;
        Ok(draft.persist(path).map(drop)?)
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Fails if `path` is a file with something in it, unless `force`.
pub fn refuse_to_overwrite(path: &Path, force: bool) -> Result<()> {
    let occupied = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    let name = path.display();
    ensure!(force || !occupied, "{name} already exists; choose another name, or pass --force");
    Ok(())
}

/// Fails if writing `output` would replace `input`.
pub fn refuse_same_file(output: &Path, input: &Path) -> Result<()> {
    let is_same = output
        .canonicalize()
        .is_ok_and(|output| input.canonicalize().is_ok_and(|input| input == output));
    ensure!(!is_same, "{} is the input; choose another name", output.display());
    Ok(())
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// The files with one of `extensions` in a folder and below it, by name. Anything else is itself.
pub fn under(root: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    if !root.is_dir() {
        return Ok(vec![root.into()]);
    }
    let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| Ok(entry?.into_path()));
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.retain(|path| !path.is_dir() && has_extension(path, extensions));
    Ok(paths)
}
