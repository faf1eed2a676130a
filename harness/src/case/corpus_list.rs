//! The corpora that there are: `corpus list` and `corpus remove`.

use anyhow::{Result, ensure};
use semver::Version;
use serde_json::json;

use super::{Scenario, embedded};
use crate::codex::store::Manifest;
use crate::codex::{StoreDraft, store, version};
use crate::platform::table;
use crate::platform::terminal::{quoted, shorten};

pub fn list(as_json: bool) -> Result<String> {
    let scenarios = embedded()?;
    let mut rows = String::new();
    // They are kept out of the table, in which a line with no cells would end the columns.
    let mut notes_of_rows = Vec::new();
    let mut entries = Vec::new();
    for codex in version::all() {
        let name = codex.to_string();
        let is_added = store::is_added(&name);
        let is_default = codex == version::newest();
        let recordings = store::recorded(&name).len();
        let folder = if is_added { Some(store::folder(&name)?) } else { None };
        let origin = match &folder {
            Some(folder) => format!("added, in {}", folder.display()),
            None if is_default => "built in, and the default".into(),
            None => "built in".into(),
        };
        rows += &format!("{name}\t{recordings} recordings\t{origin}\n");
        let mut notes = Vec::new();
        let mut manifest = None;
        if is_added {
            manifest =
                Manifest::of(&codex).map_err(|error| notes.push(format!("  {error:#}"))).ok();
        }
        let stale = manifest.as_ref().map_or(0, |manifest| stale(&scenarios, &codex, manifest));
        if stale > 0 {
            notes.push(format!(
                "  scenarios that are newer than it: {stale}; run `codex-conform corpus add {name}` again"
            ));
        }
        let set_aside = manifest.unwrap_or_default().set_aside;
        notes.extend(set_aside.iter().map(|(scenario, failure)| {
            let gist = Vec::from_iter(failure.lines().skip(1).take(3).map(str::trim)).join(" ");
            format!("  set aside: {scenario}: {}", shorten(&gist, 160))
        }));
        notes_of_rows.push(notes);
        entries.push(json!({
            "version": name, "builtIn": !is_added, "default": is_default, "folder": folder,
            "recordings": recordings, "stale": stale, "setAside": set_aside,
        }));
    }
    if as_json {
        return Ok(format!("{:#}", json!(entries)));
    }
    let mut lines = Vec::new();
    for (row, notes) in table::aligned(&rows).lines().zip(notes_of_rows) {
        lines.push(row.to_owned());
        lines.extend(notes);
    }
    Ok(lines.join("\n"))
}

fn stale(scenarios: &[Scenario], codex: &Version, manifest: &Manifest) -> usize {
    let is_stale = |scenario: &&Scenario| {
        scenario.source().is_some_and(|source| !manifest.has(&source.name, source.hash()))
    };
    scenarios.iter().filter(is_stale).filter(|scenario| scenario.applies_to(codex)).count()
}

pub fn remove(wanted: &str) -> Result<String> {
    ensure!(!store::is_built_in(wanted), "codex {wanted} is built in, and stays");
    ensure!(store::is_added(wanted), "codex {} is not in `corpus list`", quoted(wanted));
    let codex = wanted.parse()?;
    StoreDraft::remove(&codex)?;
    Ok(format!("removed codex {codex}"))
}
