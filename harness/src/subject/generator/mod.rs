//! Holds the generator of sessions to real codex: the same frames in the same order, and the same outcome.

mod order;

use std::time::Duration;

use anyhow::{Result, bail};

use self::order::difference;
use super::{Cause, Outcome, Trial, Verdict};
use crate::case::Scenario;
use crate::projection::{judge, reference};
use crate::server::{BackendChoice, live};

/// The claim is that codex can do this. Where its own tasks race, it need not do so every time.
const ATTEMPTS: usize = 3;

/// `timeout` is for each wait.
pub(super) async fn examine(on: &Trial<'_>, timeout: Duration) -> Result<Outcome> {
    let (generated, BackendChoice::Live(real_codex)) = (on.scenario.generated()?, on.backend)
    else {
        bail!("the generator is judged on real codex");
    };
    if generated.played.expects.is_empty() {
        return Ok(Outcome::new(Verdict::Inconclusive, "our client hears nothing of it"));
    }
    let staging = Scenario::parse("the live scenario", &generated.staging()?)?;
    let (_core, mut outcome) = (on.cores.acquire().await?, Outcome::default());
    for _ in 0..if on.haste.is_some() { 1 } else { ATTEMPTS } {
        let (cause, detail, session) =
            match live::record(&staging, &real_codex.codex, on.haste.unwrap_or(timeout)).await {
                Err(failure) => (
                    Cause::Silence,
                    format!("real codex does not follow the plan\n{failure}"),
                    None,
                ),
                Ok(real) => match (
                    difference(&generated.played.recording, &real),
                    judge(&staging, on.codex, &real, &reference).first(),
                ) {
                    (Some(difference), _) => (Cause::Start, difference, Some(real)),
                    (_, Some(failure)) => (
                        Cause::Outcome,
                        format!("the reducer and the plan disagree\n{failure}"),
                        Some(real),
                    ),
                    _ => return Ok(Outcome::default()),
                },
            };
        outcome = Outcome { cause: Some(cause), session, ..Outcome::new(Verdict::Fail, detail) };
    }
    Ok(outcome)
}
