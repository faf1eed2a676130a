//! Sorts one client's view of a recording into a playbook.

use std::{collections::HashMap, sync::Arc, time::Duration};

use codex_projection::{Body, Frame, Record, Recording, Reducer, Side, surface::PINNED_VERSION};
use memchr::memmem;
use serde_json::{Value, json, value::RawValue};

use super::defaults;
use super::plan::{Act, Awaited, Cue, Errand, Fault, Notice, ReplayPlan, Track};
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
        let playbook = Self {
            version: recording.header.codex.unwrap_or(PINNED_VERSION.into()),
            delivery,
            greeting: Vec::new(),
            tracks: Vec::new(),
            errands: HashMap::new(),
            cwd: None,
            accepted: Vec::new(),
            has_handshake: true,
            is_mute: false,
        };
        let mut sorter = Sorter::new(playbook, seen().map(|(_, record)| record));
        let mut requests = exchanges(&recording.records)
            .filter(|said| is_seen[said.at] && said.from == Side::Client);
        sorter.playbook.has_handshake =
            !sorter.has_client_side || requests.any(|said| said.method() == Method::Initialize);
        drop(requests);
        // A log of the client's side alone goes on after its greeting.
        let mut frames = seen().filter_map(|(_, record)| record.frame());
        sorter.playbook.is_mute = sorter.has_client_side
            && sorter.playbook.has_handshake
            && frames.nth(1).is_none()
            && seen().all(|(_, record)| !matches!(record.body, Body::Exit { .. }));
        sorter.is_timed = recording.header.started_at_ms.is_some();
        let last_frame = seen().rfind(|(_, record)| record.frame().is_some()).map(|(at, _)| at);
        for (at, record) in recording.records.into_iter().enumerate().filter(|(at, _)| is_seen[*at])
        {
            let line = lines.get(at).copied().unwrap_or(at as u64 + 2);
            sorter.take(line, record, Some(at) > last_frame);
        }
        sorter.playbook.tracks =
            sorter.piles.into_iter().map(|pile| Arc::new(pile.track)).collect();
        sorter.playbook
    }
}

/// Whether it is a log of both sides that has a gap, or no start.
fn is_patchy(Recording { header, records }: &Recording) -> bool {
    if header.origin != "import" || clients(records).len() > 1 {
        return false;
    }
    let first = exchanges(records).find(|said| said.is_request_of(Side::Client));
    let has_gap = records.iter().any(|record| matches!(record.body, Body::Gap { .. }));
    first.is_some_and(|first| has_gap || first.method() != Method::Initialize)
}

struct Sorter {
    playbook: ReplayPlan,
    piles: Vec<Pile>,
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
struct Pile {
    track: Track,
    /// The response that started the running turn.
    response: Option<usize>,
    is_running: bool,
}

enum Open {
    Placed(usize, usize),
    /// Its track is known only from its response.
    Opener(Cue),
    Errand(u64, String, Value),
}

impl Sorter {
    fn new<'a>(playbook: ReplayPlan, records: impl Iterator<Item = &'a Record<'static>>) -> Self {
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
        let (mut piles, mut homes) = (Vec::new(), HashMap::new());
        for session in reducer.projection().sessions {
            let threads: Vec<_> = session.threads.iter().map(|row| row.id.to_string()).collect();
            let turns = session.turns.iter().map(|row| row.id.to_string()).collect();
            homes.extend(threads.iter().map(|thread| (thread.clone(), piles.len())));
            piles.push(Pile {
                track: Track { threads, turns, cues: Vec::new() },
                ..Pile::default()
            });
        }
        Self {
            playbook,
            piles,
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
            Body::Stderr(bytes) => drop(self.push(self.latest, Act::Stderr(bytes.into_owned()))),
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
        let running = self.piles.iter().position(|pile| pile.is_running);
        if !self.hung_up {
            self.push(running.or(self.latest), Act::Fault(fault));
            for track in (0..self.piles.len()).filter(|_| fault != Fault::Drop) {
                if Some(track) != self.latest && !self.piles[track].track.cues.is_empty() {
                    let cue = self.cue(Act::Outage);
                    self.piles[track].track.cues.push(cue);
                }
            }
        }
        self.piles.iter_mut().for_each(|pile| pile.is_running &= fault == Fault::Drop);
    }

    fn frame(&mut self, record: Record<'static>) {
        let Some((from, bytes)) = record.frame() else { return };
        let Some(said) = self.exchanges.take(self.now.0 as usize, &record) else {
            return if from == Side::Server {
                self.notify(self.latest, bytes, Notice::Other)
            };
        };
        if said.is_request_of(Side::Client) {
            self.unanswered.insert(said.at, record.json().unwrap_or_default());
        } else if let (Frame::Response { outcome, .. }, Some(request)) =
            (&said.frame, &said.request)
        {
            self.playbook
                .accepted
                .extend(self.unanswered.remove(&request.at).filter(|_| outcome.is_ok()));
        }
        let open = said.request.as_ref().and_then(|request| self.requests.remove(&request.at));
        match (from, &said.frame, open) {
            (Side::Client, Frame::Request { method, params, .. }, _) => {
                let open = match (said.method(), tree(params)) {
                    (verb, params) if verb.drives() => self.called(Awaited { verb, params }),
                    (_, params) => Open::Errand(self.now.0, method.to_string(), params),
                };
                self.requests.insert(said.at, open);
            }
            (Side::Client, Frame::Response { .. }, Some(Open::Placed(track, ask))) => {
                self.push(
                    Some(track),
                    Act::Answer { ask, recorded: record.json().unwrap_or_default().into() },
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
                let at = self.push(track, Act::Ask { id, method, bytes, collides });
                self.requests.extend(track.map(|track| (said.at, Open::Placed(track, at))));
            }
            (Side::Server, Frame::Notification { method, params }, _) => {
                self.notified(method, params, bytes)
            }
            _ => {}
        }
    }

    fn called(&mut self, call: Awaited) -> Open {
        let home = call.params["threadId"].as_str().and_then(|thread| self.homes.get(thread));
        let home = home.copied().filter(|_| call.verb != Method::ThreadFork);
        let act = Act::Await(Box::new(call));
        match home {
            Some(track) => Open::Placed(track, self.push(home, act)),
            None => Open::Opener(self.cue(act)),
        }
    }

    fn notified(&mut self, method: &str, params: &RawValue, bytes: &[u8]) {
        let about = About::of(params);
        let track = self.home(about.thread());
        let root = track.filter(|at| Some(&*self.piles[*at].track.threads[0]) == about.thread());
        let kind = match (Method::of(method), root) {
            (verb, _) if verb.streams() => Notice::Delta,
            (Method::TurnStarted, Some(_)) => Notice::Started,
            (Method::TurnCompleted, Some(_)) => Notice::Completed,
            (Method::Resolved, _) => Notice::Resolved,
            _ => Notice::Other,
        };
        if let Some(root) = root {
            if !self.has_client_side {
                self.supply_calls(root, kind, params);
            }
            self.note_turn(root, kind);
        }
        self.notify(track, bytes, kind);
    }

    fn notify(&mut self, track: Option<usize>, bytes: &[u8], kind: Notice) {
        match track {
            None => self.playbook.greeting.push(bytes.into()),
            _ => drop(self.push(track, Act::Notify { bytes: bytes.into(), kind })),
        }
    }

    fn responded(&mut self, open: Open, bytes: Vec<u8>) {
        let response: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let (result, is_refusal) = (&response["result"], !response["error"].is_null());
        let thread = &result["thread"];
        self.playbook.cwd = self.playbook.cwd.take().or(thread["cwd"].as_str().map(Into::into));
        let (track, call) = match (open, thread["id"].as_str().and_then(|id| self.homes.get(id))) {
            (Open::Placed(track, call), _) => (track, call),
            (Open::Opener(cue), Some(&track)) => (track, self.push(Some(track), cue.act)),
            // It was refused, and so leads nowhere.
            (Open::Opener(Cue { line, act: Act::Await(call), .. }), _) => {
                return self
                    .responded(Open::Errand(line, call.verb.to_string(), call.params), bytes);
            }
            (Open::Opener(_), _) => return,
            (Open::Errand(line, method, params), _) => {
                return self.playbook.errands.entry(method).or_default().add(Errand {
                    line,
                    params,
                    response: bytes,
                    is_refused: is_refusal,
                });
            }
        };
        let starts_turn = result.get("turn").is_some();
        let turn = if starts_turn { Duration::MAX } else { Duration::ZERO };
        let at = self.push(Some(track), Act::Respond { call, bytes, turn, is_refusal });
        if starts_turn {
            self.piles[track].response = Some(at);
        }
    }

    fn note_turn(&mut self, track: usize, kind: Notice) {
        let pile = &mut self.piles[track];
        pile.is_running = kind == Notice::Started || (pile.is_running && kind != Notice::Completed);
        if let Some(cue) = pile.response.take_if(|_| kind == Notice::Completed)
            && let Cue { t, act: Act::Respond { turn, .. }, .. } = &mut pile.track.cues[cue]
        {
            let took = Duration::from_micros(self.now.1.saturating_sub(*t));
            *turn = if self.is_timed { took } else { Duration::MAX };
        }
    }

    /// A log of the server's side alone gets the requests that must have been there.
    fn supply_calls(&mut self, track: usize, kind: Notice, params: &RawValue) {
        let supply = |sorter: &mut Self, verb, params, result: Value| {
            let open = Open::Placed(
                track,
                sorter.push(Some(track), Act::Await(Box::new(Awaited { verb, params }))),
            );
            sorter.responded(open, json!({ "id": 0, "result": result }).to_string().into());
        };
        let root = json!(self.piles[track].track.threads[0]);
        if self.piles[track].track.cues.is_empty() {
            let mut result =
                defaults::playbook(&self.playbook.version).tracks[0].opening().unwrap_or_default();
            result["thread"]["id"] = root.clone();
            tree(params).get("thread").into_iter().for_each(|own| result["thread"] = own.clone());
            supply(self, Method::ThreadStart, json!({}), result);
        }
        if kind == Notice::Started {
            let result = json!({ "turn": tree(params)["turn"] });
            supply(self, Method::TurnStart, json!({ "threadId": root }), result);
        }
    }

    fn home(&self, thread: Option<&str>) -> Option<usize> {
        let latest = self.latest.filter(|at| Some(&*self.piles[*at].track.threads[0]) == thread);
        latest.or_else(|| self.homes.get(thread?).copied()).or(self.latest)
    }

    fn cue(&self, act: Act) -> Cue {
        Cue { line: self.now.0, t: self.now.1, act }
    }

    /// Returns the cue's index. With no track, it is left out.
    fn push(&mut self, track: Option<usize>, act: Act) -> usize {
        let (Some(track), cue) = (track, self.cue(act)) else { return 0 };
        self.latest = Some(track);
        let cues = &mut self.piles[track].track.cues;
        cues.push(cue);
        cues.len() - 1
    }
}
