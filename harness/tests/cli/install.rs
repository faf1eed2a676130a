//! Getting codex. Scripts stand for npm and pip, and what they install only tells its version.

use std::process::{Command, Stdio};

use assert_cmd::prelude::*;
use predicates::{prelude::*, str::contains};

use crate::{BINARY, TestFolder, recorded};

/// It ends at once, so that a run gets no further than its first case.
const NO_CLIENT: [&str; 3] = ["--", BINARY, "--version"];

/// It logs its call, and sets `$target` and `$version` from its arguments.
const PRELUDE: &str = r#"#!/bin/sh
PATH=/usr/bin:/bin
echo "${0##*/} $*" >> calls
for word; do
    case $previous in --prefix|--target) target=$word;; esac
    previous=$word version=${word##*[@=]}
done
codex_in() { mkdir -p "$1"; printf '#!/bin/sh\necho codex-cli %s' "$version" > "$1/codex"; chmod +x "$1/codex"; }
"#;

const NPM: &str = r#"
[ "$1" = view ] && exec echo 0.200.0
codex_in "$target/node_modules/@openai/codex""#;

const PYTHON: &str = r#"
case $3 in
    index) echo 'Available versions: 0.173.0, 0.99.0';;
    install) [ "$version" = 0.173.0 ] && codex_in "$target/codex_cli_bin/bin";;
esac"#;

/// Each tool is a name and a script.
fn machine_with(tools: &[(&str, &str)]) -> TestFolder {
    let dir = TestFolder::new();
    dir.write("calls", "");
    for (name, script) in tools {
        dir.write("script", format!("{PRELUDE}{script}"));
        // A file that this process has written can be busy, since its other threads fork.
        dir.shell(&format!("mkdir -p tools; install script tools/{name}")).assert().success();
    }
    dir
}

fn command(dir: &TestFolder, words: &[&str]) -> Command {
    let mut command = dir.bare_command(words);
    command.env("PATH", dir.path("tools")).env("CODEX_CONFORM_SCRATCH", dir.path("scratch"));
    command
}

fn judge(dir: &TestFolder, line: &str) -> assert_cmd::assert::Assert {
    command(dir, &[&Vec::from_iter(line.split(' '))[..], &NO_CLIENT].concat()).assert()
}

fn installations(dir: &TestFolder) -> usize {
    dir.read("calls").lines().filter(|call| call.contains(" install ")).count()
}

fn in_store(dir: &TestFolder) -> Vec<String> {
    let entries = dir.path("store/codex").read_dir().unwrap();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.retain(|name| name != ".lock" && name != ".gitignore");
    names.sort();
    names
}

#[test]
fn each_judge_takes_the_newest_built_in_codex_which_is_installed_once() {
    let dir = machine_with(&[("npm", NPM)]);
    for line in ["check plain-turn", "check --app plain-turn", "fuzz", "fuzz --app"] {
        judge(&dir, line).code(1).stdout(contains("; on real codex 0.177.3;"));
    }
    assert_eq!(installations(&dir), 1);
    assert_eq!(in_store(&dir), ["0.177.3"]);
    assert!(!dir.path("target").exists());
}

#[test]
fn a_list_can_have_latest_and_a_release_with_no_corpus() {
    let dir = machine_with(&[("npm", NPM)]);
    judge(&dir, "check plain-turn --codex-version latest,0.160.1 --codex-version 0.200.0")
        .code(1)
        .stdout(contains("; on real codex 0.160.1 and 0.200.0;"))
        .stdout(contains("repeat: codex-conform check plain-turn --codex-version 0.200.0 --"));
    assert_eq!(in_store(&dir), ["0.160.1", "0.200.0"]);
}

#[test]
fn a_binary_that_is_named_is_used_and_repeated() {
    let dir = machine_with(&[("mine", "echo codex-cli 0.150.0")]);
    let flag = format!("--codex {} --", dir.path("tools/mine").display());
    judge(&dir, "check plain-turn --codex tools/mine")
        .code(1)
        .stdout(contains("; on real codex 0.150.0;").and(contains(flag)));
    judge(&dir, "check --codex ./missing").code(2).stderr(contains("--replay"));
}

#[test]
fn runs_that_start_at_once_share_one_installation() {
    let dir = machine_with(&[("npm", &format!("sleep 3{NPM}"))]);
    dir.write("store/codex/.codex-draft-killed/half", "");
    let start = |_| {
        let mut install = command(&dir, &["install-codex"]);
        install.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let runs = [0, 1, 2].map(start).map(|run| run.wait_with_output().unwrap());
    let told = String::from_iter(runs.iter().map(|run| String::from_utf8_lossy(&run.stderr)));
    assert!(told.contains("npm has written 0 MB"), "{told}");
    for run in runs {
        run.assert().success().stdout(contains("store/codex/0.177.3/"));
    }
    assert_eq!(installations(&dir), 1);
    assert_eq!(in_store(&dir), ["0.177.3"]);
}

#[test]
fn the_wheel_serves_where_npm_is_missing_or_brings_no_codex() {
    let wrong = format!("version=0.1.0{NPM}");
    for npm in [None, Some("exit 1"), Some("exit 0"), Some(&*wrong)] {
        let mut tools = vec![("python3", PYTHON)];
        tools.extend(npm.map(|script| ("npm", script)));
        let dir = machine_with(&tools);
        command(&dir, &["install-codex", "0.173.0"])
            .assert()
            .success()
            .stdout(contains("0.173.0/codex_cli_bin/bin/codex"));
        assert_eq!(in_store(&dir), ["0.173.0"]);
    }
}

#[test]
fn a_release_with_no_wheel_is_not_swapped_for_another() {
    let dir = machine_with(&[("python3", PYTHON)]);
    judge(&dir, "check plain-turn").code(2).stderr(contains("`--codex-version 0.173.0` is the"));
    judge(&dir, "check plain-turn --codex-version latest").stdout(contains("real codex 0.173.0;"));
}

#[test]
fn a_codex_that_cannot_be_had_is_an_error_that_names_the_replay() {
    let dir = machine_with(&[("npm", "mkdir \"$target/half\"; echo no route >&2; exit 1")]);
    for line in ["check", "check --app --test plain-turn", "fuzz", "fuzz --app"] {
        let told = contains("cannot install codex 0.177.3").and(contains("no route"));
        judge(&dir, line).code(2).stderr(told.and(contains("--replay")));
    }
    assert_eq!(in_store(&dir), [""; 0]);
}

#[test]
fn nothing_is_installed_for_a_list_a_replay_a_reducer_or_a_users_recording() {
    let dir = machine_with(&[("npm", NPM)]);
    dir.write("mine.jsonl", recorded("plain-turn").replace("0.142.5", "0.143.0"));
    dir.write("mine.yaml", "title: Mine\nrecording: mine.jsonl\napp: { why: So. }");
    let run = |line: &str, program: &[&str]| {
        let words = [&Vec::from_iter(line.split(' '))[..], &["--", BINARY], program].concat();
        command(&dir, &words).assert().success()
    };
    run("check --list --app turns --codex-version latest", &[]);
    run("check --tests --codex-version 0.160.1", &[]);
    run("check --replay u2028", &["driver"]).stdout(contains("; on a replay of codex 0.177.3;"));
    run("check --reducer u2028", &["reduce", "-"]).stdout(contains("; on codex 0.142.5;"));
    run("check --app mine.yaml", &["driver", "--app"])
        .stdout(contains("1 pass; on a replay of codex 0.143.0;"));
    command(&dir, &["check"]).assert().code(2).stderr(contains("name the driver"));
    assert_eq!(dir.read("calls"), "");
}
