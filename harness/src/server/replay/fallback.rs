//! Answers a valid request that no recording has: as codex did in the survey, or else from the schema.

use codex_projection::surface::Direction;
use serde_json::{Value, json};

use super::cursor::ClientRequest;
use super::echo::Echo;
use super::history;
use super::plan::{Action, NotificationKind};
use super::player::Player;
use crate::codex::param_site;
use crate::codex::schema::Sampler;
use crate::codex::survey::RequestRules;
use crate::protocol::payload::{each_string, walk};
use crate::protocol::{Method, Role};

const NO_TURN: &str = "codex-conform: the recording has no turn for this";

impl Player {
    /// The frames to send, of which one is the response. None if that would take a model.
    pub(super) fn improvise(
        &mut self,
        request: &ClientRequest,
        home: Option<usize>,
    ) -> Option<Vec<Value>> {
        let mut params = request.params.clone();
        home.iter().for_each(|at| self.cursors[*at].echo.unname(&mut params));
        let thread = params["threadId"].as_str().unwrap_or_default();
        let running = home
            .filter(|_| request.method.drives())
            .and_then(|at| history::running_turn(self.cursors[at].played(), thread));
        match (request.method, home.zip(running)) {
            (Method::TurnInterrupt, Some((at, turn))) => {
                return Some(self.cut_short(at, thread, &turn));
            }
            (Method::TurnInterrupt, None) => return Some(vec![json!({ "id": 0, "result": {} })]),
            (Method::ThreadStart | Method::TurnSteer, _) => return None,
            (method, Some(_)) if method.starts_turn() => return None,
            _ => {}
        }

        let rules = RequestRules::nearest(&self.plan.version);
        let quirks = rules.survey.methods.get(&request.method_name)?;
        if let Some((least, error)) = &quirks.too_little
            && params
                .as_object()
                .into_iter()
                .flatten()
                .all(|(key, value)| value.is_null() || least.contains(key))
        {
            return Some(vec![json!({ "id": 0, "error": error })]);
        }
        let is_made_up =
            |text: &Value| text.as_str().is_some_and(|text| self.handles.contains(text));
        let names_own = params
            .as_object()
            .into_iter()
            .flatten()
            .any(|(key, value)| key != "threadId" && is_made_up(value));
        let is_archived = home.is_some_and(|at| self.cursors[at].is_archived);
        let example = quirks.example.as_ref().filter(|(asked, frames)| {
            // A refusal is for want of something that the survey lacked, and that this client may have made.
            let refusal = frames.iter().find_map(|frame| frame["error"]["message"].as_str());
            asked["type"] == params["type"]
                && refusal.is_none_or(|why| {
                    variants(asked) == variants(&params)
                        && !names_own
                        && !is_archived
                        && !why.starts_with("Invalid request")
                })
        });
        let mut frames = match example {
            Some((asked, frames)) => self.adapted(asked, frames, request),
            None => vec![json!({ "id": 0, "result": plausible(rules, request) })],
        };
        for result in frames.iter_mut().filter_map(|frame| frame.get_mut("result")) {
            if let Some((at, shown)) = home.zip(result.get_mut("thread")) {
                self.show_thread(at, request, &params, shown)?;
            }
        }
        Some(frames)
    }

    /// The survey's frames, with this request's words and ids. A turn in them is one that failed.
    fn adapted(&mut self, asked: &Value, frames: &[Value], request: &ClientRequest) -> Vec<Value> {
        self.improvised += 1;
        let mut echo = Echo::default();
        if request.method.role() == Role::Input {
            echo.input(asked, &request.params);
        }
        let has_turn = frames.iter().any(|frame| Method::of_frame(frame) == Method::TurnCompleted);
        let fresh = format!("{:08x}-0000-7", 0x1a00_0000 + self.improvised);
        let adapt = |frame: &Value| {
            let mut frame = frame.clone();
            each_string(&mut frame, &mut |text| match (
                &request.params["threadId"],
                asked["threadId"] == **text,
            ) {
                (Value::String(own), true) => text.clone_from(own),
                _ => *text = text.replace("00000000-0000-7", &fresh),
            });
            walk(&mut frame, &mut |value| {
                for (key, member) in value.as_object_mut().into_iter().flatten() {
                    match request.params.get(key) {
                        Some(own) if key != "input" && asked.get(key) == Some(member) => {
                            member.clone_from(own)
                        }
                        _ if key == "error" && has_turn && member.is_object() => {
                            member["message"] = NO_TURN.into()
                        }
                        _ => {}
                    }
                }
            });
            echo.applied(frame)
        };
        frames.iter().map(adapt).collect()
    }

    /// Puts the client's own thread in place of the survey's. A fork of it gets a deck.
    fn show_thread(
        &mut self,
        at: usize,
        request: &ClientRequest,
        params: &Value,
        shown: &mut Value,
    ) -> Option<()> {
        let (cursor, asked) =
            (&self.cursors[at], json!({ "threadId": params["threadId"], "includeTurns": true }));
        let read =
            history::result(Method::ThreadRead, &asked, cursor.track.opening()?, cursor.played());
        let mut own = cursor.echo.applied(read)["thread"].take();
        let turns = own["turns"].as_array_mut()?;
        turns.truncate(
            turns.len().saturating_sub(params["numTurns"].as_u64().unwrap_or(0) as usize),
        );
        if request.method == Method::ThreadFork {
            let fork = self.add_side_cursor(self.side_track())?;
            let cursor = &mut self.cursors[fork];
            (cursor.position, cursor.is_open, cursor.has_input) =
                (cursor.track.steps.len(), true, true);
            (own["forkedFromId"], own["id"]) = (own["id"].take(), json!(cursor.root()));
        }
        *shown = own;
        Some(())
    }

    /// Interrupts a turn that the recording lets run. For a root, the replay goes on after that turn.
    fn cut_short(&mut self, at: usize, thread: &str, turn: &str) -> Vec<Value> {
        let cursor = &mut self.cursors[at];
        let (live, turn) = (cursor.echo.live_id(thread), cursor.echo.live_id(turn));
        let turn = json!({ "id": turn, "items": [], "status": "interrupted", "error": null });
        let notice = |method: Method, key: &str, value| json!({ "method": method.name(), "params": { "threadId": live, key: value } });
        let mut frames = vec![
            json!({ "id": 0, "result": {} }),
            notice(Method::StatusChanged, "status", json!({ "type": "idle" })),
            notice(Method::TurnCompleted, "turn", turn),
        ];
        if thread == cursor.track.threads[0] {
            let open = cursor.asks.iter().filter(|(_, asked)| asked.answer.is_none());
            frames.extend(open.map(|(id, _)| notice(Method::Resolved, "requestId", json!(id))));
            let mut ahead = cursor.track.steps[cursor.position..].iter();
            let end = ahead.position(|step| {
                matches!(step.action, Action::Notify { kind: NotificationKind::Completed, .. })
            });
            (cursor.position, cursor.turn_is_open) =
                (end.map_or(cursor.track.steps.len(), |end| cursor.position + end + 1), false);
        }
        frames
    }

    /// Notes what an accepted request has done to the client's thread, and the names that it made up.
    pub(super) fn remember(&mut self, request: &ClientRequest, home: Option<usize>) {
        let texts = request
            .params
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| param_site::kind(value) != "path");
        self.handles.extend(
            texts
                .filter(|(key, _)| key.ends_with("Id") || key.ends_with("Handle"))
                .filter_map(|(_, value)| value.as_str().map(str::to_owned)),
        );
        if let Some(cursor) = home.map(|at| &mut self.cursors[at]) {
            if request.method == Method::SetName {
                cursor.name = request.params["name"].as_str().map(Into::into);
            }
            cursor.is_deleted |= request.method == Method::Delete;
            cursor.is_archived = request.method == Method::Archive
                || (cursor.is_archived && request.method != Method::Unarchive);
        }
    }
}

/// The least result that the schema allows, in the variant that the request has.
fn plausible(rules: &RequestRules, request: &ClientRequest) -> Value {
    let mut methods = rules.schema.methods().into_iter();
    let method = methods.find(|method| {
        method.direction == Direction::ClientRequest && method.name == request.method_name
    });
    let Some(result) = method.and_then(|method| method.result) else { return json!({}) };
    let sampler = Sampler { schema: rules.schema, path: "/scratch/work", fills_lists: false };
    let mut variants =
        sampler.places(&result).into_iter().filter(|(pointer, _)| pointer.is_empty());
    let namesake = variants.find(|(_, variant)| {
        variant["type"].is_string() && variant["type"] == request.params["type"]
    });
    namesake.map_or_else(|| sampler.least(&result), |(_, variant)| variant)
}

/// The tag of each variant in `params`.
fn variants(params: &Value) -> Vec<Value> {
    let mut tags = Vec::new();
    walk(&mut params.clone(), &mut |value| tags.extend(value.get("type").cloned()));
    tags
}
