//! The real sessions that the fuzzers start from.

use std::sync::LazyLock;

use crate::{Body, Projection, Recording, Reducer, corpus};

pub(super) struct RealSession {
    /// Only the first client's frames, and the life of its servers and connections.
    pub recording: Recording,
    /// What the reducer makes of it, untouched.
    pub clean: Projection,
}

pub(super) static SESSIONS: LazyLock<Vec<RealSession>> = LazyLock::new(|| {
    let load = |(path, bytes): (&str, _)| {
        let (mut recording, _) =
            Recording::parse(bytes).unwrap_or_else(|error| panic!("{path}: {error}"));
        let (mut first, mut own) = (None, Vec::new());
        recording.records.retain(|record| match &record.body {
            Body::Open { client } if first.get_or_insert(client.clone()) == client => {
                own.push(record.conn);
                true
            }
            Body::Exit { .. } => true,
            _ => own.contains(&record.conn),
        });
        RealSession { clean: reduce(&recording), recording }
    };
    corpus::recordings().map(load).collect()
});

pub(super) fn reduce(recording: &Recording) -> Projection {
    let mut reducer = Reducer::for_recording(&recording.header);
    for record in &recording.records {
        reducer.apply(record);
    }
    reducer.projection()
}
