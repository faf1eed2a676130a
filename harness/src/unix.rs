//! Everything that is particular to Unix: signals, process trees, file modes and descriptors.
#![allow(unsafe_code, reason = "`pre_exec` and taking over stdio have no safe form")]

use std::{
    ffi::OsString,
    fs::{File, OpenOptions, Permissions},
    io::{self, Read, Write},
    os::{
        fd::{AsFd, FromRawFd, OwnedFd},
        unix::{
            fs::{FileExt, FileTypeExt, OpenOptionsExt, PermissionsExt},
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::Path,
    process::{Command, ExitStatus},
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    process::{Pid, Signal, kill_process},
};
use signal_hook::{
    consts::signal::*,
    iterator::{SignalsInfo, exfiltrator::WithOrigin},
    low_level::siginfo::Cause,
};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
pub use tokio::net::{UnixListener, UnixStream, unix::pipe};

/// Opens a file for writing that only its owner can read. It truncates nothing.
pub fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Creates such a file, and fails if there is one.
pub fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
}

/// Lets everybody run a file.
pub fn make_executable(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(0o755))
}

/// Lets only the owner use something that already exists.
pub fn make_private(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(0o600))
}

/// Removes a socket file that nobody listens on, as a killed listener leaves behind.
pub fn remove_dead_socket(path: &Path) {
    let is_socket = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
    let refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    if is_socket && std::os::unix::net::UnixStream::connect(path).is_err_and(refused) {
        let _ = std::fs::remove_file(path);
    }
}

/// A temporary file that gets the mode of an ordinary new file, unless it is to be private.
pub fn temporary_in(folder: &Path, private: bool) -> io::Result<tempfile::NamedTempFile> {
    let mode = Permissions::from_mode(if private { 0o600 } else { 0o666 });
    tempfile::Builder::new().permissions(mode).tempfile_in(folder)
}

/// Overwrites the start of a file, and leaves its position.
pub fn overwrite_start(file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, 0)
}

/// One end of a pipe, as a file.
pub fn into_file(end: impl Into<OwnedFd>) -> File {
    File::from(end.into())
}

/// Takes over stdin and stdout, so that dropping one gives the peer its EOF. Nothing else in the
/// process may use them afterwards.
pub fn take_stdio() -> (File, File) {
    // SAFETY: the runtime guarantees that 0 and 1 are open, and no caller touches them again.
    unsafe { (File::from_raw_fd(0), File::from_raw_fd(1)) }
}

/// On Linux, lets a pipe hold `bytes`, so that a burst costs fewer switches between processes.
/// Whatever is no pipe, or is over the user's quota, stays as it is.
pub fn widen_pipe(_file: &File, _bytes: usize) {
    #[cfg(target_os = "linux")]
    if rustix::pipe::fcntl_getpipe_size(_file).is_ok_and(|size| size < _bytes) {
        let _ = rustix::pipe::fcntl_setpipe_size(_file, _bytes);
    }
}

/// A handle on stderr that takes no lock.
pub fn stderr() -> io::Result<File> {
    Ok(io::stderr().as_fd().try_clone_to_owned()?.into())
}

/// Reads, blocking even if the descriptor was inherited as non-blocking.
pub fn read(mut file: &File, buffer: &mut [u8]) -> io::Result<usize> {
    blocking(file, PollFlags::IN, move || file.read(buffer))
}

/// Writes everything, blocking even if the descriptor was inherited as non-blocking.
pub fn write_all(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[blocking(file, PollFlags::OUT, move || file.write(bytes))?..];
    }
    Ok(())
}

fn blocking(
    file: &File,
    ready: PollFlags,
    mut call: impl FnMut() -> io::Result<usize>,
) -> io::Result<usize> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let _ = poll(&mut [PollFd::new(file, ready)], None);
            }
            result => return result,
        }
    }
}

/// Waits until `source` can be read or `bell` is closed. In the second case, returns how many
/// bytes `source` holds at that moment.
pub fn await_either(source: &File, bell: &File) -> Option<u64> {
    let mut fds = [PollFd::new(source, PollFlags::IN), PollFd::new(bell, PollFlags::IN)];
    while poll(&mut fds, None) == Err(rustix::io::Errno::INTR) {}
    (!fds[1].revents().is_empty()).then(|| rustix::io::ioctl_fionread(source).unwrap_or(0))
}

/// On Linux, has the child killed when the thread that spawns it ends. SIGKILL cannot be passed
/// on in any other way, and it is how clients stop their server.
pub fn tie_to_this_thread(command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe {
        command
            .pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?));
    }
}

/// Sends SIGKILL to a child of this process.
pub fn kill(pid: u32) {
    send(pid, SIGKILL);
}

/// Has a child lead a process group of its own.
pub fn lead_group(command: &mut Command) {
    command.process_group(0);
}

/// Sends SIGKILL to the group that a child of this process leads.
pub fn kill_group(leader: u32) {
    if let Some(leader) = Pid::from_raw(leader as i32) {
        let _ = rustix::process::kill_process_group(leader, Signal::KILL);
    }
}

fn send(pid: u32, signal: i32) {
    if let (Some(pid), Some(signal)) = (Pid::from_raw(pid as i32), Signal::from_named_raw(signal)) {
        // It may have just exited.
        let _ = kill_process(pid, signal);
    }
}

/// Kills every process whose `variable` names this scratch path: one that we started with it, and
/// whatever that started. Process groups would miss those that get sessions of their own.
pub fn kill_all_with(variable: &str, scratch: &Path) {
    let mut marker = OsString::from(format!("{variable}="));
    marker.push(scratch);
    let with_environment =
        ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    // A process can fork between the look and the kill.
    for _ in 0..100 {
        let mut system = System::new();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, with_environment);
        let ours =
            system.processes().values().filter(|process| process.environ().contains(&marker));
        if ours.inspect(|process| kill(process.pid().as_u32())).count() == 0 {
            return;
        }
    }
}

/// Signals that were caught in order to be passed on.
pub struct Signals(SignalsInfo<WithOrigin>);

impl Signals {
    /// Starts catching. SIGXFSZ is among them so that a file size limit is an error, not a death.
    pub fn catch() -> io::Result<Self> {
        SignalsInfo::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXFSZ])
            .map(Self)
    }

    /// Passes them to `pid`, for as long as this process lives.
    pub fn forward_to(mut self, pid: u32) {
        std::thread::spawn(move || {
            for caught in self.0.forever() {
                // The terminal sends these to the whole process group, so the child has them.
                let from_keyboard =
                    caught.cause == Cause::Kernel && matches!(caught.signal, SIGINT | SIGQUIT);
                if caught.signal != SIGXFSZ && !from_keyboard {
                    send(pid, caught.signal);
                }
            }
        });
    }
}

/// Starts catching SIGINT, SIGTERM and SIGHUP. The future gives the exit code for the first.
pub fn interrupted() -> io::Result<impl Future<Output = u8>> {
    use tokio::signal::unix::{SignalKind, signal};
    let [int, term, hup] =
        [SIGINT, SIGTERM, SIGHUP].map(|number| signal(SignalKind::from_raw(number)));
    let (mut int, mut term, mut hup) = (int?, term?, hup?);
    Ok(async move {
        let number = tokio::select! {
            _ = int.recv() => SIGINT,
            _ = term.recv() => SIGTERM,
            _ = hup.recv() => SIGHUP,
        };
        128 + number as u8
    })
}

/// The signal that ended a process.
pub fn signal_of(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Whether a signal is a polite request to stop.
pub fn asks_to_stop(signal: i32) -> bool {
    matches!(signal, SIGTERM | SIGINT | SIGHUP)
}

/// Ends this process as another ended: by the same signal, or with the same code.
pub fn exit_with(code: Option<i32>, signal: Option<i32>) -> ! {
    match signal {
        Some(SIGKILL) => kill(std::process::id()),
        // A recording can name any signal, and these would not end the process.
        None | Some(SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU) => {}
        Some(signal) => drop(signal_hook::low_level::emulate_default_handler(signal)),
    }
    std::process::exit(code.unwrap_or(signal.map_or(1, |signal| signal.wrapping_add(128))))
}
