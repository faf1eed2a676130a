//! Finds the scenarios that a command line names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use codex_projection::corpus;
use rayon::prelude::*;

use super::corpus::{Corpus, DEFAULT_FOLDER};
use super::{Label, MAX_SCENARIO_BYTES, Scenario, line_of, need};
use crate::codex::version::version;
use crate::platform::files;
use crate::protocol::reader::Numbered;
use crate::protocol::{MAIN, reader};

/// The scenarios that came with this binary, by topic and then by name.
pub fn embedded() -> Result<Vec<Scenario>> {
    select(&[])
}

/// Each of `wanted` is a scenario's name, a topic, a YAML file or a folder of them. With none,
/// all that are embedded. One that matches nothing is an error.
pub fn select(wanted: &[String]) -> Result<Vec<Scenario>> {
    let mut chosen = if wanted.is_empty() { embedded_where(|_| true)? } else { Vec::new() };
    for wanted in wanted {
        let mut found = embedded_where(|path| names_of(path).contains(&wanted.as_str()))?;
        if found.is_empty() && Path::new(wanted).exists() {
            found = from_disk(Path::new(wanted))?;
        }
        if found.is_empty() {
            let names = corpus::scenarios().map(|(path, _)| names_of(path)[1]);
            let close: Vec<_> =
                names.filter(|name| wanted.split('-').all(|word| name.contains(word))).collect();
            let hint = if close.is_empty() {
                "`run --list` shows them".into()
            } else {
                format!("try {}", close.join(", "))
            };
            bail!("no scenario matches `{wanted}`; {hint}");
        }
        for scenario in found {
            match chosen.iter().find(|other| other.name == scenario.name) {
                // They would share one recording.
                Some(other) => ensure!(
                    other.path == scenario.path,
                    "{} and {} have the same name",
                    other.path,
                    scenario.path
                ),
                None => chosen.push(scenario),
            }
        }
    }
    Ok(chosen)
}

/// What FILE|NAME stands for: a recording, with the lines of its records if it is a file. Then the
/// client that a scenario's `check` is about.
pub(crate) fn load(
    source: &str,
    codex: Option<&str>,
    corpus: Option<&Path>,
) -> Result<(Numbered, Option<String>)> {
    let path = Path::new(source);
    let is_name = !source.contains(['/', '.']) && source != "-" && !path.is_file();
    if !is_name && !files::has_extension(path, files::YAML) {
        let loaded = reader::load(path)?;
        ensure_agrees(codex, source, loaded.0.header.codex.as_deref())?;
        return Ok((loaded, None));
    }
    let [scenario] = &select(&[source.into()])?[..] else {
        bail!("`{source}` is a topic; name one scenario, as `run --list` shows them");
    };
    if let Some(own) = scenario.own_version() {
        ensure_agrees(codex, source, Some(&own.to_string()))?;
    }
    let codex = scenario.own_version().map_or_else(|| version(codex), Ok)?;
    if scenario.is_embedded {
        if let Some(why) = scenario.why_not_for(&codex) {
            bail!("{source}: {why}");
        }
    } else if let Some(corpus) = corpus {
        need::learn_from(corpus)?;
    }
    let recording = Corpus::nearest_to(corpus.unwrap_or(DEFAULT_FOLDER.as_ref()), scenario, &codex)
        .recording(&codex, scenario)?;
    Ok(((recording, Vec::new()), scenario.check().and_then(|case| case.client.clone())))
}

/// A recording is of one version, so `--codex-version` cannot choose another.
fn ensure_agrees(asked: Option<&str>, source: &str, own: Option<&str>) -> Result<()> {
    let Some(asked) = asked else { return Ok(()) };
    let fact = match own {
        Some(own) if own == asked => return Ok(()),
        Some(own) => format!("is of codex {own}"),
        None => "names no version of codex".into(),
    };
    bail!("--codex-version {asked} does not apply: {source} {fact}; leave the flag out")
}

/// The scenario with this name or in this file, for its model alone.
pub(crate) fn script(source: &str) -> Result<Scenario> {
    let scenario = match files::has_extension(source.as_ref(), files::YAML) {
        true => {
            Scenario::read(source, &files::read_text(source.as_ref(), MAX_SCENARIO_BYTES)?, true)?
        }
        false => base(source)?,
    };
    let has_main = scenario.source().is_some_and(|source| source.file.model.contains_key(MAIN));
    ensure!(has_main, "{source}: it needs a `model` with the lane `main`");
    ensure!(
        scenario.label() == Label::Live,
        "{source} changes what codex sent, so only --replay can play it"
    );
    Ok(scenario)
}

/// The built-in scenario with this name.
pub(crate) fn base(name: &str) -> Result<Scenario> {
    let found = embedded_where(|path| names_of(path)[1] == name)?.pop();
    found
        .with_context(|| format!("no built-in scenario is named `{name}`; `run --list` shows them"))
}

/// The topic and the name.
fn names_of(path: &str) -> [&str; 2] {
    path.trim_end_matches(".yaml").split_once('/').unwrap_or_default().into()
}

fn embedded_where(wanted: impl Fn(&str) -> bool) -> Result<Vec<Scenario>> {
    let mut files: Vec<_> = corpus::scenarios().filter(|(path, _)| wanted(path)).collect();
    files.sort_by_key(|(path, _)| names_of(path));
    let parse = |(path, text)| {
        Ok(Scenario { is_embedded: true, ..Scenario::parse(&format!("scenarios/{path}"), text)? })
    };
    // Starting the threads costs more than one file does, and `replay` is waited for.
    if files.len() == 1 {
        return files.into_iter().map(parse).collect();
    }
    files.into_par_iter().map(parse).collect()
}

fn from_disk(root: &Path) -> Result<Vec<Scenario>> {
    let read = |path: &PathBuf| {
        let mut scenario =
            Scenario::parse(&path.to_string_lossy(), &files::read_text(path, MAX_SCENARIO_BYTES)?)?;
        if !scenario.questions().is_empty() {
            need::learn_from(&path.with_file_name(DEFAULT_FOLDER))?;
            need::learn_from(DEFAULT_FOLDER.as_ref())?;
        }
        if let Some(named) = &scenario.file.recording {
            let loaded = reader::load(&path.with_file_name(&named.value));
            let place = || format!("{}:{}", scenario.path, line_of(named));
            scenario.adopted = Some(loaded.with_context(place)?.0);
        }
        Ok(scenario)
    };
    files::under(root, files::YAML)?.iter().map(read).collect()
}
