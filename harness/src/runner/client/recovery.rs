//! Gives the app a prompt after a failure. It may get that through, or give up and offer a way back.
//! It must not stay busy, nor be dead for good (TURN-11).

use std::slice;
use std::time::{Duration, Instant};

use super::case_run::{CaseRun, Stop};
use super::checkpoint::Arrival;
use crate::case::script::Manner;
use crate::case::{Action, Capability, TurnStatus};
use crate::oracle::{Cause, Tick, View, Violation};
use crate::protocol::Rule;

const LOOK_GAP: Duration = Duration::from_millis(100);

/// A session that never rests is waited for only so often.
const MOST_RESTS: usize = 10;

/// A prompt that the user has typed.
struct Prompt<'a> {
    send: &'a Action,
    chat: &'a str,
    text: &'a str,
    typed_at: Tick,
}

impl CaseRun<'_> {
    pub async fn act_in(&mut self, manner: Manner, action: &Action) -> Result<(), Stop> {
        let prompt = action.chat().zip(action.text());
        let typed_at = self.model().now;
        match (manner, prompt.map(|(chat, text)| Prompt { send: action, chat, text, typed_at })) {
            (Manner::Withheld, _) => {
                self.session.model.take_actions(slice::from_ref(action));
                self.control.accept_connections();
                Ok(())
            }
            (Manner::MayFail, Some(prompt)) => self.send_or_give_up(&prompt).await,
            (Manner::AfterDeath, Some(prompt)) => self.send_or_recover(&prompt).await,
            (Manner::AfterDeadline, Some(prompt)) => {
                self.fall_silent(|_| Arrival::There).await?;
                self.setting.is_silent = false;
                self.await_rest().await;
                self.send_or_recover(&prompt).await
            }
            _ => self.act(slice::from_ref(action)).await,
        }
    }

    async fn send_or_give_up(&mut self, prompt: &Prompt<'_>) -> Result<(), Stop> {
        if self.try_to_send(prompt).await? {
            return Ok(());
        }
        let view = self.view_of(prompt.chat).await?;
        if view.outcome == Some(TurnStatus::Completed) && self.model().inputs().next().is_none() {
            let message = "the outcome is completed, and no turn has begun";
            return Err(Violation::in_view(Rule::TURN_4, message).with_symptom("outcome").into());
        }
        Err(Stop::GaveUp)
    }

    async fn send_or_recover(&mut self, prompt: &Prompt<'_>) -> Result<(), Stop> {
        // An app on a socket may be busy until its user reconnects.
        if !self.view_of(prompt.chat).await?.busy && self.try_to_send(prompt).await? {
            return Ok(());
        }
        if !self.hello.can.contains(&Capability::Reconnect) {
            let why = "the app did not send the prompt, and its driver has no `reconnect` to try";
            return Err(Stop::Skipped(why.into()));
        }
        self.act(&[Action::Reconnect]).await?;
        self.await_rest().await;
        // It may have kept the prompt, and send that by itself.
        if self.await_sending(prompt).await? || self.try_to_send(prompt).await? {
            return Ok(());
        }
        let message = "the client never sent the prompt, not even after its user had reconnected";
        Err(Violation::fail(Cause::Start, message).under(Rule::TURN_11).into())
    }

    /// Says whether the prompt has gone to codex.
    async fn try_to_send(&mut self, prompt: &Prompt<'_>) -> Result<bool, Stop> {
        match self.give(slice::from_ref(prompt.send)).await? {
            Some(why) => {
                self.report.steps.push(format!("The driver says: {why}"));
                Ok(false)
            }
            None => self.await_sending(prompt).await,
        }
    }

    /// The same. False once the chat is idle and the session rests.
    async fn await_sending(&mut self, prompt: &Prompt<'_>) -> Result<bool, Stop> {
        let began = Instant::now();
        let mut changed = began;
        loop {
            let records = self.session.recording.records.len();
            self.next_event(LOOK_GAP).await;
            let view = self.view_of(prompt.chat).await?;
            if self.model().has_sent(prompt.chat, prompt.text, prompt.typed_at) {
                return Ok(true);
            }
            self.check_wire()?;
            if self.session.recording.records.len() > records {
                changed = Instant::now();
            }
            // An app may show no spinner while it starts a server.
            let is_at_rest =
                changed.elapsed() > self.waits.resume(false) && self.session.has_frame();
            if self.has_given_up(&view) && (is_at_rest || began.elapsed() > self.patience()) {
                return Ok(false);
            }
            if changed.elapsed() > self.patience() || began.elapsed() > self.waits.cap() {
                return Err(self.unless_never_spoke(self.stuck(&view)).into());
            }
            if changed.elapsed() > self.waits.idle(false) {
                self.release_core();
            }
        }
    }

    /// An app with a deadline gives up with an error.
    fn has_given_up(&self, view: &View) -> bool {
        let has_failed = view.outcome.is_some_and(|outcome| outcome != TurnStatus::Completed);
        !view.busy && (has_failed || view.omits_outcome || !self.setting.is_silent)
    }

    fn stuck(&self, view: &View) -> Violation {
        let rule = match self.model() {
            _ if self.setting.is_silent => Rule::TURN_10,
            model if model.actions.len() > 1 => Rule::TURN_11,
            _ if self.session.has_server_frame => Rule::WIRE_5,
            _ => Rule::TURN_4,
        };
        let (member, message) = match view.busy {
            true => ("busy", "the chat is still busy, though its prompt has not reached codex"),
            false => {
                ("outcome", "the chat shows no error, though its prompt has not reached codex")
            }
        };
        Violation::in_view(rule, message).with_symptom(member)
    }

    /// Waits until the app has done all that it does by itself.
    pub async fn await_rest(&mut self) {
        for _ in 0..MOST_RESTS {
            let records = self.session.recording.records.len();
            let has_grown = |run: &Self| run.session.recording.records.len() > records;
            if !self.wait_until(self.waits.action(), has_grown).await {
                return;
            }
        }
    }
}
