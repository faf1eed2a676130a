//! The sessions that come before the first case, for a driver that uses its app from outside. They are not
//! judged. They show whether a page's selectors fit it, and what an agent offers.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use codex_projection::Body;
use futures_util::future::try_join_all;

use super::case_run::Stop;
use super::conclusion::FinishedRun;
use super::{Adapter, Attempt, Client};
use crate::case::Capability;
use crate::driver::Offers;
use crate::oracle::Decider;
use crate::runner::Trial;

const APPROVAL: &str = "approval";
const TWO_CHATS: &str = "two-threads";
const OF_AN_AGENT: [&str; 4] =
    [APPROVAL, "child-completes-first", "plan-makes-progress", TWO_CHATS];

#[derive(Default)]
pub struct Samples {
    are_over: AtomicBool,
    /// The app would show a probe to its user.
    have_shown_probes: AtomicBool,
}

impl Samples {
    pub fn are_over(&self) -> bool {
        self.are_over.load(Relaxed)
    }

    pub fn have_shown_probes(&self) -> bool {
        self.have_shown_probes.load(Relaxed)
    }
}

impl Client {
    /// `first` is a plain turn. It fails if the driver does not fit its app, and says whether to go on.
    pub(super) async fn finish_samples(
        &self,
        trial: Trial<'_>,
        first: &FinishedRun,
    ) -> Result<bool> {
        let mut doubts = Vec::new();
        add_doubts(first, &mut doubts);
        let has_turn = first.session.model.inputs().next().is_some();
        match &self.adapter {
            // An app that gets no prompt to codex has nothing more to show.
            _ if !has_turn && doubts.is_empty() => return Ok(false),
            _ if !has_turn => {}
            Adapter::Acp(offers) => self.sample_agent(trial, first, offers).await?,
            _ => self.sample_page(trial, first, &mut doubts).await?,
        }
        ensure!(
            doubts.is_empty(),
            "the driver's settings do not fit the app, so no case was run\n{}",
            doubts.join("\n")
        );
        self.samples.are_over.store(true, Relaxed);
        Ok(true)
    }

    async fn sample_agent(
        &self,
        trial: Trial<'_>,
        first: &FinishedRun,
        offers: &Offers,
    ) -> Result<()> {
        offers.compare_ids(|id| first.session.model.threads.contains_key(id));
        // Codex has asked nothing in a plain turn.
        self.samples.have_shown_probes.store(offers.take_back(Capability::Cards), Relaxed);
        let mut runs = try_join_all(OF_AN_AGENT.map(|name| self.sample(trial, name))).await?;
        let two_chats = runs.pop().flatten();
        if two_chats.is_some_and(|run| has_one_connection_for_all(&run, first)) {
            offers.add(Capability::Chats);
        }
        offers.complete();
        Ok(())
    }

    async fn sample_page(
        &self,
        trial: Trial<'_>,
        first: &FinishedRun,
        doubts: &mut Vec<String>,
    ) -> Result<()> {
        let shows_probes = first.sample.as_ref().is_some_and(|sample| sample.shows_probes);
        self.samples.have_shown_probes.store(shows_probes, Relaxed);
        if let Some(run) = self.sample(trial, APPROVAL).await? {
            add_doubts(&run, doubts);
        }
        Ok(())
    }

    /// None if this version of codex cannot have that session.
    pub(super) async fn sample(&self, trial: Trial<'_>, name: &str) -> Result<Option<FinishedRun>> {
        let attempt = Attempt { is_fresh: true, is_sample: true, ..Attempt::default() };
        match self.run_built_in(trial, name, attempt).await? {
            Some(FinishedRun { stop: Some(Stop::Error(error)), .. }) => Err(error),
            run => Ok(run),
        }
    }
}

/// Two doubts with the same first line are about the same setting.
fn add_doubts(run: &FinishedRun, doubts: &mut Vec<String>) {
    const UNASKED: &str = "the app answered an approval by itself, and showed no card. \
        If that is a mode of the app, have the driver turn it off. If not, have the driver claim no cards";
    let Some(sample) = &run.sample else { return };
    for doubt in &sample.doubts {
        if doubts.iter().all(|known| known.lines().next() != doubt.lines().next()) {
            doubts.push(doubt.clone());
        }
    }
    let requests = &run.session.model.requests;
    let has_answered = requests.cards.iter().any(|card| card.is_answered && card.choice.is_none());
    if requests.decider == Decider::User && has_answered && !sample.has_had_a_card {
        doubts.push(UNASKED.into());
    }
}

fn has_one_connection_for_all(two_chats: &FinishedRun, one_chat: &FinishedRun) -> bool {
    let connections = |run: &FinishedRun| {
        let records = run.session.recording.records.iter();
        records.filter(|record| matches!(record.body, Body::Open { .. })).count()
    };
    two_chats.session.model.inputs().count() > 1 && connections(two_chats) <= connections(one_chat)
}
