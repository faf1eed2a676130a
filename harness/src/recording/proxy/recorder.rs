//! Puts the records of every stream in one order, with their times, and masks them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use codex_projection::{Body, Record, recording::mask::Masker};

use crate::platform::secrets;
use crate::protocol::clients::free_client_name;

/// Where records go.
pub trait Sink: Send {
    /// Takes a record, which it may buffer.
    fn push(&mut self, record: Record<'_>);

    /// Makes what was pushed outlast this process.
    fn flush(&mut self) {}
}

impl Sink for tokio::sync::mpsc::UnboundedSender<Record<'static>> {
    fn push(&mut self, record: Record<'_>) {
        // The receiver may have all that it wants.
        let _ = self.send(record.into_owned());
    }
}

/// A shared handle on one recording.
#[derive(Clone)]
pub struct Recorder(Arc<Mutex<RecorderState>>);

/// A handle that does not keep the recording from ending.
#[derive(Clone)]
pub struct WeakRecorder(Weak<Mutex<RecorderState>>);

impl WeakRecorder {
    pub fn upgrade(&self) -> Option<Recorder> {
        self.0.upgrade().map(Recorder)
    }
}

struct RecorderState {
    sink: Box<dyn Sink>,
    masker: Masker,
    began: Instant,
    procs: u32,
    conns: u32,
    /// The process and the client of each connection that a client can still send on.
    open: HashMap<u32, (u32, String)>,
}

/// Records that are flushed together when this is dropped.
pub(super) struct Batch<'a> {
    state: MutexGuard<'a, RecorderState>,
    t: u64,
}

impl Recorder {
    /// Begins a recording.
    pub fn new(sink: impl Sink + 'static) -> Self {
        let sink = Box::new(sink);
        let masker = Masker::default();
        let began = Instant::now();
        Self(Arc::new(Mutex::new(RecorderState {
            sink,
            masker,
            began,
            procs: 0,
            conns: 0,
            open: HashMap::new(),
        })))
    }

    pub fn downgrade(&self) -> WeakRecorder {
        WeakRecorder(Arc::downgrade(&self.0))
    }

    /// Records that a server started, and returns its number.
    pub fn start(&self) -> u32 {
        let mut batch = self.batch();
        batch.state.procs += 1;
        let proc = batch.state.procs;
        batch.push(proc, 0, Body::Start);
        proc
    }

    /// Records that a connection opened, and returns its number. One that names no client takes the
    /// first name that is not connected, so a reconnect is the same client.
    pub fn open(&self, proc: u32, client: Option<&str>) -> u32 {
        let mut batch = self.batch();
        let is_taken = |name: &str| batch.state.open.values().any(|(_, own)| own == name);
        let client = client.map_or_else(|| free_client_name(is_taken), str::to_owned);
        batch.state.conns += 1;
        let conn = batch.state.conns;
        batch.state.open.insert(conn, (proc, client.clone()));
        batch.push(proc, conn, Body::Open { client });
        conn
    }

    pub fn record(&self, proc: u32, conn: u32, body: Body<'_>) {
        self.batch().push(proc, conn, body);
    }

    /// The last record of a process that must exit now. It is left out if the sink is stuck.
    pub(super) fn end_with(&self, proc: u32, body: Body<'_>) {
        if let Ok(state) = self.0.try_lock() {
            Batch::of(state).push(proc, 0, body);
        }
    }

    pub(super) fn batch(&self) -> Batch<'_> {
        Batch::of(self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl<'a> Batch<'a> {
    fn of(state: MutexGuard<'a, RecorderState>) -> Self {
        Self { t: state.began.elapsed().as_micros() as u64, state }
    }

    pub fn push(&mut self, proc: u32, conn: u32, body: Body<'_>) {
        match body {
            Body::Eof | Body::Close => drop(self.state.open.remove(&conn)),
            Body::Exit { .. } => self.state.open.retain(|_, (own, _)| *own != proc),
            _ => {}
        }
        let mut record = Record { t: self.t, proc, conn, body };
        self.state.masker.mask(&mut record);
        self.state.masker.latest_credentials().for_each(secrets::learn);
        self.state.sink.push(record);
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.state.sink.flush();
    }
}
