//! A codex binary: finding it, and running it where it can reach nothing of the user's.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use codex_projection::surface::PINNED_VERSION;
use semver::Version;
use tempfile::TempDir;

use crate::platform::{files, os, sockets};

/// A real codex.
#[derive(Clone, Debug)]
pub struct Codex {
    /// The executable.
    pub path: PathBuf,
    /// What it says its version is.
    pub version: Version,
}

impl Codex {
    /// Asks the executable at `path`, or on `PATH` if it is a bare name, for its version.
    pub fn at(path: &Path) -> Result<Self> {
        // It will run in another folder.
        let path =
            if path.components().count() > 1 { std::path::absolute(path)? } else { path.into() };
        let path = behind_launcher(&path).unwrap_or(path);
        let home = scratch()?;
        let output = isolated(&path, home.path()).arg("--version").output();
        let output = output.with_context(|| format!("cannot run {}", path.display()))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let version =
            text.trim().strip_prefix("codex-cli ").and_then(|version| version.parse().ok());
        let version = version
            .with_context(|| format!("{} is not codex: --version gave {text:?}", path.display()))?;
        Ok(Self { path, version })
    }

    /// The one at `path`. With no path, `version` or else the pinned one, from the user's store.
    pub(crate) fn chosen(path: Option<&Path>, version: Option<&str>) -> Result<Self> {
        match path {
            Some(path) => Self::at(path),
            None => Self::stored(version.unwrap_or(PINNED_VERSION)),
        }
    }

    /// A command for this codex, with `home` as its home.
    pub fn command(&self, home: &Path) -> Command {
        isolated(&self.path, home)
    }
}

/// The name of codex's file on this system.
pub fn executable() -> String {
    format!("codex{}", env::consts::EXE_SUFFIX)
}

/// A new folder that is removed when dropped. It is not under `/tmp`, where codex refuses to set
/// up `apply_patch`.
pub fn scratch() -> Result<TempDir> {
    if let Some(chosen) = env::var_os("CODEX_CONFORM_SCRATCH") {
        return scratch_in(chosen.as_ref());
    }
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("there is no home folder; set CODEX_CONFORM_SCRATCH")?;
    Ok(sockets::with_room(scratch_in(&cache)?, &["/var/tmp"]))
}

fn scratch_in(root: &Path) -> Result<TempDir> {
    let made = std::fs::create_dir_all(root)
        .and_then(|()| files::scratch_folder_in(&dunce::canonicalize(root)?));
    made.with_context(|| {
        format!("cannot make a scratch folder in {}; set CODEX_CONFORM_SCRATCH", root.display())
    })
}

fn isolated(path: &Path, home: &Path) -> Command {
    let mut command = os::command(path);
    command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
    os::move_home(&mut command, home);
    command.env("CODEX_HOME", home).stdin(Stdio::null());
    command
}

/// If `command` is npm's launcher, the codex that it would start. Killing the launcher would leave that running.
fn behind_launcher(command: &Path) -> Option<PathBuf> {
    const SCRIPT: &str = "@openai/codex/bin/codex.js";
    let found = dunce::canonicalize(files::on_path(command).first()?).ok()?;
    // On Windows the command is no link to the script, but a batch file near it.
    let near = ["node_modules", ".."].map(|packages| found.with_file_name(packages).join(SCRIPT));
    let script = if found.ends_with("codex.cmd") {
        near.iter().find_map(|script| dunce::canonicalize(script).ok())?
    } else {
        Some(found).filter(|found| found.ends_with(SCRIPT))?
    };
    // A global installation has the platform's package inside its own, and a local one beside it.
    script.ancestors().skip(2).take(2).find_map(native_binary)
}

/// The executable itself, and not the Node script that launches it.
pub(super) fn native_binary(prefix: &Path) -> Option<PathBuf> {
    let entries = walkdir::WalkDir::new(prefix).into_iter().flatten();
    let mut files = entries.filter(|entry| entry.file_type().is_file());
    let name = executable();
    files.find(|file| file.file_name() == &*name).map(walkdir::DirEntry::into_path)
}
