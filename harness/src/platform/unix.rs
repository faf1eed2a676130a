//! What Unix does in its own way. `windows.rs` has the same names.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use process_wrap::{std::CommandWrap, tokio::ProcessGroup};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use signal_hook::consts::signal::*;
use signal_hook::iterator::{SignalsInfo, exfiltrator::WithOrigin};
use signal_hook::low_level;
use signal_hook::low_level::siginfo::Cause;
use tokio::net::{UnixListener, UnixStream};

use super::launcher::Launcher;
use super::process::STOPS;

pub type LocalListener = UnixListener;

/// Whether `unix://` works.
pub const HAS_LOCAL_SOCKETS: bool = true;

/// Whether codex runs a command in `sh`, or in a shell like it.
pub const HAS_SH: bool = true;

/// Whether a process that has lost its parent can be past finding. On Windows it is still in its
/// leader's job, and shows its environment.
pub(super) const LOSES_ORPHANS: bool = true;

/// Options for writing, which give a new file this mode.
pub fn writing(mode: u32) -> OpenOptions {
    OpenOptions::new().write(true).mode(mode).clone()
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn mode_of(file: &Metadata) -> u32 {
    file.permissions().mode()
}

/// Opens a file for one writer, and any number of readers. None if another has it open in this way.
pub fn open_alone(options: OpenOptions, path: &Path) -> io::Result<Option<File>> {
    let file = options.open(path)?;
    let is_taken =
        file.metadata()?.is_file() && matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    Ok(if is_taken { None } else { Some(file) })
}

/// Removes a scratch folder whose processes have just been killed, as far as it can.
pub fn remove_folder(path: &Path) {
    let _ = std::fs::remove_dir_all(path);
}

/// False on a file system that is mounted `noexec`, whatever the file's mode.
pub fn can_run(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Listens at `path` for the owner alone, in place of a socket that a killed listener left there.
pub fn listen_at(path: &Path) -> io::Result<LocalListener> {
    let is_socket = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
    let refused = |error: io::Error| error.kind() == ErrorKind::ConnectionRefused;
    if is_socket && std::os::unix::net::UnixStream::connect(path).is_err_and(refused) {
        let _ = std::fs::remove_file(path);
    }
    let listener = UnixListener::bind(path)?;
    set_mode(path, 0o600).map(|()| listener)
}

pub async fn connect_to(path: &Path) -> io::Result<UnixStream> {
    UnixStream::connect(path).await
}

/// One end of a pipe, as a file.
pub fn into_file(end: impl Into<OwnedFd>) -> File {
    File::from(end.into())
}

/// Takes over stdin and stdout, so that dropping one gives the peer its EOF. Nothing else in the
/// process may use them afterwards.
#[allow(unsafe_code, reason = "it has no safe form")]
pub fn take_stdio() -> (File, File) {
    // SAFETY: the runtime guarantees that 0 and 1 are open, and no caller touches them again.
    unsafe { (File::from_raw_fd(0), File::from_raw_fd(1)) }
}

/// A handle on stderr that takes no lock.
pub fn stderr() -> io::Result<File> {
    Ok(io::stderr().as_fd().try_clone_to_owned()?.into())
}

/// On Linux, lets a pipe hold `bytes`, so that a burst costs fewer switches between processes.
/// Whatever is no pipe, or is over the user's quota, stays as it is.
pub fn widen_pipe(_file: &File, _bytes: usize) {
    #[cfg(target_os = "linux")]
    if rustix::pipe::fcntl_getpipe_size(_file).is_ok_and(|size| size < _bytes) {
        let _ = rustix::pipe::fcntl_setpipe_size(_file, _bytes);
    }
}

/// Reads, blocking even if the descriptor was inherited as non-blocking.
pub fn read(mut file: &File, buffer: &mut [u8]) -> io::Result<usize> {
    blocking(file, PollFlags::IN, move || file.read(buffer))
}

/// Writes everything, in the same way.
pub fn write_all(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[blocking(file, PollFlags::OUT, move || file.write(bytes))?..];
    }
    Ok(())
}

fn blocking<T>(
    file: &File,
    ready: PollFlags,
    mut call: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    loop {
        match call() {
            Err(error)
                if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) =>
            {
                let _ = poll(&mut [PollFd::new(file, ready)], None);
            }
            result => return result,
        }
    }
}

/// Waits until `source` can be read or `exited` is closed. In the second case, returns how many
/// bytes `source` holds at that moment.
pub fn await_either(source: &File, exited: &File) -> Option<u64> {
    let mut fds = [PollFd::new(source, PollFlags::IN), PollFd::new(exited, PollFlags::IN)];
    while poll(&mut fds, None) == Err(rustix::io::Errno::INTR) {}
    if fds[1].revents().is_empty() {
        return None;
    }
    Some(rustix::io::ioctl_fionread(source).unwrap_or(0))
}

/// A command for a program that the user has named, found as a shell would find it.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    Command::new(program)
}

/// Gives a command with an empty environment a home, and whatever else every program needs.
pub fn move_home(command: &mut Command, home: &Path) {
    command.env("HOME", home);
}

/// Has a command's descendants killed with it, and keeps the terminal's signals from them.
pub(super) fn make_group_leader(command: &mut process_wrap::tokio::CommandWrap) {
    command.wrap(ProcessGroup::leader());
}

/// On Linux, a command whose process is killed when the thread that spawns it ends. SIGKILL cannot
/// be passed on in any other way, and it is how clients stop their server.
pub fn killed_with_parent(command: Command) -> CommandWrap {
    #[cfg(target_os = "linux")]
    let command = dying_with_parent(command);
    command.into()
}

/// process-wrap can do this too, but only with glibc 2.30.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "it has no safe form")]
fn dying_with_parent(mut command: Command) -> Command {
    use rustix::process::{getpid, getppid, set_parent_process_death_signal};
    let parent = getpid();
    let tie = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // The parent may have died before that.
        if getppid() == Some(parent) { Ok(()) } else { Err(ErrorKind::Interrupted.into()) }
    };
    // SAFETY: it makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(tie) };
    command
}

/// Has `command` take the place of this process. If this returns a status, end with it.
pub fn hand_over(mut command: Command) -> io::Result<ExitStatus> {
    Err(command.exec())
}

/// Keeps a command's process from the signals that the terminal, or a client, sends to our group.
pub(super) fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

#[allow(unsafe_code, reason = "rustix cannot return 0, which is the group of the kernel's threads")]
pub(super) fn group_of(pid: u32) -> Option<u32> {
    // SAFETY: it takes a number, and returns one.
    u32::try_from(unsafe { libc::getpgid(pid as i32) }).ok()
}

pub(super) fn session_of(process: &sysinfo::Process) -> Option<u32> {
    process.session_id().map(sysinfo::Pid::as_u32)
}

pub(super) fn kill_group(group: u32) {
    if let Some(group) = Pid::from_raw(group as i32) {
        // It may have ended already.
        let _ = kill_process_group(group, Signal::KILL);
    }
}

/// Starts to catch the signals that are to be passed on, and returns each as it comes: its number,
/// and whether our children have had it too. SIGXFSZ is caught so that a file size limit is an
/// error, not a death.
pub fn catch_signals() -> io::Result<impl Iterator<Item = (i32, bool)> + Send> {
    let caught = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXFSZ];
    let mut signals = SignalsInfo::<WithOrigin>::new(caught.into_iter().filter(is_not_ignored))?;
    Ok(std::iter::from_fn(move || {
        let caught = signals.forever().find(|caught| caught.signal != SIGXFSZ)?;
        // The terminal sends these to the whole process group.
        let is_typed = caught.cause == Cause::Kernel && matches!(caught.signal, SIGINT | SIGQUIT);
        Some((caught.signal, is_typed))
    }))
}

pub fn send_signal(pid: u32, signal: i32) {
    let target = Pid::from_raw(pid as i32).zip(Signal::from_named_raw(signal));
    // It may have just exited.
    let _ = target.map(|(pid, signal)| kill_process(pid, signal));
}

/// False for a SIGHUP that was ignored from the start, as under `nohup`. Left so, our children
/// ignore it too.
#[allow(unsafe_code, reason = "it has no safe form")]
fn is_not_ignored(signal: &i32) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    let handler = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(*signal, std::ptr::null(), &mut action);
        action.sa_sigaction
    };
    *signal != SIGHUP || handler != libc::SIG_IGN
}

/// From now on, a polite request to stop calls `each` with the exit code that stands for it.
pub fn on_stop(each: impl Fn(u8) + Send + 'static) -> io::Result<()> {
    let mut signals =
        signal_hook::iterator::Signals::new(STOPS.into_iter().filter(is_not_ignored))?;
    std::thread::spawn(move || signals.forever().for_each(|signal| each(128 + signal as u8)));
    Ok(())
}

pub(super) fn signal_of(status: ExitStatus) -> Option<i32> {
    status.signal()
}

pub(super) fn exit_by_signal(signal: i32) {
    match signal {
        SIGKILL => drop(low_level::raise(signal)),
        // A recording can name any signal, and these would not end the process.
        SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU => {}
        _ => drop(low_level::emulate_default_handler(signal)),
    }
}

pub(super) fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into()
}

#[derive(Default)]
pub(super) struct CpuMeter(sysinfo::System);

impl CpuMeter {
    /// How busy all cores have been since the last reading, in per cent.
    pub fn read(&mut self) -> f32 {
        self.0.refresh_cpu_usage();
        self.0.global_cpu_usage()
    }
}

/// Runs the program's work on a stack of the usual size.
pub fn with_full_stack<T>(main: fn() -> T) -> T {
    main()
}

const LAUNCHER_HEAD: &str = "#!/bin/sh\n# Written by `codex-conform shim`.\n";

pub(super) fn launcher_file(launcher: &Launcher) -> anyhow::Result<Vec<u8>> {
    let mut script = String::from(LAUNCHER_HEAD);
    for (name, value) in &launcher.variables {
        script += &format!("export {name}={}\n", shlex::try_quote(value)?);
    }
    let words = [&launcher.program].into_iter().chain(&launcher.words).map(String::as_str);
    Ok(format!("{script}exec {} \"$@\"\n", shlex::try_join(words)?).into())
}

pub(super) fn launcher_text(path: &Path) -> Option<String> {
    let mut file = File::open(path).ok()?;
    let mut head = [0; LAUNCHER_HEAD.len()];
    file.read_exact(&mut head).ok()?;
    if head != LAUNCHER_HEAD.as_bytes() {
        return None;
    }
    io::read_to_string(file).ok()
}

/// This program itself, though a launcher may have started it.
pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// The command line, with the words of the launcher that started it.
pub fn arguments() -> Vec<OsString> {
    std::env::args_os().collect()
}
