//! Installs a release of codex, by npm or else from OpenAI's wheel. It appears whole or not at all.

mod npm;
mod tool;
mod wheel;

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use semver::Version;

use super::binary::native_binary;
use super::{Codex, store};
use crate::platform::{files, os, terminal};

const DRAFT_PREFIX: &str = ".codex-draft-";

impl Codex {
    /// The codex of this version, or of a tag such as `latest`, in the user's store. It is installed
    /// if it is missing.
    pub fn stored(wanted: &str) -> Result<Self> {
        Self::install(wanted, &store::root()?.join(store::INSTALLED))
    }

    /// The same under `folder`.
    pub fn install(wanted: &str, folder: &Path) -> Result<Self> {
        let version = Self::resolve(wanted)?;
        let place = std::path::absolute(folder)?.join(version.to_string());
        if native_binary(&place).is_none() {
            let lock = lock_folder(folder);
            let _lock = lock.with_context(|| format!("cannot write in {}", folder.display()))?;
            // The run that held the lock may have installed it.
            if native_binary(&place).is_none() {
                install_at(&place, &version)?;
            }
        }
        Self::at(&native_binary(&place).context("another process has removed codex")?)
    }

    /// The version that a tag stands for today. A version stands for itself.
    pub(crate) fn resolve(wanted: &str) -> Result<Version> {
        if let Ok(version) = wanted.parse() {
            return Ok(version);
        }
        let is_plain = wanted.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
        ensure!(
            is_plain && wanted.starts_with(|c: char| c.is_ascii_alphabetic()),
            "`{wanted}` is neither a version nor a tag such as `latest`"
        );
        let goal = format!("find out which codex is `{wanted}`");
        by_npm_or_pip(&goal, || npm::resolve(wanted), || wheel::resolve(wanted))
    }
}

/// Whether there is nothing at `place`, or only what installing codex put there.
pub(super) fn is_replaceable(place: &Path) -> bool {
    let mut names = store::names_in(place);
    if names.is_empty() {
        return place.is_dir() || !place.exists();
    }
    names.retain(|name| name != ".gitignore");
    npm::is_installation(place, &names) || wheel::is_installation(&names)
}

/// The caller holds the lock of the folder that `place` is in.
fn install_at(place: &Path, version: &Version) -> Result<()> {
    ensure!(
        is_replaceable(place),
        "{} exists, and is no installation of codex; choose another folder",
        place.display()
    );
    let folder = place.parent().context("an installation is in a folder")?;
    remove_old_drafts(folder);
    terminal::note(format!("installing codex {version}, once, in {}", folder.display()));
    by_npm_or_pip(
        &format!("install codex {version}"),
        || install_with(npm::install, version, folder, place),
        || install_with(wheel::install, version, folder, place),
    )?;
    terminal::note(format!("installed codex {version}"));
    Ok(())
}

/// A folder that nothing reads, so that a broken download is never taken for an installation.
struct Draft<'a> {
    /// For whatever else the installer writes.
    scratch: &'a Path,
    /// The installation, inside `scratch`.
    target: &'a Path,
}

fn install_with(
    installer: fn(&Version, &Draft<'_>) -> Result<()>,
    version: &Version,
    folder: &Path,
    place: &Path,
) -> Result<()> {
    let scratch = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempdir_in(folder)?;
    let target = scratch.path().join("installation");
    files::claim_private_folder(&target)?;
    installer(version, &Draft { scratch: scratch.path(), target: &target })?;

    let binary = native_binary(&target).context("its package has no codex for this system")?;
    let held = Codex::at(&binary)?.version;
    ensure!(held == *version, "its package holds codex {held}");
    if place.exists() {
        fs::remove_dir_all(place)?;
    }
    Ok(fs::rename(&target, place)?)
}

fn by_npm_or_pip<T>(
    goal: &str,
    by_npm: impl FnOnce() -> Result<T>,
    by_pip: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let of_npm = match by_npm() {
        Err(error) if !error.is::<tool::Stopped>() => error,
        done => return done,
    };
    match by_pip() {
        Ok(done) => Ok(done),
        Err(of_pip) => bail!("cannot {goal}\n  npm: {of_npm:#}\n  pip: {of_pip:#}"),
    }
}

/// Makes `folder`, and keeps other runs from installing in it until the result is dropped.
fn lock_folder(folder: &Path) -> Result<File> {
    files::make_private_folder(folder)?;
    let lock = os::writing(files::ORDINARY).create(true).open(folder.join(".lock"))?;
    if lock.try_lock().is_err() {
        terminal::note("waiting for another run, which is installing codex");
        lock.lock()?;
    }
    Ok(lock)
}

/// A run that is killed leaves its draft, of hundreds of megabytes.
fn remove_old_drafts(folder: &Path) {
    for name in store::names_in(folder).iter().filter(|name| name.starts_with(DRAFT_PREFIX)) {
        // Its installer may have outlived it, and still be writing.
        let _ = fs::remove_dir_all(folder.join(name));
    }
}
