//! The commands about versions of codex, and about this program.

use std::path::PathBuf;

use anyhow::Result;
use clap::CommandFactory;
use codex_projection::surface::PINNED_VERSION;

use super::corpus_commands::CorpusCommand;
use super::{Cli, print_result};
use crate::codex::drift::DriftArgs;
use crate::codex::{Codex, schema, version};
use crate::server::live;

#[derive(clap::Subcommand)]
pub enum MaintenanceCommand {
    /// Add, list and measure the recordings of each version of codex
    #[command(subcommand, after_help = "Example:\n  codex-conform corpus add latest")]
    Corpus(CorpusCommand),
    /// Show what changed between two versions of codex: in the schema, and in what each scenario gave
    ///
    /// It exits 1 if a change to the schema breaks clients.
    #[command(after_help = "Examples:
  codex-conform drift 0.142.5 \"$(command -v codex)\"
  codex-conform drift 0.142.5 0.177.3 --open-enums --used-by sessions/*.jsonl")]
    Drift(DriftArgs),
    /// Vendor a codex version's schema, and regenerate the method tables if it is the pinned one
    ///
    /// This maintains the project itself. Run it at the root of a checkout.
    #[command(after_help = "Example:\n  codex-conform surface 0.177.3")]
    Surface {
        /// The version of codex
        #[arg(id = "VERSION", default_value = PINNED_VERSION)]
        codex: semver::Version,
        /// Read upstream's committed schema from this folder, rather than export it from codex
        #[arg(long, value_name = "DIR", requires = "commit")]
        from: Option<PathBuf>,
        /// The upstream commit that DIR is from
        #[arg(long, value_name = "ID", requires = "from")]
        commit: Option<String>,
        /// Make this version the pinned one
        #[arg(long)]
        pin: bool,
    },
    /// Ask real codex what it accepts, refuses and answers, and save that for the replay to follow
    ///
    /// This maintains the project itself. Run it at the root of a checkout, after `surface`.
    #[command(after_help = "Example:\n  codex-conform survey 0.177.3")]
    Survey {
        /// The version of codex
        #[arg(id = "VERSION", default_value = PINNED_VERSION)]
        codex: semver::Version,
    },
    /// Install a version of codex if it is missing, and print the path of its binary
    ///
    /// It uses npm, or else pip and OpenAI's wheel. `check` and `fuzz` do the same by themselves.
    #[command(
        after_help = "Example:\n  codex-conform drift 0.142.5 \"$(codex-conform install-codex latest)\""
    )]
    InstallCodex {
        /// A version, or a tag such as `latest` [default: the one that `check` takes]
        #[arg(id = "VERSION")]
        wanted: Option<String>,
        /// The folder that holds the installations [default: in your data folder, or in $CODEX_CONFORM_STORE]
        #[arg(long, value_name = "DIR")]
        into: Option<PathBuf>,
    },
    /// Print the completions for a shell
    #[command(
        after_help = "Example:\n  codex-conform completions bash > ~/.local/share/bash-completion/completions/codex-conform"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl MaintenanceCommand {
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Corpus(command) => command.run(),
            Self::Drift(args) => args.print().map(u8::from),
            Self::Surface { codex, from, commit, pin } => {
                print_result(schema::surface(&codex.to_string(), from.as_deref(), commit, pin)?)
            }
            Self::Survey { codex } => live::save_survey(&codex.to_string()).map(|()| 0),
            Self::InstallCodex { wanted, into } => {
                let wanted = wanted.unwrap_or_else(|| version::newest().to_string());
                let codex = match into {
                    Some(folder) => Codex::install(&wanted, &folder)?,
                    None => Codex::stored(&wanted)?,
                };
                print_result(codex.path.to_string_lossy())
            }
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "codex-conform", &mut script);
                print_result(String::from_utf8(script)?)
            }
        }
    }
}
