//! Finds the scenarios that a command line names.

use std::{io::Read, path::Path};

use anyhow::{Context, Result, bail, ensure};
use codex_projection::corpus;
use rayon::prelude::*;

use super::{MAX_SCENARIO_BYTES, Scenario};
use crate::files;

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
    files.into_par_iter().map(parse).collect()
}

fn from_disk(root: &Path) -> Result<Vec<Scenario>> {
    let mut scenarios = Vec::new();
    for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
        let path = entry?.into_path();
        let is_yaml =
            path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
        if !path.is_dir() && (is_yaml || path == root) {
            let mut text = String::new();
            let read =
                files::open(&path)?.take(MAX_SCENARIO_BYTES as u64 + 1).read_to_string(&mut text);
            read.with_context(|| format!("cannot read {}", path.display()))?;
            scenarios.push(Scenario::parse(&path.to_string_lossy(), &text)?);
        }
    }
    Ok(scenarios)
}
