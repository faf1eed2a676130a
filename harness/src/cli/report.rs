//! Prints the results of `run`.

use std::{collections::BTreeMap, process::ExitCode, time::Duration};

use anyhow::Result;
use semver::Version;

use crate::{
    judge::Failure,
    scenario::Scenario,
    terminal::{self, quoted},
};

/// One scenario on one version of codex.
pub struct Verdict<'a> {
    pub scenario: &'a Scenario,
    pub codex: Version,
    pub failures: Vec<Failure>,
}

/// A line a scenario, then each failure in full, then the totals. `flags` repeat the run.
pub fn report(
    verdicts: &[Verdict<'_>],
    took: Duration,
    flags: impl Fn(&Verdict<'_>) -> String,
) -> Result<ExitCode> {
    let width = verdicts.iter().map(|verdict| verdict.scenario.name.len()).max().unwrap_or(0);
    let mut labels = BTreeMap::new();
    for runs in verdicts.chunk_by(|a, b| a.scenario.name == b.scenario.name) {
        let scenario = runs[0].scenario;
        let word = if runs.iter().all(|run| run.failures.is_empty()) { "pass" } else { "FAIL" };
        terminal::say(format!(
            "{word}  {:width$}  {:9}  {}",
            scenario.name,
            scenario.label(),
            scenario.title()
        ))?;
        *labels.entry(scenario.label()).or_insert(0) += 1;
    }

    let failed: Vec<_> = verdicts.iter().filter(|verdict| !verdict.failures.is_empty()).collect();
    for verdict in &failed {
        let scenario = verdict.scenario;
        terminal::say(format!("\n--- {} on codex {}", scenario.name, verdict.codex))?;
        verdict.failures.iter().try_for_each(|failure| terminal::say(failure.to_string()))?;
        terminal::say(format!(
            "repeat: codex-conform run {} {}",
            flags(verdict),
            quoted(scenario.selector())
        ))?;
    }

    let mut versions: Vec<_> = verdicts.iter().map(|verdict| &verdict.codex).collect();
    versions.sort();
    versions.dedup();
    let versions = versions.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ");
    let kinds = labels
        .iter()
        .map(|(label, count)| format!("{count} {label}"))
        .collect::<Vec<_>>()
        .join(", ");
    terminal::say(format!(
        "\nscenarios: {kinds}; on codex {versions}; {:.2} s",
        took.as_secs_f64()
    ))?;
    terminal::say(format!("{} passed, {} failed", verdicts.len() - failed.len(), failed.len()))?;
    Ok(u8::from(!failed.is_empty()).into())
}
