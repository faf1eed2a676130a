use std::{
    path::{Path, PathBuf, absolute},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};

use super::replay::Options;
use crate::{shim, terminal};

/// Write a `codex` executable that records or replays, for clients that take only a path
///
/// It prints the executable's path. Any number of processes can run it at once.
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("mode").args(["record", "replay"]).required(true),
    after_help = "Examples:
  codex-conform shim bin --record sessions
  codex-conform shim bin --replay sessions/session-1.jsonl"
)]
pub struct Args {
    /// The folder to write it in
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Run real codex, and record each session to a new file in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "Options")]
    record: Option<PathBuf>,
    /// The real codex [default: the first on PATH that is no shim]
    #[arg(long, value_name = "PATH", conflicts_with = "replay")]
    codex: Option<PathBuf>,
    /// Replay this recording or scenario
    #[arg(long, value_name = "FILE|NAME")]
    replay: Option<String>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let path = match (&args.replay, &args.record) {
        (Some(source), _) => {
            ensure!(source != "-", "a shim needs a file or a name, and cannot read standard input");
            // A mistake shows now, and not on the stderr of a client that discards it.
            args.options.script(source)?;
            let source =
                if Path::new(source).is_file() { absolute(source)? } else { source.into() };
            let state = absolute(args.folder.join("codex.state"))?;
            let mut words = vec![source.into(), "--state".into(), state.clone().into()];
            words.extend(args.options.to_words()?);
            let path = shim::replaying(&args.folder, &words, None)?;
            let _ = std::fs::remove_file(state);
            path
        }
        (None, recordings) => {
            let codex = args.codex.clone().or_else(shim::real_codex);
            let codex = absolute(codex.context("there is no codex on PATH; pass --codex PATH")?)?;
            ensure!(codex.is_file(), "there is no {}", codex.display());
            ensure!(!shim::is_shim(&codex), "{} is a shim itself", codex.display());
            shim::recording(
                &args.folder,
                &codex,
                &absolute(recordings.clone().unwrap_or_default())?,
            )?
        }
    };
    terminal::say(path.to_string_lossy())?;
    Ok(ExitCode::SUCCESS)
}
