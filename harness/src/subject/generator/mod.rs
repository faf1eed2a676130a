//! Holds the generator of sessions to real codex: the same frames in the same order, and the same outcome.

mod order;

use std::time::Duration;

use anyhow::{Result, bail};

use self::order::difference;
use super::judge::{judge, reference};
use super::{Blame, Ruling, Sitting, Verdict};
use crate::scenario::Scenario;
use crate::server::{Venue, live};

/// The claim is that codex can do this. Where its own tasks race, it need not do so every time.
const ATTEMPTS: usize = 3;

/// `timeout` is for each wait.
pub(super) async fn examine(on: &Sitting<'_>, timeout: Duration) -> Result<Ruling> {
    let (generated, Venue::Live(studio)) = (on.scenario.generated()?, on.venue) else {
        bail!("the generator is judged on real codex");
    };
    if generated.played.expects.is_empty() {
        return Ok(Ruling::new(Verdict::Inconclusive, "our client hears nothing of it"));
    }
    let staging = Scenario::parse("the live scenario", &generated.staging()?)?;
    let (_core, mut ruling) = (on.cores.acquire().await?, Ruling::default());
    for _ in 0..if on.haste.is_some() { 1 } else { ATTEMPTS } {
        let (cause, detail, session) =
            match live::record(&staging, &studio.codex, on.haste.unwrap_or(timeout)).await {
                Err(failure) => (
                    Blame::Silence,
                    format!("real codex does not follow the plan\n{failure}"),
                    None,
                ),
                Ok(real) => match (
                    difference(&generated.played.recording, &real),
                    judge(&staging, on.codex, &real, &reference).first(),
                ) {
                    (Some(difference), _) => (Blame::Start, difference, Some(real)),
                    (_, Some(failure)) => (
                        Blame::Outcome,
                        format!("the reducer and the plan disagree\n{failure}"),
                        Some(real),
                    ),
                    _ => return Ok(Ruling::default()),
                },
            };
        ruling = Ruling { cause: Some(cause), session, ..Ruling::new(Verdict::Fail, detail) };
    }
    Ok(ruling)
}
