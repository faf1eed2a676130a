use predicates::{prelude::*, str::contains};
use serde_json::{Value, json};

use crate::{TestFolder, project_file, recorded};

fn shown(args: &[&str]) -> String {
    let run = TestFolder::new().run(&[&["show"], args].concat()).success();
    String::from_utf8(run.get_output().stdout.clone()).unwrap()
}

fn shown_of(session: String) -> String {
    let run = TestFolder::new().run_with(&["show", "-"], session).success();
    String::from_utf8(run.get_output().stdout.clone()).unwrap()
}

fn line(from: &str, frame: Value) -> String {
    format!("{}\n", json!({ "proc": 1, "conn": 1, "from": from, "frame": frame }))
}

fn outcomes(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| Some(line.split_once("outcome: ")?.1)).collect()
}

#[test]
fn deltas_are_folded_and_each_event_says_what_it_changed() {
    let text = shown(&["plain-turn"]);
    let deltas: Vec<_> = text.lines().filter(|line| line.contains("/delta")).collect();
    assert!(
        matches!(deltas[..], [line] if line.contains("×4  \"Hello from the model.\"")),
        "{text}"
    );
    assert!(text.contains("[turn running → completed]"), "{text}");

    let text = shown(&["reconnect-interrupted-approval"]);
    for event in ["exits on signal 9", "reconnects", "pending → interrupted", "resolved (accept)"]
    {
        assert!(text.contains(event), "{event} is not in {text}");
    }
}

#[test]
fn filters_keep_a_thread_or_a_method_with_its_responses() {
    let all = shown(&["concurrent-children"]);
    assert_eq!(all.matches("child of main").count(), 3);
    assert_eq!(all.matches("turn/completed").count(), 4);
    assert_eq!(
        shown(&["concurrent-children", "--thread", "main"]).matches("turn/completed").count(),
        1
    );

    let approvals = shown(&["command-accepted", "--method", "requestApproval"]);
    assert_eq!(
        approvals.lines().filter(|line| line.contains(" -> ") || line.contains(" <- ")).count(),
        2
    );
    TestFolder::new()
        .run(&["show", "plain-turn", "--thread", "x"])
        .code(2)
        .stderr(contains("has: main"));
}

#[test]
fn recorded_text_can_neither_drive_the_terminal_nor_forge_a_line() {
    let hostile = "\\u001b[2J\u{9b}\u{202e}\\r\\nforged";
    let session = recorded("plain-turn").replace("Hello", hostile).replace("warning", hostile);
    let is_raw = |out: &str| {
        out.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']) || out.contains("\nforged")
    };
    for command in ["show", "lint"] {
        TestFolder::new()
            .run_with(&[command, "-"], session.clone())
            .stdout(contains("forged").and(predicate::function(is_raw).not()));
    }
}

#[test]
fn a_page_replaces_only_a_page() {
    let dir = TestFolder::new();
    let show = |name| dir.run(&["show", "plain-turn", "--html", name]);
    for text in ["title: A scenario", "<!DOCTYPE html><html lang=\"en\"><head>codex-conform"] {
        dir.write("mine.html", text);
        show("mine.html").code(2).stderr(predicates::str::contains("is no page of codex-conform"));
        assert_eq!(dir.read("mine.html"), text);
    }
    show("page.html").success();
    show("page.html").success();
}

#[test]
fn every_way_of_reading_history_shows_a_failed_turn() {
    let turns = json!([
        { "id": "a", "items": [], "status": "completed" },
        { "id": "b", "items": [], "status": "failed", "error": { "message": "It broke." } },
    ]);
    for (method, result) in [
        ("thread/resume", json!({ "thread": { "id": "t", "turns": turns } })),
        (
            "thread/resume",
            json!({ "thread": { "id": "t" }, "initialTurnsPage": { "data": turns } }),
        ),
        ("thread/read", json!({ "thread": { "id": "t", "turns": turns } })),
        ("thread/turns/list", json!({ "data": turns })),
    ] {
        let request =
            line("client", json!({ "id": 9, "method": method, "params": { "threadId": "t" } }));
        let response = line("server", json!({ "id": 9, "result": result }));
        let text = shown_of(recorded("plain-turn") + &request + &response);
        assert!(text.contains("#9  turns: 2, failed: 1 \"It broke.\""), "{text}");
    }
}

#[test]
fn a_request_of_the_server_has_its_outcome() {
    let cases: &[(&str, &[&str])] = &[
        ("command-accepted", &["accepted"]),
        ("decision-with-amendment", &["accepted"]),
        ("command-error-reply", &["answered with an error"]),
        ("file-declined", &["declined"]),
        ("file-canceled", &["canceled"]),
        ("permissions-granted", &["accepted"]),
        ("permissions-declined", &["declined"]),
        ("elicitation-canceled", &["canceled"]),
        ("user-input-answered", &["answered"]),
        ("two-cards", &["declined", "accepted"]),
        ("first-answer-wins", &["declined"]),
        ("answer-with-wrong-id-type", &["declined"]),
        ("two-clients-one-approval", &["answered by another client"]),
        ("command-interrupted", &["never answered"]),
        ("foreign-child-approval", &["never answered"]),
        ("server-dies-while-away", &["died with its server"]),
        ("reconnect-interrupted-approval", &["died with its server", "accepted"]),
    ];
    for (name, expected) in cases {
        assert_eq!(outcomes(&shown(&[name])), *expected, "{name}");
    }

    // At an interrupt, this version resolves a question before it ends the turn.
    let stopped = shown_of(project_file("corpora/0.177.3/user-input-interrupted.jsonl"));
    assert_eq!(outcomes(&stopped), ["never answered"]);
}

#[test]
fn an_outcome_claims_no_more_than_the_log_shows() {
    let without = |name: &str, text: &str| {
        let session = recorded(name);
        let lines = session.split_inclusive('\n').filter(|line| !line.contains(text));
        shown_of(lines.collect())
    };
    assert_eq!(outcomes(&without("command-accepted", r#""from":"client""#)), ["answered"]);
    assert_eq!(
        outcomes(&without("server-dies-while-away", r#""event":"exit""#)),
        ["never answered"]
    );
}

#[test]
fn colour_codes_are_left_out_and_hide_no_text() {
    let delta = |delta: &str| {
        let params = json!({ "threadId": "t", "turnId": "u", "itemId": "a", "delta": delta });
        line("server", json!({ "method": "item/commandExecution/outputDelta", "params": params }))
    };
    let pieces = ["\x1b[38;5", ";2mok\x1b[0m ", "\x1b]8;;file:///a\x07a\x1b]8;;\x07 ", "\x1b]b"];
    let text = shown_of(recorded("plain-turn") + &pieces.map(delta).concat());
    assert!(text.contains(r#"×4  "ok a \u001b]b""#), "{text}");

    let text = shown(&["command-declined"]);
    assert!(text.contains(" ERROR codex_core") && !text.contains("u001b"), "{text}");
}
