use predicates::{prelude::*, str::contains};
use serde_json::json;

use crate::{TestFolder, json, recorded};

#[test]
fn it_prints_the_projection_of_a_file_or_of_stdin() {
    let dir = TestFolder::new();
    dir.write("session.jsonl", recorded("concurrent-children"));
    let projection = dir.reduce("session.jsonl");
    let session = &projection["sessions"][0];
    assert_eq!(session["threads"].as_array().unwrap().len(), 4);
    assert_eq!(session["threads"][1]["parent"], session["thread"]);
    assert_eq!(projection["degraded"], json!([]));

    let saved_on_windows =
        format!("\u{feff}{}", recorded("concurrent-children").replace('\n', "\r\n\r\n"));
    assert_eq!(
        json(&dir.run_with(&["reduce", "-"], saved_on_windows).success().stderr("")),
        projection
    );
}

#[test]
fn it_folds_one_clients_view() {
    let dir = TestFolder::new();
    dir.write("two.jsonl", recorded("two-clients-one-approval"));
    let decision = |client| {
        json(&dir.run(&["reduce", "two.jsonl", "--client", client]))["sessions"][0]["approvals"][0]
            ["decision"]
            .take()
    };
    assert_eq!([decision("main"), decision("other")], [json!(null), json!("accept")]);
    dir.run(&["reduce", "two.jsonl", "--client", "third"])
        .code(2)
        .stderr(contains("the recording has: main, other"));
}

#[test]
fn a_cut_last_line_is_a_warning_and_any_other_damage_an_error() {
    let (dir, whole) = (TestFolder::new(), recorded("plain-turn"));
    let cut = &whole[..whole.rfind("turn/completed").unwrap()];
    let run = dir
        .run_with(&["reduce", "-"], cut)
        .success()
        .stderr(contains("the last line is cut short"));
    assert_eq!(json(&run)["sessions"][0]["turns"][0]["phase"], "running");

    dir.write("bad.jsonl", whole.replacen("\n", "\nrubbish\n", 1));
    dir.run(&["reduce", "bad.jsonl"])
        .code(2)
        .stdout("")
        .stderr(contains("bad.jsonl: line 2: not a record"));
    dir.run(&["reduce", "missing.jsonl"]).code(2).stderr(contains("cannot open missing.jsonl"));
    dir.run_with(&["reduce", "-"], "{\"dir\":\"in\"}\n")
        .code(2)
        .stderr(contains("codex-conform import"));
}

#[test]
fn recorded_text_cannot_drive_the_terminal() {
    let hostile = recorded("plain-turn").replace("Hello from", "\\u001b[2J\u{9b}\u{202e}");
    let raw = predicate::function(|out: &str| out.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
    let run = TestFolder::new().run_with(&["reduce", "-"], hostile).success().stdout(raw.not());
    assert_eq!(
        json(&run)["sessions"][0]["messages"][1]["text"],
        "\u{1b}[2J\u{9b}\u{202e} the model."
    );
}
