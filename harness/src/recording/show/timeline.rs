//! One client's view of a recording as a list of events, each with what it changed.

use std::collections::{BTreeMap, HashMap};

use codex_projection::{Event, Projection, Recording, Reducer};
use serde::Serialize;

use super::builder::TimelineBuilder;
use super::colour;
use super::outcome::Outcome;
use super::summary::Summary;
use crate::platform::terminal::shorten;
use crate::protocol::Names;
use crate::protocol::clients::view_of;

pub type Faults = BTreeMap<usize, Vec<String>>;

pub(super) const DEGRADED: &str = "The reference reducer could not use all of it.";

#[derive(Default, Serialize)]
pub struct Timeline {
    pub codex: Option<String>,
    /// Each thread is followed by its children, in the order in which they were spawned.
    pub lanes: Vec<Lane>,
    pub events: Vec<TimelineEvent>,
    pub bands: Vec<Span>,
    pub approvals: Vec<Span>,
    pub frames: usize,
    /// The event at which a case failed.
    pub suspect: Option<usize>,
    /// How many events a filter has dropped.
    pub dropped: usize,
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
pub struct TimelineEvent {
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
    #[serde(flatten)]
    pub summary: Summary,
    /// What became of the server's request that it asks, answers or closes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// Whether it is that request.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub asks: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub degraded: bool,
    /// The index of its record, or of the first of them.
    #[serde(skip)]
    pub record: usize,
    /// Empty unless it is a run.
    #[serde(skip)]
    pub deltas: Vec<Delta>,
}

/// One of a run. Those of other runs can lie between its lines.
pub struct Delta {
    pub line: u64,
    pub record: usize,
    /// Where its piece ends in the run's text, in bytes.
    pub end: usize,
}

impl TimelineEvent {
    /// It needs the whole of a run's text, since a code can be split over deltas.
    pub(super) fn strip_colour(&mut self) {
        colour::strip(&mut self.summary.text, self.deltas.iter_mut().map(|delta| &mut delta.end));
    }
}

/// A turn's phase or an approval, from one event to another.
#[derive(Serialize)]
pub struct Span {
    pub lane: usize,
    pub from: usize,
    /// The event after its last. None if the recording ends first.
    pub to: Option<usize>,
    /// The phase, or `asked`.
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
    /// `lines` has the line number of each record. Without it they are counted. `faults` says what is
    /// wrong with some records, by their indexes.
    pub fn new(
        recording: &Recording,
        lines: &[u64],
        client: Option<&str>,
        faults: &Faults,
    ) -> Self {
        let mut builder = TimelineBuilder::default();
        let reducer = Reducer::for_recording(&recording.header);
        let mut reducer = client.into_iter().fold(reducer, Reducer::following);
        let is_seen = view_of(&recording.records, client);
        for (at, record) in recording.records.iter().enumerate().filter(|(at, _)| is_seen[*at]) {
            let events = reducer.apply(record).to_vec();
            let event = TimelineEvent {
                line: lines.get(at).copied().unwrap_or(at as u64 + 2),
                t: record.t,
                record: at,
                ..TimelineEvent::default()
            };
            // A delta that something is wrong with must not be lost in a run of others.
            let is_apart = faults.contains_key(&at)
                || events.iter().any(|event| matches!(event, Event::Degraded(_)));
            if builder.add(record, event, is_apart) {
                builder.note(&reducer, &events);
            }
        }
        let events = reducer.finish().to_vec();
        builder.note(&reducer, &events);

        let projection = reducer.projection();
        let mut timeline = builder.finish();
        timeline.codex.clone_from(&recording.header.codex);
        timeline.name_lanes(recording, &projection);
        timeline.sort_lanes(&projection);
        for (record, what) in faults {
            if let Some(at) = timeline.event_of(*record) {
                timeline.events[at].summary.trouble.splice(..0, what.clone());
            }
        }
        timeline
    }

    fn name_lanes(&mut self, recording: &Recording, projection: &Projection) {
        let mut names = Names::in_recording(&recording.records).0;
        if names.is_empty() {
            names = Names::of_threads(projection);
        }
        let names: HashMap<_, _> = names.iter().map(|(name, id)| (&**id, name)).collect();
        let threads = projection.sessions.iter().flat_map(|session| &session.threads);
        let parents: HashMap<_, _> = threads.map(|row| (&*row.id, row.parent.as_deref())).collect();
        let name =
            |id: &str| names.get(id).map_or_else(|| shorten(id, 13), |name| name.to_string());
        for lane in &mut self.lanes {
            lane.name = name(&lane.id);
            lane.role = match parents.get(&*lane.id) {
                Some(Some(parent)) => format!("child of {}", name(parent)),
                Some(None) => "root".into(),
                None => "foreign".into(),
            };
        }
    }

    /// Lanes are made as their threads first speak, and children do so in any order.
    fn sort_lanes(&mut self, projection: &Projection) {
        let mut children: HashMap<_, Vec<&str>> = HashMap::new();
        for row in projection.sessions.iter().flat_map(|session| &session.threads).rev() {
            children.entry(row.parent.as_deref()).or_default().push(&row.id);
        }
        let mut ranks = HashMap::new();
        let mut open = children.remove(&None).unwrap_or_default();
        while let Some(thread) = open.pop() {
            ranks.insert(thread, ranks.len());
            open.extend(children.remove(&Some(thread)).into_iter().flatten());
        }
        let mut lanes: Vec<_> = std::mem::take(&mut self.lanes).into_iter().enumerate().collect();
        lanes.sort_by_key(|(_, lane)| ranks.get(&*lane.id).copied().unwrap_or(usize::MAX));
        let mut places = vec![0; lanes.len()];
        for (old, lane) in lanes {
            places[old] = self.lanes.len();
            self.lanes.push(lane);
        }
        let of_events = self.events.iter_mut().filter_map(|event| event.lane.as_mut());
        let of_spans = self.bands.iter_mut().chain(&mut self.approvals).map(|span| &mut span.lane);
        of_events.chain(of_spans).for_each(|lane| *lane = places[*lane]);
    }

    /// For the session of another client, of which the reference reducer's limits say nothing.
    pub fn excuse_degraded(&mut self) {
        for event in &mut self.events {
            event.summary.trouble.retain(|trouble| trouble != DEGRADED);
        }
    }

    /// The event of a record, or the last before it.
    pub fn event_of(&self, record: usize) -> Option<usize> {
        let last = self.events.partition_point(|event| event.record <= record).checked_sub(1)?;
        let has_it = |at: &usize| {
            self.events[*at].deltas.binary_search_by_key(&record, |delta| delta.record).is_ok()
        };
        let mut runs = (0..=last).rev().take_while(|at| !self.events[*at].deltas.is_empty());
        Some(runs.find(has_it).unwrap_or(last))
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
        let mut before = Vec::new();
        let mut kept = 0;
        self.events.retain(|event| {
            let passes =
                event.lane.map_or(filter.thread.is_empty() || event.from == "link", has_lane)
                    && (filter.method.is_empty()
                        || filter.method.iter().any(|text| event.method.contains(text)));
            before.push(kept);
            kept += usize::from(passes);
            passes
        });
        self.dropped = before.len() - kept;
        before.push(kept);
        for spans in [&mut self.bands, &mut self.approvals] {
            spans.retain(|span| has_lane(span.lane));
            spans.iter_mut().for_each(|span| {
                span.from = before[span.from];
                span.to = span.to.map(|to| before[to]);
            });
        }
        Ok(())
    }
}
