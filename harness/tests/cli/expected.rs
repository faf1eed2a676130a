//! An expected failure excuses that failure, and no other.

use assert_cmd::assert::Assert;
use predicates::{prelude::*, str::contains};

use crate::app::QUICK;
use crate::check::{check, naive};
use crate::{BINARY, TestFolder};

const READ: [&str; 2] = ["--expected-failures", "known.txt"];
const WRITE: [&str; 2] = ["--write-expected-failures", "known.txt"];

/// `fault` happens only in the case `no-deltas`.
fn no_deltas(dir: &TestFolder, flags: [&str; 2], fault: &str) -> Assert {
    let fault = format!(r#"grep -q '"delta"' "$heard" || {fault}"#);
    naive(dir, &[&["no-deltas", "plain-turn", "--timeout", "2"][..], &flags].concat(), &fault)
}

#[test]
fn a_listed_case_that_begins_to_crash_or_to_hang_fails_the_run() {
    let dir = TestFolder::new();
    no_deltas(&dir, WRITE, ":").success();
    assert!(dir.read("known.txt").contains("\nno-deltas [fail outcome MSG-3 text]: expected "));
    no_deltas(&dir, READ, ":").success().stdout(contains("1 expected to fail"));
    let wrong_status = r#"{ echo '{"status":"failed"}' > "$CONFORM_RESULT"; exit; }"#;
    for (fault, now) in [
        ("exit 3", "[crash error]"),
        ("sleep 600", "[hang silence MSG-3]"),
        (wrong_status, "[fail outcome MSG-3 status]"),
    ] {
        let change = format!("it is listed as [fail outcome MSG-3 text], and is now {now}");
        no_deltas(&dir, READ, fault).code(1).stdout(contains(change));
    }
}

#[test]
fn a_listed_case_that_begins_to_approve_what_the_user_declined_fails_the_run() {
    let dir = TestFolder::new();
    // The reference app, with `sed` applied to what it sends to codex.
    let sending = |decision: &str, flags: [&str; 2]| {
        dir.write(
            "codex.sh",
            format!("#!/bin/sh\nsed -u 's/\"decline\"/{decision}/' | \"$REAL\" \"$@\""),
        );
        let start = format!(
            "chmod +x codex.sh; REAL=$CODEX_BIN CODEX_BIN=./codex.sh exec '{BINARY}' driver --app"
        );
        check(&dir, &[&QUICK[..], &flags, &["command-declined"]].concat(), &["sh", "-c", &start])
    };
    sending("7", WRITE).success();
    assert!(dir.read("known.txt").contains("command-declined [fail answer APR-7 shape"));
    sending("7", READ).success();
    sending("\"accept\"", READ).code(1).stdout(contains("is now [fail answer APR-7 approves]"));
}

#[test]
fn a_line_can_allow_several_failures_or_any_with_one_verdict() {
    let dir = TestFolder::new();
    dir.write("known.txt", "no-deltas [crash | fail outcome]: it races");
    no_deltas(&dir, READ, ":").success();
    no_deltas(&dir, READ, "exit 3").success();
    no_deltas(&dir, READ, "sleep 600").code(1);
    dir.write("known.txt", "\nno-deltas [fial]: it races");
    no_deltas(&dir, READ, ":").code(2).stderr(contains("known.txt:2: [fial] must start with"));
}

#[test]
fn a_file_of_format_1_opens_with_any_line_ends_and_is_upgraded_with_its_comments() {
    for end in ["\n", "\r\n", "\r"] {
        let dir = TestFolder::new();
        let old = "# Ours.\n\n  # See the ticket.\nno-deltas: we read deltas # only\nplain-turn: once\nu2028 not run";
        dir.write("known.txt", format!("\u{feff}{}", old.replace('\n', end)));
        no_deltas(&dir, READ, ":").code(1).stdout(contains("1 expected to fail; 1 stale"));
        no_deltas(&dir, WRITE, ":").success();
        let new = "# Ours.\n\n  # See the ticket.\nno-deltas [fail outcome MSG-3 text]: we read deltas # only\nu2028: not run\n";
        assert_eq!(dir.read("known.txt"), new.replace('\n', end));
    }
}

#[test]
fn a_reason_that_format_1_wrote_holds_the_case_to_its_verdict() {
    let dir = TestFolder::new();
    dir.write("known.txt", "no-deltas: fail, expected \"Hello\" once\n");
    no_deltas(&dir, READ, ":").success();
    no_deltas(&dir, READ, "exit 3").code(1).stdout(contains("it is listed as [fail], and is now"));
}

#[test]
fn a_new_failure_does_not_get_the_old_reason() {
    let dir = TestFolder::new();
    dir.write("known.txt", "no-deltas [fail]: we read deltas\n");
    no_deltas(&dir, WRITE, "exit 3").success();
    let lines =
        "# Was: no-deltas [fail]: we read deltas\nno-deltas [crash error]: the driver ended";
    assert!(dir.read("known.txt").starts_with(lines), "{}", dir.read("known.txt"));
}

#[test]
fn a_listed_case_that_is_skipped_fails_the_run() {
    let dir = TestFolder::new();
    dir.write("known.txt", "interrupt: it never stops\n");
    let run =
        |flags: [&str; 2]| naive(&dir, &[&["plain-turn", "interrupt"][..], &flags].concat(), "");
    run(READ).code(1).stdout(contains("STALE").and(contains("is now skipped")));
    run(WRITE).success();
    assert_eq!(dir.read("known.txt"), "# Skipped: interrupt: it never stops\n");
}

#[test]
fn only_a_file_of_expected_failures_is_written_again() {
    let dir = TestFolder::new();
    dir.write("known.txt", "no-deltas: we read deltas\n");
    dir.write("notes.txt", "Buy milk.\n");
    let flags = [&["no-deltas", "--write-expected-failures", "notes.txt"][..], &READ].concat();
    naive(&dir, &flags, "").code(2).stderr(contains("notes.txt:1: there is no case `Buy`"));
    assert_eq!(dir.read("notes.txt"), "Buy milk.\n");
}

#[test]
fn a_case_with_a_space_in_its_name_can_be_listed() {
    let dir = TestFolder::new();
    dir.write(
        "my case.yaml",
        "title: A\nfrom: plain-turn\ncheck: { rule: MSG-3, why: B, reply: Bye }",
    );
    for flags in [WRITE, READ] {
        naive(&dir, &[&["my case.yaml"][..], &flags].concat(), "").success();
    }
}

#[test]
fn a_waiver_excuses_each_failure_under_its_rule_and_needs_a_reason() {
    let dir = TestFolder::new();
    dir.write("known.txt", "\u{feff}MSG-3: we only stream\r\n");
    no_deltas(&dir, READ, ":").success().stdout(contains("we only stream"));
    no_deltas(&dir, READ, "exit 3").code(1);
    for (line, complaint) in [
        ("MSG-3", "known.txt:1: give a reason"),
        ("MSG-3 [fail]: why", "known.txt:1: a rule is waived whole"),
        ("MSG-33: why", "known.txt:1: there is no case `MSG-33`, nor such a rule"),
    ] {
        dir.write("known.txt", line);
        no_deltas(&dir, READ, ":").code(2).stderr(contains(complaint));
    }
}
