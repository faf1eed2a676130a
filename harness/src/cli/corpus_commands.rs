//! The commands about the recordings of each version of codex.

use anyhow::Result;

use super::print_result;
use crate::case::corpus_list;
use crate::codex::coverage;
use crate::report::Formats;
use crate::runner::add::AddArgs;

#[derive(clap::Subcommand)]
pub enum CorpusCommand {
    /// Record every scenario on another codex, so that --replay, `run` and `drift` can use it
    ///
    /// It runs real codex on a scripted model, needs no account, and takes a minute or more. The result is
    /// kept in your data folder, or in $CODEX_CONFORM_STORE. It exits 1 if a scenario does not hold on
    /// that codex; the rest is kept all the same.
    #[command(after_help = "Examples:
  codex-conform corpus add latest
  codex-conform corpus add \"$(command -v codex)\"")]
    Add {
        #[command(flatten)]
        args: AddArgs,
        #[command(flatten)]
        formats: Formats,
    },
    /// List the versions of codex that have a corpus
    #[command(after_help = "Example:\n  codex-conform corpus list")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove an added version
    #[command(after_help = "Example:\n  codex-conform corpus remove 0.160.1")]
    Remove {
        /// The version
        #[arg(id = "VERSION")]
        wanted: String,
    },
    /// Show how much of the protocol the recordings hold, and what is missing
    #[command(after_help = "Example:\n  codex-conform corpus coverage 0.177.3")]
    Coverage {
        /// The versions [default: all that have a corpus]
        #[arg(id = "VERSION")]
        versions: Vec<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl CorpusCommand {
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Add { args, formats } => formats.publish(|| Ok(args.run())),
            Self::List { json } => print_result(corpus_list::list(json)?),
            Self::Remove { wanted } => print_result(corpus_list::remove(&wanted)?),
            Self::Coverage { versions, json } => print_result(coverage::describe(&versions, json)?),
        }
    }
}
