//! One run on several versions, and what ends a run on one of them.

use assert_cmd::{assert::Assert, prelude::*};
use predicates::{prelude::*, str::contains};
use serde_json::{Value, json};

use crate::app::{QUICK, altered};
use crate::check::{NAIVE, TURN, check, naive, verdicts};
use crate::{BINARY, TestFolder};

const BOTH: [&str; 2] = ["--codex-version", "0.177.3,0.142.5"];

/// It fails `no-deltas` on any version. This has it crash on `failed-turn`, on the newer one.
const CRASH_ON_NEWER: &str = r#"grep -q 0.177.3 "$heard" && grep -q '"failed"' "$heard" && exit 3"#;

/// This has it fail `no-deltas` only on the older one.
const RIGHT_ON_NEWER: &str = r#"grep -q 0.177.3 "$heard" && grep -q 'All at once' "$heard" && exec echo '{"status":"completed","text":"All at once."}' > "$CONFORM_RESULT""#;

fn on_both(dir: &TestFolder, flags: &[&str], before_result: &str) -> Assert {
    naive(dir, &[&BOTH, flags].concat(), before_result)
}

/// These members of each case.
fn cases(dir: &TestFolder, members: &[&str]) -> Value {
    let report: Value = serde_json::from_str(&dir.read("report.json")).unwrap();
    let row = |case: &Value| Value::from_iter(members.iter().map(|member| case[member].clone()));
    report["cases"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn every_report_has_a_case_for_each_version() {
    let dir = TestFolder::new();
    let formats = ["--junit", "r.xml", "--markdown", "r.md", "--html", "r.html"];
    on_both(&dir, &[&["failed-turn", "interrupt"][..], &formats].concat(), CRASH_ON_NEWER)
        .code(1)
        .stdout(contains("--- failed-turn on 0.177.3: crash"))
        .stdout(contains("2 skipped; on a replay of codex 0.142.5 and 0.177.3;"));
    assert_eq!(
        cases(&dir, &["name", "codex", "verdict", "backend"]),
        json!([
            ["failed-turn", "0.142.5", "fail", "replay"],
            ["failed-turn", "0.177.3", "crash", "replay"],
            ["interrupt", "0.142.5", "skipped", "replay"],
            ["interrupt", "0.177.3", "skipped", "replay"],
        ])
    );
    for failure in &cases(&dir, &["codex", "recording", "repeat"]).as_array().unwrap()[..2] {
        let [codex, recording, repeat] = [0, 1, 2].map(|at| failure[at].as_str().unwrap());
        assert_eq!(dir.recording(recording).header.codex.unwrap(), codex);
        assert!(dir.read("r.xml").contains(&format!(r#"name="failed-turn on {codex}""#)));
        assert!(dir.read("r.md").contains(&format!("| failed-turn on {codex} |")));
        assert!(dir.read("r.html").contains(&format!(r#"id="case-failed-turn-on-{codex}""#)));
        dir.shell(repeat).assert().code(1).stdout(contains(format!("a replay of codex {codex};")));
    }
}

#[test]
fn an_entry_is_stale_only_if_its_case_fails_on_no_version() {
    let dir = TestFolder::new();
    let read = ["no-deltas", "--expected-failures", "known.txt"];
    on_both(&dir, &["no-deltas", "--write-expected-failures", "known.txt"], RIGHT_ON_NEWER)
        .success();
    on_both(&dir, &read, RIGHT_ON_NEWER)
        .success()
        .stdout(contains("1 pass, 1 fail; 1 expected to fail; on"));
    check(&dir, &[&BOTH[..], &read].concat(), &[BINARY, "driver"])
        .code(1)
        .stdout(contains("STALE"));
}

#[test]
fn an_entry_has_each_way_in_which_its_case_fails() {
    let dir = TestFolder::new();
    on_both(&dir, &["failed-turn", "--write-expected-failures", "known.txt"], CRASH_ON_NEWER)
        .success();
    let known = dir.read("known.txt");
    assert!(
        known.contains("\nfailed-turn [fail outcome TURN-2 status | crash error]: "),
        "{known}"
    );
}

#[test]
fn a_test_runner_is_told_of_a_failure_on_any_version() {
    let dir = TestFolder::new();
    let only_newer = RIGHT_ON_NEWER.replace("0.177.3", "0.142.5");
    dir.write("driver.sh", format!("{TURN}{only_newer}{NAIVE}"));
    let words = [&["check", "--test", "no-deltas"][..], &BOTH, &["--", "sh", "driver.sh"]].concat();
    let graded = crate::json(&dir.run(&words).success());
    assert_eq!(graded["grade"], "fail");
    assert!(graded["message"].as_str().unwrap().contains("--codex-version 0.177.3"), "{graded}");
}

#[test]
fn a_client_that_refuses_one_version_is_judged_on_the_others_that_were_named() {
    let dir = TestFolder::new();
    dir.write("driver.sh", format!("codex --version | grep -q 0.142 || exit 1\n{TURN}{NAIVE}"));
    let stopped = || contains("the driver cannot do plain-turn on codex 0.177.3");
    check(&dir, &[&BOTH[..], &["u2028"]].concat(), &["sh", "driver.sh"]).code(1).stdout(stopped());
    assert_eq!(
        cases(&dir, &["name", "codex", "verdict"]),
        json!([
            ["plain-turn", "0.177.3", "crash"],
            ["u2028", "0.142.5", "pass"],
            ["u2028", "0.177.3", "inconclusive"],
        ])
    );
    dir.bare_command(&["check", "--replay", "u2028", "--", "sh", "driver.sh"])
        .assert()
        .code(1)
        .stdout(stopped().and(contains("name it with --codex-version")));
}

#[test]
fn a_first_case_that_breaks_a_rule_does_not_stop_the_run() {
    let dir = TestFolder::new();
    let garbled = r#"sed -i.old 's/"delta":"Hello/"delta":"Bye/' "$heard""#;
    naive(&dir, &["plain-turn", "u2028"], garbled).code(1).stdout(contains("stopped").not());
    assert!(verdicts(&dir).values().eq(["fail", "pass"]));

    // One shows a wrong reply at the end, and one a wrong prompt while its turn is under way.
    for script in ["s/Hello from/Bye from/", "s/Say hello/Say bye/"] {
        let flags = [&QUICK[..], &["plain-turn", "command-accepted"]].concat();
        check(&dir, &flags, &altered(&dir, script)).code(1).stdout(contains("stopped").not());
        assert!(verdicts(&dir).values().eq(["pass", "fail"]), "{script}");
    }
}

#[test]
fn a_client_whose_turn_is_refused_stops_the_run() {
    let dir = TestFolder::new();
    dir.write("driver.sh", TURN.replace(r#""input""#, r#""inputs""#) + NAIVE);
    check(&dir, &["u2028"], &["sh", "driver.sh"]).code(1).stdout(contains("cannot do plain-turn"));
    assert_eq!(verdicts(&dir)["plain-turn"], "fail");
}

#[test]
fn fuzz_runs_on_each_version() {
    for kind in [&[][..], &["--app"]] {
        let flags = ["fuzz", "--seed", "1", "--runs", "2", "--json", "report.json"];
        let dir = TestFolder::new();
        dir.run(&[&flags, kind, &BOTH, &["--", BINARY, "driver"], kind].concat()).success();
        let cases = cases(&dir, &["codex", "verdict"]);
        for codex in ["0.142.5", "0.177.3"] {
            assert!(cases.as_array().unwrap().contains(&json!([codex, "pass"])), "{cases}");
        }
    }
}
