//! What an app meets behind a case is real codex, and that reaches nothing of the user's.

use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{BINARY, CODEX};

const APP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/live/app.py");
const TWO_TURNS: &str = "turn-after-unknown-values";

/// One case of `app.py`.
struct Run {
    folder: TempDir,
    case: Value,
}

fn run(name: &str, habits: &str, variables: &[(&str, Value)]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(BINARY);
    command.current_dir(&folder).env("HABITS", habits).env("NOTES", folder.path().join("notes"));
    command.envs(variables.iter().map(|(name, value)| (name, value.to_string())));
    command.args(["check", "--app", name, "--timeout", "5", "--json", "report.json", "--codex"]);
    let output = command.arg(&CODEX.path).args(["--", "python3", APP]).output().unwrap();
    let report = std::fs::read(folder.path().join("report.json"));
    let report: Value =
        serde_json::from_slice(&report.unwrap_or_else(|_| panic!("{output:?}"))).unwrap();
    let case = report["cases"].as_array().unwrap().iter().find(|case| case["name"] == name);
    let case = case.unwrap().clone();
    assert_eq!(case["backend"], "codex", "{case:#}");
    Run { folder, case }
}

impl Run {
    /// The latest note of that name.
    fn note(&self, name: &str) -> Value {
        let notes = std::fs::read_to_string(self.folder.path().join("notes")).unwrap();
        let mut notes = notes.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        notes.rfind(|note| note[0] == name).unwrap_or_else(|| panic!("no {name}"))[1].take()
    }

    #[track_caller]
    fn passes(self) -> Self {
        assert_eq!([&self.case["verdict"], &self.case["detail"]], ["pass", ""], "{:#}", self.case);
        self
    }

    #[track_caller]
    fn fails(self, rule: &str, why: &str) -> Self {
        let case = &self.case;
        assert!(case["verdict"] == "fail" || case["verdict"] == "hang", "{case:#}");
        assert!(case["rule"] == rule && case["detail"].as_str().unwrap().contains(why), "{case:#}");
        self
    }
}

/// What codex says to a request with no params. It refuses a method that it lacks in other words.
fn has_method(method: &str) -> bool {
    let probed = run("plain-turn", "", &[("REQUESTS", json!([[method, {}]]))]).passes();
    !probed.note(method)["error"]["message"].as_str().unwrap().contains("unknown variant")
}

#[test]
fn each_command_of_codex_is_the_real_one_also_before_the_hello() {
    let run = run("plain-turn", "runs-commands", &[]).passes();
    assert!(run.note("--version")[1].as_str().unwrap().contains(&CODEX.version.to_string()));
    assert!(run.note("login")[1].as_str().unwrap().contains("Not logged in"));
    let refused = run.note("app-server");
    assert_eq!(refused[0], 2);
    assert!(refused[1].as_str().unwrap().contains("Usage: codex app-server"), "{refused}");
}

#[test]
fn the_apps_own_arguments_and_params_reach_codex() {
    let variables = [
        ("ARGUMENTS", json!(["-c", "model_reasoning_effort=high"])),
        ("THREAD_PARAMS", json!({ "approvalPolicy": "on-request", "sandbox": "read-only" })),
    ];
    let started = run("plain-turn", "", &variables).passes().note("thread/start")["result"].take();
    assert_eq!(started["reasoningEffort"], "high");
    assert_eq!(started["approvalPolicy"], "on-request");
    assert_eq!(started["sandbox"]["type"], "readOnly");
    // A case with a command has to set both.
    run("command-accepted", "", &variables).passes();
    run("command-accepted", "", &[("THREAD_PARAMS", json!({ "permissions": ":read-only" }))])
        .passes();
}

#[test]
fn what_codex_refuses_stays_refused() {
    for (params, why) in [
        (json!({ "sandbox": "read-only", "permissions": ":workspace" }), "cannot be combined"),
        (json!({ "modelProvider": "nobody" }), "nobody"),
    ] {
        run("plain-turn", "", &[("THREAD_PARAMS", params)]).fails("REQ-2", why);
    }
    // This case opts in to experimental fields for the app.
    let requests = [("REQUESTS", json!([["collaborationMode/list", {}]]))];
    let refused = run("plan-only", "stable", &requests).passes().note("collaborationMode/list");
    assert!(refused["error"]["message"].as_str().unwrap().contains("experimentalApi"), "{refused}");
}

#[test]
fn codex_reaches_no_model_that_the_app_names() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let provider = json!({ "name": "own", "base_url": url, "wire_api": "responses" });
    let flag = format!(r#"model_providers.own={{name="own",base_url="{url}"}}"#);
    let config = json!({ "model_provider": "own", "model_providers": { "own": provider, "mock": provider } });
    for variables in [
        [("ARGUMENTS", json!(["-c", flag, "-c", "model_provider=own"]))],
        [("THREAD_PARAMS", json!({ "config": config, "modelProvider": "own", "model": "gpt-5" }))],
    ] {
        run("plain-turn", "", &variables).passes();
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn codex_neither_reads_nor_writes_the_apps_folder() {
    let project = tempfile::tempdir().unwrap();
    let [agents, notes] = ["AGENTS.md", "notes.txt"].map(|name| project.path().join(name));
    std::fs::write(&agents, "Private.").unwrap();
    std::fs::write(&notes, "precious").unwrap();
    let requests = json!([
        ["fs/readFile", { "path": agents }],
        ["fs/writeFile", { "path": notes, "dataBase64": "" }],
        ["command/exec", { "command": ["rm", "notes.txt"], "cwd": project.path() }],
    ]);
    let variables = [("THREAD_PARAMS", json!({ "cwd": project.path() })), ("REQUESTS", requests)];
    let run = run("file-accepted", "", &variables).passes();

    let started = run.note("thread/start")["result"].take();
    assert_eq!(started["instructionSources"], json!([]));
    assert_eq!(started["thread"]["cwd"], json!(project.path()));
    assert!(run.note("fs/readFile")["error"].is_object());
    assert_eq!(std::fs::read_to_string(notes).unwrap(), "precious");
    assert_eq!(project.path().read_dir().unwrap().count(), 2);
}

#[test]
fn the_model_knows_a_wrapped_prompt_and_gives_a_side_job_its_shape() {
    for habits in ["wraps asks-for-a-title", "asks-for-a-title keeps-the-title"] {
        let title = run(TWO_TURNS, habits, &[]).passes().note("title");
        let title: Value = serde_json::from_str(title.as_str().unwrap()).unwrap();
        assert!(title["title"].is_string(), "{title}");
    }
}

#[test]
fn input_of_the_apps_own_gets_a_plain_answer_and_leaves_the_script_for_the_user() {
    let run = run("command-accepted", "primes", &[]);
    assert_eq!(run.note("primed"), "A plain answer");
    assert_eq!(run.case["verdict"], "pass", "{:#}", run.case);
}

#[test]
fn a_prompt_may_come_by_the_queue() {
    if has_method("thread/queue/add") {
        run(TWO_TURNS, "queues", &[]).passes();
        run("command-accepted", "queues", &[]).passes();
    }
}

#[test]
fn an_app_that_unsubscribes_fails_its_second_turn() {
    run(TWO_TURNS, "unsubscribes", &[]).fails("THR-2", "thread/unsubscribe");
}

#[test]
fn an_old_server_keeps_its_thread_as_far_as_codex_has_it_so() {
    let run = run(TWO_TURNS, "keeps-old-servers", &[]);
    match run.note("thread/resume")["error"].is_object() {
        true => run.fails("THR-1", "active writer"),
        false => run.fails("WIRE-9", "still running"),
    };
}

#[test]
fn a_hang_is_a_hang_and_keeps_its_recording() {
    let run = run("command-accepted", "ignores-approvals", &[]).fails("APR-7", "never answered");
    assert_eq!(run.case["verdict"], "hang");
    let recording = run.folder.path().join(run.case["recording"].as_str().unwrap());
    assert!(std::fs::read_to_string(recording).unwrap().contains("requestApproval"));
}

#[test]
fn a_transform_reaches_the_app() {
    let failed = run("line-that-is-no-json", "", &[]);
    assert!(
        failed.case["stderr"].as_str().unwrap().contains("JSONDecodeError"),
        "{:#}",
        failed.case
    );
}

#[test]
fn a_case_with_another_client_on_the_server_needs_shared() {
    let case = run("two-clients-one-thread", "", &[]).case;
    assert_eq!(case["verdict"], "skipped");
    assert!(case["detail"].as_str().unwrap().contains("`shared`"), "{case:#}");
}

#[test]
fn a_table_in_the_apps_config_leaves_the_cases_own_settings() {
    let config = [(
        "THREAD_PARAMS",
        json!({ "config": { "features": { "undo": false }, "approval_policy": "on-request" } }),
    )];
    run("permissions-granted", "", &config).passes();
    run("child-approval", "", &config).passes();
}

#[test]
fn an_app_is_not_blamed_for_a_path_that_has_been_moved() {
    let project = tempfile::tempdir().unwrap();
    let [file, new] = ["prompt.md", "new.txt"].map(|name| project.path().join(name));
    std::fs::write(&file, "Be brief.").unwrap();
    let variables = [
        ("THREAD_PARAMS", json!({ "config": { "model_instructions_file": file } })),
        ("REQUESTS", json!([["fs/writeFile", { "path": new, "dataBase64": "" }]])),
    ];
    run("plain-turn", "needs-its-requests", &variables).passes();
    assert!(!new.exists());

    let reads = [("REQUESTS", json!([["fs/readFile", { "path": file }]]))];
    let case = run("plain-turn", "needs-its-requests", &reads).case;
    assert_eq!(case["verdict"], "inconclusive", "{case:#}");
}
