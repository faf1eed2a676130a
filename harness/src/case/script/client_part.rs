//! Cuts a recording down to what any app would share with the recorded client. How a client reads
//! history, and what it does on the side, is its own business, and the replay answers that anyway.

use std::collections::{HashMap, HashSet};

use codex_projection::{Body, Record, Recording, Side};

use super::history_reads::without_reads;
use super::other_clients;
use crate::platform::process;
use crate::protocol::clients::view_of;
use crate::protocol::payload::thread_of;
use crate::protocol::side_job::{Signs, wants_data};
use crate::protocol::{Mark, Method, PairedFrame, exchanges};

/// The client's part, with the marks, and with one for each action of another client.
pub(super) fn own_part(recording: &Recording, client: &str) -> Recording {
    let is_seen = view_of(&recording.records, Some(client));
    let first = recording.records.iter().zip(&is_seen).position(|(record, is_seen)| {
        *is_seen && matches!(record.body, Body::Open { .. } | Body::Frame { .. })
    });
    let mut other_actions = other_clients::actions(recording, &is_seen);
    let mut records = Vec::new();
    for (at, record) in recording.records.iter().enumerate() {
        if matches!(record.body, Body::Mark(_)) || (is_seen[at] && Some(at) >= first) {
            records.push(record.clone());
        } else if let Some(action) = other_actions.remove(&at) {
            records.push(Mark { other_client: Some(action), ..Mark::default() }.at(record.t));
        }
    }
    Recording { header: recording.header.clone(), records }
}

/// A connection that is broken off ends in one record: an `Exit` if its server died, and else a `Close`.
/// With `reloads`, each resume of a chat stays, since a second one is its user's doing.
pub(super) fn cut(Recording { header, records }: Recording, reloads: bool) -> Recording {
    Recording { header, records: breaks(without_reads(without_side_jobs(records), reloads)) }
}

/// Removes the threads that the user never saw, such as one for a title, and each process that served no other.
fn without_side_jobs(records: Vec<Record<'static>>) -> Vec<Record<'static>> {
    let frames: Vec<_> = exchanges(&records).filter(|paired| !paired.method().streams()).collect();
    let side_threads = side_threads(&frames);
    let is_aside = |record: &Record<'_>| {
        record.json().as_ref().and_then(thread_of).is_some_and(|one| side_threads.contains(one))
    };
    let mut gone: HashSet<_> = (0..records.len())
        .filter(|at| !side_threads.is_empty() && is_aside(&records[*at]))
        .collect();
    for (at, request) in
        frames.iter().filter_map(|paired| Some((paired.at, paired.request.as_ref()?.at)))
    {
        if gone.contains(&at) || gone.contains(&request) {
            gone.extend([at, request]);
        }
    }
    let drivers =
        frames.iter().filter(|paired| paired.method().drives() && !gone.contains(&paired.at));
    let (procs, conns): (HashSet<_>, HashSet<_>) =
        drivers.map(|paired| (paired.record.proc, paired.record.conn)).unzip();
    let is_idle = |record: &Record<'_>| match record.conn {
        0 => record.proc != 0 && !procs.contains(&record.proc),
        conn => !conns.contains(&conn),
    };
    gone.extend((0..records.len()).filter(|at| !conns.is_empty() && is_idle(&records[*at])));
    drop(frames);
    without(records, &gone)
}

/// The threads that the client started, and used for a side job or for nothing.
fn side_threads(frames: &[PairedFrame<'_>]) -> HashSet<String> {
    let mut started = HashMap::new();
    let mut used = HashSet::new();
    for paired in frames {
        let frame = paired.record.json().unwrap_or_default();
        let Some(thread) = thread_of(&frame).map(str::to_owned) else { continue };
        if paired.method() == Method::ThreadStart {
            let is_ephemeral = frame["result"]["thread"]["ephemeral"] == true;
            started.insert(thread, Signs { is_ephemeral, ..Signs::default() });
        } else if paired.is_request_of(Side::Client)
            && paired.method().drives()
            && !wants_data(&frame["params"])
        {
            used.insert(thread);
        }
    }
    let has_sign =
        |thread: &String| started.get(thread).is_some_and(|signs| signs.may_be_side_job());
    let has_chat = used.iter().any(|thread| !has_sign(thread));
    let is_side = |thread: &&String| !used.contains(*thread) || (has_chat && has_sign(thread));
    started.keys().filter(is_side).cloned().collect()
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
            (Body::Exit { .. }, Some(at)) => {
                // The app has no moment between the two, so what is expected of that moment goes.
                let between = kept.split_off(at + 1);
                kept[at] = record;
                kept.extend(between.into_iter().filter(|one| !is_expectation(one)));
            }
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

fn is_expectation(record: &Record<'_>) -> bool {
    Mark::of(record).is_some_and(|mark| mark.expect.is_some())
}

pub(super) fn without(
    records: Vec<Record<'static>>,
    gone: &HashSet<usize>,
) -> Vec<Record<'static>> {
    let kept = records.into_iter().enumerate().filter(|(at, _)| !gone.contains(at));
    kept.map(|(_, record)| record).collect()
}
