//! One judge serves both contracts, so a client's fault is the same fault behind either kind of driver.

use serde_json::Value;

use crate::check::check;
use crate::{BINARY, TestFolder};

/// The verdict, the cause and the rule of a case, when `wrapper` stands between the reference
/// client and codex. They are for a one-turn driver, and then for an app's.
fn behind_both(case: &str, wrapper: &str) -> [String; 2] {
    let dir = TestFolder::new();
    dir.write("wrapper", format!("#!/bin/sh\n{wrapper}\n"));
    let script = format!(
        r#"chmod +x wrapper; export REAL="$CODEX_BIN" CODEX_BIN="$PWD/wrapper"; exec '{BINARY}' driver "$@""#
    );
    [(["--can", "all"].as_slice(), [].as_slice()), (&["--app"], &["--app"])].map(|(flags, kind)| {
        let args = [flags, &[case, "--timeout", "2", "--codex-version", "0.142.5"]].concat();
        check(&dir, &args, &[&["sh", "-c", &script, "sh"], kind].concat());
        let report: Value = serde_json::from_str(&dir.read("report.json")).unwrap();
        let result = report["cases"].as_array().unwrap().iter().find(|one| one["name"] == case);
        let word = |key: &str| result.unwrap()[key].as_str().unwrap_or_default();
        [word("verdict"), word("cause"), word("rule")].join(" ")
    })
}

fn editing(script: &str) -> String {
    format!(r#"sed -u '{script}' | "$REAL" "$@""#)
}

#[test]
fn a_wrong_prompt_fails() {
    let wrong = editing("s/Say hello/Say goodbye/");
    assert_eq!(behind_both("plain-turn", &wrong), ["fail request MSG-7"; 2]);
}

#[test]
fn a_wrong_follow_up_fails() {
    let wrong = editing("s/No, go right/Other words/");
    assert_eq!(behind_both("second-turn-start", &wrong), ["fail request MSG-7"; 2]);
}

#[test]
fn a_prompt_twice_in_one_input_fails() {
    let doubled = editing(r#"s/"input":\[\({[^}]*}\)\]/"input":[\1,\1]/"#);
    assert_eq!(behind_both("plain-turn", &doubled), ["fail request REQ-4"; 2]);
}

#[test]
fn a_prompt_among_the_clients_own_words_passes_on_a_passing_thread_too() {
    let passing = r#"/thread\/start/s/"params":{[^}]*}/"params":{"ephemeral":true}/"#;
    let wrapped = editing(&format!("s/Say hello/User: &/; {passing}"));
    for result in behind_both("plain-turn", &wrapped) {
        assert!(result.starts_with("pass"), "{result}");
    }
}

#[test]
fn a_command_line_that_codex_refuses_is_the_cause() {
    for result in behind_both("plain-turn", r#"exec "$REAL" "$@" --fast"#) {
        assert!(result.ends_with("request REQ-2"), "{result}");
    }
}
