//! Makes events of records, and notes on each what the reducer made of it.

use std::collections::HashMap;

use codex_projection::{
    ApprovalState, Body, Event, Frame, Record, Reducer, RpcError, Session, Side, ThreadId, Version,
};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::failed_turns::FailedTurns;
use super::server_requests::{Place, ServerRequests};
use super::summary;
use super::summary::Summary;
use super::timeline::{DEGRADED, Delta, Lane, Span, Timeline, TimelineEvent};
use crate::platform::process;
use crate::protocol::payload::{PayloadIds, tree};
use crate::protocol::{Exchanges, Method};

#[derive(Default)]
pub(super) struct TimelineBuilder {
    timeline: Timeline,
    lanes: HashMap<String, usize>,
    exchanges: Exchanges,
    /// The lane of each request, by its record.
    requests: HashMap<usize, Option<usize>>,
    /// The runs of deltas since the last other event, by lane, method and item.
    runs: HashMap<(Option<usize>, String, String), usize>,
    /// The diff of each item that has one. Its approval names only the item.
    diffs: HashMap<String, String>,
    cursors: HashMap<ThreadId, Version>,
    /// What was last said of each row.
    states: HashMap<String, String>,
    /// The open band of each turn, and the open span of each approval.
    open: HashMap<String, usize>,
    connections: usize,
    failed_turns: FailedTurns,
    server_requests: ServerRequests,
}

impl TimelineBuilder {
    /// Says whether the record made an event of its own. With `is_apart`, even a delta does.
    pub fn add(&mut self, record: &Record<'_>, event: TimelineEvent, is_apart: bool) -> bool {
        if is_apart {
            self.runs.clear();
        }
        let is_new = self.record(record, event);
        if is_apart {
            self.runs.clear();
        }
        is_new
    }

    pub fn finish(mut self) -> Timeline {
        self.server_requests.finish(&mut self.timeline.events);
        self.timeline.events.iter_mut().for_each(TimelineEvent::strip_colour);
        self.timeline
    }

    fn record(&mut self, record: &Record<'_>, mut event: TimelineEvent) -> bool {
        let link = |title: &str| ("link", title.to_owned());
        (event.from, event.title) = match &record.body {
            Body::Frame { from, bytes } => {
                self.timeline.frames += 1;
                return self.frame(record, *from, bytes, event);
            }
            Body::Stderr(line) => {
                event.summary = Summary::of_text(String::from_utf8_lossy(line));
                ("stderr", "stderr".into())
            }
            Body::Gap { length: 0, .. } => link("a gap in the log"),
            Body::Gap { from, length } => {
                (side(*from), format!("a frame of {length} bytes, not recorded"))
            }
            Body::Start => link("the server starts"),
            Body::Exit { signal: Some(signal), .. } => {
                link(&format!("the server exits on signal {signal}"))
            }
            Body::Exit { code: Some(code), .. } => {
                link(&format!("the server exits with code {code}"))
            }
            Body::Exit { .. } => link("the server exits"),
            Body::Open { .. } => {
                self.connections += 1;
                link(if self.connections > 1 {
                    "the client reconnects"
                } else {
                    "the client connects"
                })
            }
            Body::Eof => link("the client closes the server's stdin"),
            Body::Close => link("the connection closes"),
            _ => return false,
        };
        self.server_requests.link(record, event.line);
        let is_wrong = match record.body {
            Body::Exit { code, signal } => {
                code.is_some_and(|code| code != 0)
                    || signal.is_some_and(|signal| !process::asks_to_stop(signal))
            }
            _ => false,
        };
        self.push(TimelineEvent {
            summary: event.summary.with_trouble(is_wrong, "The server died."),
            ..event
        })
    }

    /// It ends every run, so that no delta is shown before an event that it followed.
    fn push(&mut self, event: TimelineEvent) -> bool {
        self.runs = HashMap::new();
        self.timeline.events.push(event);
        true
    }

    fn frame(
        &mut self,
        record: &Record<'_>,
        from: Side,
        bytes: &[u8],
        mut event: TimelineEvent,
    ) -> bool {
        let paired = self.exchanges.take(event.record, record);
        let (method_name, method) = paired
            .as_ref()
            .map_or(("", Method::Unlisted), |paired| (paired.method_name(), paired.method()));
        event.from = side(from);
        event.method = method_name.into();
        event.title = method_name.into();
        if let Some(paired) = &paired
            && method != Method::Probe
        {
            let place =
                Place { event: self.timeline.events.len(), line: event.line, conn: record.conn };
            self.server_requests.frame(from, &paired.frame, place);
        }
        match paired.as_ref().map(|paired| (&paired.frame, &paired.request)) {
            None if bytes.trim_ascii().is_empty() => return false,
            None => {
                event.title.extend(Frame::parse(bytes).err().map(|why| why.to_string()));
                event.summary = Summary::of_text(String::from_utf8_lossy(bytes));
            }
            Some((Frame::Notification { params, .. }, _)) if method.streams() => {
                return self.delta(method_name, params, event);
            }
            Some((
                frame @ (Frame::Notification { params, .. } | Frame::Request { params, .. }),
                _,
            )) => {
                event.lane = self.lane(PayloadIds::of(params).thread());
                let params = tree(params);
                event.summary = summary::params(method, &params);
                self.share_diff(method, &params, &mut event.summary);
                if method == Method::TurnCompleted {
                    self.failed_turns.completed(&params["turn"], &mut event);
                }
                if let Frame::Request { id, .. } = frame {
                    event.title += &format!(" #{id}");
                    self.requests.insert(event.record, event.lane);
                }
            }
            Some((Frame::Response { id, outcome }, request)) => {
                let own = outcome
                    .as_ref()
                    .ok()
                    .and_then(|result| self.lane(PayloadIds::of(result).thread()));
                event.lane = own.or_else(|| self.requests.remove(&request.as_ref()?.at)?);
                let word = if outcome.is_ok() { "result" } else { "error" };
                let of = if method_name.is_empty() { "" } else { " of " };
                event.title = format!("{word}{of}{method_name} #{id}");
                self.response(from, outcome, &mut event);
            }
        }
        self.push(event)
    }

    fn response(
        &mut self,
        from: Side,
        outcome: &Result<&RawValue, RpcError>,
        event: &mut TimelineEvent,
    ) {
        match outcome {
            Ok(result) if from == Side::Client => event.summary = summary::answer(&tree(result)),
            Ok(result) => {
                let result = tree(result);
                let turns = summary::turns_of(&result);
                event.summary = summary::history(&turns);
                self.failed_turns.read(&turns, event);
            }
            Err(error) => {
                event.summary = Summary::of_text(error.to_string())
                    .with_trouble(true, "The request was refused.");
            }
        }
    }

    /// Keeps the diff of an item that starts, and shows it at the item's approval.
    fn share_diff(&mut self, method: Method, params: &Value, summary: &mut Summary) {
        let Some(item) = params["item"]["id"].as_str().or(params["itemId"].as_str()) else {
            return;
        };
        if method == Method::ItemStarted && summary.is_diff {
            self.diffs.insert(item.into(), summary.text.clone());
        } else if method == Method::FileApproval
            && let Some(diff) = self.diffs.get(item)
        {
            summary.text.clone_from(diff);
            summary.is_diff = true;
        }
    }

    fn delta(&mut self, method: &str, params: &RawValue, event: TimelineEvent) -> bool {
        let ids = PayloadIds::of(params);
        let lane = self.lane(ids.thread());
        let events = &mut self.timeline.events;
        let key = (lane, method.to_owned(), ids.item().unwrap_or_default().to_owned());
        let at = *self.runs.entry(key).or_insert(events.len());
        let is_new = at == events.len();
        let line = event.line;
        let record = event.record;
        if is_new {
            events.push(TimelineEvent { lane, ..event });
        }
        let run = &mut events[at];
        run.summary.text += ids.delta().unwrap_or_default();
        run.deltas.push(Delta { line, record, end: run.summary.text.len() });
        run.title = format!("{method} ×{}", run.deltas.len());
        is_new
    }

    fn lane(&mut self, thread: Option<&str>) -> Option<usize> {
        let thread = thread?;
        let lanes = &mut self.timeline.lanes;
        if !self.lanes.contains_key(thread) {
            self.lanes.insert(thread.into(), lanes.len());
            lanes.push(Lane { id: thread.into(), name: String::new(), role: String::new() });
        }
        self.lanes.get(thread).copied()
    }

    /// Puts what the reducer made of a record on the latest event.
    pub fn note(&mut self, reducer: &Reducer, events: &[Event]) {
        let Some(at) = self.timeline.events.len().checked_sub(1) else { return };
        for event in events {
            match event {
                Event::Degraded(row) => {
                    let event = &mut self.timeline.events[at];
                    event.degraded = true;
                    let value =
                        row.value.as_ref().map(|value| format!(" {value}")).unwrap_or_default();
                    event.changes.push(format!("degraded: {}{value}", word(row.reason)));
                    event.summary.trouble.push(DEGRADED.into());
                }
                Event::Changed { session, version } => {
                    let after = self.cursors.insert(session.clone(), *version).unwrap_or_default();
                    reducer
                        .changes(session, after)
                        .into_iter()
                        .for_each(|changed| self.changed(at, &changed));
                }
                _ => {}
            }
        }
    }

    fn changed(&mut self, at: usize, rows: &Session) {
        for row in &rows.threads {
            let place = if row.parent.is_some() { "declared as a child" } else { "is a root" };
            self.state(&row.id, &row.id, "thread", place);
        }
        for row in &rows.turns {
            let key = format!("{}/{}", row.thread, row.id);
            let phase = word(row.phase);
            let state =
                if row.rolled_back { format!("{phase}, rolled back") } else { phase.clone() };
            if let Some(lane) = self.state(&row.thread, &key, "turn", &state) {
                let bands = &mut self.timeline.bands;
                self.open.remove(&key).into_iter().for_each(|band| bands[band].to = Some(at));
                if !row.phase.is_terminal() {
                    self.open.insert(key, bands.len());
                }
                bands.push(Span {
                    lane,
                    from: at,
                    to: if row.phase.is_terminal() { Some(at + 1) } else { None },
                    label: phase,
                });
            }
        }
        for row in &rows.messages {
            self.state(&row.thread, &format!("message {}", row.id), &row.kind, &word(row.status));
        }
        for row in &rows.approvals {
            self.server_requests.row(row, self.timeline.events[at].line);
            let decision =
                row.decision.as_ref().map(|decision| format!(" ({decision})")).unwrap_or_default();
            let key = format!("approval {}", row.id);
            let state = word(row.state) + &decision;
            let what = format!("approval #{}", row.request_id);
            if let Some(lane) = self.state(&row.thread, &key, &what, &state) {
                let spans = &mut self.timeline.approvals;
                let index = *self.open.entry(key.clone()).or_insert_with(|| {
                    spans.push(Span { lane, from: at, to: None, label: "asked".into() });
                    spans.len() - 1
                });
                if row.state != ApprovalState::Pending {
                    spans[index].to = Some(at + 1);
                    self.open.remove(&key);
                }
            }
        }
    }

    /// Notes a row's state, and returns its lane if that is news.
    fn state(&mut self, thread: &str, key: &str, what: &str, state: &str) -> Option<usize> {
        let before = self.states.insert(key.into(), state.into());
        let lane = self.lane(Some(thread))?;
        if before.as_deref() == Some(state) {
            return None;
        }
        let before = before.map(|before| format!("{before} → ")).unwrap_or_default();
        self.timeline.events.last_mut()?.changes.push(format!("{what} {before}{state}"));
        Some(lane)
    }
}

fn side(from: Side) -> &'static str {
    if from == Side::Client { "client" } else { "server" }
}

/// An enum of the projection, as its JSON has it.
fn word(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().into()
}
