//! No command destroys what it was not asked to.

use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

use assert_cmd::prelude::*;
use predicates::str::contains;

use crate::{BINARY, TestFolder, import, recorded};

/// Each command that writes one file, up to that file's name, and a text that it writes.
const WRITERS: [(&[&str], &str); 5] = [
    (&["import", "--force", "in.log", "-o"], "turn/completed"),
    (&["redact", "--force", "in.jsonl", "-o"], "turn/completed"),
    (&["show", "in.jsonl", "--html"], "<html"),
    (&["run", "case.yaml", "--json"], "cases"),
    (&["run", "case.yaml", "--junit"], "testsuite"),
];

fn dir() -> TestFolder {
    let dir = TestFolder::new();
    dir.write("in.log", import::log("plain-turn"));
    dir.write("in.jsonl", recorded("plain-turn"));
    dir.write("case.yaml", "title: A\nrecording: in.jsonl\nsteps:\n  - expect: { rule: TURN-2, turns: [{ phase: completed }] }");
    dir
}

#[test]
fn a_link_and_a_fifo_are_written_through() {
    for (words, text) in WRITERS {
        let dir = dir();
        dir.write("old", "");
        for target in ["old", "missing"] {
            let link = format!("to-{target}");
            symlink(target, dir.path(&link)).unwrap();
            dir.run(&[words, &[&link]].concat()).success();
            assert!(dir.path(&link).is_symlink() && dir.read(target).contains(text), "{words:?}");
        }
        dir.shell("mkfifo fifo").assert().success();
        let line = format!("cat fifo > got & codex-conform {} fifo && wait", words.join(" "));
        dir.shell(&line).assert().success();
        assert!(dir.path("fifo").metadata().unwrap().file_type().is_fifo());
        assert!(dir.read("got").contains(text), "{words:?}");
    }
}

#[test]
fn a_scenario_can_go_to_a_fifo() {
    let line = "mkfifo a.yaml; cat a.yaml & codex-conform scenario in.jsonl -o a.yaml && wait";
    dir().shell(line).assert().success().stdout(contains("recording: \"a.jsonl\""));
}

#[test]
fn a_file_that_is_standard_output_keeps_what_else_goes_there() {
    let dir = dir();
    symlink("/dev/fd/1", dir.path("out")).unwrap();
    dir.shell("echo before > log; codex-conform run case.yaml --json out >> log")
        .assert()
        .success();
    let log = dir.read("log");
    assert!(log.starts_with("before\n{") && log.contains("0 failed"), "{log}");
}

#[test]
fn an_input_is_no_output_by_any_name() {
    let dir = dir();
    symlink("in.jsonl", dir.path("link.yaml")).unwrap();
    std::fs::hard_link(dir.path("in.jsonl"), dir.path("twin")).unwrap();
    dir.write("driver.sh", "codex-conform driver");
    let before =
        ["in.log", "in.jsonl", "case.yaml", "driver.sh"].map(|name| (name, dir.read(name)));
    for words in [
        "import - -o in.log --force < in.log",
        "redact in.jsonl -o ./in.jsonl --force",
        "redact in.jsonl -o twin --force",
        "show case.yaml --html in.jsonl",
        "scenario in.jsonl -o link.yaml --force",
        "check --app case.yaml --write-expected-failures case.yaml -- true",
        "record --force -o in.jsonl -- codex-conform replay in.jsonl",
        "replay in.jsonl --report in.jsonl",
    ] {
        dir.shell(&format!("codex-conform {words}"))
            .assert()
            .code(2)
            .stderr(contains("is the input"));
    }
    for words in ["run case.yaml --junit case.yaml", "check --json driver.sh -- sh driver.sh"] {
        dir.shell(&format!("codex-conform {words}")).assert().code(2).stderr(contains("no report"));
    }
    for command in ["run", "show"] {
        dir.run(&[command, "plain-turn", "--html", "in.jsonl"])
            .code(2)
            .stderr(contains("choose another name"));
    }
    dir.run(&["replay", "in.jsonl", "--state", "in.log"]).code(2).stderr(contains("no state"));
    dir.run(&["run", "plain-turn", "--json", "a", "--junit", "./a"])
        .code(2)
        .stderr(contains("two reports"));
    assert!(before.iter().all(|(name, text)| dir.read(name) == *text));
}

#[test]
fn force_keeps_the_old_file_until_there_is_a_new_one() {
    let dir = dir();
    dir.write("old.jsonl", "precious");
    dir.write("empty", "");
    for words in [
        &["record", "--force", "-o", "old.jsonl", "--", "./no-such-server"][..],
        &[
            "record",
            "--force",
            "-o",
            "old.jsonl",
            "--",
            "sh",
            "-c",
            "echo no such flag >&2; exit 2",
        ],
        &["import", "--force", "-o", "old.jsonl", "empty"],
        &["redact", "--force", "-o", "old.jsonl", "empty"],
        &["scenario", "--force", "-o", "old.yaml", "empty"],
    ] {
        dir.run(words).code(2);
        assert_eq!(dir.read("old.jsonl"), "precious", "{words:?}");
    }
    dir.write("0.200.0/notes", "precious");
    dir.run(&["install-codex", "0.200.0", "--into", "."])
        .code(2)
        .stderr(contains("no installation"));
}

#[test]
fn whatever_holds_a_recording_is_private() {
    let dir = dir();
    dir.run(&["redact", "in.jsonl", "-o", "shared.jsonl"]).success();
    dir.run(&["scenario", "in.jsonl", "-o", "copy.yaml"]).success();
    dir.run(&["show", "in.jsonl", "--html", "page.html"]).success();
    let driver = format!("CONFORM_RESULT=elsewhere '{BINARY}' driver");
    dir.run(&["check", "plain-turn", "--html", "report.html", "--", "sh", "-c", &driver]).code(1);
    for name in [
        "shared.jsonl",
        "copy.jsonl",
        "page.html",
        "report.html",
        "conform-failures/plain-turn.jsonl",
    ] {
        assert_eq!(
            dir.path(name).metadata().unwrap().permissions().mode() & 0o777,
            0o600,
            "{name}"
        );
    }
}
