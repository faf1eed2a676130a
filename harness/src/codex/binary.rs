//! A codex binary: finding it, installing it, and running it where it can reach nothing of the user's.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs::File};

use anyhow::{Context, Result, ensure};
use codex_projection::surface::PINNED_VERSION;
use semver::Version;
use tempfile::TempDir;

use super::store;
use crate::platform::{files, os, terminal};

/// Where codex is installed from npm, unless a flag says otherwise.
pub const INSTALL_FOLDER: &str = "target/codex";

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
        let hint = "pass --codex PATH, or --codex-version VERSION to install one from npm";
        let output = output.with_context(|| format!("cannot run {}; {hint}", path.display()))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let version =
            text.trim().strip_prefix("codex-cli ").and_then(|version| version.parse().ok());
        let version = version
            .with_context(|| format!("{} is not codex: --version gave {text:?}", path.display()))?;
        Ok(Self { path, version })
    }

    /// The codex of `version`, or of an npm tag such as `latest`, under `folder`. It is installed
    /// from npm if it is missing; a tag is installed afresh.
    pub fn install(version: &str, folder: &Path) -> Result<Self> {
        let package = package(version)?;
        let prefix = folder.join(version);
        let is_missing = || version.parse::<Version>().is_err() || native_binary(&prefix).is_none();
        if is_missing() {
            // Tests that run side by side would remove each other's installation.
            let lock = lock_folder(folder);
            let _lock = lock.with_context(|| format!("cannot create {}", folder.display()))?;
            if is_missing() {
                install_from_npm(&package, version, folder)?;
            }
        }
        Self::at(
            &native_binary(&prefix).context("npm installed no codex binary for this platform")?,
        )
    }

    /// The one at `path`. With no path, `version` or else the pinned one: that which `corpus add`
    /// installed, or one in `target/codex`, which is installed if need be.
    pub(crate) fn chosen(path: Option<&Path>, version: Option<&str>) -> Result<Self> {
        let version = version.unwrap_or(PINNED_VERSION);
        let stored = || native_binary(&store::root().ok()?.join(store::INSTALLED).join(version));
        if let Some(path) = path {
            Self::at(path)
        } else if store::is_added(version)
            && let Some(path) = stored()
        {
            Self::at(&path)
        } else {
            Self::install(version, INSTALL_FOLDER.as_ref())
        }
    }

    /// The version that an npm tag stands for. A version stands for itself.
    pub(crate) fn resolve(tag: &str) -> Result<Version> {
        if let Ok(version) = tag.parse() {
            return Ok(version);
        }
        let printed = npm(os::command("npm").args(["view", &package(tag)?, "version"]))?;
        printed
            .trim()
            .parse()
            .ok()
            .with_context(|| format!("`{tag}` is no single version of codex on npm"))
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
    let cache = || {
        env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache")))
    };
    let chosen = env::var_os("CODEX_CONFORM_SCRATCH").map(PathBuf::from);
    let root =
        chosen.or_else(cache).context("there is no home folder; set CODEX_CONFORM_SCRATCH")?;
    let made = std::fs::create_dir_all(&root).and_then(|()| {
        tempfile::Builder::new().prefix("codex-conform-").tempdir_in(dunce::canonicalize(&root)?)
    });
    made.with_context(|| {
        format!("cannot make a scratch folder in {}; set CODEX_CONFORM_SCRATCH", root.display())
    })
}

fn install_from_npm(package: &str, version: &str, folder: &Path) -> Result<()> {
    let prefix = folder.join(version);
    ensure!(
        is_replaceable(&prefix),
        "{} exists, and is no installation of codex; choose another folder",
        prefix.display()
    );
    terminal::note(format!("installing codex {version} from npm in {}", folder.display()));
    // Aside first, so that a broken download is never taken for an installation.
    let draft = TempDir::new_in(folder)?;
    files::claim_private_folder(draft.path())?;
    let flags = ["install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix"];
    npm(os::command("npm").args(flags).arg(draft.path()).arg(package))?;
    if prefix.exists() {
        std::fs::remove_dir_all(&prefix)?;
    }
    Ok(std::fs::rename(draft.path(), &prefix)?)
}

/// Makes `folder`, and keeps other processes out of it until the result is dropped.
fn lock_folder(folder: &Path) -> Result<File> {
    // It is hundreds of megabytes, in a project that may not ignore `target`.
    if folder == Path::new(INSTALL_FOLDER) {
        files::claim_private_folder(folder)?;
    } else {
        files::make_private_folder(folder)?;
    }
    let lock = os::writing(files::ORDINARY).create(true).open(folder.join(".lock"))?;
    lock.lock()?;
    Ok(lock)
}

/// Whether there is nothing at `prefix`, or only what installing codex put there.
pub(super) fn is_replaceable(prefix: &Path) -> bool {
    const OURS: [&str; 4] = [".gitignore", "node_modules", "package-lock.json", "package.json"];
    let names = store::names_in(prefix);
    let is_installation = prefix.join("node_modules/@openai/codex").is_dir()
        && names.iter().all(|name| OURS.contains(&&**name));
    !prefix.exists() || (prefix.is_dir() && names.is_empty()) || is_installation
}

fn package(version: &str) -> Result<String> {
    let is_plain = version.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    ensure!(
        is_plain && !version.is_empty() && !version.starts_with(['.', '-']),
        "`{version}` is neither a version nor an npm tag"
    );
    Ok(format!("@openai/codex@{version}"))
}

/// What the command prints.
fn npm(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run npm")?;
    ensure!(output.status.success(), "npm failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into())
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
fn native_binary(prefix: &Path) -> Option<PathBuf> {
    let entries = walkdir::WalkDir::new(prefix).into_iter().flatten();
    let mut files = entries.filter(|entry| entry.file_type().is_file());
    let name = executable();
    files.find(|file| file.file_name() == &*name).map(walkdir::DirEntry::into_path)
}
