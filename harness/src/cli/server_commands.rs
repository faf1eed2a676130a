//! The commands that a client takes for codex.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::print_result;
use crate::codex::{Codex, argv};
use crate::platform::watchdog;
use crate::recording::proxy;
use crate::server::replay::command::ReplayArgs;
use crate::server::{fixture, live, relay, shim};

#[derive(clap::Subcommand)]
pub enum ServerCommand {
    /// Run a server behind a transparent proxy, and record the session
    ///
    /// If CMD has `--listen ws://IP:PORT` or `--listen unix://PATH`, the proxy listens there and moves
    /// the server to a private address. Otherwise it sits on CMD's stdio. It exits as CMD does.
    #[command(after_help = "Examples:
  codex-conform record -o sessions/ -- codex app-server
  codex-conform record -o sessions/ -- codex app-server --listen ws://127.0.0.1:4500")]
    Record {
        /// The recording to write. In a folder, or a path that ends in /, it is a new session-N.jsonl.
        /// Git ignores a folder that this makes
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// Replace FILE if it exists
        #[arg(long)]
        force: bool,
        /// The server's command line
        #[arg(last = true, required = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// Stand in for codex, and play a recording to any client
    ///
    /// It exits 1 if the client left the recording, and as codex did where the recording has codex die.
    #[command(after_help = "Examples:
  codex-conform replay sessions/session-1.jsonl
  codex-conform replay concurrent-children --listen ws://127.0.0.1:4500 --pace recorded")]
    Replay {
        /// A recording, a scenario's name, or a scenario's file
        #[arg(value_name = "FILE|NAME")]
        source: String,
        #[command(flatten)]
        replay_args: ReplayArgs,
        /// Keep the place here, so that a fault fires once and the next process goes on after it
        #[arg(long, value_name = "FILE")]
        state: Option<PathBuf>,
        /// Record the session that the client has with the replay, to a new file in this folder
        #[arg(long, value_name = "DIR")]
        record: Option<PathBuf>,
        /// stdio://, ws://127.0.0.1:PORT or unix://PATH
        #[arg(long, value_name = "URL")]
        listen: Option<OsString>,
        /// What the client passes to codex. A flag that codex lacks is refused
        #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "CODEX ARGS")]
        arguments: Vec<OsString>,
    },
    /// Write a `codex` executable that records, replays or is real codex on a script, for clients that take only a path
    ///
    /// It prints the executable's path. Any number of processes can run it at once.
    #[command(
        group = clap::ArgGroup::new("mode").args(["record", "replay", "live"]).required(true),
        after_help = "Examples:
  codex-conform shim bin --record sessions
  codex-conform shim bin --replay sessions/session-1.jsonl
  codex-conform shim bin --live model.yaml"
    )]
    Shim(ShimArgs),
    /// What the `codex` of `check` runs
    #[command(hide = true)]
    Relay { ticket: PathBuf, arguments: Vec<OsString> },
    /// What the `codex` of `shim --live` runs
    #[command(hide = true)]
    Perform {
        source: String,
        path: PathBuf,
        #[arg(id = "VERSION")]
        version: semver::Version,
        scratch: PathBuf,
        #[arg(long)]
        setting: Option<String>,
        arguments: Vec<OsString>,
    },
    /// What the `codex` of `shim --record` runs
    #[command(hide = true, name = shim::RECORD_OR_RUN)]
    RecordOrRun { recordings: PathBuf, codex: PathBuf, arguments: Vec<OsString> },
    /// What cleans up after a command that is killed
    #[command(hide = true)]
    Watchdog,
    /// The MCP server that scenarios use to provoke an elicitation
    #[command(hide = true)]
    McpAsker,
}

#[derive(clap::Args)]
pub struct ShimArgs {
    /// The folder to write it in
    #[arg(value_name = "DIR", required = true)]
    folder: Option<PathBuf>,
    /// For the fixtures in `packages/`: write it in a scratch folder, which lasts until stdin
    /// closes. `--live -` reads a scenario from the first line
    #[arg(long, hide = true, conflicts_with = "folder")]
    lend: bool,
    /// Run real codex, and record each session to a new file in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "ReplayArgs")]
    record: Option<PathBuf>,
    /// The real codex [default: for --record, the first on PATH that is no shim; for --live,
    /// --codex-version, which is installed if need be]
    #[arg(long, value_name = "PATH", conflicts_with = "replay")]
    codex: Option<PathBuf>,
    /// Replay this recording or scenario
    #[arg(long, value_name = "FILE|NAME")]
    replay: Option<String>,
    /// Run real codex in a scratch home, on the model of this scenario
    #[arg(long, value_name = "NAME|YAML", conflicts_with_all = ["client", "pace", "timeout", "keep_going", "lenient", "corpus", "report"])]
    live: Option<String>,
    #[command(flatten)]
    replay_args: ReplayArgs,
}

impl ShimArgs {
    fn write(&self, folder: &Path) -> Result<PathBuf> {
        match (&self.replay, &self.live) {
            (Some(source), _) => self.replay_args.shim(folder, source),
            (_, Some(source)) => {
                let is_inline = self.lend && source == "-";
                let source = if is_inline { &fixture::save_script(folder)? } else { source };
                let version = self.replay_args.codex_version.as_deref();
                let codex = Codex::chosen(self.codex.as_deref(), version)?;
                if let (Some(path), Some(version)) = (&self.codex, version) {
                    ensure!(
                        codex.version.to_string() == version,
                        "--codex-version {version} does not apply: {} is codex {}; leave the flag out",
                        path.display(),
                        codex.version
                    );
                }
                live::shim::shim(folder, source, &codex)
            }
            _ => {
                let recordings = self.record.clone().unwrap_or_default();
                shim::recording(folder, self.codex.clone(), &recordings)
            }
        }
    }
}

impl ServerCommand {
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Record { output, force, command } => {
                proxy::record(&output, force, command)?.exit_likewise()
            }
            Self::Replay { source, replay_args, state, record, listen, arguments } => {
                let listens_too = argv::values(&arguments, "--listen").next().is_some();
                ensure!(
                    listen.is_none() || !listens_too,
                    "--listen is given twice: to `replay`, and among codex's arguments"
                );
                let listen = listen.into_iter().flat_map(|url| ["--listen".into(), url]);
                replay_args
                    .serve(
                        &source,
                        state,
                        record.as_deref(),
                        arguments.into_iter().chain(listen).collect(),
                    )?
                    .exit_likewise()
            }
            Self::Shim(args) => match &args.folder {
                Some(folder) => print_result(args.write(folder)?.to_string_lossy()),
                None => fixture::lend(|folder| args.write(folder)).map(|()| 0),
            },
            Self::Perform { source, path, version, scratch, setting, arguments } => {
                live::shim::perform(
                    &source,
                    &Codex { path, version },
                    &scratch,
                    setting,
                    arguments,
                )?
                .exit_likewise()
            }
            Self::RecordOrRun { recordings, codex, arguments } => {
                shim::record_or_run(&recordings, codex, arguments)?.exit_likewise()
            }
            Self::Relay { ticket, arguments } => relay::run(&ticket, arguments)?.exit_likewise(),
            Self::Watchdog => Ok(watchdog::watch().map(|()| 0)?),
            Self::McpAsker => Ok(live::mcp::serve().map(|()| 0)?),
        }
    }
}
