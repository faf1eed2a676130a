//! A thread's history as far as it has been played, for a read or a resume that was not recorded.
//!
//! The reducer says what has happened, and the library's `history` what codex keeps of that.

use std::collections::HashSet;

use codex_projection::history::{Item, Quirks, Read, Turn};
use codex_projection::{
    Body, Frame, MessageRow, Phase, Record, Reducer, Session, Side, Status, TurnId, TurnRow,
};
use serde_json::{Value, json};

use super::cursor::TrackCursor;
use super::page;
use super::plan::{Action, Fault, NotificationKind, Step};
use crate::case::Need;
use crate::codex::version;
use crate::protocol::Method;

/// The result of a read, a resume or a list's first page, given the result that opened the thread's track.
pub(super) fn result(method: Method, params: &Value, mut opening: Value, played: &[Step]) -> Value {
    let id = params["threadId"].as_str().unwrap_or_default();
    let past = Past::of(played, id);
    let turns = match recorded_turns(played, id) {
        Some(turns) => turns,
        None => past.turns(quirks_of(&opening["thread"]), method),
    };
    if is_paged(method) {
        return page::cut(method, &turns, params, None).unwrap_or_default();
    }
    let first_page = &params["initialTurnsPage"];
    if first_page.is_object() {
        opening["initialTurnsPage"] = json!(page::cut(Method::TurnsList, &turns, first_page, None));
    }
    if opening["thread"]["historyMode"] == "paginated" {
        page::set_resume_cursors(&mut opening, &turns);
    }

    let thread = &mut opening["thread"];
    thread["id"] = json!(id);
    thread["parentThreadId"] = json!(past.parent());
    thread["status"] = if turns.last().is_some_and(|turn| turn["status"] == "inProgress") {
        json!({ "type": "active", "activeFlags": [] })
    } else {
        json!({ "type": "idle" })
    };
    let is_read = method == Method::ThreadRead;
    let wants_turns =
        if is_read { params["includeTurns"] == true } else { params["excludeTurns"] != true };
    thread["turns"] = if wants_turns { turns.into() } else { json!([]) };
    if is_read { json!({ "thread": thread }) } else { opening }
}

pub(super) fn is_paged(method: Method) -> bool {
    matches!(method, Method::TurnsList | Method::ItemsList)
}

/// The turns of the thread `id`, oldest first, under their recorded ids.
pub(super) fn turns(id: &Value, opening: Value, played: &[Step]) -> Vec<Value> {
    let params = json!({ "threadId": id, "includeTurns": true });
    let mut read = result(Method::ThreadRead, &params, opening, played);
    serde_json::from_value(read["thread"]["turns"].take()).unwrap_or_default()
}

/// A thread with all its turns so far, as the client knows it. `id` is the recorded one.
pub(super) fn read_thread(cursor: &TrackCursor, id: &Value, opening: Value) -> Value {
    let params = json!({ "threadId": id, "includeTurns": true });
    let read = result(Method::ThreadRead, &params, opening, cursor.played());
    cursor.echo.applied(read)["thread"].take()
}

pub(super) fn running_turn(played: &[Step], thread: &str) -> Option<String> {
    let past = Past::of(played, thread);
    past.turn_rows().rfind(|turn| !turn.phase.is_terminal()).map(|turn| turn.id.to_string())
}

/// What the reference reducer makes of the steps that have been played, for one thread.
struct Past<'a> {
    thread: &'a str,
    /// None if they do not mention the thread.
    session: Option<Session>,
    /// The turns that were running when a server died.
    killed: HashSet<TurnId>,
}

impl<'a> Past<'a> {
    fn of(played: &[Step], thread: &'a str) -> Self {
        let mut reducer = Reducer::new();
        let mut killed = HashSet::new();
        let mut proc = 1;
        for step in played {
            let record = |body| Record { t: 0, proc, conn: proc, body };
            match &step.action {
                Action::Respond { request, bytes, .. } => {
                    let request = request_frame(&played[*request], bytes).unwrap_or_default();
                    reducer.apply(&record(Body::frame(Side::Client, request)));
                    reducer.apply(&record(Body::frame(Side::Server, &**bytes)));
                }
                Action::Notify { bytes, kind } if *kind != NotificationKind::Delta => {
                    reducer.apply(&record(Body::frame(Side::Server, &**bytes)));
                }
                Action::Fault(Fault::Exit(_)) | Action::ServerExited => {
                    let session = reducer.changes(thread, Default::default());
                    let turns = session.into_iter().flat_map(|session| session.turns);
                    killed
                        .extend(turns.filter(|turn| !turn.phase.is_terminal()).map(|turn| turn.id));
                    reducer.apply(&record(Body::Exit { code: None, signal: None }));
                    proc += 1;
                }
                _ => {}
            }
        }
        Self { thread, session: reducer.changes(thread, Default::default()), killed }
    }

    fn parent(&self) -> Option<&str> {
        let mut threads = self.session.as_ref()?.threads.iter();
        threads.find(|row| *row.id == *self.thread)?.parent.as_deref()
    }

    fn turn_rows(&self) -> impl DoubleEndedIterator<Item = &TurnRow> {
        let rows = self.session.iter().flat_map(|session| &session.turns);
        rows.filter(|turn| *turn.thread == *self.thread)
    }

    /// The turns as codex sends them, oldest first.
    fn turns(&self, quirks: Quirks, method: Method) -> Vec<Value> {
        let rows: Vec<_> = self.turn_rows().filter(|row| !row.rolled_back).collect();
        let happened: Vec<_> = rows.iter().map(|row| self.turn(row)).collect();
        let is_running = happened.last().is_some_and(|turn| turn.status.is_none());
        let read = Read { is_resume: method == Method::ThreadResume, is_running };
        let mut turns = Vec::new();
        for (row, turn) in rows.iter().zip(quirks.read_back(&happened, read)) {
            let status = turn.status.unwrap_or("inProgress");
            let error = match &row.error {
                Some(message) if status == "failed" => json!({ "message": message }),
                _ => Value::Null,
            };
            turns.push(json!({
                "id": row.id, "items": turn.items, "itemsView": "full", "status": status, "error": error,
            }));
        }
        turns
    }

    fn turn(&self, turn: &TurnRow) -> Turn<'static> {
        let rows = self.session.iter().flat_map(|session| &session.messages);
        let rows =
            rows.filter(|row| row.thread == turn.thread && row.turn.as_ref() == Some(&turn.id));
        let status = match turn.phase {
            Phase::Completed => Some("completed"),
            Phase::Failed => Some("failed"),
            Phase::Canceled => Some("interrupted"),
            _ => None,
        };
        Turn {
            status,
            was_killed: self.killed.contains(&turn.id),
            // A client may restart its server between any two turns, and the steps do not show that.
            is_of_this_server: status.is_none(),
            items: rows.map(item).collect(),
        }
    }
}

/// The request that the step `awaiting` waited for, under the id of its `response`.
fn request_frame(awaiting: &Step, response: &[u8]) -> Option<String> {
    let request = awaiting.expected()?;
    let id = serde_json::from_slice::<Value>(response).ok()?["id"].take();
    Some(json!({ "id": id, "method": request.method.name(), "params": request.params }).to_string())
}

fn item(row: &MessageRow) -> Item {
    let is_complete = matches!(row.status, Status::Completed | Status::Failed | Status::Declined);
    let mut json = json!(row.detail);
    json["type"] = json!(row.kind);
    json["id"] = match &row.item {
        Some(id) => json!(id),
        None => json!(format!("item-{}", row.order)),
    };
    match &*row.kind {
        "agentMessage" | "plan" => json["text"] = json!(row.text),
        "commandExecution" if is_complete => json["aggregatedOutput"] = json!(row.text),
        "commandExecution" => json["aggregatedOutput"] = Value::Null,
        _ => {}
    }
    Item { json, is_complete }
}

/// Those of the version that has made `thread`.
fn quirks_of(thread: &Value) -> Quirks {
    let codex = thread["cliVersion"].as_str().unwrap_or_default();
    let codex = codex.parse().unwrap_or_else(|_| version::nearest(None));
    Quirks::from_facts(|name| Need::Behaviour(name.into()).is_met(&codex))
}

/// The turns that real codex gave in a resume, if nothing has happened to them since.
fn recorded_turns(played: &[Step], thread: &str) -> Option<Vec<Value>> {
    for step in played.iter().rev() {
        if let Action::Respond { request, bytes, is_refusal: false, .. } = &step.action {
            let resume =
                played[*request].expected().filter(|one| one.method == Method::ThreadResume)?;
            if resume.params["threadId"] == thread && resume.params["excludeTurns"] != true {
                let mut response: Value = serde_json::from_slice(bytes).ok()?;
                let turns = response.pointer_mut("/result/thread/turns")?.take();
                return serde_json::from_value(turns).ok();
            }
        } else if may_change_history(&step.action) {
            return None;
        }
    }
    None
}

fn may_change_history(action: &Action) -> bool {
    match action {
        Action::Notify { bytes, kind: NotificationKind::Other } => {
            let Ok(frame) = Frame::parse(bytes) else { return true };
            frame.method().is_none_or(|name| Method::of(name) == Method::ItemCompleted)
        }
        Action::Notify { kind, .. } => {
            matches!(kind, NotificationKind::TurnStarted | NotificationKind::TurnCompleted)
        }
        Action::Fault(Fault::Exit(_)) | Action::ServerExited => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use codex_projection::Recording;

    use super::*;
    use crate::case::corpus::Corpus;
    use crate::protocol::{Role, exchanges};
    use crate::server::replay::ReplayPlan;

    /// The turns of a result, without their times and the details of their items.
    fn outline(result: &Value) -> Vec<Value> {
        let turns = result["thread"]["turns"].as_array().or(result["data"].as_array()).unwrap();
        let outline_turn = |turn: &Value| {
            let items = turn["items"].as_array().unwrap().iter();
            let items: Value =
                items.map(|one| json!([one["type"], one["id"], one["text"]])).collect();
            json!([turn["id"], turn["status"], turn["itemsView"], items])
        };
        turns.iter().map(outline_turn).collect()
    }

    /// Each built-in version's recording of each scenario, with a label.
    fn recordings(names: &[&str]) -> Vec<(String, Recording)> {
        let mut recordings = Vec::new();
        for codex in version::having("plain-turn.jsonl").iter() {
            for name in names {
                let recording = Corpus::Embedded.live(codex, name).unwrap().unwrap();
                recordings.push((format!("{name} on {codex}"), recording));
            }
        }
        recordings
    }

    /// The first client's live frames must give what real codex gave to each read after them.
    #[test]
    fn a_read_is_as_real_codex_has_it() {
        let names = ["snapshot-renumbers-and-omits", "history-in-pages", "long-history", "steer"];
        for (label, recording) in recordings(&names) {
            let track = ReplayPlan::new(recording.clone(), &[], None).tracks[0].clone();
            let resume = track.steps.iter().position(|step| step.expects(Method::ThreadResume));
            let live = &track.steps[..resume.unwrap_or(track.steps.len())];
            let mut compared = 0;
            for read in exchanges(&recording.records) {
                if !read.is_response_of(Side::Server) || read.method().role() != Role::Read {
                    continue;
                }
                let request = recording.records[read.request.as_ref().unwrap().at].json().unwrap();
                let params = &request["params"];
                if params["cursor"].is_null() {
                    let ours = result(read.method(), params, track.opening().unwrap(), live);
                    let real = &read.record.json().unwrap()["result"];
                    assert_eq!(outline(&ours), outline(real), "{label}");
                    compared += 1;
                }
            }
            assert!(compared > 0, "{label} has no read");
        }
    }

    /// Our result for the first resume of a recording, and codex's.
    fn first_resume(recording: Recording) -> Option<[Value; 2]> {
        let track = ReplayPlan::new(recording, &[], None).tracks.first()?.clone();
        track.steps.iter().find_map(|step| {
            let Action::Respond { request, bytes, .. } = &step.action else { return None };
            let resume = track.steps[*request].expected()?;
            if resume.method != Method::ThreadResume {
                return None;
            }
            let played = &track.steps[..*request];
            let ours = result(resume.method, &resume.params, track.opening()?, played);
            Some([ours, serde_json::from_slice::<Value>(bytes).ok()?["result"].take()])
        })
    }

    /// In these, nothing happens while the client is away.
    #[test]
    fn a_resume_is_as_real_codex_has_it() {
        let names = [
            "snapshot-misreports-failure",
            "declined-after-a-drop",
            "reconnect-mid-message",
            "reconnect-resent-approval",
            "server-killed-mid-message",
            "tool-items-in-history",
        ];
        for (label, recording) in recordings(&names) {
            let [ours, real] = first_resume(recording).unwrap();
            assert_eq!(outline(&ours), outline(&real), "{label}");
        }
    }
}
