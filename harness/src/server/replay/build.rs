//! Sorts one client's view of a recording into a playbook.

use std::{collections::HashMap, sync::Arc, time::Duration};

use codex_projection::{Body, Frame, Record, Recording, Reducer, Side, surface::PINNED_VERSION};
use memchr::memmem;
use serde_json::{Value, json, value::RawValue};

use super::defaults;
use super::plan::{
    Action, ExpectedRequest, Fault, NotificationKind, ReplayPlan, SideRequest, Step, Track,
};
use crate::case::script::supply;
use crate::platform::process;
use crate::platform::process::Exit;
use crate::protocol::clients::{clients, view_of};
use crate::protocol::payload::{About, tree};
use crate::protocol::{Exchanges, Mark, Method, exchanges};

impl ReplayPlan {
    /// `lines` has the line number of each record. Without it they are counted.
    pub fn new(recording: Recording, lines: &[u64], client: Option<&str>) -> Self {
        if is_patchy(&recording)
            && let Ok((whole, sources)) = supply(recording.clone())
        {
            let line = |at: usize| lines.get(at).copied().unwrap_or(at as u64 + 2);
            return Self::new(whole, &Vec::from_iter(sources.into_iter().map(line)), client);
        }
        let delivery = recording.records.iter().find_map(|record| Mark::of(record)?.deliver);
        let is_seen = view_of(&recording.records, client);
        let seen = || recording.records.iter().enumerate().filter(|(at, _)| is_seen[*at]);
        let plan = Self {
            version: recording.header.codex.unwrap_or(PINNED_VERSION.into()),
            delivery,
            greeting: Vec::new(),
            tracks: Vec::new(),
            side_requests: HashMap::new(),
            cwd: None,
            accepted: Vec::new(),
            has_handshake: true,
            is_mute: false,
        };
        let mut builder = PlanBuilder::new(plan, seen().map(|(_, record)| record));
        let mut requests = exchanges(&recording.records)
            .filter(|paired| is_seen[paired.at] && paired.from == Side::Client);
        builder.plan.has_handshake = !builder.has_client_side
            || requests.any(|paired| paired.method() == Method::Initialize);
        drop(requests);
        // A log of the client's side alone goes on after its greeting.
        let mut frames = seen().filter_map(|(_, record)| record.frame());
        builder.plan.is_mute = builder.has_client_side
            && builder.plan.has_handshake
            && frames.nth(1).is_none()
            && seen().all(|(_, record)| !matches!(record.body, Body::Exit { .. }));
        builder.is_timed = recording.header.started_at_ms.is_some();
        let last_frame = seen().rfind(|(_, record)| record.frame().is_some()).map(|(at, _)| at);
        for (at, record) in recording.records.into_iter().enumerate().filter(|(at, _)| is_seen[*at])
        {
            let line = lines.get(at).copied().unwrap_or(at as u64 + 2);
            builder.take(line, record, Some(at) > last_frame);
        }
        builder.plan.tracks =
            builder.drafts.into_iter().map(|draft| Arc::new(draft.track)).collect();
        builder.plan
    }
}

/// Whether it is a log of both sides that has a gap, or no start.
fn is_patchy(Recording { header, records }: &Recording) -> bool {
    if header.origin != "import" || clients(records).len() > 1 {
        return false;
    }
    let first = exchanges(records).find(|paired| paired.is_request_of(Side::Client));
    let has_gap = records.iter().any(|record| matches!(record.body, Body::Gap { .. }));
    first.is_some_and(|first| has_gap || first.method() != Method::Initialize)
}

struct PlanBuilder {
    plan: ReplayPlan,
    drafts: Vec<TrackBuilder>,
    homes: HashMap<String, usize>,
    /// The track of the latest frame, which takes the frames that name no thread.
    latest: Option<usize>,
    exchanges: Exchanges,
    /// What became of each open request of either side, by its line.
    requests: HashMap<usize, Open>,
    /// The client's open requests, whole.
    unanswered: HashMap<usize, Value>,
    has_client_side: bool,
    is_timed: bool,
    /// The client has closed the server's stdin, so the end that follows is no fault.
    hung_up: bool,
    /// The line and time of a close that an exit may yet explain.
    closed: Option<(u64, u64)>,
    now: (u64, u64),
}

#[derive(Default)]
struct TrackBuilder {
    track: Track,
    /// The response that started the running turn.
    response: Option<usize>,
    is_running: bool,
}

enum Open {
    Placed(usize, usize),
    /// Its track is known only from its response.
    Opener(Step),
    SideRequest(u64, String, Value),
}

impl PlanBuilder {
    fn new<'a>(plan: ReplayPlan, records: impl Iterator<Item = &'a Record<'static>>) -> Self {
        let (mut reducer, mut has_client_side) = (Reducer::new(), false);
        let delta = memmem::Finder::new("elta\",");
        for record in records {
            let (from, bytes) = record.frame().unwrap_or((Side::Server, b""));
            let method = || Some(Frame::parse(bytes).ok()?.method()?.to_owned());
            has_client_side |= from == Side::Client && method().is_some();
            // No delta declares a thread, and most of a long recording is deltas.
            let is_likely_delta = delta.find(&bytes[..bytes.len().min(60)]).is_some();
            if !is_likely_delta {
                reducer.apply(record);
            }
        }
        reducer.finish();
        let (mut drafts, mut homes) = (Vec::new(), HashMap::new());
        for session in reducer.projection().sessions {
            let threads: Vec<_> = session.threads.iter().map(|row| row.id.to_string()).collect();
            let turns = session.turns.iter().map(|row| row.id.to_string()).collect();
            homes.extend(threads.iter().map(|thread| (thread.clone(), drafts.len())));
            drafts.push(TrackBuilder {
                track: Track { threads, turns, steps: Vec::new() },
                ..TrackBuilder::default()
            });
        }
        Self {
            plan,
            drafts,
            homes,
            latest: None,
            exchanges: Exchanges::default(),
            requests: HashMap::new(),
            unanswered: HashMap::new(),
            has_client_side,
            is_timed: false,
            hung_up: false,
            closed: None,
            now: (0, 0),
        }
    }

    fn take(&mut self, line: u64, record: Record<'static>, is_trailing: bool) {
        if let (Body::Open { .. }, Some(closed)) = (&record.body, self.closed) {
            (self.now, self.closed) = (closed, None);
            self.fault(Fault::Drop);
        }
        self.now = (line, record.t);
        match record.body {
            Body::Frame { .. } => self.frame(record),
            Body::Stderr(bytes) => drop(self.push(self.latest, Action::Stderr(bytes.into_owned()))),
            Body::Open { .. } => self.hung_up = false,
            Body::Eof => self.hung_up = true,
            Body::Close => self.closed = Some(self.now),
            Body::Exit { code, signal } => {
                self.closed = None;
                // That is how a client stops its server when it is done.
                if !(is_trailing && signal.is_some_and(process::asks_to_stop)) {
                    self.fault(Fault::Exit(Exit { code, signal }));
                }
            }
            _ => {}
        }
    }

    fn fault(&mut self, fault: Fault) {
        let running = self.drafts.iter().position(|draft| draft.is_running);
        if !self.hung_up {
            self.push(running.or(self.latest), Action::Fault(fault));
            for track in (0..self.drafts.len()).filter(|_| fault != Fault::Drop) {
                if Some(track) != self.latest && !self.drafts[track].track.steps.is_empty() {
                    let step = self.step(Action::ServerExited);
                    self.drafts[track].track.steps.push(step);
                }
            }
        }
        self.drafts.iter_mut().for_each(|draft| draft.is_running &= fault == Fault::Drop);
    }

    fn frame(&mut self, record: Record<'static>) {
        let Some((from, bytes)) = record.frame() else { return };
        let Some(paired) = self.exchanges.take(self.now.0 as usize, &record) else {
            return if from == Side::Server {
                self.notify(self.latest, bytes, NotificationKind::Other)
            };
        };
        if paired.is_request_of(Side::Client) {
            self.unanswered.insert(paired.at, record.json().unwrap_or_default());
        } else if let (Frame::Response { outcome, .. }, Some(request)) =
            (&paired.frame, &paired.request)
        {
            self.plan
                .accepted
                .extend(self.unanswered.remove(&request.at).filter(|_| outcome.is_ok()));
        }
        let open = paired.request.as_ref().and_then(|request| self.requests.remove(&request.at));
        match (from, &paired.frame, open) {
            (Side::Client, Frame::Request { method, params, .. }, _) => {
                let open = match (paired.method(), tree(params)) {
                    (method, params) if method.drives() => {
                        self.called(ExpectedRequest { method, params })
                    }
                    (_, params) => Open::SideRequest(self.now.0, method.to_string(), params),
                };
                self.requests.insert(paired.at, open);
            }
            (Side::Client, Frame::Response { .. }, Some(Open::Placed(track, ask))) => {
                self.push(
                    Some(track),
                    Action::AwaitAnswer { ask, recorded: record.json().unwrap_or_default().into() },
                );
            }
            (Side::Server, Frame::Response { .. }, Some(open)) => {
                self.responded(open, bytes.into())
            }
            (Side::Server, Frame::Request { id, method, params }, _) => {
                let track = self.home(About::of(params).thread());
                let namesake = self.exchanges.0.get(&(record.conn, Side::Client, id.clone()));
                let collides = match namesake.and_then(|open| self.requests.get(&open.at)) {
                    Some(Open::Placed(other, call)) if Some(*other) == track => Some(*call),
                    _ => None,
                };
                let (id, method, bytes) = (id.clone(), method.to_string(), bytes.into());
                let at = self.push(track, Action::Request { id, method, bytes, collides });
                self.requests.extend(track.map(|track| (paired.at, Open::Placed(track, at))));
            }
            (Side::Server, Frame::Notification { method, params }, _) => {
                self.notified(method, params, bytes)
            }
            _ => {}
        }
    }

    fn called(&mut self, call: ExpectedRequest) -> Open {
        let home = call.params["threadId"].as_str().and_then(|thread| self.homes.get(thread));
        let home = home.copied().filter(|_| call.method != Method::ThreadFork);
        let action = Action::AwaitRequest(Box::new(call));
        match home {
            Some(track) => Open::Placed(track, self.push(home, action)),
            None => Open::Opener(self.step(action)),
        }
    }

    fn notified(&mut self, method: &str, params: &RawValue, bytes: &[u8]) {
        let about = About::of(params);
        let track = self.home(about.thread());
        let root = track.filter(|at| Some(&*self.drafts[*at].track.threads[0]) == about.thread());
        let kind = match (Method::of(method), root) {
            (method, _) if method.streams() => NotificationKind::Delta,
            (Method::TurnStarted, Some(_)) => NotificationKind::Started,
            (Method::TurnCompleted, Some(_)) => NotificationKind::Completed,
            (Method::Resolved, _) => NotificationKind::Resolved,
            _ => NotificationKind::Other,
        };
        if let Some(root) = root {
            if !self.has_client_side {
                self.supply_calls(root, kind, params);
            }
            self.note_turn(root, kind);
        }
        self.notify(track, bytes, kind);
    }

    fn notify(&mut self, track: Option<usize>, bytes: &[u8], kind: NotificationKind) {
        match track {
            None => self.plan.greeting.push(bytes.into()),
            _ => drop(self.push(track, Action::Notify { bytes: bytes.into(), kind })),
        }
    }

    fn responded(&mut self, open: Open, bytes: Vec<u8>) {
        let response: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let (result, is_refusal) = (&response["result"], !response["error"].is_null());
        let thread = &result["thread"];
        self.plan.cwd = self.plan.cwd.take().or(thread["cwd"].as_str().map(Into::into));
        let (track, call) = match (open, thread["id"].as_str().and_then(|id| self.homes.get(id))) {
            (Open::Placed(track, call), _) => (track, call),
            (Open::Opener(step), Some(&track)) => (track, self.push(Some(track), step.action)),
            // It was refused, and so leads nowhere.
            (Open::Opener(Step { line, action: Action::AwaitRequest(call), .. }), _) => {
                return self.responded(
                    Open::SideRequest(line, call.method.to_string(), call.params),
                    bytes,
                );
            }
            (Open::Opener(_), _) => return,
            (Open::SideRequest(line, method, params), _) => {
                return self.plan.side_requests.entry(method).or_default().add(SideRequest {
                    line,
                    params,
                    response: bytes,
                    is_refused: is_refusal,
                });
            }
        };
        let starts_turn = result.get("turn").is_some();
        let turn = if starts_turn { Duration::MAX } else { Duration::ZERO };
        let at = self.push(Some(track), Action::Respond { call, bytes, turn, is_refusal });
        if starts_turn {
            self.drafts[track].response = Some(at);
        }
    }

    fn note_turn(&mut self, track: usize, kind: NotificationKind) {
        let draft = &mut self.drafts[track];
        draft.is_running = kind == NotificationKind::Started
            || (draft.is_running && kind != NotificationKind::Completed);
        if let Some(step) = draft.response.take_if(|_| kind == NotificationKind::Completed)
            && let Step { t, action: Action::Respond { turn, .. }, .. } =
                &mut draft.track.steps[step]
        {
            let took = Duration::from_micros(self.now.1.saturating_sub(*t));
            *turn = if self.is_timed { took } else { Duration::MAX };
        }
    }

    /// A log of the server's side alone gets the requests that must have been there.
    fn supply_calls(&mut self, track: usize, kind: NotificationKind, params: &RawValue) {
        let supply = |builder: &mut Self, method, params, result: Value| {
            let open = Open::Placed(
                track,
                builder.push(
                    Some(track),
                    Action::AwaitRequest(Box::new(ExpectedRequest { method, params })),
                ),
            );
            builder.responded(open, json!({ "id": 0, "result": result }).to_string().into());
        };
        let root = json!(self.drafts[track].track.threads[0]);
        if self.drafts[track].track.steps.is_empty() {
            let mut result =
                defaults::plan(&self.plan.version).tracks[0].opening().unwrap_or_default();
            result["thread"]["id"] = root.clone();
            tree(params).get("thread").into_iter().for_each(|own| result["thread"] = own.clone());
            supply(self, Method::ThreadStart, json!({}), result);
        }
        if kind == NotificationKind::Started {
            let result = json!({ "turn": tree(params)["turn"] });
            supply(self, Method::TurnStart, json!({ "threadId": root }), result);
        }
    }

    fn home(&self, thread: Option<&str>) -> Option<usize> {
        let latest = self.latest.filter(|at| Some(&*self.drafts[*at].track.threads[0]) == thread);
        latest.or_else(|| self.homes.get(thread?).copied()).or(self.latest)
    }

    fn step(&self, action: Action) -> Step {
        Step { line: self.now.0, t: self.now.1, action }
    }

    /// Returns the cue's index. With no track, it is left out.
    fn push(&mut self, track: Option<usize>, action: Action) -> usize {
        let (Some(track), step) = (track, self.step(action)) else { return 0 };
        self.latest = Some(track);
        let steps = &mut self.drafts[track].track.steps;
        steps.push(step);
        steps.len() - 1
    }
}
