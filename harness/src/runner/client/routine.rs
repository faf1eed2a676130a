//! Takes an app through the routine steps of a long session with no look, if that is safe for this app.

use std::ops::Range;

use super::case_run::{CaseRun, Stop};
use super::checkpoint::Arrival;

/// An app has to be right in time at so many routine steps, before any is left unseen.
const TRIALS: usize = 5;

/// After a failure, the case runs again with a look at so many steps before that.
const STEPS_BEFORE_FAILURE: usize = 50;

#[derive(Default)]
pub struct Routine {
    /// The index of the one that is under way.
    pub step: usize,
    /// Those that are looked at in any case.
    seen: Range<usize>,
    latest_unseen: Option<usize>,
    trials: usize,
    /// Its view has been wrong after it had read all. Its user could not go on without looking.
    is_late: bool,
}

impl Routine {
    pub fn seeing(seen: Range<usize>) -> Self {
        Self { seen, ..Self::default() }
    }

    /// For a case that has stopped here: the steps to look at in another run, if it has only just left one unseen.
    /// The app may have been late there, or have gone wrong there.
    pub fn steps_to_see(&self) -> Option<Range<usize>> {
        let start = self.step.saturating_sub(STEPS_BEFORE_FAILURE);
        if self.latest_unseen? >= start { Some(start..self.step + 1) } else { None }
    }
}

impl CaseRun<'_> {
    /// Says whether the step is over. If not, it takes a checkpoint like any other.
    pub async fn pass_unseen(&mut self, arrival: impl Fn(&Self) -> Arrival) -> Result<bool, Stop> {
        let Routine { step, is_late, .. } = self.routine;
        if is_late || self.routine.seen.contains(&step) || !self.arrives(&arrival).await {
            return Ok(false);
        }
        self.await_reading().await;
        if self.routine.trials < TRIALS {
            self.routine.trials += 1;
            self.routine.is_late = self.look(&[]).await?.is_some();
            return Ok(false);
        }
        self.session.catch_up();
        if !matches!(arrival(self), Arrival::There) || self.model().requests.unhandled_count() > 0 {
            return Ok(false);
        }
        self.session.model.checked_at = self.model().now;
        self.routine.latest_unseen = Some(step);
        Ok(true)
    }
}
