//! The versions of codex that this release has a schema of.

use anyhow::{Context, Result};
use codex_projection::{corpus, surface::PINNED_VERSION};
use semver::Version;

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

/// The built-in version that is closest to `codex`. If that is unknown, it is the pinned one.
pub fn nearest(codex: Option<&str>) -> Version {
    closest(sorted(corpus::versions()), codex)
}

pub fn closest(versions: Vec<Version>, codex: Option<&str>) -> Version {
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

/// The built-in version with this name, or the pinned one.
pub fn version(wanted: Option<&str>) -> Result<Version> {
    let (wanted, names) = (wanted.unwrap_or(PINNED_VERSION), Vec::from_iter(corpus::versions()));
    let found = names.contains(&wanted).then(|| wanted.parse().ok()).flatten();
    found.with_context(|| format!("no corpus is of codex {wanted}; there are {}", names.join(", ")))
}
