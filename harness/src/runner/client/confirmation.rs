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

/// How a case has ended on a kept driver, if that cannot stand.
enum Doubtful {
    /// It was cut short at this fault.
    Suspected(String),
    Ended(Box<Outcome>),
}

impl Client {
    pub(super) async fn confirmed(
        &self,
        trial: Trial<'_>,
        script: &Script,
        attempt: Attempt,
    ) -> Result<Outcome> {
        let run = self.run_to_judge(trial, script, attempt).await?;
        let doubtful = match &run.stop {
            Some(Stop::Suspected(fault)) => Doubtful::Suspected(fault.clone()),
            _ => {
                let kept_driver = run.kept_driver;
                let outcome = run.outcome(trial)?;
                // A verdict with a short time-out is confirmed later.
                if outcome.verdict == Verdict::Pass || trial.short_timeout.is_some() {
                    return Ok(outcome);
                }
                let Some(id) = kept_driver else {
                    self.faults.add(outcome.fault());
                    return Ok(outcome);
                };
                let is_rightly_skipped = outcome.verdict == Verdict::Skipped
                    && self.faults.is_about_no_request(trial.scenario);
                if is_rightly_skipped || (trial.is_expected)(&outcome) {
                    return Ok(outcome);
                }
                if self.faults.is_known(&outcome.fault()) {
                    return Ok(Outcome { is_unconfirmed: outcome.verdict.is_failure(), ..outcome });
                }
                self.pool.retire(id);
                Doubtful::Ended(outcome.into())
            }
        };
        let fresh = Attempt { is_fresh: true, ..attempt };
        let outcome = self.run_to_judge(trial, script, fresh).await?.outcome(trial)?;
        if outcome.verdict != Verdict::Pass {
            self.faults.add(outcome.fault());
        }
        let name = &trial.scenario.name;
        match doubtful {
            Doubtful::Ended(kept) => self.compare_with_new(name, &kept, &outcome),
            // The app may only have been slow.
            Doubtful::Suspected(fault) if !outcome.verdict.is_failure() => {
                self.faults.remove(&fault);
                if !outcome.was_slow {
                    self.add_leak(format!("{name} went wrong on a kept one, and not on a new one"));
                }
            }
            Doubtful::Suspected(_) => {}
        }
        Ok(outcome)
    }

    /// Takes the outcomes of one case on a kept process and on a new one.
    pub fn compare_with_new(&self, name: &str, kept: &Outcome, new: &Outcome) {
        if kept.verdict == new.verdict || (kept.verdict.is_failure() && new.verdict.is_failure()) {
            return;
        }
        let [one, other] = [kept.verdict, new.verdict];
        let why = format!("{name} was `{one}` on a kept one, and `{other}` on a new one");
        if kept.verdict.is_failure() { self.add_leak(why) } else { self.pool.add_setback(why) }
    }

    fn add_leak(&self, why: String) {
        self.faults.keep_apart();
        self.pool.add_setback(why);
    }
}
