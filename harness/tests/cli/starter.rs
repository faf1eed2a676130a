//! `scenario`: the files that it writes, and the cases that it makes of logs.

use assert_cmd::prelude::*;
use codex_projection::Side;
use predicates::str::contains;
use serde_json::Value;

use crate::excerpts::bare;
use crate::import::{import, log_as};
use crate::{BINARY, TestFolder, recorded};

const CHECK: [&str; 7] = ["check", "--app", "case.yaml", "--", BINARY, "driver", "--app"];

fn private() -> String {
    recorded("plain-turn").replace("/scratch", "/home/qfenwick")
}

#[test]
fn the_recording_is_redacted_and_still_a_case() {
    let dir = TestFolder::new();
    dir.write("mine.jsonl", private());
    dir.run(&["scenario", "mine.jsonl", "-o", "case.yaml"]).success();
    assert!(!dir.read("case.jsonl").contains("qfenwick"));
    dir.run(&CHECK).success().stdout(contains("1 pass"));
}

#[test]
fn a_recording_that_is_in_place_is_kept_and_used_only_if_it_is_clean() {
    let dir = TestFolder::new();
    dir.write("case.jsonl", private());
    dir.run(&["scenario", "case.jsonl", "-o", "case.yaml", "--force"])
        .success()
        .stderr(contains("case.jsonl is your own file"));
    assert_eq!(dir.read("case.jsonl"), private());
    assert!(dir.read("case.yaml").contains("recording: \"case.redacted.jsonl\""));
    assert!(!dir.read("case.redacted.jsonl").contains("qfenwick"));

    dir.write("clean.jsonl", dir.read("case.redacted.jsonl"));
    dir.run(&["scenario", "clean.jsonl", "-o", "clean.yaml"]).success();
    assert!(dir.read("clean.yaml").contains("recording: \"clean.jsonl\""));
}

/// What the user does in the case of a log, which the reference app must pass.
#[cfg(target_os = "linux")]
fn deeds(log: &str) -> Vec<String> {
    let dir = import(log);
    dir.run(&["scenario", "out.jsonl", "-o", "case.yaml"])
        .success()
        .stdout(contains("check --app"));
    // The file of each case replaces that of the one before, and the first is plain-turn.
    let driver = format!("tee commands | CONFORM_SOCKET=1 '{BINARY}' driver --app");
    dir.bare_command(&["check", "--app", "case.yaml", "--", "sh", "-c", &driver])
        .assert()
        .success()
        .stdout(contains("1 pass"));
    let commands = dir.read("commands");
    let commands = commands.lines().map(|line| line.parse::<Value>().unwrap());
    let deeds = commands.filter(|command| command["do"] != "look").map(|command| {
        let words = ["do", "text", "with"].map(|key| command[key].as_str());
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    });
    deeds.collect()
}

#[cfg(target_os = "linux")]
#[test]
fn the_servers_side_alone_has_the_deeds_of_the_whole_session() {
    for scenario in [
        "command-accepted",
        "command-declined",
        "steer-mid-message",
        "later-turn-stopped",
        "compaction-manual",
        "child-approval",
        "reconnect-interrupted-approval",
    ] {
        let own = log_as(scenario, |_, is_server, frame| is_server.then(|| frame.into()));
        assert_eq!(deeds(&own), deeds(&bare(scenario)), "{scenario}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn so_has_a_log_whose_requests_or_responses_are_shortened() {
    let whole = bare("command-accepted");
    let expected = deeds(&whole);
    let shortenings: [fn(&str) -> String; 2] = [
        |frame| format!("{}...}}", &frame[..20]),
        |frame| format!(r#"{}"..."}}"#, &frame[..=frame[1..].find('{').unwrap()]),
    ];
    for shorten in shortenings {
        for victim in [r#"{"id":2,"result""#, r#""id":3,"#, r#"{"id":0,"result""#] {
            let line =
                |frame: &str| if frame.contains(victim) { shorten(frame) } else { frame.into() };
            let log: String = whole.lines().map(|frame| line(frame) + "\n").collect();
            assert_eq!(deeds(&log), expected, "{victim}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_user_opens_a_thread_that_an_excerpt_joins_in_mid_turn() {
    use crate::excerpts::{excerpt_with_history, from_last, thread_with};

    let whole = bare("command-accepted");
    assert_eq!(deeds(from_last(&whole, "requestApproval")), ["open", "answer accept"]);
    assert_eq!(deeds(from_last(&whole, "turn/start\"")), deeds(&whole));
    assert_eq!(deeds(&excerpt_with_history("thread/read", thread_with)), ["open"]);
}

#[test]
fn a_log_with_a_gap_is_a_case_for_one_turn_too() {
    let dir = import(bare("plain-turn").replace(r#"{"id":2,"result":"#, r#"{"id":2,"result":..."#));
    let check = "check: { rule: TURN-2, why: It is lost., status: completed, reply: the model }";
    dir.write("case.yaml", format!("title: A gap\nrecording: out.jsonl\n{check}"));
    dir.run(&["check", "case.yaml", "--", BINARY, "driver"]).success().stdout(contains("1 pass"));
}

#[test]
fn a_log_that_makes_no_case_is_told_why() {
    let client = log_as("plain-turn", |_, is_server, frame| (!is_server).then(|| frame.into()));
    let endless =
        bare("later-turn-stopped").replacen("turn/completed\",", "turn/completed\", ...", 1);
    for (log, why) in [(client, "only the client's side"), (endless, "is in a gap of its log")] {
        let run = import(log).run(&["scenario", "out.jsonl", "-o", "case.yaml"]);
        run.success().stdout(contains("It is no app case")).stdout(contains(why));
    }
}

#[test]
fn a_session_that_the_reference_app_fails_is_skipped_with_the_reason() {
    let dir = TestFolder::new();
    let mut recording = codex_projection::Recording::parse(private().as_bytes()).unwrap().0;
    let is_response = |frame: Value| frame["id"] == 2 && frame.get("result").is_some();
    recording.records.retain(|record| {
        !(record.frame().is_some_and(|(from, _)| from == Side::Server)
            && record.json().is_some_and(is_response))
    });
    dir.write("mine.jsonl", recording.to_bytes());
    dir.run(&["scenario", "mine.jsonl", "-o", "case.yaml"])
        .success()
        .stdout(contains("It is no app case: even the reference app"));
    dir.command(&CHECK).assert().stdout(contains("even the reference app"));
}
