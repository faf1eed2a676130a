//! Prints what changed between two versions of codex: in their schemas, and in what they did.

mod behaviour;
mod trace;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use codex_projection::surface::PINNED_VERSION;
use serde_json::json;

use self::behaviour::Comparison;
use super::recordings::Recordings;
use super::schema::{Change, Schema, Usage, drift};
use crate::platform::{files, table, terminal};
use crate::protocol::reader;

#[derive(clap::Args)]
pub struct DriftArgs {
    /// A version that has a corpus, a schema folder or a codex binary
    #[arg(required_unless_present = "codex_version")]
    old: Option<String>,
    /// The same, for the newer codex
    #[arg(required_unless_present = "codex_version", conflicts_with = "codex_version")]
    new: Option<String>,
    /// Stands for NEW. OLD is then the pinned version, unless it is given
    #[arg(long, value_name = "VERSION")]
    codex_version: Option<String>,
    /// Keep only what touches the methods and fields in these recordings of a client, or folders of them
    #[arg(long, value_name = "RECORDING", num_args = 1..)]
    used_by: Vec<PathBuf>,
    /// Leave out new enum values, for a client that tolerates those it does not know
    #[arg(long)]
    open_enums: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl DriftArgs {
    /// Whether a change is breaking.
    pub fn print(&self) -> Result<bool> {
        let drift = self.compare()?;
        terminal::say(if self.json { drift.json() } else { drift.text() })?;
        Ok(drift.breaking() > 0)
    }

    fn compare(&self) -> Result<Drift> {
        let old_source = self.old.as_deref().unwrap_or(PINNED_VERSION);
        let new_source = self.new.as_deref().or(self.codex_version.as_deref()).unwrap_or_default();
        let old = Schema::load(old_source)?;
        let new = Schema::load(new_source)?;
        let old_name = old.stamp.codex.as_deref().unwrap_or(old_source);
        let new_name = new.stamp.codex.as_deref().unwrap_or(new_source);

        let mut changes = drift(&old, &new);
        let all = changes.len();
        let mut used = None;
        if !self.used_by.is_empty() {
            let mut usage = self.usage(&old)?;
            used = Some(methods_met(&usage, &changes));
            changes.retain(|change| usage.meets(change));
        }
        if self.open_enums {
            changes.retain(|change| (change.kind, change.change) != ("value", "added"));
        }
        let behaviour =
            match (recordings_of(old_source, old_name), recordings_of(new_source, new_name)) {
                (Some(old), Some(new)) => Some(Comparison::of(&old, &new, used.as_ref())?),
                _ => None,
            };
        let left_out = all - changes.len();
        Ok(Drift { old: old_name.into(), new: new_name.into(), changes, left_out, behaviour })
    }

    fn usage<'a>(&self, schema: &'a Schema) -> Result<Usage<'a>> {
        let mut usage = Usage::of(schema);
        for given in &self.used_by {
            let paths = files::under(given, &["jsonl"])?;
            ensure!(!paths.is_empty(), "{} holds no .jsonl file", given.display());
            for path in paths {
                usage.take(&reader::load(&path)?.0.records);
            }
        }
        if !usage.has_sent() {
            bail!(
                "no recording of --used-by has a request of the client, so they cannot show what it uses"
            );
        }
        Ok(usage)
    }
}

/// What differs between two versions.
struct Drift {
    old: String,
    new: String,
    /// The breaking ones first.
    changes: Vec<Change>,
    /// How many more the flags have left out.
    left_out: usize,
    /// None unless both versions have recordings.
    behaviour: Option<Comparison>,
}

impl Drift {
    fn breaking(&self) -> usize {
        self.changes.partition_point(|change| change.breaking)
    }

    fn json(&self) -> String {
        let report = json!({
            "old": self.old, "new": self.new, "breaking": self.breaking(), "changes": self.changes,
            "leftOut": self.left_out, "behaviour": self.behaviour,
        });
        format!("{report:#}")
    }

    fn text(&self) -> String {
        let Self { old, new, left_out, .. } = self;
        let (breaking, compatible) = self.changes.split_at(self.breaking());
        let mut text = String::new();
        for (title, changes) in [("Breaking", breaking), ("Compatible", compatible)] {
            if !changes.is_empty() {
                let rows: String = changes.iter().map(line).collect();
                text += &format!("{title}:\n{}\n", table::aligned(&rows));
            }
        }
        if let Some(behaviour) = &self.behaviour {
            text += &behaviour.text(old, new);
        }
        text += &format!(
            "{old} -> {new}: {} breaking, {} compatible",
            breaking.len(),
            compatible.len()
        );
        if *left_out > 0 {
            text += &format!(", {left_out} left out");
        }
        if let Some(behaviour) = &self.behaviour
            && !behaviour.scenarios.is_empty()
        {
            text += &format!("; scenarios that differ: {}", behaviour.scenarios.len());
        }
        text
    }
}

/// The methods that a client uses, and those that only the new codex sends. No old recording can
/// hold the latter, and still the client gets them.
fn methods_met(usage: &Usage<'_>, changes: &[Change]) -> BTreeSet<String> {
    let mut methods = usage.methods().clone();
    for change in changes {
        if (change.kind, change.change) == ("method", "added") && change.detail != "client request"
        {
            methods.insert(change.name.clone());
        }
    }
    methods
}

fn recordings_of(source: &str, name: &str) -> Option<Recordings> {
    let recordings = Recordings::of(source).or_else(|| Recordings::of(name));
    if recordings.is_none() {
        terminal::note(format!(
            "note: {name} has no recordings, so only the schemas are compared; `corpus add` makes them"
        ));
    }
    recordings
}

fn line(change: &Change) -> String {
    let Change { kind, change: what, name, detail, .. } = change;
    let why = change.why.map(|why| format!(": {why}")).unwrap_or_default();
    let mark = if change.reducer_reads { "  [the reducer reads this]" } else { "" };
    format!("  {what}\t{kind}\t{name} ({detail}){why}{mark}\n")
}
