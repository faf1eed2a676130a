use std::{collections::BTreeMap, io::Read, process::Command};

use assert_cmd::{assert::Assert, prelude::*};
use predicates::{prelude::*, str::contains};
use serde_json::Value;

use crate::{BINARY, SETSID, TestFolder};

/// Runs a turn, and leaves what the server said in the file `$heard`.
pub const TURN: &str = r#"
heard=$CODEX_HOME/heard thread=00000000-0000-7000-8000-000000000001
printf '%s\n' '{"id":1,"method":"initialize","params":{"clientInfo":{"name":"sh","version":"1"}}}' \
  '{"id":2,"method":"thread/start","params":{}}' \
  '{"id":3,"method":"turn/start","params":{"threadId":"'$thread'","input":[{"type":"text","text":"'"$CONFORM_PROMPT"'"}]}}' |
  codex app-server > "$heard"
"#;

/// Takes every delta for the reply, and every turn for a success.
pub const NAIVE: &str = r#"
text=$(sed -n 's/.*"delta":"\([^"]*\)".*/\1/p' "$heard" | tr -d '\n')
printf '{"status":"completed","text":"%s"}' "$text" > "$CONFORM_RESULT"
"#;

/// A driver that gives this answer to each request of the server.
pub fn answering(answer: &str) -> String {
    let reader = format!(
        r#"< "$CODEX_HOME/in" codex app-server | while read -r line; do
            printf '%s\n' "$line" >> "$heard"
            case $line in *'/requestApproval"'*) echo '{answer}' >&3;; *'"turn/completed"'*) break;; esac
        done 3> "$CODEX_HOME/in" &"#
    );
    let turn = TURN.replace("|\n  codex app-server > \"$heard\"", "> \"$CODEX_HOME/in\"");
    format!("heard=$CODEX_HOME/heard; mkfifo \"$CODEX_HOME/in\"\n{reader}{turn}wait{NAIVE}")
}

pub fn check(dir: &TestFolder, args: &[&str], driver: &[&str]) -> Assert {
    dir.run(&[&["check", "--json", "report.json"], args, &["--"], driver].concat())
}

pub fn naive(dir: &TestFolder, args: &[&str], before_result: &str) -> Assert {
    dir.write("driver.sh", format!("{TURN}{before_result}{NAIVE}"));
    check(dir, args, &["sh", "driver.sh"])
}

pub fn verdicts(dir: &TestFolder) -> BTreeMap<String, String> {
    let report: Value = serde_json::from_str(&dir.read("report.json")).unwrap();
    let word = |case: &Value, key| case[key].as_str().unwrap().to_owned();
    let cases = report["cases"].as_array().unwrap().iter();
    cases.map(|case| (word(case, "name"), word(case, "verdict"))).collect()
}

#[test]
fn the_reference_client_passes_every_case_on_both_versions() {
    for codex in ["0.142.5", "0.177.3"] {
        let dir = TestFolder::new();
        let args = ["--can", "all", "--repeat", "1", "--codex-version", codex];
        check(&dir, &args, &[BINARY, "driver"]).success().stdout(contains("needs").not());
        insta::assert_snapshot!(format!("unjudged-on-{codex}"), unjudged(&dir));
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_driver_that_only_claims_success_passes_nothing_and_its_stderr_is_shown() {
    let claim = r#"echo '{"status":"completed","text":"Hello from the model."}' > $CONFORM_RESULT"#;
    for (script, why) in [
        (claim, "never spoke to the codex"),
        ("echo no such module >&2; exit 3", "| no such module"),
    ] {
        let dir = TestFolder::new();
        check(&dir, &[], &["sh", "-c", script])
            .code(1)
            .stdout(contains("cannot do plain-turn").and(contains(why)));
        assert!(verdicts(&dir).values().all(|verdict| verdict != "pass"));
    }
    let dir = TestFolder::new();
    let empty = format!(r#"{TURN} echo '{{"status":"completed","text":""}}' > $CONFORM_RESULT"#);
    check(&dir, &["plain-turn"], &["sh", "-c", &empty]).code(1).stdout(contains("it is 0 times"));
    check(&dir, &["--junit", "junit.xml"], &["./missing"])
        .code(2)
        .stderr(contains("cannot run ./missing"));
    assert!(dir.read("junit.xml").contains(r#"errors="1""#));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_failure_has_its_rule_its_recording_and_a_command_that_repeats_it() {
    let dir = TestFolder::new();
    let run = naive(&dir, &["failed-turn", "no-deltas", "u2028", "interrupt"], "").code(1);
    let printed = String::from_utf8(run.get_output().stdout.clone()).unwrap();
    run.stdout(contains("breaks MSG-3").and(contains("it needs --can interrupt")));
    assert!(verdicts(&dir).values().eq(["fail", "skipped", "fail", "pass"]));
    let kept = dir.reduce("conform-failures/failed-turn.jsonl");
    assert_eq!(kept["sessions"][0]["turns"][0]["phase"], "failed");

    let repeat = printed.lines().find_map(|line| line.strip_prefix("repeat: ")).unwrap();
    dir.shell(repeat).assert().code(1).stdout(contains("--- failed-turn: fail"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_hang_and_a_crash_are_told_apart_and_no_process_is_left() {
    let dir = TestFolder::new();
    // Each process of the hang holds the FIFO open, so its EOF shows that all have ended.
    Command::new("mkfifo").arg(dir.path("alive")).assert().success();
    let path = dir.path("alive");
    let watcher = std::thread::spawn(|| std::fs::File::open(path)?.read(&mut [0]));
    let faults = format!(
        r#"
        if grep -q '"failed"' "$heard"; then 
            exec 3> alive
            {SETSID} sleep 600 &
            env -i {SETSID} "$CODEX_BIN" app-server --listen ws://127.0.0.1:0 &
            sleep 600
        fi
        grep -q '"delta"' "$heard" || kill -9 $$"#
    );
    naive(&dir, &["failed-turn", "no-deltas", "--timeout", "3"], &faults).code(1);
    assert!(verdicts(&dir).values().eq(["hang", "crash"]));
    assert_eq!(watcher.join().unwrap().unwrap(), 0);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn an_expected_failure_passes_the_run_and_a_stale_one_fails_it() {
    let dir = TestFolder::new();
    let with = |known: &str| {
        dir.write("known.txt", known);
        let args = ["--expected-failures", "known.txt", "--junit", "junit.xml"];
        naive(&dir, &[&["no-deltas", "plain-turn"], &args[..]].concat(), "")
    };
    with("\u{feff}# Ours.\r\n\r\nno-deltas: reads <deltas> & no more\r\n").success();
    assert!(dir.read("junit.xml").contains("reads &lt;deltas&gt; &amp; no more"));
    assert!(dir.read("junit.xml").contains(r#"failures="0""#));
    // Jenkins' schema has the count of skipped cases on a suite alone.
    let counting = dir.read("junit.xml");
    let counting = counting.lines().filter(|line| line.contains(" skipped="));
    assert!(counting.map(|line| line.split_whitespace().next()).eq([Some("<testsuite")]));

    with("no-deltas: known\nplain-turn: fixed since").code(1).stdout(contains("STALE"));
    assert!(dir.read("junit.xml").contains(r#"failures="1""#));
    with("\nno-deltas").code(2).stderr(contains("known.txt:2: give a reason"));
    with("no-delta: typo").code(2).stderr(contains("known.txt:1: there is no case `no-delta`"));
}

#[test]
fn shards_part_the_cases_and_filters_choose_among_them() {
    let dir = TestFolder::new();
    let list = |args: &[&str]| -> Vec<String> {
        let run = dir.run(&[&["check", "--list"], args].concat()).success();
        let lines = str::from_utf8(&run.get_output().stdout).unwrap().lines();
        lines.map(|line| line.split(' ').next().unwrap().into()).collect()
    };
    let mut parts = ["1/3", "2/3", "3/3"].map(|shard| list(&["--shard", shard])).concat();
    parts.sort();
    assert_eq!(parts, list(&[]));
    assert_eq!(list(&["--filter", "long-line", "--skip", "12m"]), ["long-line-70k"]);
    assert!(list(&["--filter", "WIRE-4"]).contains(&"stderr-flood".into()));
    dir.run(&["check", "--shard", "4/3"]).code(2).stderr(contains("from 1 to N"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_reducer_is_judged_by_what_it_prints() {
    let dir = TestFolder::new();
    check(&dir, &["--reducer", "approvals", "cursor"], &[BINARY, "reduce", "-"]).success();

    let cases = ["--reducer", "plain-turn", "reconnect-interrupted-approval"];
    let wrong = format!(r#"'{BINARY}' reduce - | sed 's/"interrupted"/"resolved"/'"#);
    check(&dir, &cases, &["sh", "-c", &wrong]).code(1).stdout(contains("APR-"));
    assert!(verdicts(&dir).values().eq(["pass", "fail"]));
    check(&dir, &cases, &["false"]).code(1);
    assert!(verdicts(&dir).values().eq(["crash", "crash"]));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn no_more_reducers_run_at_once_than_the_cores_can_serve() {
    let dir = TestFolder::new();
    let counting =
        format!("touch runs/$$; '{BINARY}' reduce -; ls runs | wc -l >> counts; rm runs/$$");
    std::fs::create_dir(dir.path("runs")).unwrap();
    check(&dir, &["--reducer", "approvals"], &["sh", "-c", &counting]).success();
    let most = dir.read("counts").lines().map(|count| count.trim().parse::<usize>().unwrap()).max();
    assert!(most.unwrap() <= 2 * std::thread::available_parallelism().unwrap().get(), "{most:?}");
}

/// Each fault is in a member that no expectation of the scenario describes.
#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_reducer_is_held_to_the_invariants() {
    for (fault, rule) in [
        (r#"s/"ownerThreadId": null/"ownerThreadId": "another"/"#, "breaks KID-2"),
        (r#"s/"version": [0-9]*/"version": 1/"#, "breaks CUR-"),
    ] {
        let wrong = format!("'{BINARY}' reduce - | sed '{fault}'");
        check(&TestFolder::new(), &["--reducer", "no-deltas"], &["sh", "-c", &wrong])
            .code(1)
            .stdout(contains(rule));
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_signal_ends_a_run_and_its_report_says_so() {
    for mode in [&["check", "--reducer"][..], &["check"], &["fuzz"]] {
        let dir = TestFolder::new();
        let hangs = ["--json", "report.json", "--", "sh", "-c", "kill -INT $PPID; sleep 600"];
        dir.run(&[mode, &hangs].concat()).code(130).stderr(contains("panicked").not());
        assert!(dir.read("report.json").contains("it was interrupted"));
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn no_kind_of_approval_answers_an_unknown_request() {
    for (result, verdict) in [
        (r#"{"permissions":{"network":{"enabled":true}},"scope":"turn"}"#, "fail"),
        (r#"{"permissions":{"fileSystem":{"write":["/"]}}}"#, "fail"),
        (r#"{"decision":"allow"}"#, "fail"),
        (r#"{"permissions":{"network":null},"scope":"turn"}"#, "pass"),
        (r#"{"decision":"decline"}"#, "pass"),
    ] {
        let dir = TestFolder::new();
        dir.write("driver.sh", answering(&format!(r#"{{"id":7,"result":{result}}}"#)));
        check(&dir, &["unknown-request"], &["sh", "driver.sh"]);
        assert_eq!(verdicts(&dir)["unknown-request"], verdict, "{result}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_driver_that_never_stops_talking_is_not_called_silent() {
    let chatter =
        r#"while :; do echo '{"method":"initialized"}'; sleep 0.2; done | codex app-server"#;
    let args = ["plain-turn", "--timeout", "1", "--codex-version", "0.142.5"];
    check(&TestFolder::new(), &args, &["sh", "-c", chatter])
        .code(1)
        .stdout(contains("still busy after 9s").and(contains("silence").not()));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_fault_between_two_expectations_shows_when_every_record_is_looked_at() {
    // No expectation of the scenario looks at a message of two words.
    let wrong = format!(
        r#"out=$('{BINARY}' reduce -); case $out in *'"Hello from "'*) echo '{{"sessions":[]}}';; *) echo "$out";; esac"#
    );
    check(&TestFolder::new(), &["--reducer", "plain-turn"], &["sh", "-c", &wrong]).success();
    check(
        &TestFolder::new(),
        &["--reducer", "--every-record", "plain-turn"],
        &["sh", "-c", &wrong],
    )
    .code(1)
    .stdout(contains("is gone"));
}

#[test]
fn the_reference_reducer_passes_as_another_program_too() {
    check(&TestFolder::new(), &["--reducer"], &[BINARY, "reduce", "-"]).success();
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn the_codex_of_a_case_needs_no_environment_and_refuses_a_stranger() {
    let dir = TestFolder::new();
    let probes = r#"
        env -i "$CODEX_BIN" --version > version
        "$CODEX_BIN" login 2> refusal; echo $? >> refusal
        sed 's/"secret":"/&x/' "$(dirname "$CODEX_BIN")/ticket" > forged
        codex-conform relay forged -- --version > stolen"#;
    dir.write("driver.sh", format!("{TURN}{probes}{NAIVE}"));
    dir.shell("codex-conform check --replay --codex-version 0.142.5 plain-turn -- sh driver.sh")
        .assert()
        .success();
    assert_eq!(dir.read("version"), "codex-cli 0.142.5\n");
    assert!(dir.read("refusal").ends_with("not for `login`\n2\n"), "{}", dir.read("refusal"));
    assert_eq!(dir.read("stolen"), "");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn every_command_that_judges_writes_every_report() {
    let failing =
        "title: Wrong\nfrom: plain-turn\ncheck: { rule: MSG-3, why: It differs., reply: Bye }";
    let closed = format!(r#"{TURN} grep -q future "$heard" && exit 1{NAIVE}"#);
    for (words, program) in [
        (&["run", "wrong.yaml"][..], &[][..]),
        (&["check", "wrong.yaml"], &["--", BINARY, "driver"]),
        (&["check", "--reducer", "wrong.yaml"], &["--", BINARY, "reduce", "-"]),
        (&["fuzz", "plain-turn", "--seed", "1"], &["--", "sh", "-c", &closed]),
    ] {
        let dir = TestFolder::new();
        dir.write("wrong.yaml", failing);
        let formats = ["--json", "report.json", "--junit", "junit.xml", "--html", "page.html"];
        dir.run(&[words, &formats, program].concat()).code(1);
        assert!(verdicts(&dir).values().any(|verdict| verdict == "fail" || verdict == "crash"));
        assert!(dir.read("junit.xml").contains("<failure"), "{words:?}");
        assert!(dir.read("page.html").contains(r#"class="timeline""#), "{words:?}");
    }
}

fn listed(args: &[&str]) -> String {
    let run = TestFolder::new().run(&[&["check", "--list"], args].concat()).success();
    String::from_utf8(run.get_output().stdout.clone()).unwrap()
}

#[test]
fn every_must_rule_has_a_client_case() {
    for rule in codex_conform::internal::RULES.iter().filter(|rule| rule.is_must) {
        let cites = |flags: &[&str]| {
            TestFolder::new()
                .command(&[&["check", "--list", "--filter", rule.id], flags].concat())
                .output()
                .unwrap()
                .stdout
        };
        let has_app_case = || {
            String::from_utf8(cites(&["--app"]))
                .unwrap()
                .lines()
                .any(|line| !line.contains("no app case"))
        };
        assert!(!cites(&[]).is_empty() || has_app_case(), "no case cites {}", rule.id);
    }
}

/// Users name these in their expected-failures files.
#[test]
fn the_cases_keep_their_names_and_need_only_the_basic_driver() {
    let names = "plain-turn approval no-deltas retry-then-success failed-turn unknown-error-code \
        unknown-notification unknown-field unknown-item unknown-message-phase unknown-turn-status \
        unknown-request string-request-id colliding-request-id resolved-elsewhere elicitation \
        child-completes-first child-fails child-speaks-last child-approval compaction-mid-turn \
        completed-before-response whole-turn-in-one-write split-utf8 u2028 long-line-70k \
        long-line-12m stderr-flood server-exit-mid-turn server-exit-mid-approval \
        exit-after-completion overloaded";
    let names: Vec<_> = names.split(' ').collect();
    let list = listed(&names);
    assert!(list.lines().count() == names.len() && !list.contains("(needs"), "{list}");
}

/// A line for each case that has not passed.
pub fn unjudged(dir: &TestFolder) -> String {
    let others = verdicts(dir).into_iter().filter(|(_, verdict)| verdict != "pass");
    others.map(|(name, verdict)| format!("{verdict} {name}\n")).collect()
}
