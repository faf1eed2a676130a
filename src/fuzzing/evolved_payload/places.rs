//! Every value that the server sent in a real session, grouped by its place in the protocol.
//!
//! Most frames are of a few kinds. An input picks a place first, so that a rare one, such as an
//! error code or a type of item in a snapshot, is tried as often as any other.

use std::{collections::BTreeMap, sync::LazyLock};

use serde_json::Value;

use crate::{Side, fuzzing::real_sessions::SESSIONS};

/// For each place, its values: the index of a session, of a record, and of one of [`paths_in`].
pub static PLACES: LazyLock<Vec<Vec<[usize; 3]>>> = LazyLock::new(|| {
    let mut places: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (session, real) in SESSIONS.iter().enumerate() {
        for (index, record) in real.recording.records.iter().enumerate() {
            let from_server = matches!(record.frame(), Some((Side::Server, _)));
            let Some(frame) = record.json().filter(|_| from_server) else { continue };
            for (value, path) in paths_in(&frame).iter().enumerate() {
                places.entry(place(&frame, path)).or_default().push([session, index, value]);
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
    let (mut place, mut value) = (frame["method"].as_str().unwrap_or_default().to_owned(), frame);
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
