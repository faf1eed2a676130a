use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::{
    schema::{Change, Schema, drift},
    terminal,
};

/// Show what changed between two versions of codex, and what of it breaks clients
#[derive(clap::Args)]
#[command(after_help = "Example:\n  codex-conform drift 0.142.5 \"$(command -v codex)\"")]
pub struct Args {
    /// A vendored version, a schema folder or a codex binary
    old: String,
    /// The same, for the newer codex
    new: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (old, new) = (Schema::load(&args.old)?, Schema::load(&args.new)?);
    let changes = drift(&old, &new);
    let (breaking, compatible) =
        changes.split_at(changes.partition_point(|change| change.breaking));
    let old = old.stamp.codex.as_ref().unwrap_or(&args.old);
    let new = new.stamp.codex.as_ref().unwrap_or(&args.new);
    if args.json {
        terminal::say(format!(
            "{:#}",
            json!({ "old": old, "new": new, "breaking": breaking.len(), "changes": changes })
        ))?;
    } else {
        for (title, changes) in [("Breaking", breaking), ("Compatible", compatible)] {
            if !changes.is_empty() {
                terminal::say(format!(
                    "{title}:\n{}",
                    changes.iter().map(line).collect::<String>()
                ))?;
            }
        }
        terminal::say(format!(
            "{old} -> {new}: {} breaking, {} compatible",
            breaking.len(),
            compatible.len()
        ))?;
    }
    Ok(u8::from(!breaking.is_empty()).into())
}

fn line(change: &Change) -> String {
    let Change { kind, change: verb, name, detail, .. } = change;
    let why = change.why.map(|why| format!(": {why}")).unwrap_or_default();
    let mark = if change.reducer_reads { "  [the reducer reads this]" } else { "" };
    format!("  {verb:8} {kind:6} {name} ({detail}){why}{mark}\n")
}
