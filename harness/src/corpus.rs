//! Where scenarios' recordings are kept: in this binary, or in a folder with the same layout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use codex_projection::{Recording, corpus};
use semver::Version;

use crate::{files, live, scenario::Scenario};

/// The recordings of any number of codex versions.
pub enum Corpus {
    /// Those of this release.
    Embedded,
    /// Those at `FOLDER/<codex version>/<scenario>.jsonl`.
    Folder(PathBuf),
}

impl Corpus {
    /// The versions that it has, oldest first.
    pub fn versions(&self) -> Vec<Version> {
        let names: Vec<String> = match self {
            Self::Embedded => corpus::versions().map(str::to_owned).collect(),
            Self::Folder(folder) => {
                let entries = folder.read_dir().into_iter().flatten().flatten();
                entries.map(|entry| entry.file_name().to_string_lossy().into()).collect()
            }
        };
        let mut versions: Vec<_> = names.iter().filter_map(|name| name.parse().ok()).collect();
        versions.sort();
        versions
    }

    /// A scenario's recording as codex made it, if there is one.
    pub fn live(&self, codex: &Version, scenario: &str) -> Result<Option<Recording>> {
        let name = format!("{scenario}.jsonl");
        let (bytes, path) = match self {
            Self::Embedded => {
                (corpus::file(&codex.to_string(), &name).map(<[u8]>::to_vec), name.into())
            }
            Self::Folder(folder) => {
                let path = path_in(folder, codex, scenario);
                let bytes = path.exists().then(|| std::fs::read(&path)).transpose();
                (bytes.with_context(|| format!("cannot read {}", path.display()))?, path)
            }
        };
        match bytes.map(|bytes| Recording::parse(&bytes)).transpose() {
            Ok(parsed) => Ok(parsed.map(|(recording, _)| recording)),
            Err(error) => bail!("{}: {error}", path.display()),
        }
    }

    /// The recording that a scenario is judged on.
    pub fn recording(&self, codex: &Version, scenario: &Scenario) -> Result<Recording> {
        scenario.recording(codex, self.live(codex, &scenario.name)?)
    }
}

/// Writes a scenario's recording into a corpus folder, and says if that changed anything.
pub fn save(folder: &Path, codex: &Version, scenario: &str, recording: &Recording) -> Result<bool> {
    // An old file that cannot be read is just one to replace.
    let old = Corpus::Folder(folder.into()).live(codex, scenario).ok().flatten();
    let changed = !old.is_some_and(|old| live::differs_only_in_time(&old, recording));
    if changed {
        files::write(&path_in(folder, codex, scenario), &recording.to_bytes())?;
    }
    Ok(changed)
}

fn path_in(folder: &Path, codex: &Version, scenario: &str) -> PathBuf {
    folder.join(codex.to_string()).join(format!("{scenario}.jsonl"))
}
