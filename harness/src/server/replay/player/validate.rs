//! Refuses what codex would refuse, in its order: what it cannot read, the handshake, the
//! capability, and then the ids. What the recording shows to have worked is never refused.

use serde_json::{Value, json};

use super::handshake::Handshake;
use crate::codex::param_site;
use crate::codex::survey::{
    INVALID_REQUEST, Refusal, RefusalReason, RequestRules, ThreadState, is_experimental,
};
use crate::protocol::{Method, Role};
use crate::server::replay::cursor::{ClientRequest, TrackCursor};
use crate::server::replay::history;
use crate::server::replay::tracks::{StepIndex, Tracks};

pub(super) struct Validator<'a> {
    pub tracks: &'a Tracks,
    pub handshake: &'a Handshake,
}

impl Validator<'_> {
    /// Codex's error for `request`, whose thread is on the cursor `index`.
    pub fn error_for(&self, request: &ClientRequest, index: Option<usize>) -> Option<Value> {
        let refusals = self.refusals(request);
        if let Some(refusal) = refusals.iter().find(|one| one.is_unreadable()) {
            return Some(error(&refusal.message));
        }
        if let Some(message) = self.handshake_error(request) {
            return Some(error(message));
        }
        if let Some(refusal) = refusals.first() {
            return Some(json!({ "code": refusal.code(), "message": refusal.message }));
        }
        if let Some(error) = index.and_then(|index| self.load_error(request, index)) {
            return Some(error);
        }
        self.id_error(request, index.map(|index| &self.tracks[index]))
    }

    /// The step that waits for `request`, if codex refused the recorded one there, and `request` has
    /// no flaw that this lacked.
    pub fn same_refusal(&self, request: &ClientRequest, index: usize) -> Option<StepIndex> {
        let cursor = &self.tracks[index];
        if !cursor.is_open || !request.method.drives() {
            return None;
        }
        let at = self.tracks.find(index, request).filter(|at| cursor.was_refused(at.step))?;
        let params = &cursor.track.steps[at.step].expected()?.params;
        let recorded = json!({ "id": 0, "method": request.method_name, "params": params });
        let flaws = self.flaws_of(&recorded, false);
        let is_shared = |refusal: &Refusal| flaws.contains(&Flaw::of(&request.frame, refusal));
        if self.refusals(request).iter().all(is_shared) { Some(at) } else { None }
    }

    /// What codex's rules have against `request`, but for the flaws that a recorded one got away with.
    fn refusals(&self, request: &ClientRequest) -> Vec<Refusal> {
        let plan = &self.tracks.plan;
        // Before the handshake, the lack of one is the error.
        let has_capability = self.handshake.is_experimental || !self.handshake.is_done;
        let mut refusals = RequestRules::refusals(&plan.version, &request.frame, has_capability);
        if refusals.is_empty() {
            return refusals;
        }
        let initialize =
            plan.accepted.iter().find(|one| Method::of_frame(one) == Method::Initialize);
        let had_capability = initialize.is_some_and(|frame| is_experimental(&frame["params"]));
        for recorded in plan.accepted.iter().filter(|one| one["method"] == *request.method_name) {
            let excused = self.flaws_of(recorded, had_capability);
            refusals.retain(|refusal| !excused.contains(&Flaw::of(&request.frame, refusal)));
            if refusals.is_empty() {
                break;
            }
        }
        refusals
    }

    fn flaws_of(&self, frame: &Value, has_capability: bool) -> Vec<Flaw> {
        let refusals = RequestRules::refusals(&self.tracks.plan.version, frame, has_capability);
        refusals.iter().map(|refusal| Flaw::of(frame, refusal)).collect()
    }

    fn handshake_error(&self, request: &ClientRequest) -> Option<&'static str> {
        if request.method != Method::Initialize {
            let is_early = !self.handshake.is_done && self.tracks.plan.has_handshake;
            return if is_early { Some("Not initialized") } else { None };
        }
        if self.handshake.is_done {
            return Some("Already initialized");
        }
        // It goes into a header of each call to the model.
        let name = request.params["clientInfo"]["name"].as_str().unwrap_or_default();
        if name.contains(|c: char| c.is_ascii_control() && c != '\t') {
            return Some("Invalid clientInfo.name. Must be a valid HTTP header value.");
        }
        None
    }

    /// For a root that cannot be loaded, or is no longer, through this client's own doing. The
    /// recorded client may have sent the same request and got away with it.
    fn load_error(&self, request: &ClientRequest, index: usize) -> Option<Value> {
        let cursor = &self.tracks[index];
        let thread = cursor.root();
        if request.params["threadId"] != thread {
            return None;
        }
        let is_archived = cursor.stored.is_archived;
        let was_ephemeral =
            || self.tracks.earlier_cursor(index).is_some_and(|one| one.is_ephemeral);
        match request.method {
            Method::ThreadResume | Method::QueueAdd if is_archived => Some(error(&format!(
                "session {thread} is archived. Run `codex unarchive {thread}` to unarchive it first."
            ))),
            Method::ThreadResume if was_ephemeral() => {
                self.surveyed_error(request, ThreadState::Ephemeral)
            }
            Method::ThreadResume if self.tracks.is_locked_out => {
                Some(error(&format!("thread {thread} already has an active writer")))
            }
            method
                if matches!(method.role(), Role::Input | Role::Drive)
                    && (is_archived || cursor.is_closed) =>
            {
                self.surveyed_error(request, ThreadState::Unloaded)
            }
            _ => None,
        }
    }

    fn surveyed_error(&self, request: &ClientRequest, state: ThreadState) -> Option<Value> {
        let survey = &RequestRules::nearest(&self.tracks.plan.version).survey;
        let surveyed = survey.methods.get(&request.method_name)?.error(state, &request.params)?;
        Some(error_about(request.params["threadId"].as_str()?, surveyed))
    }

    fn id_error(&self, request: &ClientRequest, cursor: Option<&TrackCursor>) -> Option<Value> {
        let params = &request.params;
        let thread = params["threadId"].as_str()?;
        let state = match cursor {
            Some(cursor) if cursor.is_next(request) => return None,
            Some(cursor) if has_more_than_survey(cursor, request.method) => return None,
            Some(cursor) => self.state_of(cursor),
            None if self.tracks.plan.mentions(thread) => return None,
            // A resume can say what to load by a path or a history, and then its id is passed over.
            None if !params["path"].is_null() || !params["history"].is_null() => return None,
            None if is_uuid(thread) => Some(ThreadState::Unknown),
            None => Some(ThreadState::Malformed),
        };
        let surveyed = state.and_then(|state| self.surveyed_error(request, state));
        surveyed.or_else(|| turn_error(request, cursor?))
    }

    /// None for a thread that any method can work with.
    fn state_of(&self, cursor: &TrackCursor) -> Option<ThreadState> {
        if cursor.stored.is_deleted {
            Some(ThreadState::Unknown)
        } else if !cursor.is_open && !self.tracks.may_be_loaded_elsewhere() {
            Some(ThreadState::Unloaded)
        } else if cursor.is_ephemeral {
            Some(ThreadState::Ephemeral)
        } else if cursor.is_fresh && !cursor.is_saved_early {
            Some(ThreadState::Fresh)
        } else {
            None
        }
    }
}

/// What makes the refusals of two frames the same.
#[derive(PartialEq)]
struct Flaw {
    reason: RefusalReason,
    site: String,
}

impl Flaw {
    fn of(frame: &Value, refusal: &Refusal) -> Self {
        Self { reason: refusal.reason, site: param_site::place(frame, &refusal.pointer) }
    }
}

/// Whether the survey's errors for `method` were for want of something that this thread has.
fn has_more_than_survey(cursor: &TrackCursor, method: Method) -> bool {
    match method {
        Method::Unarchive => cursor.stored.is_archived,
        Method::QueueReorder => !cursor.stored.queue.is_empty(),
        _ => false,
    }
}

fn turn_error(request: &ClientRequest, cursor: &TrackCursor) -> Option<Value> {
    let params = cursor.echo.with_recorded_ids(&request.params);
    let (named, action) = match request.method {
        Method::TurnInterrupt => {
            (params["turnId"].as_str().filter(|id| !id.is_empty())?, "interrupt")
        }
        Method::TurnSteer => (params["expectedTurnId"].as_str()?, "steer"),
        _ => return None,
    };
    let Some(running) = history::running_turn(cursor.played(), params["threadId"].as_str()?) else {
        return Some(error(&format!("no active turn to {action}")));
    };
    if running != named {
        let named = cursor.echo.live_id(named);
        let running = cursor.echo.live_id(&running);
        return Some(error(&format!("expected active turn id `{named}` but found `{running}`")));
    }
    if request.method == Method::TurnSteer && params["input"] == json!([]) {
        return Some(error("input must not be empty"));
    }
    None
}

fn error(message: &str) -> Value {
    json!({ "code": INVALID_REQUEST, "message": message })
}

/// A surveyed error, with `thread` in place of the one that it was about.
fn error_about(thread: &str, surveyed: &Value) -> Value {
    let words = surveyed["message"].as_str().unwrap_or_default().split(' ');
    let words: Vec<_> = words.map(|word| if is_uuid(word) { thread } else { word }).collect();
    json!({ "code": surveyed["code"], "message": words.join(" ") })
}

fn is_uuid(text: &str) -> bool {
    param_site::kind(&text.into()) == "uuid"
}
