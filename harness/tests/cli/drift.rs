use predicates::str::contains;
use serde_json::{Value, json};

use crate::{Desk, json, project_file};

fn changes(report: &Value, wanted: Value) -> Vec<&Value> {
    let fits = |change: &&Value| {
        wanted.as_object().unwrap().iter().all(|(key, value)| change[key] == *value)
    };
    report["changes"].as_array().unwrap().iter().filter(fits).collect()
}

#[test]
fn the_known_changes_between_the_vendored_versions_are_reported() {
    let report = json(&Desk::new().run(&["drift", "0.142.5", "0.177.3", "--json"]).code(1));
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
    let desk = Desk::new();
    desk.run(&["drift", "0.142.5", "0.142.5"])
        .success()
        .stdout("0.142.5 -> 0.142.5: 0 breaking, 0 compatible\n");

    let mut schema: Value =
        serde_json::from_str(&project_file("corpora/0.142.5/schema.json")).unwrap();
    schema["definitions"]["v2"]["Turn"]["properties"]["mood"] = json!({ "type": "string" });
    desk.write("next/codex_app_server_protocol.schemas.json", schema.to_string());
    desk.run(&["drift", "0.142.5", "next"])
        .success()
        .stdout(contains("added    field  Turn.mood (string)\n"));

    schema["definitions"]["v2"]["Turn"]["properties"]["id"] = json!({ "type": "integer" });
    desk.write("next/codex_app_server_protocol.schemas.json", schema.to_string());
    let line = "Turn.id (string -> integer): codex may send another type  [the reducer reads this]";
    desk.run(&["drift", "0.142.5", "next"]).code(1).stdout(contains(line));
}

#[test]
fn an_unknown_source_lists_the_vendored_versions() {
    Desk::new().run(&["drift", "0.1.0", "0.142.5"]).code(2).stderr(contains("0.142.5, 0.177.3"));
}

#[test]
fn surface_stamps_a_folder_with_its_commit() {
    let desk = Desk::new();
    desk.write("src/surface/generated.rs", "");
    desk.write(
        "upstream/codex_app_server_protocol.schemas.json",
        project_file("corpora/0.177.3/schema.json"),
    );
    desk.run(&["surface", "0.177.3", "--from", "upstream", "--commit", "abc123", "--pin"])
        .success();
    let read = |name| std::fs::read_to_string(desk.path(name)).unwrap();
    assert!(read("corpora/0.177.3/stamp.json").contains(r#""commit": "abc123""#));
    assert!(read("src/surface/generated.rs").contains(r#"name: "thread/revert""#));
}
