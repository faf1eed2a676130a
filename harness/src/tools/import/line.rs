//! Finds the frame in one line of a log, with its time and what the tool called its direction.

use std::{borrow::Cow, collections::BTreeMap};

use chrono::DateTime;
use codex_projection::Frame;
use serde_json::{Value, value::RawValue};

pub(super) const RECORDING: &str = "a recording already, and needs no import";
pub(super) const NOT_JSON: &str = "it is not JSON";
const EXEC: &str = "the output of `codex exec --json`, and not traffic of `codex app-server`";
const ROLLOUT: &str = "a rollout file of codex, and not traffic of `codex app-server`";

/// The members in which wrappers keep a frame, as JSON or as a string.
const PAYLOADS: [&str; 7] = ["msg", "frame", "line", "raw", "message", "payload", "data"];
const LABELS: [&str; 7] = ["dir", "direction", "from", "type", "ch", "channel", "stream"];
const TIMES: [&str; 5] = ["ts", "timestamp", "time", "t", "emittedAtMs"];

#[derive(Default)]
pub(super) struct Logged {
    pub line: u64,
    pub bytes: Vec<u8>,
    /// Whether the bytes are a well-formed frame.
    pub is_frame: bool,
    pub is_stderr: bool,
    /// The tool's words for its direction. Empty for a bare frame.
    pub label: String,
    pub run: String,
    pub stamp: Option<Time>,
}

#[derive(Clone, Copy)]
pub(super) enum Time {
    /// Microseconds since 1970.
    Absolute(i64),
    /// Since the tool began, in a unit that only the whole log can tell.
    Relative(f64),
}

pub(super) enum Reading {
    Entry(Logged),
    /// It starts as a frame does, and is no JSON.
    Broken(Logged),
    /// A frame after some words, as in `<- {…}`.
    Prefixed(Logged),
    Noise(&'static str),
    /// It belongs in a file of this other kind.
    Foreign(&'static str),
}

pub(super) fn read(line: u64, text: &[u8]) -> Reading {
    let bare = || Logged { line, bytes: text.into(), ..Logged::default() };
    let members = match serde_json::from_slice::<BTreeMap<Cow<'_, str>, &RawValue>>(text) {
        Ok(members) => members,
        Err(_)
            if text.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii().starts_with(b"\"")) =>
        {
            return Reading::Broken(bare());
        }
        Err(_) => return prefixed(line, text).map_or(Reading::Noise(NOT_JSON), Reading::Prefixed),
    };
    let has = |key: &str| members.contains_key(key);
    let string = |key: &str| serde_json::from_str::<String>(members.get(key)?.get()).ok();
    let stamp = TIMES.iter().find_map(|key| stamp(members.get(*key)?));
    let label = LABELS.into_iter().filter_map(string).collect::<Vec<_>>().join(" ").to_lowercase();
    let content = |key: &str, raw: &RawValue| {
        string(key).map_or(raw.get().into(), |text| {
            text.trim_end_matches(['\r', '\n']).as_bytes().to_vec()
        })
    };
    let payloads: Vec<_> =
        PAYLOADS.iter().filter_map(|key| Some((*key, *members.get(*key)?))).collect();
    let holds_frame = |(key, raw): &&(&str, &RawValue)| {
        payloads.len() > 1 && Frame::parse(&content(key, raw)).is_ok()
    };
    let payload = payloads.iter().find(holds_frame).or(payloads.first()).copied();

    // A structured log's own lines can have a `method` or an `id` too.
    let is_envelope = ["params", "result", "jsonrpc"].into_iter().any(has)
        || (!has("level") && ["id", "method"].into_iter().any(has));
    match (payload, string("type").as_deref()) {
        _ if string("format").is_some_and(|format| format == "codex-conform") => {
            Reading::Foreign(RECORDING)
        }
        (
            Some(("payload", _)),
            Some("session_meta" | "response_item" | "event_msg" | "turn_context" | "compacted"),
        ) => Reading::Foreign(ROLLOUT),
        (None, Some(kind))
            if ["thread.", "turn.", "item."].iter().any(|start| kind.starts_with(start)) =>
        {
            Reading::Foreign(EXEC)
        }
        // What `codex exec --json` printed before it had such types.
        (Some(("msg", event)), None)
            if has("id") && label.is_empty() && Frame::parse(event.get().as_bytes()).is_err() =>
        {
            Reading::Foreign(EXEC)
        }
        (None, _) if is_envelope => {
            Reading::Entry(Logged { is_frame: Frame::parse(text).is_ok(), stamp, ..bare() })
        }
        (None, _) => Reading::Noise("it holds no frame"),
        (Some((key, raw)), _) => {
            let bytes = content(key, raw);
            let is_frame = Frame::parse(&bytes).is_ok();
            let is_stderr = label.split(' ').any(|word| matches!(word, "stderr" | "err"));
            match (is_frame, label.is_empty()) {
                (false, true) if is_envelope && Frame::parse(text).is_ok() => {
                    Reading::Entry(Logged { is_frame: true, stamp, ..bare() })
                }
                (false, true) => Reading::Noise("it holds no frame"),
                _ => {
                    let run =
                        members.get("run").map(|run| run.get().to_owned()).unwrap_or_default();
                    Reading::Entry(Logged {
                        line,
                        bytes,
                        is_frame: is_frame && !is_stderr,
                        is_stderr,
                        label,
                        run,
                        stamp,
                    })
                }
            }
        }
    }
}

fn prefixed(line: u64, text: &[u8]) -> Option<Logged> {
    let (prefix, bytes) = text.split_at(memchr::memchr(b'{', text)?);
    let mut label = String::from_utf8_lossy(prefix).into_owned();
    label.retain(|c| !c.is_ascii_digit());
    Frame::parse(bytes).ok().map(|_| Logged {
        line,
        bytes: bytes.into(),
        is_frame: true,
        label,
        ..Logged::default()
    })
}

/// RFC 3339, in UTC if it has no zone, or a number whose size gives its unit.
fn stamp(raw: &RawValue) -> Option<Time> {
    let number = match serde_json::from_str(raw.get()).ok()? {
        Value::String(text) => {
            match DateTime::parse_from_rfc3339(&text)
                .or_else(|_| DateTime::parse_from_rfc3339(&format!("{text}Z")))
            {
                Ok(time) => return Some(Time::Absolute(time.timestamp_micros())),
                Err(_) => text.parse().ok()?,
            }
        }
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
