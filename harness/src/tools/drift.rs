//! Prints what changed between two schemas.

use anyhow::Result;
use serde_json::json;

use crate::platform::terminal;
use crate::protocol::schema::{Change, Schema, drift};

pub fn print(old_name: &str, new_name: &str, as_json: bool) -> Result<bool> {
    let (old, new) = (Schema::load(old_name)?, Schema::load(new_name)?);
    let changes = drift(&old, &new);
    let (breaking, compatible) =
        changes.split_at(changes.partition_point(|change| change.breaking));
    let old = old.stamp.codex.as_deref().unwrap_or(old_name);
    let new = new.stamp.codex.as_deref().unwrap_or(new_name);
    let mut text = String::new();
    for (title, changes) in [("Breaking", breaking), ("Compatible", compatible)] {
        if !changes.is_empty() {
            text += &format!("{title}:\n{}\n", changes.iter().map(line).collect::<String>());
        }
    }
    text +=
        &format!("{old} -> {new}: {} breaking, {} compatible", breaking.len(), compatible.len());
    let json = json!({ "old": old, "new": new, "breaking": breaking.len(), "changes": changes });
    terminal::say(if as_json { format!("{json:#}") } else { text })?;
    Ok(!breaking.is_empty())
}

fn line(change: &Change) -> String {
    let Change { kind, change: verb, name, detail, .. } = change;
    let why = change.why.map(|why| format!(": {why}")).unwrap_or_default();
    let mark = if change.reducer_reads { "  [the reducer reads this]" } else { "" };
    format!("  {verb:8} {kind:6} {name} ({detail}){why}{mark}\n")
}
