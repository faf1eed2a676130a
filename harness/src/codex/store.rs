//! The files of each version's corpus: built in, or added by the user and kept in the store.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use codex_projection::corpus;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::version;

/// The environment variable that moves the store.
pub const VARIABLE: &str = "CODEX_CONFORM_STORE";

/// The two folders of the store. Each has a folder for a version: its corpus, and codex itself.
pub const CORPORA: &str = "corpora";
pub const INSTALLED: &str = "codex";

/// The file that makes a folder of the store a corpus.
pub const MANIFEST: &str = "added.json";

/// What `corpus add` came to.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    /// The hash of each scenario that it tried to record.
    pub scenarios: BTreeMap<String, String>,
    /// The scenarios that do not hold on this codex, each with its failure.
    pub set_aside: BTreeMap<String, String>,
}

impl Manifest {
    /// Whether it was made from the scenario as that is now.
    pub fn has(&self, scenario: &str, hash: &str) -> bool {
        self.scenarios.get(scenario).is_some_and(|own| own == hash)
    }

    pub fn of(codex: &Version) -> Result<Self> {
        let path = folder(&codex.to_string())?.join(MANIFEST);
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
        read().with_context(|| {
            format!("cannot read {}; run `codex-conform corpus add {codex}` again", path.display())
        })
    }
}

pub fn root() -> Result<PathBuf> {
    let chosen = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
    let root = chosen.or_else(|| Some(dirs::data_dir()?.join("codex-conform")));
    Ok(std::path::absolute(
        root.with_context(|| format!("there is no home folder; set {VARIABLE}"))?,
    )?)
}

pub fn folder(codex: &str) -> Result<PathBuf> {
    Ok(root()?.join(CORPORA).join(codex.parse::<Version>()?.to_string()))
}

pub fn is_built_in(codex: &str) -> bool {
    corpus::versions().any(|version| version == codex)
}

/// A version that a later release has built in no longer counts as added.
pub fn is_added(codex: &str) -> bool {
    !is_built_in(codex) && folder(codex).is_ok_and(|folder| folder.join(MANIFEST).is_file())
}

/// The versions that the user has added, oldest first.
pub fn added() -> Vec<Version> {
    let names = root().map(|root| names_in(&root.join(CORPORA))).unwrap_or_default();
    version::sorted(names.iter().filter(|name| is_added(name)))
}

/// A file in the corpus of this very version.
pub fn file(codex: &str, name: &str) -> Option<Cow<'static, [u8]>> {
    if is_added(codex) {
        std::fs::read(folder(codex).ok()?.join(name)).ok().map(Cow::from)
    } else {
        corpus::file(codex, name).map(Cow::from)
    }
}

/// The names of the scenarios that this version has a recording of.
pub fn recorded(codex: &str) -> Vec<String> {
    if is_added(codex)
        && let Ok(folder) = folder(codex)
    {
        return recorded_in(&folder);
    }
    let own =
        corpus::recordings().filter_map(|(path, _)| path.strip_prefix(codex)?.strip_prefix('/'));
    own.filter_map(|name| name.strip_suffix(".jsonl")).map(Into::into).collect()
}

pub fn recorded_in(folder: &Path) -> Vec<String> {
    names_in(folder).iter().filter_map(|name| name.strip_suffix(".jsonl")).map(Into::into).collect()
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names =
        Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
    names.sort();
    names
}
