//! `check --app`, with drivers that need nothing installed. `tests/apps/` has the example app and its bugs.

use assert_cmd::prelude::*;
use predicates::{prelude::*, str::contains};
use serde_json::Value;

use crate::check::{check, unjudged, verdicts};
use crate::{BINARY, TestFolder};

pub const REFERENCE: [&str; 3] = [BINARY, "driver", "--app"];
const HELLO: &str = r#"echo '{"conform":"hello","version":1,"can":[]}'"#;
pub const QUICK: [&str; 5] = ["--app", "--timeout", "2", "--codex-version", "0.142.5"];

/// The reference app, with `sed` applied to what it says.
pub fn altered(dir: &TestFolder, script: &str) -> [&'static str; 2] {
    dir.write("driver.sh", format!("'{BINARY}' driver --app | sed -u '{script}'"));
    ["sh", "driver.sh"]
}

/// A driver with no app, which gives this reply to every command.
fn parrot(members: &str) -> String {
    format!(
        r#"{HELLO}; id=0; while read -r _; do id=$((id+1)); echo '{{"conform":"done","id":'$id',{members}}}'; done"#
    )
}

fn passed(dir: &TestFolder) -> usize {
    verdicts(dir).into_values().filter(|verdict| verdict == "pass").count()
}

#[test]
fn the_reference_client_passes_on_stdio_and_on_a_socket() {
    for (codex, socket) in [("0.142.5", None), ("0.177.3", Some(("CONFORM_SOCKET", "1")))] {
        let dir = TestFolder::new();
        let args = [
            &["check", "--app", "--json", "report.json", "--codex-version", codex, "--"][..],
            &REFERENCE,
        ]
        .concat();
        dir.command(&args).envs(socket).assert().success();
        // An inconclusive one would mean that a scenario's expectation and the oracle disagree.
        insta::assert_snapshot!(format!("unjudged-on-{codex}"), unjudged(&dir));
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_wrong_probe_or_as_is_the_drivers_fault_and_says_what_is_right() {
    for (script, complaint) in [
        (
            r#"s/"version":1/&,"probe":"no"/"#,
            r#"`probe` in its hello is "no", and must be true or false"#,
        ),
        (
            r#"s/"done"/&,"as":"always"/"#,
            r#"`as` in its `done` is "always", and must be "cancel" or"#,
        ),
    ] {
        let dir = TestFolder::new();
        check(&dir, &[&QUICK[..], &["plain-turn"]].concat(), &altered(&dir, script))
            .code(1)
            .stdout(contains(complaint));
        assert!(dir.read("report.json").contains(r#""cause": "driver""#));
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn no_probe_is_sent_to_an_app_that_would_show_it() {
    for (members, is_probed) in [("", true), (r#","probe":false"#, false)] {
        let dir = TestFolder::new();
        dir.write("codex.sh", "#!/bin/sh\n\"$REAL\" \"$@\" | tee -a heard");
        let start = format!(
            r#"chmod +x codex.sh; REAL=$CODEX_BIN CODEX_BIN=./codex.sh '{BINARY}' driver --app | sed -u 's/"version":1/&{members}/'"#
        );
        check(&dir, &[&QUICK[..], &["plain-turn"]].concat(), &["sh", "-c", &start]).success();
        assert_eq!(dir.read("heard").contains("conform/checkpoint"), is_probed);
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_command_is_ascii_whatever_the_user_typed() {
    let dir = TestFolder::new();
    let typed = "Hé\u{2028}🙂.";
    dir.write("mine.jsonl", crate::recorded("plain-turn").replace("Say hello.", typed));
    dir.run(&["scenario", "mine.jsonl", "-o", "case.yaml"]).success();
    dir.write("driver.sh", format!("tee -a commands | '{BINARY}' driver --app"));
    check(&dir, &[&QUICK[..], &["case.yaml"]].concat(), &["sh", "driver.sh"]).success();
    assert!(dir.read("commands").contains(r#""H\u00e9\u2028\ud83d\ude42.""#));
}

#[test]
fn the_list_has_every_scenario_and_a_reason_for_each_that_is_no_case() {
    let run = TestFolder::new().run(&["check", "--app", "--list"]).success();
    let list = str::from_utf8(&run.get_output().stdout).unwrap();
    assert_eq!(list.lines().count(), codex_conform::internal::embedded().unwrap().len());
    let line =
        |name: &str| list.lines().find(|line| line.starts_with(&format!("{name} "))).unwrap();
    assert!(
        line("child-interrupted")
            .ends_with("no app case: its client sends turn/interrupt to a child")
    );
    assert!(line("reconnect-resent-approval").ends_with("(needs cards, reconnect, socket)"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_driver_with_no_app_passes_nothing_and_is_told_why() {
    let claim = r#""view":{"busy":false,"outcome":"completed","reply":"Hello from the model."}"#;
    for (script, why) in [
        (parrot(claim), "never spoke to the codex"),
        (parrot(r#""error":"no store""#), "cannot do it: no store"),
        ("echo starting; echo no such module >&2; exit 3".into(), "| no such module"),
        ("cat".into(), "had not said hello"),
        (format!("{HELLO}; cat"), "must not wait for codex"),
        (HELLO.replace(":1,", ":2,") + "; cat", "has the version 2"),
    ] {
        let dir = TestFolder::new();
        check(&dir, &QUICK, &["sh", "-c", &script])
            .code(1)
            .stdout(contains(why).and(contains("cannot do plain-turn")));
        assert_eq!(passed(&dir), 0, "{script}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_view_that_cannot_be_read_or_is_always_an_error_passes_nothing() {
    for (script, why) in [
        (r#"1s/"messages",//"#, "only if `can` in the hello has that word"),
        (r#"s/"busy":[a-z]*/"busy":"yes"/"#, "its view cannot be read, at `busy`"),
        (r#"s/"cards":0/"cards":[]/"#, "expected a count"),
        (r#"s/"messages":\[[^]]*\]/"messages":0/"#, "expected a list"),
        (r#"s/,"cards":0//"#, "hello has `cards`, and its view does not"),
        (
            r#"s/"outcome":[a-z"]*/"outcome":"error"/"#,
            "the outcome is error, and must be completed",
        ),
    ] {
        let dir = TestFolder::new();
        let flags = [&QUICK[..], &["plain-turn"]].concat();
        check(&dir, &flags, &altered(&dir, script)).code(1).stdout(contains(why));
        assert_eq!(passed(&dir), 0, "{script}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_failure_reads_as_a_bug_report_in_every_format() {
    let dir = TestFolder::new();
    let driver = altered(&dir, r#"s/"It is made."/"<b>It\\u001b is"/"#);
    let flags =
        [&QUICK[..], &["command-accepted", "--html", "page.html", "--junit", "junit.xml"]].concat();
    let run = check(&dir, &flags, &driver).code(1);
    let printed = str::from_utf8(&run.get_output().stdout).unwrap();
    for part in [
        "breaks MSG-8: each message stands once",
        "1. The user sends \"Make the file.\"\n  2. The user accepts the oldest card",
        "  > messages  user: \"Make the file.\"",
        "agent: \"It is made.\"",
        "<- turn/completed",
        "repeat: codex-conform check --app command-accepted --replay --codex-version 0.142.5 --timeout 2 -- sh driver.sh",
    ] {
        assert!(printed.contains(part), "{part}\n{printed}");
    }
    let page = dir.read("page.html");
    assert!(page.contains("<th>Expected</th><th>Actual</th>") && page.contains("&lt;b&gt;It"));
    assert!(![printed, &page, &dir.read("junit.xml")].concat().contains('\x1b'));
    let report: Value = serde_json::from_str(&dir.read("report.json")).unwrap();
    assert_eq!(
        report["cases"][0]["scene"]["view"][2]["fault"],
        "\"It is made.\" must stand once, and stands nowhere"
    );
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_case_says_which_capability_would_unlock_it() {
    let dir = TestFolder::new();
    let (driver, names) = (
        altered(&dir, r#"1s/"steer",//; 1s/"tokens",//"#),
        ["plain-turn", "steer", "token-totals"],
    );
    let why = contains("it needs `steer`").and(contains("it needs `tokens`"));
    check(&dir, &[&QUICK[..], &names].concat(), &driver).success().stdout(why);
}

#[test]
fn an_expectation_that_goes_against_the_session_blames_no_app() {
    let dir = TestFolder::new();
    dir.write("mine.jsonl", crate::recorded("plain-turn"));
    for (expect, verdict, why) in [
        (
            "rule: ACME-1, messages: [{ kind: agentMessage, status: completed, text: Goodbye. }]",
            "inconclusive",
            r#"under ACME-1 the scenario expects the message "Goodbye.""#,
        ),
        ("rule: TURN-2, turns: [{ phase: failed }]", "inconclusive", "a turn that is failed"),
        ("rule: APR-2, approvals: [{ state: pending }]", "inconclusive", "approvals to be 1"),
        ("rule: TURN-2, turns: [{ phase: completed }]", "pass", "1 pass"),
        ("rule: TURN-1, turns: [{ phase: failed }]", "pass", "1 pass"),
    ] {
        dir.write(
            "mine.yaml",
            format!("title: Mine\nrecording: mine.jsonl\nsteps:\n  - expect: {{ {expect} }}\n"),
        );
        let run = check(&dir, &[&QUICK[..], &["mine.yaml"]].concat(), &REFERENCE);
        run.code(i32::from(verdict != "pass")).stdout(contains(why));
        assert_eq!(verdicts(&dir)["mine"], verdict);
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_case_says_what_it_needs_and_does_and_format_1_says_that_by_its_rules() {
    let dir = TestFolder::new();
    // It has no `messages`, and does not exit at the end of its stdin.
    let script = format!(
        r#"'{BINARY}' driver --app | sed -u '1s/"messages",//; s/"busy":false/&,"reply":"Hello from the model."/'; sleep 600"#
    );
    for (format, app, verdict) in [
        ("", "rule: MSG-4", "skipped"),
        ("format: 1", "rule: WIRE-8", "hang"),
        ("format: 2", "rule: [MSG-4, WIRE-8]", "pass"),
        ("format: 2", "needs: messages", "skipped"),
        ("format: 2", "closes: true", "hang"),
    ] {
        dir.write(
            "mine.yaml",
            format!("{format}\ntitle: Mine\nfrom: plain-turn\napp: {{ {app} }}"),
        );
        check(&dir, &[&QUICK[..], &["mine.yaml"]].concat(), &["sh", "-c", &script]);
        assert_eq!(verdicts(&dir)["mine"], verdict, "{format} {app}");
    }
    for (rest, mistake) in [
        ("format: 3\napp: {}", "mine.yaml:3: this release reads the formats 1 to 2"),
        ("app: { needs: rejoin }", "mine.yaml:3: an `app` cannot need `rejoin`"),
        ("check: { rule: MSG-3, why: Mine., needs: cards }", "a `check` cannot need `cards`"),
    ] {
        dir.write("mine.yaml", format!("title: Mine\nfrom: plain-turn\n{rest}"));
        dir.run(&["run", "mine.yaml"]).code(2).stderr(contains(mistake));
    }
}
