//! Lets `check` hold a backend at a checkpoint, break its connections, and learn that a client has read all.

use std::collections::HashMap;
use std::ops::Range;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use super::connection::ServerProcess;
use super::replay::{Bounds, TrackProgress};
use super::{Backend, ClientConnection, Ending, Inbox, Launch, lock};
use crate::platform::process::Exit;
use crate::protocol::Method;

/// Above any id of codex, and within 32 bits.
const PROBE_IDS: Range<u64> = 2_000_000_000..2_001_000_000;

const INTERNAL_ERROR: i64 = -32603;

#[derive(Default)]
pub struct Control {
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    bounds: Bounds,
    /// New connections wait.
    is_holding: bool,
    connections: HashMap<u32, OpenConnection>,
    /// How far each recorded thread has been played, on any connection.
    progress: HashMap<String, TrackProgress>,
    probes_sent: u64,
    has_refused_probe: bool,
    has_had_socket: bool,
    exit_at_start: Option<Exit>,
    refuses_optional: bool,
}

struct OpenConnection {
    client: Arc<ClientConnection>,
    /// None once the connection is to end.
    to_backend: Option<ToBackend>,
    /// How it ends, if it has been broken.
    ending: Option<Ending>,
    /// The ids of the probes that its task is to write.
    probes: UnboundedSender<u64>,
    /// The latest probe, until its answer comes.
    open_probe: Option<u64>,
}

/// A backend takes all that was sent before this was dropped, and then ends. So a release just before
/// a break is still played, and one just after is left to the next connection.
struct ToBackend {
    frames: UnboundedSender<Vec<u8>>,
    bounds: watch::Sender<Bounds>,
}

impl Control {
    /// It changes when a connection opens or ends, a probe is sent or answered, or a backend gets further.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// For a backend that has got further.
    pub(super) fn announce(&self) {
        self.changed.send_replace(());
    }

    /// Each server is to exit so, at the first frame that it gets.
    pub fn exit_at_start(&self, exit: Option<Exit>) {
        lock(&self.state).exit_at_start = exit;
    }

    /// Each request that a chat can do without is to be refused.
    pub fn refuse_optional(&self, refuses: bool) {
        lock(&self.state).refuses_optional = refuses;
    }

    pub fn connections(&self) -> usize {
        lock(&self.state).connections.len()
    }

    pub fn has_had_socket(&self) -> bool {
        lock(&self.state).has_had_socket
    }

    pub fn bounds(&self) -> Bounds {
        lock(&self.state).bounds
    }

    /// Lets a replay go on up to this line.
    pub fn release_until(&self, limit: u64) {
        self.update(|state| {
            state.bounds.limit = limit;
            for connection in state.connections.values() {
                if let Some(to_backend) = &connection.to_backend {
                    to_backend.bounds.send_replace(state.bounds);
                }
            }
        });
    }

    pub fn report(&self, tracks: impl Iterator<Item = (String, TrackProgress)>) {
        self.update(|state| {
            for (thread, progress) in tracks {
                let known = state.progress.entry(thread).or_default();
                if progress.line >= known.line {
                    *known = progress;
                }
            }
        });
    }

    pub fn progress(&self, thread: &str) -> TrackProgress {
        lock(&self.state).progress.get(thread).cloned().unwrap_or_default()
    }

    /// Ends every connection, by the server's death if there is an `exit`, and holds new ones. A
    /// replay goes on after `line`.
    pub fn break_connections(&self, line: u64, exit: Option<Exit>) {
        self.update(|state| {
            state.is_holding = true;
            state.bounds.break_line = line;
            state.bounds.has_died |= exit.is_some();
            for connection in state.connections.values_mut() {
                connection.to_backend = None;
                connection.ending = Some(exit.map_or(Ending::Drop, Ending::Exit));
            }
        });
    }

    pub fn accept_connections(&self) {
        self.update(|state| state.is_holding = false);
    }

    /// Sends a probe on each connection that has been sent anything, and says if there is one. No codex has
    /// that method, so a client refuses it, and does so once it has read all that came before.
    pub fn probe(&self) -> bool {
        self.update(|state| {
            state.probes_sent += 1;
            let id = PROBE_IDS.start + state.probes_sent;
            let mut is_sent = false;
            for connection in state.connections.values_mut() {
                if connection.client.has_sent() {
                    connection.open_probe = Some(id);
                    let _ = connection.probes.send(id);
                    is_sent = true;
                }
            }
            is_sent
        })
    }

    pub fn is_probing(&self) -> bool {
        lock(&self.state).connections.values().any(|connection| connection.open_probe.is_some())
    }

    /// Whether the client has answered any probe, however late.
    pub fn has_refused_probe(&self) -> bool {
        lock(&self.state).has_refused_probe
    }

    /// The probe that a frame of the client answers.
    pub fn probe_of(bytes: &[u8]) -> Option<u64> {
        let frame: Value = serde_json::from_slice(bytes).ok()?;
        let id = frame["id"].as_u64().or_else(|| frame["id"].as_str()?.parse().ok())?;
        if frame["method"].is_null() && PROBE_IDS.contains(&id) { Some(id) } else { None }
    }

    /// The bounds of one connection. The channel closes when its inbox does.
    pub(super) fn watch_bounds(&self, conn: u32) -> watch::Receiver<Bounds> {
        let state = lock(&self.state);
        match state.connections.get(&conn).and_then(|connection| connection.to_backend.as_ref()) {
            Some(to_backend) => to_backend.bounds.subscribe(),
            None => watch::Sender::new(state.bounds).subscribe(),
        }
    }

    /// Waits until connections are accepted, and adds this one.
    async fn add(
        &self,
        client: Arc<ClientConnection>,
        frames: UnboundedSender<Vec<u8>>,
        probes: UnboundedSender<u64>,
    ) {
        let mut changes = self.changes();
        loop {
            {
                let mut state = lock(&self.state);
                if !state.is_holding {
                    state.has_had_socket |= client.is_socket();
                    let bounds = watch::Sender::new(state.bounds);
                    let to_backend = Some(ToBackend { frames, bounds });
                    let connection = OpenConnection {
                        client,
                        to_backend,
                        ending: None,
                        probes,
                        open_probe: None,
                    };
                    state.connections.insert(connection.client.conn, connection);
                    break;
                }
            }
            let _ = changes.changed().await;
        }
        self.changed.send_replace(());
    }

    /// Passes the client's frames to the backend, but for its answers to probes and what is refused here.
    async fn pass_frames(&self, client: &ClientConnection, mut inbox: Inbox) {
        while let Some(frame) = inbox.recv().await {
            if let Some(id) = Self::probe_of(&frame) {
                self.take_answer(client.conn, id);
            } else if let Some(refusal) = self.refusal_of(&frame) {
                let _ = client.send(refusal.to_string().into()).await;
            } else {
                self.pass_frame(client.conn, frame);
            }
        }
        if let Some(connection) = lock(&self.state).connections.get_mut(&client.conn) {
            connection.to_backend = None;
        }
    }

    fn refusal_of(&self, bytes: &[u8]) -> Option<Value> {
        if !lock(&self.state).refuses_optional {
            return None;
        }
        let frame: Value = serde_json::from_slice(bytes).ok()?;
        let (id, method) = frame.get("id").zip(frame["method"].as_str())?;
        if !matches!(Method::of(method), Method::Unlisted | Method::SetName) {
            return None;
        }
        let error =
            json!({ "code": INTERNAL_ERROR, "message": format!("{method} is not available") });
        Some(json!({ "id": id, "error": error }))
    }

    fn pass_frame(&self, conn: u32, frame: Vec<u8>) {
        if let Some(connection) = lock(&self.state).connections.get(&conn)
            && let Some(to_backend) = &connection.to_backend
        {
            let _ = to_backend.frames.send(frame);
        }
    }

    fn take_answer(&self, conn: u32, probe: u64) {
        self.update(|state| {
            state.has_refused_probe = true;
            if let Some(connection) = state.connections.get_mut(&conn)
                && connection.open_probe == Some(probe)
            {
                connection.open_probe = None;
            }
        });
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut lock(&self.state));
        self.changed.send_replace(());
        result
    }
}

/// A backend under a control.
pub struct Controlled(pub Box<dyn Backend>, pub Arc<Control>);

#[async_trait]
impl Backend for Controlled {
    async fn serve(&self, client: Arc<ClientConnection>, mut inbox: Inbox) -> Ending {
        let Self(backend, control) = self;
        let exit_at_start = lock(&control.state).exit_at_start;
        if let Some(exit) = exit_at_start {
            return inbox.recv().await.map_or(Ending::ClientLeft, |_| Ending::Exit(exit));
        }
        let (frames, backend_inbox) = unbounded_channel();
        let (probe_sender, probes) = unbounded_channel();
        control.add(client.clone(), frames, probe_sender).await;

        // Side by side, so that a client that has stopped reading holds up only the probes.
        let assist = async {
            tokio::join!(control.pass_frames(&client, inbox), write_probes(&client, probes))
        };
        let mut serving = pin!(backend.serve(client.clone(), backend_inbox));
        let own_ending = tokio::select! {
            ending = &mut serving => ending,
            _ = assist => serving.await,
        };
        let connection = control.update(|state| state.connections.remove(&client.conn));
        connection.and_then(|connection| connection.ending).unwrap_or(own_ending)
    }

    fn is_real(&self) -> bool {
        self.0.is_real()
    }

    async fn listen(&self, process: &ServerProcess) -> Result<Option<Exit>> {
        self.0.listen(process).await
    }

    async fn run_command(&self, launch: Launch) -> Result<Exit> {
        self.0.run_command(launch).await
    }

    fn close(&self) {
        let Self(backend, control) = self;
        control.update(|state| {
            state.is_holding = false;
            for connection in state.connections.values_mut() {
                connection.to_backend = None;
            }
        });
        backend.close();
    }
}

async fn write_probes(client: &ClientConnection, mut probes: UnboundedReceiver<u64>) {
    while let Some(id) = probes.recv().await {
        let frame = json!({ "id": id, "method": Method::Probe.name(), "params": {} });
        let _ = client.send_unrecorded(frame.to_string().into()).await;
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use codex_projection::{Body, Side};
    use futures_util::poll;

    use super::*;
    use crate::server::Writer;
    use crate::server::connection::ConnectionKind;

    struct Silent;

    #[async_trait]
    impl Backend for Silent {
        async fn serve(&self, _: Arc<ClientConnection>, mut inbox: Inbox) -> Ending {
            assert_eq!(inbox.recv().await, None, "an answer to a probe is not for the backend");
            Ending::ClientLeft
        }
    }

    /// The stdout of a client that has stopped reading.
    struct FullPipe;

    #[async_trait]
    impl Writer for FullPipe {
        async fn write(&self, _: &[u8]) -> io::Result<()> {
            std::future::pending().await
        }
    }

    #[tokio::test]
    async fn each_change_is_announced_though_the_client_has_stopped_reading() {
        let control = Arc::new(Control::default());
        let mut changes = control.changes();
        let mut has_changed = || changes.borrow_and_update().has_changed();
        let process = ServerProcess::unstarted(1);
        let kind = ConnectionKind::RelayedStdio;
        let client = ClientConnection::open(process, kind, Arc::new(FullPipe), None);
        let backend = Controlled(Box::new(Silent), control.clone());
        let (frames, inbox) = unbounded_channel();
        let mut serving = backend.serve(client.clone(), inbox);

        control.break_connections(0, None);
        assert!(poll!(&mut serving).is_pending());
        assert_eq!(control.connections(), 0);
        control.accept_connections();
        has_changed();
        assert!(poll!(&mut serving).is_pending());
        assert!(has_changed() && control.connections() == 1);

        client.record(Body::frame(Side::Server, "{}"));
        assert!(control.probe());
        assert!(has_changed() && control.is_probing());
        frames.send(json!({ "id": PROBE_IDS.start + 1, "error": {} }).to_string().into()).unwrap();
        assert!(poll!(&mut serving).is_pending());
        assert!(has_changed() && !control.is_probing() && control.has_refused_probe());

        control.break_connections(0, None);
        has_changed();
        assert_eq!(serving.await, Ending::Drop);
        assert!(has_changed() && control.connections() == 0);
    }
}
