//! Lists that were not recorded as they are asked for: their pages, and the client's own threads in them.

use serde_json::{Value, json};

use super::cursor::{Deck, Pending};
use super::history;
use super::player::Player;
use crate::protocol::Method;
use crate::protocol::payload::input_text;

/// Unless a client says otherwise.
const TURNS_A_PAGE: usize = 25;

/// Cuts the `data` of a result to the page that `asked` wants. None for a cursor that leads nowhere.
pub(super) fn cut_page(verb: Method, result: &mut Value, asked: &Value) -> Option<()> {
    let has_pages = result.get("nextCursor").is_some();
    let Some(data) = result.get_mut("data").and_then(Value::as_array_mut).filter(|_| has_pages)
    else {
        return Some(());
    };
    let start = asked["cursor"]
        .as_str()
        .map_or(Some(0), |cursor| cursor.parse().ok())
        .filter(|start| *start <= data.len())?;
    let usual = if verb == Method::TurnsList { TURNS_A_PAGE } else { usize::MAX };
    let limit = asked["limit"].as_u64().map_or(usual, |limit| limit.max(1) as usize);
    let next = start.checked_add(limit).filter(|end| *end < data.len());
    *data = data.drain(start..).take(limit).collect();
    result["nextCursor"] = json!(next.map(|next| next.to_string()));
    Some(())
}

impl Player {
    /// Puts the client's own threads first in a list of threads, the newest first.
    pub(super) fn add_threads(&self, request: &Pending, result: &mut Value) {
        let recalled: Vec<_> = (0..self.decks.len())
            .map(|at| self.recall(at).filter(|_| !self.decks[at].is_open))
            .collect();
        let decks = self
            .decks
            .iter()
            .zip(&recalled)
            .map(|(own, recalled)| recalled.as_ref().map_or(own, |(deck, _)| deck));
        let own: Vec<_> = match request.verb {
            Method::LoadedList => decks
                .filter(|deck| deck.is_open && !deck.is_archived && !deck.is_deleted)
                .map(|deck| json!(deck.root()))
                .collect(),
            Method::ThreadList => {
                decks.rev().flat_map(|deck| listed(deck, &request.params)).collect()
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
fn listed(deck: &Deck, asked: &Value) -> Vec<Value> {
    let was_there =
        deck.calls_from(0).next().is_some_and(|(_, call)| call.verb == Method::ThreadResume);
    let is_saved =
        (deck.cursor > 0 && !deck.is_fresh || was_there) && !deck.is_ephemeral && !deck.is_deleted;
    let opening = deck
        .track
        .opening()
        .filter(|_| is_saved && deck.is_archived == (asked["archived"] == true));
    let threads = opening
        .into_iter()
        .flat_map(|opening| deck.track.threads.iter().map(move |id| (opening.clone(), id)));
    let threads = threads.filter_map(|(opening, id)| {
        let read = history::result(
            Method::ThreadRead,
            &json!({ "threadId": id, "includeTurns": true }),
            opening,
            deck.played(),
        );
        let mut thread = deck.echo.applied(read)["thread"].take();
        thread["preview"] = input_text(&thread["turns"][0]["items"][0]["content"]).into();
        thread["turns"] = json!([]);
        let has_term = asked["searchTerm"]
            .as_str()
            .is_none_or(|term| thread["preview"].as_str().is_some_and(|text| text.contains(term)));
        let is_played = *id == deck.track.threads[0] || !thread["parentThreadId"].is_null();
        (is_played && has_term && thread["parentThreadId"] == asked["parentThreadId"])
            .then_some(thread)
    });
    threads.collect()
}
