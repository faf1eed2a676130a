use predicates::{prelude::*, str::contains};

use crate::{TestFolder, project_file};

fn plain_turn() -> String {
    project_file("scenarios/turns/plain-turn.yaml")
}

fn run_text(scenario: &str) -> assert_cmd::assert::Assert {
    let dir = TestFolder::new();
    dir.write("plain-turn.yaml", scenario);
    dir.run(&["run", "plain-turn.yaml"])
}

#[test]
fn it_runs_outside_the_checkout_by_name_topic_and_version() {
    let dir = TestFolder::new();
    dir.run(&["run", "same-millisecond"])
        .success()
        .stdout(contains("pass  same-millisecond  derived").and(contains("2 passed, 0 failed")));
    let one_version = contains("pass  reload").and(contains("on codex 0.177.3;"));
    dir.run(&["run", "cursor", "--codex-version", "0.177.3"]).success().stdout(one_version);
}

#[test]
fn no_match_is_an_error() {
    let dir = TestFolder::new();
    dir.run(&["run", "plain"])
        .code(2)
        .stderr(contains("no scenario matches `plain`; try plain-turn"));
    dir.run(&["run", "."]).code(2).stderr(contains("no scenario matches `.`"));
    dir.run(&["run", "plain-turn", "--codex-version", "0.1.0"])
        .code(2)
        .stderr(contains("0.142.5, 0.177.3"));
    dir.run(&["run", "--live", "--codex", "./missing", "plain-turn"])
        .code(2)
        .stderr(contains("cannot run"));
}

#[test]
fn a_failed_expectation_shows_the_rule_the_difference_and_the_frames() {
    let shown = [
        "plain-turn.yaml:21",
        "breaks TURN-2: turn/completed ends the turn",
        "expected turns:\n    {\"phase\":\"failed\"}\n  actual:\n    {\"phase\":\"completed\"}",
        "<- turn/completed {\"threadId\":\"main\"",
        "repeat: codex-conform run --codex-version 0.142.5 plain-turn.yaml",
        "0 passed, 2 failed",
    ];
    let run =
        run_text(&plain_turn().replace("phase: completed, error: null", "phase: failed")).code(1);
    shown.into_iter().fold(run, |run, text| run.stdout(contains(text)));
}

#[test]
fn a_changed_script_makes_the_recording_stale_and_a_changed_layout_does_not() {
    run_text(&plain_turn().replace("say: Hello from", "say: Bye from"))
        .code(1)
        .stdout(contains("stale").and(contains("just record")));
    let saved = format!("\u{feff}# A comment.\r\n{}", plain_turn().replace('\n', "\r\n"));
    run_text(
        &saved.replace("{ say: Say hello., reply: later }", "{ reply: later, say: 'Say hello.' }"),
    )
    .success();
}

#[test]
fn a_step_that_the_recording_never_reached_fails() {
    let dir = TestFolder::new();
    let recording = crate::recorded("plain-turn");
    dir.write(
        "cut/0.142.5/plain-turn.jsonl",
        &recording[..recording.trim_end().rfind('\n').unwrap()],
    );
    dir.run(&["run", "plain-turn", "--corpus", "cut"])
        .code(1)
        .stdout(contains("this step was never reached"));
}

#[test]
fn a_mistake_is_shown_with_its_line_and_the_choices() {
    for (right, wrong, line, choices) in [
        ("- start: main", "- strat: main", 6, "start, turn, steer"),
        ("- say: Hello", "- sya: Hello", 4, "say, trickle"),
        ("reply: later", "reply: never", 8, "result, error, later"),
        ("reply: later", "replay: later", 8, "say, thread, approvals"),
        ("rule: TURN-1,", "rule: TURN-99,", 7, "TURN-1, TURN-2"),
        ("- start: main", "- answer: yes", 6, "decline"),
        ("- start: main", "- resume: mian", 6, "unknown thread mian; this scenario has: main"),
        ("- start: main", "- release: open", 6, "unknown gate open"),
        ("- start: main", "- disconnect", 6, "transport: ws"),
        ("- start: main", "- expect: { rule: TURN-1 }", 6, "describes nothing"),
    ] {
        let place = contains(format!("plain-turn.yaml:{line}:"));
        let lists_choices =
            predicate::function(|error: &str| error.replace('`', "").contains(choices));
        run_text(&plain_turn().replacen(right, wrong, 1)).code(2).stderr(place.and(lists_choices));
    }
    run_text("title: Empty\nsteps: [turn: Hello.]").code(2).stderr(contains("has no `expect`"));
}

#[test]
fn a_transform_that_changes_nothing_fails() {
    run_text(&format!("{}derive: [drop: error]\n", plain_turn()))
        .code(1)
        .stdout(contains("has no such frame: error"));
}
