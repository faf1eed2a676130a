use assert_cmd::prelude::*;
use predicates::{prelude::*, str::contains};

use crate::{
    BINARY, TestFolder,
    app::{QUICK, REFERENCE, altered},
    check::{NAIVE, TURN, check},
};

/// `TURN` puts the prompt into JSON as it is.
const ESCAPE_LINE_ENDS: &str = r#"
CONFORM_PROMPT=$(printf %s "$CONFORM_PROMPT" | awk '{ printf "%s%s", gap, $0; gap = "\\n" }')"#;

#[test]
fn it_finds_nothing_in_the_reference_client() {
    TestFolder::new()
        .run(&["fuzz", "--seed", "1", "--runs", "24", "--", BINARY, "driver"])
        .success()
        .stdout(contains("no new fault in 24 runs of seed 1; cases left out: 0"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_fault_shrinks_to_one_mutation_in_a_file_that_check_runs() {
    let dir = TestFolder::new();
    let closed_enum = r#"grep '"method":"item/' "$heard" | grep -v '/delta' |
        grep -qvE '"type":"(user|agent)Message"' && exit 1"#;
    dir.write("driver.sh", format!("{ESCAPE_LINE_ENDS}{TURN}{closed_enum}{NAIVE}"));
    let found = |out: &str| {
        dir.run(&["fuzz", "plain-turn", "--seed", "1", "--out", out, "--", "sh", "driver.sh"])
            .code(1)
            .stdout(contains("mutations left: 1;"));
        let files = dir.path(out).read_dir().unwrap().map(|file| file.unwrap().path());
        std::fs::read(files.max().unwrap()).unwrap()
    };
    assert_eq!(found("first"), found("second"));

    dir.run(&["check", "first", "--", "sh", "driver.sh"]).code(1).stdout(contains("1 crash"));
    dir.run(&["check", "first", "--", BINARY, "driver"]).success().stdout(contains("1 pass"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn one_turn_has_markup_in_its_prompt_and_its_reply() {
    let sends_first_line =
        r#"CONFORM_PROMPT=$(printf %s "$CONFORM_PROMPT" | head -n 1) "$1" driver"#;
    let escapes_the_reply = r#"CONFORM_RESULT=$CONFORM_RESULT.raw "$1" driver
        sed 's/</\&lt;/g' "$CONFORM_RESULT.raw" > "$CONFORM_RESULT""#;
    for (driver, text) in [(sends_first_line, "prompt"), (escapes_the_reply, "reply")] {
        let dir = TestFolder::new();
        dir.write("driver.sh", driver);
        dir.run(&["fuzz", "plain-turn", "--seed", "1", "--", "sh", "driver.sh", BINARY])
            .code(1)
            .stdout(contains("mutations left: 1;"))
            .stdout(contains(format!("the {text} has several lines and code")));
    }
}

#[test]
fn a_huge_number_of_runs_is_only_a_limit() {
    for (flags, driver) in [(&[][..], &REFERENCE[..2]), (&["--app"], &REFERENCE[..])] {
        let huge = ["fuzz", "--runs", "18446744073709551615", "--time", "5"];
        let run = TestFolder::new().run(&[&huge, flags, &["--"], driver].concat());
        // On a busy machine, the time may be up before the first verdict.
        let code = run.get_output().status.code();
        let run = run.stderr(contains("memory").not());
        match code {
            Some(0) => run.stdout(contains("pass")),
            _ => run.stdout(
                contains("the time ran out")
                    .or(contains("no mutant of it was judged in the time"))
                    .or(contains("no session came to a verdict")),
            ),
        };
    }
}

#[test]
fn generated_sessions_find_nothing_in_the_reference_app() {
    for (codex, socket) in [("0.142.5", Some(("CONFORM_SOCKET", "1"))), ("0.177.3", None)] {
        let flags =
            ["fuzz", "--app", "--seed", "1", "--runs", "30", "--codex-version", codex, "--"];
        let dir = TestFolder::new();
        let run = dir.command(&[&flags[..], &REFERENCE].concat()).envs(socket).assert();
        run.success().stdout(contains("findings: 0;")).stderr(contains("[30/30]"));
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn two_bugs_are_two_short_scenarios_that_only_the_buggy_app_fails() {
    let dir = TestFolder::new();
    let driver =
        altered(&dir, r#"s/"cards":1/"cards":0/; s/"busy":false,"text"/"busy":true,"text"/"#);
    let flags = ["--seed", "1", "--runs", "60", "--out", "found", "--"];
    dir.run(&[&["fuzz"], &QUICK[..], &flags, &driver].concat())
        .code(1)
        .stdout(contains("findings: 2;").and(contains("cause: 0;").not()));

    let plans = dir.path("found").read_dir().unwrap().map(|file| file.unwrap().path());
    let plans = plans.filter(|path| path.extension().is_some_and(|end| end == "yaml"));
    let plans = Vec::from_iter(plans.map(|path| std::fs::read_to_string(path).unwrap()));
    assert_eq!(plans.len(), 2);
    for word in ["    - ask", "    - spawn"] {
        let plan = plans.iter().find(|plan| plan.contains(word)).unwrap();
        assert!(plan.matches("\n    - ").count() <= 4, "{plan}");
    }
    let flags = [&QUICK[..], &["found"]].concat();
    check(&dir, &flags, &driver).code(1).stdout(contains("2 fail"));
    check(&dir, &flags, &REFERENCE).success().stdout(contains("2 pass"));
}

fn plan(steps: &str) -> String {
    format!("title: x\nplan: {{ codex: 0.142.5, steps: [{steps}] }}")
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_saved_plan_is_shrunk_further() {
    let dir = TestFolder::new();
    let driver = altered(&dir, r#"s/"cards":1/"cards":0/"#);
    dir.write("long.yaml", plan("send, say, end, send, run, ask, accept, end"));
    dir.run(&[&["fuzz"], &QUICK[..], &["long.yaml", "--"], &driver].concat())
        .code(1)
        .stdout(contains("the plan: send, ask\n").and(contains("findings: 1;")));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_signal_keeps_the_failure_that_is_being_shrunk() {
    let dir = TestFolder::new();
    altered(&dir, r#"s/"cards":1/"cards":0/; s/,"reset"//"#);
    dir.write("long.yaml", plan("send, say, ask"));
    // The first session is a plain turn, and the second is the plan.
    let third_signals =
        "echo >> runs; [ $(wc -l < runs) -lt 3 ] || { kill -INT $PPID; sleep 600; }; sh driver.sh";
    let flags = ["long.yaml", "--seed", "1", "-j", "1", "--", "sh", "-c", third_signals];
    dir.run(&[&["fuzz"], &QUICK[..], &flags].concat())
        .code(130)
        .stdout(contains("to shrink it further"));
    assert!(dir.read("conform-failures/fuzz-1-1.yaml").contains("- ask"));
}

#[test]
fn the_time_that_the_stand_in_takes_is_not_held_against_the_app() {
    let dir = TestFolder::new();
    dir.write("slow.yaml", plan("cut-writes, send, burst, burst, burst, burst"));
    check(&dir, &["--app", "--timeout", "1", "slow.yaml"], &REFERENCE).success();
}

#[test]
fn a_mistake_in_a_plan_is_named_with_its_line() {
    for (step, why) in [
        ("dance", "unknown word `dance`"),
        ("accept", "`accept` cannot happen: no request is open"),
        ("send", "`send` cannot happen: it takes a chat in which no turn is running"),
        ("spawn main", "write `spawn PARENT CHILD`"),
        ("die after many", "`many` must be a number"),
    ] {
        let dir = TestFolder::new();
        let plan =
            format!("title: x\nplan:\n  codex: 0.142.5\n  steps:\n    - send\n    - {step}\n");
        dir.write("plan.yaml", plan);
        dir.run(&["run", "plan.yaml"]).code(2).stderr(contains(why).and(contains("plan.yaml:6")));
    }
}

#[test]
fn the_reducer_follows_the_plans_that_are_kept() {
    let plans = concat!(env!("CARGO_MANIFEST_DIR"), "/../fuzz/plans");
    let count = std::fs::read_dir(plans).unwrap().count();
    TestFolder::new().run(&["run", plans]).success().stdout(contains(format!("{count} pass")));
}
