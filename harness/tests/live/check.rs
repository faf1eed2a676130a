//! Real codex and a replay give a driver the same verdicts.

use std::{collections::BTreeMap, process::Command};

use serde_json::Value;

use crate::{BINARY, CODEX};

/// The report's entry for each case.
fn cases(flags: &[&str], driver: &[&str]) -> BTreeMap<String, Value> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(BINARY);
    command.current_dir(&folder).args(["check", "--json", "report.json", "--repeat", "1"]);
    let output = command.args(flags).arg("--").args(driver).output().unwrap();
    let report: Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("report.json")).unwrap()).unwrap();
    assert!(report["stopped"].is_null(), "{}", String::from_utf8_lossy(&output.stdout));
    let cases = report["cases"].as_array().unwrap().iter();
    cases.map(|case| (case["name"].as_str().unwrap().into(), case.clone())).collect()
}

fn on_codex(flags: &[&str], driver: &[&str]) -> BTreeMap<String, Value> {
    cases(&[flags, &["--codex", CODEX.path.to_str().unwrap()]].concat(), driver)
}

/// Each case that is not skipped passes on the scenario's own path, and nine in ten do so on real codex.
fn assert_all_pass(mut cases: BTreeMap<String, Value>) {
    cases.retain(|_, case| case["verdict"] != "skipped");
    let others = cases.values().filter(|case| case["verdict"] != "pass" || case["detail"] != "");
    let others =
        others.map(|case| format!("{} {}: {}", case["verdict"], case["name"], case["detail"]));
    assert_eq!(Vec::from_iter(others), [""; 0]);
    let replayed = Vec::from_iter(cases.values().filter(|case| case["backend"] == "replay"));
    assert!(replayed.iter().all(|case| case["whyReplayed"].is_string()), "{replayed:?}");
    assert!(replayed.len() * 10 < cases.len(), "{replayed:?}");
}

/// `DRIVER` is another one's command line, with absolute paths. `just clients` sets it for each example.
#[test]
fn each_verdict_is_the_same_live_and_replayed() {
    let Ok(line) = std::env::var("DRIVER") else {
        return assert_all_pass(on_codex(&["--can", "all"], &[BINARY, "driver"]));
    };
    let words = shlex::split(&line).unwrap();
    let driver = Vec::from_iter(words.iter().map(String::as_str));
    let replayed = cases(&["--replay", "--codex-version", &CODEX.version.to_string()], &driver);
    for (name, live) in on_codex(&[], &driver) {
        let both = [&live, &replayed[&name]];
        let [one, other] = both.map(|case| &case["verdict"]);
        let is_judged = one != "inconclusive" && other != "inconclusive";
        assert!(!is_judged || one == other, "{:#}\n{:#}", both[0], both[1]);
    }
}

#[test]
fn the_reference_app_passes_on_real_codex() {
    let cases = on_codex(&["--app"], &["env", "CONFORM_SOCKET=1", BINARY, "driver", "--app"]);
    for name in [
        "concurrent-children",
        "reconnect-interrupted-approval",
        "same-millisecond",
        "compaction-mid-turn",
    ] {
        assert_eq!([&cases[name]["verdict"], &cases[name]["backend"]], ["pass", "codex"]);
    }
    assert_all_pass(cases);
}

/// The driver answers at once, and the other client only after a whole turn of its own.
#[test]
fn another_client_answers_first_however_slow_it_is() {
    let scenario = "
title: A slow client answers first
transport: ws
model:
  main: [[gate: joined, exec: touch marker], [gate: declined, say: It is over.]]
  theirs: [say: Meanwhile.]
steps:
  - turn: { say: Make the file., approvals: untrusted }
  - reach: joined
  - client: other
  - resume: main
  - release: joined
  - wait: item/commandExecution/requestApproval
  - turn: { say: Take your time., thread: theirs }
  - wait: { method: turn/completed, thread: theirs }
  - answer: decline
  - client: main
  - wait: { method: item/completed, frame: { params: { item: { status: declined } } } }
  - release: declined
  - wait: turn/completed
  - expect: { rule: APR-2, approvals: [{ state: resolved, decision: null }] }
check: { rule: APR-2, why: The first answer counts., reply: It is over. }
";
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("slow-other.yaml");
    std::fs::write(&file, scenario).unwrap();
    assert_all_pass(on_codex(
        &["--live", "--can", "all", file.to_str().unwrap()],
        &[BINARY, "driver"],
    ));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn real_codex_itself_refuses_a_faulty_client() {
    let frames = [
        r#"{"id":1,"method":"initialize","params":{"clientInfo":{"name":"a","version":"1"}}}"#,
        r#"{"id":2,"method":"thread/start","params":{"sandbox":"readOnly"}}"#,
    ];
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "mkfifo in; (printf '%s\\n' '{}'; cat in) | codex app-server | {{ grep -m1 '\"id\":2'; : > in; }}; rm in",
        frames.join("' '")
    );
    let mut command = Command::new(BINARY);
    command.current_dir(&folder).args(["check", "--codex"]).arg(&CODEX.path);
    let printed =
        String::from_utf8(command.args(["--", "sh", "-c", &script]).output().unwrap().stdout)
            .unwrap();
    assert!(
        printed.contains("breaks REQ-2") && printed.contains("unknown variant `readOnly`"),
        "{printed}"
    );
}
