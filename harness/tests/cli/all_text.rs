//! `redact --all-text`.

use codex_projection::{Recording, Reducer};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::{TestFolder, json, recorded};

fn blanked(dir: &TestFolder, recording: &str) -> String {
    dir.run_with(&["redact", "-", "--all-text", "--force", "-o", "out.jsonl"], recording).success();
    dir.read("out.jsonl")
}

/// The projection, with each text as its length and the number of the first text that equals it.
fn shape(recording: &str) -> Value {
    let recording = Recording::parse(recording.as_bytes()).unwrap().0;
    let mut reducer = Reducer::for_recording(&recording.header);
    recording.records.iter().for_each(|record| _ = reducer.apply(record));
    reducer.finish();
    let (mut projection, mut seen) = (json!(reducer.projection()), Vec::new());
    for session in projection["sessions"].as_array_mut().unwrap() {
        for table in ["turns", "messages", "approvals"] {
            for row in session[table].as_array_mut().unwrap() {
                let text = row["text"].as_str().unwrap_or_default().to_owned();
                seen.push(text.clone());
                row["text"] = json!([text.len(), seen.iter().position(|other| *other == text)]);
                row["error"] = row["error"].is_null().into();
                row["clientId"] = row["clientId"].is_null().into();
                row["detail"] = Value::Null;
                row["diff"] = row["diff"].is_null().into();
                row["subject"] = json!(row["subject"].as_array().map(Vec::len));
            }
        }
    }
    projection
}

#[test]
fn a_session_keeps_its_shape_and_its_findings() {
    let names = "child-v2 client-mistakes concurrent-children decision-with-amendment dynamic-tool-call \
        echo-without-client-id elicitation-accepted file-accepted final-text-differs line-separator-in-text \
        malformed-frames reasoning-parts reconnect-mid-message retry-reuses-item-id review-while-away rich-input \
        snapshot-merges-reasoning snapshot-of-missed-reasoning snapshot-renumbers-and-omits steer-refused \
        turn-started-while-away unknown-values user-input-answered";
    names.split(' ').collect::<Vec<_>>().into_par_iter().for_each(|name| {
        let (dir, session) = (TestFolder::new(), recorded(name));
        let out = blanked(&dir, &session);
        assert_eq!(shape(&out), shape(&session), "{name}");
        let errors =
            |text: &str| json(&dir.run_with(&["lint", "--json", "-"], text))["errors"].take();
        assert_eq!(errors(&out), errors(&session), "{name}");
    });
}

#[test]
fn no_word_of_a_user_or_a_tool_is_left() {
    let private =
        json!({ "hushKey": "hush", "type": "hush", "id": "hush1", "list": [{ "hush": 5550199 }] });
    let item = json!({ "type": "mcpToolCall", "id": "call_1", "server": "hush", "tool": "hush", "arguments": private,
        "result": { "structuredContent": private }, "pluginId": "hush", "novelty": "hush" });
    let frames = [
        json!({ "method": "item/completed", "params": { "item": item } }),
        json!({ "id": 70, "result": { "data": [{ "id": "hush", "name": "hush" }], "content": private } }),
        json!({ "id": 71, "error": { "code": 1, "message": "hush", "data": private } }),
        json!({ "id": 72, "params": { "fileChanges": { "/hush/a": {}, "hush": {} } }, "method": "x" }),
    ];
    let others = [
        json!({ "event": "stderr", "text": r#"{"hush":"hush"} hush"# }),
        json!({ "from": "server", "text": r#"{"hush":"cut hush"# }),
        json!({ "event": "open", "conn": 9, "client": "hush" }),
        json!({ "event": "mark", "mark": { "expect": 9, "files": { "hush": "hush" } } }),
        json!({ "event": "novelty", "note": "hush" }),
    ];
    let records = frames.iter().map(|frame| json!({ "from": "server", "conn": 1, "frame": frame }));
    let more: String = records.chain(others).map(|record| format!("{record}\n")).collect();
    let session =
        recorded("user-input-answered").replace("/scratch", "/hush").replace("color", "hush");
    let (dir, session) =
        (TestFolder::new(), session.replace("Red", "hush").replace("mock", "hush") + &more);
    let out = blanked(&dir, &session);
    assert_eq!(out.lines().find(|line| line.contains("hush") || line.contains("5550199")), None);
    dir.run(&["redact", "--check", "out.jsonl"]).success();
}

#[test]
fn deltas_add_up_and_the_session_is_still_a_case() {
    let dir = TestFolder::new();
    blanked(&dir, &recorded("command-accepted"));
    let frames: Vec<_> =
        dir.recording("out.jsonl").records.iter().filter_map(|record| record.json()).collect();
    let deltas = frames.iter().filter(|frame| frame["method"] == "item/agentMessage/delta");
    let deltas: String = deltas.map(|frame| frame["params"]["delta"].as_str().unwrap()).collect();
    let messages = dir.reduce("out.jsonl")["sessions"][0]["messages"].take();
    assert_eq!(messages.as_array().unwrap().last().unwrap()["text"], deltas);
    assert_eq!((deltas.len(), deltas == "It is made."), (11, false));

    dir.run(&["scenario", "out.jsonl", "-o", "case.yaml"]).success();
    dir.run(&["check", "--app", "case.yaml", "--", crate::BINARY, "driver", "--app"]).success();
}
