//! Logs that lack something: their start, one side, or a part of some frames.

use codex_projection::{Body, Side};
use predicates::str::contains;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::import::{import, log_as};
use crate::{TestFolder, json};

pub fn bare(scenario: &str) -> String {
    log_as(scenario, |_, _, frame| Some(frame.into()))
}

/// The lines from the last one that holds `text`.
pub fn from_last<'a>(log: &'a str, text: &str) -> &'a str {
    let before = &log[..log.rfind(text).unwrap()];
    &log[before.rfind('\n').map_or(0, |end| end + 1)..]
}

fn texts(dir: &TestFolder) -> Vec<Value> {
    let messages = dir.reduce("out.jsonl")["sessions"][0]["messages"].take();
    messages.as_array().unwrap().iter().map(|row| row["text"].clone()).collect()
}

/// The sides that `lint` has anything against.
fn blamed(dir: &TestFolder) -> Vec<Value> {
    let findings = json(&dir.run(&["lint", "out.jsonl", "--json"]))["findings"].take();
    let mut sides: Vec<_> =
        findings.as_array().unwrap().iter().map(|one| one["side"].clone()).collect();
    sides.dedup();
    sides
}

fn gaps(dir: &TestFolder) -> Vec<Side> {
    let records = dir.recording("out.jsonl").records;
    let sides = records.iter().filter_map(|record| match record.body {
        Body::Gap { from, .. } => Some(from),
        _ => None,
    });
    sides.collect()
}

/// The end of a second turn, and then a read of the history.
pub fn excerpt_with_history(read: &str, result: fn(Value) -> Value) -> String {
    let user = |id, text| json!({ "type": "userMessage", "id": id, "content": [{ "type": "text", "text": text }] });
    let agent = |id, text| json!({ "type": "agentMessage", "id": id, "text": text });
    let turn =
        |id, items| json!({ "id": id, "items": items, "itemsView": "full", "status": "completed" });
    let turns = json!([
        turn("first", json!([user("item-1", "One?"), agent("item-2", "One.")])),
        turn("second", json!([user("item-3", "Two?"), agent("item-4", "Two.")])),
    ]);
    let frames = [
        json!({ "method": "item/completed", "params": { "threadId": "t", "turnId": "second", "item": agent("m", "Two.") } }),
        json!({ "method": "turn/completed", "params": { "threadId": "t", "turn": turn("second", json!([])) } }),
        json!({ "id": 7, "method": read, "params": { "threadId": "t", "includeTurns": true, "sortDirection": "asc" } }),
        json!({ "id": 7, "result": result(turns) }),
    ];
    frames.iter().map(|frame| format!("{frame}\n")).collect()
}

pub fn thread_with(turns: Value) -> Value {
    json!({ "thread": { "id": "t", "cliVersion": "0.177.3", "status": { "type": "idle" }, "turns": turns } })
}

#[test]
fn an_excerpt_keeps_the_history_that_it_reads() {
    let read = excerpt_with_history("thread/read", thread_with);
    let listed = excerpt_with_history("thread/turns/list", |turns| json!({ "data": turns }));
    for log in [&read, from_last(&read, "thread/read"), &listed] {
        assert_eq!(texts(&import(log)), ["One?", "One.", "Two?", "Two."], "{log}");
    }
    assert_eq!(import(read).recording("out.jsonl").header.codex.unwrap(), "0.177.3");
}

#[test]
fn a_shortened_frame_is_a_gap_that_blames_nobody() {
    let cuts: [fn(&str) -> String; 6] = [
        |frame| format!("{}...", &frame[..33]),
        |frame| format!("{}…", &frame[..33]),
        |frame| format!("{} [truncated]", &frame[..33]),
        |frame| format!("{}<120 more bytes>", &frame[..33]),
        |frame| format!("{}{{ ... }}}}", &frame[..=frame[1..].find('{').unwrap()]),
        |frame| frame[..33].into(),
    ];
    let wrappers: [fn(&str) -> String; 4] = [
        |line| line.into(),
        |line| format!("rpc {line}"),
        |line| format!(r#"{{"dir":"x","msg":{line}}}"#),
        |line| json!({ "dir": "x", "line": line }).to_string(),
    ];
    let victims = [
        (r#"{"id":2,"result""#, Side::Server),
        ("requestApproval", Side::Server),
        ("turn/completed", Side::Server),
        ("turn/start\"", Side::Client),
    ];
    let whole = bare("command-accepted") + "{\"method\":\"skills/changed\",\"params\":{}}\n";
    cuts.par_iter().for_each(|cut| {
        for (wrap, (victim, side)) in
            wrappers.iter().flat_map(|wrap| victims.map(|one| (wrap, one)))
        {
            let line = |frame: &str| if frame.contains(victim) { cut(frame) } else { frame.into() };
            let log: String = whole.lines().map(|frame| wrap(&line(frame)) + "\n").collect();
            let shown = wrap(&cut(whole.lines().find(|frame| frame.contains(victim)).unwrap()));
            let dir = import(log);
            assert_eq!(gaps(&dir), [side], "{shown}");
            assert_eq!(blamed(&dir), ["log"], "{shown}");
            assert_eq!(texts(&dir).last().unwrap(), "It is made.", "{shown}");
        }
    });
}

#[test]
fn so_are_lines_that_are_left_out_of_a_log_or_of_a_frame() {
    for mark in ["...", "  ⋮", "[12 lines omitted]", "// ... more of the same"] {
        let is_victim = |frame: &str| frame.contains("requestApproval");
        let log = log_as("command-accepted", |_, _, frame| {
            Some(if is_victim(frame) { mark } else { frame }.into())
        });
        assert_eq!(blamed(&import(log)), ["log"], "{mark}");
    }
    let pretty = log_as("plain-turn", |_, _, frame| {
        let text = format!("{:#}", frame.parse::<Value>().unwrap());
        Some(text.replace("\"preview\": \"\",", "..."))
    });
    let dir = TestFolder::new();
    dir.run_with(&["import", "-", "-o", "out.jsonl"], pretty)
        .success()
        .stderr(contains("lines shortened: 2; lines skipped: 0"));
    assert_eq!(blamed(&dir), ["log"]);
}

#[test]
fn a_mark_that_is_json_excuses_only_its_own_place() {
    let whole = bare("command-accepted");
    let marked = whole.replace(r#""status":{"type":"idle"}"#, r#""status":"…""#);
    assert_eq!(blamed(&import(&*marked)), ["log"]);
    let sparse = whole.replace(r#""modelProvider":"mock""#, r#""...":"...""#);
    assert_eq!(blamed(&import(sparse)), ["log"]);
    let faulty = marked.replace(r#""decision":"accept""#, r#""decision":"yes""#);
    import(faulty).run(&["lint", "out.jsonl"]).code(1).stdout(contains("error (client, APR-7"));
}

#[test]
fn a_client_that_is_not_in_the_log_is_not_blamed() {
    let log = log_as("reconnect-interrupted-approval", |_, is_server, frame| {
        is_server.then(|| frame.into())
    });
    assert_eq!(blamed(&import(log)), [] as [Value; 0]);
}

#[test]
fn dots_in_a_text_shorten_nothing() {
    let dir = import(bare("plain-turn").replace("Say hello.", "..."));
    assert_eq!(texts(&dir)[0], "...");
    assert!(gaps(&dir).is_empty() && blamed(&dir).is_empty());
}
