//! Reading files as text, and writing them whole.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use same_file::Handle;
use tempfile::{NamedTempFile, TempDir};

use super::os;

/// The mode of a file that is for its owner alone.
pub const PRIVATE: u32 = 0o600;

/// The mode of any other, before the umask.
pub const ORDINARY: u32 = 0o666;

/// What this process has read, or has handed to a program.
static INPUTS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// The extensions of a scenario's file.
pub const YAML: &[&str] = &["yaml", "yml"];

/// Opens a file, or standard input for `-`. A BOM is dropped, and UTF-16 that has one becomes UTF-8.
pub fn open(path: &Path) -> Result<impl BufRead + Send + use<>> {
    note_input(path);
    let file: Box<dyn Read + Send> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).with_context(|| format!("cannot open {}", path.display()))?)
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    Ok(BufReader::with_capacity(1 << 16, text))
}

/// A whole file of at most `limit` bytes, which is a number of MiB.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    let name = path.display();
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
/// A link stays a link, and a device or a FIFO is written to.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_as(ORDINARY, path, bytes)
}

/// The same, with at most this mode on a system that has modes.
pub fn write_as(mode: u32, path: &Path, bytes: &[u8]) -> Result<()> {
    ensure!(path != Path::new("-"), "the output is a file, and cannot be standard output");
    let is_open_as = |stream| leads_to(path, stream);
    let written = match path.metadata() {
        // Replacing a file that the shell has opened for us would lose what else goes there.
        Ok(_) if is_open_as(Handle::stdout()) => io::stdout().write_all(bytes),
        Ok(_) if is_open_as(Handle::stderr()) => io::stderr().write_all(bytes),
        Ok(old) if old.is_file() => {
            path.canonicalize().and_then(|file| replace(mode & os::mode_of(&old), &file, bytes))
        }
        Err(_) if !path.is_symlink() => replace(mode, path, bytes),
        _ => os::writing(mode).create(true).open(path).and_then(|mut file| file.write_all(bytes)),
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file that appears whole or not at all, unless something is at its path. It says whether it did.
pub fn create(mode: u32, path: &Path, bytes: &[u8]) -> Result<bool> {
    let created = draft(mode, path, bytes).and_then(|draft| Ok(draft.persist_noclobber(path)?));
    match created {
        Err(_) if path.symlink_metadata().is_ok() => Ok(false),
        created => {
            created.map(|_| true).with_context(|| format!("cannot write {}", path.display()))
        }
    }
}

fn replace(mode: u32, path: &Path, bytes: &[u8]) -> io::Result<()> {
    Ok(draft(mode, path, bytes)?.persist(path).map(drop)?)
}

/// A file beside `path`, which is removed unless it is given that name.
fn draft(mode: u32, path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let create = |draft: &Path| os::writing(mode).create_new(true).open(draft);
    let mut draft = tempfile::Builder::new().make_in(folder, create)?;
    draft.write_all(bytes)?;
    Ok(draft)
}

/// Writes a result where the user asked for it, unless that is one of the command's inputs.
pub fn write_output(mode: u32, path: &Path, bytes: &[u8]) -> Result<()> {
    refuse_input(path)?;
    write_as(mode, path, bytes)
}

/// Fails if `path` is a file with something in it, unless `force`.
pub fn refuse_to_overwrite(path: &Path, force: bool) -> Result<()> {
    let name = path.display();
    ensure!(
        force || !is_occupied(path),
        "{name} already exists; choose another name, or pass --force"
    );
    Ok(())
}

/// The first bytes of the file that a write to `path` would replace, as text. None if nothing would be lost.
pub fn start_of_replaced(path: &Path) -> Result<Option<String>> {
    let is_our_stream = leads_to(path, Handle::stdout()) || leads_to(path, Handle::stderr());
    if !is_occupied(path) || is_our_stream {
        return Ok(None);
    }
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Some(String::from_utf8_lossy(&start).into()))
}

pub fn is_occupied(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
}

/// Keeps [`refuse_input`] from letting `path` be replaced. Opening a file does the same.
pub fn note_input(path: impl AsRef<Path>) {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner).insert(path.as_ref().into());
}

/// Fails if `output` is, by any name, a file that this command has read.
pub fn refuse_input(output: &Path) -> Result<()> {
    let inputs = INPUTS.lock().unwrap_or_else(PoisonError::into_inner);
    let is_input = inputs.iter().any(|input| is_same(output, input));
    ensure!(!is_input, "{} is the input; choose another name", output.display());
    Ok(())
}

/// Whether both name one plain file. `other` can be `-`, for standard input.
pub fn is_same(path: &Path, other: &Path) -> bool {
    if other == Path::new("-") {
        leads_to(path, Handle::stdin())
    } else {
        other.is_file() && leads_to(path, Handle::from_path(other))
    }
}

/// Only plain files are compared, since opening a FIFO would wait for its other end.
fn leads_to(path: &Path, open: io::Result<Handle>) -> bool {
    path.is_file() && open.is_ok_and(|open| Handle::from_path(path).is_ok_and(|own| own == open))
}

/// Makes a folder for private files, which git then ignores. One that exists is the user's, and may
/// hold what they want to commit, so it stays as it is.
pub fn make_private_folder(path: &Path) -> Result<()> {
    if path.is_dir() { Ok(()) } else { claim_private_folder(path) }
}

/// The same for a folder whose name is ours, which git is to ignore even if it exists.
pub fn claim_private_folder(path: &Path) -> Result<()> {
    let rules = path.join(".gitignore");
    if rules.exists() {
        return Ok(());
    }
    write(&rules, b"# Written by codex-conform. This folder can hold private data.\n*\n")
}

/// Makes the folder of a private file as [`make_private_folder`] does.
pub fn make_private_parent(file: &Path) -> Result<()> {
    match file.parent() {
        Some(folder) if folder != Path::new("") => make_private_folder(folder),
        _ => Ok(()),
    }
}

/// A new folder among the temporary files, which is removed when dropped.
pub fn scratch_folder() -> Result<TempDir> {
    scratch_folder_in(&std::env::temp_dir()).context("cannot make a scratch folder")
}

/// The same, in any folder.
pub fn scratch_folder_in(root: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("codex-conform-").tempdir_in(root)
}

/// Each program of this name in the folders of `PATH`, in their order.
pub fn on_path(name: &Path) -> Vec<PathBuf> {
    which::which_all(name).into_iter().flatten().collect()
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
