use std::env::consts::EXE_SUFFIX;
use std::process::Command;

use assert_cmd::prelude::*;
use predicates::str::contains;

use crate::{Peer, TestFolder};

/// A shell would make much of this name.
const AWKWARD: &str = r#"it's a "$(touch pwned)" `touch pwned` \ folder"#;

fn turn(codex: &std::path::Path) -> Peer {
    let mut command = Command::new(codex);
    command.args(["-c", "a=b c", "app-server"]);
    let mut client = Peer::spawn(command).greet();
    let thread = client.start_thread();
    client.say(&thread, "Hi.");
    client
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn several_processes_record_through_one_and_replay_through_another_whatever_the_paths() {
    let dir = TestFolder::new();
    let [server, recorder, sessions, player] =
        ["server", "recorder", "sessions", "player"].map(|name| format!("{AWKWARD}/{name}"));
    let codex = |folder: &str| dir.path(folder).join("codex");
    dir.run(&["shim", &server, "--replay", "plain-turn"]).success();
    // A shim refuses to record another, and a script that runs it is none.
    dir.write("real", "#!/bin/sh\nexec \"$(dirname \"$0\")\"/it*/server/codex \"$@\"\n");
    Command::new("chmod").arg("+x").arg(dir.path("real")).assert().success();
    dir.run(&["shim", &recorder, "--record", &sessions, "--codex", "real"]).success();
    Command::new(codex(&recorder)).arg("--version").assert().stdout("codex-cli 0.142.5\n");

    let all_at_once = |codex: std::path::PathBuf| {
        for mut client in [turn(&codex), turn(&codex), turn(&codex)] {
            assert_eq!(client.reply(), "Hello from the model.");
            client.leave().assert().success();
        }
    };
    all_at_once(codex(&recorder));
    assert_eq!(dir.path(&sessions).read_dir().unwrap().count(), 4, "three and a .gitignore");
    dir.run(&["shim", &player, "--replay", &format!("{sessions}/session-3.jsonl")]).success();
    all_at_once(codex(&player));
    assert!(!dir.path("pwned").exists() && !std::path::Path::new("pwned").exists());
}

#[test]
fn a_mistake_shows_at_once_and_a_real_codex_is_never_replaced() {
    let dir = TestFolder::new();
    dir.run(&["shim", "bin", "--replay", "missing.jsonl"]).code(2).stderr(contains("cannot open"));
    let codex = format!("bin/codex{EXE_SUFFIX}");
    dir.write(&codex, "precious");
    dir.run(&["shim", "bin", "--replay", "plain-turn"]).code(2).stderr(contains("is no shim"));
    assert_eq!(dir.read(&codex), "precious");
}

#[test]
fn a_shim_finds_the_users_scenario_and_corpus_from_any_folder() {
    let dir = TestFolder::new();
    dir.write("mine.yaml", crate::project_file("scenarios/turns/plain-turn.yaml"));
    dir.write("corpora/0.142.5/mine.jsonl", crate::recorded("plain-turn"));
    dir.run(&["shim", "bin", "--replay", "mine.yaml"]).success();
    assert_eq!(turn(&dir.path("bin/codex")).reply(), "Hello from the model.");
}

#[test]
fn writing_a_shim_again_removes_only_what_a_shim_wrote() {
    let dir = TestFolder::new();
    let write = || dir.run(&["shim", "bin", "--replay", "plain-turn"]);
    dir.write("bin/notes", "precious");
    write().success();
    assert_eq!(dir.read("bin/notes"), "precious");

    dir.write("bin/codex.scratch/home/auth.json", "{}");
    write().success();
    assert!(!dir.path("bin/codex.scratch").exists());

    dir.write("bin/codex.scratch/notes", "precious");
    write().code(2).stderr(contains("has files that no shim wrote"));
    assert_eq!(dir.read("bin/codex.scratch/notes"), "precious");
}

#[test]
fn a_replays_report_is_added_only_to_a_report() {
    let dir = TestFolder::new();
    dir.write("main.py", "precious");
    for command in [&["replay"][..], &["shim", "bin", "--replay"]] {
        let args = [command, &["plain-turn", "--report", "main.py"]].concat();
        dir.run_with(&args, "stray\n").code(2).stderr(contains("is no report of a replay"));
    }
    assert_eq!(dir.read("main.py"), "precious");
    for _ in 0..2 {
        dir.run_with(&["replay", "plain-turn", "--report", "report"], "stray\n").code(1);
    }
    assert_eq!(dir.read("report").matches("\"kind\":\"stray\"").count(), 2);
}
