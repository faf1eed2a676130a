//! A user's long session, as a case.

use predicates::str::contains;

use crate::check::check;
use crate::{BINARY, TestFolder};

const TURNS: usize = 130;

/// `plain-turn` again and again, with other words each time. The turn `failed` fails.
fn write_case(dir: &TestFolder, failed: Option<usize>) {
    let recorded = crate::recorded("plain-turn");
    let lines = Vec::from_iter(recorded.lines().filter(|line| !line.contains(r#""event":"mark""#)));
    let (start, turn) =
        lines.split_at(lines.iter().position(|line| line.contains("turn/start")).unwrap());
    let mut session = start.join("\n");
    for number in 0..TURNS {
        let status = if failed == Some(number) { "failed" } else { "completed" };
        let own = turn
            .join("\n")
            .replace("8000-000000000002", &format!("8001-{number:012}"))
            .replace("8000-000000000003", &format!("8002-{number:012}"))
            .replace("msg_main_1_1", &format!("msg_{number}"))
            .replace("main-3", &format!("main-{number}"))
            .replace(r#""status":"completed""#, &format!(r#""status":"{status}""#))
            .replace("Say hello.", &format!("Question {number}, please."));
        session += &format!("\n{own}");
    }
    dir.write("long.jsonl", session);
    dir.write("long.yaml", "title: Long\nrecording: long.jsonl\napp: { why: It is wrong. }");
}

fn check_with(dir: &TestFolder, script: &str) -> assert_cmd::assert::Assert {
    let sed = format!(r#"s/"version":1/&,"lagMs":0/; {script}"#);
    dir.write("driver.sh", format!("tee -a commands | '{BINARY}' driver --app | sed -u '{sed}'"));
    check(dir, &["--app", "--timeout", "2", "long.yaml"], &["sh", "driver.sh"])
}

#[test]
fn ordinary_turns_in_the_middle_get_no_look() {
    let dir = TestFolder::new();
    write_case(&dir, None);
    check_with(&dir, "").success();
    let commands = dir.read("commands");
    let turns = Vec::from_iter(commands.split(r#""do":"send""#).skip(1));
    let unseen = turns.iter().filter(|turn| !turn.contains(r#""do":"look""#));
    assert!(unseen.count() > 40);
    dir.run(&["run", "long.yaml"]).success();
}

#[test]
fn a_wrong_text_is_found_at_its_own_turn() {
    let dir = TestFolder::new();
    write_case(&dir, None);
    let run = check_with(&dir, "s/Question 100, please./Lost./");
    run.code(1).stdout(contains(r#""Question 100, please." must stand once"#));
    let report: serde_json::Value = serde_json::from_str(&dir.read("report.json")).unwrap();
    assert_eq!(report["cases"][0]["scene"]["steps"].as_array().unwrap().len(), 101);
}

#[test]
fn a_turn_of_a_new_kind_gets_a_look() {
    let dir = TestFolder::new();
    write_case(&dir, Some(100));
    check_with(&dir, r#"s/"outcome":"failed"/"outcome":"completed"/"#)
        .code(1)
        .stdout(contains("the outcome is completed"));
}
