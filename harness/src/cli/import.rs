use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;

use crate::{
    files::{self, Draft},
    import::import,
    terminal,
};

/// Turn another tool's log into a recording
///
/// The log has a JSON-RPC frame a line, bare or in a wrapper such as {"dir", "msg"}, of one side or both.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  codex-conform import client.log -o session.jsonl")]
pub struct Args {
    /// The log, or - for standard input
    log: PathBuf,
    /// The recording to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    files::refuse_to_overwrite(&args.output, args.force)?;
    files::refuse_same_file(&args.output, &args.log)?;
    let imported = import(&args.log)?;
    let mut draft = Draft::new(&args.output, true)?;
    draft.write(&imported.recording.to_bytes())?;
    draft.finish()?;

    for (line, why) in imported.skipped.iter().take(5) {
        terminal::note(format!("warning: {}: line {line} was skipped: {why}", args.log.display()));
    }
    let frames =
        imported.recording.records.iter().filter(|record| record.frame().is_some()).count();
    let codex = imported.recording.header.codex.as_deref().unwrap_or("of unknown version");
    terminal::note(format!(
        "imported {frames} frames of codex {codex}; lines skipped: {}",
        imported.skipped.len()
    ));
    Ok(ExitCode::SUCCESS)
}
