//! Which of the machine's processes belong to one family.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

use crate::platform::os;

/// The id of a group or a session is given to no new process until its last member has gone. After
/// so long without a look, as when this process was suspended, that may have happened unseen.
const GROUPS_LAST: Duration = Duration::from_secs(10);

const LONGEST_READ: Duration = Duration::from_secs(5);

/// The machine's processes at one moment.
pub(super) struct Census {
    system: System,
    /// By the id of the process.
    places: BTreeMap<u32, Place>,
    taken_at: SystemTime,
}

/// Each has the id of the process that founded it.
struct Place {
    group: Option<u32>,
    session: Option<u32>,
}

/// What is known of the processes that descend from those with one variable.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tree {
    /// `NAME=value`.
    marker: OsString,
    /// When each member started, by its id. That tells it from a later process with the same id.
    members: BTreeMap<u32, u64>,
    /// The groups and sessions that members have founded. They outlast their founders.
    groups: BTreeSet<u32>,
    /// We start its first members ourselves, so none is in a stranger's pipeline.
    pub(super) is_ours: bool,
    seen_at: SystemTime,
}

impl Census {
    pub fn take() -> Self {
        let system = read_with_environments()
            .unwrap_or_else(|| read(ProcessesToUpdate::All, ProcessRefreshKind::nothing()));
        let mut places = BTreeMap::new();
        for (pid, process) in system.processes() {
            let place =
                Place { group: os::group_of(pid.as_u32()), session: os::session_of(process) };
            places.insert(pid.as_u32(), place);
        }
        Self { system, places, taken_at: SystemTime::now() }
    }

    fn process(&self, pid: u32) -> Option<&Process> {
        self.system.process(Pid::from_u32(pid))
    }
}

impl Place {
    fn is_in(&self, id: u32) -> bool {
        self.group == Some(id) || self.session == Some(id)
    }
}

/// None if that takes too long. An environment is read from its process's memory, and Wine waits
/// for ever if the process dies meanwhile.
fn read_with_environments() -> Option<System> {
    let wanted = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    let (sender, result) = mpsc::channel();
    let reader = move || drop(sender.send(read(ProcessesToUpdate::All, wanted)));
    std::thread::Builder::new().spawn(reader).ok()?;
    result.recv_timeout(LONGEST_READ).ok()
}

fn read(which: ProcessesToUpdate<'_>, wanted: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, true, wanted.without_tasks());
    system
}

impl Tree {
    pub(super) fn new(marker: &OsStr) -> Self {
        Self {
            marker: marker.into(),
            members: BTreeMap::new(),
            groups: BTreeSet::new(),
            is_ours: false,
            seen_at: SystemTime::now(),
        }
    }

    /// Adds a child of ours that has not been waited for, and so still has its id.
    pub(super) fn add_root(&mut self, pid: u32, is_leader: bool) {
        let id = Pid::from_u32(pid);
        let system = read(ProcessesToUpdate::Some(&[id]), ProcessRefreshKind::nothing());
        self.members.extend(system.process(id).map(|root| (pid, root.start_time())));
        if is_leader {
            self.groups.insert(pid);
        }
    }

    /// Forgets those that have gone, and adds their new relatives.
    pub(super) fn update(&mut self, census: &Census) {
        self.forget_the_gone(census);
        loop {
            let known = self.members.len() + self.groups.len();
            for process in census.system.processes().values() {
                self.add_if_related(process, census);
            }
            if self.members.len() + self.groups.len() == known {
                return;
            }
        }
    }

    /// Kills each member, and whatever is born of them meanwhile.
    pub fn kill_all(mut self) {
        // A process can fork between the look and the kill.
        for _ in 0..100 {
            let census = Census::take();
            self.update(&census);
            let members = self.members.keys().filter_map(|pid| census.process(*pid));
            let living = members.filter(|member| member.status() != ProcessStatus::Zombie);
            if living.map(Process::kill).filter(|is_sent| *is_sent).count() == 0 {
                return;
            }
        }
    }

    fn forget_the_gone(&mut self, census: &Census) {
        self.members.retain(|pid, started| {
            census.process(*pid).is_some_and(|process| process.start_time() == *started)
        });
        let unseen_for = census.taken_at.duration_since(self.seen_at).unwrap_or_default();
        self.seen_at = census.taken_at;
        self.groups.retain(|group| {
            let inside = census.places.iter().filter(|(_, place)| place.is_in(*group));
            let inside = Vec::from_iter(inside.map(|(pid, _)| pid));
            let has_member = inside.iter().any(|pid| self.members.contains_key(pid));
            let is_reused = census.process(*group).is_some();
            has_member || (!inside.is_empty() && !is_reused && unseen_for < GROUPS_LAST)
        });
    }

    fn add_if_related(&mut self, process: &Process, census: &Census) {
        let pid = process.pid().as_u32();
        let place = &census.places[&pid];
        let parent_started = process.parent().and_then(|parent| self.members.get(&parent.as_u32()));
        // On Windows, an orphan goes on naming an id that has since been given to another.
        let is_child = parent_started.is_some_and(|started| *started <= process.start_time());
        let is_in_group = self.groups.iter().any(|group| place.is_in(*group));
        if is_child || is_in_group || process.environ().contains(&self.marker) {
            self.members.insert(pid, process.start_time());
        }
        let is_member = self.members.contains_key(&pid);
        let leads_session = is_member && place.session == Some(pid);
        // A member whose parent is a stranger may lead that stranger's pipeline.
        let is_started_here = is_child || (is_member && self.is_ours);
        let leads_own_group = is_started_here && place.group == Some(pid);
        if leads_session || leads_own_group {
            self.groups.insert(pid);
        }
    }
}

/// The tests of the command line have the rest. These need a say in when a look is taken.
#[cfg(all(test, unix))]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{Child, Command, Stdio};

    use super::super::{Family, followed};
    use super::*;

    /// A shell that leads a group, and the id of its child. That lives until the shell's stdin closes.
    fn shell_with_child(rest: &str) -> (Child, u32) {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("exec 3<&0; env -i cat <&3 & echo $!; {rest}")]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut shell = os::in_own_group(&mut command).spawn().unwrap();
        let line = BufReader::new(shell.stdout.as_mut().unwrap()).lines().next().unwrap();
        (shell, line.unwrap().parse().unwrap())
    }

    fn has(mut tree: Tree, pid: u32) -> bool {
        tree.update(&Census::take());
        tree.members.contains_key(&pid)
    }

    #[test]
    fn a_child_is_noted_unprompted_and_stays_known_as_an_orphan() {
        let family = Family::follow("FAMILY", "orphan".as_ref());
        let tree = || followed()[&family.marker].tree.clone();
        let (mut shell, child) = shell_with_child("wait");
        super::super::add_root(&family.marker, shell.id(), false);
        while !tree().members.contains_key(&child) {
            std::thread::yield_now();
        }
        let _held_open = shell.stdin.take();
        shell.kill().and(shell.wait()).unwrap();
        assert!(has(tree(), child));
    }

    #[test]
    fn a_stranger_with_the_id_of_a_member_or_of_its_group_is_none() {
        let (mut shell, child) = shell_with_child("wait");
        let mut tree = Tree::new("FAMILY=reused".as_ref());
        tree.add_root(shell.id(), true);
        assert!(has(tree.clone(), child));

        *tree.members.get_mut(&shell.id()).unwrap() -= 1;
        assert!(!has(tree.clone(), shell.id()));
        assert!(!has(tree, child));
        shell.wait().unwrap();
    }

    #[test]
    fn a_group_with_no_known_member_is_trusted_only_for_a_while() {
        let (mut shell, child) = shell_with_child("exit");
        let mut tree = Tree::new("FAMILY=stale".as_ref());
        tree.add_root(shell.id(), true);
        let _held_open = shell.stdin.take();
        shell.wait().unwrap();
        assert!(has(tree.clone(), child));

        tree.seen_at -= GROUPS_LAST;
        assert!(!has(tree, child));
    }
}
