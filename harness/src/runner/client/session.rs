//! The session that a client really has, as it is recorded.

use std::time::Instant;

use codex_projection::{Body, Frame, Record, Recording, Side};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::case::{Action, Contract};
use crate::oracle::{SessionModel, Violation, wire};
use crate::protocol::{Exchanges, header_now};
use crate::runner::findings::ReportedError;
use crate::server::Control;

/// A frame of this size can keep a client busy, and silent, for as long as a start does.
const HUGE_FRAME: usize = 1 << 20;

pub struct Session {
    pub recording: Recording,
    pub model: SessionModel,
    pub has_client_frame: bool,
    pub has_server_frame: bool,
    pub has_huge_frame: bool,
    stderr_lines: u64,
    refusals: usize,
    pub refusal_loop: Option<Violation>,
    /// When the latest event was taken in.
    pub changed_at: Instant,
    /// How many records had come when the driver was ended.
    pub records_before_end: Option<usize>,
    /// How many had come at each checkpoint that was passed.
    pub right_looks: Vec<usize>,
    /// The errors that the driver gave for a command.
    pub reported_errors: Vec<ReportedError>,
    incoming: UnboundedReceiver<Record<'static>>,
    exchanges: Exchanges,
}

impl Session {
    pub fn new(
        contract: Contract,
        codex: String,
        incoming: UnboundedReceiver<Record<'static>>,
    ) -> Self {
        let mut header = header_now("check");
        header.codex = Some(codex);
        Self {
            recording: Recording { header, records: Vec::new() },
            model: SessionModel::new(contract),
            has_client_frame: false,
            has_server_frame: false,
            has_huge_frame: false,
            stderr_lines: 0,
            refusals: 0,
            refusal_loop: None,
            changed_at: Instant::now(),
            records_before_end: None,
            right_looks: Vec::new(),
            reported_errors: Vec::new(),
            incoming,
            exchanges: Exchanges::default(),
        }
    }

    pub fn has_frame(&self) -> bool {
        self.has_client_frame || self.has_server_frame
    }

    pub fn note_error(&mut self, action: &Action, message: &str) {
        self.reported_errors.push(ReportedError {
            is_for_reconnect: *action == Action::Reconnect,
            message: message.into(),
            records: self.recording.records.len(),
        });
    }

    /// It grows as the session goes on. A flood of stderr takes its time too, and later frames wait for it.
    pub fn progress(&self) -> u64 {
        self.model.now + self.stderr_lines
    }

    /// Those that the driver lived to see.
    pub fn witnessed(&self) -> &[Record<'static>] {
        let records = &self.recording.records;
        &records[..self.records_before_end.unwrap_or(records.len())]
    }

    /// Takes in what has been recorded since.
    pub fn catch_up(&mut self) {
        while let Ok(record) = self.incoming.try_recv() {
            self.take(record);
        }
    }

    /// Waits for a record, and takes it in. False if none can come.
    pub async fn next(&mut self) -> bool {
        let Some(record) = self.incoming.recv().await else { return false };
        self.take(record);
        true
    }

    /// For a session that is too large to judge or to keep.
    pub fn discard(&mut self) {
        let (_, nothing) = tokio::sync::mpsc::unbounded_channel();
        let codex = self.recording.header.codex.take().unwrap_or_default();
        *self = Self::new(self.model.contract, codex, nothing);
    }

    fn take(&mut self, record: Record<'static>) {
        if let Some((side, bytes)) = record.frame() {
            let is_probed = self.model.contract == Contract::App;
            if side == Side::Client && is_probed && Control::probe_of(bytes).is_some() {
                return;
            }
            self.has_client_frame |= side == Side::Client;
            self.has_server_frame |= side == Side::Server;
            self.has_huge_frame |= bytes.len() >= HUGE_FRAME;
        }
        let mut is_refusal = false;
        if let Some(paired) = self.exchanges.take(self.recording.records.len(), &record) {
            is_refusal = matches!(paired.frame, Frame::Response { outcome: Err(_), .. })
                && paired.method().drives();
            let before = self.model.now;
            self.model.take_frame(&paired);
            if self.model.now != before {
                self.changed_at = Instant::now();
            }
        } else if record.body == Body::Close {
            self.model.take_close(record.conn);
        } else if matches!(record.body, Body::Exit { .. }) {
            self.model.take_exit(record.proc);
        }
        self.stderr_lines += u64::from(matches!(record.body, Body::Stderr(_)));
        self.recording.records.push(record);
        self.refusals += usize::from(is_refusal);
        // Each search goes through the whole session, so they come ever more rarely.
        if is_refusal && self.refusals.is_power_of_two() && self.refusal_loop.is_none() {
            self.refusal_loop = wire::driving_loop(&self.recording);
        }
    }
}
