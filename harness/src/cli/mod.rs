//! The command line: arguments in, one call, and an exit code out.

mod check_commands;
mod corpus_commands;
mod init;
mod maintenance_commands;
mod recording_commands;
mod server_commands;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::platform::{os, terminal};
use crate::recording::redact;

/// Record, replay and check sessions of `codex app-server`.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 all is well, 1 findings, 2 wrong usage or unreadable input, 128 + N after signal N."
)]
struct Cli {
    #[command(subcommand)]
    command: AnyCommand,
}

#[derive(Subcommand)]
enum AnyCommand {
    #[command(flatten)]
    Check(Box<check_commands::CheckCommand>),
    #[command(flatten)]
    Server(server_commands::ServerCommand),
    #[command(flatten)]
    Recording(recording_commands::RecordingCommand),
    #[command(flatten)]
    Maintenance(maintenance_commands::MaintenanceCommand),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    os::with_full_stack(run)
}

fn run() -> ExitCode {
    let cli = match Cli::try_parse_from(os::arguments()) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => return fail(error.render().to_string().trim_end()),
        Err(help) => help.exit(),
    };
    let result = match cli.command {
        AnyCommand::Check(command) => command.run(),
        AnyCommand::Server(command) => command.run(),
        AnyCommand::Recording(command) => command.run(),
        AnyCommand::Maintenance(command) => command.run(),
    };
    result.map_or_else(|error| fail(&format!("error: {error:#}")), ExitCode::from)
}

/// An error can quote an argument or a file, and so a secret.
fn fail(message: &str) -> ExitCode {
    terminal::note(redact::text::masked(message));
    2.into()
}

/// Prints a command's result, and gives the exit code of success.
fn print_result(text: impl AsRef<str>) -> Result<u8> {
    Ok(terminal::say(text).map(|()| 0)?)
}
