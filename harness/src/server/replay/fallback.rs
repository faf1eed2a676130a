//! Responds to a valid request that no recording has: as codex did in the survey, or else from the schema.

use std::collections::HashSet;

use codex_projection::surface::Direction;
use serde_json::{Value, json};

use super::cursor::{ClientRequest, TrackCursor};
use super::echo::Echo;
use super::plan::NotificationKind;
use super::tracks::Tracks;
use super::unanswered::NO_TURN;
use super::{history, page};
use crate::codex::param_site;
use crate::codex::schema::Sampler;
use crate::codex::survey::{Quirks, RequestRules};
use crate::protocol::payload::{each_string, walk};
use crate::protocol::{Method, Role};

/// How each id in a survey begins.
const SURVEY_ID_PREFIX: &str = "00000000-0000-7";

#[derive(Default)]
pub(super) struct Fallback {
    /// The ids that the client has made up for things of its own, such as processes.
    handles: HashSet<String>,
    /// How many examples of the survey have been used. Each gets ids of its own.
    examples_used: u32,
}

/// The frames to send for a request. One of them is the response, under any id.
pub(super) struct Reply {
    pub frames: Vec<Value>,
    /// Codex was never seen to answer such a request so.
    pub is_guess: bool,
}

impl Reply {
    pub fn of(frames: Vec<Value>) -> Self {
        Self { frames, is_guess: false }
    }
}

/// A request of the survey, and all that codex sent for it.
struct Example<'a> {
    params: &'a Value,
    frames: &'a [Value],
}

impl Fallback {
    /// None if it would take a model.
    pub fn respond(
        &mut self,
        tracks: &mut Tracks,
        request: &ClientRequest,
        index: Option<usize>,
    ) -> Option<Reply> {
        let params = match index {
            Some(index) => tracks[index].echo.with_recorded_ids(&request.params),
            None => request.params.clone(),
        };
        let thread = params["threadId"].as_str().unwrap_or_default();
        let running_turn = || history::running_turn(tracks[index?].played(), thread);
        match request.method {
            Method::TurnInterrupt => {
                let mut frames = vec![json!({ "id": 0, "result": {} })];
                if let (Some(index), Some(turn)) = (index, running_turn()) {
                    frames.extend(interrupt(&mut tracks[index], thread, &turn));
                }
                return Some(Reply::of(frames));
            }
            Method::ThreadStart | Method::TurnSteer => return None,
            method if method.drives() && method.starts_turn() && running_turn().is_some() => {
                return None;
            }
            _ => {}
        }

        let is_archived = index.is_some_and(|index| tracks[index].stored.is_archived);
        let mut reply = self.surveyed_reply(&tracks.plan.version, request, &params, is_archived)?;
        // The turns that these take away are still in each later read.
        reply.is_guess |= matches!(request.method, Method::Rollback | Method::Revert);
        let Some(index) = index else { return Some(reply) };
        for result in reply.frames.iter_mut().filter_map(|frame| frame.get_mut("result")) {
            if result.get("thread").is_none() {
                continue;
            }
            let thread = own_thread(tracks, index, request.method, &params)?;
            if page::RESUME_CURSORS.iter().any(|(member, _)| result.get(member).is_some()) {
                let turns = tracks[index].echo.with_recorded_ids(&thread["turns"]);
                page::set_resume_cursors(result, turns.as_array()?);
            }
            result["thread"] = thread;
        }
        Some(reply)
    }

    /// Takes the params of a request that has been accepted.
    pub fn note_handles(&mut self, params: &Value) {
        for (key, value) in members(params) {
            if (key.ends_with("Id") || key.ends_with("Handle"))
                && param_site::kind(value) != "path"
                && let Some(handle) = value.as_str()
            {
                self.handles.insert(handle.to_owned());
            }
        }
    }

    /// None for a method that the survey lacks.
    fn surveyed_reply(
        &mut self,
        codex: &str,
        request: &ClientRequest,
        params: &Value,
        is_archived: bool,
    ) -> Option<Reply> {
        let rules = RequestRules::nearest(codex);
        let quirks = rules.survey.methods.get(&request.method_name)?;
        if let Some((least, error)) = &quirks.too_little
            && members(params).all(|(key, value)| value.is_null() || least.contains(key))
        {
            return Some(Reply::of(vec![json!({ "id": 0, "error": error })]));
        }
        let has_more_than_survey = is_archived || self.names_own_handle(params);
        match Example::fitting(quirks, params, has_more_than_survey) {
            Some(example) => {
                self.examples_used += 1;
                Some(Reply::of(example.adapted(request, self.examples_used)))
            }
            None => {
                let response = json!({ "id": 0, "result": least_result(rules, request) });
                Some(Reply { frames: vec![response], is_guess: true })
            }
        }
    }

    fn names_own_handle(&self, params: &Value) -> bool {
        let is_handle = |value: &Value| value.as_str().is_some_and(|id| self.handles.contains(id));
        members(params).any(|(key, value)| key != "threadId" && is_handle(value))
    }
}

impl<'a> Example<'a> {
    fn fitting(quirks: &'a Quirks, params: &Value, has_more_than_survey: bool) -> Option<Self> {
        let (surveyed, frames) = quirks.example.as_ref()?;
        if surveyed["type"] != params["type"] {
            return None;
        }
        // A refusal is for want of something that the survey lacked, and that this client may have made.
        if let Some(why) = frames.iter().find_map(|frame| frame["error"]["message"].as_str())
            && (has_more_than_survey
                || variants(surveyed) != variants(params)
                || why.starts_with("Invalid request"))
        {
            return None;
        }
        Some(Self { params: surveyed, frames })
    }

    /// Its frames, with the words and ids of `request`. A turn in them is one that failed.
    fn adapted(&self, request: &ClientRequest, number: u32) -> Vec<Value> {
        let mut echo = Echo::default();
        if request.method.role() == Role::Input {
            echo.add_input(self.params, &request.params);
        }
        let has_turn = self.frames.iter().any(|one| Method::of_frame(one) == Method::TurnCompleted);
        let id_prefix = format!("{:08x}-0000-7", 0x1a00_0000 + number);
        let mut frames = Vec::new();
        for mut frame in self.frames.iter().cloned() {
            self.replace_ids(&mut frame, request, &id_prefix);
            self.replace_members(&mut frame, request, has_turn);
            frames.push(echo.applied(frame));
        }
        frames
    }

    fn replace_ids(&self, frame: &mut Value, request: &ClientRequest, id_prefix: &str) {
        each_string(frame, &mut |text| match &request.params["threadId"] {
            Value::String(own) if self.params["threadId"] == **text => text.clone_from(own),
            _ => *text = text.replace(SURVEY_ID_PREFIX, id_prefix),
        });
    }

    /// Where codex repeated a param of the survey, it would repeat the client's.
    fn replace_members(&self, frame: &mut Value, request: &ClientRequest, has_turn: bool) {
        walk(frame, &mut |value| {
            for (key, member) in value.as_object_mut().into_iter().flatten() {
                let is_repeated = key != "input" && self.params.get(key) == Some(member);
                if is_repeated && let Some(own) = request.params.get(key) {
                    member.clone_from(own);
                } else if has_turn && key == "error" && member.is_object() {
                    member["message"] = NO_TURN.into();
                }
            }
        });
    }
}

/// The client's own thread, to go in place of the survey's. A fork of it gets a cursor.
fn own_thread(tracks: &mut Tracks, index: usize, method: Method, params: &Value) -> Option<Value> {
    let cursor = &tracks[index];
    let mut thread = history::read_thread(cursor, &params["threadId"], cursor.track.opening()?);
    let rolled_back = params["numTurns"].as_u64().unwrap_or(0) as usize;
    let turns = thread["turns"].as_array_mut()?;
    turns.truncate(turns.len().saturating_sub(rolled_back));
    if method == Method::ThreadFork {
        let added = tracks.add_side_cursor(tracks.default_track())?;
        let fork = &mut tracks[added];
        fork.position = fork.track.steps.len();
        fork.is_open = true;
        fork.has_input = true;
        thread["forkedFromId"] = thread["id"].take();
        thread["id"] = json!(fork.root());
    }
    Some(thread)
}

/// The notifications that end a turn which the recording lets run. For a root, the replay goes on
/// after that turn.
fn interrupt(cursor: &mut TrackCursor, thread: &str, turn: &str) -> Vec<Value> {
    let live_thread = cursor.echo.live_id(thread);
    let notification = |method: Method, key: &str, value: Value| json!({ "method": method.name(), "params": { "threadId": live_thread, key: value } });
    let id = cursor.echo.live_id(turn);
    let turn = json!({ "id": id, "items": [], "status": "interrupted", "error": null });
    let mut frames = vec![
        notification(Method::StatusChanged, "status", json!({ "type": "idle" })),
        notification(Method::TurnCompleted, "turn", turn),
    ];
    if thread != cursor.track.root() {
        return frames;
    }
    for id in cursor.sent.keys().filter(|id| cursor.awaits_answer(id)) {
        frames.push(notification(Method::Resolved, "requestId", json!(id)));
    }
    let steps = &cursor.track.steps;
    let mut ahead = cursor.position..steps.len();
    let end = ahead.find(|at| steps[*at].notifies(NotificationKind::TurnCompleted));
    cursor.position = end.map_or(steps.len(), |end| end + 1);
    cursor.is_mid_turn = false;
    cursor.is_cut_short = true;
    frames
}

/// The least result that the schema allows, in the variant that the request has.
fn least_result(rules: &RequestRules, request: &ClientRequest) -> Value {
    let method = rules.schema.methods().into_iter().find(|method| {
        method.direction == Direction::ClientRequest && method.name == request.method_name
    });
    let Some(result) = method.and_then(|method| method.result) else { return json!({}) };
    let sampler = Sampler { schema: rules.schema, path: "/scratch/work", fills_lists: false };
    for (pointer, variant) in sampler.places(&result) {
        let tag = &variant["type"];
        if pointer.is_empty() && tag.is_string() && *tag == request.params["type"] {
            return variant;
        }
    }
    sampler.least(&result)
}

/// The tag of each variant in `params`.
fn variants(params: &Value) -> Vec<Value> {
    let mut tags = Vec::new();
    walk(&mut params.clone(), &mut |value| tags.extend(value.get("type").cloned()));
    tags
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
