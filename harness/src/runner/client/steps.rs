//! Takes an app through the steps of a script, on either backend.

use super::case_run::{CaseRun, Stop};
use super::checkpoint::Arrival;
use super::list;
use crate::case::Expect;
use crate::case::script::{Manner, Script, ScriptStep};

/// What a step takes of a backend. Steps go by their indexes.
pub trait Stepper {
    /// Brings the step's event about, and lets the backend go on to its checkpoint.
    async fn begin(&self, run: &mut CaseRun<'_>, index: usize) -> Result<(), Stop>;

    fn arrival(&self, run: &CaseRun<'_>, index: usize) -> Arrival;

    /// Those of the scenario that the session is sure to meet.
    fn expects<'a>(&self, step: &'a ScriptStep) -> &'a [Expect];

    /// After a checkpoint: whether the backend has gone on, so that it takes another.
    fn goes_on(&self, _run: &CaseRun<'_>, _index: usize) -> bool {
        false
    }
}

pub async fn play(
    run: &mut CaseRun<'_>,
    script: &Script,
    stepper: &impl Stepper,
) -> Result<(), Stop> {
    run.report.steps.extend_from_slice(&script.prelude);
    for index in 0..script.steps.len() {
        run.routine.step = index;
        let later = &script.steps[index + 1..];
        match play_step(run, script, stepper, index).await {
            Err(Stop::Forked { .. }) if later.iter().any(|step| step.event.is_some()) => {
                return Err(Stop::Forked { is_at_end: false });
            }
            played => played?,
        }
    }
    Ok(())
}

async fn play_step(
    run: &mut CaseRun<'_>,
    script: &Script,
    stepper: &impl Stepper,
    index: usize,
) -> Result<(), Stop> {
    let step = &script.steps[index];
    let is_last = index + 1 == script.steps.len();
    // The app may be loading a chat from the silent server, until its deadline.
    if script.is_silent
        && script.steps[index..].iter().take(2).any(|one| one.manner == Manner::MayFail)
    {
        run.waits = run.waits.for_deadline();
    }
    run.setting.is_silent |= script.is_silent && step.manner == Manner::MayFail;
    stepper.begin(run, index).await?;
    run.report.steps.extend_from_slice(&step.others);
    for id in &step.withdrawn {
        run.session.model.requests.resolve(id);
    }

    let arrival = |run: &CaseRun<'_>| stepper.arrival(run, index);
    if step.manner == Manner::Withheld {
        return Ok(());
    }
    if step.skips_checkpoint && run.arrives(arrival).await {
        return Ok(());
    }
    if is_last && script.is_silent {
        return run.fall_silent(arrival).await;
    }
    if step.is_routine && run.pass_unseen(arrival).await? {
        return Ok(());
    }
    run.checkpoint(stepper.expects(step), arrival).await?;
    if stepper.goes_on(run, index) {
        run.checkpoint(&[], arrival).await?;
    }
    if step.lists {
        list::check(run).await?;
    }
    let is_mid_turn = !step.expects.is_empty() && !run.is_at_rest();
    if !script.pause.is_zero() && (is_last || is_mid_turn) {
        run.pause(script.pause).await?;
    } else if !step.pause.is_zero() {
        run.pause(step.pause).await?;
    }
    Ok(())
}
