//! The frames of a recording, each response paired with its request.

use std::{collections::HashMap, sync::Arc};

use codex_projection::{Frame, Record, RequestId, Side, surface::Direction};

use super::Method;

/// A well-formed frame.
pub struct PairedFrame<'a> {
    /// Where its record is, as the caller counts.
    pub at: usize,
    pub record: &'a Record<'a>,
    pub from: Side,
    pub frame: Frame<'a>,
    /// For a response, its request. For a request, an earlier one that has its id and is still open.
    pub request: Option<OpenRequest>,
}

/// A request that had no response yet.
#[derive(Clone)]
pub struct OpenRequest {
    pub at: usize,
    pub method: Arc<str>,
}

impl PairedFrame<'_> {
    /// Its method, or that of its request. Empty for a response to nothing.
    pub fn method_name(&self) -> &str {
        self.frame.method().or(self.request.as_ref().map(|open| &*open.method)).unwrap_or_default()
    }

    pub fn method(&self) -> Method {
        Method::of(self.method_name())
    }

    /// That of its method.
    pub fn direction(&self) -> Direction {
        match (self.from, &self.frame) {
            (Side::Client, Frame::Notification { .. }) => Direction::ClientNotification,
            (Side::Server, Frame::Notification { .. }) => Direction::ServerNotification,
            (Side::Client, Frame::Request { .. }) | (Side::Server, Frame::Response { .. }) => {
                Direction::ClientRequest
            }
            _ => Direction::ServerRequest,
        }
    }

    pub fn is_request_of(&self, side: Side) -> bool {
        self.from == side && matches!(self.frame, Frame::Request { .. })
    }

    pub fn is_response_of(&self, side: Side) -> bool {
        self.from == side && self.frame.method().is_none()
    }
}

/// The open requests, by connection, asker and id: each side has its own ids (WIRE-2).
#[derive(Default)]
pub struct Exchanges(pub HashMap<(u32, Side, RequestId), OpenRequest>);

impl Exchanges {
    /// Takes the next record. None unless it is a well-formed frame.
    pub fn take<'a>(&mut self, at: usize, record: &'a Record<'a>) -> Option<PairedFrame<'a>> {
        let (from, bytes) = record.frame()?;
        let frame = Frame::parse(bytes).ok()?;
        let conn = record.conn;
        let request = match &frame {
            Frame::Request { id, method, .. } => self
                .0
                .insert((conn, from, id.clone()), OpenRequest { at, method: (**method).into() }),
            Frame::Response { id, .. } => {
                let asker = if from == Side::Client { Side::Server } else { Side::Client };
                self.0.remove(&(conn, asker, id.clone()))
            }
            Frame::Notification { .. } => None,
        };
        Some(PairedFrame { at, record, from, frame, request })
    }
}

pub fn exchanges<'a>(records: &'a [Record<'a>]) -> impl Iterator<Item = PairedFrame<'a>> {
    let mut open = Exchanges::default();
    records.iter().enumerate().filter_map(move |(at, record)| open.take(at, record))
}
