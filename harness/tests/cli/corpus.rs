//! Added versions, and what scenarios need. A copy of a built-in corpus stands for what `corpus add` stores.

use assert_cmd::prelude::*;
use codex_conform::scenario::{self, Scenario};
use codex_projection::corpus;
use predicates::{prelude::*, str::contains};
use serde_json::{Value, json};

use crate::{BINARY, Desk, json, project_file};

const ADDED: &str = "0.178.0";
const FOLDER: &str = "store/corpora/0.178.0";

fn with_added() -> Desk {
    let desk = Desk::new();
    let recordings = corpus::recordings().filter_map(|(path, _)| path.strip_prefix("0.177.3/"));
    for name in recordings.chain(["schema.json", "stamp.json", "survey.json", "facts.json"]) {
        let text = str::from_utf8(corpus::file("0.177.3", name).unwrap()).unwrap();
        desk.write(&format!("{FOLDER}/{name}"), text.replace("0.177.3", ADDED));
    }
    let scenarios = scenario::embedded().unwrap();
    let sources = scenarios.iter().filter_map(Scenario::source);
    let hashes: Value = sources.map(|source| (&source.name, source.hash())).collect();
    desk.write(
        &format!("{FOLDER}/added.json"),
        json!({ "scenarios": hashes, "setAside": {} }).to_string(),
    );
    desk
}

fn amend(desk: &Desk, file: &str, change: impl FnOnce(&mut Value)) {
    let path = format!("{FOLDER}/{file}");
    let mut value = serde_json::from_str(&desk.read(&path)).unwrap();
    change(&mut value);
    desk.write(&path, value.to_string());
}

fn check(desk: &Desk, flags: &[&str]) -> assert_cmd::assert::Assert {
    desk.run(&[&["check", "--codex-version", ADDED], flags, &["--", BINARY, "driver"]].concat())
}

#[test]
fn every_command_takes_an_added_version() {
    let desk = with_added();
    let on_it = || contains(format!("on codex {ADDED}"));
    check(&desk, &["approval"]).success().stdout(contains("1 pass").and(on_it()));
    desk.run(&["run", "steer-mid-message", "--codex-version", ADDED]).success().stdout(on_it());
    let driver = ["--codex-version", ADDED, "--runs", "2", "--seed", "1", "--", BINARY, "driver"];
    desk.run(&[&["fuzz"], &driver[..]].concat()).success().stdout(on_it());
    desk.run(&[&["fuzz", "--app"], &driver[..], &["--app"]].concat()).success().stdout(on_it());

    let own = format!("{FOLDER}/plain-turn.jsonl");
    let schema = || contains(format!("against the schema of codex {ADDED}"));
    desk.run(&["lint", &own]).success().stdout(schema()).stderr("");
    desk.write("old.jsonl", crate::recorded("plain-turn"));
    desk.run(&["lint", "old.jsonl", "--codex-version", ADDED]).stdout(schema());
    let same = format!("0.177.3 -> {ADDED}: 0 breaking, 0 compatible\n");
    desk.run(&["drift", "0.177.3", ADDED]).success().stdout(same.clone());
    desk.run(&["drift", "0.177.3", "--codex-version", ADDED]).success().stdout(same);
    desk.run(&["drift", "--codex-version", ADDED]).code(1).stdout(contains("0.142.5 -> 0.178.0"));
    desk.run(&["corpus", "coverage"]).success().stdout(contains("0.177.3     0.178.0\n"));
}

#[test]
fn a_shim_finds_the_store_with_no_environment() {
    let desk = with_added();
    desk.run(&["shim", "bin", "--replay", "plain-turn", "--codex-version", ADDED]).success();
    desk.shell("env -i bin/codex --version").assert().success().stdout("codex-cli 0.178.0\n");
}

#[test]
fn an_added_version_counts_only_where_it_is_named() {
    let desk = with_added();
    desk.run(&["run", "plain-turn"]).success().stdout(contains("on codex 0.142.5 and 0.177.3;"));
    desk.write(
        "later.jsonl",
        project_file("corpora/0.177.3/plain-turn.jsonl").replace("0.177.3", "0.179.0"),
    );
    desk.run(&["lint", "later.jsonl"]).stdout(contains("schema of codex 0.177.3"));
}

#[test]
fn no_client_is_judged_by_a_case_that_is_set_aside_or_newer_than_the_corpus() {
    let desk = with_added();
    amend(&desk, "added.json", |manifest| {
        manifest["setAside"]["command-accepted"] = json!("its.yaml:7\n  timed out");
        manifest["scenarios"]["failed-turn"] = json!("another hash");
    });
    let skipped = contains("does not do what command-accepted expects")
        .and(contains("it is newer than the corpus; run `codex-conform corpus add 0.178.0`"));
    check(&desk, &["approval", "failed-turn", "u2028"])
        .success()
        .stdout(contains("1 pass, 2 skipped").and(skipped));
    let listed =
        contains("set aside: command-accepted: timed out").and(contains("newer than it: "));
    desk.run(&["corpus", "list"]).success().stdout(listed);
}

#[test]
fn a_damaged_store_is_named() {
    let desk = with_added();
    desk.write(&format!("{FOLDER}/survey.json"), "{");
    check(&desk, &["approval"])
        .success()
        .stderr(contains("cannot read survey.json of codex 0.178.0"));
    desk.write(&format!("{FOLDER}/added.json"), "");
    check(&desk, &["approval"])
        .code(2)
        .stderr(contains("added.json; run `codex-conform corpus add"));
    desk.run(&["corpus", "list"]).success().stdout(contains("cannot read"));
}

#[test]
fn a_version_is_listed_until_it_is_removed() {
    let desk = with_added();
    desk.write("store/corpora/0.179.0/plain-turn.jsonl", "with no manifest, this is no corpus");
    let listed = || {
        let list = json(&desk.run(&["corpus", "list", "--json"]).success());
        let entry = |one: &Value| json!([one["version"], one["builtIn"], one["default"]]);
        list.as_array().unwrap().iter().map(entry).collect::<Value>()
    };
    assert_eq!(
        listed(),
        json!([["0.142.5", true, true], ["0.177.3", true, false], [ADDED, false, false]])
    );
    desk.run(&["corpus", "remove", "0.177.3"]).code(2).stderr(contains("built in"));
    desk.run(&["corpus", "remove", ADDED]).success();
    assert_eq!(listed().as_array().unwrap().len(), 2);
    assert!(desk.path("store/codex/.gitignore").exists());
    desk.run(&["corpus", "remove", ADDED]).code(2).stderr(contains("is not in `corpus list`"));
    desk.run(&["run", "--codex-version", "latest"]).code(2).stderr(contains("Write the version"));
    check(&desk, &[]).code(2).stderr(contains("`codex-conform corpus add 0.178.0` records one"));
}

#[test]
fn what_cannot_be_added_leaves_nothing() {
    let desk = Desk::new();
    desk.run(&["corpus", "add", "0.177.3"]).success().stdout(contains("is built in"));
    desk.run(&["corpus", "add", "./missing"]).code(2).stderr(contains("./missing is no file"));
    desk.run(&["corpus", "add", "1; ls"]).code(2).stderr(contains("neither a version nor"));
    let script = "printf '#!/bin/sh\\n[ $1 = --version ] && echo codex-cli 0.200.0' > hollow; chmod +x hollow";
    desk.shell(script).assert().success();
    desk.run(&["corpus", "add", "hollow"]).code(2).stderr(contains("exported no schema"));
    assert_eq!(desk.path("store").read_dir().unwrap().count(), 0);
}

#[test]
fn coverage_comes_from_the_recordings() {
    let desk = with_added();
    let items = || {
        json(&desk.run(&["corpus", "coverage", ADDED, "--json"]).success())[ADDED]["itemTypes"]
            .take()
    };
    assert_eq!(items(), json!({ "seen": 19, "of": 19, "missing": {} }));
    std::fs::remove_file(desk.path(&format!("{FOLDER}/sleep.jsonl"))).unwrap();
    assert_eq!(items(), json!({ "seen": 18, "of": 19, "missing": { "sleep": null } }));
    let told =
        contains("No reason is known.\n    sleep (0.178.0)").and(contains("Codex never sends it."));
    desk.run(&["corpus", "coverage"]).success().stdout(told);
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
        let desk = Desk::new();
        desk.write(
            "mine.yaml",
            format!(
                "title: Mine\nneeds: {needs}\nfrom: plain-turn\ncheck: {{ rule: TURN-2, why: So. }}"
            ),
        );
        desk.run(&["run", "mine.yaml"]).success().stdout(contains(format!("on codex {versions}")));
    }
}

#[test]
fn a_misspelt_need_is_not_passed_over_in_silence() {
    let desk = Desk::new();
    for (name, needs) in [
        ("never", "{ method: thread/queu/add }"),
        ("always", "{ not: { field: Turn.rootTurnID } }"),
        ("right", "{ method: thread/revert }"),
    ] {
        let rest = "from: plain-turn\ncheck: { rule: TURN-2, why: So. }";
        desk.write(&format!("mine/{name}.yaml"), format!("title: Mine\nneeds: {needs}\n{rest}"));
    }
    let told = contains("warning: never names the method thread/queu/add")
        .and(contains("left out never, since"))
        .and(contains("warning: always names the field Turn.rootTurnID"))
        .and(contains("warning: right").not());
    desk.run(&["run", "mine"]).success().stdout(told);
    desk.run(&["run", "mine/never.yaml"]).code(2).stderr(contains("thread/queu/add"));
}

#[test]
fn the_facts_of_a_version_choose_the_steps() {
    let desk = with_added();
    amend(&desk, "facts.json", |facts| facts["steering-cuts-in"] = json!(false));
    desk.run(&["run", "steer-mid-message", "--codex-version", ADDED])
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
        let desk = Desk::new();
        desk.write(
            "mine.yaml",
            format!("title: Mine\nsteps:\n  - {step}\n  - expect: {{ rule: TURN-1, turns: [] }}"),
        );
        desk.run(&["run", "mine.yaml"])
            .code(2)
            .stderr(contains("mine.yaml:3:").and(contains(told)));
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
    let desk = with_added();
    let notes = format!("store/codex/{ADDED}/notes");
    desk.write(&notes, "precious");
    desk.run(&["corpus", "remove", ADDED]).code(2).stderr(contains("did not write"));
    assert_eq!(desk.read(&notes), "precious");

    desk.write("latest/node_modules/@openai/codex/package.json", "{}");
    desk.write("latest/main.ts", "precious");
    let mut install = desk.command(&["install-codex", "latest", "--into", "."]);
    install.env("PATH", "").assert().code(2).stderr(contains("no installation"));

    desk.write("src/surface/generated.rs", "precious");
    desk.run(&["surface", "--from", FOLDER, "--commit", "0"]).code(2).stderr(contains("of ours"));
    assert_eq!(desk.read("src/surface/generated.rs"), "precious");
}
