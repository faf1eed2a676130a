//! Responds to the requests that no track waits for: from the recording, from what has been played,
//! from the defaults, or as a last resort with a fallback.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::{Value, json};

use super::cursor::{ClientRequest, TrackCursor};
use super::echo::{Echo, cwd_of};
use super::fallback::{Fallback, Reply};
use super::page::Anchor;
use super::plan::{ReplayPlan, SideRequest, Step};
use super::tracks::Tracks;
use super::{defaults, history, list, page};
use crate::codex::survey::{INVALID_REQUEST, RequestRules, ThreadState};
use crate::protocol::{Method, Role};

#[derive(Default)]
pub(super) struct SideResponder {
    /// The lines of the recorded side requests whose responses have been given.
    used: HashSet<u64>,
    fallback: Fallback,
}

/// A response under any id.
enum Response {
    /// It was given or made for this very request, so it stays as it is.
    Exact(Value),
    /// It may lack the client's own threads, or be another page than the one asked for.
    Approximate(Value),
}

impl SideResponder {
    /// For `request`, whose thread is on the cursor `index`. None if there is nothing to respond with.
    pub fn respond(
        &mut self,
        tracks: &mut Tracks,
        request: &ClientRequest,
        index: Option<usize>,
    ) -> Option<Reply> {
        let is_lenient = tracks.options.is_lenient;
        let mut reply = match self.known_response(tracks, request, index) {
            Some(Response::Exact(response)) => return Some(Reply::of(vec![response])),
            Some(Response::Approximate(response)) => Reply::of(vec![response]),
            None if is_lenient => return None,
            // The survey's history is that of another thread.
            None if index.is_some() && is_read(request) => return None,
            None => self.fallback.respond(tracks, request, index)?,
        };
        if is_lenient {
            return Some(reply);
        }
        let page_cursor = request.params["cursor"].as_str();
        // Only our own page cursors say where to cut.
        let is_recorded_cursor = page_cursor.is_some_and(|cursor| tracks.plan.mentions(cursor));
        for frame in reply.frames.iter_mut().filter(|frame| frame.get("result").is_some()) {
            if is_recorded_cursor && !has_page(&tracks.plan, request) {
                // Any page that was recorded would lead the client round in a ring.
                list::empty_page(&mut frame["result"]);
                reply.is_guess = true;
                continue;
            }
            list::add_own_threads(tracks, request, &mut frame["result"]);
            list::add_names(tracks, &mut frame["result"]);
            if !is_recorded_cursor {
                cut_page(&tracks.plan.version, request, frame);
            }
        }
        Some(reply)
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
        let is_lenient = tracks.options.is_lenient;
        let cursor = &mut tracks[index];
        if request.params["threadId"] != cursor.root() {
            return;
        }
        match request.method {
            Method::SetName => {
                cursor.stored.name = request.params["name"].as_str().map(Into::into);
                cursor.is_saved_early = true;
            }
            Method::UpdateMetadata => cursor.is_saved_early = true,
            Method::Delete => cursor.stored.is_deleted = true,
            Method::Archive => {
                cursor.stored.is_archived = true;
                cursor.is_closed = true;
            }
            Method::Unarchive => cursor.stored.is_archived = false,
            Method::Unsubscribe if !is_lenient => cursor.is_unsubscribed = cursor.is_open,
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
    let past = cursor.past(limit);
    if history::is_paged(method) {
        let response = history_page(&tracks.plan, method, params, opening, past)?;
        return Some(Response::Exact(cursor.echo.applied(response)));
    }
    let result = history::result(method, params, opening, past);
    Some(Response::Approximate(cursor.echo.applied(json!({ "id": 0, "result": result }))))
}

/// None if the page cursor is a true one, and leads to history that the recording lacks.
fn history_page(
    plan: &ReplayPlan,
    method: Method,
    params: &Value,
    opening: Value,
    past: &[Step],
) -> Option<Value> {
    let page_cursor = &params["cursor"];
    let turns_after = |steps: &[Step]| history::turns(&params["threadId"], opening.clone(), steps);
    let mut anchor = Anchor::of_request(params);
    if anchor.is_none() && !page_cursor.is_null() {
        anchor = match resume_that_gave(past, page_cursor) {
            Some(at) => Some(Anchor::newest(method, &turns_after(&past[..=at]))?),
            None => anchor_in_recorded_page(plan, method, past, page_cursor),
        };
        if anchor.is_none() {
            return Some(invalid_cursor(&json!(INVALID_REQUEST), page_cursor));
        }
    }
    let page = page::cut(method, &turns_after(past), params, anchor.as_ref())?;
    Some(json!({ "id": 0, "result": page }))
}

/// The step of the latest response that gave this page cursor for the end of the history.
fn resume_that_gave(past: &[Step], page_cursor: &Value) -> Option<usize> {
    let has_it = |result: Value| {
        page::RESUME_CURSORS.iter().any(|(member, _)| result[member] == *page_cursor)
    };
    past.iter().rposition(|step| step.result().is_some_and(has_it))
}

fn anchor_in_recorded_page(
    plan: &ReplayPlan,
    method: Method,
    past: &[Step],
    page_cursor: &Value,
) -> Option<Anchor> {
    let resumes = past.iter().filter_map(Step::result);
    let first_pages = resumes.map(|result| result["initialTurnsPage"].clone());
    let mut pages = first_pages.chain(plan.side_results(method));
    pages.find_map(|page| Anchor::in_page(&page, page_cursor))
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

/// Whether the recorded client sent this request's page cursor too.
fn has_page(plan: &ReplayPlan, request: &ClientRequest) -> bool {
    plan.accepted.iter().any(|frame| frame["params"]["cursor"] == request.params["cursor"])
}

/// Cuts a response to the page that is asked for, or makes it the refusal of a cursor that is none of ours.
fn cut_page(codex: &str, request: &ClientRequest, response: &mut Value) {
    if list::cut_page(&mut response["result"], &request.params).is_some() {
        return;
    }
    if let Some(quirks) = RequestRules::nearest(codex).survey.methods.get(&request.method_name)
        && let Some(error) = quirks.error(ThreadState::BadCursor, &json!({}))
    {
        *response = invalid_cursor(&error["code"], &request.params["cursor"]);
    }
}

fn invalid_cursor(code: &Value, page_cursor: &Value) -> Value {
    let message = format!("invalid cursor: {}", page_cursor.as_str().unwrap_or_default());
    json!({ "id": 0, "error": { "code": code, "message": message } })
}
