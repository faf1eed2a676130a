//! The steps of a script on real codex.
//!
//! An app may take another path than the recorded client did. The script is then left, the user goes on
//! as far as that makes sense, and the oracle judges the session that the app has.

use super::case_run::{CaseRun, Stop};
use super::checkpoint::Arrival;
use super::steps::{self, Stepper};
use crate::case::script::{Event, Manner, Script, ScriptStep};
use crate::case::{Action, Expect};
use crate::oracle::{Cause, ExpectedView, SentRequest, SessionModel, Violation};
use crate::platform::process::Exit;
use crate::platform::terminal::shorten;
use crate::protocol::{Method, Role, Rule};
use crate::server::proxy::{Progress, Proxy, Refusal, missing_landmark};

struct LiveSteps<'a> {
    script: &'a Script,
    proxy: &'a Proxy,
}

pub async fn play(run: &mut CaseRun<'_>, script: &Script, proxy: &Proxy) -> Result<(), Stop> {
    steps::play(run, script, &LiveSteps { script, proxy }).await?;
    if !proxy.is_off_script() {
        return Ok(());
    }
    match missing_landmark(&script.recording, &run.session.recording) {
        // The user's no has ended the turn.
        Some(_) if run.model().requests.has_canceled && run.is_at_rest() => Ok(()),
        Some(landmark) => Err(left_script(&format!("codex never sent {landmark}"))),
        None if !run.is_at_rest() => Err(left_script("its last turn is still running")),
        None => Ok(()),
    }
}

impl Stepper for LiveSteps<'_> {
    async fn begin(&self, run: &mut CaseRun<'_>, index: usize) -> Result<(), Stop> {
        let Some(event) = &self.script.steps[index].event else {
            self.proxy.release(index);
            return Ok(());
        };
        self.proxy.approach(index);
        if !run.wait_until(run.waits.codex(), |_| self.proxy.is_due(index)).await {
            return Err(left_script("codex did not come to the user's next step"));
        }
        match event {
            Event::Break { exit, .. } => self.break_connections(run, index, *exit).await,
            Event::Action(
                action @ (Action::Reconnect | Action::Open { .. } | Action::Reload { .. }),
            ) => {
                return self.load_chats(run, index, action).await;
            }
            Event::Action(action) => self.act(run, index, action).await?,
        }
        self.proxy.release(index);
        Ok(())
    }

    fn arrival(&self, run: &CaseRun<'_>, index: usize) -> Arrival {
        let model = run.model();
        let progress = self.proxy.progress(index);
        if model.is_away || (progress.is_silent && progress.is_written) {
            return Arrival::There;
        }
        let is_there = progress.is_there && !progress.is_off_script;
        if self.is_at_fork(model, index, &progress) {
            return Arrival::AtFork;
        }
        let is_pending = model.pending_action(false).is_some();
        if let Some(refusal) = progress.refused.filter(|_| is_pending || !is_there) {
            return refused(model, &refusal);
        }
        if progress.is_written && run.has_put_off_an_action() {
            return if progress.is_off_script { Arrival::OffScript } else { Arrival::Behind };
        }
        if is_pending || !progress.is_written {
            return Arrival::blocked(run);
        }
        if let Some(lane) = progress.awaits_resume {
            let chats = model.chats();
            let chat = chats.iter().find(|chat| **chat == lane).or(chats.first());
            return Arrival::after_resumes(chat.map(|chat| chat.to_string()).into_iter().collect());
        }
        if is_there {
            Arrival::There
        } else if let Some(violation) = model.requests.overdue().or_else(|| unheard_turn(model)) {
            Arrival::Blocked(violation)
        } else if progress.is_off_script
            || model.has_stopped_a_child()
            || model.requests.has_canceled
        {
            Arrival::OffScript
        } else if model.has_ended_its_server() {
            Arrival::ServerClosed
        } else {
            Arrival::Behind
        }
    }

    /// Frames of different threads come in another order each time, so only the oracle knows what is right.
    fn expects<'a>(&self, _: &'a ScriptStep) -> &'a [Expect] {
        &[]
    }

    fn goes_on(&self, run: &CaseRun<'_>, index: usize) -> bool {
        let has_left = matches!(self.arrival(run, index), Arrival::Behind | Arrival::OffScript);
        let has_put_off = run.has_put_off_an_action();
        if !has_left || (self.proxy.is_off_script() && !has_put_off) {
            return false;
        }
        self.proxy.leave_script();
        if has_put_off {
            self.proxy.pass_over(index);
        }
        true
    }
}

impl LiveSteps<'_> {
    async fn break_connections(&self, run: &mut CaseRun<'_>, index: usize, exit: Option<Exit>) {
        let begun = self.proxy.begin_break_of(index, exit);
        // In this order, so that new connections are held before the app learns of the break.
        tokio::join!(biased; run.break_connections(0, exit), begun.finish());
    }

    async fn act(&self, run: &mut CaseRun<'_>, index: usize, action: &Action) -> Result<(), Stop> {
        let progress = self.proxy.progress(index);
        if (progress.is_off_script || progress.has_overshot) && !is_possible(run.model(), action) {
            return Err(left_script(&format!("the moment has passed at which the user {action}")));
        }
        let manner = self.script.steps[index].manner;
        // An app that gives up may stop its turn, and wait for the end of that.
        if manner == Manner::AfterDeadline {
            self.proxy.release(index);
        }
        run.act_in(manner, action).await?;
        // What has been held stays so until the action is on its way, since that may be a race with it.
        run.wait_until(run.waits.action(), |run| run.model().pending_action(false).is_none()).await;
        Ok(())
    }

    /// The oracle takes the history that codex has, whether or not the app asks for it.
    async fn load_chats(
        &self,
        run: &mut CaseRun<'_>,
        index: usize,
        action: &Action,
    ) -> Result<(), Stop> {
        let chats = self.loaded_chats(index, action);
        let threads = Vec::from_iter(chats.iter().filter_map(|chat| self.proxy.thread(chat)));
        let histories = self.proxy.histories(&threads).await;
        let histories = histories
            .map_err(|error| left_script(&format!("its history cannot be read: {error}")))?;
        let is_reload = matches!(action, Action::Reload { .. });
        if !is_reload {
            self.proxy.release(index);
        }
        run.act_in(self.script.steps[index].manner, &self.proxy.with_own_thread(action)).await?;
        for (chat, turns) in chats.iter().zip(&histories) {
            run.session.model.take_history(chat, turns);
        }
        // No frame shows that a reload is over, and the view may be right before it has begun.
        if is_reload {
            run.await_rest().await;
            self.proxy.release(index);
            self.proxy.pass_over(index);
        }
        Ok(())
    }

    /// Those that the recorded client loads, from this action up to the next one of its kind.
    fn loaded_chats<'a>(&'a self, index: usize, action: &'a Action) -> Vec<&'a str> {
        match action {
            Action::Open { chat, .. } | Action::Reload { chat } => vec![chat],
            Action::Reconnect => {
                let is_loading = |step: &&ScriptStep| {
                    !matches!(
                        step.event,
                        Some(
                            Event::Break { .. }
                                | Event::Action(Action::Open { .. } | Action::Reload { .. })
                        )
                    )
                };
                let steps = self.script.steps[index..].iter().take_while(is_loading);
                let mut chats =
                    Vec::from_iter(steps.flat_map(|step| &step.histories).map(|one| &*one.chat));
                chats.retain(|chat| self.proxy.thread(chat).is_some());
                chats.sort();
                chats.dedup();
                chats
            }
            _ => Vec::new(),
        }
    }

    /// Whether the scenario goes on with something that the recorded client did, and an app need not.
    fn is_at_fork(&self, model: &SessionModel, index: usize, progress: &Progress) -> bool {
        if progress.refused.is_some() {
            return false;
        }
        let until = self.script.steps[index].until;
        let has_retry =
            progress.awaits_input && self.script.retries.iter().any(|line| *line <= until);
        let is_lost =
            latest_input(model).is_some_and(|sent| sent.is_refused() || sent.at < model.broken_at);
        let is_send_due = model.pending_action(false).is_some();
        let is_reload =
            |step: &ScriptStep| matches!(step.event, Some(Event::Action(Action::Reload { .. })));
        let tries_again = self.script.steps[index + 1..].iter().any(is_reload);
        (has_retry && is_lost && !is_send_due)
            || ((!progress.is_there || is_send_due)
                && !tries_again
                && model.chats().iter().any(|chat| model.is_resume_refused(chat)))
    }
}

fn is_possible(model: &SessionModel, action: &Action) -> bool {
    let is_idle = |chat| model.first_action(chat).is_none() || ExpectedView::is_idle(model, chat);
    match action {
        Action::Send { chat, .. } | Action::Undo { chat } | Action::Review { chat, .. } => {
            is_idle(chat)
        }
        Action::Steer { chat, .. } | Action::Interrupt { chat } | Action::Queue { chat, .. } => {
            !is_idle(chat)
        }
        _ => true,
    }
}

/// After a death, codex may have lost a thread through no fault of the app.
fn refused(model: &SessionModel, refusal: &Refusal) -> Arrival {
    let Refusal { method, message } = refusal;
    let is_resume = method.role() == Role::Resume;
    if is_resume && model.broken_at > 0 && message.contains("no rollout") {
        return Arrival::AtFork;
    }
    let rule = if is_resume || message.contains("thread") { Rule::REQ_5 } else { Rule::REQ_2 };
    let message = format!("codex refuses the client's {method}: {}", shorten(message, 200));
    Arrival::Blocked(Violation::fail(Cause::Request, message).under(rule))
}

/// Codex has accepted input for an idle chat, and has told the app of no turn.
fn unheard_turn(model: &SessionModel) -> Option<Violation> {
    let input = latest_input(model)?;
    let mut turns = model.threads.get(&input.thread).into_iter().flat_map(|thread| &thread.turns);
    let is_heard = turns.any(|turn| turn.is_running() || turn.ended_at > input.at);
    if !input.is_accepted() || is_heard || input.at < model.broken_at {
        return None;
    }
    let message = format!(
        "codex accepted {}, and no {} has come to the app",
        input.method,
        Method::TurnStarted
    );
    Some(Violation::hang(Cause::Silence, message).under(Rule::REQ_5))
}

/// Of those to a chat.
fn latest_input(model: &SessionModel) -> Option<&SentRequest> {
    let roots = model.chat_threads();
    model.inputs().rfind(|sent| roots.contains(&&*sent.thread))
}

fn left_script(why: &str) -> Stop {
    Stop::Inconclusive(format!("the session took another path than the scenario's, and {why}"))
}
