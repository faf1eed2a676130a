//! Lists that were not recorded as they are asked for: their pages, and the client's own threads in them.

use serde_json::{Value, json};

use super::cursor::{ClientRequest, TrackCursor};
use super::history;
use super::player::Player;
use crate::protocol::Method;
use crate::protocol::payload::input_text;

/// Unless a client says otherwise.
const TURNS_A_PAGE: usize = 25;

/// Cuts the `data` of a result to the page that `asked` wants. None for a cursor that leads nowhere.
pub(super) fn cut_page(method: Method, result: &mut Value, asked: &Value) -> Option<()> {
    let has_pages = result.get("nextCursor").is_some();
    let Some(data) = result.get_mut("data").and_then(Value::as_array_mut).filter(|_| has_pages)
    else {
        return Some(());
    };
    let start = asked["cursor"]
        .as_str()
        .map_or(Some(0), |cursor| cursor.parse().ok())
        .filter(|start| *start <= data.len())?;
    let usual = if method == Method::TurnsList { TURNS_A_PAGE } else { usize::MAX };
    let limit = asked["limit"].as_u64().map_or(usual, |limit| limit.max(1) as usize);
    let next = start.checked_add(limit).filter(|end| *end < data.len());
    *data = data.drain(start..).take(limit).collect();
    result["nextCursor"] = json!(next.map(|next| next.to_string()));
    Some(())
}

impl Player {
    /// Puts the client's own threads first in a list of threads, the newest first.
    pub(super) fn add_threads(&self, request: &ClientRequest, result: &mut Value) {
        let recalled: Vec<_> = (0..self.cursors.len())
            .map(|at| self.recall(at).filter(|_| !self.cursors[at].is_open))
            .collect();
        let cursors = self
            .cursors
            .iter()
            .zip(&recalled)
            .map(|(own, recalled)| recalled.as_ref().map_or(own, |(cursor, _)| cursor));
        let own: Vec<_> = match request.method {
            Method::LoadedList => cursors
                .filter(|cursor| cursor.is_open && !cursor.is_archived && !cursor.is_deleted)
                .map(|cursor| json!(cursor.root()))
                .collect(),
            Method::ThreadList => {
                cursors.rev().flat_map(|cursor| listed(cursor, &request.params)).collect()
            }
            _ => return,
        };
        if let Some(data) = result["data"].as_array_mut() {
            data.retain(|other| {
                own.iter()
                    .all(|one| one.get("id").unwrap_or(one) != other.get("id").unwrap_or(other))
            });
            data.splice(..0, own);
        }
    }
}

/// The root, if it has been saved and fits the filters. Its children, if those are asked for.
fn listed(cursor: &TrackCursor, asked: &Value) -> Vec<Value> {
    let was_there =
        cursor.calls_from(0).next().is_some_and(|(_, call)| call.method == Method::ThreadResume);
    let is_saved = (cursor.position > 0 && !cursor.is_fresh || was_there)
        && !cursor.is_ephemeral
        && !cursor.is_deleted;
    let opening = cursor
        .track
        .opening()
        .filter(|_| is_saved && cursor.is_archived == (asked["archived"] == true));
    let threads = opening
        .into_iter()
        .flat_map(|opening| cursor.track.threads.iter().map(move |id| (opening.clone(), id)));
    let threads = threads.filter_map(|(opening, id)| {
        let read = history::result(
            Method::ThreadRead,
            &json!({ "threadId": id, "includeTurns": true }),
            opening,
            cursor.played(),
        );
        let mut thread = cursor.echo.applied(read)["thread"].take();
        thread["preview"] = input_text(&thread["turns"][0]["items"][0]["content"]).into();
        thread["turns"] = json!([]);
        let has_term = asked["searchTerm"]
            .as_str()
            .is_none_or(|term| thread["preview"].as_str().is_some_and(|text| text.contains(term)));
        let is_played = *id == cursor.track.threads[0] || !thread["parentThreadId"].is_null();
        (is_played && has_term && thread["parentThreadId"] == asked["parentThreadId"])
            .then_some(thread)
    });
    threads.collect()
}
