//! `run --live`, `corpus add`, and `drift` on a binary.

use std::{
    io::{BufRead, BufReader, Read},
    process::{Command, Stdio},
};

use assert_cmd::prelude::*;
use predicates::{prelude::*, str::contains};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::CODEX;

const REPLIES: &str = "[say: Hello.]";

fn folder() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

fn harness(folder: &TempDir) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_codex-conform"));
    command.current_dir(folder).env("CODEX_CONFORM_SCRATCH", folder.path().join("scratch"));
    command
}

fn run(folder: &TempDir, responses: &str, wait: &str) -> Command {
    let steps =
        format!("[turn: Go., wait: {wait}, expect: {{ rule: TURN-2, turns: [phase: completed] }}]");
    std::fs::write(
        folder.path().join("mine.yaml"),
        format!("title: Mine\nmodel: {{ main: {responses} }}\nsteps: {steps}\n"),
    )
    .unwrap();
    let mut command = harness(folder);
    command.args(["run", "--live", "--save", "mine.yaml", "--codex"]).arg(&CODEX.path);
    command
}

fn assert_clean(folder: &TempDir) {
    assert_eq!(folder.path().join("scratch").read_dir().unwrap().count(), 0);
}

#[test]
fn a_saved_scenario_runs_offline() {
    let folder = folder();
    run(&folder, REPLIES, "turn/completed").assert().success().stderr(contains("[1/1] mine"));
    harness(&folder).args(["run", "mine.yaml"]).assert().success().stdout(contains("1 passed"));
    assert_clean(&folder);
}

#[test]
fn a_wait_that_times_out_says_what_came_instead_and_saves_nothing() {
    let folder = folder();
    let told = contains("mine.yaml:3")
        .and(contains("waiting for turn/never on thread main"))
        .and(contains("<- turn/completed"));
    run(&folder, REPLIES, "turn/never").args(["--timeout", "10"]).assert().code(1).stdout(told);
    assert!(!folder.path().join("corpora").exists());
    assert_clean(&folder);
}

#[test]
fn a_script_that_is_too_long_or_too_short_fails() {
    let unused = contains("codex never asked for these responses: 1 of lane `main`");
    run(&folder(), "[say: One., say: Two.]", "turn/completed").assert().code(1).stdout(unused);
    run(&folder(), "[exec: ls]", "turn/completed")
        .assert()
        .code(1)
        .stdout(contains("response 2 of lane `main`, which has none"));
}

#[test]
fn ctrl_c_leaves_no_process_and_no_folder() {
    let folder = folder();
    // The model's command holds a FIFO open, so its death shows as that FIFO's EOF.
    let fifo = folder.path().join("alive");
    Command::new("mkfifo").arg(&fifo).assert().success();
    let in_new_session = r#"perl -MPOSIX -e "setsid; sleep 600""#;
    let responses = format!("[exec: '{in_new_session} 3>\"{}\"', gate: never]", fifo.display());
    let mut runner =
        run(&folder, &responses, "turn/completed").stdout(Stdio::null()).spawn().unwrap();
    let mut alive = std::fs::File::open(fifo).unwrap();
    kill_process(Pid::from_child(&runner), Signal::INT).unwrap();
    assert_eq!(runner.wait().unwrap().code(), Some(130));
    assert_eq!(alive.read(&mut [0]).unwrap(), 0);
    assert_clean(&folder);
}

#[test]
fn a_scenario_on_a_unix_socket_runs_however_long_the_temporary_folder_is() {
    let folder = folder();
    let long = folder.path().join("t".repeat(108));
    std::fs::create_dir(&long).unwrap();
    let mut run = harness(&folder);
    run.args(["run", "--live", "reconnect-child-approval", "--codex"]).arg(&CODEX.path);
    run.env("TMPDIR", long).assert().success();
}

#[test]
fn the_vendored_schema_is_what_the_binary_exports() {
    let run =
        harness(&folder()).args(["drift", &CODEX.version.to_string()]).arg(&CODEX.path).assert();
    run.success().stdout(contains("0 breaking, 0 compatible"));
}

/// Real codex, under a version that nothing is known of.
fn disguised(folder: &TempDir) -> std::path::PathBuf {
    let (path, real) = (folder.path().join("codex"), CODEX.path.display());
    let script = format!(
        "#!/bin/sh\n[ \"$1\" = --version ] && echo codex-cli 0.160.99 || exec '{real}' \"$@\"\n"
    );
    let mut write = Command::new("sh");
    write.args(["-c", "printf %s \"$1\" > \"$0\"; chmod +x \"$0\""]).arg(&path).arg(script);
    write.assert().success();
    path
}

#[test]
fn needs_go_by_what_the_binary_does_and_not_by_its_version() {
    let folder = folder();
    let mut run = harness(&folder);
    run.args([
        "run",
        "--live",
        "--save",
        "rollback",
        "steer-mid-message",
        "input-during-compaction",
        "--codex",
    ]);
    run.arg(disguised(&folder)).assert().success().stderr(contains("warning").not());
    let facts = |bytes: &[u8]| serde_json::from_slice::<serde_json::Map<_, _>>(bytes).unwrap();
    let found = facts(&std::fs::read(folder.path().join("corpora/0.160.99/facts.json")).unwrap());
    let built_in =
        facts(codex_projection::corpus::file(&CODEX.version.to_string(), "facts.json").unwrap());
    assert!(
        found.len() > 10 && found.iter().all(|(name, fact)| built_in[name] == *fact),
        "{found:?}"
    );
    harness(&folder)
        .args(["run", "steer-mid-message", "rollback", "--corpus", "corpora"])
        .assert()
        .success();
}

#[test]
fn an_interrupted_add_leaves_nothing() {
    let folder = folder();
    let (store, codex) = (folder.path().join("store"), disguised(&folder));
    let command = |words: &[&str]| {
        let mut command = harness(&folder);
        command.env("CODEX_CONFORM_STORE", &store).args(words);
        command
    };
    // The draft that a killed process leaves goes at the next `add`.
    for (signal, sign, code, left) in
        [(Signal::KILL, "exporting", None, 1), (Signal::INT, "[1/", Some(130), 0)]
    {
        let mut add = command(&["corpus", "add"]);
        let mut add = add.arg(&codex).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(add.stderr.take().unwrap()).lines();
        lines.find(|line| line.as_ref().unwrap().starts_with(sign)).unwrap().unwrap();
        kill_process(Pid::from_child(&add), signal).unwrap();
        assert_eq!(add.wait().unwrap().code(), code);
        assert_eq!(store.read_dir().unwrap().count(), left);
        command(&["corpus", "list"]).assert().success().stdout(contains("0.160.99").not());
    }
}
