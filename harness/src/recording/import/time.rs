//! When a frame was logged. A time is known by its shape, whatever its member is called.

use std::ops::Range;
use std::sync::LazyLock;

use chrono::{DateTime, NaiveTime};
use regex::Regex;
use serde_json::{Value, value::RawValue};

use super::envelope::Members;
use crate::protocol::payload::ENVELOPE;

/// The usual names. Only these can hold a time since the tool began, which looks like any number.
const NAMES: [&str; 5] = ["ts", "timestamp", "@timestamp", "time", "t"];

/// Codex's own time, which it puts beside a notification's params.
const EMITTED: &str = "emittedAtMs";

/// From 2020 to 2100, in microseconds. Outside it, a number with an unusual name is no time.
const PLAUSIBLE: Range<i64> = 1_577_836_800_000_000..4_102_444_800_000_000;

/// A longer value is no time, and no small object around one.
const LONGEST: usize = 200;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Time {
    /// Microseconds since 1970.
    Absolute(i64),
    /// Since the tool began, in a unit that only the whole log can tell.
    Relative(f64),
}

impl Time {
    /// That of the words before a frame: a date, a Unix time, or else a time of day.
    pub fn in_prefix(prefix: &str) -> Option<Self> {
        static UNIX: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:^|[^[:word:].-])([0-9]{10}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?)(?-u:\b)")
                .expect("the pattern is valid")
        });
        let unix = || Self::of_number(UNIX.captures(prefix)?[1].parse().ok()?);
        Self::of_date(prefix)
            .or_else(|| unix().filter(Self::is_plausible))
            .or_else(|| Self::of_day(prefix))
    }

    /// That of a logger's object around a frame.
    pub fn among(members: &Members<'_>) -> Option<Self> {
        let named = || NAMES.iter().filter_map(|key| Self::of_value(members.get(key)?));
        named()
            .find(|time| matches!(time, Self::Absolute(_)))
            .or_else(|| Self::latest(members))
            .or_else(|| named().next())
            .or_else(|| Self::nested(members))
    }

    /// That which codex gave to a frame.
    pub fn emitted(frame: &[u8]) -> Option<Self> {
        memchr::memmem::find(frame, EMITTED.as_bytes())?;
        Self::of_value(Members::of(frame)?.get(EMITTED)?)
    }

    /// The time that a logger's member holds, going by its shape.
    pub fn of_member(key: &str, value: &RawValue) -> Option<Self> {
        let is_id = ["Id", "ID", "_id"].iter().any(|end| key.ends_with(end));
        if is_id || key == "run" || ENVELOPE.contains(&key) {
            return None;
        }
        Self::of_value(value).filter(Self::is_plausible)
    }

    /// An earlier one is when something began, such as the tool.
    fn latest(members: &Members<'_>) -> Option<Self> {
        let times = members.0.iter().filter_map(|(key, value)| Self::of_member(key, value));
        times.reduce(|one, other| if other > one { other } else { one })
    }

    /// As in `{"meta": {"at": …}, "frame": …}`.
    fn nested(members: &Members<'_>) -> Option<Self> {
        let small = members.0.iter().filter(|(key, value)| {
            let json = value.get();
            json.starts_with('{') && json.len() <= LONGEST && !ENVELOPE.contains(&&**key)
        });
        let mut objects = small.filter_map(|(_, value)| Members::of(value.get().as_bytes()));
        objects.find_map(|object| Self::latest(&object))
    }

    fn of_value(value: &RawValue) -> Option<Self> {
        let json = value.get();
        // A text with an object in it is a payload, and its dates are not the logger's.
        if json.len() > LONGEST || json.contains('{') {
            return None;
        }
        match serde_json::from_str(json).ok()? {
            Value::String(text) => match text.parse() {
                Ok(number) => Self::of_number(number),
                Err(_) => Self::of_text(&text),
            },
            other => Self::of_number(other.as_f64()?),
        }
    }

    fn of_text(text: &str) -> Option<Self> {
        if let Ok(time) = DateTime::parse_from_rfc2822(text) {
            return Some(Self::Absolute(time.timestamp_micros()));
        }
        if !text.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        Self::of_date(text).or_else(|| Self::of_day(text))
    }

    /// Its size gives its unit.
    fn of_number(number: f64) -> Option<Self> {
        let micros = match number {
            0.0..1e9 => return Some(Self::Relative(number)),
            ..1e11 => number * 1e6,
            ..1e14 => number * 1e3,
            ..1e17 => number,
            _ => number / 1e3,
        };
        if !(0.0..1e18).contains(&micros) {
            return None;
        }
        Some(Self::Absolute(micros.round() as i64))
    }

    /// The first date with a time in `text`, in UTC if it has no zone.
    fn of_date(text: &str) -> Option<Self> {
        static DATE: LazyLock<Regex> = LazyLock::new(|| {
            let local = r"([0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ][0-9:]{8}(?:[.,][0-9]+)?)";
            Regex::new(&format!(r"{local}(?: ?([+-][0-9]{{2}}):?([0-9]{{2}}))?"))
                .expect("the pattern is valid")
        });
        let date = DATE.captures(text)?;
        let local = date[1].replace('/', "-").replace(',', ".");
        let zone = match date.get(2) {
            Some(hours) => format!("{}:{}", hours.as_str(), &date[3]),
            None => "Z".into(),
        };
        let time = DateTime::parse_from_rfc3339(&(local + &zone)).ok()?;
        Some(Self::Absolute(time.timestamp_micros()))
    }

    /// The first time of day in `text`, as milliseconds since midnight.
    fn of_day(text: &str) -> Option<Self> {
        static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?").expect("the pattern is valid")
        });
        let time: NaiveTime = CLOCK.find(text)?.as_str().replace(',', ".").parse().ok()?;
        Some(Self::Relative((time - NaiveTime::MIN).num_milliseconds() as f64))
    }

    fn is_plausible(&self) -> bool {
        matches!(self, Self::Absolute(micros) if PLAUSIBLE.contains(micros))
    }
}
