//! A shim for the length of one test: what the fixtures in `packages/` run.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{live, shim};
use crate::platform::{files, os, terminal};

/// Has `write` make a shim in a new folder, and prints its path. When stdin closes, as it does if
/// the test's process dies, it ends all that the shim started and removes the folder.
pub fn lend(write: impl FnOnce(&Path) -> Result<PathBuf>) -> Result<()> {
    let folder = files::scratch_folder()?;
    let codex = write(folder.path())?;
    let families = [shim::family(&codex), live::shim::family(folder.path())?];
    let (end, ended) = std::sync::mpsc::channel();
    let signalled = end.clone();
    os::on_stop(move |_| _ = signalled.send(()))?;
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        end.send(())
    });
    terminal::say(serde_json::to_string(&codex)?)?;
    ended.recv()?;
    drop(families);
    os::remove_folder(folder.path());
    Ok(())
}

/// Saves the first line of stdin, which is a scenario, in `folder`.
pub fn save_script(folder: &Path) -> Result<String> {
    let path = folder.join("model.yaml");
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    // JSON can hold control characters that YAML takes only as escapes.
    files::write(&path, terminal::escape_controls(&line).as_bytes())?;
    Ok(path.to_string_lossy().into())
}
