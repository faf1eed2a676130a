//! Cleans up when this process is killed. SIGKILL cannot be passed on, and the kernel can tie only a
//! child to us: behind npm's launcher, that is Node and not codex.

use std::collections::BTreeMap;
use std::io;
use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::family::Tree;
use super::os;

/// The stdin of the watchdog, once there is one. It closes when this process ends, however that is.
static WATCHDOG: Mutex<Option<ChildStdin>> = Mutex::new(None);

/// What the watchdog is to end.
#[derive(Serialize, Deserialize)]
pub enum Cleanup {
    /// A process and those under it, but for those in other groups: codex starts commands so, and
    /// they may be meant to outlive it.
    Server { pid: u32, group: Option<u32> },
    /// Every process of a group.
    Group(u32),
    /// Every process of a family.
    Family(Tree),
    /// A scratch folder.
    Folder(PathBuf),
}

/// A line on the watchdog's stdin.
#[derive(Serialize, Deserialize)]
enum Message {
    Add(u64, Cleanup),
    Remove(u64),
}

/// A clean-up that is due if this process is killed. Dropping it calls that off.
pub struct Guard(u64);

/// Starts another process of this program, which waits for our end. Until then, guards do nothing.
pub fn start() -> io::Result<()> {
    let mut watchdog = WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner);
    if watchdog.is_none() {
        let mut command = Command::new(os::own_program()?);
        command.arg("watchdog").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        *watchdog = os::in_own_group(&mut command).spawn()?.stdin;
    }
    Ok(())
}

impl Guard {
    pub fn new(cleanup: Cleanup) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        send(&Message::Add(id, cleanup));
        Self(id)
    }

    pub(super) fn replace(&self, cleanup: Cleanup) {
        send(&Message::Add(self.0, cleanup));
    }

    /// For a server that has just been started.
    pub fn of_server(pid: u32) -> io::Result<Self> {
        start()?;
        Ok(Self::new(Cleanup::Server { pid, group: os::group_of(pid) }))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        send(&Message::Remove(self.0));
    }
}

fn send(message: &Message) {
    let mut watchdog = WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner);
    if let (Some(stdin), Ok(line)) = (watchdog.as_mut(), serde_json::to_string(message)) {
        // If somebody has ended the watchdog, the work goes on without one.
        let _ = stdin.write_all((line + "\n").as_bytes());
    }
}

/// The watchdog's own work. When its stdin closes, it does each clean-up that is still due.
pub fn watch() -> io::Result<()> {
    let mut due = BTreeMap::new();
    for line in io::stdin().lock().lines() {
        match serde_json::from_str(&line?) {
            Ok(Message::Add(id, cleanup)) => due.insert(id, cleanup),
            Ok(Message::Remove(id)) => due.remove(&id),
            // The kill has cut the last line short.
            Err(_) => None,
        };
    }
    // First, since a process is also found by its parent, for as long as that lives.
    for cleanup in due.values() {
        if let Cleanup::Family(tree) = cleanup {
            tree.clone().kill_all();
        }
    }
    // The latest first, so that a folder outlasts the processes that write to it.
    for cleanup in due.into_values().rev() {
        match cleanup {
            Cleanup::Server { pid, group } => kill_server(pid, group),
            Cleanup::Group(group) => os::kill_group(group),
            Cleanup::Family(_) => {}
            Cleanup::Folder(folder) => os::remove_folder(&folder),
        }
    }
    Ok(())
}

fn kill_server(server: u32, group: Option<u32>) {
    let mut system = System::new();
    let wanted = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let mut open = Vec::from_iter(system.process(Pid::from_u32(server)));
    while let Some(process) = open.pop() {
        if os::group_of(process.pid().as_u32()) == group {
            process.kill();
            // On Windows, an orphan goes on naming an id that has since been given to another.
            let all = system.processes().values();
            let all = all.filter(|other| other.start_time() >= process.start_time());
            open.extend(all.filter(|other| other.parent() == Some(process.pid())));
        }
    }
}
