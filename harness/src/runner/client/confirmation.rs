//! Runs a page's case again unless it has passed, and this time with codex's files hidden, or else shown.
//!
//! A whole app may watch those files as well as the frames. They are ahead of the frames that a case holds
//! back, and their writer is no child of the app. An app may also need them, for its history. So neither
//! way is fair to all. A browser on a busy machine can also be late once, through no fault of the app.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;

use super::{Adapter, Attempt, Client};
use crate::case::Capability;
use crate::case::script::Script;
use crate::oracle::Verdict;
use crate::runner::{Outcome, Trial};

pub struct Concluded {
    pub outcome: Outcome,
    /// How far the app has got.
    pub right_looks: usize,
}

impl Client {
    pub(super) async fn confirm(
        &self,
        trial: Trial<'_>,
        script: &Script,
        attempt: Attempt,
        first: Concluded,
    ) -> Result<Outcome> {
        let is_page = matches!(self.adapter, Adapter::JsonLines)
            && self.capabilities().contains(&Capability::Inspect);
        // A verdict with a short time-out is confirmed later.
        let is_final = trial.short_timeout.is_none();
        if !is_page || !is_final || matches!(first.outcome.verdict, Verdict::Pass | Verdict::Skipped) {
            return Ok(first.outcome);
        }
        let other = Attempt { hides_files: !attempt.hides_files, ..attempt };
        let run = self.run(trial, script, other).await?;
        let second = self.conclude(trial, script, other, run).await?;
        if second.outcome.verdict == Verdict::Pass {
            self.hides_files_first.store(other.hides_files, Relaxed);
            return Ok(second.outcome);
        }
        let [shown, hidden] = if other.hides_files { [first, second] } else { [second, first] };
        Ok(if hidden.progress() > shown.progress() { hidden.outcome } else { shown.outcome })
    }
}

impl Concluded {
    /// What our set-up does to an app comes on top of its bugs: earlier, or in more members of the view.
    fn progress(&self) -> impl Ord {
        (self.right_looks, std::cmp::Reverse(self.outcome.symptoms.len()))
    }
}
