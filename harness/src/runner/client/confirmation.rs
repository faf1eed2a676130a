//! State that leaks from one case into the next must accuse nobody. So what a kept driver does wrong
//! counts only once a new process has shown the same fault. What the user expects accuses nobody as it is.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use codex_projection::{Recording, Side};

use super::case_run::Stop;
use super::{Attempt, Client};
use crate::case::Scenario;
use crate::case::script::Script;
use crate::oracle::Verdict;
use crate::protocol::exchanges;
use crate::runner::{Outcome, Trial};

/// What new processes have shown, by [`Outcome::fault`].
#[derive(Default)]
pub struct Faults(Mutex<State>);

#[derive(Default)]
struct State {
    /// It also has those that a new process is about to be tried on.
    known: HashSet<String>,
    /// The methods of the requests that they have sent. A kept app may do without one, since it has the result.
    requests: HashSet<String>,
    /// No fault stands for another: a leak has been found, or each case has a report of its own.
    are_apart: bool,
}

impl Faults {
    pub fn keep_apart(&self) {
        self.state().are_apart = true;
    }

    pub fn are_apart(&self) -> bool {
        self.state().are_apart
    }

    /// Says whether it takes a new process, and is known from now on.
    pub fn add(&self, fault: String) -> bool {
        let mut state = self.state();
        state.known.insert(fault) || state.are_apart
    }

    /// Takes what a new process has come to, and gives that back.
    fn learn(&self, outcome: Outcome) -> Outcome {
        if outcome.verdict != Verdict::Pass {
            self.add(outcome.fault());
        }
        outcome
    }

    pub fn add_requests(&self, session: &Recording) {
        let requests = exchanges(&session.records).filter(|one| one.is_request_of(Side::Client));
        self.state().requests.extend(requests.map(|one| one.method_name().to_owned()));
    }

    /// Whether a case is about a request that no new process has sent either.
    fn is_about_no_request(&self, scenario: &Scenario) -> bool {
        let subjects = scenario.optional_subjects();
        let state = self.state();
        !subjects.is_empty() && subjects.iter().all(|method| !state.requests.contains(method))
    }

    fn is_known(&self, fault: &str) -> bool {
        let state = self.state();
        state.known.contains(fault) && !state.are_apart
    }

    fn remove(&self, fault: &str) {
        self.state().known.remove(fault);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Client {
    pub(super) async fn confirmed(
        &self,
        trial: Trial<'_>,
        script: &Script,
        attempt: Attempt,
    ) -> Result<Outcome> {
        let mut run = self.run_to_judge(trial, script, attempt).await?;
        let kept_driver = run.kept_driver;
        let suspected = run.stop.take_if(|stop| matches!(stop, Stop::Suspected(_)));
        if let Some(Stop::Suspected(suspected)) = suspected {
            return self.try_suspicion(trial, script, attempt, &suspected).await;
        }
        let outcome = run.outcome(trial)?;
        // A verdict with a short time-out is confirmed later.
        if trial.short_timeout.is_some() {
            return Ok(outcome);
        }
        let Some(id) = kept_driver else { return Ok(self.faults.learn(outcome)) };
        let stands = match outcome.verdict {
            // That would fail the run, and have its user take the line out.
            Verdict::Pass => !trial.is_listed,
            Verdict::Skipped if self.faults.is_about_no_request(trial.scenario) => true,
            _ => (trial.is_expected)(&outcome),
        };
        if stands {
            return Ok(outcome);
        }
        if self.faults.is_known(&outcome.fault()) {
            return Ok(Outcome { is_unconfirmed: outcome.verdict.is_failure(), ..outcome });
        }
        self.pool.retire(id);
        let new = self.on_new_process(trial, script, attempt).await?;
        self.compare_with_new(&trial.scenario.name, &outcome, &new);
        Ok(new)
    }

    /// Takes the outcomes of one case on a kept process and on a new one.
    pub fn compare_with_new(&self, name: &str, kept: &Outcome, new: &Outcome) {
        if kept.verdict == new.verdict || (kept.verdict.is_failure() && new.verdict.is_failure()) {
            return;
        }
        if kept.verdict.is_failure() {
            self.faults.keep_apart();
        }
        let mut why = format!(
            "{name} was `{}` on a new one, and `{}` on a kept one",
            new.verdict, kept.verdict
        );
        if kept.verdict != Verdict::Pass {
            why += &format!(": {}", kept.heading());
        }
        self.pool.add_setback(why);
    }

    /// The case has been cut short on a kept driver.
    async fn try_suspicion(
        &self,
        trial: Trial<'_>,
        script: &Script,
        attempt: Attempt,
        suspected: &Outcome,
    ) -> Result<Outcome> {
        let new = self.on_new_process(trial, script, attempt).await?;
        if !new.verdict.is_failure() {
            self.faults.remove(&suspected.fault());
        }
        // The app may only have been slow.
        if !new.was_slow {
            self.compare_with_new(&trial.scenario.name, suspected, &new);
        }
        Ok(new)
    }

    async fn on_new_process(
        &self,
        trial: Trial<'_>,
        script: &Script,
        attempt: Attempt,
    ) -> Result<Outcome> {
        let run = self.run_to_judge(trial, script, Attempt { is_fresh: true, ..attempt }).await?;
        Ok(self.faults.learn(run.outcome(trial)?))
    }
}
