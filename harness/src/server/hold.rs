//! Lets `check` hold a stand-in at a checkpoint, break its connections, and learn that a client has read all.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use super::replay::{Bounds, Headway};
use super::{Ending, Link, StandIn};
use crate::platform::process::Exit;
use crate::protocol::Verb;

/// Probes count from here: above any id of codex, and within 32 bits.
const FIRST_PROBE: u64 = 2_000_000_000;

#[derive(Default)]
pub struct Hold {
    state: Mutex<Holding>,
    opened: Condvar,
}

#[derive(Default)]
struct Holding {
    bounds: Bounds,
    /// New connections wait.
    is_shut: bool,
    tethers: HashMap<u32, Tether>,
    /// How far each recorded thread has been played, on any connection.
    headway: HashMap<String, Headway>,
    probes: u64,
}

struct Tether {
    link: Arc<Link>,
    /// None once the connection is to end.
    inbox: Option<Sender<Vec<u8>>>,
    ending: Option<Ending>,
    /// The latest probe, until its answer comes.
    open_probe: Option<u64>,
}

/// A stand-in under a hold.
pub struct Held(pub Box<dyn StandIn>, pub Arc<Hold>);

impl Hold {
    pub fn bounds(&self) -> Bounds {
        self.state().bounds
    }

    /// Lets a replay go on up to this line.
    pub fn allow(&self, limit: u64) {
        let mut state = self.state();
        state.bounds.limit = limit;
        // An empty line wakes a replay, and means nothing to it.
        let inboxes = state.tethers.values().flat_map(|tether| &tether.inbox);
        inboxes.for_each(|inbox| drop(inbox.send(Vec::new())));
    }

    pub fn report(&self, all: impl Iterator<Item = (String, Headway)>) {
        let mut state = self.state();
        for (thread, new) in all {
            let known = state.headway.entry(thread).or_default();
            *known = std::cmp::max_by_key(known.clone(), new, |headway| headway.line);
        }
    }

    pub fn headway(&self, thread: &str) -> Headway {
        self.state().headway.get(thread).cloned().unwrap_or_default()
    }

    /// Ends every connection, by the server's death if there is an `exit`, and holds new ones. A
    /// replay goes on after `line`.
    pub fn sever(&self, line: u64, exit: Option<Exit>) {
        let mut state = self.state();
        (state.is_shut, state.bounds.floor) = (true, line);
        state.bounds.has_died |= exit.is_some();
        for tether in state.tethers.values_mut() {
            (tether.inbox, tether.ending) = (None, Some(exit.map_or(Ending::Drop, Ending::Exit)));
        }
    }

    pub fn admit(&self) {
        self.state().is_shut = false;
        self.opened.notify_all();
    }

    pub fn connections(&self) -> usize {
        self.state().tethers.len()
    }

    /// Sends a probe on each connection that has been sent anything, and says if there is one. No codex has
    /// that method, so a client refuses it, and does so once it has read all that came before.
    pub fn probe(&self) -> bool {
        let mut state = self.state();
        state.probes += 1;
        let (id, mut is_sent) = (FIRST_PROBE + state.probes, false);
        for tether in state.tethers.values_mut().filter(|tether| tether.link.has_spoken()) {
            (tether.open_probe, is_sent) = (Some(id), true);
            let (link, frame) = (
                tether.link.clone(),
                json!({ "id": id, "method": Verb::Probe.name(), "params": {} }),
            );
            // A client that has stopped reading must not stop us.
            std::thread::spawn(move || link.interject(frame.to_string()));
        }
        is_sent
    }

    pub fn is_probing(&self) -> bool {
        self.state().tethers.values().any(|tether| tether.open_probe.is_some())
    }

    /// The probe that a frame of the client answers.
    pub fn probe_of(bytes: &[u8]) -> Option<u64> {
        let frame: Value = serde_json::from_slice(bytes).ok()?;
        let id = frame["id"].as_u64().or_else(|| frame["id"].as_str()?.parse().ok())?;
        (frame["method"].is_null() && (FIRST_PROBE..FIRST_PROBE + 1_000_000).contains(&id))
            .then_some(id)
    }

    fn pass(&self, conn: u32, bytes: Vec<u8>) {
        let (probe, mut state) = (Self::probe_of(&bytes), self.state());
        match (state.tethers.get_mut(&conn), probe) {
            (Some(tether), Some(id)) => drop(tether.open_probe.take_if(|open| *open == id)),
            (Some(Tether { inbox: Some(inbox), .. }), None) => drop(inbox.send(bytes)),
            _ => {}
        }
    }

    fn state(&self) -> MutexGuard<'_, Holding> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl StandIn for Held {
    fn converse(&self, link: Arc<Link>, inbox: Receiver<Vec<u8>>) -> Ending {
        let ((sender, inner), hold, conn) = (mpsc::channel(), self.1.clone(), link.conn);
        let waited = hold.opened.wait_while(hold.state(), |state| state.is_shut);
        let tether =
            Tether { link: link.clone(), inbox: Some(sender), ending: None, open_probe: None };
        waited.unwrap_or_else(PoisonError::into_inner).tethers.insert(conn, tether);
        std::thread::spawn(move || {
            inbox.iter().for_each(|bytes| hold.pass(conn, bytes));
            hold.state().tethers.get_mut(&conn).map(|tether| tether.inbox.take())
        });
        let own = self.0.converse(link, inner);
        self.1.state().tethers.remove(&conn).and_then(|tether| tether.ending).unwrap_or(own)
    }

    fn close(&self) {
        self.1.state().tethers.values_mut().for_each(|tether| tether.inbox = None);
        self.1.admit();
        self.0.close();
    }
}
