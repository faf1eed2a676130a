//! A `codex` executable that runs this program, for clients that take only a path.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, ensure};

use crate::platform::{files, os, process::SPAWNING};
use crate::protocol::store;

const HEAD: &str = "#!/bin/sh\n# Written by `codex-conform shim`.\n";

/// Writes a shim that runs this program with `words` and then its own arguments, and returns its path.
pub fn running(folder: &Path, words: &[OsString]) -> Result<PathBuf> {
    let words: Vec<_> = words.iter().map(|word| quote(word)).collect::<Result<_>>()?;
    // A client may start it with another home, or with no environment.
    let store = store::root().ok().map(|root| quote(root.as_ref())).transpose()?;
    let store =
        store.map(|root| format!("export {}={root}\n", store::VARIABLE)).unwrap_or_default();
    write(folder, &format!("{store}exec {} {} -- \"$@\"\n", harness()?, words.join(" ")))
}

/// Writes a shim that records each `app-server` into `recordings`. By default, `codex` is the first
/// on `PATH` that is no shim.
pub fn recording(folder: &Path, codex: Option<PathBuf>, recordings: &Path) -> Result<PathBuf> {
    let codex =
        codex.or_else(|| files::on_path("codex".as_ref()).into_iter().find(|path| !is_shim(path)));
    let codex = absolute(codex.context("there is no codex on PATH; pass --codex PATH")?)?;
    ensure!(codex.is_file(), "there is no {}", codex.display());
    // A shim that stands in for codex can be recorded. One that records could lead back here.
    let records =
        || std::fs::read_to_string(&codex).is_ok_and(|script| script.contains(" record -o "));
    let is_own = || files::is_same(&folder.join("codex"), &codex);
    ensure!(!(is_shim(&codex) && (records() || is_own())), "{} is a shim itself", codex.display());

    let (codex, recordings) = (quote(codex.as_ref())?, quote(absolute(recordings)?.as_ref())?);
    let record = format!("exec {} record -o {recordings}/ -- {codex} \"$@\"", harness()?);
    let choice = format!("for word; do\n  if [ \"$word\" = app-server ]; then {record}; fi\ndone");
    write(folder, &format!("{choice}\nexec {codex} \"$@\"\n"))
}

fn is_shim(path: &Path) -> bool {
    let mut head = [0; HEAD.len()];
    let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut head));
    read.is_ok() && head == HEAD.as_bytes()
}

fn write(folder: &Path, body: &str) -> Result<PathBuf> {
    let path = absolute(folder.join("codex"))?;
    let is_free = path.symlink_metadata().is_err() || is_shim(&path);
    ensure!(is_free, "{} exists and is no shim; choose another folder", path.display());
    let _alone = SPAWNING.write();
    files::write_as(0o755, &path, format!("{HEAD}{body}").as_bytes())?;
    // A search of PATH would pass over it, and find the user's real codex.
    ensure!(
        os::can_run(&path),
        "{} cannot be run, since its file system forbids executables; choose another folder, \
         which for `check` and `fuzz` is $TMPDIR",
        path.display()
    );
    Ok(path)
}

fn harness() -> Result<String> {
    quote(std::env::current_exe().context("cannot find this program")?.as_os_str())
}

fn quote(word: &OsStr) -> Result<String> {
    let text = word.to_str().with_context(|| format!("{} is not UTF-8", word.display()))?;
    Ok(shlex::try_quote(text)?.into())
}
