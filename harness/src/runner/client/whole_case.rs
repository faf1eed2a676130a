//! What is judged of a case as a whole, before its first step and after its last.

use codex_projection::{Frame, Side};

use super::case_run::{CaseRun, Stop};
use super::replay_steps::ReplaySteps;
use super::{live_steps, steps};
use crate::case::Scenario;
use crate::case::script::Script;
use crate::oracle::Verdict;
use crate::protocol::exchanges;
use crate::protocol::payload::each_string;
use crate::server::proxy::Proxy;

/// An app that starts codex before its hello may end with an error, if the case makes that start fail.
pub fn without_hello(run: &mut CaseRun<'_>, script: &Script, stop: Stop) -> Stop {
    run.session.catch_up();
    let has_ended = matches!(&stop, Stop::Violation(one) if one.verdict == Verdict::Crash);
    if has_ended && script.may_fail_to_start() && run.session.has_client_frame {
        return Stop::GaveUp;
    }
    stop
}

/// Takes an app through its script.
pub async fn play(
    run: &mut CaseRun<'_>,
    script: &Script,
    proxy: Option<&Proxy>,
) -> Result<(), Stop> {
    let played = match proxy {
        Some(proxy) => live_steps::play(run, script, proxy).await,
        None => steps::play(run, script, &ReplaySteps(script)).await,
    };
    match &played {
        Err(Stop::Violation(_)) if run.has_overslept => {
            let why =
                "this machine was so slow that the server was silent until the app's deadline";
            run.session.model.may_stop_from = Some(0);
            return Err(Stop::Inconclusive(why.into()));
        }
        Err(Stop::Violation(_) | Stop::Error(_) | Stop::Suspected(_)) => return played,
        Ok(()) | Err(Stop::Forked { .. }) if script.closes_app && !run.hello.stays_open => {
            run.close_app().await?
        }
        Ok(()) => run.check_servers().await?,
        Err(_) => {}
    }
    match run.waivers.first.take() {
        Some((violation, report)) => {
            run.report = report;
            Err(violation.into())
        }
        None => played,
    }
}

/// A case about the response to an optional request says nothing of a client that never sends that.
pub fn require_subject(run: &CaseRun<'_>, scenario: &Scenario) -> Result<(), Stop> {
    let subjects = scenario.optional_subjects();
    let mut requests =
        exchanges(&run.session.recording.records).filter(|one| one.is_request_of(Side::Client));
    if subjects.is_empty()
        || requests.any(|one| subjects.iter().any(|own| own == one.method_name()))
    {
        return Ok(());
    }
    Err(Stop::Skipped(format!("the client never sends {}", subjects[0])))
}

/// A client may send a value of a later release back. That release would take it, and this codex does not.
pub fn require_no_echo(run: &mut CaseRun<'_>, scenario: &Scenario) -> Result<(), Stop> {
    let invented = scenario.invented_values();
    if invented.is_empty() {
        return Ok(());
    }
    run.session.catch_up();
    let records = &run.session.recording.records;
    for response in exchanges(records) {
        let (Frame::Response { outcome: Err(_), .. }, Some(request)) =
            (&response.frame, &response.request)
        else {
            continue;
        };
        let mut echoed = None;
        each_string(&mut records[request.at].json().unwrap_or_default(), &mut |text| {
            echoed = echoed.or(invented.iter().find(|value| *value == text));
        });
        if let Some(value) = echoed {
            let why =
                format!("the client sends {value:?} back, which only a later codex would take");
            return Err(Stop::Skipped(why));
        }
    }
    Ok(())
}
