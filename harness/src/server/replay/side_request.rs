//! Answers the requests that no track waits for: from the recording, from what has been played, with
//! stock answers, or as a last resort by improvising.

use std::ops::Range;

use serde_json::{Value, json};

use super::cursor::{ClientRequest, TrackCursor};
use super::echo::{Echo, cwd_of};
use super::list::cut_page;
use super::plan::{ReplayPlan, SideRequest, SideRequests};
use super::player::Player;
use super::{defaults, history};
use crate::codex::survey::{RequestRules, ThreadState};
use crate::protocol::payload::walk;
use crate::protocol::{Method, Role};

impl Player {
    /// The frames to send. The response is under any id. None if there is nothing to answer with.
    pub(super) fn side_request(
        &mut self,
        request: &ClientRequest,
        home: Option<usize>,
    ) -> Option<Vec<Value>> {
        let mut frames = match self.recorded(request, home) {
            Some((response, is_as_asked)) if is_as_asked || self.options.is_lenient => {
                return Some(vec![response]);
            }
            Some((response, _)) => vec![response],
            None if self.options.is_lenient => return None,
            None => self.improvise(request, home)?,
        };
        for frame in frames.iter_mut().filter(|frame| frame.get("result").is_some()) {
            self.add_threads(request, &mut frame["result"]);
            self.add_names(&mut frame["result"]);
            let is_real =
                request.params["cursor"].as_str().is_some_and(|cursor| self.plan.mentions(cursor));
            if !is_real && cut_page(request.method, &mut frame["result"], &request.params).is_none()
            {
                let quirks = RequestRules::nearest(&self.plan.version)
                    .survey
                    .methods
                    .get(&request.method_name);
                if let Some(error) =
                    quirks.and_then(|quirks| quirks.error(ThreadState::BadCursor, &json!({})))
                {
                    let message = format!(
                        "invalid cursor: {}",
                        request.params["cursor"].as_str().unwrap_or_default()
                    );
                    *frame =
                        json!({ "id": 0, "error": { "code": error["code"], "message": message } });
                }
            }
        }
        Some(frames)
    }

    fn add_names(&self, result: &mut Value) {
        for cursor in self.cursors.iter().filter(|cursor| cursor.name.is_some()) {
            walk(result, &mut |value| {
                if value["id"] == cursor.root() && value.get("preview").is_some() {
                    value["name"] = json!(cursor.name);
                }
            });
        }
    }

    /// A response from the recording or the stock, and whether it was given to this very request.
    fn recorded(&mut self, request: &ClientRequest, home: Option<usize>) -> Option<(Value, bool)> {
        let recalled = home.filter(|at| !self.cursors[*at].is_open).and_then(|at| self.recall(at));
        let cursor =
            recalled.as_ref().map(|(cursor, _)| cursor).or(home.map(|at| &self.cursors[at]));
        let is_read = matches!(request.method.role(), Role::Read | Role::Resume);
        let mut params = request.params.clone();
        cursor.iter().for_each(|cursor| cursor.echo.unname(&mut params));
        let lines = cursor.filter(|_| is_read).map_or(0..u64::MAX, current_lines);
        let side_requests = self.plan.side_requests.get(&request.method_name);
        let chosen = side_requests
            .and_then(|side_requests| self.choose(side_requests, request, &params, lines));
        if let Some(side_request) = chosen {
            let is_as_asked = self.given.insert(side_request.line) && side_request.params == params;
            let echo = cursor.map(|cursor| cursor.echo.clone()).unwrap_or_default();
            let is_page = side_request.params == params
                && (is_read || !params["cursor"].is_null() || !params["limit"].is_null());
            return Some((adapt(side_request, &self.plan, request, echo), is_as_asked || is_page));
        }
        if let Some(cursor) = cursor.filter(|_| is_read) {
            let limit = self.limit();
            if let Some(refusal) = cursor.refused_resume(limit).filter(|_| !self.options.is_lenient)
            {
                return Some((cursor.echo.applied(serde_json::from_slice(refusal).ok()?), true));
            }
            let opening = cursor.track.opening().or_else(|| self.side_track().opening())?;
            let result = history::result(request.method, &params, opening, cursor.past(limit));
            return Some((cursor.echo.applied(json!({ "id": 0, "result": result })), false));
        }
        let defaults_plan = defaults::plan(&self.plan.version);
        let side_request = defaults_plan
            .side_requests
            .get(&request.method_name)?
            .all()
            .min_by_key(|side_request| (misfit(side_request, request), side_request.line))?;
        let mut response = adapt(side_request, defaults_plan, request, Echo::default());
        if let Some(Value::String(agent)) = response
            .pointer_mut("/result/userAgent")
            .filter(|_| request.method == Method::Initialize)
        {
            *agent = agent.replace(
                &format!("/{} ", defaults_plan.version),
                &format!("/{} ", self.plan.version),
            );
        }
        Some((response, false))
    }

    /// The first within `lines` that fits best and was not given yet, so that repeated requests move on.
    fn choose<'a>(
        &self,
        side_requests: &'a SideRequests,
        request: &ClientRequest,
        params: &Value,
        lines: Range<u64>,
    ) -> Option<&'a SideRequest> {
        let is_given = |side_request: &SideRequest| self.given.contains(&side_request.line);
        let next_of = |kind: &'a [SideRequest]| {
            let [from, to] = [lines.start, lines.end]
                .map(|line| kind.partition_point(|side_request| side_request.line < line));
            let kind = kind.get(from..to)?;
            kind.get(kind.partition_point(is_given)).or(kind.last())
        };
        let rank = |side_request: &&SideRequest| {
            let given = is_given(side_request);
            (
                misfit(side_request, request),
                given,
                if given { u64::MAX - side_request.line } else { side_request.line },
            )
        };
        let same = [false, true]
            .into_iter()
            .filter_map(|is_refused| next_of(side_requests.with(params, is_refused)));
        let same = same.min_by_key(rank);
        if matches!(request.method.role(), Role::Read | Role::Resume)
            || same.is_some_and(|side_request| !is_given(side_request))
        {
            return same;
        }
        // A refusal may have been for a mistake that this request does not make.
        let may_fit = |side_request: &&SideRequest| {
            !side_request.is_refused || self.options.is_lenient || request.method.drives()
        };
        side_requests
            .kinds
            .iter()
            .filter_map(|kind| next_of(kind))
            .filter(may_fit)
            .chain(same)
            .min_by_key(rank)
    }
}

/// How many of the request's params the recorded one lacks, or has besides.
fn misfit(side_request: &SideRequest, request: &ClientRequest) -> usize {
    let differing = |a: &Value, b: &Value| {
        a.as_object().into_iter().flatten().filter(|(key, value)| b[key] != **value).count()
    };
    differing(&side_request.params, &request.params)
        + differing(&request.params, &side_request.params)
}

/// Where a recorded read shows neither the future, nor the time before the client's latest step.
fn current_lines(cursor: &TrackCursor) -> Range<u64> {
    let latest_step = cursor.played().iter().rfind(|step| step.call().is_some());
    latest_step.map_or(0, |step| step.line + 1)..cursor.step().map_or(u64::MAX, |step| step.line)
}

fn adapt(
    side_request: &SideRequest,
    plan: &ReplayPlan,
    request: &ClientRequest,
    mut echo: Echo,
) -> Value {
    echo.cwd(cwd_of(&side_request.params).or(plan.cwd.as_deref()), &request.params);
    echo.applied(serde_json::from_slice(&side_request.response).unwrap_or_default())
}
