use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;

use super::replay::load;
use crate::{
    files, judge,
    show::{Filter, Timeline, html, text},
};

/// Read a recording as a timeline, in the terminal or as a page
///
/// A line has: the recording's line, the time, a column for each thread, -> from the client or <-
/// from the server, and in brackets what it changed. In a column, │ is a running turn, ┊ a
/// compaction and ? an approval that waits.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  codex-conform show session.jsonl --thread main --method Approval
  codex-conform show concurrent-children --html children.html")]
pub struct Args {
    /// A recording, - for standard input, or a scenario
    #[arg(value_name = "FILE|NAME")]
    source: String,
    /// Write one self-contained page, and print nothing
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Whose view to show [default: the first client to connect]
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
    /// For a scenario, the version of codex [default: the pinned one]
    #[arg(long, value_name = "VERSION")]
    codex_version: Option<String>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (recording, lines, _) = load(&args.source, args.codex_version.as_deref())?;
    judge::ensure_client(&judge::clients(&recording.records), args.client.as_deref())?;
    let mut timeline = Timeline::new(&recording, &lines, args.client.as_deref());
    timeline.keep(&args.filter)?;
    match &args.html {
        Some(path) => {
            files::refuse_same_file(path, args.source.as_ref())?;
            let title = std::path::Path::new(&args.source)
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            files::write(path, html::of_recording(&title, &timeline, &recording).as_bytes())?
        }
        None => text::print(&timeline)?,
    }
    Ok(ExitCode::SUCCESS)
}
