//! Starting processes, and ending them with all that they started.

use std::ffi::OsString;
use std::io;
use std::process::{Command, ExitStatus};
use std::sync::RwLock;

pub use process_wrap::std::ChildWrapper;
use process_wrap::tokio::CommandWrap;
use serde::{Deserialize, Serialize};

use super::watchdog::{Cleanup, Guard};
use super::{family, os};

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
    /// That of its family, if one is followed.
    marker: Option<OsString>,
    _guard: Option<Guard>,
}

impl Child {
    /// With `is_leader`, its descendants are killed with it, and the terminal's signals miss them.
    pub fn spawn(command: Command, is_leader: bool) -> io::Result<Self> {
        let marker = family::expect_root(&command);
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
        if let Some((marker, pid)) = marker.as_ref().zip(process.id()) {
            family::add_root(marker, pid, is_leader);
        }
        Ok(Self { process, marker, _guard: guard })
    }

    /// A leader's group dies with it. Its other descendants are left to its family's end.
    pub fn kill(&mut self) {
        if let Some(marker) = &self.marker {
            family::look_at(marker);
        }
        // It may have ended already.
        let _ = self.process.start_kill();
    }

    /// Waits for the process itself, and not for its descendants.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.inner_mut().wait().await
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}
