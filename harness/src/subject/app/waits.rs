//! What a visit waits for besides a right view: a action to reach codex, a deadline, and the app's end.

use std::time::{Duration, Instant};

use codex_projection::Body;
use tokio::time::sleep;

use super::Complaint;
use super::strand::TurnEnd;
use super::visit::{Arrival, CaseRun};
use crate::case::Action;
use crate::protocol::{Method, Role};
use crate::subject::driver::DEADLINE;
use crate::subject::{Cause, Verdict};

const TICK: Duration = Duration::from_millis(1);

/// Longer than a working app takes to carry out a action. After it, the wait goes on with looks.
const HURRY: Duration = Duration::from_secs(1);

impl CaseRun<'_> {
    /// Waits a little for the stand-in to arrive, without looking, and says if it has.
    pub async fn hurry(&mut self, arrival: impl Fn(&Self) -> Arrival) -> bool {
        let began = Instant::now();
        while began.elapsed() < HURRY {
            self.absorb();
            if matches!(arrival(self), Arrival::There) {
                return true;
            }
            sleep(TICK).await;
        }
        false
    }

    /// The server says no more. The app has twice its deadline, from the last frame, to give up.
    pub async fn fall_silent(
        &mut self,
        arrival: impl Fn(&Self) -> Arrival,
    ) -> Result<(), Complaint> {
        let began = Instant::now();
        let has_spoken =
            |visit: &Self| visit.session.records.iter().any(|record| record.frame().is_some());
        while !(self.hurry(&arrival).await && has_spoken(self)) && began.elapsed() < self.patience()
        {
            sleep(TICK).await;
        }
        self.scene.steps.push("The server says nothing more".into());
        (self.setting.is_silent, self.has_cause_to_be_slow, self.core) = (true, false, None);
        let timeout = std::mem::replace(&mut self.timeout, DEADLINE * 2);
        let arrival =
            |visit: &Self| if has_spoken(visit) { arrival(visit) } else { visit.undone() };
        let looked = self.checkpoint(&[], arrival).await;
        self.timeout = timeout;
        looked.map(drop)
    }

    /// Closes the app, which must then end, and leave no server that it started.
    pub async fn leave(&mut self) -> Result<(), Complaint> {
        self.scene.steps.push("The user closes the app".into());
        let (began, wait) = (Instant::now(), self.timeout);
        let fail =
            |verdict, what: String| Err(Complaint::new(verdict, Cause::Silence, "WIRE-8", what));
        if self.console.close(wait).await.is_none() {
            return fail(
                Verdict::Hang,
                format!("the driver was still running {wait:?} after the end of its stdin"),
            );
        }
        loop {
            self.absorb();
            let count = |is_it: fn(&Body<'_>) -> bool| {
                self.session.records.iter().filter(|record| is_it(&record.body)).count()
            };
            let servers = count(|body| *body == Body::Start)
                - count(|body| matches!(body, Body::Exit { .. }));
            // The one at CODEX_URL is not the app's to end.
            if self.control.connections() == 0 && servers <= usize::from(self.setting.is_on_socket)
            {
                return Ok(());
            } else if began.elapsed() > wait {
                return fail(
                    Verdict::Fail,
                    "the app has ended, and a server that it started has not".into(),
                );
            }
            sleep(TICK * 10).await;
        }
    }

    /// Whether the user's latest action has gone to codex and, with `is_settled`, been responded to.
    pub fn is_carried_out(&self, is_settled: bool) -> bool {
        let Some((at, action)) = self.model.actions.last() else { return true };
        let mut since = self
            .model
            .sent
            .values()
            .filter(|sent| sent.at > *at && (!is_settled || sent.fate.is_some()));
        let cards = &self.model.requests.all;
        match action {
            _ if cards.iter().any(|card| card.choice.is_some() && card.is_open()) => false,
            Action::Send { chat, text } | Action::Steer { chat, text } => since.any(|sent| {
                sent.verb.role() == Role::Input
                    && sent.text.contains(text.trim())
                    && Some(&*sent.thread) == self.model.thread_of(chat)
            }),
            // To cancel an approval stops its turn too.
            Action::Interrupt { chat } => {
                since.any(|sent| sent.verb == Method::TurnInterrupt)
                    || self
                        .model
                        .thread_of(chat)
                        .is_some_and(|thread| !self.model.is_running(thread))
            }
            Action::Compact { .. } => since.any(|sent| sent.verb == Method::Compact),
            _ => true,
        }
    }

    /// Whether the app has ended its own server between turns, as one with a process a turn does.
    pub fn has_let_go(&self) -> bool {
        let (model, latest) = (&self.model, self.model.actions.last().map_or(0, |(at, _)| *at));
        let roots =
            model.chats().into_iter().filter_map(|chat| model.threads.get(model.thread_of(chat)?));
        let mut ends =
            roots.flat_map(|strand| &strand.turns).filter_map(|round| round.end.as_ref());
        model.closed_at > latest.max(model.broken_at)
            && ends.any(|(at, finish)| *at > latest && matches!(finish, TurnEnd::Heard(_)))
    }

    /// An app's stop may be for its sub-agents too. The recording knows nothing of what follows that.
    pub fn has_stopped_a_child(&self) -> bool {
        let mut stops = self
            .model
            .sent
            .values()
            .filter(|sent| sent.verb == Method::TurnInterrupt && sent.fate == Some(true));
        stops.any(|sent| self.model.lineage(&sent.thread).nth(1).is_some())
    }

    /// What the stand-in is waiting for, if that is the user's latest action.
    pub fn undone(&self) -> Arrival {
        let (rule, verb) = match self.model.actions.last().map(|(_, action)| action).filter(|_| !self.is_carried_out(false)) {
            Some(Action::Answer { .. }) => return Arrival::Short("APR-7", "the app never sent its user's answer".into()),
            Some(Action::Send { .. }) => (if self.model.actions.len() > 1 { "MSG-7" } else { "" }, Method::TurnStart),
            Some(Action::Steer { .. }) => ("MSG-7", Method::TurnSteer),
            Some(Action::Interrupt { .. }) => ("REQ-5", Method::TurnInterrupt),
            Some(Action::Compact { .. }) => ("", Method::Compact),
            _ => return Arrival::Short("", "the session went no further: the app has stopped reading, or did not send what comes next".into()),
        };
        Arrival::Short(rule, format!("the app never sent {verb} for what its user did"))
    }
}
