//! `check` and `fuzz` get real codex by themselves.

use std::path::Path;
use std::process::Command;

use assert_cmd::prelude::*;
use predicates::{prelude::*, str::contains};
use serde_json::Value;
use tempfile::TempDir;

use crate::{BINARY, CODEX};

/// A release that has a wheel, and no corpus.
const WITH_WHEEL: &str = "0.173.0";

const REPORT: [&str; 2] = ["--json", "report.json"];

fn folder() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// It judges the reference client.
fn harness(folder: &TempDir, words: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.current_dir(folder).args(words).args(REPORT).args(["--", BINARY, "driver"]);
    command.args(words.iter().filter(|word| **word == "--app"));
    command
}

fn backend_of(folder: &TempDir, name: &str) -> Value {
    let report = std::fs::read(folder.path().join("report.json")).unwrap();
    let report: Value = serde_json::from_slice(&report).unwrap();
    let case = report["cases"].as_array().unwrap().iter().find(|case| case["name"] == name);
    case.unwrap()["backend"].clone()
}

#[test]
fn an_empty_store_gets_the_default_codex_once() {
    let folder = folder();
    let check = |words: &[&str]| {
        let mut command = harness(&folder, words);
        command.env("CODEX_CONFORM_STORE", folder.path().join("store"));
        command.assert().success().stdout(contains("1 pass; on real codex 0.177.3;"))
    };
    check(&["check", "command-accepted", "--app"]).stderr(contains("installing codex 0.177.3"));
    check(&["check", "approval"]).stderr(contains("installing").not());
    assert_eq!(backend_of(&folder, "approval"), "codex");
}

#[test]
fn python_with_no_node_gets_a_release_that_has_no_corpus() {
    let folder = folder();
    let venv = folder.path().join("venv");
    Command::new("python3").args(["-m", "venv"]).arg(&venv).assert().success();
    let store = folder.path().join("store");
    let mut install = Command::new(BINARY);
    install.args(["install-codex", WITH_WHEEL]).env("CODEX_CONFORM_STORE", &store);
    let installed = install.env("PATH", venv.join("bin")).assert().success();
    let binary = str::from_utf8(&installed.get_output().stdout).unwrap().trim();
    assert!(Path::new(binary).with_file_name("codex-code-mode-host").is_file(), "{binary}");

    harness(&folder, &["check", "--app", "file-accepted", "--codex-version", WITH_WHEEL])
        .env("CODEX_CONFORM_STORE", &store)
        .assert()
        .success()
        .stdout(contains(format!("1 pass; on real codex {WITH_WHEEL};")))
        .stderr(contains("installing").not());
}

#[test]
fn a_users_recording_is_replayed_beside_the_cases_on_real_codex() {
    let folder = folder();
    let recording = codex_projection::corpus::file("0.142.5", "plain-turn.jsonl").unwrap();
    std::fs::write(folder.path().join("mine.jsonl"), recording).unwrap();
    let scenario = "title: Mine\nrecording: mine.jsonl\napp: { why: So. }";
    std::fs::write(folder.path().join("mine.yaml"), scenario).unwrap();
    let codex = CODEX.path.to_str().unwrap();
    harness(&folder, &["check", "--app", "plain-turn", "mine.yaml", "--codex", codex])
        .assert()
        .success()
        .stdout(contains(format!("2 pass; on real codex {}; 1 replayed;", CODEX.version)))
        .stdout(contains("Mine (replayed: "));
    assert_eq!(backend_of(&folder, "mine"), "replay");
    assert_eq!(backend_of(&folder, "plain-turn"), "codex");
}

#[test]
fn fuzz_finds_nothing_in_the_reference_client_on_real_codex() {
    let version = CODEX.version.to_string();
    for kind in [&[][..], &["--app"]] {
        let flags = ["fuzz", "--seed", "1", "--runs", "6", "--codex-version", &version];
        harness(&folder(), &[&flags, kind].concat())
            .assert()
            .success()
            .stdout(contains(format!("; on real codex {version};")));
    }
}
