//! Sorts one client's view of a recording into a script.

use std::{collections::HashMap, sync::Arc, time::Duration};

use codex_projection::{Body, Frame, Record, Recording, Reducer, RequestId, Side};
use memchr::memmem;
use serde_json::{Value, json};

use super::{
    script::{Act, Call, Cue, Errand, Fault, Notice, Role, Script, Track},
    stock,
};
use crate::{
    corpus,
    judge::view_of,
    payload::{About, is_delta, tree},
    scenario::Mark,
    unix,
};

impl Script {
    /// `lines` has the line number of each record. Without it they are counted.
    pub fn new(recording: Recording, lines: &[u64], client: Option<&str>) -> Self {
        let stock = corpus::nearest(recording.header.codex.as_deref());
        let delivery = recording.records.iter().find_map(|record| Mark::of(record)?.deliver);
        let is_seen = view_of(&recording.records, client);
        let seen = || recording.records.iter().enumerate().filter(|(at, _)| is_seen[*at]);
        let script = Self {
            version: recording.header.codex.unwrap_or_else(|| stock.to_string()),
            stock,
            delivery,
            greeting: Vec::new(),
            tracks: Vec::new(),
            errands: HashMap::new(),
            cwd: None,
        };
        let mut builder = Builder::new(script, seen().map(|(_, record)| record));
        builder.is_timed = recording.header.started_at_ms.is_some();
        let last_frame = seen().rfind(|(_, record)| record.frame().is_some()).map(|(at, _)| at);
        for (at, record) in recording.records.into_iter().enumerate().filter(|(at, _)| is_seen[*at])
        {
            let line = lines.get(at).copied().unwrap_or(at as u64 + 2);
            builder.take(line, record, Some(at) > last_frame);
        }
        builder.script.tracks =
            builder.drafts.into_iter().map(|draft| Arc::new(draft.track)).collect();
        builder.script
    }
}

struct Builder {
    script: Script,
    drafts: Vec<Draft>,
    homes: HashMap<String, usize>,
    /// The track of the latest frame, which takes the frames that name no thread.
    latest: Option<usize>,
    /// The client's open requests: each one's line, time, and track and cue if it has them yet.
    calls: HashMap<RequestId, Open>,
    /// The server's open requests: each one's track and cue.
    asks: HashMap<RequestId, (usize, usize)>,
    /// What the latest delta began with, up to its text, and its track. The next is likely the same.
    streaming: Option<(Vec<u8>, usize)>,
    has_client_side: bool,
    is_timed: bool,
    /// The client has closed the server's stdin, so the end that follows is no fault.
    hung_up: bool,
    /// The line and time of a close that an exit may yet explain.
    closed: Option<(u64, u64)>,
    now: (u64, u64),
}

#[derive(Default)]
struct Draft {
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

impl Builder {
    fn new<'a>(script: Script, records: impl Iterator<Item = &'a Record<'static>>) -> Self {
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
            homes.extend(threads.iter().map(|thread| (thread.clone(), drafts.len())));
            drafts.push(Draft { track: Track { threads, cues: Vec::new() }, ..Draft::default() });
        }
        Self {
            script,
            drafts,
            homes,
            latest: None,
            calls: HashMap::new(),
            asks: HashMap::new(),
            streaming: None,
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
            Body::Frame { from: Side::Client, bytes } => self.heard(&bytes),
            Body::Frame { from: Side::Server, bytes } => self.said(bytes.into_owned()),
            Body::Stderr(bytes) => drop(self.push(self.latest, Act::Stderr(bytes.into_owned()))),
            Body::Open { .. } => {
                self.hung_up = false;
                self.calls.clear();
                self.asks.clear();
            }
            Body::Eof => self.hung_up = true,
            Body::Close => self.closed = Some(self.now),
            Body::Exit { code, signal } => {
                self.closed = None;
                // That is how a client stops its server when it is done.
                if !(is_trailing && signal.is_some_and(unix::asks_to_stop)) {
                    self.fault(Fault::Exit { code, signal });
                }
            }
            _ => {}
        }
    }

    fn fault(&mut self, fault: Fault) {
        let running = self.drafts.iter().position(|draft| draft.is_running);
        if !self.hung_up {
            self.push(running.or(self.latest), Act::Fault(fault));
        }
        self.drafts.iter_mut().for_each(|draft| draft.is_running &= fault == Fault::Drop);
    }

    fn heard(&mut self, bytes: &[u8]) {
        match Frame::parse(bytes) {
            Ok(Frame::Request { id, method, params }) => {
                let (method, params) = (method.into_owned(), tree(params));
                let open = match Role::of(&method) {
                    None => Open::Errand(self.now.0, method, params),
                    Some(role) => self.called(Call { method, role, params }),
                };
                self.calls.insert(id, open);
            }
            Ok(Frame::Response { id, .. }) => {
                if let Some((track, ask)) = self.asks.remove(&id) {
                    let recorded = serde_json::from_slice(bytes).unwrap_or_default();
                    self.push(Some(track), Act::Answer { ask, recorded });
                }
            }
            _ => {}
        }
    }

    fn called(&mut self, call: Call) -> Open {
        let home = call.params["threadId"].as_str().and_then(|thread| self.homes.get(thread));
        let home = home.copied().filter(|_| call.method != "thread/fork");
        let act = Act::Await(Box::new(call));
        match home {
            Some(track) => Open::Placed(track, self.push(home, act)),
            None => Open::Opener(self.cue(act)),
        }
    }

    fn said(&mut self, bytes: Vec<u8>) {
        if let Some(&(_, track)) =
            self.streaming.as_ref().filter(|(head, _)| bytes.starts_with(head))
        {
            self.push(Some(track), Act::Notify { bytes, kind: Notice::Delta });
            return;
        }
        let (track, act) = match Frame::parse(&bytes) {
            Ok(Frame::Response { id, outcome }) => {
                let result = outcome.ok().map(tree).unwrap_or_default();
                return self.responded(&id, &result, bytes);
            }
            Ok(Frame::Request { id, params, .. }) => {
                let track = self.home(About::of(params).thread());
                let collides = match self.calls.get(&id) {
                    Some(Open::Placed(other, call)) if Some(*other) == track => Some(*call),
                    _ => None,
                };
                let at = self.push(track, Act::Ask { id: id.clone(), bytes, collides });
                self.asks.extend(track.map(|track| (id, (track, at))));
                return;
            }
            Ok(Frame::Notification { method, params }) => {
                let about = About::of(params);
                let track = self.home(about.thread());
                let root =
                    track.filter(|at| Some(&*self.drafts[*at].track.threads[0]) == about.thread());
                let kind = match (&*method, root) {
                    (method, _) if is_delta(method) => Notice::Delta,
                    ("turn/started", Some(_)) => Notice::Started,
                    ("turn/completed", Some(_)) => Notice::Completed,
                    ("serverRequest/resolved", _) => Notice::Resolved,
                    _ => Notice::Other,
                };
                if kind == Notice::Delta {
                    let head = &bytes[..memmem::find(&bytes, b"\"delta\":").unwrap_or(0)];
                    let holds = |text: &str| memmem::find(head, text.as_bytes()).is_some();
                    let is_telling = holds(&method) && about.thread().is_some_and(holds);
                    self.streaming = is_telling.then(|| head.to_vec()).zip(track);
                }
                if let Some(root) = root {
                    if !self.has_client_side {
                        self.supply_calls(root, kind, params);
                    }
                    self.note_turn(root, kind);
                }
                (track, Act::Notify { bytes, kind })
            }
            Err(_) => (self.latest, Act::Notify { bytes, kind: Notice::Other }),
        };
        match (track, act) {
            (None, Act::Notify { bytes, .. }) => self.script.greeting.push(bytes),
            (track, act) => drop(self.push(track, act)),
        }
    }

    fn responded(&mut self, id: &RequestId, result: &Value, bytes: Vec<u8>) {
        let thread = &result["thread"];
        self.script.cwd = self.script.cwd.take().or(thread["cwd"].as_str().map(Into::into));
        let (track, call) = match self.calls.remove(id) {
            Some(Open::Placed(track, call)) => (track, call),
            Some(Open::Opener(cue)) => {
                match (thread["id"].as_str().and_then(|id| self.homes.get(id)), cue) {
                    (Some(&track), cue) => (track, self.push(Some(track), cue.act)),
                    // It was refused, and so leads nowhere.
                    (None, Cue { line, act: Act::Await(call), .. }) => {
                        return self.errand(line, call.method, call.params, bytes);
                    }
                    _ => return,
                }
            }
            Some(Open::Errand(line, method, params)) => {
                return self.errand(line, method, params, bytes);
            }
            None => return,
        };
        let starts_turn = result.get("turn").is_some();
        let turn = if starts_turn { Duration::MAX } else { Duration::ZERO };
        let at = self.push(Some(track), Act::Respond { call, bytes, turn });
        if starts_turn {
            self.drafts[track].response = Some(at);
        }
    }

    fn errand(&mut self, line: u64, method: String, params: Value, response: Vec<u8>) {
        self.script.errands.entry(method).or_default().push(Errand { line, params, response });
    }

    fn note_turn(&mut self, track: usize, kind: Notice) {
        let draft = &mut self.drafts[track];
        draft.is_running =
            kind == Notice::Started || (draft.is_running && kind != Notice::Completed);
        if let Some(cue) = draft.response.take_if(|_| kind == Notice::Completed)
            && let Cue { t, act: Act::Respond { turn, .. }, .. } = &mut draft.track.cues[cue]
        {
            let took = Duration::from_micros(self.now.1.saturating_sub(*t));
            *turn = if self.is_timed { took } else { Duration::MAX };
        }
    }

    /// A log of the server's side alone gets the requests that must have been there.
    fn supply_calls(&mut self, track: usize, kind: Notice, params: &serde_json::value::RawValue) {
        let root = self.drafts[track].track.threads[0].clone();
        let mut exchanges = Vec::new();
        if self.drafts[track].track.cues.is_empty() {
            let mut result = stock::thread_result(&self.script.stock, &root);
            if let Some(thread) = tree(params).get("thread") {
                result["thread"] = thread.clone();
            }
            exchanges.push(("thread/start", json!({}), result));
        }
        if kind == Notice::Started {
            let result = json!({ "turn": tree(params)["turn"] });
            exchanges.push(("turn/start", json!({ "threadId": root }), result));
        }
        for (method, params, result) in exchanges {
            self.heard(
                json!({ "id": 0, "method": method, "params": params }).to_string().as_bytes(),
            );
            self.said(json!({ "id": 0, "result": result }).to_string().into_bytes());
        }
    }

    fn home(&self, thread: Option<&str>) -> Option<usize> {
        let latest = self.latest.filter(|at| Some(&*self.drafts[*at].track.threads[0]) == thread);
        latest.or_else(|| self.homes.get(thread?).copied()).or(self.latest)
    }

    fn cue(&self, act: Act) -> Cue {
        Cue { line: self.now.0, t: self.now.1, act }
    }

    /// Returns the cue's index. With no track, it is left out.
    fn push(&mut self, track: Option<usize>, act: Act) -> usize {
        let (Some(track), cue) = (track, self.cue(act)) else { return 0 };
        self.latest = Some(track);
        let cues = &mut self.drafts[track].track.cues;
        cues.push(cue);
        cues.len() - 1
    }
}
