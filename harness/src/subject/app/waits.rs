//! What a visit waits for besides a right view: a deed to reach codex, a deadline, and the app's end.

use std::time::{Duration, Instant};

use codex_projection::Body;
use tokio::time::sleep;

use super::Complaint;
use super::strand::Finish;
use super::visit::{Arrival, Visit};
use crate::protocol::{Role, Verb};
use crate::scenario::Deed;
use crate::subject::driver::DEADLINE;
use crate::subject::{Blame, Verdict};

const TICK: Duration = Duration::from_millis(1);

/// Longer than a working app takes to carry out a deed. After it, the wait goes on with looks.
const HURRY: Duration = Duration::from_secs(1);

impl Visit<'_> {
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
            |verdict, what: String| Err(Complaint::new(verdict, Blame::Silence, "WIRE-8", what));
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
            if self.hold.connections() == 0 && servers <= usize::from(self.setting.is_on_socket) {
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

    /// Whether the user's latest deed has gone to codex and, with `is_settled`, been responded to.
    pub fn is_carried_out(&self, is_settled: bool) -> bool {
        let Some((at, deed)) = self.truth.deeds.last() else { return true };
        let mut since = self
            .truth
            .sent
            .values()
            .filter(|sent| sent.at > *at && (!is_settled || sent.fate.is_some()));
        let cards = &self.truth.requests.all;
        match deed {
            _ if cards.iter().any(|card| card.choice.is_some() && card.is_open()) => false,
            Deed::Send { chat, text } | Deed::Steer { chat, text } => since.any(|sent| {
                sent.verb.role() == Role::Input
                    && sent.text.contains(text.trim())
                    && Some(&*sent.thread) == self.truth.thread_of(chat)
            }),
            // To cancel an approval stops its turn too.
            Deed::Interrupt { chat } => {
                since.any(|sent| sent.verb == Verb::TurnInterrupt)
                    || self
                        .truth
                        .thread_of(chat)
                        .is_some_and(|thread| !self.truth.is_running(thread))
            }
            Deed::Compact { .. } => since.any(|sent| sent.verb == Verb::Compact),
            _ => true,
        }
    }

    /// Whether the app has ended its own server between turns, as one with a process a turn does.
    pub fn has_let_go(&self) -> bool {
        let (truth, latest) = (&self.truth, self.truth.deeds.last().map_or(0, |(at, _)| *at));
        let roots =
            truth.chats().into_iter().filter_map(|chat| truth.threads.get(truth.thread_of(chat)?));
        let mut ends =
            roots.flat_map(|strand| &strand.turns).filter_map(|round| round.end.as_ref());
        truth.closed_at > latest.max(truth.broken_at)
            && ends.any(|(at, finish)| *at > latest && matches!(finish, Finish::Heard(_)))
    }

    /// An app's stop may be for its sub-agents too. The recording knows nothing of what follows that.
    pub fn has_stopped_a_child(&self) -> bool {
        let mut stops = self
            .truth
            .sent
            .values()
            .filter(|sent| sent.verb == Verb::TurnInterrupt && sent.fate == Some(true));
        stops.any(|sent| self.truth.lineage(&sent.thread).nth(1).is_some())
    }

    /// What the stand-in is waiting for, if that is the user's latest deed.
    pub fn undone(&self) -> Arrival {
        let (rule, verb) = match self.truth.deeds.last().map(|(_, deed)| deed).filter(|_| !self.is_carried_out(false)) {
            Some(Deed::Answer { .. }) => return Arrival::Short("APR-7", "the app never sent its user's answer".into()),
            Some(Deed::Send { .. }) => (if self.truth.deeds.len() > 1 { "MSG-7" } else { "" }, Verb::TurnStart),
            Some(Deed::Steer { .. }) => ("MSG-7", Verb::TurnSteer),
            Some(Deed::Interrupt { .. }) => ("REQ-5", Verb::TurnInterrupt),
            Some(Deed::Compact { .. }) => ("", Verb::Compact),
            _ => return Arrival::Short("", "the session went no further: the app has stopped reading, or did not send what comes next".into()),
        };
        Arrival::Short(rule, format!("the app never sent {verb} for what its user did"))
    }
}
