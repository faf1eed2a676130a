//! A report has one finding a cause, under a heading that says what went wrong first.

use predicates::{prelude::*, str::contains};
use serde_json::Value;

use crate::TestFolder;
use crate::app::{QUICK, altered};
use crate::check::{NAIVE, TURN, check};

const INITIALIZE: &str =
    r#"{"id":1,"method":"initialize","params":{"clientInfo":{"name":"sh","version":"1"}}}"#;

fn report(dir: &TestFolder) -> Value {
    serde_json::from_str(&dir.read("report.json")).unwrap()
}

fn findings(dir: &TestFolder) -> Vec<Value> {
    report(dir)["findings"].as_array().unwrap().clone()
}

/// The one finding of an app that does `deed` for its user's first prompt, and is busy ever after.
fn stalled(deed: &str) -> Value {
    let dir = TestFolder::new();
    dir.write(
        "driver.sh",
        format!(
            r#"echo '{{"conform":"hello","version":1,"can":[]}}'
            mkfifo "$CODEX_HOME/in"; codex app-server < "$CODEX_HOME/in" > /dev/null &
            exec 3> "$CODEX_HOME/in"; echo '{INITIALIZE}' >&3
            id=0; while read -r command; do
                id=$((id+1))
                case $command in *'"send"'*) {deed};; esac
                echo '{{"conform":"done","id":'$id',"view":{{"busy":true}}}}'
            done"#
        ),
    );
    let run = check(&dir, &["--app", "--timeout", "1", "plain-turn"], &["sh", "driver.sh"]).code(1);
    let [finding] = &findings(&dir)[..] else { panic!("{:#}", report(&dir)) };
    let heading = finding["heading"].as_str().unwrap();
    run.stdout(predicate::str::starts_with(format!("=== 1 of 1: {heading}\n")));
    assert!(report(&dir)["cases"][0]["detail"].as_str().unwrap().contains("never sent turn/start"));
    finding.clone()
}

fn assert_heading(finding: &Value, start: &str) {
    assert!(finding["heading"].as_str().unwrap().starts_with(start), "{finding:#}");
}

#[test]
fn a_refusal_is_the_heading_of_the_stall_that_follows() {
    let unknown = r#"{"id":2,"method":"thread/resume","params":{"threadId":"00000000-0000-7000-8000-00000000dead"}}"#;
    assert_heading(&stalled(&format!("echo '{unknown}' >&3")), "codex refused thread/resume: ");
}

#[test]
fn a_printed_error_is_the_heading_of_the_stall_that_follows() {
    let finding = stalled("echo 'Error: no such profile' >&2");
    assert_heading(&finding, "the client printed an error: Error: no such profile");
}

#[test]
fn a_closed_connection_is_the_heading_of_the_stall_that_follows() {
    assert_heading(&stalled("exec 3>&-"), "the client closed its connection to codex");
}

#[test]
fn a_stall_with_nothing_before_it_is_its_own_heading() {
    assert_heading(&stalled(":"), "the client never sent turn/start");
}

#[test]
fn a_failed_import_is_not_put_down_to_the_rule_about_history() {
    let dir = TestFolder::new();
    let row =
        r#"s/"messages":\[.*First reply.*}\]/"messages":[{"role":"error","text":"no import"}]/"#;
    check(&dir, &[&QUICK[..], &["reload"]].concat(), &altered(&dir, row)).code(1).stdout(
        contains("1 of 1: the client shows an error: no import")
            .and(contains("history shows each message once").not()),
    );
    assert_eq!(findings(&dir)[0]["rule"], "");
}

#[test]
fn an_error_on_reconnect_is_the_heading_and_its_secret_is_masked() {
    let dir = TestFolder::new();
    dir.write(
        "driver.sh",
        format!(
            r#"exec 4>&1; while read -r command; do case $command in
                *'"reconnect"'*) id=${{command##*'"id":'}}
                    echo '{{"conform":"done","error":"<b>bad '$DEPLOY_TOKEN'","id":'${{id%%[,\}}]*}}'}}' >&4;;
                *) printf '%s\n' "$command";;
            esac; done | '{}' driver --app"#,
            crate::BINARY
        ),
    );
    let outputs = ["--json", "report.json", "--markdown", "r.md", "--html", "r.html"];
    let args =
        [&["check", "turn-ended-while-away"], &QUICK[..], &outputs, &["--", "sh", "driver.sh"]];
    let mut command = dir.command(&args.concat());
    let output =
        command.env("CONFORM_SOCKET", "1").env("DEPLOY_TOKEN", "hunter2222").output().unwrap();
    assert_heading(
        &findings(&dir)[0],
        "the driver reported an error on `reconnect`: <b>bad [masked]",
    );
    let printed = String::from_utf8(output.stdout).unwrap();
    for text in [printed, dir.read("report.json"), dir.read("r.md"), dir.read("r.html")] {
        assert!(text.contains("masked") && !text.contains("hunter2222"), "{text}");
    }
    assert!(
        dir.read("r.md").contains(r"#### 1. the driver reported an error on \`reconnect\`\: \<b\>")
    );
    assert!(!dir.read("r.html").contains("<b>bad"));
}

/// It takes a failed turn for a success, and shows only what was streamed. It logs an error whatever happens.
fn with_two_bugs(dir: &TestFolder, flags: &[&str]) -> assert_cmd::assert::Assert {
    dir.write("driver.sh", format!("echo 'Error: no telemetry' >&2\n{TURN}{NAIVE}"));
    check(dir, flags, &["sh", "driver.sh"])
}

const CASES: [&str; 5] =
    ["failed-turn", "usage-limit", "retries-run-out", "no-deltas", "plain-turn"];

#[test]
fn each_cause_is_shown_once_under_an_id_that_outlasts_the_run() {
    let dir = TestFolder::new();
    let run = with_two_bugs(&dir, &CASES).code(1);
    let all = findings(&dir);
    assert_eq!(
        Vec::from_iter(all.iter().map(|one| one["cases"].as_array().unwrap().len())),
        [3, 1]
    );
    assert_heading(&all[0], "after turn/completed (failed), the status is completed");
    for case in report(&dir)["cases"].as_array().unwrap() {
        let finding =
            all.iter().find(|one| one["cases"].as_array().unwrap().contains(&case["name"]));
        assert_eq!(case["finding"], finding.map_or(Value::Null, |one| one["id"].clone()));
    }
    run.stdout(contains("\nrepeat: ").count(2).and(contains("it also fails: ")));

    with_two_bugs(&dir, &["retries-run-out"]).code(1);
    assert_eq!(findings(&dir)[0]["id"], all[0]["id"]);
}

#[test]
fn a_finding_is_shown_only_on_a_case_that_is_not_expected_to_fail() {
    let dir = TestFolder::new();
    dir.write("known.txt", "failed-turn: known\nusage-limit: known\nno-deltas: known\n");
    with_two_bugs(&dir, &[&CASES[..], &["--expected-failures", "known.txt"]].concat())
        .code(1)
        .stdout(
            contains("=== 1 of 1: ")
                .and(contains("--- retries-run-out: fail"))
                .and(contains("failed-turn (expected)"))
                .and(contains("--- no-deltas").not()),
        );
    assert_eq!(
        Vec::from_iter(findings(&dir).iter().map(|one| one["expected"] == true)),
        [false, true]
    );
}
