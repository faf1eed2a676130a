//! The commands that take one recording, or a log.

use std::path::PathBuf;

use anyhow::Result;

use crate::case;
use crate::recording::{import, lint, redact, reduce, show};

#[derive(clap::Subcommand)]
pub enum RecordingCommand {
    /// Turn another tool's log into a recording
    ///
    /// It finds JSON-RPC frames by their shape, in any line, field, string or array, and says what it leaves out.
    #[command(after_help = "Examples:
  codex-conform import client.log -o sessions/session.jsonl
  codex-conform import sent.log received.log -o session.jsonl")]
    Import {
        /// The log, or - for standard input. Several are one for each direction, or the parts of one in order
        #[arg(required = true, value_name = "LOG")]
        logs: Vec<PathBuf>,
        /// The recording to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// Replace FILE if it exists
        #[arg(long)]
        force: bool,
    },
    /// Read a recording as a timeline, in the terminal or as a page
    ///
    /// A line has: the recording's line, the time, a column for each thread, -> from the client or <-
    /// from the server, and in brackets what it changed. In a column, │ is a running turn, ┊ a
    /// compaction and ? an approval that waits.
    #[command(after_help = "Examples:
  codex-conform show sessions/session-1.jsonl --thread main --method Approval
  codex-conform show concurrent-children --html children.html")]
    Show {
        /// A recording, - for standard input, or a scenario
        #[arg(value_name = "FILE|NAME")]
        source: String,
        /// Write one self-contained page, and print nothing. It replaces no other kind of file
        #[arg(long, value_name = "OUT")]
        html: Option<PathBuf>,
        #[command(flatten)]
        filter: show::Filter,
        /// Whose view to show [default: the first client to connect]
        #[arg(long, value_name = "NAME")]
        client: Option<String>,
        /// For a scenario, the version of codex [default: the pinned one]
        #[arg(long, value_name = "VERSION")]
        codex_version: Option<String>,
    },
    /// Print the projection of a recording as JSON
    #[command(
        after_help = "Example:\n  codex-conform reduce session.jsonl | jq '.sessions[].messages[].text'"
    )]
    Reduce {
        /// The recording, or - for standard input
        file: PathBuf,
        /// Whose view to fold [default: the first client to connect]
        #[arg(long, value_name = "NAME")]
        client: Option<String>,
    },
    /// Check a recording against codex's schema and the rules, and say which side was at fault
    #[command(after_help = "Example:\n  codex-conform lint session.jsonl")]
    Lint {
        /// The recording, or - for standard input
        file: PathBuf,
        /// A version that has a corpus, a schema folder or a codex binary [default: the recording's version, or the nearest built-in one]
        #[arg(long, visible_alias = "codex-version", value_name = "SCHEMA")]
        schema: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Make a recording fit to share: secrets and personal details become pseudonyms
    #[command(after_help = "Examples:
  codex-conform redact sessions/session-1.jsonl -o shared.jsonl --pattern 'ACME-\\d+'
  codex-conform redact sessions/session-1.jsonl -o shared.jsonl --all-text
  codex-conform redact --check tests/recordings")]
    Redact {
        /// The recording, or - for standard input. With --check, any number of files and folders
        #[arg(required = true, value_name = "FILE")]
        inputs: Vec<PathBuf>,
        /// The recording to write
        #[arg(short, long, value_name = "FILE", required_unless_present = "check")]
        output: Option<PathBuf>,
        /// Replace FILE if it exists
        #[arg(long)]
        force: bool,
        /// Write nothing, and exit 1 if there is anything to redact
        #[arg(long, conflicts_with_all = ["output", "force"])]
        check: bool,
        /// Replace all free text: prompts, replies, commands, output and paths. The session keeps its shape
        #[arg(long, conflicts_with = "check")]
        all_text: bool,
        /// Also replace what this regular expression matches, or its group if it has one
        #[arg(long, value_name = "REGEX")]
        pattern: Vec<regex::Regex>,
    },
    /// Turn a recorded session into a case for `check --app`, to which you can add expectations
    ///
    /// It writes the scenario, and a redacted copy of the recording beside it. It tries the case with the reference app.
    #[command(
        after_help = "Example:\n  codex-conform scenario sessions/session.jsonl -o tests/codex/stuck-spinner.yaml"
    )]
    Scenario {
        /// The recording, or - for standard input. Several, or a folder of them, are the processes of one session
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// The scenario to write. Its stem is its name
        #[arg(short, long, value_name = "FILE.yaml")]
        output: PathBuf,
        /// Replace the files if they exist
        #[arg(long)]
        force: bool,
    },
}

impl RecordingCommand {
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Import { logs, output, force } => {
                import::command::save(&logs, &output, force).map(|()| 0)
            }
            Self::Show { source, html, filter, client, codex_version } => {
                let (loaded, _) = case::load(&source, codex_version.as_deref(), None)?;
                show::show(source.as_ref(), loaded, client.as_deref(), &filter, html.as_deref())
                    .map(|()| 0)
            }
            Self::Reduce { file, client } => reduce::print(&file, client.as_deref()).map(|()| 0),
            Self::Lint { file, schema, json } => {
                lint::command::print(&file, schema.as_deref(), json).map(u8::from)
            }
            Self::Redact { inputs, output: Some(output), force, all_text, pattern, .. } => {
                redact::command::copy(&inputs, &output, force, all_text, &pattern).map(|()| 0)
            }
            Self::Redact { inputs, pattern, .. } => {
                redact::command::audit(&inputs, &pattern).map(u8::from)
            }
            Self::Scenario { files, output, force } => {
                case::from_recording::write(&files, &output, force).map(|()| 0)
            }
        }
    }
}
