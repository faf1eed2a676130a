//! The lists of cases, and which scenarios are app cases at all.

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use semver::Version;

use super::{CaseResult, Report};
use crate::case::corpus::Corpus;
use crate::case::script::Script;
use crate::case::{Capability, Scenario, corpus};
use crate::codex::version;
use crate::platform::table;
use crate::protocol::Rule;

pub fn of_one_turn(scenarios: &[Arc<Scenario>]) -> String {
    let row = |scenario: &Arc<Scenario>| {
        let CaseResult { name, outcome, .. } =
            CaseResult::waiting(scenario, &version::nearest(None));
        let needs = scenario.check().and_then(|check| check.needs);
        [name, outcome.rule_id().into(), about(scenario, needs)]
    };
    table::of_rows(scenarios.iter().map(row))
}

/// A line for each app case, and then one for each other scenario.
pub fn of_apps(scenarios: &[Arc<Scenario>], codex: &Version) -> Result<String> {
    let needs = |scenario: &Arc<Scenario>| Ok(script(scenario, codex)?.map(|script| script.needs));
    let all_needs = scenarios.par_iter().map(needs).collect::<Result<Vec<_>>>()?;
    let mut cases = Vec::new();
    let mut others = Vec::new();
    for (scenario, needs) in scenarios.iter().zip(all_needs) {
        let name = scenario.name.clone();
        let rule = chief_rule(scenario, codex).map_or("", |rule| rule.id);
        match needs {
            Ok(needs) => cases.push([name, rule.into(), about(scenario, needs)]),
            Err(why) => others.push([name, "-".into(), format!("no app case: {why}")]),
        }
    }
    Ok(table::of_rows(cases.into_iter().chain(others)))
}

fn about(scenario: &Scenario, needs: impl IntoIterator<Item = Capability>) -> String {
    match Vec::from_iter(needs.into_iter().map(|need| need.to_string())).join(", ").as_str() {
        "" => scenario.title().into(),
        needs => format!("{} (needs {needs})", scenario.title()),
    }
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
fn chief_rule(scenario: &Scenario, codex: &Version) -> Option<Rule> {
    scenario.app_rules(codex).first().copied().filter(|rule| rule.is_must)
}

fn script(scenario: &Scenario, codex: &Version) -> Result<Result<Script, String>> {
    let codex = &scenario.own_version().unwrap_or(codex.clone());
    if let Some(why) = corpus::why_unusable(scenario, codex)? {
        return Ok(Err(why));
    }
    Ok(Script::for_app(
        scenario,
        codex,
        &Corpus::holding(scenario, codex).recording(codex, scenario)?,
    ))
}
