//! What a run of a driver leaves behind: its sessions with the replay, and what they show.

use std::path::Path;

use codex_projection::{Body, Frame, Header, Recording, Side};
use serde_json::Value;

use crate::{
    judge::view_of,
    payload::{approves, input_text},
    replay::Departure,
    scenario::{Answering, Capability, Case},
};

/// What a driver is told to do, read from the recording of its case.
pub(super) struct Task {
    pub name: String,
    pub prompts: Vec<String>,
    pub thread: String,
}

impl Task {
    pub fn of(case: &Case, recording: &Recording) -> Self {
        let name = case.needs.filter(|needs| *needs != Capability::Replace);
        let mut task = Self {
            name: name.map_or("turn".into(), |name| name.to_string()),
            prompts: Vec::new(),
            thread: String::new(),
        };
        let is_seen = view_of(&recording.records, case.client.as_deref());
        let seen = recording.records.iter().zip(is_seen).filter(|(record, is_seen)| {
            *is_seen && matches!(record.frame(), Some((Side::Client, _)))
        });
        for frame in seen.filter_map(|(record, _)| record.json()) {
            match frame["method"].as_str() {
                Some("turn/start" | "turn/steer") => {
                    task.prompts.push(input_text(&frame["params"]["input"]))
                }
                Some("thread/resume") => {
                    task.thread = frame["params"]["threadId"].as_str().unwrap_or_default().into()
                }
                _ => {}
            }
        }
        task
    }

    /// A request that the task calls for, and that the client did not send.
    pub fn omission(&self, session: &Recording) -> Option<&'static str> {
        let count = |methods: &[&str]| {
            let frames = session.records.iter().filter_map(|record| record.frame());
            let own = frames
                .filter(|(from, _)| *from == Side::Client)
                .filter_map(|(_, bytes)| Frame::parse(bytes).ok());
            own.filter(|frame| frame.method().is_some_and(|method| methods.contains(&method)))
                .count()
        };
        match &*self.name {
            "rejoin" | "resume" if count(&["thread/resume", "thread/read"]) == 0 => {
                Some("thread/resume")
            }
            "rejoin" => None,
            _ if count(&["turn/start"]) == 0 => Some("turn/start"),
            _ => None,
        }
    }
}

/// The sessions in `folder` as one recording, each as a process of its own.
pub(super) fn merged(folder: &Path) -> Recording {
    let files = (1..)
        .map_while(|number| std::fs::read(folder.join(format!("session-{number}.jsonl"))).ok());
    let mut whole = Recording { header: Header::new("check"), records: Vec::new() };
    let mut conns = 0;
    for (proc, (session, _)) in (1..).zip(files.filter_map(|bytes| Recording::parse(&bytes).ok())) {
        let start = session.header.started_at_ms.unwrap_or(0);
        let offset =
            (start - *whole.header.started_at_ms.get_or_insert(start)).max(0) as u64 * 1000;
        whole.header.codex = whole.header.codex.or(session.header.codex);
        let earlier = conns;
        for mut record in session.records {
            (record.t, record.proc) = (record.t + offset, proc);
            record.conn += if record.conn > 0 { earlier } else { 0 };
            conns = conns.max(record.conn);
            whole.records.push(record);
        }
    }
    whole.records.sort_by_key(|record| record.t);
    whole
}

pub(super) fn departures(report: &Path) -> Vec<Departure> {
    let text = std::fs::read_to_string(report).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// The first answer in `session` that is not as the case wants.
pub(super) fn wrong_answer(wanted: Answering, session: &Recording) -> Option<Value> {
    let own = session
        .records
        .iter()
        .filter(|record| matches!(record.body, Body::Frame { from: Side::Client, .. }));
    let mut answers =
        own.filter_map(|record| record.json()).filter(|frame| frame.get("method").is_none());
    answers.find(|answer| match wanted {
        Answering::Any => false,
        Answering::Accept => !approves(answer),
        Answering::Refuse => approves(answer),
    })
}
