//! What a run writes takes the place of nothing but what it has outdated.

use assert_cmd::prelude::*;
use predicates::str::contains;
use serde_json::Value;

use crate::check::{NAIVE, TURN, check, naive};
use crate::{BINARY, TestFolder, recorded};

fn kept(dir: &TestFolder) -> Vec<String> {
    let names = dir.path("conform-failures").read_dir().unwrap();
    let mut names =
        Vec::from_iter(names.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.retain(|name| name != ".gitignore");
    names.sort();
    names
}

fn recording_in_report(dir: &TestFolder) -> String {
    let report: Value = serde_json::from_str(&dir.read("report.json")).unwrap();
    report["cases"][0]["recording"].as_str().unwrap().into()
}

#[test]
fn a_recording_goes_once_its_driver_has_been_judged_on_that_case_again() {
    let dir = TestFolder::new();
    naive(&dir, &["no-deltas"], "exit 3").code(1);
    assert_eq!(kept(&dir), ["plain-turn.jsonl"]);
    for _ in 0..2 {
        naive(&dir, &["no-deltas", "failed-turn"], "").code(1);
        assert_eq!(kept(&dir), ["failed-turn.jsonl", "no-deltas.jsonl"]);
    }
    dir.write("driver.sh", format!("'{BINARY}' driver"));
    check(&dir, &["no-deltas"], &["sh", "driver.sh"]).success();
    assert_eq!(kept(&dir), ["failed-turn.jsonl"]);
}

#[test]
fn two_versions_and_two_drivers_keep_their_own_recordings() {
    let dir = TestFolder::new();
    dir.write("a.sh", format!("{TURN}{NAIVE}"));
    dir.write("b.sh", format!("{TURN}{NAIVE}"));
    let mut written = Vec::new();
    for (codex, driver) in [("0.142.5", "a.sh"), ("0.177.3", "a.sh"), ("0.142.5", "b.sh")] {
        check(&dir, &["no-deltas", "--codex-version", codex], &["sh", driver]).code(1);
        let path = recording_in_report(&dir);
        written.push((dir.read(&path), path));
    }
    check(&dir, &["no-deltas"], &[BINARY, "driver"]).success();
    assert_eq!(kept(&dir), ["no-deltas.2.jsonl", "no-deltas.3.jsonl", "no-deltas.jsonl"]);
    assert!(written.iter().all(|(text, path)| dir.read(path) == *text));
}

#[test]
fn a_run_leaves_the_recording_of_one_that_ran_at_the_same_time() {
    let dir = TestFolder::new();
    // The outer run's driver makes the inner run, once, with the same words.
    let inner = format!(
        "mkdir began && '{BINARY}' check --replay --codex-version 0.142.5 no-deltas -- sh driver.sh\n"
    );
    dir.write("driver.sh", format!("{inner}{TURN}{NAIVE}"));
    dir.run(&["check", "no-deltas", "--", "sh", "driver.sh"]).code(1);
    assert_eq!(kept(&dir), ["no-deltas.2.jsonl", "no-deltas.jsonl"]);
}

#[test]
fn a_users_recording_in_the_folder_stays_and_so_does_a_finding() {
    let dir = TestFolder::new();
    dir.write("mine/no-deltas.jsonl", recorded("plain-turn"));
    naive(&dir, &["no-deltas", "--out", "mine"], "").code(1);
    assert_eq!(dir.read("mine/no-deltas.jsonl"), recorded("plain-turn"));
    assert_eq!(recording_in_report(&dir), "mine/no-deltas.2.jsonl");
    assert!(!dir.path("mine/.gitignore").exists());

    dir.write("mine/fuzz-1-0.yaml", "precious");
    dir.run(&["fuzz", "--app", "--seed", "1", "--out", "mine", "--", "false"])
        .code(1)
        .stdout(contains("repeat: codex-conform check --app mine/fuzz-1-0.2.yaml"));
    assert_eq!(dir.read("mine/fuzz-1-0.yaml"), "precious");
}

#[test]
fn git_ignores_the_failures() {
    let dir = TestFolder::new();
    dir.write("conform-failures/earlier.jsonl", "private");
    naive(&dir, &["no-deltas"], "").code(1);
    naive(&dir, &["no-deltas", "--out", "new/folder"], "").code(1);
    dir.shell("git init -q && git add -A && git ls-files")
        .assert()
        .stdout("driver.sh\nreport.json\n");
}

#[test]
fn a_report_replaces_only_a_report() {
    let dir = TestFolder::new();
    let others = [
        ("a.yaml", "title: A\nfrom: plain-turn\n"),
        ("package.json", "{\n  \"name\": \"mine\"\n}\n"),
        ("pytest.xml", "<?xml version=\"1.0\"?>\n<testsuites name=\"pytest\"/>"),
        ("README.md", "### codex-conform\n\nWe use it.\n"),
        ("index.html", "<!DOCTYPE html><html lang=\"en\"><head><meta charset=\"utf-8\"></head>"),
    ];
    for flag in ["--json", "--junit", "--markdown", "--html"] {
        for (name, text) in others {
            dir.write(name, text);
            dir.run(&["run", "plain-turn", flag, name]).code(2).stderr(contains("is no report"));
            assert_eq!(dir.read(name), text);
        }
        // Each takes the place of the one before it, whatever that one's format.
        dir.run(&["run", "plain-turn", flag, "report"]).success();
    }
    dir.run(&["run", "plain-turn", "--json", "report"]).success();
    naive(&dir, &["no-deltas", "--markdown", "both", "--write-expected-failures", "both"], "")
        .code(2);
    assert!(dir.read("both").contains("no-deltas [fail"));
}

#[test]
fn the_summary_of_a_step_on_github_is_added_to() {
    let dir = TestFolder::new();
    dir.write("summary", "Built.\n");
    let mut command = dir.command(&["run", "plain-turn", "--markdown", "summary"]);
    command.env("GITHUB_STEP_SUMMARY", dir.path("summary")).assert().success();
    assert!(dir.read("summary").starts_with("Built.\n\n### codex-conform run: passed"));
}
