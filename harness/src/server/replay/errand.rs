//! Answers the requests that no track waits for: from the recording, from what has been played, or
//! with stock answers.

use serde_json::{Value, json};

use super::deck::{Deck, Pending};
use super::echo::{Echo, cwd_of};
use super::playbook::{Errand, Playbook};
use super::player::Player;
use super::{echo, history, stock};
use crate::protocol::{Role, Verb};

impl Player {
    /// The response, under any id. None if there is nothing to answer with.
    pub(super) fn errand(&mut self, request: &Pending) -> Option<Vec<u8>> {
        let home = self.decks.iter().position(|deck| deck.has(&request.params["threadId"]));
        let recalled = home.filter(|at| !self.decks[*at].is_open).and_then(|at| self.recall(at));
        let deck = recalled.as_ref().map(|(deck, _)| deck).or(home.map(|at| &self.decks[at]));
        let is_read = matches!(request.verb.role(), Role::Read | Role::Resume);
        let mut params = request.params.clone();
        deck.iter().for_each(|deck| deck.echo.unname(&mut params));
        let recorded = candidates(&self.playbook, request).filter(|errand| {
            !is_read
                || (errand.params == params && deck.is_none_or(|deck| is_current(deck, errand)))
        });
        // The first that fits best and was not given yet, so that repeated requests move on.
        let rank = |errand: &&Errand| (misfit(errand, request), self.given.contains(&errand.line));
        let chosen = recorded.min_by_key(|errand| {
            let (misfit, given) = rank(errand);
            (misfit, given, if given { u64::MAX - errand.line } else { errand.line })
        });
        if let Some(errand) = chosen {
            self.given.insert(errand.line);
            let echo = deck.map(|deck| deck.echo.clone()).unwrap_or_default();
            return Some(adapt(errand, &self.playbook, request, echo));
        }
        if let Some(deck) = deck.filter(|_| is_read) {
            let opening = deck.track.opening().or_else(|| self.side_track().opening())?;
            let result =
                history::result(request.verb, &params, opening, &deck.track.cues[..deck.cursor]);
            let response = json!({ "id": 0, "result": result }).to_string();
            let mut response = echo::frame(response.as_bytes());
            deck.echo.apply(&mut response);
            return Some(response.frame()?.1.to_vec());
        }
        let stock = stock::playbook(&self.playbook.version);
        let errand = candidates(stock, request).min_by_key(|errand| misfit(errand, request))?;
        let mut response = adapt(errand, stock, request, Echo::default());
        if request.verb == Verb::Initialize {
            let mut record = echo::frame(&response);
            let (own, wanted) =
                (format!("/{} ", stock.version), format!("/{} ", self.playbook.version));
            record.rewrite(|token| {
                (token.key() == "userAgent").then(|| token.text.replace(&own, &wanted))
            });
            response = echo::bytes_of(&record).to_vec();
        }
        Some(response)
    }
}

fn candidates<'a>(
    playbook: &'a Playbook,
    request: &Pending,
) -> impl Iterator<Item = &'a Errand> + use<'a> {
    playbook.errands.get(&request.method).into_iter().flatten()
}

/// How many of the request's params the recorded one lacks, or has besides.
fn misfit(errand: &Errand, request: &Pending) -> usize {
    let differing = |a: &Value, b: &Value| {
        a.as_object().into_iter().flatten().filter(|(key, value)| b[key] != **value).count()
    };
    differing(&errand.params, &request.params) + differing(&request.params, &errand.params)
}

/// Whether a recorded read shows neither the future, nor the time before the client's latest step.
fn is_current(deck: &Deck, errand: &Errand) -> bool {
    let latest_step = deck.track.cues[..deck.cursor].iter().rfind(|cue| cue.call().is_some());
    latest_step.is_none_or(|cue| cue.line < errand.line)
        && deck.cue().is_none_or(|cue| errand.line < cue.line)
}

fn adapt(errand: &Errand, playbook: &Playbook, request: &Pending, mut echo: Echo) -> Vec<u8> {
    echo.cwd(cwd_of(&errand.params).or(playbook.cwd.as_deref()), &request.params);
    let mut response = echo::frame(&errand.response);
    echo.apply(&mut response);
    echo::bytes_of(&response).to_vec()
}
