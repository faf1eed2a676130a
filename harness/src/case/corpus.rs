//! Where scenarios' recordings are kept: in this binary, or in a folder with the same layout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use codex_projection::{Recording, corpus};
use semver::Version;

use super::{Scenario, retime};
use crate::codex::store::Manifest;
use crate::codex::{store, version};
use crate::platform::files;

/// Where `run --live --save` writes, unless a flag says otherwise.
pub(crate) const DEFAULT_FOLDER: &str = "corpora";

/// The recordings of any number of codex versions.
pub enum Corpus {
    /// Those of this release. A version that the user has added is read from the store.
    Embedded,
    /// Those at `FOLDER/<codex version>/<scenario>.jsonl`.
    Folder(PathBuf),
}

impl Corpus {
    /// Where a scenario's recording is when nobody says. If it is the user's own, that is `./corpora`
    /// or else the `corpora` beside its file. If neither has it, it is built in.
    pub fn holding(scenario: &Scenario, codex: &Version) -> Self {
        match Self::nearest_to(DEFAULT_FOLDER.as_ref(), scenario, codex) {
            Self::Embedded => {
                let beside = Path::new(&scenario.path).with_file_name(DEFAULT_FOLDER);
                Self::nearest_to(&beside, scenario, codex)
            }
            found => found,
        }
    }

    pub(crate) fn nearest_to(folder: &Path, scenario: &Scenario, codex: &Version) -> Self {
        let is_saved = !scenario.is_embedded && path_in(folder, codex, &scenario.name).exists();
        if is_saved { Self::Folder(folder.into()) } else { Self::Embedded }
    }

    /// The versions that it has, oldest first. Added ones are not among them.
    pub fn versions(&self) -> Vec<Version> {
        let Self::Folder(folder) = self else { return version::sorted(corpus::versions()) };
        version::sorted(store::names_in(folder).iter())
    }

    /// A scenario's recording as codex made it, if there is one.
    pub fn live(&self, codex: &Version, scenario: &str) -> Result<Option<Recording>> {
        let name = format!("{scenario}.jsonl");
        let (bytes, path) = match self {
            Self::Embedded => (
                store::file(&codex.to_string(), &name).map(Vec::from),
                Path::new(&codex.to_string()).join(name),
            ),
            Self::Folder(folder) => {
                let path = path_in(folder, codex, scenario);
                files::note_input(&path);
                if !path.exists() {
                    return Ok(None);
                }
                let bytes = std::fs::read(&path)
                    .with_context(|| format!("cannot read {}", path.display()))?;
                (Some(bytes), path)
            }
        };
        match bytes.map(|bytes| Recording::parse(&bytes)).transpose() {
            Ok(parsed) => Ok(parsed.map(|(recording, _)| recording)),
            Err(error) => bail!("{}: {error}", path.display()),
        }
    }

    /// The recording that a scenario is judged on.
    pub fn recording(&self, codex: &Version, scenario: &Scenario) -> Result<Recording> {
        let live = scenario.source().map(|source| {
            // A user's folder need not hold the built-in recording that their scenario starts from.
            let is_borrowed = source.is_embedded && !scenario.is_embedded;
            if is_borrowed { &Self::Embedded } else { self }.live(codex, &source.name)
        });
        scenario.recording(codex, live.transpose()?.flatten())
    }
}

/// Why no client can be judged by `scenario` on the recordings of `codex`.
pub(crate) fn why_unusable(scenario: &Scenario, codex: &Version) -> Result<Option<String>> {
    let why_not_for = scenario.why_not_for(codex);
    if why_not_for.is_some() || !store::is_added(&codex.to_string()) {
        return Ok(why_not_for);
    }
    let Some(source) = scenario.source().filter(|source| source.is_embedded) else {
        return Ok(None);
    };
    let manifest = Manifest::of(codex)?;
    let mut names =
        [scenario, source].into_iter().filter(|one| one.is_embedded).map(|one| &one.name);
    Ok(if !manifest.has(&source.name, source.hash()) {
        Some(format!("it is newer than the corpus; run `codex-conform corpus add {codex}` again"))
    } else {
        names.find(|name| manifest.set_aside.contains_key(*name)).map(|name| {
            format!("codex {codex} does not do what {name} expects; `codex-conform corpus list` has more")
        })
    })
}

/// Writes a scenario's recording into a corpus folder, and says if that changed anything.
pub fn save(folder: &Path, codex: &Version, scenario: &str, recording: &Recording) -> Result<bool> {
    // An old file that cannot be read is just one to replace.
    let old = Corpus::Folder(folder.into()).live(codex, scenario).ok().flatten();
    let changed = !old.is_some_and(|old| differs_only_in_time(&old, recording));
    if changed {
        files::write(&path_in(folder, codex, scenario), &recording.to_bytes())?;
    }
    Ok(changed)
}

fn path_in(folder: &Path, codex: &Version, scenario: &str) -> PathBuf {
    folder.join(codex.to_string()).join(format!("{scenario}.jsonl"))
}

/// Whether two recordings are the same but for their times. Saving then keeps the old file, so
/// that a diff of the corpus shows only what codex did differently.
pub fn differs_only_in_time(old: &Recording, new: &Recording) -> bool {
    let [old, new] = [old, new].map(|recording| {
        let mut recording = recording.clone();
        retime(&mut recording, |_| 0);
        recording
    });
    old == new
}
