use std::process::Command;

use assert_cmd::prelude::*;
use codex_conform::client::blocking::Client;
use codex_projection::{Decision, Event};
use serde_json::json;

use crate::{BINARY, CODEX};

/// A folder with a live shim of `source` in it, and with `model.yaml`.
fn shim(source: &str, model: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("model.yaml"), model).unwrap();
    let mut command = Command::new(BINARY);
    command
        .current_dir(&folder)
        .args(["shim", "bin", "--live", source, "--codex"])
        .arg(&CODEX.path)
        .assert()
        .success();
    folder
}

/// From another folder, and with no environment but the path.
fn connect(folder: &tempfile::TempDir) -> Client {
    let mut codex = Command::new(folder.path().join("bin/codex"));
    codex.current_dir("/").env_clear().env("PATH", std::env::var("PATH").unwrap());
    codex.args(["-c", "model_provider=\"openai\"", "app-server"]);
    Client::connect(codex).unwrap()
}

#[test]
fn a_file_with_only_a_model_serves_each_thread_and_a_later_process_resumes() {
    let folder = shim(
        "model.yaml",
        "model:\n  main: [patch: notes.txt, trickle: One and two., say: Three.]",
    );
    let client = connect(&folder);
    let threads = [(); 2].map(|()| client.start_thread(json!({})).unwrap());
    for (thread, reply) in [(0, "One and two."), (1, "One and two."), (0, "Three.")] {
        let (outcome, _) = client.run_turn(&threads[thread], "Go.", |_| Decision::Accept).unwrap();
        assert_eq!(outcome.reply.as_deref(), Some(reply));
    }
    assert!(folder.path().join("bin/codex.scratch/work/notes.txt").exists());
    let read = connect(&folder)
        .call("thread/read", json!({ "threadId": threads[0], "includeTurns": true }))
        .unwrap();
    assert_eq!(read["thread"]["turns"].as_array().unwrap().len(), 2);
}

#[test]
fn a_built_in_scenario_runs_with_its_gates_open() {
    let folder = shim("child-approval", "");
    let client = connect(&folder);
    let thread = client.start_thread(json!({ "approvalPolicy": "untrusted" })).unwrap();
    let (outcome, events) = client.run_turn(&thread, "Go.", |_| Decision::Accept).unwrap();
    assert_eq!(outcome.reply.as_deref(), Some("The helper made it."));
    assert!(
        events
            .iter()
            .any(|event| matches!(event, Event::Asked(approval) if approval.thread != thread))
    );
}

#[test]
fn a_setting_that_codex_refuses_is_named_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let model =
        "config: { approval_policy: untrustd, model_verbosity: low }\nmodel: { main: [say: Hi.] }";
    std::fs::write(folder.path().join("model.yaml"), model).unwrap();
    let mut command = Command::new(BINARY);
    command.current_dir(&folder).args(["shim", "bin", "--live", "model.yaml", "--codex"]);
    let refusal = predicates::str::contains(r#"codex refuses approval_policy = "untrustd""#);
    command.arg(&CODEX.path).assert().code(2).stderr(refusal);
}

#[test]
fn a_built_in_script_leaves_the_clients_folder_alone() {
    let made = [
        ("file-accepted", "notes.txt"),
        ("command-accepted", "marker"),
        ("child-approval", "marker"),
        ("image-view", "dot.png"),
        ("patch-streamed", "note"),
    ];
    for (scenario, file) in made {
        for is_for_thread in [true, false] {
            let folder = shim(scenario, "");
            let project = folder.path().join("project");
            std::fs::create_dir(&project).unwrap();
            std::fs::write(project.join("notes.txt"), "precious").unwrap();
            let client = connect(&folder);
            let mut params = json!({ "sandbox": "danger-full-access" });
            if is_for_thread {
                params["cwd"] = json!(project);
            }
            let thread = client.start_thread(params).unwrap();
            if !is_for_thread {
                let settings = json!({ "threadId": thread, "cwd": project });
                client.call("thread/settings/update", settings).unwrap();
            }
            client.run_turn(&thread, "Go.", |_| Decision::Accept).unwrap();
            assert_eq!(std::fs::read_to_string(project.join("notes.txt")).unwrap(), "precious");
            assert_eq!(project.read_dir().unwrap().count(), 1, "{scenario}");
            assert!(folder.path().join("bin/codex.scratch/work").join(file).exists(), "{scenario}");
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn git_stages_nothing_of_codexs_home() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("bin")).unwrap();
    let mut command = Command::new(BINARY);
    command.current_dir(&folder).args(["shim", "bin", "--live", "plain-turn", "--codex"]);
    command.arg(&CODEX.path).assert().success();
    let login = json!({ "type": "apiKey", "apiKey": "not-a-real-key" });
    connect(&folder).call("account/login/start", login).unwrap();
    assert!(folder.path().join("bin/codex.scratch/home/auth.json").exists());
    let mut git = Command::new("sh");
    git.current_dir(&folder).args(["-c", "git init -q . && git add -A && git ls-files"]);
    git.assert().success().stdout("bin/codex\n");

    let refusal = predicates::str::contains("--codex-version 0.1.0 does not apply");
    command.args(["--codex-version", "0.1.0"]).assert().code(2).stderr(refusal);
}
