//! Sorts one client's view of a recording into a plan.

use std::{collections::HashMap, sync::Arc, time::Duration};

use codex_projection::surface::PINNED_VERSION;
use codex_projection::{Body, Frame, Record, Recording, Reducer, Side};
use memchr::memmem;
use serde_json::{Value, json, value::RawValue};

use super::defaults;
use super::plan::{
    Action, ExpectedRequest, Fault, NotificationKind, ReplayPlan, ServerRequest, SideRequest, Step,
    Track,
};
use crate::case::script::supply;
use crate::platform::process;
use crate::platform::process::Exit;
use crate::protocol::clients::{clients, view_of};
use crate::protocol::payload::{PayloadIds, tree};
use crate::protocol::{Exchanges, Mark, Method, PairedFrame, exchanges};

impl ReplayPlan {
    /// `lines` has the line number of each record. Without it they are counted.
    pub fn new(recording: Recording, lines: &[u64], client: Option<&str>) -> Self {
        // The header is line 1.
        let line_of = |at: usize| lines.get(at).copied().unwrap_or(at as u64 + 2);
        if is_incomplete_log(&recording)
            && let Ok((whole, sources)) = supply(recording.clone())
        {
            let lines: Vec<_> = sources.into_iter().map(line_of).collect();
            return Self::new(whole, &lines, client);
        }
        let is_seen = view_of(&recording.records, client);
        let mut builder = PlanBuilder::new(&recording, &is_seen);
        let mut records = recording.records.iter().zip(&is_seen);
        let last_frame =
            records.rposition(|(record, is_seen)| *is_seen && record.frame().is_some());
        for (at, record) in recording.records.into_iter().enumerate() {
            if is_seen[at] {
                builder.add_record(line_of(at), record, Some(at) > last_frame);
            }
        }
        builder.finish()
    }
}

/// Whether it is a log of both sides that has a gap, or no start.
fn is_incomplete_log(Recording { header, records }: &Recording) -> bool {
    if header.origin != "import" || clients(records).len() > 1 {
        return false;
    }
    let first = exchanges(records).find(|paired| paired.is_request_of(Side::Client));
    let has_gap = records.iter().any(|record| matches!(record.body, Body::Gap { .. }));
    first.is_some_and(|first| has_gap || first.method() != Method::Initialize)
}

struct PlanBuilder {
    plan: ReplayPlan,
    tracks: Vec<TrackBuilder>,
    track_of_thread: HashMap<String, usize>,
    /// The track of the latest frame, which takes the frames that name no thread.
    latest: Option<usize>,
    exchanges: Exchanges,
    /// What became of each open request of either side, by its line.
    open_requests: HashMap<usize, OpenRequest>,
    /// The client's open requests, whole.
    unanswered: HashMap<usize, Value>,
    has_client_side: bool,
    /// The recorded client has archived a thread or left one, which the client of the replay may not do.
    has_asked_to_unload: bool,
    is_timed: bool,
    /// The client has closed the server's stdin, so the end that follows is no fault.
    has_client_left: bool,
    /// A close that an exit may yet explain.
    unexplained_close: Option<Position>,
    now: Position,
}

/// Where a record is.
#[derive(Clone, Copy, Default)]
struct Position {
    line: u64,
    t: u64,
}

#[derive(Default)]
struct TrackBuilder {
    track: Track,
    /// The step of the response that started the running turn.
    turn_response: Option<usize>,
    is_running: bool,
}

enum OpenRequest {
    OnTrack {
        track: usize,
        step: usize,
    },
    /// Its track is known only from its response.
    Opening {
        line: u64,
        request: ExpectedRequest,
    },
    Side {
        line: u64,
        method: String,
        params: Value,
    },
}

impl PlanBuilder {
    fn new(recording: &Recording, is_seen: &[bool]) -> Self {
        let Recording { header, records } = recording;
        let seen: Vec<_> =
            (0..records.len()).filter(|at| is_seen[*at]).map(|at| &records[at]).collect();
        let has_client_side = seen.iter().any(|record| is_call_of_client(record));
        let is_initialize = |paired: PairedFrame<'_>| {
            is_seen[paired.at]
                && paired.from == Side::Client
                && paired.method() == Method::Initialize
        };
        let has_handshake = !has_client_side || exchanges(records).any(is_initialize);
        let plan = ReplayPlan {
            version: header.codex.clone().unwrap_or(PINNED_VERSION.into()),
            delivery: records.iter().find_map(|record| Mark::of(record)?.deliver),
            has_handshake,
            is_silent: has_client_side && has_handshake && stops_at_first_frame(&seen),
            ..ReplayPlan::default()
        };

        let tracks = empty_tracks(&seen);
        let mut track_of_thread = HashMap::new();
        for (index, builder) in tracks.iter().enumerate() {
            track_of_thread.extend(builder.track.threads.iter().map(|id| (id.clone(), index)));
        }
        Self {
            plan,
            tracks,
            track_of_thread,
            latest: None,
            exchanges: Exchanges::default(),
            open_requests: HashMap::new(),
            unanswered: HashMap::new(),
            has_client_side,
            has_asked_to_unload: false,
            is_timed: header.started_at_ms.is_some(),
            has_client_left: false,
            unexplained_close: None,
            now: Position::default(),
        }
    }

    fn finish(self) -> ReplayPlan {
        let tracks = self.tracks.into_iter().map(|builder| Arc::new(builder.track)).collect();
        ReplayPlan { tracks, ..self.plan }
    }

    /// A record `is_trailing` if no frame comes after it.
    fn add_record(&mut self, line: u64, record: Record<'static>, is_trailing: bool) {
        if matches!(record.body, Body::Open { .. })
            && let Some(close) = self.unexplained_close.take()
        {
            self.now = close;
            self.add_fault(Fault::Drop);
        }
        self.now = Position { line, t: record.t };
        match record.body {
            Body::Frame { .. } => self.add_frame(&record),
            Body::Stderr(bytes) => {
                if let Some(track) = self.latest {
                    self.push(track, Action::Stderr(bytes.into_owned()));
                }
            }
            Body::Open { .. } => self.has_client_left = false,
            Body::Eof => self.has_client_left = true,
            Body::Close => self.unexplained_close = Some(self.now),
            Body::Exit { code, signal } => {
                self.unexplained_close = None;
                let is_stopped_by_client = is_trailing && signal.is_some_and(process::asks_to_stop);
                if !is_stopped_by_client {
                    self.add_fault(Fault::Exit(Exit { code, signal }));
                }
            }
            _ => {}
        }
    }

    fn add_fault(&mut self, fault: Fault) {
        let running = self.tracks.iter().position(|builder| builder.is_running);
        if let Some(track) = running.or(self.latest)
            && !self.has_client_left
        {
            self.push(track, Action::Fault(fault));
        }
        if fault == Fault::Drop {
            return;
        }
        let Position { line, t } = self.now;
        for (index, builder) in self.tracks.iter_mut().enumerate() {
            builder.is_running = false;
            let steps = &mut builder.track.steps;
            if !self.has_client_left && Some(index) != self.latest && !steps.is_empty() {
                steps.push(Step { line, t, action: Action::ServerExited });
            }
        }
    }

    fn add_frame(&mut self, record: &Record<'static>) {
        let Some((from, bytes)) = record.frame() else { return };
        let Some(paired) = self.exchanges.take(self.now.line as usize, record) else {
            // It is malformed, and is played as it is.
            if from == Side::Server {
                self.push_notification(self.latest, bytes, NotificationKind::Other);
            }
            return;
        };
        self.note_acceptance(&paired);
        let open = paired.request.as_ref().and_then(|open| self.open_requests.remove(&open.at));
        match (from, &paired.frame, open) {
            (Side::Client, Frame::Request { method, params, .. }, _) => {
                let open = self.add_client_request(method, tree(params));
                self.open_requests.insert(paired.at, open);
            }
            (Side::Client, Frame::Response { .. }, Some(OpenRequest::OnTrack { track, step })) => {
                let recorded = Box::new(record.json().unwrap_or_default());
                self.push(track, Action::AwaitAnswer { request: step, recorded });
            }
            (Side::Server, Frame::Response { .. }, Some(open)) => {
                self.add_response(open, bytes.into())
            }
            (Side::Server, Frame::Request { .. }, _) => self.add_server_request(&paired, bytes),
            (Side::Server, Frame::Notification { method, params }, _) => {
                self.add_notification(method, params, bytes)
            }
            _ => {}
        }
    }

    fn note_acceptance(&mut self, paired: &PairedFrame<'_>) {
        if paired.is_request_of(Side::Client) {
            self.unanswered.insert(paired.at, paired.record.json().unwrap_or_default());
        } else if let Frame::Response { outcome, .. } = &paired.frame
            && let Some(open) = &paired.request
            && let Some(request) = self.unanswered.remove(&open.at)
            && outcome.is_ok()
        {
            self.plan.accepted.push(request);
        }
    }

    fn add_client_request(&mut self, name: &str, params: Value) -> OpenRequest {
        let line = self.now.line;
        let method = Method::of(name);
        self.has_asked_to_unload |= matches!(method, Method::Archive | Method::Unsubscribe);
        if !method.drives() {
            return OpenRequest::Side { line, method: name.into(), params };
        }
        let track =
            params["threadId"].as_str().and_then(|id| self.track_of_thread.get(id)).copied();
        let request = ExpectedRequest { method, params };
        match track {
            // A fork opens the track of the thread that it makes.
            Some(track) if method != Method::ThreadFork => {
                let step = self.push(track, Action::AwaitRequest(request.into()));
                OpenRequest::OnTrack { track, step }
            }
            _ => OpenRequest::Opening { line, request },
        }
    }

    fn add_server_request(&mut self, paired: &PairedFrame<'_>, bytes: &[u8]) {
        let Frame::Request { id, method, params } = &paired.frame else { return };
        let Some(track) = self.track_for(PayloadIds::of(params).thread()) else { return };
        let same_id = self.exchanges.0.get(&(paired.record.conn, Side::Client, id.clone()));
        let collides_with = match same_id.and_then(|open| self.open_requests.get(&open.at)) {
            Some(OpenRequest::OnTrack { track: other, step }) if *other == track => Some(*step),
            _ => None,
        };
        let method = method.to_string();
        let request = ServerRequest { id: id.clone(), method, bytes: bytes.into(), collides_with };
        let step = self.push(track, Action::Request(request.into()));
        self.open_requests.insert(paired.at, OpenRequest::OnTrack { track, step });
    }

    fn add_response(&mut self, open: OpenRequest, bytes: Vec<u8>) {
        let response: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let is_refused = !response["error"].is_null();
        let thread = &response["result"]["thread"];
        if self.plan.cwd.is_none() {
            self.plan.cwd = thread["cwd"].as_str().map(Into::into);
        }
        let opened = thread["id"].as_str().and_then(|id| self.track_of_thread.get(id)).copied();
        match (open, opened) {
            (OpenRequest::OnTrack { track, step }, _) => {
                self.push_response(track, step, &response, bytes);
            }
            (OpenRequest::Opening { request, .. }, Some(track)) => {
                let step = self.push(track, Action::AwaitRequest(request.into()));
                self.push_response(track, step, &response, bytes);
            }
            // It was refused, and so leads nowhere.
            (OpenRequest::Opening { line, request }, None) => {
                let ExpectedRequest { method, params } = request;
                let request = SideRequest { line, params, response: bytes, is_refused };
                self.plan.side_requests.entry(method.to_string()).or_default().add(request);
            }
            (OpenRequest::Side { line, method, params }, _) => {
                let request = SideRequest { line, params, response: bytes, is_refused };
                self.plan.side_requests.entry(method).or_default().add(request);
            }
        }
    }

    fn add_notification(&mut self, method: &str, params: &RawValue, bytes: &[u8]) {
        let ids = PayloadIds::of(params);
        let track = self.track_for(ids.thread());
        let rooted = track.filter(|index| Some(self.tracks[*index].track.root()) == ids.thread());
        let kind = match Method::of(method) {
            method if method.streams() => NotificationKind::Delta,
            Method::TurnStarted if rooted.is_some() => NotificationKind::TurnStarted,
            Method::TurnCompleted if rooted.is_some() => NotificationKind::TurnCompleted,
            method if method.unloads() && rooted.is_some() && !self.has_asked_to_unload => {
                NotificationKind::Unloaded
            }
            Method::Resolved => NotificationKind::Resolved,
            _ => NotificationKind::Other,
        };
        if let Some(track) = rooted {
            if !self.has_client_side {
                self.supply_requests(track, kind, params);
            }
            match kind {
                NotificationKind::TurnStarted => self.tracks[track].is_running = true,
                NotificationKind::TurnCompleted => self.end_turn(track),
                _ => {}
            }
        }
        self.push_notification(track, bytes, kind);
    }

    fn end_turn(&mut self, track: usize) {
        let builder = &mut self.tracks[track];
        builder.is_running = false;
        if let Some(response) = builder.turn_response.take()
            && let Step { t, action: Action::Respond { turn_time, .. }, .. } =
                &mut builder.track.steps[response]
            && self.is_timed
        {
            *turn_time = Duration::from_micros(self.now.t.saturating_sub(*t));
        }
    }

    /// A log of the server's side alone gets the requests that must have been there.
    fn supply_requests(&mut self, track: usize, kind: NotificationKind, params: &RawValue) {
        let root = json!(self.tracks[track].track.root());
        if self.tracks[track].track.steps.is_empty() {
            let mut result = defaults::track(&self.plan.version).opening().unwrap_or_default();
            result["thread"]["id"] = root.clone();
            if let Some(thread) = tree(params).get("thread") {
                result["thread"] = thread.clone();
            }
            self.supply_exchange(track, Method::ThreadStart, json!({}), result);
        }
        if kind == NotificationKind::TurnStarted {
            let result = json!({ "turn": tree(params)["turn"] });
            self.supply_exchange(track, Method::TurnStart, json!({ "threadId": root }), result);
        }
    }

    fn supply_exchange(&mut self, track: usize, method: Method, params: Value, result: Value) {
        let step =
            self.push(track, Action::AwaitRequest(ExpectedRequest { method, params }.into()));
        let response = json!({ "id": 0, "result": result }).to_string();
        self.add_response(OpenRequest::OnTrack { track, step }, response.into());
    }

    /// The track of a frame about `thread`.
    fn track_for(&self, thread: Option<&str>) -> Option<usize> {
        // Most frames are about the same root as the one before, which saves a look-up.
        let same = self.latest.filter(|index| Some(self.tracks[*index].track.root()) == thread);
        same.or_else(|| self.track_of_thread.get(thread?).copied()).or(self.latest)
    }

    fn push_response(&mut self, track: usize, request: usize, response: &Value, bytes: Vec<u8>) {
        let is_refusal = !response["error"].is_null();
        let starts_turn = response["result"].get("turn").is_some();
        // The end of the turn corrects it.
        let turn_time = if starts_turn { Duration::MAX } else { Duration::ZERO };
        let step = self.push(track, Action::Respond { request, bytes, turn_time, is_refusal });
        if starts_turn {
            self.tracks[track].turn_response = Some(step);
        }
    }

    fn push_notification(&mut self, track: Option<usize>, bytes: &[u8], kind: NotificationKind) {
        match track {
            Some(track) => _ = self.push(track, Action::Notify { bytes: bytes.into(), kind }),
            None => self.plan.after_initialize.push(bytes.into()),
        }
    }

    /// Returns the step's index.
    fn push(&mut self, track: usize, action: Action) -> usize {
        self.latest = Some(track);
        let steps = &mut self.tracks[track].track.steps;
        steps.push(Step { line: self.now.line, t: self.now.t, action });
        steps.len() - 1
    }
}

/// Whether it is a request or a notification of the client.
fn is_call_of_client(record: &Record<'_>) -> bool {
    let Some((Side::Client, bytes)) = record.frame() else { return false };
    Frame::parse(bytes).is_ok_and(|frame| frame.method().is_some())
}

/// A log of the client's side alone has no response either, but goes on after its `initialize`.
fn stops_at_first_frame(records: &[&Record<'_>]) -> bool {
    let mut frames = records.iter().filter_map(|record| record.frame());
    frames.nth(1).is_none()
        && !records.iter().any(|record| matches!(record.body, Body::Exit { .. }))
}

/// One for each root thread, with the ids that belong to it. The reducer knows which those are.
fn empty_tracks(records: &[&Record<'_>]) -> Vec<TrackBuilder> {
    let mut reducer = Reducer::new();
    let delta = memmem::Finder::new("elta\",");
    for record in records {
        let bytes = record.frame().map_or(&[][..], |(_, bytes)| bytes);
        // No delta declares a thread, and most of a long recording is deltas.
        let is_likely_delta = delta.find(&bytes[..bytes.len().min(60)]).is_some();
        if !is_likely_delta {
            reducer.apply(record);
        }
    }
    reducer.finish();
    let sessions = reducer.projection().sessions.into_iter();
    let tracks = sessions.map(|session| Track {
        threads: session.threads.iter().map(|row| row.id.to_string()).collect(),
        turns: session.turns.iter().map(|row| row.id.to_string()).collect(),
        steps: Vec::new(),
    });
    tracks.map(|track| TrackBuilder { track, ..TrackBuilder::default() }).collect()
}
