use codex_projection::{Recording, Side};
use predicates::str::contains;
use serde_json::{Value, json};

use crate::{Desk, recorded};

/// A corpus recording, as another tool would have logged it.
fn log(scenario: &str) -> String {
    let line = |(from, bytes): (Side, &[u8])| {
        let dir = if from == Side::Server { "in" } else { "out" };
        format!("{{\"dir\":\"{dir}\",\"msg\":{}}}\n", str::from_utf8(bytes).unwrap())
    };
    let recording = Recording::parse(recorded(scenario).as_bytes()).unwrap().0;
    recording.records.iter().filter_map(|record| record.frame()).map(line).collect()
}

fn imported(log: &str) -> Value {
    let desk = Desk::new();
    desk.run_with(&["import", "-", "-o", "out.jsonl"], log).success();
    assert_eq!(desk.recording("out.jsonl").header.codex.unwrap(), "0.142.5");
    desk.reduce("out.jsonl")["sessions"][0].take()
}

fn column(session: &Value, table: &str, key: &str) -> Value {
    session[table].as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn a_second_initialize_is_a_drop_whether_or_not_the_server_lived() {
    let lived = imported(&log("reconnect-resent-approval"));
    assert_eq!(column(&lived, "approvals", "state"), json!(["resolved"]));
    assert_eq!(column(&lived, "turns", "phase"), json!(["completed"]));

    let whole = log("reconnect-interrupted-approval");
    let died = imported(&whole);
    assert_eq!(column(&died, "approvals", "state"), json!(["interrupted", "resolved"]));
    assert_eq!(column(&died, "turns", "phase"), json!(["canceled", "completed"]));

    let before_resume = imported(&whole[..whole.find("thread/resume").unwrap()]);
    assert_eq!(column(&before_resume, "approvals", "state"), json!(["interrupted"]));
    assert_eq!(column(&before_resume, "turns", "phase"), json!(["running"]));
}

#[test]
fn an_ordinary_file_gives_what_a_clean_one_does() {
    let clean = log("concurrent-children");
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n"));
    assert_eq!(imported(&saved), imported(&clean));
}

#[test]
fn lines_that_are_left_out_are_reported() {
    let desk = Desk::new();
    desk.write("log", format!("My session\n{}", log("plain-turn")));
    desk.run(&["import", "log", "-o", "out.jsonl"])
        .success()
        .stderr(contains("line 1 was skipped"))
        .stderr(contains("lines skipped: 1"));
    desk.run(&["import", "log", "-o", "out.jsonl"]).code(2).stderr(contains("already exists"));
}

#[test]
fn a_file_of_another_shape_is_refused_and_nothing_is_written() {
    let desk = Desk::new();
    desk.run_with(&["import", "-", "-o", "out.jsonl"], "{\"type\":\"x\"}\n")
        .code(2)
        .stderr(contains("line 1: missing field `dir`"));
    assert_eq!(desk.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn credentials_are_masked() {
    let desk = Desk::new();
    let login = r#"{"dir":"out","msg":{"id":1,"method":"account/login/start","params":{"apiKey":"not-a-real-key"}}}"#;
    desk.run_with(&["import", "-", "-o", "out.jsonl"], login).success();
    assert!(
        std::fs::read_to_string(desk.path("out.jsonl")).unwrap().contains(r#""apiKey":"[masked]""#)
    );
}
