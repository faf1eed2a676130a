//! Hurries an app through the routine steps of a long session: with no look, no lag and a fast replay.
//!
//! That may be too much for a correct app. So a case that then fails runs again, and is careful from a little before that step.

use std::ops::Range;
use std::time::Duration;

use super::case_run::{CaseRun, Stop};
use super::checkpoint::Arrival;
use crate::case::script::Script;

/// An app has to be right in time at so many routine steps, before any is left unseen.
const TRIALS: usize = 5;

/// A run that is careful looks at so many steps before the one that has failed.
const STEPS_BEFORE_FAILURE: usize = 50;

#[derive(Default)]
pub struct Routine {
    /// The index of the step that is under way.
    pub step: usize,
    hurried: Range<usize>,
    /// How many have been right in a row, at this haste.
    trials: usize,
    haste: Haste,
}

/// What the app has stood up to so far.
#[derive(Clone, Copy, Default, PartialEq)]
enum Haste {
    #[default]
    NoLag,
    NoLook,
    None,
}

impl Routine {
    /// With `careful_from`, the haste ends at that step.
    pub fn new(script: &Script, careful_from: Option<usize>) -> Self {
        let first = script.steps.iter().position(|step| step.is_routine).unwrap_or(usize::MAX);
        Self { hurried: first..careful_from.unwrap_or(usize::MAX).max(first), ..Self::default() }
    }

    /// Those of the recording.
    pub fn hurried_lines(&self, script: &Script) -> (u64, u64) {
        let start_of =
            |step: usize| script.steps.get(step - 1).map_or(u64::MAX, |before| before.until);
        (start_of(self.hurried.start), start_of(self.hurried.end))
    }

    /// For a case that stops here: the step from which another run is to be careful, if it takes one.
    pub fn careful_from(&self) -> Option<usize> {
        match self.hurried.end {
            _ if !self.hurried.contains(&self.step) => None,
            usize::MAX => Some(self.step.saturating_sub(STEPS_BEFORE_FAILURE)),
            // It has failed in two places, so haste itself may be the cause.
            _ => Some(0),
        }
    }

    fn must_look(&self) -> bool {
        let seen = self.hurried.end..=self.hurried.end.saturating_add(STEPS_BEFORE_FAILURE);
        self.haste == Haste::None || seen.contains(&self.step)
    }

    fn take_trial(&mut self, is_right: bool) {
        self.trials += 1;
        if !is_right {
            self.trials = 0;
            self.haste = if self.haste == Haste::NoLag { Haste::NoLook } else { Haste::None };
        }
    }
}

impl CaseRun<'_> {
    /// Says whether the step is over. If not, it takes a checkpoint like any other.
    pub async fn pass_unseen(&mut self, arrival: impl Fn(&Self) -> Arrival) -> Result<bool, Stop> {
        if self.routine.must_look() || !self.arrives(&arrival).await {
            return Ok(false);
        }
        let Routine { step, haste, trials, .. } = self.routine;
        let has_no_lag = haste == Haste::NoLag && self.routine.hurried.contains(&step);
        self.await_reading(if has_no_lag { Duration::ZERO } else { self.hello.lag }).await;
        if trials < TRIALS {
            let is_right = self.look(&[]).await?.is_none();
            self.routine.take_trial(is_right);
            return Ok(false);
        }
        self.session.catch_up();
        if !matches!(arrival(self), Arrival::There) || self.model().requests.unhandled_count() > 0 {
            return Ok(false);
        }
        self.session.model.checked_at = self.model().now;
        Ok(true)
    }
}
