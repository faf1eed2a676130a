//! Takes a one-turn driver through its script. It gets all its actions at once, and nothing holds
//! its backend back. The one checkpoint is its result.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use codex_projection::Body;
use tokio::time::timeout;

use super::case_run::{CaseRun, Stop};
use super::waits::LINGER;
use crate::case::script::Script;
use crate::case::{Action, CheckSection};
use crate::oracle::{Cause, Decider, ExpectedView, Verdict, View, Violation, wire};
use crate::protocol::MAIN;

/// A driver does not say when it has written its result, so the looks come this far apart.
const LOOK_GAP: Duration = Duration::from_millis(25);

/// Node's exit code when a top-level `await` has nothing left that could end it.
const UNSETTLED: i32 = 13;

pub async fn play(
    run: &mut CaseRun<'_>,
    script: &Script,
    actions: &[Action],
    check: &CheckSection,
) -> Result<(), Stop> {
    run.session.model.requests.decider = Decider::Case(check.answer, check.chief_rule());
    if script.is_silent {
        run.waits = run.waits.for_deadline();
    }
    run.act(actions).await?;
    let result = await_result(run).await;
    run.end_processes().await;

    let wrong = match result {
        Ok(view) => judge(run, check, view),
        // The guide asks a driver only to accept approvals.
        Err(NoResult::Quiet(_)) if run.model().requests.has_unanswered_question() => {
            let why = "the client waits for its user to answer a question; a driver that answers gets a verdict";
            return Err(Stop::Inconclusive(why.into()));
        }
        Err(no_result) => Some(no_result.violation(run, check)),
    };
    match (omission(run), wrong) {
        (Some(omission), Some(wrong)) => Err(omission.followed_by(wrong).into()),
        (Some(violation), None) | (None, Some(violation)) => Err(violation.into()),
        (None, None) => Ok(()),
    }
}

/// How a driver came to give no result.
enum NoResult {
    Exited(ExitStatus),
    Quiet(Duration),
    /// It was never quiet for long, and never done.
    Busy(Duration),
    Unreadable(Violation),
}

/// Its session growing is its sign of life.
async fn await_result(run: &mut CaseRun<'_>) -> Result<View, NoResult> {
    let began = Instant::now();
    let mut changed = began;
    loop {
        let status = timeout(LOOK_GAP, run.driver.exited()).await.ok();
        let view = run.driver.look(MAIN, run.patience()).await.map_err(NoResult::Unreadable)?;
        if !view.busy {
            return Ok(last_result(run, view).await);
        }
        let known = run.session.recording.records.len();
        run.session.catch_up();
        if run.session.recording.records.len() > known {
            changed = Instant::now();
            run.is_starting = false;
        }
        if let Some(status) = status {
            return Err(NoResult::Exited(status));
        } else if changed.elapsed() > run.patience() {
            return Err(NoResult::Quiet(run.patience()));
        } else if began.elapsed() > run.waits.cap() {
            return Err(NoResult::Busy(run.waits.cap()));
        } else if changed.elapsed() > run.waits.idle(run.has_cause_to_be_slow()) {
            run.release_core();
        }
    }
}

/// The driver has a moment to exit, in which it may write its result again.
async fn last_result(run: &mut CaseRun<'_>, first: View) -> View {
    let _ = timeout(LINGER, run.driver.exited()).await;
    match run.driver.look(MAIN, run.patience()).await {
        Ok(view) if !view.busy => view,
        _ => first,
    }
}

fn judge(run: &mut CaseRun<'_>, check: &CheckSection, view: View) -> Option<Violation> {
    let expected = ExpectedView::of_result(check, run.model(), &run.session.recording);
    let members = expected.compare(&view, &run.hello.can);
    let wrong = run.keep_comparison(MAIN.into(), view, members);
    match wrong {
        Some(violation) if violation.cause != Cause::Driver => Some(violation),
        made_up => run.model().requests.missing_answer().or(made_up),
    }
}

/// An action that the client has not carried out. A server that has said nothing leaves it no way to.
fn omission(run: &CaseRun<'_>) -> Option<Violation> {
    if run.session.has_client_frame && !run.session.has_server_frame {
        return None;
    }
    let never_sent = run.unless_never_spoke(wire::never_sent(run.model())?);
    // The driver has ended, so it is no hang unless the driver's own end says so.
    Some(Violation { verdict: Verdict::Fail, ..never_sent })
}

impl NoResult {
    fn violation(self, run: &CaseRun<'_>, check: &CheckSection) -> Violation {
        let witnessed = run.session.witnessed();
        let has_lost_server = witnessed
            .iter()
            .any(|record| matches!(record.body, Body::Exit { code, .. } if code != Some(0)));
        let how = match self {
            Self::Unreadable(violation) => return violation,
            // A runtime such as Node exits once nothing is left that could wake it.
            Self::Exited(status)
                if status.code() == Some(UNSETTLED) || (status.success() && has_lost_server) =>
            {
                format!(
                    "ended ({status}) while it was still waiting, as for a promise that never settles"
                )
            }
            Self::Exited(status) => {
                let cause = if status.success() { Cause::Driver } else { Cause::Error };
                let message =
                    format!("the driver ended ({status}) and wrote nothing to $CONFORM_RESULT");
                return Violation::driver_lost(Verdict::Crash, cause, message);
            }
            Self::Quiet(wait) if witnessed.is_empty() => {
                format!("had not started codex after {wait:?}; --timeout sets a third of that")
            }
            Self::Quiet(wait) => format!("was ended after {wait:?} of silence"),
            Self::Busy(cap) => {
                format!("was still busy after {cap:?}, the most that a case may take")
            }
        };
        let message = format!("the driver wrote no result, and {how}");
        Violation::driver_lost(Verdict::Hang, Cause::Silence, message).under(check.chief_rule())
    }
}
