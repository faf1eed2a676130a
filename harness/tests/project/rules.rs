use codex_conform::internal::{Corpus, RULES, embedded};

use crate::project_file;

#[test]
fn the_docs_state_every_rule_and_its_bug_in_the_part_for_its_level() {
    let (page, row) = (project_file("docs/rules.md"), r"(?m)^\| ([A-Z]+-\d+) \| \S.* \| \S.* \|$");
    let (row, policies) = (regex::Regex::new(row).unwrap(), page.find("\n## Policies").unwrap());
    let rows = row.captures_iter(&page).map(|row| row.get(1).unwrap());
    let mut documented = Vec::from_iter(rows.map(|id| (id.as_str(), id.start() < policies)));
    let mut rules = Vec::from_iter(RULES.iter().map(|rule| (rule.id, rule.is_must)));
    documented.sort();
    rules.sort();
    assert_eq!(documented, rules);
}

#[test]
fn every_rule_has_a_scenario() {
    let (scenarios, versions) = (embedded().unwrap(), Corpus::Embedded.versions());
    let cited = scenarios.iter().flat_map(|one| versions.iter().flat_map(|codex| one.rules(codex)));
    let cited = Vec::from_iter(cited);
    assert_eq!(RULES.iter().find(|rule| !cited.contains(rule)), None);
}
