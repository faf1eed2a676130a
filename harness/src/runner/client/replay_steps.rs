//! Takes an app through the steps of a script, on a replay.

use std::slice;

use super::case_run::{CaseRun, Stop};
use super::checkpoint::Arrival;
use crate::case::script::{Event, Script, ScriptStep};
use crate::oracle::ServerRequests;
use crate::protocol::Role;
use crate::server::replay::TrackProgress;

pub async fn play(run: &mut CaseRun<'_>, script: &Script) -> Result<(), Stop> {
    for (index, step) in script.steps.iter().enumerate() {
        let later = &script.steps[index + 1..];
        match play_step(run, script, step, later.is_empty()).await {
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
    step: &ScriptStep,
    is_last: bool,
) -> Result<(), Stop> {
    match &step.event {
        Some(Event::Break { line, exit }) => run.break_connections(*line, *exit).await,
        Some(Event::Action(action)) => {
            run.control.release_until(step.until);
            run.act(slice::from_ref(action)).await?;
        }
        None => run.control.release_until(step.until),
    }
    for history in &step.histories {
        run.session.model.take_history(&history.chat, &history.turns);
    }
    for id in &step.withdrawn {
        run.session.model.requests.resolve(id);
    }

    let arrival = |run: &CaseRun<'_>| arrival(run, script, step.until);
    if step.skips_checkpoint && run.arrives_soon(arrival).await {
        return Ok(());
    }
    if is_last && script.is_silent {
        return run.fall_silent(arrival).await;
    }
    run.checkpoint(&step.expects, arrival).await?;
    let is_mid_turn = !step.expects.is_empty() && !run.is_at_rest();
    if !script.pause.is_zero() && (is_last || is_mid_turn) {
        run.pause(script.pause).await?;
    }
    Ok(())
}

fn arrival(run: &CaseRun<'_>, script: &Script, until: u64) -> Arrival {
    let model = run.model();
    if model.is_away {
        return Arrival::There;
    }
    if model.has_stopped_a_child() {
        return Arrival::AtFork;
    }
    let mut unresumed = Vec::new();
    for chat in script.chats.iter().filter(|chat| model.first_action(&chat.name).is_some()) {
        let progress = run.control.progress(&chat.thread);
        if progress.line > until {
            continue;
        }
        match why_behind(run, script, &chat.name, progress) {
            Arrival::AwaitsResume(chats) => unresumed.extend(chats),
            other => return other,
        }
    }
    Arrival::after_resumes(unresumed)
}

fn why_behind(run: &CaseRun<'_>, script: &Script, chat: &str, progress: TrackProgress) -> Arrival {
    let TrackProgress { line, awaits, asks } = progress;
    let model = run.model();
    let thread = model.thread_of(chat);
    let input = model.inputs().rfind(|sent| Some(&*sent.thread) == thread);
    // The progress lags while the replay speaks, so it alone does not show that no retry has come.
    let is_input_lost = input.is_some_and(|sent| sent.is_refused() || sent.at < model.broken_at);
    if (script.retries.contains(&line) && is_input_lost) || model.is_resume_refused(chat) {
        return Arrival::AtFork;
    }
    // It has not come back at all, or has only read the thread.
    let is_absent = line <= run.control.bounds().break_line
        && thread.is_some()
        && input.is_none_or(|sent| sent.at < model.broken_at);
    if is_absent || awaits == Some(Role::Resume) {
        return Arrival::AwaitsResume(vec![chat.into()]);
    }
    let is_unloaded =
        || model.has_ended_its_server() || thread.is_some_and(|id| model.is_unloaded(id));
    if awaits.is_none() && is_unloaded() {
        return Arrival::ServerClosed;
    }
    match asks {
        Some(method) => Arrival::Blocked(ServerRequests::never_answered(&method)),
        None => Arrival::blocked(run),
    }
}
