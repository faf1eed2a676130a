//! A thread's history as far as it has been played, for a read or a resume that was not recorded.

use serde_json::{Value, json};

use super::script::{Act, Cue, Notice};

/// The turns of `thread` in `played`, oldest first.
pub(super) fn turns(played: &[Cue], thread: &str) -> Vec<Value> {
    let mut turns: Vec<Value> = Vec::new();
    for cue in played {
        let bytes = match &cue.act {
            Act::Notify { kind: Notice::Delta, .. } => continue,
            Act::Notify { bytes, .. } | Act::Respond { bytes, .. } => bytes,
            Act::Fault(super::Fault::Exit { .. }) => {
                let open = turns.iter_mut().filter(|turn| turn["status"] == "inProgress");
                open.for_each(|turn| turn["status"] = "interrupted".into());
                continue;
            }
            _ => continue,
        };
        let frame: Value = serde_json::from_slice(bytes).unwrap_or_default();
        let (params, snapshot) = (&frame["params"], &frame["result"]["thread"]);
        if let Some(earlier) = snapshot["turns"].as_array().filter(|_| snapshot["id"] == thread) {
            turns = if earlier.is_empty() { turns } else { earlier.clone() };
        }
        if params["threadId"] != thread {
            continue;
        }
        let id = params.get("turnId").unwrap_or(&params["turn"]["id"]);
        let known = turns.iter().rposition(|turn| turn["id"] == *id && turn.is_object());
        match (frame["method"].as_str(), known) {
            (Some("turn/started" | "turn/completed"), _) if params["turn"].is_object() => {
                let mut turn = params["turn"].clone();
                turn["items"] = known.map_or(json!([]), |at| turns[at]["items"].take());
                turn["itemsView"] = "full".into();
                match known {
                    Some(at) => turns[at] = turn,
                    None => turns.push(turn),
                }
            }
            (Some("item/completed"), Some(at)) => {
                let items = turns[at]["items"].as_array_mut();
                items.into_iter().for_each(|items| items.push(params["item"].clone()));
            }
            _ => {}
        }
    }
    turns
}

/// The result of `method`, given the result that opened the thread's track.
pub(super) fn result(
    method: &str,
    params: &Value,
    mut opening: Value,
    mut turns: Vec<Value>,
) -> Value {
    let page =
        |data: Vec<Value>| json!({ "data": data, "nextCursor": null, "backwardsCursor": null });
    let newest_first = |turns: &mut Vec<Value>, asked: &Value| {
        if asked["sortDirection"] != "asc" {
            turns.reverse();
        }
    };
    match method {
        "thread/turns/list" => {
            newest_first(&mut turns, params);
            page(turns)
        }
        "thread/items/list" => {
            turns.retain(|turn| params["turnId"].is_null() || turn["id"] == params["turnId"]);
            let entries = turns.iter().flat_map(|turn| {
                let items = turn["items"].as_array().into_iter().flatten();
                items.map(|item| json!({ "turnId": turn["id"], "item": item }))
            });
            let mut entries: Vec<_> = entries.collect();
            if params["sortDirection"] == "desc" {
                entries.reverse();
            }
            page(entries)
        }
        _ => {
            if params["initialTurnsPage"].is_object() {
                let mut first = turns.clone();
                newest_first(&mut first, &params["initialTurnsPage"]);
                opening["initialTurnsPage"] = page(first);
            }
            let thread = &mut opening["thread"];
            if thread["id"] != params["threadId"] {
                thread["parentThreadId"] =
                    std::mem::replace(&mut thread["id"], params["threadId"].clone());
            }
            thread["status"] = match turns.last().is_some_and(|turn| turn["status"] == "inProgress")
            {
                true => json!({ "type": "active", "activeFlags": [] }),
                false => json!({ "type": "idle" }),
            };
            let is_read = method == "thread/read";
            let is_wanted = if is_read {
                params["includeTurns"] == true
            } else {
                params["excludeTurns"] != true
            };
            thread["turns"] = json!(if is_wanted { turns } else { Vec::new() });
            if is_read { json!({ "thread": thread }) } else { opening }
        }
    }
}
