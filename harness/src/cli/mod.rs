//! The command line. Each command has a file, which parses, calls the library and prints.

mod check;
mod drift;
mod fuzz;
mod import;
mod lint;
mod record;
mod redact;
mod reduce;
mod replay;
mod report;
mod run;
mod scenario;
mod shim;
mod show;
mod surface;
mod trial;

use std::{num::NonZeroUsize, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::{live, terminal};

/// Where codex is installed from npm, unless a flag says otherwise.
const INSTALL_FOLDER: &str = "target/codex";

/// Record, replay and check sessions of `codex app-server`.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 all is well, 1 findings, 2 wrong usage or unreadable input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Record(record::Args),
    Reduce(reduce::Args),
    Replay(replay::Args),
    Shim(shim::Args),
    Check(check::Args),
    Fuzz(fuzz::Args),
    /// Be the driver of the reference client, for `check` and `fuzz`
    #[command(after_help = "Example:\n  codex-conform check --can all -- codex-conform driver")]
    Driver,
    Import(import::Args),
    Show(show::Args),
    Lint(lint::Args),
    Redact(redact::Args),
    Scenario(scenario::Args),
    Drift(drift::Args),
    Surface(surface::Args),
    /// Install a version of codex from npm if it is missing, and print the path of its binary
    #[command(
        after_help = "Example:\n  codex-conform drift 0.142.5 \"$(codex-conform install-codex latest)\""
    )]
    InstallCodex {
        /// A version, or an npm tag such as `latest`
        #[arg(id = "VERSION")]
        wanted: String,
        /// The folder that holds the installations
        #[arg(long, value_name = "DIR", default_value = INSTALL_FOLDER)]
        into: PathBuf,
    },
    /// Print the completions for a shell
    #[command(
        after_help = "Example:\n  codex-conform completions bash > ~/.local/share/bash-completion/completions/codex-conform"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// The MCP server that scenarios use to provoke an elicitation
    #[command(hide = true)]
    McpAsker,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run(args) => run::run(&args),
        Command::Record(args) => record::run(args),
        Command::Reduce(args) => reduce::run(&args),
        Command::Replay(args) => replay::run(args),
        Command::Shim(args) => shim::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Driver => crate::driver::main().map(|()| ExitCode::SUCCESS),
        Command::Lint(args) => lint::run(&args),
        Command::Fuzz(args) => fuzz::run(&args),
        Command::Show(args) => show::run(&args),
        Command::Redact(args) => redact::run(&args),
        Command::Scenario(args) => scenario::run(&args),
        Command::Completions { shell } => completions(shell),
        Command::Import(args) => import::run(&args),
        Command::Drift(args) => drift::run(&args),
        Command::Surface(args) => surface::run(args),
        Command::InstallCodex { wanted, into } => install(&wanted, &into),
        Command::McpAsker => live::mcp::serve().map(|()| ExitCode::SUCCESS).map_err(Into::into),
    };
    result.unwrap_or_else(|error| report_error(&error).into())
}

/// Prints an error that ends the command, and returns the exit code for it.
fn report_error(error: &anyhow::Error) -> u8 {
    terminal::note(format!("error: {error:#}"));
    2
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "codex-conform", &mut script);
    terminal::say(String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}

fn install(version: &str, folder: &std::path::Path) -> Result<ExitCode> {
    terminal::say(live::Codex::install(version, folder)?.path.to_string_lossy())?;
    Ok(ExitCode::SUCCESS)
}

/// How many things run at once: what was asked for, or so many a core.
fn jobs(asked: Option<NonZeroUsize>, per_core: usize) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    asked.map_or((cores * per_core).min(16), NonZeroUsize::get)
}
