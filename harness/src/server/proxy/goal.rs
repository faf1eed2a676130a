//! Finds, in a live stream, the place that a line has in a recording of the same scenario.
//!
//! The two differ in their ids, in what the client asks on the side, and in the order between threads.
//! They agree in how often each thread has each *landmark*: a frame that a view is built from.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use codex_projection::{Body, Recording, Side};

use super::frame::{Frame, Kind};
use crate::case::script::{Script, ScriptStep};
use crate::protocol::{Method, Names};

/// How far the frames must have got, for a checkpoint.
#[derive(Clone, Default)]
pub struct Goal {
    counts: Vec<Count>,
    /// The lane whose next status is to pass too, since a client could take that for the end of its turn.
    pub status_of: Option<String>,
    /// More frames follow it with no action of the user.
    pub goes_on: bool,
    pub is_last: bool,
}

#[derive(Clone)]
struct Count {
    lane: String,
    landmark: String,
    times: usize,
}

/// Counts landmarks. One that goes to several connections counts once.
#[derive(Default)]
pub struct Tally {
    /// By thread and landmark.
    counts: HashMap<(String, String), usize>,
    /// Each frame's key, and how many like it its connection had had before.
    seen: HashSet<(String, usize)>,
    /// By connection and key.
    repeats: HashMap<(u32, String), usize>,
    running: HashSet<String>,
}

impl Goal {
    /// One for each step.
    pub fn of_steps(script: &Script) -> Vec<Self> {
        let records = &script.recording.records;
        let names = Names::in_recording(records);
        let mut lines = (2..).zip(records).peekable();
        let mut tally = Tally::default();
        let mut latest = BTreeMap::new();
        let mut goals = Vec::new();
        for (index, step) in script.steps.iter().enumerate() {
            let mut status_of = None;
            while let Some((_, record)) = lines.next_if(|(line, _)| *line <= step.until) {
                if matches!(record.body, Body::Close | Body::Exit { .. }) {
                    tally = Tally::default();
                    latest.clear();
                }
                let frame = Frame::new(record.conn, record.body.clone());
                let Some(lane) = lane_of(&names, frame.thread()) else { continue };
                if let Some(landmark) = tally.take(&frame) {
                    latest.insert(lane, landmark);
                    status_of = None;
                } else if is_resting_status(&frame) && tally.is_running(frame.thread()) {
                    status_of = Some(lane.to_owned());
                }
            }
            let goes_on = script.steps.get(index + 1).is_some_and(ScriptStep::needs_no_user);
            let counts = counts(&latest, &tally, &names);
            let status_of = if goes_on { status_of } else { None };
            goals.push(Self {
                counts,
                status_of,
                goes_on,
                is_last: index + 1 == script.steps.len(),
            });
        }
        goals
    }

    pub fn has_its_landmarks(&self, tally: &Tally, lanes: &BTreeMap<String, String>) -> bool {
        self.counts.iter().all(|count| {
            let thread = lanes.get(&count.lane).map_or(&*count.lane, String::as_str);
            tally.count(thread, &count.landmark) >= count.times
        })
    }
}

/// The latest landmark of each lane. Its turns count too, since another legal path may change the order.
fn counts(latest: &BTreeMap<&str, String>, tally: &Tally, names: &Names) -> Vec<Count> {
    let mut counts = Vec::new();
    for (lane, last) in latest {
        let thread = names.0.get(*lane).map_or("", String::as_str);
        for landmark in [last, Method::TurnCompleted.name()] {
            let times = tally.count(thread, landmark);
            counts.push(Count { lane: (*lane).into(), landmark: landmark.into(), times });
        }
    }
    counts
}

/// What names no thread has the empty lane.
fn lane_of<'a>(names: &'a Names, thread: &str) -> Option<&'a str> {
    if thread.is_empty() {
        return Some("");
    }
    names.0.iter().find(|(_, id)| *id == thread).map(|(lane, _)| &**lane)
}

impl Tally {
    /// Returns which landmark it is, unless it is none or has been counted.
    pub fn take(&mut self, frame: &Frame) -> Option<String> {
        let landmark = landmark(frame)?;
        let identity = self.identity(frame, &landmark);
        *self.repeats.entry((frame.conn(), identity.0.clone())).or_default() += 1;
        if !self.seen.insert(identity) {
            return None;
        }
        let thread = frame.thread().to_owned();
        match frame.method() {
            Method::TurnStarted => self.running.insert(thread.clone()),
            Method::TurnCompleted => self.running.remove(&thread),
            _ => false,
        };
        *self.counts.entry((thread, landmark.clone())).or_default() += 1;
        Some(landmark)
    }

    /// Whether it is a landmark that has been counted on another connection, or a request that is sent again.
    pub fn has_seen(&self, frame: &Frame) -> bool {
        landmark(frame).is_some_and(|landmark| self.seen.contains(&self.identity(frame, &landmark)))
    }

    pub fn is_running(&self, thread: &str) -> bool {
        self.running.contains(thread)
    }

    fn count(&self, thread: &str, landmark: &str) -> usize {
        self.counts.get(&(thread.into(), landmark.into())).copied().unwrap_or_default()
    }

    fn identity(&self, frame: &Frame, landmark: &str) -> (String, usize) {
        let ids = ["/id", "/params/requestId", "/params/turnId", "/params/turn/id"];
        let ids = ids.into_iter().chain(["/params/itemId", "/params/item/id"]);
        let mut key = format!("{} {landmark}", frame.thread());
        key.extend(ids.filter_map(|id| frame.json.pointer(id)).map(|id| format!(" {id}")));
        let earlier = match frame.kind {
            Kind::Request => 0,
            _ => self.repeats.get(&(frame.conn(), key.clone())).copied().unwrap_or_default(),
        };
        (key, earlier)
    }
}

/// Its method and the type of its item, if it is a landmark.
pub fn landmark(frame: &Frame) -> Option<String> {
    let method = frame.method();
    let is_landmark = match frame.kind {
        Kind::Request => true,
        Kind::Notification => method.tells_of_a_turn() || method == Method::MessageDelta,
        Kind::Response | Kind::Other => false,
    };
    if !is_landmark || frame.side() == Side::Client {
        return None;
    }
    Some(match frame.json["params"]["item"]["type"].as_str() {
        Some(item) => format!("{} {item}", frame.subject.method),
        None => frame.subject.method.clone(),
    })
}

/// A kind of landmark that the scenario has and the session lacks. The case may well be about that one.
pub fn missing_landmark(scenario: &Recording, session: &Recording) -> Option<String> {
    let [wanted, had] = [scenario, session].map(|recording| {
        let frames =
            recording.records.iter().map(|record| Frame::new(record.conn, record.body.clone()));
        BTreeSet::from_iter(frames.filter_map(|frame| landmark(&frame)))
    });
    wanted.difference(&had).next().cloned()
}

/// Whether it says that a thread is idle, or anything else but active.
pub fn is_resting_status(frame: &Frame) -> bool {
    frame.method() == Method::StatusChanged && frame.json["params"]["status"]["type"] != "active"
}
