//! Lists that were not recorded as they are asked for: their pages, and the client's own threads in them.

use serde_json::{Value, json};

use super::cursor::{ClientRequest, TrackCursor};
use super::history;
use super::tracks::Tracks;
use crate::protocol::Method;
use crate::protocol::payload::{input_text, walk};

/// Cuts the `data` of a result to the page that `params` want. None for a page cursor that leads nowhere.
pub(super) fn cut_page(result: &mut Value, params: &Value) -> Option<()> {
    if result.get("nextCursor").is_none() {
        return Some(());
    }
    let Some(Value::Array(data)) = result.get_mut("data") else { return Some(()) };
    let start = match params["cursor"].as_str() {
        Some(cursor) => cursor.parse().ok().filter(|start| *start <= data.len())?,
        None => 0,
    };
    let limit = params["limit"].as_u64().map_or(usize::MAX, |limit| limit.max(1) as usize);
    let next = start.checked_add(limit).filter(|end| *end < data.len());
    *data = data.drain(start..).take(limit).collect();
    result["nextCursor"] = json!(next.map(|next| next.to_string()));
    // It was for another page than this, and would lead nowhere.
    if let Some(backwards) = result.get_mut("backwardsCursor") {
        *backwards = Value::Null;
    }
    Some(())
}

/// Makes a result the last page of its list, with nothing on it.
pub(super) fn empty_page(result: &mut Value) {
    if let Some(Value::Array(data)) = result.get_mut("data") {
        data.clear();
        cut_page(result, &Value::Null);
    }
}

/// Puts the client's own threads first in a list of threads, the newest first.
pub(super) fn add_own_threads(tracks: &Tracks, request: &ClientRequest, result: &mut Value) {
    if !matches!(request.method, Method::LoadedList | Method::ThreadList) {
        return;
    }
    let Some(data) = result["data"].as_array_mut() else { return };
    let mut own = Vec::new();
    for (index, cursor) in tracks.cursors.iter().enumerate() {
        if request.method == Method::ThreadList {
            let earlier = tracks.earlier_cursor(index);
            own.splice(..0, saved_threads(earlier.as_ref().unwrap_or(cursor), &request.params));
        } else if cursor.is_loaded() && !cursor.stored.is_deleted {
            own.push(json!(cursor.root()));
        }
    }
    data.retain(|other| own.iter().all(|one| id_of(one) != id_of(other)));
    // A recorded list may be from before the client archived a thread.
    let archived = tracks.cursors.iter().filter(|cursor| cursor.stored.is_archived);
    data.retain(|other| archived.clone().all(|cursor| id_of(other) != cursor.root()));
    data.splice(..0, own);
}

/// Gives each thread in `result` the name that the client has set.
pub(super) fn add_names(tracks: &Tracks, result: &mut Value) {
    for cursor in tracks.cursors.iter().filter(|cursor| cursor.stored.name.is_some()) {
        walk(result, &mut |value| {
            if value["id"] == cursor.root() && value.get("preview").is_some() {
                value["name"] = json!(cursor.stored.name);
            }
        });
    }
}

/// One list has threads, and the other only their ids.
fn id_of(entry: &Value) -> &Value {
    entry.get("id").unwrap_or(entry)
}

/// The root, if it has been saved and fits the filters. Its children, if those are asked for.
fn saved_threads(cursor: &TrackCursor, params: &Value) -> Vec<Value> {
    if !is_saved(cursor) || cursor.stored.is_archived != (params["archived"] == true) {
        return Vec::new();
    }
    let Some(opening) = cursor.track.opening() else { return Vec::new() };
    let mut threads = Vec::new();
    for id in &cursor.track.threads {
        let mut thread = history::read_thread(cursor, &json!(id), opening.clone());
        let preview = input_text(&thread["turns"][0]["items"][0]["content"]);
        let has_term = params["searchTerm"].as_str().is_none_or(|term| preview.contains(term));
        thread["preview"] = preview.into();
        thread["turns"] = json!([]);
        let parent = &thread["parentThreadId"];
        // A child has no parent until its spawn has been played.
        let exists = id == cursor.track.root() || !parent.is_null();
        if exists && has_term && *parent == params["parentThreadId"] {
            threads.push(thread);
        }
    }
    threads
}

fn is_saved(cursor: &TrackCursor) -> bool {
    let first = cursor.unmet_from(0).next();
    let predates_recording = first.is_some_and(|(_, one)| one.method == Method::ThreadResume);
    let has_had_turn = cursor.position > 0 && !cursor.is_fresh;
    (has_had_turn || predates_recording) && !cursor.is_ephemeral && !cursor.stored.is_deleted
}
