//! Prints what changed between two versions of codex: in their schemas, and in what they did.

mod behaviour;
mod trace;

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
        let old_source = self.old.as_deref().unwrap_or(PINNED_VERSION);
        let new_source = self.new.as_deref().or(self.codex_version.as_deref()).unwrap_or_default();
        let (old, new) = (Schema::load(old_source)?, Schema::load(new_source)?);
        let old_name = old.stamp.codex.as_deref().unwrap_or(old_source);
        let new_name = new.stamp.codex.as_deref().unwrap_or(new_source);
        let mut usage = (!self.used_by.is_empty()).then(|| self.usage(&old)).transpose()?;

        let mut changes = drift(&old, &new);
        let all = changes.len();
        // No old recording can hold what only the new codex says, and still the client gets it.
        let is_unasked = |change: &&Change| {
            (change.kind, change.change) == ("method", "added") && change.detail != "client request"
        };
        let new_methods = changes.iter().filter(is_unasked).map(|change| change.name.clone());
        let used = usage
            .as_ref()
            .map(|usage| usage.methods().iter().cloned().chain(new_methods).collect());
        changes.retain(|change| {
            !(self.open_enums && (change.kind, change.change) == ("value", "added"))
        });
        changes.retain(|change| usage.as_mut().is_none_or(|usage| usage.meets(change)));
        let recordings = |source, name| {
            Recordings::of(source).or_else(|| Recordings::of(name)).or_else(|| {
                terminal::note(format!(
                    "note: {name} has no recordings, so only the schemas are compared; `corpus add` makes them"
                ));
                None
            })
        };
        let both = recordings(old_source, old_name).zip(recordings(new_source, new_name));
        let compare = |(old, new)| Comparison::of(&old, &new, used.as_ref());
        let compared = both.map(compare).transpose()?;

        let (breaking, compatible) =
            changes.split_at(changes.partition_point(|change| change.breaking));
        let left_out = all - changes.len();
        if self.json {
            let report = json!({
                "old": old_name, "new": new_name, "breaking": breaking.len(), "changes": changes,
                "leftOut": left_out, "behaviour": compared,
            });
            terminal::say(format!("{report:#}"))?;
            return Ok(!breaking.is_empty());
        }
        let mut text = String::new();
        for (title, changes) in [("Breaking", breaking), ("Compatible", compatible)] {
            if !changes.is_empty() {
                let rows: String = changes.iter().map(line).collect();
                text += &format!("{title}:\n{}\n", table::aligned(&rows));
            }
        }
        text.extend(compared.as_ref().map(|compared| compared.text(old_name, new_name)));
        text += &format!(
            "{old_name} -> {new_name}: {} breaking, {} compatible",
            breaking.len(),
            compatible.len()
        );
        text.extend((left_out > 0).then(|| format!(", {left_out} left out")));
        let differing =
            compared.map(|compared| compared.scenarios.len()).filter(|count| *count > 0);
        text.extend(differing.map(|count| format!("; scenarios that differ: {count}")));
        terminal::say(text)?;
        Ok(!breaking.is_empty())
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

fn line(change: &Change) -> String {
    let Change { kind, change: what, name, detail, .. } = change;
    let why = change.why.map(|why| format!(": {why}")).unwrap_or_default();
    let mark = if change.reducer_reads { "  [the reducer reads this]" } else { "" };
    format!("  {what}\t{kind}\t{name} ({detail}){why}{mark}\n")
}
