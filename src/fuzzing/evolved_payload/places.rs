//! Every value that the server sent in a real session, grouped by its place in the protocol.
//!
//! Most frames are of a few kinds. An input picks a place first, so that a rare one, such as an
//! error code or a type of item in a snapshot, is tried as often as any other.

use std::{collections::BTreeMap, sync::LazyLock};

use serde_json::Value;

use crate::{Side, fuzzing::real_sessions::SESSIONS};

/// One value in a real session, by its indexes.
#[derive(Clone, Copy)]
pub struct Instance {
    pub session: usize,
    pub record: usize,
    /// Among [`paths_in`] that frame.
    pub path: usize,
}

/// For each place, its values.
pub static PLACES: LazyLock<Vec<Vec<Instance>>> = LazyLock::new(|| {
    let mut places: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (session, real) in SESSIONS.iter().enumerate() {
        for (index, record) in real.recording.records.iter().enumerate() {
            let Some((Side::Server, _)) = record.frame() else { continue };
            let Some(frame) = record.json() else { continue };
            for (value, path) in paths_in(&frame).iter().enumerate() {
                places.entry(place(&frame, path)).or_default().push(Instance {
                    session,
                    record: index,
                    path: value,
                });
            }
        }
    }
    places.into_values().collect()
});

/// The keys and indexes that lead to each value of a frame's payload.
pub fn paths_in(frame: &Value) -> Vec<Vec<String>> {
    let key = if frame.get("result").is_some() { "result" } else { "params" };
    let mut paths = Vec::new();
    if let Some(payload) = frame.get(key) {
        collect_paths(payload, &mut vec![key.into()], &mut paths);
    }
    paths
}

/// The method, the keys and the tags on the way to a value, and whether it is null.
fn place(frame: &Value, path: &[String]) -> String {
    let mut place = frame["method"].as_str().unwrap_or_default().to_owned();
    let mut value = frame;
    for key in path {
        place.extend([value["type"].as_str().unwrap_or_default(), "/"]);
        value = match key.parse::<usize>() {
            Ok(index) if value.is_array() => &value[index],
            _ => {
                place += key;
                &value[key]
            }
        };
    }
    place + if value.is_null() { " null" } else { "" }
}

fn collect_paths(value: &Value, path: &mut Vec<String>, paths: &mut Vec<Vec<String>>) {
    paths.push(path.clone());
    let members =
        value.as_object().into_iter().flatten().map(|(key, member)| (key.clone(), member));
    let elements = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, element)| (index.to_string(), element));
    for (key, inner) in members.chain(elements) {
        path.push(key);
        collect_paths(inner, path, paths);
        path.pop();
    }
}
