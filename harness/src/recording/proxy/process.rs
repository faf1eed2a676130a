//! Runs a server, and records its life, its stderr and the frames on its stdio.
//!
//! The pumps are plain threads, because tokio cannot cancel a read of stdin.

use std::fs::File;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::JoinHandle;
use std::{io, thread};

use codex_projection::wire::Line;
use codex_projection::{Body, Side};

use super::Recorder;
use super::framing::Framing;
use crate::platform::os;
use crate::platform::process::{ChildWrapper, Exit};
use crate::platform::watchdog::Guard;

/// The client's side of a server's stdio.
pub struct ClientPipes {
    /// The client's name in the recording.
    pub client: String,
    /// What the client writes.
    pub input: File,
    /// What the client reads.
    pub output: File,
}

/// A running server.
pub struct Process {
    /// The system's id for it.
    pub pid: u32,
    /// Its number in the recording.
    pub proc: u32,
    /// Set when it has ended, though its output may still be on its way.
    pub(super) exit: Arc<OnceLock<Exit>>,
    supervisor: JoinHandle<io::Result<Exit>>,
}

/// How a server is ended if this process is killed.
#[derive(Clone, Copy, PartialEq)]
pub enum KilledBy {
    /// By the kernel, which is enough for codex itself.
    Kernel,
    /// By the watchdog, for a command that may only launch codex.
    Watchdog,
}

impl Process {
    /// Starts `command`. With no `ends` its stdin and stdout carry no frames, and are left alone.
    pub fn spawn(
        mut command: Command,
        killed_by: KilledBy,
        recorder: Recorder,
        pipes: Option<ClientPipes>,
        stderr: Option<File>,
    ) -> io::Result<Self> {
        if pipes.is_some() {
            command.stdin(Stdio::piped()).stdout(Stdio::piped());
        }
        command.stderr(Stdio::piped());
        let (report, started) = mpsc::channel();
        let exit = Arc::new(OnceLock::new());
        let ended = exit.clone();
        let supervisor = thread::spawn(move || {
            let (child, watchdog): (Box<dyn ChildWrapper>, _) = match killed_by {
                KilledBy::Kernel => (os::killed_with_parent(command).spawn()?, None),
                KilledBy::Watchdog => {
                    let child = command.spawn()?;
                    // The session matters more than what follows a SIGKILL.
                    let watchdog = Guard::of_server(child.id()).ok();
                    (Box::new(child), watchdog)
                }
            };
            let proc = recorder.start();
            let _ = report.send((child.id(), proc));
            supervise(child, proc, &recorder, pipes, stderr, |exit| {
                drop((ended.set(exit), watchdog))
            })
        });
        match started.recv() {
            Ok((pid, proc)) => Ok(Self { pid, proc, exit, supervisor }),
            Err(_) => {
                Err(join(supervisor).err().unwrap_or_else(|| io::Error::other("it did not start")))
            }
        }
    }

    /// Waits until the server has ended, and all that it wrote has been passed on.
    pub fn wait(self) -> io::Result<Exit> {
        join(self.supervisor)
    }
}

fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn supervise(
    mut child: Box<dyn ChildWrapper>,
    proc: u32,
    recorder: &Recorder,
    pipes: Option<ClientPipes>,
    stderr: Option<File>,
    on_exit: impl FnOnce(Exit),
) -> io::Result<Exit> {
    let (exited, exit_notifier) = io::pipe()?;
    let exited = os::into_file(exited);
    let pump = |conn, from| Pump { recorder: recorder.clone(), proc, conn, from };
    let status = thread::scope(|scope| {
        if let (Some(pipes), Some(stdin), Some(stdout)) =
            (pipes, child.stdin().take(), child.stdout().take())
        {
            let conn = recorder.open(proc, Some(&pipes.client));
            let up = pump(conn, Some(Side::Client));
            let down = pump(conn, Some(Side::Server));
            let exited = &exited;
            // Not joined: a client need not close its end when the server dies.
            thread::spawn(move || up.run(pipes.input, Some(os::into_file(stdin)), None));
            scope.spawn(move || down.run(os::into_file(stdout), Some(pipes.output), Some(exited)));
        }
        if let Some(source) = child.stderr().take() {
            scope.spawn(|| pump(0, None).run(os::into_file(source), stderr, Some(&exited)));
        }
        let status = child.inner_mut().wait().map(Exit::from).inspect(|exit| on_exit(*exit));
        drop(exit_notifier);
        status
    })?;
    recorder.record(proc, 0, Body::Exit { code: status.code, signal: status.signal });
    Ok(status)
}

struct Pump {
    recorder: Recorder,
    proc: u32,
    conn: u32,
    /// None for stderr.
    from: Option<Side>,
}

impl Pump {
    /// Copies until either side closes, then closes the other. Once `exited` says that the server
    /// is gone it copies only what is waiting, since a child of the server may keep the pipe open.
    ///
    /// The bytes of an unfinished frame pass at once. Its last byte passes only when the frame is
    /// recorded.
    fn run(self, source: File, sink: Option<File>, exited: Option<&File>) {
        let mut framing =
            if self.from.is_some() { Framing::detected() } else { Framing::of_lines() };
        let mut buffer = vec![0; 1 << 16];
        if self.from == Some(Side::Server) {
            sink.iter().chain([&source]).for_each(|pipe| os::widen_pipe(pipe, 4 * buffer.len()));
        }
        let mut left: Option<u64> = None;
        let mut sink_is_open = true;
        while sink_is_open {
            left = left.or_else(|| os::await_either(&source, exited?));
            let chunk = match left {
                Some(0) => break,
                _ => match os::read(&source, &mut buffer) {
                    Ok(0) | Err(_) => break,
                    Ok(length) => &buffer[..length],
                },
            };
            left = left.map(|left| left.saturating_sub(chunk.len() as u64));
            let mut batch = self.recorder.batch();
            framing.feed(chunk, |line| batch.push(self.proc, self.conn, self.body(line)));
            drop(batch);
            sink_is_open = sink.as_ref().is_none_or(|sink| os::write_all(sink, chunk).is_ok());
        }
        let mut batch = self.recorder.batch();
        framing.finish(|line| batch.push(self.proc, self.conn, self.body(line)));
        match self.from {
            Some(Side::Server) => batch.push(self.proc, self.conn, Body::Close),
            Some(Side::Client) if sink_is_open => batch.push(self.proc, self.conn, Body::Eof),
            _ => {}
        }
    }

    fn body<'a>(&self, line: Line<'a>) -> Body<'a> {
        match (line, self.from) {
            (Line::Whole(bytes), Some(from)) => Body::Frame { from, bytes: bytes.into() },
            (Line::Whole(bytes), None) => Body::Stderr(bytes.into()),
            (Line::Oversized(length), from) => {
                Body::Gap { from: from.unwrap_or(Side::Server), length }
            }
        }
    }
}
