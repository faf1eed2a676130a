//! A `codex` executable that runs this program, for clients that take only a path.

use std::{
    ffi::{OsStr, OsString},
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use crate::{files, unix};

const HEAD: &str = "#!/bin/sh\n# Written by `codex-conform shim`.\n";

/// Writes a shim that runs `codex-conform replay` with these arguments, and returns its path. It sets
/// `variable` itself, since a client may clear the environment.
pub fn replaying(
    folder: &Path,
    arguments: &[OsString],
    variable: Option<(&str, &Path)>,
) -> Result<PathBuf> {
    let arguments: Vec<_> = arguments.iter().map(|word| quote(word)).collect::<Result<_>>()?;
    let export = match variable {
        Some((name, value)) => format!("export {name}={}\n", quote(value.as_os_str())?),
        None => String::new(),
    };
    write(
        folder,
        &format!("{export}exec {} replay {} -- \"$@\"\n", harness()?, arguments.join(" ")),
    )
}

/// Writes a shim that records each `app-server` of `codex` into `recordings`, and returns its path.
pub fn recording(folder: &Path, codex: &Path, recordings: &Path) -> Result<PathBuf> {
    let (codex, recordings) = (quote(codex.as_os_str())?, quote(recordings.as_os_str())?);
    let record = format!("exec {} record -o {recordings}/ -- {codex} \"$@\"", harness()?);
    write(
        folder,
        &format!(
            "for word; do\n  if [ \"$word\" = app-server ]; then {record}; fi\ndone\nexec {codex} \"$@\"\n"
        ),
    )
}

/// The first `codex` on `PATH` that is no shim.
pub fn real_codex() -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&folders).map(|folder| folder.join("codex"));
    candidates.find(|path| path.is_file() && !is_shim(path))
}

pub fn is_shim(path: &Path) -> bool {
    let mut head = [0; HEAD.len()];
    let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut head));
    read.is_ok() && head == HEAD.as_bytes()
}

fn write(folder: &Path, body: &str) -> Result<PathBuf> {
    let path = std::path::absolute(folder.join("codex"))?;
    ensure!(
        path.symlink_metadata().is_err() || is_shim(&path),
        "{} exists and is no shim; choose another folder",
        path.display()
    );
    let mut draft = files::Draft::new(&path, false)?;
    draft.write(format!("{HEAD}{body}").as_bytes())?;
    unix::make_executable(draft.temporary_path())?;
    draft.finish()?;
    Ok(path)
}

fn harness() -> Result<String> {
    quote(std::env::current_exe().context("cannot find this program")?.as_os_str())
}

fn quote(word: &OsStr) -> Result<String> {
    let text = word.to_str().with_context(|| format!("{} is not UTF-8", word.display()))?;
    Ok(shlex::try_quote(text)?.into())
}
