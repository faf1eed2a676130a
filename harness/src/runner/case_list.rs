//! Which scenarios are app cases, and why the others are not.

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use semver::Version;

use super::Report;
use crate::case::corpus::Corpus;
use crate::case::script::Script;
use crate::case::{Scenario, corpus};
use crate::codex::version;

/// A line for each app case, and then one for each other scenario.
pub fn list(scenarios: &[Arc<Scenario>], codex: &Version) -> Result<String> {
    let line = |scenario: &Arc<Scenario>| {
        let (name, title) = (&scenario.name, scenario.title());
        Ok(match script(scenario, codex)? {
            Ok(Script { needs, .. }) => {
                let needs = Vec::from_iter(needs.iter().map(ToString::to_string)).join(", ");
                let needs = if needs.is_empty() { needs } else { format!(" (needs {needs})") };
                (false, format!("{name:36} {:7}  {title}{needs}", chief_rule(scenario, codex)))
            }
            Err(why) => (true, format!("{name:36} {:7}  no app case: {why}", "-")),
        })
    };
    let mut lines = scenarios.par_iter().map(line).collect::<Result<Vec<_>>>()?;
    lines.sort_by_key(|(is_other, _)| *is_other);
    Ok(Vec::from_iter(lines.into_iter().map(|(_, line)| line)).join("\n"))
}

/// Those that are app cases on some version. One that `is_named` stays, so that its verdict says why it is none.
pub fn app_cases(
    scenarios: Vec<Scenario>,
    is_named: impl Fn(&Scenario) -> bool + Sync,
) -> Vec<Scenario> {
    let versions = version::having("plain-turn.jsonl");
    let is_case = |scenario: &Scenario| {
        versions.iter().any(|codex| !matches!(script(scenario, codex), Ok(Err(_))))
    };
    scenarios.into_par_iter().filter(|scenario| is_named(scenario) || is_case(scenario)).collect()
}

/// Gives each case that has not failed the rule that it is about for an app.
pub fn name_rules(scenarios: &[Arc<Scenario>], report: &mut Report) {
    for case in report.cases.iter_mut().filter(|case| !case.outcome.verdict.is_failure()) {
        let codex = version::nearest(Some(&case.codex));
        let scenario = scenarios.iter().find(|scenario| scenario.name == case.name);
        case.outcome.rule =
            scenario.map_or(case.outcome.rule, |scenario| chief_rule(scenario, &codex));
    }
}

/// No policy of the reference binds an app.
fn chief_rule(scenario: &Scenario, codex: &Version) -> &'static str {
    scenario.app_rules(codex).first().filter(|rule| rule.is_must).map_or("", |rule| rule.id)
}

fn script(scenario: &Scenario, codex: &Version) -> Result<Result<Script, String>> {
    let codex = &scenario.own_version().unwrap_or(codex.clone());
    if let Some(why) = corpus::objection(scenario, codex)? {
        return Ok(Err(why));
    }
    Ok(Script::of(scenario, codex, &Corpus::holding(scenario, codex).recording(codex, scenario)?))
}
