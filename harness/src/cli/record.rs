use std::{
    ffi::OsString,
    path::PathBuf,
    process::{Command, ExitCode, ExitStatus},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use codex_projection::recording::DEFAULT_CLIENT;

use crate::{
    argv,
    connection::{Endpoint, Listener},
    proxy::{self, Ends, FileSink, Process, Recorder},
    terminal,
    unix::{self, Signals},
};

/// Run a server behind a transparent proxy, and record the session
///
/// If CMD has `--listen ws://IP:PORT` or `--listen unix://PATH`, the proxy listens there and moves
/// the server to a private address. Otherwise it sits on CMD's stdio. It exits as CMD does.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  codex-conform record -o session.jsonl -- codex app-server
  codex-conform record -o session.jsonl -- codex app-server --listen ws://127.0.0.1:4500")]
pub struct Args {
    /// The recording to write. In a folder, or a path that ends in /, it is a new session-N.jsonl
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
    /// The server's command line
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let status = match argv::listen_url(&args.command) {
        Some((index, url)) if url.starts_with("ws://") || url.starts_with("unix://") => {
            let endpoint = url.parse().map_err(anyhow::Error::msg)?;
            on_socket(args, index, &endpoint)?
        }
        _ => {
            let (input, output) = unix::take_stdio();
            start(&args, Some(Ends { client: DEFAULT_CLIENT.into(), input, output }))?.0.wait()?
        }
    };
    unix::exit_with(status.code(), unix::signal_of(status))
}

fn start(args: &Args, ends: Option<Ends>) -> Result<(Process, Recorder)> {
    let signals = Signals::catch()?;
    let (output, header) = (&args.output, Recorder::header("record"));
    let is_folder = output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
    let is_new = is_folder || !output.exists();
    let sink = match is_folder {
        true => FileSink::create_in(output, header)?,
        false => FileSink::create(output, header, args.force)?,
    };
    let (path, recorder) = (sink.path().to_owned(), Recorder::new(sink));
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    let process = Process::spawn(command, recorder.clone(), ends, Some(unix::stderr()?)).map_err(
        |error| {
            // It holds only a header, and would be in the way of the next try.
            if is_new {
                let _ = std::fs::remove_file(path);
            }
            anyhow!("cannot run {}: {error}", args.command[0].display())
        },
    )?;
    signals.forward_to(process.pid);
    Ok((process, recorder))
}

#[tokio::main]
async fn on_socket(mut args: Args, index: usize, public: &Endpoint) -> Result<ExitStatus> {
    let listener =
        Listener::bind(public).await.with_context(|| format!("cannot listen on {public}"))?;
    let folder = tempfile::tempdir()?;
    let private = match public {
        Endpoint::Tcp(_) => Listener::bind(&Endpoint::ANY_PORT).await?.endpoint().clone(),
        Endpoint::Unix(_) => Endpoint::Unix(folder.path().join("server")),
    };
    let flag =
        if args.command[index].as_encoded_bytes().starts_with(b"--") { "--listen=" } else { "" };
    args.command[index] = format!("{flag}{private}").into();

    let (process, recorder) = start(&args, None)?;
    terminal::note(format!("codex-conform: recording the clients of {}", listener.endpoint()));
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let relay = tokio::spawn(proxy::relay(listener, private, recorder, process.proc, stopped));
    let status = tokio::task::spawn_blocking(|| process.wait()).await??;
    drop(stop);
    // What the server sent before it died still counts (WIRE-3), unless the client will not read.
    let _ = tokio::time::timeout(Duration::from_secs(5), relay).await;
    Ok(status)
}
