//! Responds to the requests that no track waits for: from the recording, from what has been played,
//! from the defaults, or as a last resort with a fallback.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::{Value, json};

use super::cursor::{ClientRequest, TrackCursor};
use super::echo::{Echo, cwd_of};
use super::fallback::Fallback;
use super::plan::{ReplayPlan, SideRequest};
use super::tracks::Tracks;
use super::{defaults, history, list};
use crate::codex::survey::{RequestRules, ThreadState};
use crate::protocol::{Method, Role};

#[derive(Default)]
pub(super) struct SideResponder {
    /// The lines of the recorded side requests whose responses have been given.
    used: HashSet<u64>,
    fallback: Fallback,
}

/// A response under any id.
enum Response {
    /// Codex gave it to this very request, so it stays as it is.
    Exact(Value),
    /// It may lack the client's own threads, or be another page than the one asked for.
    Approximate(Value),
}

impl SideResponder {
    /// The frames to send for `request`, whose thread is on the cursor `index`. The response is under
    /// any id. None if there is nothing to respond with.
    pub fn respond(
        &mut self,
        tracks: &mut Tracks,
        request: &ClientRequest,
        index: Option<usize>,
    ) -> Option<Vec<Value>> {
        let is_lenient = tracks.options.is_lenient;
        let mut frames = match self.known_response(tracks, request, index) {
            Some(Response::Exact(response)) => return Some(vec![response]),
            Some(Response::Approximate(response)) if is_lenient => return Some(vec![response]),
            Some(Response::Approximate(response)) => vec![response],
            None if is_lenient => return None,
            None => self.fallback.respond(tracks, request, index)?,
        };
        for frame in frames.iter_mut().filter(|frame| frame.get("result").is_some()) {
            fit_lists(tracks, request, frame);
        }
        Some(frames)
    }

    /// Notes what an accepted request has done to the client's thread, and the ids that it made up.
    pub fn note_accepted(
        &mut self,
        tracks: &mut Tracks,
        request: &ClientRequest,
        index: Option<usize>,
    ) {
        self.fallback.note_handles(&request.params);
        let Some(index) = index else { return };
        let cursor = &mut tracks[index];
        match request.method {
            Method::SetName => cursor.name = request.params["name"].as_str().map(Into::into),
            Method::Delete => cursor.is_deleted = true,
            Method::Archive => cursor.is_archived = true,
            Method::Unarchive => cursor.is_archived = false,
            _ => {}
        }
    }

    /// Whether codex refused the recorded client the very same. That refusal then counts as given.
    pub fn take_recorded_refusal(&mut self, plan: &ReplayPlan, request: &ClientRequest) -> bool {
        let Some(recorded) = plan.side_requests.get(&request.method_name) else { return false };
        let Some(refused) = recorded.group(&request.params, true).first() else { return false };
        self.used.insert(refused.line);
        true
    }

    /// Whether a `thread/start` is to get a recorded refusal: each is given once, or for ever if
    /// the recorded client never got as far as a turn.
    pub fn owes_refusal(&self, plan: &ReplayPlan, request: &ClientRequest) -> bool {
        let Some(refusals) = plan.side_requests.get(&request.method_name) else { return false };
        refusals.all().any(|refusal| !self.is_used(refusal)) || !plan.has_turn()
    }

    fn known_response(
        &mut self,
        tracks: &Tracks,
        request: &ClientRequest,
        index: Option<usize>,
    ) -> Option<Response> {
        let earlier = index.and_then(|index| tracks.earlier_cursor(index));
        let cursor = earlier.as_ref().or(index.map(|index| &tracks[index]));
        let echo = cursor.map(|cursor| cursor.echo.clone()).unwrap_or_default();
        let params = echo.with_recorded_ids(&request.params);
        let read = if is_read(request) { cursor } else { None };
        let lines = read.map_or(0..u64::MAX, current_lines);

        if let Some(recorded) = self.choose(tracks, request, &params, lines) {
            let is_first_use = self.used.insert(recorded.line);
            let is_page =
                is_read(request) || !params["cursor"].is_null() || !params["limit"].is_null();
            let response = adapt(recorded, &tracks.plan, request, echo);
            if recorded.params == params && (is_first_use || is_page) {
                return Some(Response::Exact(response));
            }
            return Some(Response::Approximate(response));
        }
        match read {
            Some(cursor) => history_response(tracks, cursor, request.method, &params),
            None => default_response(&tracks.plan.version, request).map(Response::Approximate),
        }
    }

    /// The first within `lines` that fits best and was not used yet, so that repeated requests move on.
    fn choose<'a>(
        &self,
        tracks: &'a Tracks,
        request: &ClientRequest,
        params: &Value,
        lines: Range<u64>,
    ) -> Option<&'a SideRequest> {
        let recorded = tracks.plan.side_requests.get(&request.method_name)?;
        // Among those that fit alike, the earliest unused one, or else the latest.
        let rank = |one: &&SideRequest| {
            let is_used = self.is_used(one);
            let order = if is_used { u64::MAX - one.line } else { one.line };
            (differences(one, request), is_used, order)
        };
        let same_groups = [recorded.group(params, false), recorded.group(params, true)];
        let same = same_groups.into_iter().filter_map(|group| self.next_in(group, &lines));
        let same = same.min_by_key(rank);
        if is_read(request) || same.is_some_and(|one| !self.is_used(one)) {
            return same;
        }
        // A refusal may have been for a mistake that this request does not make.
        let takes_refusal = tracks.options.is_lenient || request.method.drives();
        let others = recorded.groups.iter().filter_map(|group| self.next_in(group, &lines));
        others.filter(|one| takes_refusal || !one.is_refused).chain(same).min_by_key(rank)
    }

    /// The first of `group` within `lines` that was not used yet, or else the last.
    fn next_in<'a>(&self, group: &'a [SideRequest], lines: &Range<u64>) -> Option<&'a SideRequest> {
        let start = group.partition_point(|one| one.line < lines.start);
        let end = group.partition_point(|one| one.line < lines.end);
        let within = group.get(start..end)?;
        within.get(within.partition_point(|one| self.is_used(one))).or(within.last())
    }

    fn is_used(&self, recorded: &SideRequest) -> bool {
        self.used.contains(&recorded.line)
    }
}

fn is_read(request: &ClientRequest) -> bool {
    matches!(request.method.role(), Role::Read | Role::Resume)
}

/// Where a recorded read shows neither the future, nor the time before the client's latest step.
fn current_lines(cursor: &TrackCursor) -> Range<u64> {
    let latest_request = cursor.played().iter().rfind(|step| step.expected().is_some());
    let start = latest_request.map_or(0, |step| step.line + 1);
    let end = cursor.next_step().map_or(u64::MAX, |step| step.line);
    start..end
}

/// For a read or a resume that was not recorded.
fn history_response(
    tracks: &Tracks,
    cursor: &TrackCursor,
    method: Method,
    params: &Value,
) -> Option<Response> {
    let limit = tracks.limit();
    if !tracks.options.is_lenient
        && let Some(refusal) = cursor.refused_resume(limit)
    {
        return Some(Response::Exact(cursor.echo.applied(serde_json::from_slice(refusal).ok()?)));
    }
    let opening = cursor.track.opening().or_else(|| tracks.default_track().opening())?;
    let result = history::result(method, params, opening, cursor.past(limit));
    Some(Response::Approximate(cursor.echo.applied(json!({ "id": 0, "result": result }))))
}

fn default_response(codex: &str, request: &ClientRequest) -> Option<Value> {
    let defaults = defaults::plan(codex);
    let recorded = defaults.side_requests.get(&request.method_name)?.all();
    let closest = recorded.min_by_key(|one| (differences(one, request), one.line))?;
    let mut response = adapt(closest, defaults, request, Echo::default());
    // Clients read the version from it, and the defaults may be those of another.
    if request.method == Method::Initialize
        && let Some(Value::String(agent)) = response.pointer_mut("/result/userAgent")
    {
        *agent = agent.replace(&format!("/{} ", defaults.version), &format!("/{codex} "));
    }
    Some(response)
}

/// How many of the request's params the recorded one lacks, or has besides.
fn differences(recorded: &SideRequest, request: &ClientRequest) -> usize {
    let differing = |a: &Value, b: &Value| {
        a.as_object().into_iter().flatten().filter(|(key, value)| b[key] != **value).count()
    };
    differing(&recorded.params, &request.params) + differing(&request.params, &recorded.params)
}

/// The recorded response, with the client's own ids and folder.
fn adapt(
    recorded: &SideRequest,
    plan: &ReplayPlan,
    request: &ClientRequest,
    mut echo: Echo,
) -> Value {
    echo.set_cwd(cwd_of(&recorded.params).or(plan.cwd.as_deref()), &request.params);
    echo.applied(serde_json::from_slice(&recorded.response).unwrap_or_default())
}

/// Puts the client's own threads into a response, and cuts it to the page that is asked for.
fn fit_lists(tracks: &Tracks, request: &ClientRequest, response: &mut Value) {
    let result = &mut response["result"];
    list::add_own_threads(tracks, request, result);
    list::add_names(tracks, result);
    let page_cursor = request.params["cursor"].as_str();
    // Only our own page cursors say where to cut.
    if page_cursor.is_some_and(|cursor| tracks.plan.mentions(cursor)) {
        return;
    }
    if list::cut_page(request.method, result, &request.params).is_some() {
        return;
    }
    let survey = &RequestRules::nearest(&tracks.plan.version).survey;
    if let Some(quirks) = survey.methods.get(&request.method_name)
        && let Some(error) = quirks.error(ThreadState::BadCursor, &json!({}))
    {
        let message = format!("invalid cursor: {}", page_cursor.unwrap_or_default());
        *response = json!({ "id": 0, "error": { "code": error["code"], "message": message } });
    }
}
