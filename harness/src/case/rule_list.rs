//! `rules`: each rule, with the built-in scenarios that show it.

use anyhow::{Context, Result};

use super::corpus::Corpus;
use super::{Scenario, embedded};
use crate::protocol::{RULES, Rule};

/// The rules with these ids, or all of them.
pub fn print(ids: &[String]) -> Result<String> {
    let named = |id: &String| {
        Rule::named(&id.to_uppercase())
            .with_context(|| format!("there is no rule {id}; `codex-conform rules` lists them"))
    };
    let rules = match ids {
        [] => RULES.to_vec(),
        _ => ids.iter().map(named).collect::<Result<_>>()?,
    };
    let scenarios = embedded()?;
    let versions = Corpus::Embedded.versions();
    let entry = |rule: Rule| {
        let cites = |one: &&Scenario| versions.iter().any(|codex| one.rules(codex).contains(&rule));
        let line = |one: &Scenario| format!("\n  {:36} {}", one.name, one.title());
        let binds = if rule.is_must { "every client" } else { "a port of the reference reducer" };
        let shown = String::from_iter(scenarios.iter().filter(cites).map(line));
        format!("{rule} (for {binds}){shown}")
    };
    let hint =
        "docs/rules.md states each rule in full, and `codex-conform show NAME` prints a scenario.";
    Ok(Vec::from_iter(rules.into_iter().map(entry).chain([hint.into()])).join("\n\n"))
}
