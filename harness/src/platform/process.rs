//! Starting processes, and ending them with all that they started.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::RwLock;

pub use process_wrap::std::ChildWrapper;
use process_wrap::tokio::CommandWrap;
use serde::{Deserialize, Serialize};
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::os;
use super::watchdog::{Cleanup, Guard};

/// A child inherits open files until it runs its program, and an executable that is open for
/// writing cannot be run. So writing one takes this alone, and starting a process shares it.
pub static SPAWNING: RwLock<()> = RwLock::new(());

/// SIGINT, which is Ctrl-C.
pub(super) const INTERRUPT: i32 = 2;

/// It, SIGTERM and SIGHUP. They have these numbers on every Unix, and so in every recording.
pub(super) const STOPS: [i32; 3] = [INTERRUPT, 15, 1];

pub fn asks_to_stop(signal: i32) -> bool {
    STOPS.contains(&signal)
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
}

impl Exit {
    pub fn with(code: i32) -> Self {
        Self { code: Some(code), signal: None }
    }

    /// Ends this process in the same way.
    pub fn exit_likewise(self) -> ! {
        self.signal.into_iter().for_each(os::exit_by_signal);
        std::process::exit(self.code.or(self.signal.map(|n| n.wrapping_add(128))).unwrap_or(1))
    }
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        Self { code: status.code(), signal: os::signal_of(status) }
    }
}

/// A process that is killed when this is dropped.
pub struct Child {
    pub process: Box<dyn process_wrap::tokio::ChildWrapper>,
    _guard: Option<Guard>,
}

impl Child {
    /// With `is_leader`, its descendants are killed with it, and the terminal's signals miss them.
    pub fn spawn(command: Command, is_leader: bool) -> io::Result<Self> {
        let mut command = CommandWrap::from(tokio::process::Command::from(command));
        if is_leader {
            os::make_group_leader(&mut command);
        }
        let _shared = SPAWNING.read();
        let process = command.spawn()?;
        let guard = match process.id() {
            Some(pid) if is_leader => Some(Guard::new(Cleanup::Group(pid))),
            _ => None,
        };
        Ok(Self { process, _guard: guard })
    }

    /// Waits for the process itself, and not for its descendants.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.inner_mut().wait().await
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.process.start_kill();
    }
}

/// Kills every process whose `variable` names this scratch path: one that we started with it, and
/// whatever that started. A group would miss those that get sessions of their own.
pub fn kill_all_with(variable: &str, scratch: &Path) {
    const MOST_ANCESTORS: usize = 64;
    let mut marker = OsString::from(format!("{variable}="));
    marker.push(scratch);
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    // A process can fork between the look and the kill.
    for _ in 0..100 {
        let mut system = System::new();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        // A process that has dropped its environment may still have such a parent.
        let is_ours = |process: &&Process| {
            let parent = |child: &&Process| {
                let parent = system.process(child.parent()?)?;
                // On Windows, an orphan goes on naming an id that has since been given to another.
                if parent.start_time() <= child.start_time() { Some(parent) } else { None }
            };
            let mut lineage = std::iter::successors(Some(*process), parent).take(MOST_ANCESTORS);
            process.status() != ProcessStatus::Zombie
                && lineage.any(|one| one.environ().contains(&marker))
        };
        let ours = system.processes().values().filter(is_ours);
        if ours.map(Process::kill).filter(|is_sent| *is_sent).count() == 0 {
            return;
        }
    }
}
