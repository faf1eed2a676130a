//! What surrounds a frame in a log: the tool's words for it, its time, and whose it is.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::value::RawValue;

use super::Place;
use super::envelope::Members;
use super::time::Time;
use crate::protocol::payload::ENVELOPE;

const LABELS: [&str; 7] = ["dir", "direction", "from", "type", "ch", "channel", "stream"];
const CONNECTION_KEYS: [&str; 6] =
    ["conn", "connId", "connection", "connectionId", "client", "pid"];

/// Of a longer prefix, only the end is read.
pub(super) const MAX_PREFIX_BYTES: usize = 400;

#[derive(Clone)]
pub(super) struct Context {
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
    pub connection: String,
    pub timestamp: Option<Time>,
    /// How many objects and strings it is in.
    pub depth: u8,
}

impl Context {
    pub fn of_source(source: usize) -> Self {
        Self {
            source,
            line: 0,
            lines: 0..=0,
            label: String::new(),
            run: String::new(),
            connection: String::new(),
            timestamp: None,
            depth: 0,
        }
    }

    pub fn place(&self) -> Place {
        Place { source: self.source, line: self.line }
    }

    /// That of what follows `prefix` on a line.
    pub fn after(&self, prefix: &str) -> Self {
        Self {
            label: self.label.clone() + &words(prefix),
            timestamp: self.stamp_or(Time::in_prefix(prefix)),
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
            connection: self.connection.clone()
                + &CONNECTION_KEYS.into_iter().filter_map(scalar).collect::<String>(),
            timestamp: Time::among(members).or(self.timestamp),
            depth: self.depth + 1,
            ..self.clone()
        }
    }

    /// The time of a prefix counts before that of its surroundings, unless it has no date.
    fn stamp_or(&self, own: Option<Time>) -> Option<Time> {
        match own {
            Some(Time::Absolute(_)) => own,
            _ => self.timestamp.or(own),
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
