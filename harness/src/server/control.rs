//! Lets `check` hold a stand-in at a checkpoint, break its connections, and learn that a client has read all.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use tokio::sync::watch;

use super::replay::{Bounds, TrackProgress};
use super::{Backend, ClientConnection, Ending};
use crate::platform::process::Exit;
use crate::protocol::Method;

/// Probes count from here: above any id of codex, and within 32 bits.
const FIRST_PROBE: u64 = 2_000_000_000;

#[derive(Default)]
pub struct Control {
    state: Mutex<ControlState>,
    opened: Condvar,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct ControlState {
    bounds: Bounds,
    /// New connections wait.
    is_shut: bool,
    connections: HashMap<u32, OpenConnection>,
    /// How far each recorded thread has been played, on any connection.
    progress: HashMap<String, TrackProgress>,
    probes: u64,
    has_refused_probe: bool,
}

struct OpenConnection {
    link: Arc<ClientConnection>,
    /// None once the connection is to end.
    inbox: Option<Sender<Vec<u8>>>,
    ending: Option<Ending>,
    /// The latest probe, until its answer comes.
    open_probe: Option<u64>,
}

/// A stand-in under a hold.
pub struct Controlled(pub Box<dyn Backend>, pub Arc<Control>);

impl Control {
    /// It changes when a connection opens or ends, a probe is answered, or a replay gets further.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Whether the client has answered any probe, however late.
    pub fn has_refused_probe(&self) -> bool {
        self.state().has_refused_probe
    }

    pub fn bounds(&self) -> Bounds {
        self.state().bounds
    }

    /// Lets a replay go on up to this line.
    pub fn release_until(&self, limit: u64) {
        let mut state = self.state();
        state.bounds.limit = limit;
        // An empty line wakes a replay, and means nothing to it.
        let inboxes = state.connections.values().flat_map(|connection| &connection.inbox);
        inboxes.for_each(|inbox| drop(inbox.send(Vec::new())));
    }

    pub fn report(&self, all: impl Iterator<Item = (String, TrackProgress)>) {
        let mut state = self.state();
        for (thread, new) in all {
            let known = state.progress.entry(thread).or_default();
            *known = std::cmp::max_by_key(known.clone(), new, |progress| progress.line);
        }
        self.changed.send_replace(());
    }

    pub fn progress(&self, thread: &str) -> TrackProgress {
        self.state().progress.get(thread).cloned().unwrap_or_default()
    }

    /// Ends every connection, by the server's death if there is an `exit`, and holds new ones. A
    /// replay goes on after `line`.
    pub fn break_connections(&self, line: u64, exit: Option<Exit>) {
        let mut state = self.state();
        (state.is_shut, state.bounds.floor) = (true, line);
        state.bounds.has_died |= exit.is_some();
        for connection in state.connections.values_mut() {
            (connection.inbox, connection.ending) =
                (None, Some(exit.map_or(Ending::Drop, Ending::Exit)));
        }
    }

    pub fn accept_connections(&self) {
        self.state().is_shut = false;
        self.opened.notify_all();
    }

    pub fn connections(&self) -> usize {
        self.state().connections.len()
    }

    /// Sends a probe on each connection that has been sent anything, and says if there is one. No codex has
    /// that method, so a client refuses it, and does so once it has read all that came before.
    pub fn probe(&self) -> bool {
        let mut state = self.state();
        state.probes += 1;
        let (id, mut is_sent) = (FIRST_PROBE + state.probes, false);
        for connection in
            state.connections.values_mut().filter(|connection| connection.link.has_written())
        {
            (connection.open_probe, is_sent) = (Some(id), true);
            let (link, frame) = (
                connection.link.clone(),
                json!({ "id": id, "method": Method::Probe.name(), "params": {} }),
            );
            // A client that has stopped reading must not stop us.
            std::thread::spawn(move || link.interject(frame.to_string()));
        }
        is_sent
    }

    pub fn is_probing(&self) -> bool {
        self.state().connections.values().any(|connection| connection.open_probe.is_some())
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
        state.has_refused_probe |= probe.is_some();
        match (state.connections.get_mut(&conn), probe) {
            (Some(connection), Some(id)) => drop(connection.open_probe.take_if(|open| *open == id)),
            (Some(OpenConnection { inbox: Some(inbox), .. }), None) => drop(inbox.send(bytes)),
            _ => {}
        }
        self.changed.send_replace(());
    }

    fn state(&self) -> MutexGuard<'_, ControlState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Backend for Controlled {
    fn converse(&self, link: Arc<ClientConnection>, inbox: Receiver<Vec<u8>>) -> Ending {
        let ((sender, inner), control, conn) = (mpsc::channel(), self.1.clone(), link.conn);
        let waited = control.opened.wait_while(control.state(), |state| state.is_shut);
        let connection = OpenConnection {
            link: link.clone(),
            inbox: Some(sender),
            ending: None,
            open_probe: None,
        };
        waited.unwrap_or_else(PoisonError::into_inner).connections.insert(conn, connection);
        self.1.changed.send_replace(());
        std::thread::spawn(move || {
            inbox.iter().for_each(|bytes| control.pass(conn, bytes));
            control.state().connections.get_mut(&conn).map(|connection| connection.inbox.take())
        });
        let own = self.0.converse(link, inner);
        let ended = self.1.state().connections.remove(&conn);
        self.1.changed.send_replace(());
        ended.and_then(|connection| connection.ending).unwrap_or(own)
    }

    fn close(&self) {
        self.1.state().connections.values_mut().for_each(|connection| connection.inbox = None);
        self.1.accept_connections();
        self.0.close();
    }
}
