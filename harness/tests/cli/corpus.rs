//! Added versions, and what scenarios need. A copy of a built-in corpus stands for what `corpus add` stores.

use assert_cmd::prelude::*;
use codex_conform::internal::{Scenario, embedded};
use codex_projection::corpus;
use predicates::{prelude::*, str::contains};
use serde_json::{Value, json};

use crate::{BINARY, TestFolder, json, project_file};

const ADDED: &str = "0.178.0";
const FOLDER: &str = "store/corpora/0.178.0";

fn with_added() -> TestFolder {
    let dir = TestFolder::new();
    let recordings = corpus::recordings().filter_map(|(path, _)| path.strip_prefix("0.177.3/"));
    for name in recordings.chain(["schema.json", "stamp.json", "survey.json", "facts.json"]) {
        let text = str::from_utf8(corpus::file("0.177.3", name).unwrap()).unwrap();
        dir.write(&format!("{FOLDER}/{name}"), text.replace("0.177.3", ADDED));
    }
    let scenarios = embedded().unwrap();
    let sources = scenarios.iter().filter_map(Scenario::source);
    let hashes: Value = sources.map(|source| (&source.name, source.hash())).collect();
    dir.write(
        &format!("{FOLDER}/added.json"),
        json!({ "scenarios": hashes, "setAside": {} }).to_string(),
    );
    dir
}

fn amend(dir: &TestFolder, file: &str, change: impl FnOnce(&mut Value)) {
    let path = format!("{FOLDER}/{file}");
    let mut value = serde_json::from_str(&dir.read(&path)).unwrap();
    change(&mut value);
    dir.write(&path, value.to_string());
}

fn check(dir: &TestFolder, flags: &[&str]) -> assert_cmd::assert::Assert {
    dir.run(&[&["check", "--codex-version", ADDED], flags, &["--", BINARY, "driver"]].concat())
}

#[test]
fn every_command_takes_an_added_version() {
    let dir = with_added();
    let on_it = || contains(format!(" codex {ADDED};"));
    check(&dir, &["approval"]).success().stdout(contains("1 pass").and(on_it()));
    dir.run(&["run", "steer-mid-message", "--codex-version", ADDED]).success().stdout(on_it());
    let driver = ["--codex-version", ADDED, "--runs", "2", "--seed", "1", "--", BINARY, "driver"];
    dir.run(&[&["fuzz"], &driver[..]].concat()).success().stdout(on_it());
    dir.run(&[&["fuzz", "--app"], &driver[..], &["--app"]].concat()).success().stdout(on_it());

    let own = format!("{FOLDER}/plain-turn.jsonl");
    let schema = || contains(format!("against the schema of codex {ADDED}"));
    dir.run(&["lint", &own]).success().stdout(schema()).stderr("");
    dir.write("old.jsonl", crate::recorded("plain-turn"));
    dir.run(&["lint", "old.jsonl", "--codex-version", ADDED]).stdout(schema());
    let same = format!("0.177.3 -> {ADDED}: 0 breaking, 0 compatible\n");
    dir.run(&["drift", "0.177.3", ADDED]).success().stdout(same.clone());
    dir.run(&["drift", "0.177.3", "--codex-version", ADDED]).success().stdout(same);
    dir.run(&["drift", "--codex-version", ADDED]).code(1).stdout(contains("0.142.5 -> 0.178.0"));
    let heading = predicates::str::is_match(r"0\.177\.3 +0\.178\.0\n").unwrap();
    dir.run(&["corpus", "coverage"]).success().stdout(heading);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_shim_finds_the_store_with_no_environment() {
    let dir = with_added();
    dir.run(&["shim", "bin", "--replay", "plain-turn", "--codex-version", ADDED]).success();
    dir.shell("env -i bin/codex --version").assert().success().stdout("codex-cli 0.178.0\n");
}

#[test]
fn an_added_version_counts_only_where_it_is_named() {
    let dir = with_added();
    dir.run(&["run", "plain-turn"]).success().stdout(contains("on codex 0.142.5 and 0.177.3;"));
    dir.write(
        "later.jsonl",
        project_file("corpora/0.177.3/plain-turn.jsonl").replace("0.177.3", "0.179.0"),
    );
    dir.run(&["lint", "later.jsonl"]).stdout(contains("schema of codex 0.177.3"));
}

#[test]
fn no_client_is_judged_by_a_case_that_is_set_aside_or_newer_than_the_corpus() {
    let dir = with_added();
    amend(&dir, "added.json", |manifest| {
        manifest["setAside"]["command-accepted"] = json!("its.yaml:7\n  timed out");
        manifest["scenarios"]["failed-turn"] = json!("another hash");
    });
    let skipped = contains("does not do what command-accepted expects")
        .and(contains("it is newer than the corpus; run `codex-conform corpus add 0.178.0`"));
    check(&dir, &["approval", "failed-turn", "u2028"])
        .success()
        .stdout(contains("1 pass, 2 skipped").and(skipped));
    let listed =
        contains("set aside: command-accepted: timed out").and(contains("newer than it: "));
    dir.run(&["corpus", "list"]).success().stdout(listed);
}

#[test]
fn a_damaged_store_is_named() {
    let dir = with_added();
    dir.write(&format!("{FOLDER}/survey.json"), "{");
    check(&dir, &["approval"])
        .success()
        .stderr(contains("cannot read survey.json of codex 0.178.0"));
    dir.write(&format!("{FOLDER}/added.json"), "");
    check(&dir, &["approval"])
        .code(2)
        .stderr(contains("added.json; run `codex-conform corpus add"));
    dir.run(&["corpus", "list"]).success().stdout(contains("cannot read"));
}

#[test]
fn a_version_is_listed_until_it_is_removed() {
    let dir = with_added();
    dir.write("store/corpora/0.179.0/plain-turn.jsonl", "with no manifest, this is no corpus");
    let listed = || {
        let list = json(&dir.run(&["corpus", "list", "--json"]).success());
        let entry = |one: &Value| json!([one["version"], one["builtIn"], one["default"]]);
        list.as_array().unwrap().iter().map(entry).collect::<Value>()
    };
    assert_eq!(
        listed(),
        json!([["0.142.5", true, false], ["0.177.3", true, true], [ADDED, false, false]])
    );
    dir.run(&["corpus", "remove", "0.177.3"]).code(2).stderr(contains("built in"));
    dir.run(&["corpus", "remove", ADDED]).success();
    assert_eq!(listed().as_array().unwrap().len(), 2);
    assert!(dir.path("store/codex/.gitignore").exists());
    dir.run(&["corpus", "remove", ADDED]).code(2).stderr(contains("is not in `corpus list`"));
    dir.run(&["run", "--codex-version", "latest"]).code(2).stderr(contains("Write the version"));
    check(&dir, &[]).code(2).stderr(contains("`codex-conform corpus add 0.178.0` records one"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn what_cannot_be_added_leaves_nothing() {
    let dir = TestFolder::new();
    dir.run(&["corpus", "add", "0.177.3"]).success().stdout(contains("is built in"));
    dir.run(&["corpus", "add", "./missing"]).code(2).stderr(contains("./missing is no file"));
    dir.run(&["corpus", "add", "1; ls"]).code(2).stderr(contains("neither a version nor"));
    let script = "printf '#!/bin/sh\\n[ $1 = --version ] && echo codex-cli 0.200.0' > hollow; chmod +x hollow";
    dir.shell(script).assert().success();
    dir.run(&["corpus", "add", "hollow"]).code(2).stderr(contains("exported no schema"));
    assert_eq!(dir.path("store").read_dir().unwrap().count(), 0);
}

#[test]
fn coverage_comes_from_the_recordings() {
    let dir = with_added();
    let items = || {
        json(&dir.run(&["corpus", "coverage", ADDED, "--json"]).success())[ADDED]["itemTypes"]
            .take()
    };
    assert_eq!(items(), json!({ "seen": 19, "of": 19, "missing": {} }));
    std::fs::remove_file(dir.path(&format!("{FOLDER}/sleep.jsonl"))).unwrap();
    assert_eq!(items(), json!({ "seen": 18, "of": 19, "missing": { "sleep": null } }));
    let told =
        contains("No reason is known.\n    sleep (0.178.0)").and(contains("Codex never sends it."));
    dir.run(&["corpus", "coverage"]).success().stdout(told);
}

#[test]
fn a_scenario_applies_where_its_needs_are_met() {
    for (needs, versions) in [
        ("{ method: thread/rollback }", "0.142.5;"),
        ("{ method: thread/revert }", "0.177.3;"),
        ("{ field: Thread.projectId }", "0.177.3;"),
        ("{ field: ThreadItem.agentMessage.text }", "0.142.5 and 0.177.3;"),
        ("{ not: { field: AskForApproval.on-failure } }", "0.177.3;"),
        ("[method: turn/start, behaviour: renumbers-history]", "0.142.5;"),
    ] {
        let dir = TestFolder::new();
        dir.write(
            "mine.yaml",
            format!(
                "title: Mine\nneeds: {needs}\nfrom: plain-turn\ncheck: {{ rule: TURN-2, why: So. }}"
            ),
        );
        dir.run(&["run", "mine.yaml"]).success().stdout(contains(format!("on codex {versions}")));
    }
}

#[test]
fn a_misspelt_need_is_not_passed_over_in_silence() {
    let dir = TestFolder::new();
    for (name, needs) in [
        ("never", "{ method: thread/queu/add }"),
        ("always", "{ not: { field: Turn.rootTurnID } }"),
        ("right", "{ method: thread/revert }"),
    ] {
        let rest = "from: plain-turn\ncheck: { rule: TURN-2, why: So. }";
        dir.write(&format!("mine/{name}.yaml"), format!("title: Mine\nneeds: {needs}\n{rest}"));
    }
    let told = contains("warning: never names the method thread/queu/add")
        .and(contains("left out never, since"))
        .and(contains("warning: always names the field Turn.rootTurnID"))
        .and(contains("warning: right").not());
    dir.run(&["run", "mine"]).success().stdout(told);
    dir.run(&["run", "mine/never.yaml"]).code(2).stderr(contains("thread/queu/add"));
}

#[test]
fn the_facts_of_a_version_choose_the_steps() {
    let dir = with_added();
    amend(&dir, "facts.json", |facts| facts["steering-cuts-in"] = json!(false));
    dir.run(&["run", "steer-mid-message", "--codex-version", ADDED])
        .code(1)
        .stdout(contains("Going left."));
}

#[test]
fn a_wrong_need_is_shown_with_its_line() {
    for (step, told) in [
        ("when: { needs: { behaviour: flies }, steps: [] }", "steering-cuts-in: Steering abandons"),
        ("when: { needs: { field: projectId }, steps: [] }", "as in `Thread.projectId`"),
        ("when: { steps: [] }", "a `when` has `needs`"),
    ] {
        let dir = TestFolder::new();
        dir.write(
            "mine.yaml",
            format!("title: Mine\nsteps:\n  - {step}\n  - expect: {{ rule: TURN-1, turns: [] }}"),
        );
        dir.run(&["run", "mine.yaml"]).code(2).stderr(contains("mine.yaml:3:").and(contains(told)));
    }
}

#[test]
fn no_built_in_scenario_names_a_version() {
    let gate = regex::Regex::new(r"(?m)^[^#]*\bcodex: ").unwrap();
    for (path, text) in corpus::scenarios() {
        assert!(!text.lines().any(|line| gate.is_match(line)), "{path}: say what it needs");
    }
}

#[test]
fn a_folder_that_only_has_the_name_of_ours_is_left_alone() {
    let dir = with_added();
    let notes = format!("store/codex/{ADDED}/notes");
    dir.write(&notes, "precious");
    dir.run(&["corpus", "remove", ADDED]).code(2).stderr(contains("did not write"));
    assert_eq!(dir.read(&notes), "precious");

    dir.write("0.200.0/node_modules/@openai/codex/package.json", "{}");
    dir.write("0.200.0/main.ts", "precious");
    let mut install = dir.command(&["install-codex", "0.200.0", "--into", "."]);
    install.env("PATH", "").assert().code(2).stderr(contains("no installation"));

    dir.write("src/surface/generated.rs", "precious");
    dir.run(&["surface", "--from", FOLDER, "--commit", "0"]).code(2).stderr(contains("of ours"));
    assert_eq!(dir.read("src/surface/generated.rs"), "precious");
}
