//! The real sessions that the fuzzers start from.

use std::sync::LazyLock;

use crate::{Body, Frame, Header, Projection, Record, Recording, Reducer, corpus};

pub(super) struct RealSession {
    /// Only the first client's frames, and the life of its servers and connections.
    pub recording: Recording,
    /// What the reducer makes of it, untouched.
    pub clean: Projection,
    /// Its prefixes that stop before a snapshot, shortest first, and then the whole.
    pub parts: Vec<Part>,
}

/// A snapshot would mend or contradict an earlier frame that was changed, so a check stops short of it.
pub(super) struct Part {
    pub end: usize,
    pub clean: Projection,
}

pub(super) static SESSIONS: LazyLock<Vec<RealSession>> = LazyLock::new(|| {
    let load = |(path, bytes): (&str, _)| {
        let (mut recording, _) =
            Recording::parse(bytes).unwrap_or_else(|error| panic!("{path}: {error}"));
        let mut first = None;
        let mut own = Vec::new();
        recording.records.retain(|record| match &record.body {
            Body::Open { client } if first.get_or_insert(client.clone()) == client => {
                own.push(record.conn);
                true
            }
            Body::Exit { .. } => true,
            _ => own.contains(&record.conn),
        });
        let records = &recording.records;
        let is_snapshot = |index: &usize| {
            let is_response =
                |(_, bytes)| matches!(Frame::parse(bytes), Ok(Frame::Response { .. }));
            let response =
                Some(&records[*index]).filter(|one| one.frame().is_some_and(is_response));
            response.and_then(Record::json).is_some_and(|frame| {
                frame["result"]["thread"]["turns"][0].is_object()
                    || frame["result"]["data"][0].is_object()
            })
        };
        let ends = (0..records.len()).filter(is_snapshot).chain([records.len()]);
        let parts = ends
            .map(|end| Part { end, clean: reduce_records(&recording.header, &records[..end]) })
            .collect();
        RealSession { clean: reduce(&recording), parts, recording }
    };
    corpus::recordings().map(load).collect()
});

/// The first client's part of the real session that a number picks.
pub fn real_session(number: u16) -> &'static Recording {
    &super::pick(&SESSIONS, number).recording
}

/// One seed a session, for an input whose first field picks the session.
pub fn seeds() -> Vec<Vec<u8>> {
    // An odd byte tells `arbitrary` that a list goes on.
    let seed = |number: u16| [&number.to_le_bytes()[..], &[9; 24]].concat();
    (0..).take(SESSIONS.len()).map(seed).collect()
}

pub(super) fn reduce(recording: &Recording) -> Projection {
    reduce_records(&recording.header, &recording.records)
}

pub(super) fn reduce_records<'a>(
    header: &Header,
    records: impl IntoIterator<Item = &'a Record<'static>>,
) -> Projection {
    let mut reducer = Reducer::for_recording(header);
    for record in records {
        reducer.apply(record);
    }
    reducer.projection()
}
