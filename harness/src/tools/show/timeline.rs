//! One client's view of a recording as a list of events, each with what it changed.

use std::collections::HashMap;

use codex_projection::{
    ApprovalState, Body, Event, Frame, Phase, Record, Recording, Reducer, Session, Side, ThreadId,
    Version,
};
use serde::Serialize;
use serde_json::{json, value::RawValue};

use super::describe;
use crate::platform::terminal::shorten;
use crate::protocol::clients::view_of;
use crate::protocol::payload::{About, tree};
use crate::protocol::{Exchanges, Names, Verb};

#[derive(Default, Serialize)]
pub struct Timeline {
    pub codex: Option<String>,
    pub lanes: Vec<Lane>,
    pub events: Vec<Moment>,
    pub bands: Vec<Stretch>,
    pub approvals: Vec<Stretch>,
    pub frames: usize,
}

#[derive(Serialize)]
pub struct Lane {
    pub id: String,
    pub name: String,
    /// `root`, `child of NAME` or `foreign`.
    pub role: String,
}

/// A record, or a run of deltas.
#[derive(Default, Serialize)]
pub struct Moment {
    pub line: u64,
    /// In microseconds.
    pub t: u64,
    pub lane: Option<usize>,
    /// `client`, `server`, `stderr` or `link`.
    pub from: &'static str,
    /// For a response, that of its request.
    #[serde(skip)]
    pub method: String,
    pub title: String,
    pub summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub degraded: bool,
    /// The index of its record, or of the first of them.
    #[serde(skip)]
    pub record: usize,
    /// The number of deltas, and their text.
    #[serde(skip)]
    pub deltas: Option<(usize, String)>,
}

/// A turn's phase or an approval, from one event to another.
#[derive(Serialize)]
pub struct Stretch {
    pub lane: usize,
    pub from: usize,
    /// None if the recording ends first.
    pub to: Option<usize>,
    /// The phase, or how the approval ended.
    pub label: String,
}

/// Which events to keep. With no threads or no methods, all pass.
#[derive(Default, clap::Args)]
pub struct Filter {
    /// Only this thread, by its name in the timeline or by its id
    #[arg(long, value_name = "NAME|ID")]
    pub thread: Vec<String>,
    /// Only the methods that hold this text, and their responses
    #[arg(long, value_name = "TEXT")]
    pub method: Vec<String>,
}

impl Timeline {
    /// `lines` has the line number of each record. Without it they are counted.
    pub fn new(recording: &Recording, lines: &[u64], client: Option<&str>) -> Self {
        let mut plotter = Plotter::default();
        let reducer = Reducer::for_recording(&recording.header);
        let mut reducer = client.into_iter().fold(reducer, Reducer::following);
        let is_seen = view_of(&recording.records, client);
        for (at, record) in recording.records.iter().enumerate().filter(|(at, _)| is_seen[*at]) {
            let events = reducer.apply(record).to_vec();
            let moment = Moment {
                line: lines.get(at).copied().unwrap_or(at as u64 + 2),
                t: record.t,
                record: at,
                ..Moment::default()
            };
            if plotter.add(record, moment) {
                plotter.note(&reducer, &events);
            }
        }
        let events = reducer.finish().to_vec();
        plotter.note(&reducer, &events);

        let (projection, mut timeline) = (reducer.projection(), plotter.timeline);
        let mut names = Names::in_recording(&recording.records).0;
        if names.is_empty() {
            names = Names::of_threads(&projection);
        }
        let names: HashMap<_, _> = names.iter().map(|(name, id)| (&**id, name)).collect();
        let threads = projection.sessions.iter().flat_map(|session| &session.threads);
        let parents: HashMap<_, _> = threads.map(|row| (&*row.id, row.parent.as_deref())).collect();
        let name =
            |id: &str| names.get(id).map_or_else(|| shorten(id, 13), |name| name.to_string());
        for lane in &mut timeline.lanes {
            lane.name = name(&lane.id);
            lane.role = match parents.get(&*lane.id) {
                Some(Some(parent)) => format!("child of {}", name(parent)),
                Some(None) => "root".into(),
                None => "foreign".into(),
            };
        }
        timeline.codex.clone_from(&recording.header.codex);
        timeline
    }

    /// Drops the events that `filter` does not pass. It fails if that names a thread that is not there.
    pub fn keep(&mut self, filter: &Filter) -> anyhow::Result<()> {
        let is_named = |lane: &Lane, wanted: &String| lane.name == *wanted || lane.id == *wanted;
        if let Some(wanted) = filter
            .thread
            .iter()
            .find(|wanted| !self.lanes.iter().any(|lane| is_named(lane, wanted)))
        {
            let names: Vec<_> = self.lanes.iter().map(|lane| &*lane.name).collect();
            anyhow::bail!("no thread is named `{wanted}`; the recording has: {}", names.join(", "));
        }
        let has_lane = |lane: usize| {
            filter.thread.is_empty()
                || filter.thread.iter().any(|wanted| is_named(&self.lanes[lane], wanted))
        };
        // For each event, how many are kept before it.
        let (mut before, mut kept) = (Vec::new(), 0);
        self.events.retain(|moment| {
            let passes =
                moment.lane.map_or(filter.thread.is_empty() || moment.from == "link", has_lane)
                    && (filter.method.is_empty()
                        || filter.method.iter().any(|text| moment.method.contains(text)));
            before.push(kept);
            kept += usize::from(passes);
            passes
        });
        for stretches in [&mut self.bands, &mut self.approvals] {
            stretches.retain(|stretch| has_lane(stretch.lane));
            stretches.iter_mut().for_each(|stretch| {
                (stretch.from, stretch.to) = (before[stretch.from], stretch.to.map(|to| before[to]))
            });
        }
        Ok(())
    }
}

#[derive(Default)]
struct Plotter {
    timeline: Timeline,
    lanes: HashMap<String, usize>,
    exchanges: Exchanges,
    /// The lane of each request, by its record.
    requests: HashMap<usize, Option<usize>>,
    /// For each lane, the events of its runs of deltas that can still grow, by method and item.
    runs: HashMap<Option<usize>, HashMap<(String, String), usize>>,
    cursors: HashMap<ThreadId, Version>,
    /// What was last said of each row.
    states: HashMap<String, String>,
    /// The open band of each turn, and the open stretch of each approval.
    open: HashMap<String, usize>,
    connections: usize,
}

impl Plotter {
    /// Says whether the record made an event of its own.
    fn add(&mut self, record: &Record<'_>, mut moment: Moment) -> bool {
        let link = |title: &str| ("link", title.to_owned());
        (moment.from, moment.title) = match &record.body {
            Body::Frame { from, bytes } => {
                self.timeline.frames += 1;
                return self.frame(record, *from, bytes, moment);
            }
            Body::Stderr(line) => {
                moment.summary = shorten(&String::from_utf8_lossy(line), 200);
                ("stderr", "stderr".into())
            }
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
        if moment.from == "link" {
            self.runs.clear();
        }
        self.timeline.events.push(moment);
        true
    }

    fn frame(&mut self, record: &Record<'_>, from: Side, bytes: &[u8], mut moment: Moment) -> bool {
        let said = self.exchanges.take(moment.record, record);
        let (method, verb) =
            said.as_ref().map_or(("", Verb::Unlisted), |said| (said.method(), said.verb()));
        (moment.from, moment.method, moment.title) = (side(from), method.into(), method.into());
        match said.as_ref().map(|said| (&said.frame, &said.request)) {
            None if bytes.trim_ascii().is_empty() => return false,
            None => {
                moment.title.extend(Frame::parse(bytes).err().map(|why| why.to_string()));
                moment.summary = describe::quote(&String::from_utf8_lossy(bytes));
            }
            Some((Frame::Notification { params, .. }, _)) if verb.streams() => {
                return self.delta(method, params, moment);
            }
            Some((
                frame @ (Frame::Notification { params, .. } | Frame::Request { params, .. }),
                _,
            )) => {
                moment.lane = self.lane(About::of(params).thread());
                moment.summary = describe::params(verb, &tree(params));
                if let Frame::Request { id, .. } = frame {
                    moment.title += &format!(" #{id}");
                    self.requests.insert(moment.record, moment.lane);
                }
            }
            Some((Frame::Response { id, outcome }, request)) => {
                let own =
                    outcome.as_ref().ok().and_then(|result| self.lane(About::of(result).thread()));
                moment.lane = own.or_else(|| self.requests.remove(&request.as_ref()?.at)?);
                let (word, summary) = match outcome {
                    Ok(result) => ("result", describe::result(from == Side::Client, &tree(result))),
                    Err(error) => ("error", describe::quote(&error.to_string())),
                };
                let of = if method.is_empty() { "" } else { " of " };
                (moment.title, moment.summary) = (format!("{word}{of}{method} #{id}"), summary);
            }
        }
        self.runs.remove(&moment.lane);
        self.timeline.events.push(moment);
        true
    }

    fn delta(&mut self, method: &str, params: &RawValue, moment: Moment) -> bool {
        let about = About::of(params);
        let (lane, events) = (self.lane(about.thread()), &mut self.timeline.events);
        let key = (method.to_owned(), about.item().unwrap_or_default().to_owned());
        let at = *self.runs.entry(lane).or_default().entry(key).or_insert(events.len());
        let is_new = at == events.len();
        if is_new {
            events.push(Moment { lane, ..moment });
        }
        let run = &mut events[at];
        let (count, text) = run.deltas.get_or_insert_default();
        let is_short = text.len() < 1000;
        *count += 1;
        *text += about.delta().unwrap_or_default();
        run.title = format!("{method} ×{count}");
        if is_short {
            run.summary = describe::quote(text);
        }
        is_new
    }

    fn lane(&mut self, thread: Option<&str>) -> Option<usize> {
        let (thread, lanes) = (thread?, &mut self.timeline.lanes);
        if !self.lanes.contains_key(thread) {
            self.lanes.insert(thread.into(), lanes.len());
            lanes.push(Lane { id: thread.into(), name: String::new(), role: String::new() });
        }
        self.lanes.get(thread).copied()
    }

    /// Puts what the reducer made of a record on the latest event.
    fn note(&mut self, reducer: &Reducer, events: &[Event]) {
        let Some(at) = self.timeline.events.len().checked_sub(1) else { return };
        for event in events {
            match event {
                Event::Degraded(row) => {
                    let moment = &mut self.timeline.events[at];
                    moment.degraded = true;
                    let value =
                        row.value.as_ref().map(|value| format!(" {value}")).unwrap_or_default();
                    moment.changes.push(format!("degraded: {}{value}", word(row.reason)));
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
            let (key, phase) = (format!("{}/{}", row.thread, row.id), word(row.phase));
            let state =
                if row.rolled_back { format!("{phase}, rolled back") } else { phase.clone() };
            if let Some(lane) = self.state(&row.thread, &key, "turn", &state) {
                let bands = &mut self.timeline.bands;
                self.open.remove(&key).into_iter().for_each(|band| bands[band].to = Some(at));
                if !Phase::is_terminal(row.phase) {
                    self.open.insert(key, bands.len());
                }
                bands.push(Stretch {
                    lane,
                    from: at,
                    to: row.phase.is_terminal().then_some(at),
                    label: phase,
                });
            }
        }
        for row in &rows.messages {
            self.state(&row.thread, &format!("message {}", row.id), &row.kind, &word(row.status));
        }
        for row in &rows.approvals {
            let decision =
                row.decision.as_ref().map(|decision| format!(" ({decision})")).unwrap_or_default();
            let (key, state) = (format!("approval {}", row.id), word(row.state) + &decision);
            let what = format!("approval #{}", row.request_id);
            if let Some(lane) = self.state(&row.thread, &key, &what, &state) {
                let stretches = &mut self.timeline.approvals;
                let index = *self.open.entry(key.clone()).or_insert_with(|| {
                    stretches.push(Stretch { lane, from: at, to: None, label: String::new() });
                    stretches.len() - 1
                });
                stretches[index].label = state;
                if row.state != ApprovalState::Pending {
                    stretches[index].to = Some(at);
                    self.open.remove(&key);
                }
            }
        }
    }

    /// Notes a row's state, and returns its lane if that is news.
    fn state(&mut self, thread: &str, key: &str, what: &str, state: &str) -> Option<usize> {
        let before = self.states.insert(key.into(), state.into());
        let lane = self.lane(Some(thread)).filter(|_| before.as_deref() != Some(state))?;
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
