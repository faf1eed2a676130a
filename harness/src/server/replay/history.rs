//! A thread's history as far as it has been played, for a read or a resume that was not recorded.

use codex_projection::{Body, Frame, MessageRow, Phase, Record, Reducer, Session, Side, Status};
use serde_json::{Value, json};

use super::cursor::TrackCursor;
use super::list::cut_page;
use super::plan::{Action, Fault, NotificationKind, Step};
use crate::case::Need;
use crate::codex::version;
use crate::protocol::Method;

/// What the reference reducer makes of `played`: the session that `thread` is part of.
fn session(played: &[Step], thread: &str) -> Option<Session> {
    let (mut reducer, mut conn) = (Reducer::new(), 1);
    let mut apply = |conn, body| _ = reducer.apply(&Record { t: 0, proc: conn, conn, body });
    for step in played {
        match &step.action {
            Action::Respond { request: call, bytes, .. } => {
                let (id, call) = (
                    serde_json::from_slice::<Value>(bytes).ok()?["id"].take(),
                    played[*call].expected()?,
                );
                let request =
                    json!({ "id": id, "method": call.method.name(), "params": call.params });
                apply(conn, Body::frame(Side::Client, request.to_string()));
                apply(conn, Body::frame(Side::Server, &**bytes));
            }
            Action::Notify { bytes, kind } if *kind != NotificationKind::Delta => {
                apply(conn, Body::frame(Side::Server, &**bytes))
            }
            Action::Fault(Fault::Exit(_)) | Action::ServerExited => {
                apply(conn, Body::Exit { code: None, signal: None });
                conn += 1;
            }
            _ => {}
        }
    }
    reducer.changes(thread, Default::default())
}

pub(super) fn running_turn(played: &[Step], thread: &str) -> Option<String> {
    let mut turns = session(played, thread)?.turns.into_iter();
    turns
        .rfind(|turn| *turn.thread == *thread && !turn.phase.is_terminal())
        .map(|turn| turn.id.to_string())
}

/// The turns of `thread` as codex sends them, oldest first.
fn turns(session: &Session, thread: &str) -> Vec<Value> {
    let turns = session.turns.iter().filter(|turn| *turn.thread == *thread && !turn.rolled_back);
    let turns = turns.map(|turn| {
        let rows = session.messages.iter().filter(|row| row.thread == turn.thread && row.turn.as_ref() == Some(&turn.id));
        let saved = rows.filter(|row| matches!(row.status, Status::Completed | Status::Failed | Status::Declined));
        let status = match turn.phase {
            Phase::Completed => "completed",
            Phase::Failed => "failed",
            Phase::Canceled => "interrupted",
            _ => "inProgress",
        };
        let (items, error) = (Value::from_iter(saved.map(item)), turn.error.as_ref().map(|text| json!({ "message": text })));
        json!({ "id": turn.id, "items": items, "itemsView": "full", "status": status, "error": error })
    });
    turns.collect()
}

fn item(row: &MessageRow) -> Value {
    let id = row.item.as_ref().map_or_else(|| format!("item-{}", row.order), ToString::to_string);
    let mut item = json!(row.detail);
    (item["type"], item["id"]) = (json!(row.kind), json!(id));
    match &*row.kind {
        "agentMessage" | "plan" => item["text"] = json!(row.text),
        "commandExecution" => item["aggregatedOutput"] = json!(row.text),
        _ => {}
    }
    item
}

/// The turns that real codex gave in a resume, if nothing has happened to them since.
fn snapshot(played: &[Step], thread: &str) -> Option<Vec<Value>> {
    for step in played.iter().rev() {
        match &step.action {
            Action::Respond { request: call, bytes, is_refusal: false, .. } => {
                let call =
                    played[*call].expected().filter(|call| call.method == Method::ThreadResume)?;
                if call.params["threadId"] == thread && call.params["excludeTurns"] != true {
                    let mut response: Value = serde_json::from_slice(bytes).ok()?;
                    return serde_json::from_value(
                        response.pointer_mut("/result/thread/turns")?.take(),
                    )
                    .ok();
                }
            }
            Action::Notify { bytes, kind: NotificationKind::Other } => {
                (Method::of(Frame::parse(bytes).ok()?.method()?) != Method::ItemCompleted)
                    .then_some(())?
            }
            Action::Notify {
                kind: NotificationKind::TurnStarted | NotificationKind::TurnCompleted,
                ..
            }
            | Action::Fault(Fault::Exit(_))
            | Action::ServerExited => return None,
            _ => {}
        }
    }
    None
}

/// History as a codex that renumbers has it: `item-N` for the ids of messages, no empty ones, and no commands in a turn that is over.
/// A resume counts from 1 again in the turn that is running.
fn renumbered(mut turns: Vec<Value>, method: Method) -> Vec<Value> {
    const COUNTED: [&str; 4] = ["userMessage", "agentMessage", "reasoning", "contextCompaction"];
    let mut numbers = 1..;
    for turn in &mut turns {
        let is_over = turn["status"] != "inProgress";
        numbers = if is_over || method != Method::ThreadResume { numbers } else { 1.. };
        let Some(items) = turn["items"].as_array_mut() else { continue };
        items.retain(|item| item["text"] != "" && (!is_over || item["type"] != "commandExecution"));
        let counted =
            items.iter_mut().filter(|item| COUNTED.iter().any(|kind| item["type"] == *kind));
        for (item, number) in counted.zip(&mut numbers) {
            item["id"] = format!("item-{number}").into();
        }
    }
    turns
}

/// Unless a page is asked for in full, each turn has only its first input and its last message.
fn abridged(mut turns: Vec<Value>, asked: &Value) -> Vec<Value> {
    let view = asked["itemsView"].as_str().unwrap_or("summary");
    for turn in turns.iter_mut().filter(|_| view != "full") {
        let items = || turn["items"].as_array().into_iter().flatten().filter(|_| view == "summary");
        let ends = [
            items().find(|item| item["type"] == "userMessage"),
            items().rfind(|item| item["type"] == "agentMessage"),
        ];
        (turn["items"], turn["itemsView"]) =
            (ends.into_iter().flatten().cloned().collect(), view.into());
    }
    turns
}

/// A thread with all its turns so far, as the client knows it. `id` is the recorded one.
pub(super) fn read_thread(cursor: &TrackCursor, id: &Value, opening: Value) -> Value {
    let params = json!({ "threadId": id, "includeTurns": true });
    let read = result(Method::ThreadRead, &params, opening, cursor.played());
    cursor.echo.applied(read)["thread"].take()
}

/// The result of a read or a resume, given the result that opened the thread's track.
pub(super) fn result(method: Method, params: &Value, mut opening: Value, played: &[Step]) -> Value {
    let id = params["threadId"].as_str().unwrap_or_default();
    let session = session(played, id);
    let mut turns = snapshot(played, id).unwrap_or_else(|| {
        let turns = session.as_ref().map(|session| turns(session, id)).unwrap_or_default();
        let codex = opening["thread"]["cliVersion"].as_str().unwrap_or_default();
        let codex = codex.parse().unwrap_or_else(|_| version::nearest(None));
        let renumbers = Need::Behaviour("renumbers-history".into()).is_met(&codex);
        if renumbers { renumbered(turns, method) } else { turns }
    });
    let page = |mut data: Vec<Value>, asked: &Value, usual: &str| {
        if asked["sortDirection"].as_str().unwrap_or(usual) == "desc" {
            data.reverse();
        }
        json!({ "data": data, "nextCursor": null, "backwardsCursor": null })
    };
    if method == Method::TurnsList {
        return page(abridged(turns, params), params, "desc");
    } else if method == Method::ItemsList {
        turns.retain(|turn| params["turnId"].is_null() || turn["id"] == params["turnId"]);
        let entries = turns.iter().flat_map(|turn| {
            let items = turn["items"].as_array().into_iter().flatten();
            items.map(|item| json!({ "turnId": turn["id"], "item": item }))
        });
        return page(entries.collect(), params, "asc");
    } else if params["initialTurnsPage"].is_object() {
        opening["initialTurnsPage"] = page(
            abridged(turns.clone(), &params["initialTurnsPage"]),
            &params["initialTurnsPage"],
            "desc",
        );
        cut_page(Method::TurnsList, &mut opening["initialTurnsPage"], &params["initialTurnsPage"]);
    }
    let thread = &mut opening["thread"];
    let row = session.iter().flat_map(|session| &session.threads).find(|row| *row.id == *id);
    (thread["id"], thread["parentThreadId"]) =
        (json!(id), json!(row.and_then(|row| row.parent.as_ref())));
    thread["status"] = match turns.last().is_some_and(|turn| turn["status"] == "inProgress") {
        true => json!({ "type": "active", "activeFlags": [] }),
        false => json!({ "type": "idle" }),
    };
    let is_read = method == Method::ThreadRead;
    let is_wanted =
        if is_read { params["includeTurns"] == true } else { params["excludeTurns"] != true };
    thread["turns"] = json!(if is_wanted { turns } else { Vec::new() });
    if is_read { json!({ "thread": thread }) } else { opening }
}

/// The first client's live frames must give what real codex gave to each read after them.
#[test]
fn history_is_as_real_codex_has_it() {
    use crate::protocol::{Role, exchanges};
    let gist = |result: &Value| {
        let turns = result["thread"]["turns"].as_array().or(result["data"].as_array()).unwrap();
        let item = |item: &Value| json!([item["type"], item["id"], item["text"]]);
        let items =
            |turn: &Value| Vec::from_iter(turn["items"].as_array().unwrap().iter().map(item));
        Vec::from_iter(
            turns.iter().map(|turn| (turn["id"].clone(), turn["itemsView"].clone(), items(turn))),
        )
    };
    let names = ["snapshot-renumbers-and-omits", "history-in-pages", "long-history", "steer"];
    for (codex, name) in
        version::having("plain-turn.jsonl").iter().flat_map(|codex| names.map(|name| (codex, name)))
    {
        let recording = crate::case::corpus::Corpus::Embedded.live(codex, name).unwrap().unwrap();
        let track = super::ReplayPlan::new(recording.clone(), &[], None).tracks[0].clone();
        let is_resume =
            |step: &Step| step.expected().is_some_and(|call| call.method == Method::ThreadResume);
        let live =
            &track.steps[..track.steps.iter().position(is_resume).unwrap_or(track.steps.len())];
        let reads = exchanges(&recording.records).filter(|paired| {
            paired.is_response_of(Side::Server) && paired.method().role() == Role::Read
        });
        let mut compared = 0;
        for paired in reads {
            let asked =
                recording.records[paired.request.as_ref().unwrap().at].json().unwrap()["params"]
                    .take();
            if asked["cursor"].is_null() {
                let mut ours = result(paired.method(), &asked, track.opening().unwrap(), live);
                cut_page(paired.method(), &mut ours, &asked);
                assert_eq!(
                    gist(&ours),
                    gist(&paired.record.json().unwrap()["result"]),
                    "{name} on {codex}"
                );
                compared += 1;
            }
        }
        assert!(compared > 0, "{name} has no read");
    }
}
