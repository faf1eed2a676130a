//! Drivers that are kept from case to case, and what a run tells before its report.

use assert_cmd::prelude::*;
use predicates::{prelude::*, str::contains};

use crate::check::{check, verdicts};
use crate::{BINARY, TestFolder};

const CASES: [&str; 6] =
    ["failed-turn", "interrupt", "plain-turn", "six-turns", "two-messages", "u2028"];

/// The reference app behind `sed`. It notes each start, and each command.
fn driver(dir: &TestFolder, script: &str) -> [&'static str; 2] {
    dir.write(
        "driver.sh",
        format!("echo >> starts; tee -a commands | '{BINARY}' driver --app | sed -u '{script}'"),
    );
    ["sh", "driver.sh"]
}

fn one_at_a_time<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["--app", "-j", "1", "--repeat", "1"], more].concat()
}

fn starts(dir: &TestFolder) -> usize {
    dir.read("starts").lines().count()
}

fn failed(dir: &TestFolder) -> Vec<String> {
    verdicts(dir)
        .into_iter()
        .filter(|(_, verdict)| verdict != "pass")
        .map(|(name, _)| name)
        .collect()
}

#[test]
fn a_driver_starts_once_with_reset_and_for_each_case_without() {
    for (script, count) in [("", 1), (r#"s/,"reset"//"#, CASES.len())] {
        let dir = TestFolder::new();
        check(&dir, &one_at_a_time(&CASES), &driver(&dir, script)).success();
        assert_eq!(starts(&dir), count);
    }
}

#[test]
fn reset_brings_the_deadline_of_the_next_case() {
    let dir = TestFolder::new();
    check(&dir, &one_at_a_time(&["failed-turn", "silent-after-item"]), &driver(&dir, "")).success();
    let commands = dir.read("commands");
    let resets =
        commands.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let deadlines =
        resets.filter(|command| command["do"] == "reset").map(|reset| reset["deadlineMs"].as_u64());
    assert_eq!(Vec::from_iter(deadlines), [None, Some(5000)]);
    assert_eq!(starts(&dir), 1);
}

#[test]
fn state_that_leaks_accuses_nobody() {
    // Once it has shown a failed turn, it is busy in every later case.
    let stuck = r#"/"outcome":"failed"/{h; b
        }; x; /./{x; s/"busy":false/"busy":true/; b
        }; x"#;
    // With the short time-out, the case fails before that is suspected.
    for timeout in ["1", "10"] {
        let dir = TestFolder::new();
        check(
            &dir,
            &one_at_a_time(&[&CASES[..], &["--timeout", timeout]].concat()),
            &driver(&dir, stuck),
        )
        .success()
        .stdout(contains(
            "interrupt was `pass` on a new one, and `fail` on a kept one: the chat is still busy",
        ))
        .stderr(contains("finding in").not());
        assert_eq!(starts(&dir), 2);
    }
}

#[test]
fn a_reset_that_fails_costs_only_time() {
    let dir = TestFolder::new();
    let refuse = r#"s/"do":"reset"/"do":"list"/"#;
    let error = r#"s/"threads":[^]]*]/"error":"no way"/"#;
    dir.write(
        "driver.sh",
        format!("echo >> starts; sed -u '{refuse}' | '{BINARY}' driver --app | sed -u '{error}'"),
    );
    check(&dir, &one_at_a_time(&CASES), &["sh", "driver.sh"])
        .success()
        .stdout(contains("it has failed: no way\nSo each later case had a new process."));
    assert_eq!(starts(&dir), CASES.len());
}

const FAILURE_IS_SUCCESS: &str = r#"s/"outcome":"failed"/"outcome":"completed"/"#;

#[test]
fn one_new_process_confirms_all_the_cases_of_a_finding() {
    let dir = TestFolder::new();
    let cases = ["failed-turn", "retries-run-out", "usage-limit"];
    check(
        &dir,
        &one_at_a_time(&[&cases[..], &["--timeout", "1"]].concat()),
        &driver(&dir, FAILURE_IS_SUCCESS),
    )
    .code(1)
    .stdout(contains("=== 1 of 1"))
    .stderr(contains("finding in").count(1));
    assert_eq!(failed(&dir), cases);
    assert_eq!(starts(&dir), 2);
}

#[test]
fn a_bug_of_a_new_process_shows_in_a_case_that_is_alone_or_listed() {
    // The reply to `reset` is the first line with no view after the first turn has ended.
    let until_reset = format!(
        r#"/"outcome":"completed"/h; /"view"/!{{x; s/..*/over/; x;}}; x; /over/{{x; b
        }}; x; {FAILURE_IS_SUCCESS}"#
    );
    let dir = TestFolder::new();
    let driver = driver(&dir, &until_reset);
    let both = one_at_a_time(&["failed-turn", "interrupt", "--timeout", "1"]);
    check(&dir, &both, &driver).success();
    check(&dir, &one_at_a_time(&["failed-turn", "--timeout", "1"]), &driver).code(1);
    dir.write("known.txt", "failed-turn: it is so at first");
    check(&dir, &[&both[..], &["--expected-failures", "known.txt"]].concat(), &driver)
        .success()
        .stdout(contains("1 expected to fail"));
}

#[test]
fn a_finding_is_told_before_its_case_has_ended_unless_it_is_expected() {
    let dir = TestFolder::new();
    let flags =
        one_at_a_time(&["failed-turn", "--timeout", "4", "--write-expected-failures", "known.txt"]);
    let told = predicate::str::is_match(
        r"(?s)likely finding in failed-turn: .* the outcome is completed.*breaks TURN-2.*\[1/1\]",
    );
    check(&dir, &flags, &driver(&dir, FAILURE_IS_SUCCESS)).success().stderr(told.unwrap());
    check(&dir, &flags, &driver(&dir, FAILURE_IS_SUCCESS))
        .success()
        .stderr(contains("finding in").not());
}

#[test]
fn last_failed_runs_what_this_driver_has_failed_until_that_passes() {
    let dir = TestFolder::new();
    let flags = ["--app", "--timeout", "1"];
    check(&dir, &[&flags[..], &CASES].concat(), &driver(&dir, FAILURE_IS_SUCCESS)).code(1);
    let again = [&flags[..], &["--last-failed"]].concat();
    dir.run(&[&["check"], &again[..], &["--", "sh", "other.sh"]].concat())
        .code(2)
        .stderr(contains("has nothing to run"));
    check(&dir, &again, &driver(&dir, "")).success();
    assert_eq!(Vec::from_iter(verdicts(&dir).into_keys()), ["failed-turn"]);
    check(&dir, &again, &driver(&dir, "")).code(2).stderr(contains("has nothing to run"));
}

#[test]
fn the_cases_that_find_most_run_first_and_progress_has_the_time_left() {
    let dir = TestFolder::new();
    check(&dir, &one_at_a_time(&["--filter", "fail"]), &driver(&dir, "")).success().stderr(
        predicate::str::is_match(
            r"(?s)^\[1/\d+\] failed-turn\n.*\[10/\d+\] [a-z-]+; about \d+ (s|min) left",
        )
        .unwrap(),
    );
}

#[test]
fn a_test_runner_gets_each_grade_from_one_driver_and_no_plain_turn() {
    let dir = TestFolder::new();
    let names = ["failed-turn", "interrupt", "two-messages", "interrupt"];
    let words =
        [&["check", "--test=-"], &one_at_a_time(&names[..3])[..], &["--"], &driver(&dir, "")]
            .concat();
    let run = assert_cmd::Command::from(dir.command(&words))
        .write_stdin(names.join("\n"))
        .assert()
        .success();
    let grades = str::from_utf8(&run.get_output().stdout).unwrap();
    assert_eq!(grades.matches(r#""grade":"pass""#).count(), names.len(), "{grades}");
    assert_eq!(
        (starts(&dir), dir.read("commands").matches(r#""do":"send""#).count()),
        (1, names.len())
    );
}

#[test]
fn fuzz_finds_nothing_in_what_is_expected_and_still_finds_another_bug() {
    let dir = TestFolder::new();
    let known =
        ["--app", "--timeout", "1", "failed-turn", "--write-expected-failures", "known.txt"];
    check(&dir, &known, &driver(&dir, FAILURE_IS_SUCCESS)).success();
    dir.write(
        "known.txt",
        dir.read("known.txt") + "my own case [fail outcome MSG-4 messages]: it is elsewhere\n",
    );
    dir.write("fails.yaml", "title: It fails\nplan: { codex: 0.142.5, steps: [send, say, fail] }");
    dir.write("stops.yaml", "title: It stops\nplan: { codex: 0.142.5, steps: [send, stop] }");
    let both = format!(r#"{FAILURE_IS_SUCCESS}; s/"outcome":"interrupted"/"outcome":"completed"/"#);
    let fuzz = [
        "fuzz",
        "--app",
        "--timeout",
        "1",
        "--expected-failures",
        "known.txt",
        "fails.yaml",
        "stops.yaml",
        "--",
    ];
    dir.command(&[&fuzz[..], &driver(&dir, &both)].concat())
        .assert()
        .code(1)
        .stdout(
            contains("findings: 1;")
                .and(contains("failed as expected: 1"))
                .and(contains("the plan: send, stop")),
        )
        .stderr(contains("there is no case `my own case`"));
}
