//! Finds out from a codex binary which needs it meets.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};

use super::steps::StepRunner;
use super::{Codex, Environment};
use crate::case::{Behaviour, Facts, Need};
use crate::codex::schema::Schema;
use crate::platform::terminal;

const AT_ONCE: usize = 4;

/// A behaviour whose probe fails is left out, with a warning. `timeout` is for each wait.
pub async fn facts(codex: &Codex, needs: &BTreeSet<Need>, timeout: Duration) -> Result<Facts> {
    let (behaviours, others): (Vec<_>, Vec<_>) =
        needs.iter().partition(|need| matches!(need, Need::Behaviour(_)));
    let mut facts = Facts::new();
    if !others.is_empty() {
        let schema = Schema::export(codex)?;
        facts.extend(others.iter().map(|need| (need.name().into(), need.is_in(&schema))));
    }
    let probe =
        async |need: &Need| (need.name().to_owned(), has(codex, need.name(), timeout).await);
    let mut answers = stream::iter(behaviours).map(probe).buffer_unordered(AT_ONCE);
    while let Some((name, answer)) = answers.next().await {
        match answer {
            Ok(answer) => _ = facts.insert(name, answer),
            Err(error) => terminal::note(format!(
                "warning: cannot probe {name}, so the closest built-in version answers for it: {error:#}"
            )),
        }
    }
    Ok(facts)
}

async fn has(codex: &Codex, name: &str, timeout: Duration) -> Result<bool> {
    let behaviour = Behaviour::named(name).context("there is no such behaviour")?;
    let probe = behaviour.probe()?;
    let probe = probe.source().unwrap_or(&probe);
    let environment = Environment::of(codex, probe).await?;
    let mut runner = StepRunner::new(probe, &environment, probe.file.transport, timeout);
    for step in probe.steps(&codex.version) {
        runner.step(&step.value).await?;
    }
    let timeout = Duration::from_secs(behaviour.within);
    Ok(tokio::time::timeout(timeout, runner.see(&behaviour.shows))
        .await
        .is_ok_and(|seen| seen.is_ok()))
}
