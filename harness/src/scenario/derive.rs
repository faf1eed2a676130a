//! Transforms that turn a live recording into a session that codex cannot be made to produce.

use codex_projection::{Body, Record, Recording, Side, recording::rewrite::Kind};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Names, Pattern, shorthand::short};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Transform {
    EqualTimes,
    BackwardTimes,
    /// Leaves out the client's frames, as a log of codex's stdout does.
    ServerOnly,
    Insert {
        #[serde(deserialize_with = "short")]
        after: Pattern,
        /// Frames of the server. A string stands for those very bytes.
        #[serde(default)]
        server: Vec<Value>,
        #[serde(default)]
        stderr: Vec<String>,
    },
    Edit {
        #[serde(deserialize_with = "short")]
        at: Pattern,
        /// New values, by JSON pointer.
        set: Map<String, Value>,
    },
    Drop(#[serde(deserialize_with = "short")] Pattern),
    Move {
        #[serde(deserialize_with = "short")]
        frame: Pattern,
        #[serde(deserialize_with = "short")]
        after: Pattern,
    },
}

impl Transform {
    /// A transform that finds nothing to change is an error: its scenario would test nothing.
    pub fn apply(&self, recording: &mut Recording) -> Result<(), String> {
        let names = Names::in_recording(&recording.records);
        let records = &mut recording.records;
        match self {
            Self::EqualTimes => retime(recording, |_| 0),
            Self::BackwardTimes => retime(recording, |index| -(index as i64)),
            Self::ServerOnly => {
                records.retain(|record| !matches!(record.frame(), Some((Side::Client, _))))
            }
            Self::Insert { after, server, stderr } => {
                let at = select(after, records, &names)?[0];
                let frames = server.iter().map(|frame| {
                    Body::frame(Side::Server, frame_text(&names.expand(frame.clone())))
                });
                let lines =
                    stderr.iter().map(|line| Body::Stderr(line.clone().into_bytes().into()));
                let new: Vec<_> =
                    frames.chain(lines).map(|body| records[at].beside(body)).collect();
                records.splice(at + 1..at + 1, new);
            }
            Self::Edit { at, set } => {
                for index in select(at, records, &names)? {
                    for (pointer, value) in set {
                        let mut done = None;
                        records[index]
                            .edit(|frame| done = put(frame, pointer, names.expand(value.clone())));
                        done.ok_or_else(|| format!("{pointer} is nowhere in {at}"))?;
                    }
                }
            }
            Self::Drop(pattern) => {
                for index in select(pattern, records, &names)?.into_iter().rev() {
                    records.remove(index);
                }
            }
            Self::Move { frame, after } => {
                let record = records.remove(select(frame, records, &names)?[0]);
                let at = select(after, records, &names)?[0];
                records.insert(at + 1, Record { t: records[at].t, ..record });
            }
        }
        Ok(())
    }
}

/// A frame as a scenario writes it: JSON, or a string for those very bytes.
pub fn frame_text(frame: &Value) -> String {
    frame.as_str().map_or_else(|| frame.to_string(), str::to_owned)
}

/// Sets every time in each record to one fixed moment plus `offset_ms` of the record's index.
pub fn retime(recording: &mut Recording, offset_ms: impl Fn(usize) -> i64) {
    const MOMENT_MS: i64 = 1_800_000_000_000;
    recording.header.started_at_ms = Some(MOMENT_MS);
    for (index, record) in recording.records.iter_mut().enumerate() {
        let ms = MOMENT_MS + offset_ms(index);
        record.t = 0;
        record.rewrite(|token| match token.key() {
            _ if token.kind != Kind::Number => None,
            "durationMs" => Some("0".into()),
            key if key.ends_with("AtMs") => Some(ms.to_string()),
            key if key.ends_with("At") => Some((ms / 1000).to_string()),
            _ => None,
        });
    }
}

/// The matching frames, of which there is at least one.
fn select(pattern: &Pattern, records: &[Record<'_>], names: &Names) -> Result<Vec<usize>, String> {
    let mut found = pattern.find(records, names);
    if let Some(nth) = pattern.nth {
        found = found.get(nth.wrapping_sub(1)).copied().into_iter().collect();
    }
    if found.is_empty() {
        Err(format!("the recording has no such frame: {pattern}"))
    } else {
        Ok(found)
    }
}

fn put(frame: &mut Value, pointer: &str, value: Value) -> Option<()> {
    if let Some(slot) = frame.pointer_mut(pointer) {
        *slot = value;
        return Some(());
    }
    let (parent, key) = pointer.rsplit_once('/')?;
    match frame.pointer_mut(parent)? {
        Value::Object(members) => drop(members.insert(key.to_owned(), value)),
        Value::Array(elements) if key == "-" => elements.push(value),
        _ => return None,
    }
    Some(())
}
