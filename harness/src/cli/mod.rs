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
    CheckCommand(Box<check_commands::CheckCommand>),
    #[command(flatten)]
    ServerCommand(server_commands::ServerCommand),
    #[command(flatten)]
    Reading(recording_commands::RecordingCommand),
    #[command(flatten)]
    MaintenanceCommand(maintenance_commands::MaintenanceCommand),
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
        AnyCommand::CheckCommand(command) => command.run(),
        AnyCommand::ServerCommand(command) => command.run(),
        AnyCommand::Reading(command) => command.run(),
        AnyCommand::MaintenanceCommand(command) => command.run(),
    };
    result.map_or_else(|error| fail(&format!("error: {error:#}")), ExitCode::from)
}

/// An error can quote an argument or a file, and so a secret.
fn fail(message: &str) -> ExitCode {
    terminal::note(redact::text::masked(message));
    2.into()
}

/// Prints a command's result, and gives the exit code of success.
fn said(text: impl AsRef<str>) -> Result<u8> {
    Ok(terminal::say(text).map(|()| 0)?)
}
