//! `git add -A` stages nothing private.

use std::process::Command;

use assert_cmd::prelude::*;

use crate::{Peer, TestFolder, project_file};

fn staged(dir: &TestFolder) -> String {
    let git = "git init -q . && git -c core.excludesFile= add -A && git ls-files";
    let run = dir.shell(git).assert().success();
    String::from_utf8(run.get_output().stdout.clone()).unwrap()
}

fn take_a_turn(command: Command) {
    let mut client = Peer::spawn(command).greet();
    let thread = client.start_thread();
    client.say(&thread, "A private prompt.");
    client.reply();
    client.leave().assert().success();
}

#[test]
fn each_folder_that_a_command_makes_ignores_itself() {
    let dir = TestFolder::new();
    dir.write("mine/notes", "");
    for line in [
        "codex-conform record -o a/ -- codex-conform replay plain-turn",
        "codex-conform record -o b/c/one.jsonl -- codex-conform replay plain-turn",
        "codex-conform replay plain-turn --record d --state e/state --report f/report",
        "codex-conform shim g --replay plain-turn >&2 && g/codex app-server",
        "codex-conform shim h --record i --codex g/codex >&2 && h/codex app-server",
        "codex-conform shim mine --replay plain-turn >&2 && mine/codex app-server",
    ] {
        take_a_turn(dir.shell(line));
    }
    dir.run(&["show", "a/session-1.jsonl", "--html", "j/page.html"]).success();
    assert_eq!(staged(&dir), "mine/codex\nmine/notes\n");
}

#[test]
fn a_folder_of_the_users_is_not_hidden_from_git() {
    let dir = TestFolder::new();
    dir.write("mine/notes", "");
    dir.run(&["record", "-o", "mine/", "--", "true"]).success();
    dir.run(&["redact", "mine/session-1.jsonl", "-o", "new/shared.jsonl"]).success();
    assert_eq!(staged(&dir), "mine/notes\nmine/session-1.jsonl\nnew/shared.jsonl\n");
}

#[test]
fn the_manual_and_the_help_record_into_such_a_folder() {
    let dir = TestFolder::new();
    let help = dir.run(&["record", "--help"]).get_output().stdout.clone();
    for text in [String::from_utf8(help).unwrap(), project_file("docs/recording.md")] {
        let examples = text.lines().filter(|line| line.trim().starts_with("codex-conform record"));
        let starts = Vec::from_iter(examples.map(|line| line.split_once(" -- ").unwrap().0));
        assert!(!starts.is_empty());
        for start in starts {
            take_a_turn(dir.shell(&format!("{start} -- codex-conform replay plain-turn")));
        }
    }
    assert_eq!(staged(&dir), "");
}

#[test]
fn an_installation_is_ignored_even_in_a_folder_that_exists() {
    let dir = TestFolder::new();
    dir.write("tools/.lock", "mine");
    let npm = r#"#!/bin/sh
mkdir -p "$6/node_modules/@openai/codex"; cd "$6/node_modules/@openai/codex"
printf '#!/bin/sh\necho codex-cli 0.200.0' > codex; chmod +x codex"#;
    dir.write("tools/npm", npm);
    let install =
        "PATH=$PWD/tools:$PATH CODEX_CONFORM_SCRATCH=. codex-conform install-codex 0.200.0";
    let line = format!("chmod +x tools/npm && {install} && {install} --into tools");
    dir.shell(&line).assert().success();
    assert_eq!(staged(&dir), "tools/.lock\ntools/npm\n");
    assert_eq!(dir.read("tools/.lock"), "mine");
}
