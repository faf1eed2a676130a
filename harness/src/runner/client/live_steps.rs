//! Takes an app through a scenario's steps, on real codex. The script says what the user does, and the
//! steps say when. `OtherClients` plays every part but the app's.

use std::slice;

use anyhow::anyhow;
use codex_projection::recording::DEFAULT_CLIENT;

use super::case_run::{CaseRun, Stop};
use super::checkpoint::Arrival;
use crate::case::script::Script;
use crate::case::{Action, Reply, Step};
use crate::platform::process::Exit;
use crate::protocol::{Method, Role};
use crate::runner::Trial;
use crate::server::live::{OtherClients, SharedServer};

const KILLED: Exit = Exit { code: None, signal: Some(9) };

struct LiveSteps<'a, 'b> {
    run: &'a mut CaseRun<'b>,
    others: OtherClients<'a>,
    script: &'a Script,
    /// Those that are still to come.
    actions: slice::Iter<'a, Action>,
    /// The client that the steps are driving.
    client: &'a str,
}

pub async fn play(
    run: &mut CaseRun<'_>,
    script: &Script,
    trial: Trial<'_>,
    server: &SharedServer,
) -> Result<(), Stop> {
    let source = trial.scenario.source().unwrap_or(trial.scenario);
    let others = OtherClients::new(server, source, run.waits.silence);
    let actions = script.actions.iter();
    let mut live = LiveSteps { run, others, script, actions, client: DEFAULT_CLIENT };
    let mut follows_resume = false;
    for step in source.steps(trial.codex) {
        match live.step(&step.value, follows_resume).await {
            Err(Stop::Forked { .. }) => return Err(Stop::Forked { is_at_end: false }),
            played => played?,
        }
        follows_resume = matches!(step.value, Step::Resume(_));
    }
    live.finish().await
}

impl<'a> LiveSteps<'a, '_> {
    async fn step(&mut self, step: &'a Step, follows_resume: bool) -> Result<(), Stop> {
        if let Step::Client(client) = step {
            self.client = client;
        }
        let is_apps = self.client == self.script.client;
        match step {
            Step::Stop(_) | Step::Restart(_) => self.break_connections(Some(KILLED)).await,
            Step::Expect(expect) => self.expect(expect.client.as_deref()).await,
            _ if !is_apps => self.leave_to_others(step).await,
            Step::Client(_) => Ok(()),
            Step::Wait(pattern) => {
                let method = Method::of(pattern.method.as_deref().unwrap_or_default());
                // Only the scenario's own client would have been sent these.
                if pattern.reply_to.is_some() || (follows_resume && method.role() == Role::Decide) {
                    return Ok(());
                }
                self.leave_to_others(step).await
            }
            Step::Disconnect => self.break_connections(None).await,
            Step::Start(target) => {
                self.others.set_thread(&target.params);
                Ok(())
            }
            Step::Resume(target) => self.resume(&target.thread).await,
            Step::Read(_) => self.connect().await,
            Step::Turn(input) | Step::Steer(input) => self.act(step, input.reply).await,
            Step::Interrupt(target) | Step::Compact(target) | Step::Redrive(target) => {
                self.act(step, target.reply).await
            }
            Step::Answer(_) => self.act(step, Reply::Result).await,
            _ => self.leave_to_others(step).await,
        }
    }

    async fn finish(mut self) -> Result<(), Stop> {
        if self.script.is_silent {
            return self.run.fall_silent(|_| Arrival::There).await;
        }
        self.look().await?;
        if !self.script.pause.is_zero() {
            self.run.pause(self.script.pause).await?;
        }
        Ok(())
    }

    /// Has the user do what the script has for this step.
    async fn act(&mut self, step: &Step, reply: Reply) -> Result<(), Stop> {
        self.connect().await?;
        self.look().await?;
        let action = self.actions.find(|action| is_for(action, step));
        let action = action.ok_or_else(|| left_script(anyhow!("its recording has other steps")))?;
        if let (Some(chat), Some(text)) = (action.chat(), action.text()) {
            match step {
                Step::Turn(input) | Step::Steer(input) => {
                    self.others.set_turn(chat, text, input.all_params())
                }
                Step::Redrive(target) => self.others.set_turn(chat, text, target.params.clone()),
                _ => {}
            }
        }
        self.run.act(slice::from_ref(action)).await?;

        // The next step counts on codex having taken it.
        let arrival = |run: &CaseRun<'_>| {
            if run.model().pending_action(reply != Reply::Later).is_none() {
                Arrival::There
            } else if action.chat().is_some_and(|chat| run.model().is_resume_refused(chat)) {
                Arrival::AtFork
            } else {
                Arrival::blocked(run)
            }
        };
        if self.run.arrives_soon(arrival).await {
            return Ok(());
        }
        self.run.checkpoint(&[], arrival).await
    }

    /// Starts codex unless it runs, and has the user get back if the connection was broken.
    async fn connect(&mut self) -> Result<(), Stop> {
        self.others.open().await.map_err(left_script)?;
        if self.run.model().is_away { self.load_chats(Action::Reconnect).await } else { Ok(()) }
    }

    /// The app resumes by itself. Only a chat that is new has to be opened.
    async fn resume(&mut self, name: &str) -> Result<(), Stop> {
        self.connect().await?;
        let opens_it =
            |action: &Action| matches!(action, Action::Open { chat, .. } if chat == name);
        if self.run.model().first_action(name).is_none()
            && self.script.actions.iter().any(opens_it)
            && let Some(thread) = self.others.thread(name)
        {
            return self.load_chats(Action::Open { chat: name.into(), thread }).await;
        }
        Ok(())
    }

    /// The user gets back to the chats, or opens one.
    async fn load_chats(&mut self, action: Action) -> Result<(), Stop> {
        self.run.act(&[action]).await?;
        let chats = Vec::from_iter(self.run.model().chats().into_iter().map(str::to_owned));
        for chat in &chats {
            let Some(thread) = self.run.model().thread_of(chat) else { continue };
            let turns = self.others.history(thread).await.map_err(left_script)?;
            self.run.session.catch_up();
            self.run.session.model.take_history(chat, &turns);
        }
        let arrival = |run: &CaseRun<'_>| {
            let model = run.model();
            let is_resumed = |thread: &str| {
                model.resumes(thread).any(|sent| sent.at > model.broken_at && sent.has_response())
            };
            let unresumed =
                chats.iter().filter(|chat| !model.thread_of(chat).is_none_or(is_resumed));
            Arrival::after_resumes(unresumed.cloned().collect())
        };
        self.run.checkpoint(&[], arrival).await
    }

    async fn break_connections(&mut self, exit: Option<Exit>) -> Result<(), Stop> {
        if !self.run.model().actions.is_empty() {
            self.look().await?;
            self.run.break_connections(0, exit).await;
        }
        self.others.after_break(exit.is_some()).await.map_err(left_script)?;
        self.look().await
    }

    async fn expect(&mut self, client: Option<&str>) -> Result<(), Stop> {
        if client.unwrap_or(self.client) != self.script.client || self.script.is_silent {
            return Ok(());
        }
        self.look().await?;
        if !self.script.pause.is_zero() && !self.run.is_at_rest() {
            self.run.pause(self.script.pause).await?;
        }
        Ok(())
    }

    async fn look(&mut self) -> Result<(), Stop> {
        if self.run.model().actions.is_empty() {
            return Ok(());
        }
        self.others.await_delivery().await;
        self.run.checkpoint(&[], |_| Arrival::There).await
    }

    /// If codex does not do what the step waits for, the app is the likelier cause.
    async fn leave_to_others(&mut self, step: &Step) -> Result<(), Stop> {
        let Err(error) = self.others.step(step, self.client).await else { return Ok(()) };
        self.look().await?;
        match self.run.model().requests.overdue() {
            Some(violation) => Err(violation.into()),
            None => Err(left_script(error)),
        }
    }
}

fn is_for(action: &Action, step: &Step) -> bool {
    match step {
        Step::Turn(input) | Step::Steer(input) => {
            action.text().is_some_and(|text| input.say.contains(text))
        }
        Step::Redrive(_) => action.text().is_some(),
        Step::Interrupt(_) => matches!(action, Action::Interrupt { .. }),
        Step::Compact(_) => matches!(action, Action::Compact { .. }),
        _ => matches!(action, Action::Answer { .. }),
    }
}

/// An app may do things that the model's script has no answer to, and be right.
fn left_script(error: anyhow::Error) -> Stop {
    let why = error.to_string().replace('\n', "; ");
    Stop::Inconclusive(format!("with this app, real codex left the script: {why}"))
}
