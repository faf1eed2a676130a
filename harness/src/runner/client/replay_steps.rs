//! The steps of a script on a replay.

use super::case_run::{CaseRun, Stop};
use super::checkpoint::Arrival;
use super::steps::Stepper;
use crate::case::script::{Event, Script, ScriptStep};
use crate::case::{Action, Expect};
use crate::oracle::ServerRequests;
use crate::protocol::Role;
use crate::server::replay::TrackProgress;

pub struct ReplaySteps<'a>(pub &'a Script);

impl Stepper for ReplaySteps<'_> {
    async fn begin(&self, run: &mut CaseRun<'_>, index: usize) -> Result<(), Stop> {
        let step = &self.0.steps[index];
        match &step.event {
            Some(Event::Break { line, exit }) => run.break_connections(*line, *exit).await,
            // A replay does not wait for that request, and must not tell of its effect before it.
            Some(Event::Action(action @ Action::Archive { .. })) => {
                run.act_in(step.manner, action).await?;
                run.wait_until(run.patience(), |run| run.model().pending_action(true).is_none())
                    .await;
                run.control.release_until(step.until);
            }
            Some(Event::Action(action)) => {
                run.control.release_until(step.until);
                run.act_in(step.manner, action).await?;
            }
            None => run.control.release_until(step.until),
        }
        for history in &step.histories {
            run.session.model.take_history(&history.chat, &history.turns);
        }
        if matches!(step.event, Some(Event::Action(Action::Reload { .. }))) {
            run.await_rest().await;
        }
        Ok(())
    }

    fn arrival(&self, run: &CaseRun<'_>, index: usize) -> Arrival {
        arrival(run, self.0, self.0.steps[index].until)
    }

    fn expects<'a>(&self, step: &'a ScriptStep) -> &'a [Expect] {
        &step.expects
    }
}

fn arrival(run: &CaseRun<'_>, script: &Script, until: u64) -> Arrival {
    let model = run.model();
    if model.is_away {
        return Arrival::There;
    }
    if model.has_stopped_a_child() || model.requests.has_other_order {
        return Arrival::AtFork;
    }
    if matches!(model.pending_action(false), Some(Action::Archive { .. })) {
        return Arrival::blocked(run);
    }
    let mut unresumed = Vec::new();
    for chat in script.chats.iter().filter(|chat| model.first_action(&chat.name).is_some()) {
        let progress = run.control.progress(&chat.thread);
        // An app may archive a thread from a server that has not loaded it.
        if progress.line > until || model.is_archived(&chat.name) {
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
