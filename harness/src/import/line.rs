//! Finds the frame in one line of a log, with its time and what the tool called its direction.

use std::{borrow::Cow, collections::BTreeMap};

use codex_projection::Frame;
use serde_json::{Value, value::RawValue};

pub(super) const RECORDING: &str = "a recording already, and needs no import";
const EXEC: &str = "the output of `codex exec --json`, and not traffic of `codex app-server`";
const ROLLOUT: &str = "a rollout file of codex, and not traffic of `codex app-server`";

/// The members in which wrappers keep a frame, as JSON or as a string.
const PAYLOADS: [&str; 7] = ["msg", "frame", "line", "raw", "message", "payload", "data"];
const LABELS: [&str; 7] = ["dir", "direction", "from", "type", "ch", "channel", "stream"];
const TIMES: [&str; 5] = ["ts", "timestamp", "time", "t", "emittedAtMs"];

#[derive(Default)]
pub(super) struct Entry {
    pub line: u64,
    pub bytes: Vec<u8>,
    /// Whether the bytes are a well-formed frame.
    pub is_frame: bool,
    pub is_stderr: bool,
    /// The tool's words for its direction. Empty for a bare frame.
    pub label: String,
    pub run: String,
    pub stamp: Option<Stamp>,
}

#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub micros: i64,
    /// Since 1970, and not since the tool began.
    pub is_absolute: bool,
}

pub(super) enum Reading {
    Entry(Entry),
    /// It starts as a frame does, and is no JSON.
    Broken(Entry),
    Noise(&'static str),
    /// It belongs in a file of this other kind.
    Foreign(&'static str),
}

pub(super) fn read(line: u64, text: &[u8]) -> Reading {
    let bare = || Entry { line, bytes: text.into(), ..Entry::default() };
    let members = match serde_json::from_slice::<BTreeMap<Cow<'_, str>, &RawValue>>(text) {
        Ok(members) => members,
        Err(_) if text.starts_with(b"{") => return Reading::Broken(bare()),
        Err(_) => return Reading::Noise("it is not JSON"),
    };
    let has = |key: &str| members.contains_key(key);
    let string = |key: &str| serde_json::from_str::<String>(members.get(key)?.get()).ok();
    let stamp = TIMES.iter().find_map(|key| stamp(members.get(*key)?));
    let label = LABELS.into_iter().filter_map(string).collect::<Vec<_>>().join(" ").to_lowercase();
    let payload = PAYLOADS.iter().find_map(|key| Some((*key, *members.get(*key)?)));

    let is_envelope = ["id", "method", "params", "result", "jsonrpc"].into_iter().any(has);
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
            Reading::Entry(Entry { is_frame: Frame::parse(text).is_ok(), stamp, ..bare() })
        }
        (None, _) => Reading::Noise("it holds no frame"),
        (Some((key, raw)), _) => {
            let bytes = string(key).map_or(raw.get().into(), |text| {
                text.trim_end_matches(['\r', '\n']).as_bytes().to_vec()
            });
            let is_frame = Frame::parse(&bytes).is_ok();
            let is_stderr = label.split(' ').any(|word| matches!(word, "stderr" | "err"));
            match (is_frame, label.is_empty()) {
                (false, true) if Frame::parse(text).is_ok() => {
                    Reading::Entry(Entry { is_frame: true, stamp, ..bare() })
                }
                (false, true) => Reading::Noise("it holds no frame"),
                _ => {
                    let run =
                        members.get("run").map(|run| run.get().to_owned()).unwrap_or_default();
                    Reading::Entry(Entry {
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

/// RFC 3339, or a number whose size gives its unit.
fn stamp(raw: &RawValue) -> Option<Stamp> {
    let number = match serde_json::from_str(raw.get()).ok()? {
        Value::String(text) => match chrono::DateTime::parse_from_rfc3339(&text) {
            Ok(time) => return Some(Stamp { micros: time.timestamp_micros(), is_absolute: true }),
            Err(_) => text.parse().ok()?,
        },
        value => value.as_f64()?,
    };
    let micros = match number {
        // Since the tool began: seconds if it has a fraction, and else milliseconds.
        ..1e9 if raw.get().contains('.') => number * 1e6,
        ..1e9 => number * 1e3,
        ..1e11 => number * 1e6,
        ..1e14 => number * 1e3,
        ..1e17 => number,
        _ => number / 1e3,
    };
    (0.0..1e18)
        .contains(&micros)
        .then_some(Stamp { micros: micros.round() as i64, is_absolute: number >= 1e9 })
}
