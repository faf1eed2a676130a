//! Refuses what codex would refuse, in its order: what it cannot read, the handshake, the
//! capability, and then the ids. What the recording shows to have worked is never refused.

use serde_json::{Value, json};

use super::Player;
use crate::codex::param_site;
use crate::codex::survey::{
    INVALID_REQUEST, Refusal, RefusalReason, RequestRules, ThreadState, is_experimental,
};
use crate::protocol::{Method, Role};
use crate::server::replay::cursor::{ClientRequest, TrackCursor};
use crate::server::replay::history;

impl Player {
    /// Codex's error for `request`, whose thread is on the deck `home`.
    pub(super) fn refusal(&self, request: &ClientRequest, home: Option<usize>) -> Option<Value> {
        let (objections, is_hello) =
            (self.objections(request), request.method == Method::Initialize);
        let unread = objections.iter().find(|one| one.ground != RefusalReason::Experimental);
        let name = request.params["clientInfo"]["name"].as_str().unwrap_or_default();
        let message = match (unread, self.hello.is_some(), objections.first()) {
            (Some(objection), ..) => &objection.message,
            (_, true, _) if is_hello => "Already initialized",
            // It goes into a header of each call to the model.
            _ if is_hello && name.contains(|c: char| c.is_ascii_control() && c != '\t') => {
                "Invalid clientInfo.name. Must be a valid HTTP header value."
            }
            (_, false, _) if !is_hello && self.plan.has_handshake => "Not initialized",
            (.., Some(objection)) => &objection.message,
            _ => return self.wrong_id(request, home.map(|at| &self.cursors[at])),
        };
        Some(error(message))
    }

    /// Whether codex refused the call of the cue `at`, and `request` has no flaw that this call lacked.
    pub(super) fn was_refused_alike(
        &self,
        request: &ClientRequest,
        cursor: &TrackCursor,
        at: usize,
    ) -> bool {
        let Some(call) = cursor.track.steps[at].call().filter(|_| cursor.was_refused(at)) else {
            return false;
        };
        let recorded = json!({ "id": 0, "method": request.method_name, "params": call.params });
        let flaws = RequestRules::objections(&self.plan.version, &recorded, false);
        let flaws = Vec::from_iter(flaws.iter().map(|one| gist(&recorded, one)));
        self.objections(request).iter().all(|one| flaws.contains(&gist(&request.frame, one)))
    }

    fn objections(&self, request: &ClientRequest) -> Vec<Refusal> {
        let (codex, accepted) = (&self.plan.version, &self.plan.accepted);
        let mut found = RequestRules::objections(
            codex,
            &request.frame,
            self.hello.as_ref().is_none_or(is_experimental),
        );
        if found.is_empty() {
            return found;
        }
        let hello = accepted.iter().find(|frame| Method::of_frame(frame) == Method::Initialize);
        let had_capability = hello.is_some_and(|hello| is_experimental(&hello["params"]));
        for recorded in accepted.iter().filter(|frame| frame["method"] == *request.method_name) {
            if !found.is_empty() {
                let excused = RequestRules::objections(codex, recorded, had_capability);
                found.retain(|one| {
                    excused.iter().all(|other| gist(recorded, other) != gist(&request.frame, one))
                });
            }
        }
        found
    }

    fn wrong_id(&self, request: &ClientRequest, cursor: Option<&TrackCursor>) -> Option<Value> {
        let (thread, params) = (request.params["threadId"].as_str()?, &request.params);
        let state = match cursor {
            Some(cursor) if cursor.is_next(request) => return None,
            Some(cursor) if !cursor.is_open && !self.is_loaded_elsewhere() => {
                Some(ThreadState::Unloaded)
            }
            Some(cursor) if cursor.is_deleted => Some(ThreadState::Unknown),
            Some(cursor) if cursor.is_ephemeral => Some(ThreadState::Ephemeral),
            Some(cursor) => cursor.is_fresh.then_some(ThreadState::Fresh),
            // A resume can say what to load by a path or a history, and then its id is passed over.
            None if self.plan.mentions(thread)
                || !params["path"].is_null()
                || !params["history"].is_null() =>
            {
                return None;
            }
            None if param_site::kind(&params["threadId"]) == "uuid" => Some(ThreadState::Unknown),
            None => Some(ThreadState::Malformed),
        };
        let quirks =
            RequestRules::nearest(&self.plan.version).survey.methods.get(&request.method_name)?;
        let error = state.and_then(|state| quirks.error(state, params));
        error
            .map(|error| json!({ "code": error["code"], "message": about(thread, error) }))
            .or_else(|| wrong_turn(request, cursor?))
    }
}

/// What makes two objections to two frames the same.
fn gist(frame: &Value, objection: &Refusal) -> (RefusalReason, String) {
    (objection.ground, param_site::place(frame, &objection.pointer))
}

fn wrong_turn(request: &ClientRequest, cursor: &TrackCursor) -> Option<Value> {
    let mut params = request.params.clone();
    cursor.echo.unname(&mut params);
    let (named, deed) = match request.method {
        Method::TurnInterrupt => {
            (params["turnId"].as_str().filter(|id| !id.is_empty())?, "interrupt")
        }
        Method::TurnSteer => (params["expectedTurnId"].as_str()?, "steer"),
        _ => return None,
    };
    let message = match history::running_turn(cursor.played(), params["threadId"].as_str()?) {
        None => format!("no active turn to {deed}"),
        Some(turn) if turn != named => format!(
            "expected active turn id `{}` but found `{}`",
            cursor.echo.live_id(named),
            cursor.echo.live_id(&turn)
        ),
        _ if request.method.role() == Role::Input && params["input"] == json!([]) => {
            "input must not be empty".into()
        }
        _ => return None,
    };
    Some(error(&message))
}

fn error(message: &str) -> Value {
    json!({ "code": INVALID_REQUEST, "message": message })
}

/// The message of a surveyed error, with `thread` in place of the one that it was about.
fn about(thread: &str, error: &Value) -> String {
    let words = error["message"].as_str().unwrap_or_default().split(' ');
    words
        .map(|word| if param_site::kind(&word.into()) == "uuid" { thread } else { word })
        .collect::<Vec<_>>()
        .join(" ")
}
