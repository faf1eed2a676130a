//! A wrong view fails only at the time-out, since it may yet become right. Long before that it is likely to.
//! The user is then told, and a kept driver makes way for a new process, which has the rest of the time.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::case_run::{CaseRun, Stop};
use super::conclusion::Grounds;
use crate::case::Capability;
use crate::driver::Printed;
use crate::oracle::Violation;

const SHORTEST: Duration = Duration::from_millis(1500);

/// The longest that the app has taken over something, if it has done that at all.
#[derive(Default)]
pub struct Slowness(Mutex<Option<Duration>>);

impl Slowness {
    pub fn add(&self, time: Duration) {
        let mut longest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *longest = longest.max(Some(time));
    }

    pub fn is_far_below(&self, limit: Duration) -> bool {
        self.longest().is_some_and(|longest| longest * 4 < limit)
    }

    /// After so long, a wait for the app is likely to be in vain.
    fn limit(&self) -> Duration {
        SHORTEST.max(self.longest().unwrap_or_default() * 2)
    }

    fn longest(&self) -> Option<Duration> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl CaseRun<'_> {
    /// Whether it is time for [`Self::suspect`], with the app silent for so long.
    pub fn is_suspect(&self, silence: Duration) -> bool {
        let is_judged = self.sample.is_none() && self.trial.short_timeout.is_none();
        // Such a case runs again before it fails.
        let is_hurried = self.routine.careful_from().is_some();
        is_judged && !is_hurried && !self.has_suspected && silence > self.client.slowness.limit()
    }

    pub fn suspect(&mut self, violation: Violation) -> Result<(), Stop> {
        self.has_suspected = true;
        let grounds = Grounds {
            session: &self.session,
            view: self.view.as_ref(),
            report: &self.report,
            printed: &Printed::default(),
        };
        let outcome = grounds.failure(violation, self.trial);
        if (self.trial.is_expected)(&outcome) {
            return Ok(());
        }
        let takes_new_process = self.client.faults.add(outcome.fault());
        if self.is_kept {
            return if takes_new_process { Err(Stop::Suspected(outcome.into())) } else { Ok(()) };
        }
        // A driver that works from outside has not had its say.
        if !self.hello.can.contains(&Capability::Inspect) {
            (self.trial.on_suspicion)(outcome.with_session(self.session.recording.clone()));
        }
        Ok(())
    }
}
