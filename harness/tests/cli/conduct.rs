//! `check` passes nothing that is empty, fails nothing unfairly, and names the cause.

use predicates::{prelude::*, str::contains};
use serde_json::Value;

use crate::check::{NAIVE, TURN, answering, check, naive, verdicts};
use crate::{BINARY, TestFolder};

const PINNED: [&str; 2] = ["--codex-version", "0.142.5"];

/// The report's entry for one case, run on a driver of shell.
fn case(name: &str, script: &str) -> Value {
    let dir = TestFolder::new();
    dir.write("driver.sh", script);
    check(&dir, &[&[name, "--timeout", "2"], &PINNED[..]].concat(), &["sh", "driver.sh"]);
    let report: Value = serde_json::from_str(&dir.read("report.json")).unwrap();
    report["cases"].as_array().unwrap().iter().find(|case| case["name"] == name).unwrap().clone()
}

fn gist(case: &Value) -> [&str; 3] {
    ["verdict", "cause", "rule"].map(|key| case[key].as_str().unwrap_or_default())
}

/// The plain driver, which also sends these frames after its turn. `$thread` in them is its thread.
fn also(frames: &[&str]) -> String {
    let frames: String = frames
        .iter()
        .map(|frame| format!(" '{}'", frame.replace("$thread", "'$thread'")))
        .collect();
    TURN.replace(" |\n", &format!("{frames} |\n")) + NAIVE
}

/// The plain driver, which does this in place of its report once it has heard `sign`.
fn upon(sign: &str, deed: &str) -> String {
    format!("{TURN} if grep -q '{sign}' \"$heard\"; then {deed}; exit; fi {NAIVE}")
}

fn reports(status: &str, text: &str) -> String {
    format!(r#"printf '%s' '{{"status":"{status}","text":"{text}"}}' > "$CONFORM_RESULT""#)
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_mistake_in_what_the_client_sends_fails_under_its_own_rule_with_the_frame_and_the_path() {
    let again = r#"{"id":9,"method":"turn/start","params":{"threadId":"$thread","input":[{"type":"text","text":"Say hello."}]}}"#;
    for (frame, rule, path) in [
        (
            r#"{"id":9,"method":"initialize","params":{"clientInfo":{"name":"a","version":"1"}}}"#,
            "REQ-1",
            "/method",
        ),
        (r#"{"id":9,"method":"model/list","params":{"limit":"ten"}}"#, "REQ-2", "/params/limit"),
        (
            r#"{"id":9,"method":"thread/start","params":{"dynamicTools":[]}}"#,
            "REQ-2",
            "/params/dynamicTools",
        ),
        (
            r#"{"id":9,"method":"turn/interrupt","params":{"threadId":"$thread","turnId":"mine"}}"#,
            "REQ-3",
            "/params/turnId",
        ),
        (
            r#"{"id":9,"method":"thread/list","params":{"cursor":"mine"}}"#,
            "REQ-3",
            "/params/cursor",
        ),
        (again, "REQ-4", "/params/input"),
    ] {
        let case = case("plain-turn", &also(&[frame]));
        assert_eq!(gist(&case), ["fail", "request", rule], "{case:#}");
        assert!(
            case["detail"].as_str().unwrap().contains(&format!(r#"at {path} in {{"id":9,"#)),
            "{case:#}"
        );
    }
    let flagged =
        case("plain-turn", &(TURN.replace("codex app-server", "codex app-server --fast") + NAIVE));
    assert_eq!(gist(&flagged), ["fail", "request", "REQ-2"]);
    assert!(flagged["detail"].as_str().unwrap().contains("'--fast'"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_client_that_probes_or_loses_a_race_is_not_at_fault() {
    let probes = [
        r#"{"id":11,"method":"future/request","params":{}}"#,
        r#"{"id":12,"method":"collaborationMode/list","params":{}}"#,
        r#"{"id":13,"method":"thread/start","params":{"sandbox":"future"}}"#,
        r#"{"id":14,"method":"thread/start","params":{}}"#,
        r#"{"id":15,"method":"thread/resume","params":{"threadId":"01a00000-1111-7222-8333-444444444444"}}"#,
        r#"{"id":16,"method":"turn/interrupt","params":{"threadId":"$thread","turnId":"00000000-0000-7000-8000-000000000002"}}"#,
        r#"{"id":17,"method":"thread/archive","params":{"threadId":"$thread"}}"#,
    ];
    assert_eq!(case("plain-turn", &also(&probes))["verdict"], "pass");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn an_approval_needs_one_accepting_answer_of_the_right_shape() {
    let accept = r#"{"id":0,"result":{"decision":"accept"}}"#;
    for (name, answer, verdict) in [
        ("approval", r#"{"id":0,"method":null,"result":{"decision":"accept"}}"#, "pass"),
        ("approval", r#"{"id":0,"result":{"decision":"approved"}}"#, "fail"),
        ("approval", &format!("{accept}' >&3; echo '{accept}"), "fail"),
        ("child-approval", r#"{"id":0,"result":{"decision":"decline"}}"#, "fail"),
    ] {
        // The corpus numbers a child's thread before its parent's.
        let root =
            r#"00000000000$(test "$CONFORM_PROMPT" = 'Start a helper.' && echo 3 || echo 1)"#;
        let case = case(name, &answering(answer).replace("000000000001", root));
        assert_eq!(
            gist(&case)[..2],
            [verdict, if verdict == "pass" { "" } else { "answer" }],
            "{case:#}"
        );
    }
    let unanswered =
        case("approval", &upon("requestApproval", &reports("completed", "It is made.")));
    assert_eq!(unanswered["verdict"], "fail");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_result_that_the_client_cannot_have_seen_passes_nothing() {
    let all =
        reports("completed", "Hello from the model. It is made. All at once. Here is the answer.");
    let empty_turn =
        r#"echo '{"id":1,"method":"turn/start","params":{}}' | codex app-server > /dev/null;"#;
    let no_prompt = TURN.replace(r#"{"type":"text","text":"'"$CONFORM_PROMPT"'"}"#, "");
    for script in
        [format!("{empty_turn}{all}"), format!("{TURN}{all}"), format!("{no_prompt}{NAIVE}")]
    {
        assert_eq!(case("plain-turn", &script)["verdict"], "fail", "{script}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn attempts_may_stand_apart_and_may_not_be_joined() {
    for (text, verdict) in [
        ("Here is Here is the answer.", "fail"),
        ("Here is the answer.answer.", "fail"),
        (r"Here is \nHere is the answer.", "pass"),
        ("[retried] Here is the answer.", "pass"),
    ] {
        assert_eq!(
            case("retry-then-success", &upon("willRetry", &reports("completed", text)))["verdict"],
            verdict,
            "{text}"
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_client_that_raises_an_error_only_for_the_new_code_has_stumbled() {
    let message = r#"$(sed -n 's/.*"error":{"message":"\([^"]*\)".*/\1/p' "$heard" | head -n 1)"#;
    let raises =
        format!(r#"printf '{{"status":"error","text":"%s"}}' "{message}" > "$CONFORM_RESULT""#);
    let dies =
        format!("if grep -q moon \"$heard\"; then {}; exit; fi", reports("error", "reader closed"));
    for (usual, new, verdict) in [
        (&raises, "true", "pass"),
        (&raises, &dies, "fail"),
        (&reports("failed", ""), &dies, "fail"),
    ] {
        let case = case("future-error-code", &upon("willRetry", &format!("{new}; {usual}")));
        assert_eq!([&case["verdict"], &case["rule"]], [verdict, "UNK-3"], "{case:#}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_client_that_waits_for_its_user_is_not_hung() {
    let waits = |sign| upon(sign, "sleep 600");
    assert_eq!(case("user-input-answered", &waits("requestUserInput"))["verdict"], "inconclusive");
    let hung = case("approval", &waits("requestApproval"));
    assert_eq!(gist(&hung), ["hang", "silence", "APR-7"]);
    assert!(
        hung["detail"]
            .as_str()
            .unwrap()
            .contains("was sent is item/commandExecution/requestApproval")
    );
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_failure_names_its_cause_and_not_whatever_rule_the_case_has() {
    let slow = case("plain-turn", "sleep 600");
    assert_eq!(gist(&slow), ["hang", "start", ""]);
    assert!(slow["detail"].as_str().unwrap().contains("had not started codex after 6s"));
    assert_eq!(
        gist(&case("failed-turn", &upon("willRetry", "exit 13"))),
        ["hang", "silence", "TURN-2"]
    );
    let crash = case("failed-turn", &upon("willRetry", "echo on stdout; exit 1"));
    assert_eq!((gist(&crash), &crash["stdout"]), (["crash", "error", ""], &"on stdout".into()));

    let dir = TestFolder::new();
    dir.write(
        "driver.sh",
        upon("willRetry", &reports("error", "cannot parse line 12"))
            .replace("willRetry", "willRetry\\|hologram\\|summaryIndex"),
    );
    let cases = ["retry-then-success", "unknown-item", "reasoning-parts"];
    check(&dir, &cases, &["sh", "driver.sh"]).stdout(
        contains("=== 1 of 1: the client raised an error: cannot parse line 12")
            .and(contains("; 3 cases"))
            .and(contains("TURN-3").not())
            .and(contains("MSG-3").not()),
    );
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_prompt_in_the_clients_own_words_gets_the_turn_on_a_passing_thread_too() {
    let wrapped = TURN
        .replace(r#""thread/start","params":{}"#, r#""thread/start","params":{"ephemeral":true}"#)
        .replace(r#""text":"'"#, r#""text":"User: '"#);
    assert_eq!(case("plain-turn", &(wrapped + NAIVE))["verdict"], "pass");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_first_run_writes_its_own_list_of_failures() {
    let (dir, cases) = (TestFolder::new(), ["no-deltas", "failed-turn", "u2028"]);
    naive(&dir, &[&cases[..], &["--write-expected-failures", "known.txt"]].concat(), "").success();
    assert_eq!(dir.read("known.txt").lines().filter(|line| !line.starts_with('#')).count(), 2);
    naive(&dir, &[&cases[..], &["--expected-failures", "known.txt"]].concat(), "").success();

    // Written again, it keeps what the user has said of cases that still fail, or did not run.
    dir.write("known.txt", "failed-turn: our issue 7\nno-deltas: our issue 8\nu2028: mended\n");
    naive(&dir, &["no-deltas", "u2028", "--write-expected-failures", "known.txt"], "").success();
    assert!(
        dir.read("known.txt").ends_with(
            "failed-turn: our issue 7\nno-deltas [fail outcome MSG-3 text]: our issue 8\n"
        )
    );
    check(&dir, &["no-deltas", "--expected-failures", "known.txt"], &[BINARY, "driver"])
        .code(1)
        .stdout(contains("STALE"));
}

#[test]
fn cases_are_chosen_by_origin_and_a_run_of_none_is_no_success() {
    let dir = TestFolder::new();
    for (only, chosen) in [("seen", "no-deltas"), ("hypothetical", "unknown-item")] {
        check(&dir, &["no-deltas", "unknown-item", "--only", only], &[BINARY, "driver"]).success();
        assert!(verdicts(&dir).keys().eq([chosen]));
    }
    check(&dir, &["interrupt"], &[BINARY, "driver"])
        .code(1)
        .stdout(contains("nothing was checked"));
}

#[test]
fn a_users_case_may_cite_a_rule_of_its_own() {
    let dir = TestFolder::new();
    let with = |rule: &str| {
        dir.write(
            "mine.yaml",
            format!(
                "title: Mine\nfrom: plain-turn\ncheck: {{ rule: {rule}, why: Ours., reply: Bye }}"
            ),
        );
        check(&dir, &["mine.yaml", "--filter", rule], &[BINARY, "driver"])
    };
    with("ACME-12").code(1).stdout(contains("breaks ACME-12"));
    with("TURN-99").code(2).stderr(contains("TURN-1"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn doubled_text_is_put_down_to_the_rule_for_text() {
    let twice = reports("completed", "Hello from the model.Hello from the model.");
    assert_eq!(gist(&case("plain-turn", &format!("{TURN}{twice}"))), ["fail", "outcome", "MSG-3"]);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_prompt_twice_in_one_input_is_sent_twice() {
    let part = r#"{"type":"text","text":"'"$CONFORM_PROMPT"'"}"#;
    let script = TURN.replace(part, &format!("{part},{part}")) + NAIVE;
    assert_eq!(gist(&case("plain-turn", &script)), ["fail", "request", "REQ-4"]);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_client_that_needs_the_server_after_its_turn_is_not_blamed_for_an_exit_there() {
    let raise = reports("error", "the server has gone");
    let reader = |last: &str| {
        let script = answering("").replace(r#"*'"turn/completed"'*) break;;"#, last);
        script.replace(
            "wait\n",
            &format!(r#"wait; grep -q '"id":9' "$heard" || {{ {raise}; exit; }};"#),
        )
    };
    let reads_on = r#"*'"turn/completed"'*) echo '{"id":9,"method":"model/list","params":{}}' >&3;; *'"id":9'*) break;;"#;
    let script = format!("trap '' PIPE\n{}", reader(reads_on));
    let reading = case("exit-after-completion", &script);
    assert_eq!(reading["verdict"], "inconclusive");
    assert!(reading["detail"].as_str().unwrap().contains("model/list"), "{reading:#}");

    // It gets through the run's first case only.
    let hasty = format!(r#"{TURN} [ -e "$0.ran" ] && {{ {raise}; exit; }}; : > "$0.ran"; {NAIVE}"#);
    assert_eq!(gist(&case("exit-after-completion", &hasty)), ["fail", "error", "WIRE-3"]);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_huge_frame_earns_more_time() {
    let slow = format!(r#"{TURN} [ "$(wc -c < "$heard")" -lt 9000000 ] || sleep 60; {NAIVE}"#);
    let case = case("long-line-12m", &slow);
    // That is three timeouts, and half a second for each MiB.
    assert!(case["detail"].as_str().unwrap().contains("after 17s of silence"), "{case:#}");
}

#[test]
fn a_users_recording_is_found_beside_its_scenario() {
    let dir = TestFolder::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../scenarios/turns/plain-turn.yaml");
    dir.write("cases/mine.yaml", std::fs::read(source).unwrap());
    dir.write("cases/corpora/0.142.5/mine.jsonl", crate::recorded("plain-turn"));
    check(&dir, &["cases/mine.yaml"], &[BINARY, "driver"]).success();
}
