//! The versions of codex that there is a corpus of, and which of them stands for any other.
//!
//! An added version counts only where it is named, so adding one changes no other verdict.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, ensure};
use codex_projection::{corpus, surface::PINNED_VERSION};
use semver::Version;

use super::store;
use crate::platform::terminal;

/// Those of `names` that are versions, oldest first.
pub fn sorted(names: impl Iterator<Item = impl AsRef<str>>) -> Vec<Version> {
    let mut versions: Vec<_> = names.filter_map(|name| name.as_ref().parse().ok()).collect();
    versions.sort();
    versions
}

/// The built-in versions that have this file, oldest first. A new one has only its schema at first.
pub fn having(file: &str) -> Vec<Version> {
    sorted(corpus::versions().filter(|version| corpus::file(version, file).is_some()))
}

/// The newest built-in version that has been recorded. `check` and `fuzz` take it by default.
pub fn newest() -> Version {
    having("plain-turn.jsonl").pop().expect("a corpus is built in")
}

/// The built-in versions and the added ones, oldest first.
pub fn all() -> Vec<Version> {
    let mut versions = [sorted(corpus::versions()), store::added()].concat();
    versions.sort();
    versions
}

/// `codex` if it has been added, and else the built-in version that is closest to it. If `codex`
/// is unknown, it is the pinned one.
pub fn nearest(codex: Option<&str>) -> Version {
    let added = codex.filter(|codex| store::is_added(codex)).and_then(|codex| codex.parse().ok());
    added.unwrap_or_else(|| closest(sorted(corpus::versions()), codex))
}

fn closest(versions: Vec<Version>, codex: Option<&str>) -> Version {
    let mut named = codex.into_iter().chain([PINNED_VERSION]);
    let wanted =
        named.find_map(|codex| codex.parse::<Version>().ok()).expect("the pinned version is one");
    let distance = |own: &Version| {
        [(own.major, wanted.major), (own.minor, wanted.minor), (own.patch, wanted.patch)]
            .map(|(a, b)| a.abs_diff(b))
    };
    // A later major version is nearest to the newest, whatever its minor.
    let newest = versions.last().filter(|newest| wanted > **newest).cloned();
    newest.or(versions.into_iter().min_by_key(distance)).expect("a corpus is built in")
}

/// The built-in or added version with this name, or the pinned one.
pub fn version(wanted: Option<&str>) -> Result<Version> {
    let wanted = wanted.unwrap_or(PINNED_VERSION);
    let is_known = store::is_built_in(wanted) || store::is_added(wanted);
    ensure!(is_known, unknown(wanted));
    wanted.parse().ok().with_context(|| unknown(wanted))
}

/// What to tell somebody who has named a version that has no corpus.
pub fn unknown(wanted: &str) -> String {
    let known = Vec::from_iter(all().iter().map(Version::to_string)).join(", ");
    let advice = match wanted.parse::<Version>() {
        Ok(version) => format!("`codex-conform corpus add {version}` records one"),
        Err(_) => "Write the version as it stands there".into(),
    };
    format!("no corpus is of codex {}; there are {known}. {advice}", terminal::quoted(wanted))
}

/// What is made, once for each version, from one file of a corpus.
pub struct PerVersion<T: 'static> {
    file: &'static str,
    /// It gets the version whose file it is.
    read: fn(&str, &[u8]) -> Result<T>,
    made: Mutex<BTreeMap<String, &'static OnceLock<T>>>,
}

impl<T> PerVersion<T> {
    pub const fn new(file: &'static str, read: fn(&str, &[u8]) -> Result<T>) -> Self {
        Self { file, read, made: Mutex::new(BTreeMap::new()) }
    }

    /// That of `codex` if it has the file, and else that of the closest built-in version that does.
    pub fn nearest(&self, codex: &str) -> &'static T {
        let is_own = store::is_added(codex);
        let built_in = || closest(having(self.file), Some(codex)).to_string();
        let owner = if is_own { codex.to_owned() } else { built_in() };
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        let cell = *made.entry(owner.clone()).or_insert_with(|| Box::leak(Box::default()));
        drop(made);
        let read = |codex: &str| Some((self.read)(codex, &store::file(codex, self.file)?));
        let warn = |error| {
            let file = self.file;
            terminal::note(format!(
                "warning: cannot read {file} of codex {codex}: {error:#}; run `codex-conform corpus add {codex}` again"
            ))
        };
        cell.get_or_init(|| {
            let own = read(&owner).and_then(|own| own.map_err(warn).ok());
            own.or_else(|| read(&built_in())?.ok()).expect("a built-in file can be read")
        })
    }
}
