//! The marks that a scenario leaves in its recording, and the names that they give to ids.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::SystemTime;

use codex_projection::{Body, Header, Projection, Record};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::payload::each_string;
use super::{Method, exchanges};

/// The name of the first thread, and of its lane.
pub const MAIN: &str = "main";

/// A scenario's names for codex's ids: a lane's name for its thread, and `main/2` for the second
/// turn that started on `main`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Names(pub BTreeMap<String, String>);

impl Names {
    /// Names the turns in `records`, given the names of the threads.
    pub fn of_session(threads: &BTreeMap<String, String>, records: &[Record<'_>]) -> Self {
        let starts = exchanges(records).filter(|paired| paired.method() == Method::TurnStarted);
        let mut turns: HashMap<_, Vec<_>> = HashMap::new();
        let mut seen = HashSet::new();
        for start in starts.filter_map(|paired| paired.record.json()) {
            let ids = [&start["params"]["threadId"], &start["params"]["turn"]["id"]];
            // Each client hears of the same start.
            if let [Some(thread), Some(turn)] = ids.map(|id| id.as_str().map(str::to_owned))
                && seen.insert((thread.clone(), turn.clone()))
            {
                turns.entry(thread).or_default().push(turn);
            }
        }
        Self::of_turns(threads, &turns)
    }

    /// `turns` has the ids of each thread's turns, in order.
    pub fn of_turns(
        threads: &BTreeMap<String, String>,
        turns: &HashMap<String, Vec<String>>,
    ) -> Self {
        let mut names = threads.clone();
        for (lane, thread) in threads {
            let own = (1..).zip(turns.get(thread).into_iter().flatten());
            names.extend(own.map(|(number, turn)| (format!("{lane}/{number}"), turn.clone())));
        }
        Self(names)
    }

    /// The first root is `main`. Every other thread is `thread-2`, `thread-3` and so on.
    pub fn of_threads(projection: &Projection) -> BTreeMap<String, String> {
        let threads = projection.sessions.iter().flat_map(|session| &session.threads);
        let named = threads.enumerate().map(|(index, thread)| {
            let name = if index == 0 { MAIN.into() } else { format!("thread-{}", index + 1) };
            (name, thread.id.to_string())
        });
        named.collect()
    }

    /// The names that a recording holds.
    pub fn in_recording(records: &[Record<'_>]) -> Self {
        records.iter().filter_map(Mark::of).find_map(|mark| mark.names).unwrap_or_default()
    }

    /// Replaces each id with its name.
    pub fn label(&self, value: &mut Value) {
        each_string(value, &mut |text| {
            if let Some((name, _)) = self.0.iter().find(|(_, id)| *id == text) {
                text.clone_from(name);
            }
        });
    }

    /// Replaces each `$name` with its id.
    pub fn expand(&self, mut value: Value) -> Value {
        each_string(&mut value, &mut |text| {
            if let Some(id) = text.strip_prefix('$').and_then(|name| self.0.get(name)) {
                text.clone_from(id);
            }
        });
        value
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Mark {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<Names>,
    /// Which `expect` step was here, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<usize>,
    /// What the files that it asks about held; none for a file that did not exist.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deliver: Option<Delivery>,
    /// What another client did here, in one client's part of a recording.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_client: Option<String>,
}

impl Mark {
    pub fn of(record: &Record<'_>) -> Option<Self> {
        match &record.body {
            Body::Mark(mark) => Self::deserialize(mark).ok(),
            _ => None,
        }
    }

    pub fn at(&self, t: u64) -> Record<'static> {
        Record { t, proc: 0, conn: 0, body: Body::Mark(json!(self)) }
    }
}

/// How a replay cuts its frames into writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// All that can be sent goes in one write, with no pause.
    AtOnce,
    /// A write ends inside each character of several bytes.
    SplitCharacters,
    /// Writes end at random places, from this seed.
    Chunks(u64),
}

/// The header for a recording that begins now.
pub fn header_now(origin: &str) -> Header {
    let mut header = Header::new(origin);
    header.started_at_ms = SystemTime::UNIX_EPOCH.elapsed().ok().map(|now| now.as_millis() as i64);
    header
}
