use predicates::{prelude::*, str::contains};

use crate::{TestFolder, recorded};

fn shown(args: &[&str]) -> String {
    let run = TestFolder::new().run(&[&["show"], args].concat()).success();
    String::from_utf8(run.get_output().stdout.clone()).unwrap()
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
