//! A flag that does not apply is an error.

use predicates::str::contains;

use crate::{TestFolder, recorded};

fn dir() -> TestFolder {
    let dir = TestFolder::new();
    dir.write("in.jsonl", recorded("plain-turn"));
    dir.write("bare.jsonl", recorded("plain-turn").replacen("\"0.142.5\"", "null", 1));
    dir.write("case.yaml", "title: A\nrecording: in.jsonl\nsteps:\n  - expect: { rule: TURN-2, turns: [{ phase: completed }] }");
    dir.write("empty/notes", "");
    dir
}

#[test]
fn a_version_must_be_that_of_the_recording() {
    let dir = dir();
    for command in [&["replay"][..], &["show"], &["shim", "bin", "--replay"]] {
        let run = |source, version| {
            dir.run_with(&[command, &[source, "--codex-version", version]].concat(), "")
        };
        for source in ["in.jsonl", "case.yaml"] {
            run(source, "0.177.3").code(2).stderr(contains("is of codex 0.142.5"));
            run(source, "0.142.5").success();
        }
        run("bare.jsonl", "0.142.5").code(2).stderr(contains("names no version"));
    }
}

#[test]
fn each_other_is_named() {
    let dir = dir();
    for (line, complaint) in [
        ("replay in.jsonl --corpus empty", "--corpus is for a scenario's file"),
        ("shim bin --replay plain-turn --corpus empty", "--corpus is for a scenario's file"),
        ("replay case.yaml --corpus missing", "no folder missing"),
        ("replay in.jsonl --listen stdio:// app-server --listen stdio://", "given twice"),
        ("replay in.jsonl --state a --report ./a", "both name"),
        ("replay in.jsonl --state empty", "the state is a file"),
        ("replay in.jsonl --report -", "the report is a file"),
        ("record --force -o empty -- git --version", "--force does not apply"),
        ("record -o - -- git --version", "the output is a file"),
        ("redact --check in.jsonl empty", "no .jsonl file to check in empty"),
        ("shim bin --record a --codex-version 0.142.5", "cannot be used with"),
        ("shim bin --live plain-turn --pace fast", "cannot be used with"),
    ] {
        dir.run_with(&Vec::from_iter(line.split(' ')), "").code(2).stderr(contains(complaint));
    }
}
