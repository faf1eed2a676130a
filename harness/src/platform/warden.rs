//! Ends a server when this process is killed. SIGKILL cannot be passed on, and the kernel can tie
//! only a child to us: behind npm's launcher, that is Node and not codex.

use std::io;
use std::io::Read;
use std::process::{Child, Command, Stdio};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::os;

/// Another process of this program, which waits for our end. Dropping it calls that off.
pub struct Warden(Child);

impl Warden {
    pub fn of(server: u32) -> io::Result<Self> {
        let mut command = Command::new(os::own_program()?);
        command.args(["warden", &server.to_string()]);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        os::set_apart(&mut command).spawn().map(Self)
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The warden's own work. When its stdin closes, it kills `server` and the processes under it, but
/// for those in groups of their own: codex starts commands so, and they may be meant to outlive it.
pub fn watch(server: u32) -> io::Result<()> {
    let group = os::group_of(server);
    io::stdin().read_to_end(&mut Vec::new())?;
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
    Ok(())
}
