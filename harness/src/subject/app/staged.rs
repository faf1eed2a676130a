//! Takes an app through a scenario's steps, on real codex. The troupe plays every part but the app's.

use std::collections::HashMap;
use std::time::Duration;

use codex_projection::recording::DEFAULT_CLIENT;

use super::visit::{Arrival, CaseRun, Onward};
use super::{Complaint, Departure};
use crate::case::{Action, Choice, Reply, Step, Word};
use crate::platform::process::Exit;
use crate::protocol::{Method, Role};
use crate::server::live::OtherClients;

const KILLED: Exit = Exit { code: None, signal: Some(9) };

pub struct Staging<'a, 'b> {
    pub visit: &'a mut CaseRun<'b>,
    pub troupe: OtherClients<'a>,
    /// The client that the app plays.
    pub part: &'a str,
    pub pause: Duration,
    /// What the user last sent in each chat.
    pub prompts: HashMap<String, String>,
}

impl Staging<'_, '_> {
    pub async fn go(
        mut self,
        steps: &[&Step],
        is_silent: bool,
    ) -> Result<Option<Departure>, Complaint> {
        let (mut driven, mut has_resumed) = (DEFAULT_CLIENT, false);
        for (index, step) in steps.iter().enumerate() {
            let (is_own, follows_resume) = (
                driven == self.part,
                std::mem::replace(&mut has_resumed, matches!(step, Step::Resume(_))),
            );
            let goes_on = match step {
                Step::Client(client) => {
                    driven = client;
                    driven == self.part || self.stage(step, driven).await?
                }
                Step::Stop(_) | Step::Restart(_) => self.sever(Some(KILLED)).await?,
                Step::Expect(expect)
                    if expect.client.as_deref().unwrap_or(driven) == self.part && !is_silent =>
                {
                    self.expect().await?
                }
                Step::Expect(_) => true,
                _ if !is_own => self.stage(step, driven).await?,
                // What only the scenario's own client would have been sent.
                Step::Wait(pattern)
                    if pattern.reply_to.is_some()
                        || (follows_resume
                            && pattern.method.as_deref().is_some_and(|method| {
                                Method::of(method).role() == Role::Decide
                            })) =>
                {
                    true
                }
                Step::Disconnect => self.sever(None).await?,
                step => self.play(step).await?,
            };
            if !goes_on {
                return Ok(Some(Departure { steps_left: steps.len() - index }));
            }
        }
        let ended = match is_silent {
            true => self.visit.fall_silent(|_| Arrival::There).await,
            false if self.pause.is_zero() => self.look().await.map(drop),
            false => {
                self.look().await?;
                self.visit.pause(self.pause).await
            }
        };
        ended.map(|()| None)
    }

    /// A step of the client that the app plays.
    async fn play(&mut self, step: &Step) -> Onward {
        let (chat, reply) = match step {
            Step::Turn(input) | Step::Steer(input) => (&input.thread, input.reply),
            Step::Interrupt(aim)
            | Step::Compact(aim)
            | Step::Redrive(aim)
            | Step::Resume(aim)
            | Step::Read(aim) => (&aim.thread, aim.reply),
            Step::Answer(answer) => (&answer.thread, Reply::Result),
            Step::Start(aim) => {
                self.troupe.set_thread(&aim.params);
                return Ok(true);
            }
            _ => return self.stage(step, self.part).await,
        };
        self.troupe.open().await.map_err(Complaint::unstaged)?;
        if self.visit.model.is_away && !self.come(Action::Reconnect).await? {
            return Ok(false);
        }
        if !matches!(step, Step::Resume(_) | Step::Read(_)) && !self.look().await? {
            return Ok(false);
        }
        let (model, thread) = (&self.visit.model, self.troupe.thread(chat));
        let is_its_own = |own: &&str| {
            own == chat
                || model
                    .thread_of(own)
                    .zip(thread.as_ref())
                    .is_some_and(|(root, thread)| model.family(root).contains(thread))
        };
        let known = model.chats().into_iter().find(is_its_own).map(str::to_owned);
        let (is_running, is_new) =
            (thread.as_ref().is_some_and(|thread| model.is_running(thread)), known.is_none());
        let chat = known.unwrap_or(chat.clone());
        let action = match (step, thread) {
            (Step::Resume(_), Some(thread)) if is_new => {
                return self.come(Action::Open { chat, thread }).await;
            }
            (Step::Turn(input) | Step::Steer(input), _) => {
                self.troupe.set_turn(&chat, &input.say, input.all_params());
                self.prompts.insert(chat.clone(), input.say.clone());
                if is_running {
                    Action::Steer { chat, text: input.say.clone() }
                } else {
                    Action::Send { chat, text: input.say.clone() }
                }
            }
            (Step::Redrive(aim), _) => {
                let text = self.prompts.get(&chat).cloned().unwrap_or_default();
                self.troupe.set_turn(&chat, &text, aim.params.clone());
                Action::Send { chat, text }
            }
            (Step::Interrupt(_), _) => Action::Interrupt { chat },
            (Step::Compact(_), _) => Action::Compact { chat },
            (Step::Answer(answer), _) => Action::Answer {
                chat,
                with: if matches!(answer.with, Word::Accept) {
                    Choice::Accept
                } else {
                    Choice::Decline
                },
            },
            _ => return Ok(true),
        };
        if !self.visit.act(&action).await? {
            return Ok(false);
        }
        // The next step counts on codex having taken it.
        let arrival = |visit: &CaseRun<'_>| match visit.is_carried_out(reply != Reply::Later) {
            true => Arrival::There,
            false if action.chat().is_some_and(|chat| visit.model.is_orphaned(chat)) => {
                Arrival::AtFork
            }
            false => visit.undone(),
        };
        Ok(self.visit.hurry(arrival).await || self.visit.checkpoint(&[], arrival).await?)
    }

    /// The user gets back to the chats, or opens one.
    async fn come(&mut self, action: Action) -> Onward {
        if !self.visit.act(&action).await? {
            return Ok(false);
        }
        let chats: Vec<_> = self
            .visit
            .model
            .chats()
            .into_iter()
            .filter_map(|chat| {
                Some((chat.to_owned(), self.visit.model.thread_of(chat)?.to_owned()))
            })
            .collect();
        for (chat, thread) in &chats {
            let turns = self.troupe.history(thread).await.map_err(Complaint::unstaged)?;
            self.visit.absorb();
            self.visit.model.owe(chat, &turns);
        }
        let since = self.visit.model.broken_at;
        let arrival = |visit: &CaseRun<'_>| {
            let is_resumed = |thread: &String| {
                visit.model.sent.values().any(|sent| {
                    sent.verb == Method::ThreadResume
                        && sent.thread == *thread
                        && sent.at > since
                        && sent.fate.is_some()
                })
            };
            let absent = chats.iter().filter(|(_, thread)| !is_resumed(thread));
            Arrival::awaiting(absent.map(|(chat, _)| chat.clone()).collect())
        };
        self.visit.checkpoint(&[], arrival).await
    }

    async fn sever(&mut self, exit: Option<Exit>) -> Onward {
        let is_seen = !self.visit.model.actions.is_empty();
        if is_seen && self.look().await? {
            self.visit.sever(0, exit).await;
        }
        self.troupe.lose_guest(exit.is_some()).await.map_err(Complaint::unstaged)?;
        self.look().await
    }

    async fn expect(&mut self) -> Onward {
        let goes_on = self.look().await?;
        if !self.pause.is_zero() && !self.visit.is_at_rest() {
            self.visit.pause(self.pause).await?;
        }
        Ok(goes_on)
    }

    async fn look(&mut self) -> Onward {
        if self.visit.model.actions.is_empty() {
            return Ok(true);
        }
        self.troupe.await_guest().await;
        self.visit.checkpoint(&[], |_| Arrival::There).await
    }

    /// If codex does not do what the step waits for, the app is the likelier cause.
    async fn stage(&mut self, step: &Step, client: &str) -> Onward {
        let Err(error) = self.troupe.step(step, client).await else { return Ok(true) };
        self.look().await?;
        Err(self.visit.blockage().unwrap_or_else(|| Complaint::unstaged(error)))
    }
}
