//! Holds the generator of sessions to real codex: the same frames in the same order, and the same outcome.

mod order;

use std::time::Duration;

use anyhow::{Result, bail};
use codex_projection::Recording;

use self::order::difference;
use super::{Outcome, Trial};
use crate::case::Scenario;
use crate::codex::Codex;
use crate::oracle::{Cause, Verdict};
use crate::projection::{self, reference};
use crate::server::{BackendChoice, live};

/// The claim is that codex can do this. Where its own tasks race, it need not do so every time.
const ATTEMPTS: usize = 3;

/// `timeout` is for each wait.
pub(super) async fn judge(trial: Trial<'_>, timeout: Duration) -> Result<Outcome> {
    let BackendChoice::Live(real) = trial.backend else {
        bail!("the generator is judged on real codex");
    };
    let generated = trial.scenario.generated()?;
    if generated.played.expects.is_empty() {
        return Ok(Outcome::new(Verdict::Inconclusive, "our client hears nothing of it"));
    }
    let scenario = Scenario::parse("the live scenario", &generated.live_scenario()?)?;
    let attempts = if trial.short_timeout.is_some() { 1 } else { ATTEMPTS };
    let timeout = trial.short_timeout.unwrap_or(timeout);

    let _core = trial.cores.acquire().await?;
    let mut outcome = Outcome::default();
    for _ in 0..attempts {
        outcome = attempt(&scenario, &generated.played.recording, &real.codex, timeout).await;
        if outcome.verdict == Verdict::Pass {
            break;
        }
    }
    Ok(outcome)
}

async fn attempt(
    scenario: &Scenario,
    generated: &Recording,
    codex: &Codex,
    timeout: Duration,
) -> Outcome {
    let fail =
        |cause, detail| Outcome { cause: Some(cause), ..Outcome::new(Verdict::Fail, detail) };
    let real = match live::record(scenario, codex, timeout).await {
        Ok(real) => real,
        Err(failure) => {
            return fail(Cause::Silence, format!("real codex does not follow the plan\n{failure}"));
        }
    };
    if let Some(difference) = difference(generated, &real) {
        return fail(Cause::Start, difference).with_session(real);
    }
    match projection::judge(scenario, &codex.version, &real, &reference).first() {
        Some(failure) => {
            fail(Cause::Outcome, format!("the reducer and the plan disagree\n{failure}"))
                .with_session(real)
        }
        None => Outcome::default(),
    }
}
