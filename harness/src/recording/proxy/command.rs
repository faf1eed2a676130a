//! Runs a server's command line behind the proxy, on its stdio or on the socket that it names.

use std::ffi::{OsStr, OsString};
use std::path::{Path, is_separator};
use std::{fs::File, thread::JoinHandle, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use codex_projection::{Body, recording::DEFAULT_CLIENT, wire::MAX_FRAME_BYTES};
use regex::bytes::{NoExpand, Regex};

use super::{ClientPipes, FileSink, KilledBy, Process, Recorder, relay};
use crate::codex::{argv, mask_inherited};
use crate::platform::process::{Exit, asks_to_stop};
use crate::platform::{files, os, sockets, terminal};
use crate::protocol::connection::{Endpoint, Listener};
use crate::protocol::{header_now, lines};

/// After a signal to stop, how long the last output of a server that has ended may wait for a reader.
const GRACE: Duration = Duration::from_secs(1);

pub fn record(output: &Path, force: bool, words: Vec<OsString>) -> Result<Exit> {
    words.iter().chain([&"-".into()]).for_each(files::note_input);
    files::refuse_input(output)?;
    ensure!(output != Path::new("-"), "the output is a file, and cannot be standard output");
    ensure!(
        !(force && is_folder(output)),
        "--force does not apply to the folder {}, in which each recording is a new file",
        output.display()
    );
    match argv::listen_url(&words) {
        Some(url) if url.starts_with("ws://") || url.starts_with("unix://") => {
            let public = argv::endpoint(url)?;
            on_socket(output, force, words, &public)
        }
        _ => {
            let (input, to_client) = os::take_stdio();
            let pipes = ClientPipes { client: DEFAULT_CLIENT.into(), input, output: to_client };
            Ok(start(output, force, &words, Some(pipes), os::stderr()?)?.0.wait()?)
        }
    }
}

fn start(
    output: &Path,
    force: bool,
    words: &[OsString],
    pipes: Option<ClientPipes>,
    stderr: File,
) -> Result<(Process, Recorder)> {
    let signals = os::catch_signals()?;
    let header = header_now("record");
    let is_new = is_folder(output) || output.symlink_metadata().is_err();
    let sink = if is_folder(output) {
        FileSink::create_in(output, header)?
    } else {
        FileSink::create(output, header, force)?
    };
    let path = sink.path().to_owned();
    let recorder = Recorder::new(sink);
    let mut command = os::command(&words[0]);
    command.args(&words[1..]);
    let spawned =
        Process::spawn(command, KilledBy::Watchdog, recorder.clone(), pipes, Some(stderr));
    if spawned.is_err() && is_new {
        // It holds only a header, and would be in the way of the next try.
        let _ = std::fs::remove_file(path);
    }
    let process =
        spawned.map_err(|error| anyhow!("cannot run {}: {error}", program_name(&words[0])))?;
    pass_on(signals, &process, recorder.clone());
    Ok((process, recorder))
}

fn is_folder(output: &Path) -> bool {
    output.is_dir() || output.to_string_lossy().ends_with(is_separator)
}

/// A user who expects a shell may have put `NAME=secret`, or a whole line, in the program's place.
fn program_name(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    match word.split_once('=') {
        Some((start, _)) => format!("{}=…", mask_inherited::message(start)),
        None => mask_inherited::message(&*word),
    }
}

/// Passes signals to the server. One that asks to stop also ends the wait for a client that does not read.
fn pass_on(
    signals: impl Iterator<Item = (i32, bool)> + Send + 'static,
    process: &Process,
    recorder: Recorder,
) {
    let pid = process.pid;
    let proc = process.proc;
    let exit = process.exit.clone();
    let ended = exit.clone();
    let mut give_up = Some(move || {
        let exit = *ended.wait();
        std::thread::sleep(GRACE);
        recorder.end_with(proc, Body::Exit { code: exit.code, signal: exit.signal });
        exit.exit_likewise()
    });
    std::thread::spawn(move || {
        for (signal, has_it) in signals {
            // Once it has ended, its id can be another's.
            if !has_it && exit.get().is_none() {
                os::send_signal(pid, signal);
            }
            give_up.take_if(|_| asks_to_stop(signal)).map(std::thread::spawn::<_, ()>);
        }
    });
}

#[tokio::main]
async fn on_socket(
    output: &Path,
    force: bool,
    mut words: Vec<OsString>,
    public: &Endpoint,
) -> Result<Exit> {
    let listener =
        Listener::bind(public).await.with_context(|| format!("cannot listen on {public}"))?;
    let folder = match public {
        Endpoint::Unix(_) => Some(sockets::scratch_folder()?),
        Endpoint::Tcp(_) => None,
    };
    let private = match &folder {
        None => Listener::bind(&Endpoint::ANY_PORT).await?.endpoint().clone(),
        Some(folder) => Endpoint::private(Some(folder.path())),
    };
    argv::map_values(&mut words, "--listen", |_| private.to_string().into());

    let (source, sink) = std::io::pipe()?;
    let rewriter = pass_stderr(os::into_file(source), &private, listener.endpoint())?;
    let (process, recorder) = start(output, force, &words, None, os::into_file(sink))?;
    terminal::note(format!("codex-conform: recording the clients of {}", listener.endpoint()));
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let relay = tokio::spawn(relay(listener, private, recorder, process.proc, stopped));
    let exit = tokio::task::spawn_blocking(|| process.wait()).await??;
    drop((stop, rewriter.join()));
    // What the server sent before it died still counts (WIRE-3), unless the client will not read.
    let _ = tokio::time::timeout(Duration::from_secs(5), relay).await;
    Ok(exit)
}

/// The server says on stderr where it listens. A client that reads that must come here, and not go there.
fn pass_stderr(
    source: File,
    private: &Endpoint,
    public: &Endpoint,
) -> Result<JoinHandle<std::io::Result<()>>> {
    let address = |endpoint: &Endpoint| {
        endpoint.to_string().split_once("//").unwrap_or_default().1.to_owned()
    };
    let hidden = Regex::new(&format!(r"{}\b", regex::escape(&address(private))))?;
    let shown = address(public);
    let stderr = os::stderr()?;
    Ok(std::thread::spawn(move || {
        for line in lines::of(MAX_FRAME_BYTES, |buffer| os::read(&source, buffer)).flatten() {
            let mut line = hidden.replace_all(&line, NoExpand(shown.as_bytes())).into_owned();
            line.push(b'\n');
            os::write_all(&stderr, &line)?;
        }
        Ok(())
    }))
}
