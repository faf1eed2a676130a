//! Answers the requests that no track waits for: from the recording, from what has been played, or
//! with stock answers.

use serde_json::{Value, json};

use super::{
    echo::{self, Echo, cwd_of},
    history,
    lane::{Lane, Request},
    player::Player,
    script::{Errand, Script},
    stock,
};

const READS: [&str; 4] = ["thread/read", "thread/resume", "thread/turns/list", "thread/items/list"];

impl Player {
    /// The response, under any id. None if there is nothing to answer with.
    pub(super) fn errand(&mut self, request: &Request) -> Option<Vec<u8>> {
        let home = self.lanes.iter().position(|lane| lane.has(&request.params["threadId"]));
        let recalled = home.filter(|at| !self.lanes[*at].is_open).and_then(|at| self.recall(at));
        let lane = recalled.as_ref().map(|(lane, _)| lane).or(home.map(|at| &self.lanes[at]));
        let is_read = READS.contains(&&*request.method);
        let recorded = candidates(&self.script, request).filter(|errand| {
            !is_read
                || (errand.params == request.params
                    && lane.is_none_or(|lane| is_current(lane, errand)))
        });
        // The first that fits best and was not given yet, so that repeated requests move on.
        let rank = |errand: &&Errand| (misfit(errand, request), self.given.contains(&errand.line));
        let chosen = recorded.min_by_key(|errand| {
            let (misfit, given) = rank(errand);
            (misfit, given, if given { u64::MAX - errand.line } else { errand.line })
        });
        if let Some(errand) = chosen {
            self.given.insert(errand.line);
            let echo = lane.map(|lane| lane.echo.clone()).unwrap_or_default();
            return Some(adapt(errand, &self.script, request, echo));
        }
        if let Some(lane) = lane.filter(|_| is_read) {
            let thread = request.params["threadId"].as_str()?;
            let opening = stock::opening(&lane.track).unwrap_or_else(|| {
                stock::thread_result(&self.script.stock, &lane.track.threads[0])
            });
            let turns = history::turns(&lane.track.cues[..lane.cursor], thread);
            let result = history::result(&request.method, &request.params, opening, turns);
            let response = json!({ "id": 0, "result": result }).to_string();
            let mut response = echo::frame(response.as_bytes());
            lane.echo.apply(&mut response);
            return Some(response.frame()?.1.to_vec());
        }
        let stock = stock::script(&self.script.stock);
        let errand = candidates(stock, request).min_by_key(|errand| misfit(errand, request))?;
        let mut response = adapt(errand, stock, request, Echo::default());
        if request.method == "initialize" {
            let mut record = echo::frame(&response);
            let (own, wanted) =
                (format!("/{} ", stock.version), format!("/{} ", self.script.version));
            record.rewrite(|token| {
                (token.key() == "userAgent").then(|| token.text.replace(&own, &wanted))
            });
            response = record.frame()?.1.to_vec();
        }
        Some(response)
    }
}

fn candidates<'a>(
    script: &'a Script,
    request: &Request,
) -> impl Iterator<Item = &'a Errand> + use<'a> {
    script.errands.get(&request.method).into_iter().flatten()
}

/// How many of the request's params the recorded one lacks, or has besides.
fn misfit(errand: &Errand, request: &Request) -> usize {
    let differing = |a: &Value, b: &Value| {
        a.as_object().into_iter().flatten().filter(|(key, value)| b[key] != **value).count()
    };
    differing(&errand.params, &request.params) + differing(&request.params, &errand.params)
}

/// Whether a recorded read shows neither the future, nor the time before the client's latest step.
fn is_current(lane: &Lane, errand: &Errand) -> bool {
    let latest_step = lane.track.cues[..lane.cursor].iter().rfind(|cue| cue.call().is_some());
    latest_step.is_none_or(|cue| cue.line < errand.line)
        && lane.cue().is_none_or(|cue| errand.line < cue.line)
}

fn adapt(errand: &Errand, script: &Script, request: &Request, mut echo: Echo) -> Vec<u8> {
    echo.cwd(cwd_of(&errand.params).or(script.cwd.as_deref()), &request.params);
    let mut response = echo::frame(&errand.response);
    echo.apply(&mut response);
    response.frame().map(|(_, bytes)| bytes.to_vec()).unwrap_or_default()
}
