//! The replay refuses what codex refuses, and answers the rest. `tests/live/differential.rs` holds it to real codex.

use assert_cmd::prelude::*;
use codex_conform::internal::{Schema, Validator};
use codex_projection::{Body, Frame, Record, Recording, Side, corpus};
use predicates::str::contains;
use serde_json::{Value, json};

use crate::{Peer, TestFolder, recorded, replay::replay};

const ELSEWHERE: &str = "01a00000-1111-7222-8333-444444444444";

fn refusal(response: &Value) -> &str {
    assert_eq!(response["error"]["code"], -32600, "{response}");
    response["error"]["message"].as_str().unwrap()
}

/// A client whose thread has had its turn.
fn after_turn(args: &[&str]) -> (Peer, Value) {
    let mut client =
        replay(&TestFolder::new(), args).greet_with(json!({ "experimentalApi": true }));
    let thread = client.start_thread();
    client.say(&thread, "My own words.");
    client.reply();
    (client, thread)
}

#[test]
fn it_refuses_each_kind_of_mistake_and_a_lenient_one_does_not() {
    let mistakes = [
        ("thread/start", json!({ "sandbox": "readOnly" }), "/params/sandbox"),
        ("thread/start", json!({ "dynamicTools": [] }), "requires experimentalApi"),
        ("collaborationMode/list", json!({}), "requires experimentalApi"),
        ("model/list", json!({ "limit": "ten" }), "/params/limit"),
        ("model/list", json!({ "limit": 1.0 }), "/params/limit"),
        ("model/list", json!({ "cursor": "nowhere" }), "invalid cursor"),
        ("model/list", Value::Null, "/params"),
        ("thread/name/set", json!({ "threadId": ELSEWHERE, "name": "a" }), ELSEWHERE),
        (
            "initialize",
            json!({ "clientInfo": { "name": "a", "version": "1" } }),
            "Already initialized",
        ),
    ];
    let dir = TestFolder::new();
    let [mut strict, mut lenient] =
        [&["plain-turn"][..], &["plain-turn", "--lenient"]].map(|args| replay(&dir, args));
    assert_eq!(refusal(&strict.call("model/list", json!({}))), "Not initialized");
    assert!(lenient.call("model/list", json!({}))["result"].is_object());
    let (mut strict, mut lenient) = (strict.greet(), lenient.greet());
    for (method, params, why) in mistakes {
        let response = strict.call(method, params.clone());
        assert!(refusal(&response).contains(why), "{response}");
        assert!(lenient.call(method, params)["result"].is_object(), "{method}");
    }
    strict.leave().assert().success();
}

#[test]
fn each_version_has_its_own_methods_words_and_flags() {
    let dir = TestFolder::new();
    for (codex, is_old) in [("0.142.5", true), ("0.177.3", false)] {
        let mut client = replay(&dir, &["plain-turn", "--codex-version", codex]).greet();
        assert_eq!(client.call("modelProvider/list", json!({}))["error"].is_object(), is_old);
        assert_eq!(
            client.call("thread/start", json!({ "approvalPolicy": "on-failure" }))["error"]
                .is_null(),
            is_old
        );
        let run = |words: &[&str]| {
            dir.run(&[&["replay", "plain-turn", "--codex-version", codex, "--"], words].concat())
        };
        run(&["--no-daemon", "app-server"]).code(if is_old { 2 } else { 0 });
        run(&["--yolo", "-m", "x", "app-server", "-ca=1", "--config=b=2", "--listen", "stdio://"])
            .success();
        run(&["app-server", "--model", "x"])
            .code(2)
            .stderr(contains("unexpected argument '--model'"));
    }
    dir.run(&["replay", "plain-turn", "--lenient", "--", "app-server", "--model", "x"]).success();
}

#[test]
fn it_takes_what_codex_takes_beyond_the_schema() {
    let mut client =
        replay(&TestFolder::new(), &["approval"]).greet_with(json!({ "experimentalApi": true }));
    assert!(client.call("account/logout", json!({}))["result"].is_object());
    let untagged = json!([{ "name": "t", "description": "d", "inputSchema": {} }]);
    let started =
        client.call("thread/start", json!({ "dynamicTools": untagged, "futureMember": 1 }));
    client.say(&started["result"]["thread"]["id"], "Go.");
    let id = client.wait("item/commandExecution/requestApproval")["id"].take();
    client.send(
        json!({ "id": id, "method": null, "error": null, "result": { "decision": "accept" } }),
    );
    assert_eq!(client.reply(), "It is made.");
    client.leave().assert().success();
}

#[test]
fn a_turn_is_interrupted_only_by_its_own_id_and_a_new_process_needs_a_resume() {
    let (dir, args) = (TestFolder::new(), ["approval", "--state", "state"]);
    let mut client = replay(&dir, &args).greet();
    let thread = client.start_thread();
    assert!(
        refusal(&client.call("thread/resume", json!({ "threadId": thread })))
            .contains("no rollout")
    );
    let turn = client.say(&thread, "Go.")["result"]["turn"]["id"].take();
    client.wait("item/commandExecution/requestApproval");
    let mut interrupt =
        |turn: &Value| client.call("turn/interrupt", json!({ "threadId": thread, "turnId": turn }));
    assert!(refusal(&interrupt(&json!(ELSEWHERE))).contains("expected active turn id"));
    assert_eq!(interrupt(&turn)["result"], json!({}));
    assert!(refusal(&interrupt(&turn)).contains("no active turn"));
    assert!(client.heard.iter().any(|frame| frame["params"]["turn"]["status"] == "interrupted"));
    client.kill();

    let mut next = replay(&dir, &args).greet();
    assert!(refusal(&next.say(&thread, "Again.")).contains("thread not found"));
}

#[test]
fn an_absolute_path_of_any_system_is_taken_and_a_relative_one_is_not() {
    let mut client = replay(&TestFolder::new(), &["plain-turn"]).greet();
    let mut is_taken = |path| {
        client.call("skills/extraRoots/set", json!({ "extraRoots": [path] }))["error"].is_null()
    };
    for path in ["/skills", r"C:\skills", "d:/skills", r"\\server\share", r"\\?\C:\skills"] {
        assert!(is_taken(path), "{path}");
    }
    for path in ["skills", r"my\skills", "C:skills"] {
        assert!(!is_taken(path), "{path}");
    }
}

#[test]
fn a_recorded_refusal_does_not_answer_another_mistake() {
    let mut client = replay(&TestFolder::new(), &["interrupt-wrong-turn"]).greet();
    let thread = client.start_thread();
    client.say(&thread, "Go.");
    let response = client.call("turn/interrupt", json!({ "threadId": thread, "turnId": 52.5 }));
    assert!(refusal(&response).contains("/params/turnId"), "{response}");
}

#[test]
fn every_request_that_needs_no_model_gets_an_answer_that_fits_the_schema() {
    for codex in ["0.142.5", "0.177.3"] {
        let (mut client, thread) = after_turn(&["plain-turn", "--codex-version", codex]);
        let (edit, mut records) =
            (json!({ "keyPath": "a", "value": 1, "mergeStrategy": "replace" }), Vec::new());
        for (method, params) in [
            ("account/login/start", json!({ "type": "apiKey", "apiKey": "k" })),
            ("account/login/start", json!({ "type": "chatgpt" })),
            ("config/batchWrite", json!({ "edits": [edit] })),
            ("config/mcpServer/reload", Value::Null),
            ("skills/extraRoots/set", json!({ "extraRoots": ["/skills"] })),
            ("fuzzyFileSearch", json!({ "query": "a", "roots": ["/"] })),
            ("command/exec", json!({ "command": ["ls"] })),
            ("feedback/upload", json!({ "classification": "bug", "includeLogs": false })),
            ("process/spawn", json!({ "command": ["ls"], "cwd": "/", "processHandle": "mine" })),
            ("process/kill", json!({ "processHandle": "mine" })),
            ("thread/goal/set", json!({ "threadId": thread, "objective": "Win." })),
            ("thread/fork", json!({ "threadId": thread })),
            ("thread/archive", json!({ "threadId": thread })),
            ("thread/unarchive", json!({ "threadId": thread })),
        ] {
            let response = client.call(method, params.clone());
            assert!(response["result"].is_object(), "{codex} {method}: {response}");
            let request = json!({ "id": response["id"], "method": method, "params": params });
            records.push(Record {
                t: 0,
                proc: 1,
                conn: 1,
                body: Body::frame(Side::Client, request.to_string()),
            });
        }
        records.extend(client.heard.iter().map(|frame| Record {
            t: 0,
            proc: 1,
            conn: 1,
            body: Body::frame(Side::Server, frame.to_string()),
        }));
        assert_eq!(Validator::new(&Schema::vendored(codex).unwrap()).check(&records).unwrap(), []);
        assert!(client.heard.iter().any(|frame| frame["method"] == "account/login/completed"));
        assert!(
            client.heard.iter().any(|frame| frame["method"] == "thread/archived"
                && frame["params"]["threadId"] == thread)
        );
    }
}

#[test]
fn lists_come_in_pages_and_have_the_clients_own_thread() {
    let (mut client, thread) = after_turn(&["plain-turn"]);
    let whole = client.call("model/list", json!({}))["result"]["data"].take();
    let (mut paged, mut cursor) = (Vec::new(), Value::Null);
    while paged.is_empty() || !cursor.is_null() {
        let mut page =
            client.call("model/list", json!({ "limit": 2, "cursor": cursor }))["result"].take();
        assert!(page["data"].as_array().unwrap().len() <= 2);
        paged.append(page["data"].as_array_mut().unwrap());
        cursor = page["nextCursor"].take();
    }
    assert!(paged.len() > 2 && json!(paged) == whole);

    let threads = |client: &mut Peer, archived: bool| {
        client.call("thread/list", json!({ "archived": archived }))["result"]["data"].take()
    };
    let listed = threads(&mut client, false);
    assert_eq!([&listed[0]["id"], &listed[0]["preview"]], [&thread, &json!("My own words.")]);
    assert_eq!(client.call("thread/loaded/list", json!({}))["result"]["data"], json!([thread]));
    client.call("thread/name/set", json!({ "threadId": thread, "name": "Mine" }));
    let read = client.call("thread/read", json!({ "threadId": thread }));
    assert_eq!(
        [&read["result"]["thread"]["name"], &threads(&mut client, false)[0]["name"]],
        ["Mine"; 2]
    );
    client.call("thread/archive", json!({ "threadId": thread }));
    assert_eq!(
        (threads(&mut client, false), threads(&mut client, true)[0]["id"].take()),
        (json!([]), thread)
    );
}

#[test]
fn a_prompt_that_the_recording_has_no_turn_for_never_succeeds() {
    let (mut client, thread) = after_turn(&["plain-turn"]);
    for thread in [thread, client.start_thread()] {
        client.say(&thread, "Once more.");
        let end = client.wait("turn/completed")["params"].take();
        assert_eq!([&end["threadId"], &end["turn"]["status"]], [&thread, &json!("failed")]);
        assert!(end["turn"]["error"]["message"].as_str().unwrap().contains("has no turn"));
    }
    client.leave().assert().code(1);

    // Its `thread/start` is refused, and so it has no turn at all.
    let (dir, whole) = (TestFolder::new(), recorded("plain-turn"));
    let start = whole.lines().take_while(|line| !line.contains(r#""id":2,"result""#));
    let refused = r#"{"t":1,"proc":1,"conn":1,"from":"server","frame":{"id":2,"error":{"code":-32600,"message":"No."}}}"#;
    dir.write("refused.jsonl", start.chain([refused]).collect::<Vec<_>>().join("\n"));
    let mut client = replay(&dir, &["refused.jsonl"]).greet();
    for params in [json!({}), json!({ "ephemeral": true })] {
        assert_eq!(refusal(&client.call("thread/start", params)), "No.");
    }
}

/// The first connection of `recording`, played back to a client that sends what the recorded one did.
fn play_back(dir: &TestFolder, name: &str, bytes: &[u8]) {
    dir.write("session.jsonl", bytes);
    let mut client = replay(dir, &["session.jsonl", "--timeout", "5"]);
    let mut records = Recording::parse(bytes).unwrap().0.records;
    records.retain(|record| record.conn == 1);
    // A recorded drop does not wait for a read, so the session is followed up to the client's last other frame.
    let last = records.iter().rposition(|record| {
        matches!(record.frame(), Some((Side::Client, _)))
            && record.json().is_some_and(|frame| frame["method"] != "thread/read")
    });
    let read = records
        .iter()
        .skip(last.unwrap_or(0))
        .position(|record| record.json().is_some_and(|frame| frame["method"] == "thread/read"));
    records.truncate(read.zip(last).map_or(usize::MAX, |(read, last)| read + last));
    for record in &records {
        let (Some((from, bytes)), Some(frame)) = (record.frame(), record.json()) else { continue };
        let is_same = |live: &Value| live["id"] == frame["id"] && live["method"] == frame["method"];
        match (from, Frame::parse(bytes)) {
            (Side::Client, _) => client.send(frame),
            // A request about another client's thread is no part of this one's replay.
            (_, Ok(Frame::Request { .. }))
                if client.heard.iter().all(|live| live["result"]["thread"].is_null()) => {}
            (_, Ok(Frame::Response { .. } | Frame::Request { .. })) => {
                let live = client
                    .heard
                    .iter()
                    .find(|live| is_same(live))
                    .cloned()
                    .unwrap_or_else(|| client.until(is_same));
                assert_eq!(live["error"]["code"], frame["error"]["code"], "{name}: {live}");
            }
            _ => {}
        }
    }
    client.kill();
}

#[test]
fn every_recording_replays_to_the_client_that_made_it() {
    let dir = TestFolder::new();
    for (name, bytes) in corpus::recordings() {
        println!("{name}");
        play_back(&dir, name, bytes);
    }
}

#[test]
fn so_does_one_that_the_vendored_schemas_would_refuse() {
    let odd = recorded("plain-turn").replace(
        r#""thread/start","params":{}"#,
        r#""thread/start","params":{"sandbox":"bespoke","cwd":7}"#,
    );
    let excerpt = odd
        .lines()
        .filter(|line| !line.contains(r#""frame":{"id":1,"#))
        .collect::<Vec<_>>()
        .join("\n");
    for (name, text) in [
        ("odd", odd.clone()),
        ("other version", odd.replace("0.142.5", "0.150.1")),
        ("excerpt", excerpt),
    ] {
        play_back(&TestFolder::new(), name, text.as_bytes());
    }
}
