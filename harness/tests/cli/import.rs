use assert_cmd::prelude::*;
use codex_projection::{Recording, Side};
use predicates::str::contains;
use serde_json::{Value, json};

use crate::{TestFolder, recorded};

/// The frames of a corpus recording as another tool would have logged them. `line` is given each
/// one's number, whether it is the server's, and its text.
pub fn log_as(scenario: &str, line: impl Fn(usize, bool, &str) -> Option<String>) -> String {
    let recording = Recording::parse(recorded(scenario).as_bytes()).unwrap().0;
    let frames = recording.records.iter().filter_map(|record| record.frame()).enumerate();
    let lines = frames.filter_map(|(number, (from, bytes))| {
        line(number, from == Side::Server, str::from_utf8(bytes).unwrap())
    });
    lines.map(|line| line + "\n").collect()
}

pub fn log(scenario: &str) -> String {
    log_as(scenario, |_, server, frame| {
        Some(format!(r#"{{"dir":"{}","msg":{frame}}}"#, if server { "in" } else { "out" }))
    })
}

pub fn import(log: impl Into<Vec<u8>>) -> TestFolder {
    let dir = TestFolder::new();
    dir.run_with(&["import", "-", "-o", "out.jsonl"], log).success();
    dir
}

fn imported(log: impl Into<Vec<u8>>) -> Value {
    let dir = import(log);
    assert_eq!(dir.recording("out.jsonl").header.codex.unwrap(), "0.142.5");
    dir.reduce("out.jsonl")["sessions"][0].take()
}

fn column(session: &Value, table: &str, key: &str) -> Value {
    session[table].as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

pub fn frames(recording: &Recording) -> Vec<(Side, Value)> {
    let frames =
        recording.records.iter().filter_map(|record| Some((record.frame()?.0, record.json()?)));
    frames.collect()
}

#[test]
fn the_servers_side_alone_gives_the_root_and_its_children() {
    let session =
        imported(log_as("concurrent-children", |_, server, frame| server.then(|| frame.into())));
    let root = &session["thread"];
    assert_eq!(column(&session, "threads", "parent"), json!([null, root, root, root]));
    assert_eq!(column(&session, "turns", "phase"), json!(vec!["completed"; 4]));
}

#[test]
fn timestamps_are_used_in_any_unit() {
    let stamps: [fn(usize) -> Value; 4] = [
        |n| json!(format!("2026-01-01 00:00:{n:02}")),
        |n| json!(format!("2026-01-01T01:00:{n:02}.000+01:00")),
        |n| json!(1_767_225_600 + n),
        |n| json!((1_767_225_600 + n) * 1000),
    ];
    for stamp in stamps {
        let log = log_as("plain-turn", |n, server, frame| {
            Some(json!({ "ts": stamp(n), "dir": server.to_string(), "line": frame }).to_string())
        });
        let recording = import(log).recording("out.jsonl");
        assert_eq!(recording.header.started_at_ms, Some(1_767_225_600_000));
        let mut frames = recording.records.iter().filter(|record| record.frame().is_some());
        assert_eq!(frames.nth(3).unwrap().t, 3_000_000);
    }
}

#[test]
fn a_time_is_found_by_its_shape_whatever_its_name() {
    const START: usize = 1_767_225_600;
    let forms: [fn(usize, &str) -> String; 9] = [
        |n, frame| format!(r#"{{"at":"2026-01-01T00:00:{n:02}Z","msg":{frame}}}"#),
        |n, frame| {
            json!({ "began": START - 9, "wall": (START + n) * 1000, "line": frame }).to_string()
        },
        |n, frame| {
            format!(r#"{{"meta":{{"when":"2026-01-01 01:00:{n:02} +0100"}},"rpc":{frame}}}"#)
        },
        |n, frame| format!(r#"{{"date":"Thu, 01 Jan 2026 00:00:{n:02} GMT","rpc":{frame}}}"#),
        |n, frame| format!(r#"{{"traceId":{},"seen":{},{}"#, START + 99, START + n, &frame[1..]),
        |n, frame| format!("[{}.0] got {frame}", START + n),
        |n, frame| format!(r#"{{"dir":"x","msg":{}}}"#, emitted(START + n, frame)),
        |n, frame| json!({ "dir": "x", "line": emitted(START + n, frame) }).to_string(),
        |n, frame| format!("got {}", emitted(START + n, frame)),
    ];
    for form in forms {
        let log = log_as("plain-turn", |n, _, frame| Some(form(n, frame)));
        let recording = import(&*log).recording("out.jsonl");
        assert_eq!(recording.header.started_at_ms, Some(START as i64 * 1000), "{log:.200}");
        let mut frames = recording.records.iter().filter(|record| record.frame().is_some());
        assert_eq!(frames.nth(3).unwrap().t, 3_000_000, "{log:.200}");
    }
}

fn emitted(seconds: usize, frame: &str) -> String {
    format!(r#"{{"emittedAtMs":{seconds}000,{}"#, &frame[1..])
}

#[test]
fn a_second_initialize_is_a_drop_whether_or_not_the_server_lived() {
    let lived = imported(log("reconnect-resent-approval"));
    assert_eq!(column(&lived, "approvals", "state"), json!(["resolved"]));
    assert_eq!(column(&lived, "turns", "phase"), json!(["completed"]));

    let whole = log("reconnect-interrupted-approval");
    let died = imported(&*whole);
    assert_eq!(column(&died, "approvals", "state"), json!(["interrupted", "resolved"]));
    assert_eq!(column(&died, "turns", "phase"), json!(["canceled", "completed"]));

    let before_resume = imported(&whole[..whole.find("thread/resume").unwrap()]);
    assert_eq!(column(&before_resume, "approvals", "state"), json!(["interrupted"]));
    assert_eq!(column(&before_resume, "turns", "phase"), json!(["running"]));
}

#[test]
fn an_ordinary_file_gives_what_a_clean_one_does() {
    let clean = log("concurrent-children");
    let projection = |log: &[u8]| import(log).reduce("out.jsonl");
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n")).into_bytes(),
        format!("My session\n{clean}{{\"dir\":\"in\",\"msg\":{{\"meth").into_bytes(),
        clean.replace('\n', "  \n2026-01-01T00:00:00Z ERROR codex: {oops}\n\t").into_bytes(),
        format!("{{ pid: 1 }}\n{{\"level\":\"info\",\"method\":\"GET\"}}\nsent {{\"method\":\"x\"}}\n{clean}").into_bytes(),
        utf16,
    ] {
        assert_eq!(projection(&saved), projection(clean.as_bytes()));
    }
}

#[test]
fn unknown_and_malformed_frames_are_kept() {
    let odd = "{\"dir\":\"in\",\"msg\":{\"method\":\"future/thing\"}}\n{\"dir\":\"in\",\"msg\":\"{oops\"}\n";
    let degraded = import(log("plain-turn") + odd).reduce("out.jsonl");
    assert_eq!(column(&degraded, "degraded", "reason"), json!(["unknownMethod", "malformed"]));
}

#[test]
fn lines_that_are_left_out_are_reported() {
    let dir = TestFolder::new();
    dir.write("log", format!("My session\n{}", log("plain-turn")));
    dir.run(&["import", "log", "-o", "out.jsonl"])
        .success()
        .stderr(contains("line 1 was skipped"))
        .stderr(contains("lines skipped: 1"));
    dir.run(&["import", "log", "-o", "out.jsonl"]).code(2).stderr(contains("already exists"));
    dir.run(&["import", "log", "-o", "log", "--force"]).code(2).stderr(contains("is the input"));
}

#[test]
fn a_file_of_another_kind_is_refused_by_name_and_nothing_is_written() {
    let dir = TestFolder::new();
    for (file, name) in [
        (r#"{"type":"x"}"#, "line 1: it holds no frame"),
        (r#"{"type":"thread.started","thread_id":"a"}"#, "codex exec --json"),
        (r#"{"timestamp":"x","type":"session_meta","payload":{"id":"a"}}"#, "rollout file"),
        (&recorded("plain-turn"), "a recording already"),
    ] {
        dir.run_with(&["import", "-", "-o", "out.jsonl"], file).code(2).stderr(contains(name));
    }
    assert_eq!(dir.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn credentials_are_masked() {
    let login = r#"{"dir":"out","msg":{"id":1,"method":"account/login/start","params":{"apiKey":"not-a-real-key"}}}"#;
    assert!(import(login).read("out.jsonl").contains(r#""apiKey":"[masked]""#));
}

#[test]
fn so_is_the_value_of_an_inherited_secret_whatever_its_shape() {
    let dir = TestFolder::new();
    dir.write("log", log("plain-turn").replace("Say hello.", "Try plum jam and toast."));
    let mut command = dir.command(&["import", "log", "-o", "out.jsonl"]);
    command.env("PANTRY_PASSWORD", "plum jam").assert().success();
    assert!(!dir.read("out.jsonl").contains("plum jam"));
    assert!(dir.read("out.jsonl").contains("Try [masked] and toast."));
}

#[test]
fn only_a_folder_that_it_makes_is_hidden_from_git() {
    let dir = TestFolder::new();
    dir.write("mine/log", log("plain-turn"));
    for output in ["new/out.jsonl", "mine/out.jsonl", "out.jsonl"] {
        dir.run(&["import", "mine/log", "-o", output]).success();
    }
    assert!(dir.read("new/.gitignore").ends_with("\n*\n"));
    assert!(!dir.path("mine/.gitignore").exists() && !dir.path(".gitignore").exists());
}

#[test]
fn a_faulty_answer_in_a_log_with_no_directions_is_still_the_clients() {
    let log = log_as("command-accepted", |_, _, frame| Some(frame.into()));
    let refusal = r#"{"id":0,"error":{"code":1,"message":"no"}}"#;
    for wrong in [
        r#"{"result":{"decision":"accept"}}"#,
        r#"{"id":0}"#,
        r#"{"id":"0","result":{"approved":true}}"#,
        r#"{"id":0,"error":"no"}"#,
        r#"{"id":9,"method":"thread/list","params":{"a":undefined}}"#,
        &format!("{refusal}\n{refusal}"),
    ] {
        let log = log.replace(r#"{"id":0,"result":{"decision":"accept"}}"#, wrong);
        let wrapped =
            log.lines().map(|line| format!("{}\n", json!({ "dir": "any", "line": line })));
        for log in [wrapped.collect(), log.clone()] {
            import(log).run(&["lint", "out.jsonl"]).code(1).stdout(contains("error (client"));
        }
    }
}

#[test]
fn one_fraction_makes_all_relative_times_seconds() {
    let log = log_as("plain-turn", |n, _, frame| {
        Some(format!(r#"{{"ts":{},"msg":{frame}}}"#, n as f64 / 2.0))
    });
    let records = import(log).recording("out.jsonl").records;
    let times = records.iter().filter(|record| record.frame().is_some()).map(|record| record.t);
    assert!(times.take(3).eq([0, 500_000, 1_000_000]));
}
