//! Follows `docs/bug-to-test.md`.

use assert_cmd::prelude::*;
use predicates::str::contains;

use crate::{
    TestFolder,
    check::{NAIVE, TURN},
    import::log,
    project_file,
};

/// Each `sh` block is run, each `yaml` block is saved as the scenario, and each line of a `text`
/// block must be in what the commands before it printed.
#[test]
fn its_commands_turn_a_log_into_a_test_that_a_faulty_client_fails() {
    let dir = TestFolder::new();
    dir.write("client.log", log("retry-then-success").replace("/scratch", "/home/qfenwick"));
    let (guide, mut printed) = (project_file("docs/bug-to-test.md"), String::new());
    for block in guide.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", script) => {
                let run = dir.shell(&format!("set -e\n{script}")).assert().success();
                printed = String::from_utf8(run.get_output().stdout.clone()).unwrap();
            }
            ("yaml", scenario) => dir.write("tests/codex/doubled-reply.yaml", scenario),
            (_, shown) => {
                shown.lines().for_each(|line| assert!(printed.contains(line), "{line}\n{printed}"))
            }
        }
    }
    assert!(printed.contains("1 pass;"), "{printed}");
    assert!(!dir.read("tests/codex/doubled-reply.jsonl").contains("qfenwick"));

    let staged = dir.shell("git init -q && git add -A && git ls-files").assert().success();
    staged.stdout("tests/codex/doubled-reply.jsonl\ntests/codex/doubled-reply.yaml\n");

    dir.write("driver.sh", format!("{TURN}{NAIVE}"));
    dir.run(&["check", "tests/codex", "--", "sh", "driver.sh"])
        .code(1)
        .stdout(contains("must not hold \"Here is Here is\""));
}
