//! Sets a one-turn driver's error beside what it does on a like case.
//!
//! Some clients raise an error for every failed turn, and that is fair. One that raises only for what
//! is new in a case has stumbled.

use codex_projection::{Recording, Side};

use super::case_run::Stop;
use super::conclusion::FinishedRun;
use crate::case::{Scenario, Transform, TurnStatus};
use crate::oracle::{Cause, Violation};
use crate::platform::terminal::shorten;
use crate::protocol::{Method, exchanges};

/// The built-in case to compare with, if `run` calls for one.
pub fn name<'a>(scenario: &'a Scenario, run: &FinishedRun) -> Option<&'a str> {
    run.raised_error()?;
    match &scenario.check()?.like {
        Some(name) => Some(name),
        None if exits_after_turn(scenario, &run.session.recording) => Some("plain-turn"),
        None => None,
    }
}

/// Changes how `run` has ended, if `usual` shows it in another light.
pub fn compare(scenario: &Scenario, run: &mut FinishedRun, usual: &FinishedRun) {
    match scenario.check().and_then(|check| check.like.as_deref()) {
        Some(name) if run.stop.is_none() => run.stop = difference(run, name, usual).map(Into::into),
        Some(_) => {}
        None => {
            if let Some(method) = request_after_turn(&usual.session.recording) {
                run.stop = Some(Stop::Inconclusive(format!(
                    "the client sends {method} after a turn, and here the server has exited by then"
                )));
            }
        }
    }
}

/// Whether the case has the server exit, and the last that the client heard was the end of a turn.
fn exits_after_turn(scenario: &Scenario, session: &Recording) -> bool {
    let last = exchanges(&session.records).filter(|paired| paired.from == Side::Server).last();
    scenario.file.derive.iter().any(|change| matches!(change.value, Transform::Exit { .. }))
        && last.is_some_and(|paired| paired.method() == Method::TurnCompleted)
}

fn request_after_turn(session: &Recording) -> Option<String> {
    let frames = exchanges(&session.records);
    let mut later = frames.skip_while(|paired| paired.method() != Method::TurnCompleted);
    later
        .find(|paired| paired.is_request_of(Side::Client))
        .map(|paired| paired.method_name().into())
}

fn difference(run: &FinishedRun, name: &str, usual: &FinishedRun) -> Option<Violation> {
    let usual_status = usual.view.as_ref()?.outcome?;
    let is_alike = usual_status == TurnStatus::Error && (quotes_codex(run) || !quotes_codex(usual));
    if is_alike || usual_status == TurnStatus::Completed {
        return None;
    }
    let [own_text, usual_text] = [run, usual].map(|run| shorten(run.text(), 200));
    let message = format!(
        "the client raised {own_text:?}; on {name}, which differs only in that, it reports {usual_status} {usual_text:?}"
    );
    Some(Violation::fail(Cause::Error, message))
}

/// Whether the result has the message of the error that failed the turn.
fn quotes_codex(run: &FinishedRun) -> bool {
    let frames = exchanges(&run.session.recording.records);
    let mut ends =
        frames.filter(|one| matches!(one.method(), Method::Error | Method::TurnCompleted));
    let message = ends.find_map(|paired| {
        let params = &paired.record.json()?["params"];
        let message = params["error"]["message"].as_str();
        message.or(params["turn"]["error"]["message"].as_str()).map(str::to_owned)
    });
    message.is_some_and(|message| run.text().contains(&message))
}
