//! Real frames of one version of codex. A generated frame is one of them with other ids, texts and times.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use serde_json::Value;

use crate::{Recording, Side, corpus};

/// Between them they have every kind of frame that a plan needs. The first of each kind is taken.
const WITNESSES: [&str; 13] = [
    "command-accepted",
    "file-accepted",
    "permissions-granted",
    "user-input-answered",
    "reasoning-parts",
    "plan-only",
    "compaction-manual",
    "child-v2",
    "retry-then-success",
    "steer",
    "interrupt-mid-message",
    "reconnect-child-approval",
    "command-outlives-turn",
];

pub(super) struct Stencils {
    pub version: &'static str,
    /// By method, and then a space and the item's type. A response is under `=` and its request's method.
    frames: HashMap<String, Value>,
}

impl Stencils {
    /// None unless that version is built in.
    pub fn of(version: &str) -> Option<&'static Self> {
        static ALL: LazyLock<HashMap<&str, OnceLock<Stencils>>> = LazyLock::new(|| {
            corpus::versions().map(|version| (version, OnceLock::new())).collect()
        });
        let (version, stencils) = ALL.get_key_value(version)?;
        Some(stencils.get_or_init(|| Self::read(version)))
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        self.frames.get(key).cloned()
    }

    fn read(version: &'static str) -> Self {
        let (mut frames, mut calls) = (HashMap::new(), HashMap::new());
        let files =
            WITNESSES.iter().filter_map(|name| corpus::file(version, &format!("{name}.jsonl")));
        let recordings =
            files.map(|file| Recording::parse(file).expect("the corpus can be read").0);
        for record in recordings.flat_map(|recording| recording.records) {
            let Some(((from, _), frame)) = record.frame().zip(record.json()) else { continue };
            let (id, kind) = (frame["id"].to_string(), frame["params"]["item"]["type"].as_str());
            let key = match (from, frame["method"].as_str(), kind) {
                (Side::Client, Some(method), _) => {
                    calls.insert(id, format!("={method}"));
                    None
                }
                (Side::Client, None, _) => None,
                (_, Some(method), Some(kind)) => Some(format!("{method} {kind}")),
                (_, Some(method), None) => Some(method.into()),
                (_, None, _) => calls.remove(&id),
            };
            if let Some(key) = key {
                frames.entry(key).or_insert(frame);
            }
        }
        Self { version, frames }
    }
}

/// Lays `new` over `frame`, member by member.
pub(super) fn overlay(frame: &mut Value, new: Value) {
    match (frame, new) {
        (Value::Object(members), Value::Object(new)) => {
            for (key, value) in new {
                overlay(members.entry(key).or_insert(Value::Null), value);
            }
        }
        (frame, new) => *frame = new,
    }
}

/// Sets each time that the frame has, but for those of history.
pub(super) fn stamp(frame: &mut Value, ms: i64) {
    for (key, value) in frame.as_object_mut().into_iter().flatten() {
        match value {
            Value::Number(_) if key.ends_with("AtMs") => *value = ms.into(),
            Value::Number(_) if key.ends_with("At") => *value = (ms / 1000).into(),
            _ => stamp(value, ms),
        }
    }
}
