//! What every command that reads a recording does with an ordinary file, and with a wrong one.

use assert_cmd::prelude::*;
use predicates::str::contains;

use crate::{TestFolder, recorded};

const READERS: [&str; 6] = [
    "reduce in.jsonl",
    "lint in.jsonl",
    "show in.jsonl",
    "redact in.jsonl -o out.jsonl",
    "scenario in.jsonl -o out.yaml",
    "replay in.jsonl -- --version",
];

/// What a command prints and writes.
fn outcome(command: &str, file: &[u8]) -> (Vec<u8>, Option<Vec<u8>>) {
    let dir = TestFolder::new();
    dir.write("in.jsonl", file);
    let run = dir.run(&command.split(' ').collect::<Vec<_>>()).success().stderr("");
    (run.get_output().stdout.clone(), std::fs::read(dir.path("out.jsonl")).ok())
}

/// A command that finds nothing of an earlier one in its way.
fn afresh(dir: &TestFolder, command: &str) -> std::process::Command {
    for name in ["out.jsonl", "out.yaml"].into_iter().filter(|name| dir.path(name).exists()) {
        std::fs::remove_file(dir.path(name)).unwrap();
    }
    dir.bare_command(&Vec::from_iter(command.split(' ')))
}

#[test]
fn line_ends_and_encodings_change_nothing() {
    let clean = recorded("command-accepted");
    let windows = format!("\u{feff}{}\r\n\r\n", clean.replace('\n', " \r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for command in READERS {
        let expected = outcome(command, clean.as_bytes());
        for saved in [windows.as_bytes(), &utf16, clean.trim_end().as_bytes()] {
            assert!(outcome(command, saved) == expected, "{command}");
        }
    }
}

#[test]
fn a_foreign_log_and_a_newer_format_are_refused_by_name() {
    let newer = recorded("plain-turn").replacen("\"version\":1", "\"version\":2", 1);
    for (file, why) in
        [("{\"method\":\"initialized\"}\n", "codex-conform import"), (&newer, "format version 2")]
    {
        for command in READERS {
            let dir = TestFolder::new();
            dir.write("in.jsonl", file);
            dir.run(&command.split(' ').collect::<Vec<_>>()).code(2).stderr(contains(why));
            assert_eq!(dir.path("").read_dir().unwrap().count(), 1, "{command} left a file");
        }
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux keeps to `ulimit -v`")]
fn an_endless_line_is_refused_within_2_gb() {
    let dir = TestFolder::new();
    dir.shell("ln -s /dev/zero in.jsonl; ln -s /dev/zero in.yaml").assert().success();
    let others = [
        "import in.jsonl -o out.jsonl",
        "replay plain-turn < in.jsonl",
        "run in.yaml",
        "check --expected-failures in.jsonl -- true",
    ];
    for command in READERS.into_iter().chain(others) {
        dir.shell(&format!("ulimit -v 2000000; codex-conform {command}"))
            .assert()
            .code(2)
            .stderr(contains("than the limit of"));
    }
}

#[test]
fn a_frame_that_is_nested_too_deeply_is_only_malformed() {
    let deep = format!("{}{}", "[".repeat(200_000), "]".repeat(200_000));
    let session =
        recorded("plain-turn").replace("\"memoryCitation\":null", &format!("\"x\":{deep}"));
    let dir = TestFolder::new();
    dir.write("in.jsonl", session);
    assert_eq!(dir.reduce("in.jsonl")["degraded"][0]["reason"], "malformed");
    for command in READERS {
        let mut command = afresh(&dir, command);
        assert!(matches!(command.output().unwrap().status.code(), Some(0 | 1)), "{command:?}");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux keeps to `ulimit -v`")]
fn yaml_aliases_cannot_multiply_a_scenario() {
    let levels = (1..30).map(|n| format!("  a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    let dir = TestFolder::new();
    dir.write(
        "bomb.yaml",
        format!("title: x\nconfig:\n  a0: &a0 x\n{}", levels.collect::<String>()),
    );
    dir.shell("ulimit -v 2000000; codex-conform run bomb.yaml")
        .assert()
        .code(2)
        .stderr(contains("bomb.yaml:"));
}

#[test]
fn a_closed_stdout_is_no_error() {
    let dir = TestFolder::new();
    dir.write("in.jsonl", recorded("concurrent-children"));
    for command in READERS.into_iter().chain(["run plain-turn", "check --list", "completions zsh"])
    {
        let (_, closed) = std::io::pipe().unwrap();
        afresh(&dir, command).stdout(closed).assert().success().stderr("");
    }
}
