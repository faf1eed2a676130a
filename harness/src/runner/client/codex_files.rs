//! Runs a page's case again unless it has passed, and this time with codex's files hidden, or else shown.
//!
//! A whole app may watch those files as well as the frames. They are ahead of the frames that a case holds
//! back, and their writer is no child of the app. An app may also need them, for its history. So neither
//! way is fair to all. A browser on a busy machine can also be late once, through no fault of the app.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use tokio::sync::OnceCell;

use super::{Adapter, Attempt, Client};
use crate::case::script::Script;
use crate::case::{self, Capability};
use crate::oracle::Verdict;
use crate::runner::{Outcome, Trial};

/// Its turn lasts long enough for an app that watches the files to notice it there.
const CONTROL: &str = "slow-approval";

#[derive(Default)]
pub struct CodexFiles {
    /// The latest case that took two attempts has passed so.
    are_hidden_first: AtomicBool,
    are_minded: OnceCell<bool>,
}

impl CodexFiles {
    pub fn are_hidden_first(&self) -> bool {
        self.are_hidden_first.load(Relaxed)
    }
}

impl Client {
    pub(super) async fn retry_with_other_files(
        &self,
        trial: Trial<'_>,
        script: &Script,
        attempt: Attempt,
        first: Outcome,
    ) -> Result<Outcome> {
        let is_page = matches!(self.adapter, Adapter::JsonLines)
            && self.capabilities().contains(&Capability::Inspect);
        // A verdict with a short time-out is confirmed later.
        let is_final = trial.short_timeout.is_none();
        if !is_page || !is_final || matches!(first.verdict, Verdict::Pass | Verdict::Skipped) {
            return Ok(first);
        }
        let other = Attempt { hides_files: !attempt.hides_files, ..attempt };
        let second = self.confirmed(trial, script, other).await?;
        if second.verdict == Verdict::Pass {
            self.codex_files.are_hidden_first.store(other.hides_files, Relaxed);
            return Ok(second);
        }
        let [shown, hidden] = if other.hides_files { [first, second] } else { [second, first] };
        if !hidden.verdict.is_failure()
            || is_same_failure(&shown, &hidden)
            || self.minds_files(trial).await?
        {
            return Ok(hidden);
        }
        if !shown.verdict.is_failure() {
            return Ok(shown);
        }
        let [one, another] = [&shown, &hidden].map(Outcome::heading);
        Ok(Outcome::new(
            Verdict::Inconclusive,
            format!("two runs failed in two ways: {one}; and {another}"),
        ))
    }

    /// Whether the app fails a plain case if it sees the files, and passes if it does not.
    async fn minds_files(&self, trial: Trial<'_>) -> Result<bool> {
        let find_out = async || {
            let scenario = case::built_in(CONTROL)?;
            let trial = trial.of(&scenario);
            let Ok(script) = self.script(trial).await? else { return Ok(false) };
            let passes = async |hides_files| {
                let attempt = Attempt { hides_files, ..Attempt::default() };
                anyhow::Ok(self.confirmed(trial, &script, attempt).await?.verdict == Verdict::Pass)
            };
            anyhow::Ok(!passes(false).await? && passes(true).await?)
        };
        self.codex_files.are_minded.get_or_try_init(find_out).await.copied()
    }
}

fn is_same_failure(one: &Outcome, other: &Outcome) -> bool {
    (one.cause, one.rule, one.symptoms.first()) == (other.cause, other.rule, other.symptoms.first())
}
