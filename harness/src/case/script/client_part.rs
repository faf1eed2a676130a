//! Cuts a recording down to what any app would share with the recorded client. How a client reads
//! history, and what it does on the side, is its own business, and the replay answers that anyway.

use std::collections::{HashMap, HashSet};

use codex_projection::{Body, Record, Recording, Side};

use super::history_reads::without_reads;
use crate::platform::process;
use crate::protocol::clients::view_of;
use crate::protocol::payload::thread_of;
use crate::protocol::{Method, PairedFrame, exchanges};

/// The client's part, with the marks.
pub(super) fn own_part(recording: &Recording, client: &str) -> Recording {
    let is_seen = view_of(&recording.records, Some(client));
    let first = recording.records.iter().zip(&is_seen).position(|(record, is_seen)| {
        *is_seen && matches!(record.body, Body::Open { .. } | Body::Frame { .. })
    });
    let own = recording.records.iter().enumerate().filter(|(at, record)| {
        matches!(record.body, Body::Mark(_)) || (is_seen[*at] && Some(*at) >= first)
    });
    let records = own.map(|(_, record)| record.clone()).collect();
    Recording { header: recording.header.clone(), records }
}

/// A connection that is broken off ends in one record: an `Exit` if its server died, and else a `Close`.
pub(super) fn cut(Recording { header, records }: Recording) -> Recording {
    Recording { header, records: breaks(without_reads(without_side_jobs(records))) }
}

/// Removes the threads that the user never saw, such as one for a title, and each process that served no other.
fn without_side_jobs(records: Vec<Record<'static>>) -> Vec<Record<'static>> {
    let said: Vec<_> = exchanges(&records).filter(|said| !said.method().streams()).collect();
    let json = |said: &PairedFrame<'_>| said.record.json().unwrap_or_default();
    let (mut started, mut used) = (HashMap::new(), HashSet::new());
    for (said, frame) in said.iter().map(|said| (said, json(said))) {
        let Some(thread) = thread_of(&frame).map(str::to_owned) else { continue };
        if said.method() == Method::ThreadStart {
            started.insert(thread, frame["result"]["thread"]["ephemeral"] == true);
        } else if said.method().drives() && !frame["params"]["outputSchema"].is_object() {
            used.extend(said.is_request_of(Side::Client).then_some(thread));
        }
    }
    let keeps_one = used.iter().any(|thread| started.get(thread) != Some(&true));
    started.retain(|thread, is_ephemeral| !used.contains(thread) || (*is_ephemeral && keeps_one));

    let is_aside = |record: &Record<'_>| {
        record.json().as_ref().and_then(thread_of).is_some_and(|one| started.contains_key(one))
    };
    let mut gone: HashSet<_> =
        (0..records.len()).filter(|at| !started.is_empty() && is_aside(&records[*at])).collect();
    for (at, request) in said.iter().filter_map(|said| Some((said.at, said.request.as_ref()?.at))) {
        if gone.contains(&at) || gone.contains(&request) {
            gone.extend([at, request]);
        }
    }
    let drivers = said.iter().filter(|said| said.method().drives() && !gone.contains(&said.at));
    let (procs, conns): (HashSet<_>, HashSet<_>) =
        drivers.map(|said| (said.record.proc, said.record.conn)).unzip();
    let is_idle = |record: &Record<'_>| match record.conn {
        0 => record.proc != 0 && !procs.contains(&record.proc),
        conn => !conns.contains(&conn),
    };
    gone.extend((0..records.len()).filter(|at| !conns.is_empty() && is_idle(&records[*at])));
    drop(said);
    without(records, &gone)
}

/// The end of the last connection is a break only if the client did not bring it about.
fn breaks(records: Vec<Record<'static>>) -> Vec<Record<'static>> {
    let mut kept: Vec<Record<'static>> = Vec::new();
    let mut ending: Option<usize> = None;
    let mut has_left = false;
    for record in records {
        match (&record.body, ending) {
            (Body::Eof, _) => has_left = true,
            (Body::Open { .. }, _) => {
                ending = None;
                has_left = false;
                kept.push(record);
            }
            (Body::Close, Some(_)) => {}
            (Body::Exit { .. }, Some(at)) => kept[at] = record,
            (Body::Close | Body::Exit { .. }, None) => {
                ending = Some(kept.len());
                kept.push(record);
            }
            // What was read after the exit had been sent before it.
            (Body::Frame { .. }, Some(at)) => {
                let end = kept.remove(at);
                kept.extend([record, end]);
                ending = Some(kept.len() - 1);
            }
            _ => kept.push(record),
        }
    }
    let is_death = |record: &Record<'_>| matches!(record.body, Body::Exit { signal, .. } if !signal.is_some_and(process::asks_to_stop));
    if let Some(at) = ending.filter(|at| has_left || !is_death(&kept[*at])) {
        kept.remove(at);
    }
    kept
}

pub(super) fn without(
    records: Vec<Record<'static>>,
    gone: &HashSet<usize>,
) -> Vec<Record<'static>> {
    let kept = records.into_iter().enumerate().filter(|(at, _)| !gone.contains(at));
    kept.map(|(_, record)| record).collect()
}
