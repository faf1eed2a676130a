//! What `check` gives to a test runner, and to a job's summary.

use predicates::str::contains;
use serde_json::{Value, json};

use crate::{BINARY, TestFolder};

const REFERENCE: [&str; 3] = ["--", BINARY, "driver"];

/// It writes no result.
const BROKEN: [&str; 3] = ["--", BINARY, "--version"];

/// The reference does not say this, and its title is all markup.
const WRONG: &str = r#"title: "a | <b>*b*</b> [c](d) ```"
from: plain-turn
check:
  rule: TURN-2
  why: "````\n# why"
  status: failed
"#;

fn printed(dir: &TestFolder, flags: &[&str], driver: [&str; 3]) -> Value {
    crate::json(&dir.run(&[&["check"], flags, &driver].concat()).success())
}

#[test]
fn each_listed_case_can_be_graded_alone_with_the_same_flags() {
    let dir = TestFolder::new();
    dir.write("wrong.yaml", WRONG);
    dir.write("known.txt", "approval: it was once\nwrong: we know\n");
    let cases = ["approval", "second-turn-start", "u2028", "wrong.yaml"];
    let listed = printed(&dir, &[&cases[..], &["--tests", "--shard", "2/2"]].concat(), REFERENCE);
    assert_eq!(listed, json!(["second-turn-start", "wrong"]));

    let known = ["--expected-failures", "known.txt"];
    for (name, flags, driver, grade, message) in [
        ("u2028", &[][..], REFERENCE, "pass", ""),
        ("second-turn-start", &["--shard", "2/2"], REFERENCE, "skip", "it needs --can steer"),
        ("wrong", &[], REFERENCE, "fail", "repeat: codex-conform check wrong.yaml"),
        ("wrong", &known, REFERENCE, "skip", "expected fail: we know"),
        ("approval", &known, REFERENCE, "fail", "take it out of the expected failures"),
        ("second-turn-start", &[], BROKEN, "fail", "the driver cannot do plain-turn"),
    ] {
        let graded = printed(&dir, &[&cases[..], flags, &["--test", name]].concat(), driver);
        assert_eq!(graded["grade"], grade, "{name}: {graded}");
        assert!(graded["message"].as_str().unwrap().contains(message), "{name}: {graded}");
    }
}

#[test]
fn the_markdown_has_the_failures_first_and_no_markup_of_theirs() {
    let dir = TestFolder::new();
    dir.write("wrong.yaml", WRONG);
    let check = |cases: &[&str], driver: [&str; 3]| {
        dir.run(&[&["check", "--markdown", "summary.md"], cases, &driver].concat())
    };
    check(&["approval", "wrong.yaml"], REFERENCE).code(1).stdout(contains("FAIL"));
    let summary = dir.read("summary.md");
    let at = |text: &str| summary.find(text).unwrap_or_else(|| panic!("{text}\n{summary}"));
    assert_eq!(at("### codex-conform check: failed\n"), 0);
    let row = r"| FAIL | wrong | TURN-2 | seen | a \| \<b\>\*b\*\</b\> \[c\](d) \`\`\` |";
    assert!(at("\n#### 1. ") < at("\n`````text\n") && at("\n# why") < at("\n`````\n"));
    assert!(at("\n`````\n") < at(row) && at(row) < at("| pass | approval |"));

    check(&["approval"], REFERENCE).success();
    assert!(dir.read("summary.md").starts_with("### codex-conform check: passed\n"));
    check(&["approval"], BROKEN).code(1);
    assert!(dir.read("summary.md").contains("| CRASH | plain-turn |"));
}
