//! Real frames of one version of codex. A generated frame is one of them with other ids, texts and times.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use super::quirks::Quirks;
use crate::{Recording, Side, corpus};

/// Between them they have every kind of frame that a plan needs. The first of each kind is taken.
const SOURCE_SCENARIOS: [&str; 13] = [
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

/// A corpus that an earlier release of ours has added lacks these. Only a few words need them.
const LATER_SCENARIOS: [&str; 5] =
    ["settings-are-read", "archive-a-chat", "fork", "rollback", "review"];
const FOLDER_SCENARIO: &str = "permissions-for-a-folder";

pub(super) struct Templates {
    pub quirks: Quirks,
    pub version: String,
    /// By method, and then a space and the item's type. A response is under `=` and its request's method.
    frames: HashMap<String, Value>,
    /// The `permissions` of a request to write in one folder.
    pub folder_permissions: Option<Value>,
}

static KNOWN: Mutex<BTreeMap<String, &Templates>> = Mutex::new(BTreeMap::new());

impl Templates {
    /// None unless that version is built in, or has been read before.
    pub fn of(version: &str) -> Option<&'static Self> {
        Self::once(version, |name| corpus::file(version, name).map(Cow::from)).ok()
    }

    /// Reads a version's templates from the files of its corpus, unless they are known.
    pub fn once(
        version: &str,
        file: impl Fn(&str) -> Option<Cow<'static, [u8]>>,
    ) -> Result<&'static Self, String> {
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(version) {
            known.insert(version.into(), Box::leak(Self::read(version, file)?.into()));
        }
        Ok(known[version])
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        self.frames.get(key).cloned()
    }

    pub fn has(&self, key: &str) -> bool {
        self.frames.contains_key(key)
    }

    fn read(
        version: &str,
        file: impl Fn(&str) -> Option<Cow<'static, [u8]>>,
    ) -> Result<Self, String> {
        let lack = |name: &str| format!("a plan needs {name} in the corpus of codex {version}");
        let quirks = file(corpus::FACTS).and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let quirks = quirks.ok_or_else(|| {
            format!("{}; add that version again", lack("behaviours that are not"))
        })?;
        let recording = |scenario: &str| {
            let name = format!("{scenario}.jsonl");
            let parsed = file(&name).and_then(|bytes| Recording::parse(&bytes).ok());
            parsed.map(|(recording, _)| recording).ok_or_else(|| lack(&name))
        };
        let mut recordings =
            SOURCE_SCENARIOS.into_iter().map(recording).collect::<Result<Vec<_>, _>>()?;
        recordings.extend(LATER_SCENARIOS.into_iter().flat_map(recording));
        let folder_permissions = first_frames(recording(FOLDER_SCENARIO))
            .remove("item/permissions/requestApproval")
            .map(|mut request| request["params"]["permissions"].take());
        let frames = first_frames(recordings);
        Ok(Self { quirks, version: version.into(), frames, folder_permissions })
    }
}

/// The server's first frame of each kind.
fn first_frames(recordings: impl IntoIterator<Item = Recording>) -> HashMap<String, Value> {
    let mut frames = HashMap::new();
    let mut calls = HashMap::new();
    for record in recordings.into_iter().flat_map(|recording| recording.records) {
        let Some(((from, _), frame)) = record.frame().zip(record.json()) else { continue };
        let id = frame["id"].to_string();
        let kind = frame["params"]["item"]["type"].as_str();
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
    frames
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
