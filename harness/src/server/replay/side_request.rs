//! Answers the requests that no track waits for: from the recording, from what has been played, with
//! stock answers, or as a last resort by improvising.

use std::ops::Range;

use serde_json::{Value, json};

use super::cursor::{Deck, Pending};
use super::echo::{Echo, cwd_of};
use super::list::cut_page;
use super::plan::{Errand, Errands, ReplayPlan};
use super::player::Player;
use super::{defaults, history};
use crate::codex::survey::{RequestRules, ThreadState};
use crate::protocol::payload::walk;
use crate::protocol::{Method, Role};

impl Player {
    /// The frames to send. The response is under any id. None if there is nothing to answer with.
    pub(super) fn errand(&mut self, request: &Pending, home: Option<usize>) -> Option<Vec<Value>> {
        let mut frames = match self.recorded(request, home) {
            Some((response, is_as_asked)) if is_as_asked || self.terms.is_lenient => {
                return Some(vec![response]);
            }
            Some((response, _)) => vec![response],
            None if self.terms.is_lenient => return None,
            None => self.improvise(request, home)?,
        };
        for frame in frames.iter_mut().filter(|frame| frame.get("result").is_some()) {
            self.add_threads(request, &mut frame["result"]);
            self.add_names(&mut frame["result"]);
            let is_real = request.params["cursor"]
                .as_str()
                .is_some_and(|cursor| self.playbook.mentions(cursor));
            if !is_real && cut_page(request.verb, &mut frame["result"], &request.params).is_none() {
                let habits = RequestRules::nearest(&self.playbook.version)
                    .survey
                    .methods
                    .get(&request.method);
                if let Some(error) =
                    habits.and_then(|habits| habits.error(ThreadState::BadCursor, &json!({})))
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
        for deck in self.decks.iter().filter(|deck| deck.name.is_some()) {
            walk(result, &mut |value| {
                if value["id"] == deck.root() && value.get("preview").is_some() {
                    value["name"] = json!(deck.name);
                }
            });
        }
    }

    /// A response from the recording or the stock, and whether it was given to this very request.
    fn recorded(&mut self, request: &Pending, home: Option<usize>) -> Option<(Value, bool)> {
        let recalled = home.filter(|at| !self.decks[*at].is_open).and_then(|at| self.recall(at));
        let deck = recalled.as_ref().map(|(deck, _)| deck).or(home.map(|at| &self.decks[at]));
        let is_read = matches!(request.verb.role(), Role::Read | Role::Resume);
        let mut params = request.params.clone();
        deck.iter().for_each(|deck| deck.echo.unname(&mut params));
        let lines = deck.filter(|_| is_read).map_or(0..u64::MAX, current_lines);
        let errands = self.playbook.errands.get(&request.method);
        let chosen = errands.and_then(|errands| self.choose(errands, request, &params, lines));
        if let Some(errand) = chosen {
            let is_as_asked = self.given.insert(errand.line) && errand.params == params;
            let echo = deck.map(|deck| deck.echo.clone()).unwrap_or_default();
            let is_page = errand.params == params
                && (is_read || !params["cursor"].is_null() || !params["limit"].is_null());
            return Some((adapt(errand, &self.playbook, request, echo), is_as_asked || is_page));
        }
        if let Some(deck) = deck.filter(|_| is_read) {
            let limit = self.limit();
            if let Some(refusal) = deck.refused_resume(limit).filter(|_| !self.terms.is_lenient) {
                return Some((deck.echo.applied(serde_json::from_slice(refusal).ok()?), true));
            }
            let opening = deck.track.opening().or_else(|| self.side_track().opening())?;
            let result = history::result(request.verb, &params, opening, deck.past(limit));
            return Some((deck.echo.applied(json!({ "id": 0, "result": result })), false));
        }
        let stock = defaults::playbook(&self.playbook.version);
        let errand = stock
            .errands
            .get(&request.method)?
            .all()
            .min_by_key(|errand| (misfit(errand, request), errand.line))?;
        let mut response = adapt(errand, stock, request, Echo::default());
        if let Some(Value::String(agent)) =
            response.pointer_mut("/result/userAgent").filter(|_| request.verb == Method::Initialize)
        {
            *agent = agent
                .replace(&format!("/{} ", stock.version), &format!("/{} ", self.playbook.version));
        }
        Some((response, false))
    }

    /// The first within `lines` that fits best and was not given yet, so that repeated requests move on.
    fn choose<'a>(
        &self,
        errands: &'a Errands,
        request: &Pending,
        params: &Value,
        lines: Range<u64>,
    ) -> Option<&'a Errand> {
        let is_given = |errand: &Errand| self.given.contains(&errand.line);
        let next_of = |kind: &'a [Errand]| {
            let [from, to] = [lines.start, lines.end]
                .map(|line| kind.partition_point(|errand| errand.line < line));
            let kind = kind.get(from..to)?;
            kind.get(kind.partition_point(is_given)).or(kind.last())
        };
        let rank = |errand: &&Errand| {
            let given = is_given(errand);
            (
                misfit(errand, request),
                given,
                if given { u64::MAX - errand.line } else { errand.line },
            )
        };
        let same = [false, true]
            .into_iter()
            .filter_map(|is_refused| next_of(errands.with(params, is_refused)));
        let same = same.min_by_key(rank);
        if matches!(request.verb.role(), Role::Read | Role::Resume)
            || same.is_some_and(|errand| !is_given(errand))
        {
            return same;
        }
        // A refusal may have been for a mistake that this request does not make.
        let may_fit =
            |errand: &&Errand| !errand.is_refused || self.terms.is_lenient || request.verb.drives();
        errands
            .kinds
            .iter()
            .filter_map(|kind| next_of(kind))
            .filter(may_fit)
            .chain(same)
            .min_by_key(rank)
    }
}

/// How many of the request's params the recorded one lacks, or has besides.
fn misfit(errand: &Errand, request: &Pending) -> usize {
    let differing = |a: &Value, b: &Value| {
        a.as_object().into_iter().flatten().filter(|(key, value)| b[key] != **value).count()
    };
    differing(&errand.params, &request.params) + differing(&request.params, &errand.params)
}

/// Where a recorded read shows neither the future, nor the time before the client's latest step.
fn current_lines(deck: &Deck) -> Range<u64> {
    let latest_step = deck.played().iter().rfind(|cue| cue.call().is_some());
    latest_step.map_or(0, |cue| cue.line + 1)..deck.cue().map_or(u64::MAX, |cue| cue.line)
}

fn adapt(errand: &Errand, playbook: &ReplayPlan, request: &Pending, mut echo: Echo) -> Value {
    echo.cwd(cwd_of(&errand.params).or(playbook.cwd.as_deref()), &request.params);
    echo.applied(serde_json::from_slice(&errand.response).unwrap_or_default())
}
