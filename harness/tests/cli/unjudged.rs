//! What was not judged is no pass, and nothing that was asked for is dropped in silence.

use predicates::{prelude::*, str::contains};

use crate::app::{QUICK, REFERENCE, altered};
use crate::check::{NAIVE, TURN, check, naive, verdicts};
use crate::{BINARY, TestFolder, recorded};

/// It waits for its user when codex asks a question.
fn waiting(dir: &TestFolder, flags: &[&str]) -> assert_cmd::assert::Assert {
    let turn = TURN.replace("printf", "{ printf").replace("|\n", "; sleep 600; } |\n");
    let turn = turn.replace(r#"> "$heard""#, r#"| sed -u '/"turn\/completed"/q' > "$heard" &"#);
    let wait = r#"until grep -qs turn/completed "$heard"; do sleep 0.05; done"#;
    dir.write("driver.sh", format!("{turn}{wait}{NAIVE}"));
    check(dir, &[&["--timeout", "2"], flags].concat(), &["sh", "driver.sh"])
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn an_inconclusive_case_fails_the_run_if_it_is_named_or_not_listed() {
    let dir = TestFolder::new();
    let filters = ["--filter", "plain-turn", "--filter", "user-input-answered"];
    waiting(&dir, &filters).success().stdout(contains("1 pass, 1 inconclusive"));
    waiting(&dir, &["plain-turn", "user-input-answered", "--junit", "junit.xml"]).code(1).stdout(
        contains("--- user-input-answered: inconclusive").and(contains("waits for its user")),
    );
    assert!(dir.read("junit.xml").contains(r#"failures="1""#));

    let with = |flag: &str| waiting(&dir, &[&filters[..], &[flag, "known.txt"]].concat());
    dir.write("known.txt", "");
    with("--expected-failures").code(1).stdout(contains("INCONCLUSIVE"));
    with("--write-expected-failures").success();
    assert!(dir.read("known.txt").contains("user-input-answered [inconclusive]: "));
    with("--expected-failures").success();
    dir.write("known.txt", "user-input-answered [hang]: it never answers");
    with("--expected-failures").code(1);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_run_with_no_verdict_is_not_green() {
    let dir = TestFolder::new();
    waiting(&dir, &["--filter", "user-input-answered"])
        .code(1)
        .stdout(contains("nothing was checked"));
    naive(&dir, &["interrupt"], "").code(1).stdout(contains("nothing was checked"));
    for kind in [&[][..], &["--app"]] {
        let words = [&["fuzz", "--runs", "0"], kind, &["--", BINARY, "driver"], kind].concat();
        dir.run(&words).code(1).stdout(contains("nothing was checked"));
    }
}

#[test]
fn a_users_case_that_the_app_leaves_half_way_is_no_pass() {
    let dir = TestFolder::new();
    // Codex refuses the prompt, and the recorded client sends it again. This app does not.
    dir.write("cases/mine.yaml", "title: Mine\nrecording: mine.jsonl\napp: { why: C }");
    let refusal = r#"{"id":3,"error":{"code":-32603,"message":"try again"}}"#;
    let mut lines = Vec::from_iter(recorded("plain-turn").lines().map(String::from));
    lines.retain(|line| !line.contains(r#""mark""#));
    let start = lines.iter().position(|line| line.contains(r#""turn/start""#)).unwrap();
    let (head, frame) = lines[start].split_once(r#""frame":"#).unwrap();
    let refused = format!(
        r#"{}"frame":{}}}"#,
        head.replace("client", "server"),
        refusal.replace(":3,", ":99,")
    );
    let first = format!(r#"{head}"frame":{}"#, frame.replacen(r#""id":3"#, r#""id":99"#, 1));
    lines.splice(start..start, [first, refused]);
    dir.write("cases/mine.jsonl", lines.join("\n") + "\n");
    check(&dir, &["--app", "--timeout", "2", "cases", "--filter", "mine"], &REFERENCE)
        .code(1)
        .stdout(contains(
            "the rest of the case needs an app that sends lost or refused input again",
        ));
    assert_eq!(verdicts(&dir)["mine"], "inconclusive");
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_hello_may_name_the_commands_that_every_driver_has() {
    let dir = TestFolder::new();
    let driver = altered(&dir, r#"1s/"steer"/"send","look","answer"/"#);
    check(&dir, &["--app", "plain-turn"], &driver).success();
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn an_unknown_word_in_the_hello_is_quoted_with_the_nearest_known_one() {
    let dir = TestFolder::new();
    for (word, why) in [
        (r#""stear""#, r#"unknown word "stear"; the nearest known one is `steer`"#),
        (r#""Steer""#, r#"unknown word "Steer"; the nearest known one is `steer`"#),
        ("7", "has 7, which is no word"),
    ] {
        let driver = altered(&dir, &format!(r#"1s/"steer"/{word}/"#));
        check(&dir, &QUICK, &driver).code(1).stdout(contains(why));
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_file_that_is_no_case_of_this_kind_is_not_dropped() {
    let dir = TestFolder::new();
    dir.write("t/a.yaml", "title: A\nfrom: plain-turn\ncheck: { rule: MSG-3, why: B }");
    dir.write("t/b.yaml", "title: B\nrecording: b.jsonl\napp: { why: C }");
    dir.write("t/b.jsonl", recorded("child-interrupted"));
    naive(&dir, &["t/a.yaml", "t/b.yaml"], "")
        .code(2)
        .stderr(contains("t/b.yaml: it has no `check`"));
    naive(&dir, &["plain-turn", "fork"], "").code(2).stderr(contains("fork: it has no `check`"));
    naive(&dir, &["plain-turn", "u2028", "--filter", "plain"], "")
        .success()
        .stdout(contains("left out u2028"));
    naive(&dir, &["t"], "").success().stdout(contains("left out t/b.yaml"));
    check(&dir, &["--app", "t"], &REFERENCE).code(1).stdout(contains("it is no app case"));
    dir.run(&["fuzz", "plain-turn", "t/a.yaml", "--", BINARY, "driver"])
        .code(2)
        .stderr(contains("t/a.yaml is no built-in live case"));
}

#[test]
fn a_flag_that_does_not_apply_is_an_error() {
    let dir = TestFolder::new();
    dir.write("mine.yaml", "title: Mine\nrecording: mine.jsonl\napp: { why: C }");
    dir.write("mine.jsonl", recorded("plain-turn"));
    dir.write("plan.yaml", "title: x\nplan: { codex: 0.142.5, steps: [send] }");
    for (words, why) in [
        ("check --app --can steer -- true", "cannot be used with"),
        ("check --reducer --repeat 2 -- true", "cannot be used with"),
        ("check --replay --live -- true", "cannot be used with"),
        ("check --replay --codex ./codex -- true", "cannot be used with"),
        ("check --codex-version 0.142.5,0.160.1 -- true", "no corpus is of codex 0.160.1"),
        ("check --list --json r.json", "cannot be used with"),
        ("run --list --junit r.xml", "cannot be used with"),
        ("check --app mine.yaml --codex-version 0.177.3 -- true", "is a session of codex 0.142.5"),
        ("run mine.yaml --codex-version 0.177.3", "is a session of codex 0.142.5"),
        ("fuzz --app plan.yaml --codex-version 0.177.3 -- true", "is a session of codex 0.142.5"),
        ("fuzz --app plan.yaml --runs 5 -- true", "--runs counts new sessions"),
        ("check plain-turn u2028 --shard 3/3 -- true", "--shard 3/3 is empty"),
        ("check --filter plain --filter plian -- true", "--filter plian matches no case"),
        ("check --skip plian -- true", "--skip plian matches no case"),
    ] {
        dir.run(&Vec::from_iter(words.split(' '))).code(2).stderr(contains(why));
    }
}
