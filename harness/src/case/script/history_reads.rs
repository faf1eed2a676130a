//! Takes a client's own way of reading history out of a recording.

use std::collections::{HashMap, HashSet};

use codex_projection::{Frame, Record, Side};
use serde_json::{Value, json};

use super::client_part::without;
use crate::protocol::payload::{children_of, thread_of};
use crate::protocol::{Method, PairedFrame, Role, exchanges};

/// Leaves one resume a thread and connection, which then has all the history that was read after it.
/// With `reloads`, it leaves every resume of a root.
pub(super) fn without_reads(
    mut records: Vec<Record<'static>>,
    reloads: bool,
) -> Vec<Record<'static>> {
    let mut reads = Reads { reloads, ..Reads::default() };
    for paired in exchanges(&records).filter(|paired| !paired.method().streams()) {
        reads.take(&paired, &records);
    }
    for (resume, turns) in reads.histories {
        records[resume.request]
            .edit(|frame| frame["params"] = json!({ "threadId": frame["params"]["threadId"] }));
        records[resume.response].edit(|frame| {
            frame["result"]["thread"]["turns"] = turns.clone().into();
            frame["result"]["initialTurnsPage"] = Value::Null;
        });
    }
    without(records, &reads.dropped)
}

#[derive(Default)]
struct Reads {
    reloads: bool,
    /// The indexes of the records that are to go.
    dropped: HashSet<usize>,
    /// Each connection, with each thread that it has started or resumed.
    joined: HashSet<(u32, String)>,
    /// Each connection, with each request that the server has sent on it.
    asked: HashSet<(u32, String)>,
    roots: HashSet<String>,
    /// The threads that have an open request.
    waiting: HashSet<String>,
    /// For each thread, a resume that left history out, until the thread goes on.
    bare_resumes: HashMap<String, Resume>,
    /// Those for which the client then read these turns.
    histories: Vec<(Resume, Vec<Value>)>,
}

/// The indexes of its records.
#[derive(Clone, Copy)]
struct Resume {
    request: usize,
    response: usize,
}

impl Reads {
    fn take(&mut self, paired: &PairedFrame<'_>, records: &[Record<'_>]) {
        let method = paired.method();
        let frame = paired.record.json().unwrap_or_default();
        let request = paired.request.as_ref().and_then(|request| records[request.at].json());
        let params = &request.unwrap_or_default()["params"];
        let thread = thread_of(&frame).or(params["threadId"].as_str()).unwrap_or_default();
        let mut is_kept = true;
        match (paired.from, &paired.frame) {
            // It was recorded under `check --app`.
            _ if method == Method::Probe => is_kept = false,
            (Side::Client, Frame::Request { .. }) if method.role() == Role::Resume => {
                let is_reload = self.reloads && !is_named(&records[..paired.at], thread);
                is_kept = self.is_worth_resuming(thread, &records[..paired.at])
                    && self.joined.insert((paired.record.conn, thread.into()));
                is_kept |= is_reload;
            }
            (Side::Client, Frame::Request { .. }) => is_kept = method.role() != Role::Read,
            (Side::Client, Frame::Response { .. }) => {
                self.waiting.remove(thread);
            }
            (Side::Server, Frame::Request { .. }) => {
                is_kept = self.asked.insert((paired.record.conn, frame.to_string()));
                self.waiting.insert(thread.into());
            }
            (Side::Server, Frame::Response { .. }) => {
                self.take_response(paired, params, &frame["result"], thread)
            }
            _ => self.take_notification(method, thread),
        }
        if !is_kept {
            self.dropped.insert(paired.at);
        }
    }

    /// A child is resumed only to hear its open request again.
    fn is_worth_resuming(&self, thread: &str, earlier: &[Record<'_>]) -> bool {
        self.roots.is_empty()
            || self.roots.contains(thread)
            || self.waiting.contains(thread)
            || !is_named(earlier, thread)
    }

    fn take_response(
        &mut self,
        paired: &PairedFrame<'_>,
        params: &Value,
        result: &Value,
        thread: &str,
    ) {
        let Some(request) = &paired.request else { return };
        let is_result = matches!(paired.frame, Frame::Response { outcome: Ok(_), .. });
        if self.dropped.contains(&request.at) {
            self.dropped.insert(paired.at);
            let resume = self.bare_resumes.get(thread).copied();
            self.histories.extend(resume.zip(whole_history(params, result)));
        } else if is_result && matches!(paired.method().role(), Role::Start | Role::Resume) {
            if params["excludeTurns"] == true {
                let resume = Resume { request: request.at, response: paired.at };
                self.bare_resumes.insert(thread.into(), resume);
            }
            if result["thread"]["parentThreadId"].is_null() {
                self.roots.insert(thread.into());
            }
            self.joined.insert((paired.record.conn, thread.into()));
        }
    }

    fn take_notification(&mut self, method: Method, thread: &str) {
        if method == Method::Resolved {
            self.waiting.remove(thread);
        } else if matches!(
            method,
            Method::TurnStarted | Method::ItemCompleted | Method::TurnCompleted
        ) {
            self.bare_resumes.remove(thread);
        }
    }
}

/// Whether an item has named the thread, as a parent's does its child.
fn is_named(records: &[Record<'_>], thread: &str) -> bool {
    let mut items = exchanges(records).filter(|paired| paired.method() == Method::ItemCompleted);
    items.any(|paired| {
        let item = paired.record.json().unwrap_or_default()["params"]["item"].take();
        children_of(&item).any(|child| child == thread)
    })
}

/// The turns of a read, oldest first, if it has every one in full.
fn whole_history(params: &Value, result: &Value) -> Option<Vec<Value>> {
    let is_one_page = params["cursor"].is_null() && result["nextCursor"].is_null();
    let page = if is_one_page { result["data"].as_array() } else { None };
    let mut turns = result["thread"]["turns"].as_array().or(page)?.clone();
    if page.is_some() && params["sortDirection"] != "asc" {
        turns.reverse();
    }
    let is_whole = !turns.is_empty() && turns.iter().all(|turn| turn["itemsView"] == "full");
    if is_whole { Some(turns) } else { None }
}
