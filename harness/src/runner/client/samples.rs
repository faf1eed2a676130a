//! The sessions that come before the first case, for a driver that uses its app from outside. They are not
//! judged. They show whether a page's selectors fit it, and what an agent offers.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, bail};
use codex_projection::Body;
use futures_util::future::try_join_all;

use super::case_run::Stop;
use super::conclusion::FinishedRun;
use super::{Adapter, Attempt, Client};
use crate::case::{self, Capability};
use crate::oracle::Decider;
use crate::runner::Trial;

const APPROVAL: &str = "approval";
const TWO_CHATS: &str = "two-threads";
const OF_AN_AGENT: [&str; 4] =
    [APPROVAL, "child-completes-first", "plan-makes-progress", TWO_CHATS];

impl Client {
    /// `first` is a plain turn. It fails if the driver does not fit its app.
    pub(super) async fn finish_samples(&self, trial: Trial<'_>, first: &FinishedRun) -> Result<()> {
        let mut doubts = Vec::new();
        add_doubts(first, &mut doubts);
        let has_turn = first.session.model.inputs().next().is_some();
        let mut names = &[APPROVAL][..usize::from(has_turn)];
        let mut shows_probes = first.sample.as_ref().is_some_and(|sample| sample.shows_probes);
        if let Adapter::Acp(offers) = &self.adapter {
            offers.compare_ids(|id| first.session.model.threads.contains_key(id));
            // Codex has asked nothing in a plain turn.
            shows_probes = offers.take_back(Capability::Cards);
            names = &OF_AN_AGENT;
        }
        self.shows_probes.store(shows_probes, Relaxed);
        let runs = try_join_all(names.iter().map(|name| self.sample(trial, name))).await?;
        for (name, run) in names.iter().zip(runs) {
            let Some(run) = run else { continue };
            match &self.adapter {
                Adapter::Acp(offers)
                    if *name == TWO_CHATS && has_one_connection_for_all(&run, first) =>
                {
                    offers.add(Capability::Chats);
                }
                Adapter::Acp(_) => {}
                _ => add_doubts(&run, &mut doubts),
            }
        }
        if !doubts.is_empty() {
            bail!(
                "the driver's settings do not fit the app, so no case was run\n{}",
                doubts.join("\n")
            );
        }
        if let Adapter::Acp(offers) = &self.adapter {
            offers.complete();
        }
        Ok(())
    }

    /// None if this version of codex cannot have that session.
    async fn sample(&self, trial: Trial<'_>, name: &str) -> Result<Option<FinishedRun>> {
        let scenario = case::built_in(name)?;
        if scenario.why_not_for(trial.codex).is_some() {
            return Ok(None);
        }
        let trial = Trial { scenario: &scenario, ..trial };
        let Ok(script) = self.script(trial).await? else { return Ok(None) };
        let mut run = self.run(trial, &script, Attempt::default()).await?;
        match run.stop.take() {
            Some(Stop::Error(error)) => Err(error),
            _ => Ok(Some(run)),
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
