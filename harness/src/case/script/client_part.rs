//! Cuts a recording down to what any app would share with the recorded client. How a client reads
//! history, and what it does on the side, is its own business, and the stand-in answers that anyway.

use std::collections::{HashMap, HashSet};

use codex_projection::{Body, Frame, Record, Recording, Side};
use serde_json::Value;

use crate::platform::process;
use crate::protocol::clients::view_of;
use crate::protocol::payload::{children_of, thread_of};
use crate::protocol::side_job::{Signs, wants_data};
use crate::protocol::{Method, PairedFrame, Role, exchanges};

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
    let side_threads = side_threads(&said);
    let is_aside = |record: &Record<'_>| {
        record.json().as_ref().and_then(thread_of).is_some_and(|one| side_threads.contains(one))
    };
    let mut gone: HashSet<_> = (0..records.len())
        .filter(|at| !side_threads.is_empty() && is_aside(&records[*at]))
        .collect();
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

/// Leaves one resume a thread and connection, which then has all the history that was read after it.
fn without_reads(mut records: Vec<Record<'static>>) -> Vec<Record<'static>> {
    let (mut gone, mut joined, mut asked) = (HashSet::new(), HashSet::new(), HashSet::new());
    let (mut roots, mut waiting) = (HashSet::new(), HashSet::new());
    // For each thread, the request and the response of a resume that left history out.
    let (mut paged, mut filled) = (HashMap::new(), Vec::new());
    for said in exchanges(&records).filter(|said| !said.method().streams()) {
        let (frame, conn, role) =
            (said.record.json().unwrap_or_default(), said.record.conn, said.method().role());
        let request = said.request.as_ref().map(|request| request.at);
        let params =
            request.and_then(|at| Some(records[at].json()?["params"].take())).unwrap_or_default();
        let thread =
            thread_of(&frame).or(params["threadId"].as_str()).unwrap_or_default().to_owned();
        match (said.from, &said.frame, request) {
            // It was recorded under `check --app`.
            _ if said.method() == Method::Probe => gone.extend([said.at]),
            (Side::Client, Frame::Request { .. }, _) if role == Role::Resume => {
                // A child is resumed only to hear its open request again.
                let is_due = roots.is_empty()
                    || roots.contains(&thread)
                    || waiting.contains(&thread)
                    || !is_named(&records[..said.at], &thread);
                gone.extend((!is_due || !joined.insert((conn, thread))).then_some(said.at));
            }
            (Side::Client, Frame::Request { .. }, _) if role == Role::Read => {
                gone.insert(said.at);
            }
            (Side::Client, Frame::Response { .. }, _) => drop(waiting.remove(&thread)),
            (Side::Server, Frame::Request { .. }, _) => {
                gone.extend((!asked.insert((conn, frame.to_string()))).then_some(said.at));
                waiting.insert(thread);
            }
            (Side::Server, Frame::Response { outcome, .. }, Some(request)) => {
                if gone.contains(&request) {
                    gone.insert(said.at);
                    filled.extend(
                        paged.get(&thread).copied().zip(whole_history(&params, &frame["result"])),
                    );
                } else if outcome.is_ok() && matches!(role, Role::Start | Role::Resume) {
                    if params["excludeTurns"] == true {
                        paged.insert(thread.clone(), (request, said.at));
                    }
                    roots.extend(
                        frame["result"]["thread"]["parentThreadId"]
                            .is_null()
                            .then(|| thread.clone()),
                    );
                    joined.insert((conn, thread));
                }
            }
            _ if said.method() == Method::Resolved => drop(waiting.remove(&thread)),
            _ if matches!(
                said.method(),
                Method::TurnStarted | Method::ItemCompleted | Method::TurnCompleted
            ) =>
            {
                paged.remove(&thread);
            }
            _ => {}
        }
    }
    for ((request, response), turns) in filled {
        records[request].edit(|frame| {
            frame["params"] = serde_json::json!({ "threadId": frame["params"]["threadId"] })
        });
        records[response].edit(|frame| {
            (frame["result"]["thread"]["turns"], frame["result"]["initialTurnsPage"]) =
                (turns.clone().into(), Value::Null)
        });
    }
    without(records, &gone)
}

/// Whether an item has named the thread, as a parent's does its child.
fn is_named(records: &[Record<'_>], thread: &str) -> bool {
    let mut items = exchanges(records).filter(|said| said.method() == Method::ItemCompleted);
    items.any(|said| {
        let item = said.record.json().unwrap_or_default()["params"]["item"].take();
        children_of(&item).any(|child| child == thread)
    })
}

/// The turns of a read, oldest first, if it has every one in full.
fn whole_history(params: &Value, result: &Value) -> Option<Vec<Value>> {
    let is_one_page = params["cursor"].is_null() && result["nextCursor"].is_null();
    let page = result["data"].as_array().filter(|_| is_one_page);
    let mut turns = result["thread"]["turns"].as_array().or(page)?.clone();
    if page.is_some() && params["sortDirection"] != "asc" {
        turns.reverse();
    }
    (!turns.is_empty() && turns.iter().all(|turn| turn["itemsView"] == "full")).then_some(turns)
}

/// The end of the last connection is a break only if the client did not bring it about.
fn breaks(records: Vec<Record<'static>>) -> Vec<Record<'static>> {
    let (mut kept, mut ending, mut has_left) =
        (Vec::<Record<'static>>::new(), None::<usize>, false);
    for record in records {
        match (&record.body, ending) {
            (Body::Eof, _) => has_left = true,
            (Body::Open { .. }, _) => {
                (ending, has_left) = (None, false);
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

fn without(records: Vec<Record<'static>>, gone: &HashSet<usize>) -> Vec<Record<'static>> {
    let kept = records.into_iter().enumerate().filter(|(at, _)| !gone.contains(at));
    kept.map(|(_, record)| record).collect()
}
