//! What Windows does in its own way. `unix.rs` has the same names, and says what each is for.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata, OpenOptions};
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, io, thread};

use process_wrap::std::CommandWrap;
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::windows::{ctrl_break, ctrl_c};
use windows_sys::Win32::Foundation::{
    ERROR_SHARING_VIOLATION, FILETIME, HANDLE_FLAG_INHERIT, SetHandleInformation,
};
use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_DELETE, FILE_SHARE_READ};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, GetSystemTimes};

use super::launcher::Launcher;
use super::process::INTERRUPT;

/// There is none, since tokio has no Unix sockets here.
pub type LocalListener = TcpListener;

pub const HAS_LOCAL_SOCKETS: bool = false;

pub const HAS_SH: bool = false;

pub(super) const LOSES_ORPHANS: bool = false;

/// Windows has no modes: a file is as private as its folder.
pub fn writing(_mode: u32) -> OpenOptions {
    OpenOptions::new().write(true).clone()
}

pub fn set_mode(_path: &Path, _mode: u32) -> io::Result<()> {
    Ok(())
}

pub fn mode_of(_file: &Metadata) -> u32 {
    u32::MAX
}

/// A lock would keep readers out too.
pub fn open_alone(mut options: OpenOptions, path: &Path) -> io::Result<Option<File>> {
    let is_plain = path.is_file() || !path.exists();
    if is_plain {
        options.share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE);
    }
    match options.open(path) {
        Err(error) if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32) => Ok(None),
        opened => opened.map(Some),
    }
}

/// A process that has been killed holds its files for a moment more.
pub fn remove_folder(path: &Path) {
    for _ in 0..200 {
        match std::fs::remove_dir_all(path) {
            Err(_) if path.exists() => thread::sleep(Duration::from_millis(10)),
            _ => return,
        }
    }
}

pub fn can_run(path: &Path) -> bool {
    path.is_file()
}

fn no_local_sockets() -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "unix:// needs Unix; on Windows, use ws:// or stdio")
}

pub fn listen_at(_path: &Path) -> io::Result<LocalListener> {
    Err(no_local_sockets())
}

pub async fn connect_to(_path: &Path) -> io::Result<TcpStream> {
    Err(no_local_sockets())
}

pub fn into_file(end: impl Into<OwnedHandle>) -> File {
    File::from(end.into())
}

#[allow(unsafe_code, reason = "it has no safe form")]
pub fn take_stdio() -> (File, File) {
    let [input, output] = [io::stdin().as_raw_handle(), io::stdout().as_raw_handle()].map(|own| {
        // SAFETY: no caller touches the handle again. If there is none it is null, which a `File`
        // allows, and each call on it fails.
        unsafe {
            // Or a child would have it too, and keep the peer from its EOF.
            SetHandleInformation(own, HANDLE_FLAG_INHERIT, 0);
            File::from_raw_handle(own)
        }
    });
    (input, output)
}

pub fn stderr() -> io::Result<File> {
    Ok(io::stderr().as_handle().try_clone_to_owned()?.into())
}

pub fn widen_pipe(_file: &File, _bytes: usize) {}

pub fn read(mut file: &File, buffer: &mut [u8]) -> io::Result<usize> {
    file.read(buffer)
}

pub fn write_all(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)
}

/// No call waits for two pipes, so it looks at them in turn.
pub fn await_either(source: &File, exited: &File) -> Option<u64> {
    loop {
        if waiting_in(exited).is_none() {
            return Some(waiting_in(source).unwrap_or(0).into());
        } else if waiting_in(source) != Some(0) {
            return None;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

/// How many bytes a pipe holds. None once it is empty and its other end is closed.
#[allow(unsafe_code, reason = "it has no safe form")]
fn waiting_in(pipe: &File) -> Option<u32> {
    let mut bytes = 0;
    // SAFETY: the handle is open, and the only pointer that is not null is to a live number.
    let is_open = unsafe {
        PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut bytes, null_mut())
    };
    if is_open == 0 { None } else { Some(bytes) }
}

/// By itself, Windows finds only an `.exe`. What npm installs, such as `npx` and `codex`, is a `.cmd`.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    Command::new(which::which(&program).unwrap_or_else(|_| program.as_ref().into()))
}

/// Without these, a program has no sockets and finds no shell.
pub fn move_home(command: &mut Command, home: &Path) {
    let needed = ["SystemRoot", "SystemDrive", "ComSpec", "PATHEXT", "TEMP", "TMP"];
    command.envs(needed.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command.env("HOME", home).env("USERPROFILE", home);
}

pub(super) fn make_group_leader(command: &mut process_wrap::tokio::CommandWrap) {
    use process_wrap::tokio::{CreationFlags, JobObject, KillOnDrop};
    command.wrap(CreationFlags(CREATE_NEW_PROCESS_GROUP)).wrap(KillOnDrop).wrap(JobObject);
}

/// Its job closes with this process, however that ends.
pub fn killed_with_parent(command: Command) -> CommandWrap {
    let mut command = CommandWrap::from(command);
    command.wrap(process_wrap::std::KillOnDrop).wrap(process_wrap::std::JobObject);
    command
}

/// No process can turn into another here, so this one waits.
pub fn hand_over(command: Command) -> io::Result<ExitStatus> {
    let _left_to_the_child = catch_signals()?;
    killed_with_parent(command).spawn()?.inner_mut().wait()
}

pub(super) fn in_own_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

pub(super) fn group_of(_pid: u32) -> Option<u32> {
    None
}

/// A session here is a user's login, which no program founds.
pub(super) fn session_of(_process: &sysinfo::Process) -> Option<u32> {
    None
}

/// The system has done so, since a leader's job closes with the process that started it.
pub(super) fn kill_group(_group: u32) {}

/// Ctrl-C and Ctrl-Break are all that there is, and each process of the console gets them.
pub fn catch_signals() -> io::Result<impl Iterator<Item = (i32, bool)> + Send> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    // Its caller may be in a runtime, where another cannot be dropped. The handlers outlive it.
    let (mut first, mut second) = {
        let _inside = handle.enter();
        (ctrl_c()?, ctrl_break()?)
    };
    let (sender, caught) = std::sync::mpsc::channel();
    thread::spawn(move || {
        runtime.block_on(async {
            while tokio::select! { one = first.recv() => one, one = second.recv() => one }.is_some()
                && sender.send((INTERRUPT, true)).is_ok()
            {}
        })
    });
    Ok(caught.into_iter())
}

pub fn send_signal(_pid: u32, _signal: i32) {}

pub fn on_stop(each: impl Fn(u8) + Send + 'static) -> io::Result<()> {
    let signals = catch_signals()?;
    thread::spawn(move || signals.for_each(|(signal, _)| each(128 + signal as u8)));
    Ok(())
}

pub(super) fn signal_of(_status: ExitStatus) -> Option<i32> {
    None
}

pub(super) fn exit_by_signal(_signal: i32) {}

/// For PowerShell, which takes curly quotes for straight ones.
pub(super) fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || r"-_.:/\=+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    let doubled = |c| std::iter::repeat_n(c, 1 + usize::from("'‘’‚‛".contains(c)));
    format!("'{}'", String::from_iter(word.chars().flat_map(doubled)))
}

/// sysinfo would use the performance counters, and under Wine that ends the process.
#[derive(Default)]
pub(super) struct CpuMeter {
    idle: u64,
    total: u64,
}

impl CpuMeter {
    #[allow(unsafe_code, reason = "it has no safe form")]
    pub fn read(&mut self) -> f32 {
        let mut times = [FILETIME { dwLowDateTime: 0, dwHighDateTime: 0 }; 3];
        let [idle, kernel, user] = &mut times;
        // SAFETY: each pointer is to a live `FILETIME`.
        unsafe { GetSystemTimes(idle, kernel, user) };
        let [idle, kernel, user] =
            times.map(|time| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime));
        // The kernel's time includes the idle time.
        let earlier = std::mem::replace(self, Self { idle, total: kernel + user });
        let idle = self.idle.saturating_sub(earlier.idle);
        let total = self.total.saturating_sub(earlier.total).max(1);
        100.0 - 100.0 * idle as f32 / total as f32
    }
}

/// The first thread has 1 MiB here, and the limits on nesting were set for the 8 MiB of Unix.
pub fn with_full_stack<T: Send + 'static>(main: fn() -> T) -> T {
    let thread = thread::Builder::new().stack_size(8 << 20).spawn(main);
    thread.expect("a thread can start").join().unwrap_or_else(|why| std::panic::resume_unwind(why))
}

/// Node starts no script without a shell, so a launcher is a copy of this program. After it come
/// the launcher as JSON, the length of that, and this mark.
const MARK: &[u8; 16] = b"codex-conform\0\0\0";

/// What this very process is, if it is a copy.
static OWN: LazyLock<Option<Launcher>> =
    LazyLock::new(|| serde_json::from_str(&launcher_text(&env::current_exe().ok()?)?).ok());

pub(super) fn launcher_file(launcher: &Launcher) -> anyhow::Result<Vec<u8>> {
    let mut file = std::fs::read(&launcher.program)?;
    let text = serde_json::to_vec(launcher)?;
    file.extend([&text[..], &u32::try_from(text.len())?.to_le_bytes(), MARK].concat());
    Ok(file)
}

pub(super) fn launcher_text(path: &Path) -> Option<String> {
    let mut file = File::open(path).ok()?;
    let mut end = [0; 4 + MARK.len()];
    let start = file.seek(SeekFrom::End(-(end.len() as i64))).ok()?;
    file.read_exact(&mut end).ok()?;
    let length = u32::from_le_bytes(end.strip_suffix(MARK)?.try_into().ok()?).into();
    file.seek(SeekFrom::Start(start.checked_sub(length)?)).ok()?;
    io::read_to_string(file.take(length)).ok()
}

pub fn own_program() -> io::Result<PathBuf> {
    OWN.as_ref().map_or_else(env::current_exe, |own| Ok(own.program.clone().into()))
}

#[allow(unsafe_code, reason = "it has no safe form")]
pub fn arguments() -> Vec<OsString> {
    let mut arguments = Vec::from_iter(env::args_os());
    if let Some(own) = &*OWN {
        // SAFETY: on Windows it is always safe.
        own.variables.iter().for_each(|(name, value)| unsafe { env::set_var(name, value) });
        let ours = [&own.program].into_iter().chain(&own.words).map(OsString::from);
        arguments.splice(..1.min(arguments.len()), ours);
    }
    arguments
}
