//! What surrounds a frame in a log: the tool's words for it, its time, and whose it is.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use chrono::DateTime;
use regex::Regex;
use serde_json::{Value, value::RawValue};

use super::envelope::Members;
use crate::protocol::payload::ENVELOPE;

const LABELS: [&str; 7] = ["dir", "direction", "from", "type", "ch", "channel", "stream"];
const TIMES: [&str; 6] = ["ts", "timestamp", "@timestamp", "time", "t", "emittedAtMs"];
const PARTIES: [&str; 6] = ["conn", "connId", "connection", "connectionId", "client", "pid"];

/// Of a longer prefix, only the end is read.
pub(super) const MAX_PREFIX_BYTES: usize = 400;

#[derive(Clone)]
pub(super) struct Site {
    /// Which of the logs it is in.
    pub source: usize,
    pub line: u64,
    /// The lines of the outermost object that it is in.
    pub lines: RangeInclusive<u64>,
    /// The words and the members around it, without those that change from frame to frame. Empty
    /// for a bare frame.
    pub label: String,
    pub run: String,
    /// What may tell connections apart, as `run` does.
    pub party: String,
    pub stamp: Option<Time>,
    /// How many objects and strings it is in.
    pub depth: u8,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Time {
    /// Microseconds since 1970.
    Absolute(i64),
    /// Since the tool began, in a unit that only the whole log can tell.
    Relative(f64),
}

impl Site {
    pub fn of_source(source: usize) -> Self {
        let (label, run, party) = Default::default();
        Self { source, line: 0, lines: 0..=0, label, run, party, stamp: None, depth: 0 }
    }

    /// That of what follows `prefix` on a line.
    pub fn after(&self, prefix: &str) -> Self {
        static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ][0-9:]{8}(?:[.,][0-9]+)?(?:Z|[+-][0-9]{2}:[0-9]{2})?";
            Regex::new(pattern).expect("the pattern is valid")
        });
        let stamp = CLOCK
            .find(prefix)
            .and_then(|found| of_text(&found.as_str().replace('/', "-").replace(',', ".")));
        Self {
            label: self.label.clone() + &words(prefix),
            stamp: stamp.or(self.stamp),
            ..self.clone()
        }
    }

    /// That of what is inside an object with these members.
    pub fn inside(&self, members: &Members<'_>) -> Self {
        let scalar = |key: &str| {
            members.get(key).map(RawValue::get).filter(|json| !json.starts_with(['{', '[']))
        };
        let is_wording = |(key, value): &&(String, &RawValue)| {
            let json = value.get();
            json.starts_with('"')
                && json.len() < 60
                && !json.contains(['{', '}', '\\'])
                && !ENVELOPE.contains(&&**key)
        };
        let label = match direction_in(members) {
            named if !named.is_empty() => named,
            _ => members.0.iter().filter(is_wording).map(|(_, value)| words(value.get())).collect(),
        };
        Self {
            label: self.label.clone() + &label,
            run: scalar("run").map_or(self.run.clone(), Into::into),
            party: self.party.clone() + &PARTIES.into_iter().filter_map(scalar).collect::<String>(),
            stamp: TIMES.iter().find_map(|key| stamp(members.get(key)?)).or(self.stamp),
            depth: self.depth + 1,
            ..self.clone()
        }
    }
}

/// What the members that are meant for a direction say.
pub(super) fn direction_in(members: &Members<'_>) -> String {
    let labels = LABELS.into_iter().filter_map(|key| members.string(key));
    labels.map(|label| label.to_lowercase() + " ").collect()
}

/// The words and arrows of a text, but for numbers, ids and the names of methods.
fn words(text: &str) -> String {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u:[\w/])+|[<>«»←-⇿⬅➡]+").expect("the pattern is valid"));
    let words = WORD.find_iter(text).map(|word| word.as_str());
    words
        .filter(|word| !word.contains(|c: char| c.is_ascii_digit() || c == '/'))
        .flat_map(|word| [word, " "])
        .collect()
}

/// RFC 3339, in UTC if it has no zone.
fn of_text(text: &str) -> Option<Time> {
    let time = DateTime::parse_from_rfc3339(text)
        .or_else(|_| DateTime::parse_from_rfc3339(&format!("{text}Z")));
    Some(Time::Absolute(time.ok()?.timestamp_micros()))
}

/// Such a text, or a number whose size gives its unit.
fn stamp(raw: &RawValue) -> Option<Time> {
    let number = match serde_json::from_str(raw.get()).ok()? {
        Value::String(text) => match of_text(&text) {
            None => text.parse().ok()?,
            time => return time,
        },
        value => value.as_f64()?,
    };
    let micros = match number {
        0.0..1e9 => return Some(Time::Relative(number)),
        ..1e11 => number * 1e6,
        ..1e14 => number * 1e3,
        ..1e17 => number,
        _ => number / 1e3,
    };
    (0.0..1e18).contains(&micros).then_some(Time::Absolute(micros.round() as i64))
}
