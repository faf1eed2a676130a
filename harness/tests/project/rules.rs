use std::collections::BTreeSet;

use codex_conform::{
    corpus::Corpus,
    scenario::{self, RULES},
};

use crate::project_file;

/// Each row of `docs/rules.md`: the rule, and the names in its last column.
fn documented() -> Vec<(String, Vec<String>)> {
    let row = regex::Regex::new(r"(?m)^\| ([A-Z]+-\d+) \|.*\|(.*)\|$").unwrap();
    let names = |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect();
    row.captures_iter(&project_file("docs/rules.md"))
        .map(|row| (row[1].to_owned(), names(&row[2])))
        .collect()
}

#[test]
fn the_docs_state_every_rule() {
    let documented: Vec<_> = documented().into_iter().map(|(rule, _)| rule).collect();
    assert_eq!(documented, RULES.iter().map(|rule| rule.id).collect::<Vec<_>>());
}

/// A name with `::` is a test, as `FILE::FUNCTION`. Any other is a scenario that cites the rule.
#[test]
fn every_rule_has_a_scenario_or_a_named_test() {
    let (scenarios, versions) = (scenario::embedded().unwrap(), Corpus::Embedded.versions());
    for (rule, names) in documented() {
        assert!(!names.is_empty(), "{rule} has neither a scenario nor a test");
        let cites = |scenario: &&scenario::Scenario| {
            versions.iter().flat_map(|codex| scenario.rules(codex)).any(|cited| cited.id == rule)
        };
        let citing: BTreeSet<_> =
            scenarios.iter().filter(cites).map(|scenario| scenario.name.as_str()).collect();
        let listed: BTreeSet<_> =
            names.iter().map(String::as_str).filter(|name| !name.contains("::")).collect();
        assert_eq!(
            listed, citing,
            "docs/rules.md lists other scenarios than those that cite {rule}"
        );
        for (file, function) in names.iter().filter_map(|name| name.split_once("::")) {
            assert!(
                project_file(file).contains(&format!("#[test]\nfn {function}()")),
                "{rule}: {file} has no test {function}"
            );
        }
    }
}
