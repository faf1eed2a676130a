//! The pages of a thread's history, and the cursors that lead to them.
//!
//! As in codex, a cursor names a turn or an item. So it stays right while the thread grows, and
//! leads either way.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::protocol::Method;

/// Unless a client says otherwise.
const TURNS_A_PAGE: usize = 25;

/// Where a page begins.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Anchor {
    /// None if the client has named only an item.
    turn: Option<String>,
    item: Option<String>,
    is_included: bool,
}

impl Anchor {
    /// That of a cursor which this module has made, or which names an item in the open.
    pub fn of_request(params: &Value) -> Option<Self> {
        match &params["cursor"] {
            Value::String(text) => serde_json::from_str(text).ok(),
            cursor => Some(Self {
                turn: params["turnId"].as_str().map(Into::into),
                item: Some(cursor["itemId"].as_str()?.into()),
                is_included: false,
            }),
        }
    }

    /// That of a cursor which codex gave with `page`.
    pub fn in_page(page: &Value, cursor: &Value) -> Option<Self> {
        let entries = page["data"].as_array()?;
        if page["nextCursor"] == *cursor {
            Some(Self::at(entries.last()?, false))
        } else if page["backwardsCursor"] == *cursor {
            Some(Self::at(entries.first()?, true))
        } else {
            None
        }
    }

    /// Where the list of `method` ends.
    pub fn newest(method: Method, turns: &[Value]) -> Option<Self> {
        match method {
            Method::ItemsList => Some(Self::at(items(turns).last()?, true)),
            _ => Some(Self::at(turns.last()?, true)),
        }
    }

    /// `entry` is a turn, or an item beside the id of its turn.
    fn at(entry: &Value, is_included: bool) -> Self {
        let turn = turn_of(entry).map(Into::into);
        let item = entry["item"]["id"].as_str().map(Into::into);
        Self { turn, item, is_included }
    }

    fn cursor(self) -> String {
        json!(self).to_string()
    }

    /// The index of the page's first entry. None if the history lacks the anchor.
    fn start_in(&self, entries: &[Value]) -> Option<usize> {
        let is_in_turn =
            |entry: &Value| self.turn.is_none() || turn_of(entry) == self.turn.as_deref();
        let is_it = |entry: &Value| {
            is_in_turn(entry) && entry["item"]["id"].as_str() == self.item.as_deref()
        };
        if !self.is_included {
            return Some(entries.iter().rposition(is_it)? + 1);
        }
        // An item that never completed has left the history, and its turn has not.
        entries.iter().position(is_it).or_else(|| entries.iter().position(is_in_turn))
    }
}

/// The result of a request that lists turns or items. `turns` come oldest first. None if they lack
/// the anchor.
pub(super) fn cut(
    method: Method,
    turns: &[Value],
    params: &Value,
    anchor: Option<&Anchor>,
) -> Option<Value> {
    let (mut entries, usual_direction, usual_limit) = match method {
        Method::ItemsList => (items(turns), "asc", usize::MAX),
        _ => (turns_in_view(turns, params), "desc", TURNS_A_PAGE),
    };
    if params["sortDirection"].as_str().unwrap_or(usual_direction) == "desc" {
        entries.reverse();
    }
    if let Some(anchor) = anchor {
        entries.drain(..anchor.start_in(&entries)?);
    }
    if let (Method::ItemsList, Some(turn)) = (method, params["turnId"].as_str()) {
        entries.retain(|entry| entry["turnId"] == turn);
    }

    let limit = params["limit"].as_u64().map_or(usual_limit, |limit| limit.max(1) as usize);
    let mut next = None;
    if entries.len() > limit {
        entries.truncate(limit);
        next = entries.last().map(|last| Anchor::at(last, false).cursor());
    }
    let backwards = entries.first().map(|first| Anchor::at(first, true).cursor());
    Some(json!({ "data": entries, "nextCursor": next, "backwardsCursor": backwards }))
}

/// The members of a resume's result that hold a cursor, each with the method that takes it.
pub(super) const RESUME_CURSORS: [(&str, Method); 2] =
    [("turnsBackwardsCursor", Method::TurnsList), ("itemsBackwardsCursor", Method::ItemsList)];

/// Gives a result the cursors from which a client reads `turns` backwards.
pub(super) fn set_resume_cursors(result: &mut Value, turns: &[Value]) {
    for (member, method) in RESUME_CURSORS {
        result[member] = json!(Anchor::newest(method, turns).map(Anchor::cursor));
    }
}

fn turn_of(entry: &Value) -> Option<&str> {
    entry["turnId"].as_str().or(entry["id"].as_str())
}

fn items(turns: &[Value]) -> Vec<Value> {
    let mut entries = Vec::new();
    for turn in turns {
        let items = turn["items"].as_array().into_iter().flatten();
        entries.extend(items.map(|item| json!({ "turnId": turn["id"], "item": item })));
    }
    entries
}

fn turns_in_view(turns: &[Value], params: &Value) -> Vec<Value> {
    let view = params["itemsView"].as_str().unwrap_or("summary");
    let mut turns = turns.to_vec();
    if view != "full" {
        for turn in &mut turns {
            turn["items"] = if view == "summary" { summary(&turn["items"]) } else { json!([]) };
            turn["itemsView"] = view.into();
        }
    }
    turns
}

/// The first input and the last message.
fn summary(items: &Value) -> Value {
    let items = || items.as_array().into_iter().flatten();
    let input = items().find(|item| item["type"] == "userMessage");
    let reply = items().rfind(|item| item["type"] == "agentMessage");
    input.into_iter().chain(reply).cloned().collect()
}
