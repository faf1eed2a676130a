use predicates::str::contains;
use serde_json::{Value, json};

use crate::{TestFolder, json, project_file};

fn changes(report: &Value, wanted: Value) -> Vec<&Value> {
    let fits = |change: &&Value| {
        wanted.as_object().unwrap().iter().all(|(key, value)| change[key] == *value)
    };
    report["changes"].as_array().unwrap().iter().filter(fits).collect()
}

#[test]
fn the_known_changes_between_the_vendored_versions_are_reported() {
    let report = json(&TestFolder::new().run(&["drift", "0.142.5", "0.177.3", "--json"]).code(1));
    for wanted in [
        json!({ "change": "removed", "name": "thread/rollback", "breaking": true, "reducerReads": true }),
        json!({ "change": "removed", "name": "thread/turns/items/list", "reducerReads": false }),
        json!({ "change": "removed", "name": "currentTime/read", "detail": "server request" }),
        json!({ "change": "removed", "name": "AskForApproval", "detail": "on-failure", "breaking": true }),
        json!({ "change": "added", "name": "Thread.projectId", "detail": "null|string, required" }),
        json!({ "change": "added", "name": "CodexErrorInfo", "detail": "rateLimitExceeded" }),
        json!({ "change": "added", "name": "MessagePhase", "detail": "partial_answer", "reducerReads": false }),
        json!({ "change": "added", "name": "ThreadItem", "detail": "functionCallOutput", "reducerReads": true }),
        json!({ "change": "added", "name": "SubAgentActivityKind", "detail": "completed" }),
    ] {
        assert_eq!(changes(&report, wanted.clone()).len(), 1, "{wanted}");
    }
    assert_eq!(
        changes(&report, json!({ "kind": "value", "change": "added", "name": "CodexErrorInfo" }))
            .len(),
        12
    );
    // These moved into the variants of a union, and are still there.
    for name in [
        "UserInput.image.url",
        "DynamicToolCallResponse.contentItems",
        "HookMetadata.command",
        "HookMetadata.handlerType",
    ] {
        assert_eq!(
            changes(&report, json!({ "change": "removed", "name": name })).len(),
            0,
            "{name}"
        );
    }
    assert!(
        report["changes"]
            .as_array()
            .unwrap()
            .is_sorted_by_key(|change| change["breaking"] == false)
    );
}

#[test]
fn only_a_breaking_change_is_a_finding() {
    let dir = TestFolder::new();
    dir.run(&["drift", "0.142.5", "0.142.5"])
        .success()
        .stdout("0.142.5 -> 0.142.5: 0 breaking, 0 compatible\n");

    let mut schema: Value =
        serde_json::from_str(&project_file("corpora/0.142.5/schema.json")).unwrap();
    schema["definitions"]["v2"]["Turn"]["properties"]["mood"] = json!({ "type": "string" });
    dir.write("next/codex_app_server_protocol.schemas.json", schema.to_string());
    dir.run(&["drift", "0.142.5", "next"])
        .success()
        .stdout(predicates::str::is_match(r"added +field +Turn\.mood \(string\)\n").unwrap());

    schema["definitions"]["v2"]["Turn"]["properties"]["id"] = json!({ "type": "integer" });
    dir.write("next/codex_app_server_protocol.schemas.json", schema.to_string());
    let line = "Turn.id (string -> integer): codex may send another type  [the reducer reads this]";
    dir.run(&["drift", "0.142.5", "next"]).code(1).stdout(contains(line));
}

#[test]
fn an_unknown_source_lists_the_vendored_versions() {
    TestFolder::new()
        .run(&["drift", "0.1.0", "0.142.5"])
        .code(2)
        .stderr(contains("0.142.5, 0.177.3"));
}

#[test]
fn surface_stamps_a_folder_with_its_commit() {
    let dir = TestFolder::new();
    dir.write("src/surface/generated.rs", "");
    dir.write(
        "upstream/codex_app_server_protocol.schemas.json",
        project_file("corpora/0.177.3/schema.json"),
    );
    dir.run(&["surface", "0.177.3", "--from", "upstream", "--commit", "abc123", "--pin"]).success();
    let read = |name| std::fs::read_to_string(dir.path(name)).unwrap();
    assert!(read("corpora/0.177.3/stamp.json").contains(r#""commit": "abc123""#));
    assert!(read("src/surface/generated.rs").contains(r#"name: "thread/revert""#));
}

fn differences(report: &Value, scenario: &str) -> Vec<(String, u64, u64)> {
    let found = report["behaviour"]["scenarios"][scenario].as_array().into_iter().flatten();
    let count = |value: &Value| value.as_u64().unwrap();
    found
        .map(|one| (one["what"].as_str().unwrap().into(), count(&one["old"]), count(&one["new"])))
        .collect()
}

#[test]
fn what_the_versions_did_differently_is_told_for_each_scenario() {
    let report = json(&TestFolder::new().run(&["drift", "0.142.5", "0.177.3", "--json"]));
    for (scenario, what, old, new) in [
        ("snapshot-misreports-failure", "thread/resume shows a turn as failed", 0, 1),
        ("second-start-steers", "turn/start returns a turn that is not seen to start", 1, 0),
        ("steer-mid-message", "item/completed agentMessage", 2, 1),
        ("input-during-compaction", "turn/start is refused with code -32603", 0, 1),
        ("command-interrupted", "item/completed commandExecution declined", 0, 1),
    ] {
        let found = differences(&report, scenario);
        assert!(found.contains(&(what.into(), old, new)), "{scenario}: {found:?}");
    }
    // In these, only ids, times, the order of threads and what a second client heard last differ.
    for scenario in ["plain-turn", "concurrent-children", "stopped-by-another", "reload"] {
        assert_eq!(differences(&report, scenario), [], "{scenario}");
    }
    let widespread = report["behaviour"]["widespread"].as_array().unwrap();
    assert!(widespread.iter().any(
        |one| one["what"] == "thread/resume renumbers items as item-N" && one["only"] == "old"
    ));
    assert_eq!(report["behaviour"]["onlyOld"], json!(["current-time"]));
}

#[test]
fn a_folder_brings_its_own_recordings() {
    let dir = TestFolder::new();
    dir.write("next/schema.json", project_file("corpora/0.142.5/schema.json"));
    dir.run(&["drift", "0.142.5", "next"]).success().stderr(contains("next has no recordings"));
    let failed =
        crate::recorded("plain-turn").replace(r#""status":"completed""#, r#""status":"failed""#);
    dir.write("next/plain-turn.jsonl", failed);
    let told = "  plain-turn\n    only 0.142.5: turn/completed completed\n    only next: turn/completed failed\n";
    dir.run(&["drift", "0.142.5", "next"]).success().stdout(contains(told));
}

/// The breaking changes for the client of a recording, each as its name and its detail.
fn breaking(recording: &str, flags: &[&str]) -> (Vec<String>, Value) {
    let dir = TestFolder::new();
    dir.write("sessions/one.jsonl", recording);
    let report = json(&dir.run(
        &[&["drift", "0.142.5", "0.177.3", "--json", "--used-by", "sessions"], flags].concat(),
    ));
    let word = |value: &Value| value.as_str().unwrap().to_owned();
    let found = changes(&report, json!({ "breaking": true }));
    (
        found
            .iter()
            .map(|one| format!("{} {}", word(&one["name"]), word(&one["detail"])))
            .collect(),
        report,
    )
}

#[test]
fn only_what_a_client_uses_is_kept() {
    let plain = crate::recorded("plain-turn");
    let (found, report) = breaking(&plain, &[]);
    // No turn of it failed, and still it can get a new error code.
    assert!(found.contains(&"CodexErrorInfo rateLimitExceeded".into()), "{found:?}");
    assert!(found.contains(&"ThreadItem functionCallOutput".into()), "{found:?}");
    assert!(
        !found.iter().any(|one| one.contains("Plugin") || one.contains("SubAgentActivity")),
        "{found:?}"
    );
    assert_eq!(differences(&report, "steer-mid-message"), []);
    // It will get a new notification and a new field, and has no use for a new param.
    assert!(report["behaviour"].to_string().contains("thread/readState/changed"));
    assert_ne!(changes(&report, json!({ "name": "Turn.rootTurnId" })).len(), 0);
    assert_eq!(changes(&report, json!({ "name": "TurnStartParams.toolOutput" })).len(), 0);
    // To tolerate new words is not to tolerate an object where a word was.
    const OF_ALL: &str = "ThreadStartResponse.multiAgentMode string -> object|string";
    assert_eq!(breaking(&plain, &["--open-enums"]).0, [OF_ALL]);

    let (found, report) = breaking(&crate::recorded("rollback"), &["--open-enums"]);
    assert_eq!(found, ["thread/rollback client request", OF_ALL]);
    assert_ne!(differences(&report, "rollback"), []);
    let policy = plain
        .replace(r#"start","params":{}"#, r#"start","params":{"approvalPolicy":"on-failure"}"#);
    assert_eq!(breaking(&policy, &["--open-enums"]).0, ["AskForApproval on-failure", OF_ALL]);
}

#[test]
fn a_field_counts_where_the_client_has_met_it() {
    let dir = TestFolder::new();
    let mut schema: Value =
        serde_json::from_str(&project_file("corpora/0.142.5/schema.json")).unwrap();
    let definitions = &mut schema["definitions"]["v2"];
    for (definition, field) in [
        ("Turn", "startedAt"),
        ("TurnStartParams", "effort"),
        ("TurnStartParams", "clientUserMessageId"),
    ] {
        definitions[definition]["properties"].as_object_mut().unwrap().remove(field).unwrap();
    }
    definitions["ThreadStartParams"]["required"] = json!(["cwd"]);
    definitions["ThreadForkParams"]["required"] = json!(["threadId", "cwd"]);
    schema["definitions"]["ClientInfo"]["required"] = json!(["name", "version", "title"]);
    dir.write("next/schema.json", schema.to_string());
    let named = crate::recorded("plain-turn")
        .replace(r#""clientInfo":{"#, r#""clientInfo":{"title":"Mine","#);
    dir.write("mine.jsonl", named);
    let report =
        json(&dir.run(&["drift", "0.142.5", "next", "--json", "--used-by", "mine.jsonl"]).code(1));
    let mut names =
        Vec::from_iter(changes(&report, json!({})).iter().map(|one| one["name"].as_str().unwrap()));
    names.sort();
    assert_eq!(
        names,
        ["ThreadStartParams.cwd", "Turn.startedAt", "TurnStartParams.clientUserMessageId"]
    );
    assert_eq!(report["leftOut"], 3);
}

#[test]
fn recordings_that_show_no_client_are_refused() {
    let dir = TestFolder::new();
    dir.write("empty.jsonl", crate::recorded("plain-turn").lines().next().unwrap());
    dir.run(&["drift", "0.142.5", "0.177.3", "--used-by", "empty.jsonl"])
        .code(2)
        .stderr(contains("cannot show what it uses"));
}
