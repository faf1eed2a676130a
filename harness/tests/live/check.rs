//! `check --live` gives each driver the verdicts that a replay gives it.

use std::{collections::BTreeMap, process::Command};

use serde_json::Value;

use crate::{BINARY, CODEX};

/// Each case's verdict, and what is said of it.
fn verdicts(flags: &[&str], driver: &[&str]) -> BTreeMap<String, (String, String)> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(BINARY);
    command.current_dir(&folder).args(["check", "--json", "report.json", "--repeat", "1"]);
    let output = command.args(flags).arg("--").args(driver).output().unwrap();
    let report: Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("report.json")).unwrap()).unwrap();
    assert!(report["stopped"].is_null(), "{}", String::from_utf8_lossy(&output.stdout));
    let word = |case: &Value, key| case[key].as_str().unwrap().to_owned();
    let cases = report["cases"].as_array().unwrap().iter();
    cases.map(|case| (word(case, "name"), (word(case, "verdict"), word(case, "detail")))).collect()
}

/// `DRIVER` is another one's command line, with absolute paths. `just clients` sets it for each example.
#[test]
fn each_verdict_is_the_same_live_and_replayed() {
    let other = std::env::var("DRIVER").ok().map(|line| shlex::split(&line).unwrap());
    let driver: Vec<_> = other
        .as_ref()
        .map_or(vec![BINARY, "driver"], |words| words.iter().map(|word| &**word).collect());
    let can = if other.is_some() { &[][..] } else { &["--can", "all"] };
    let mut live =
        verdicts(&[can, &["--live", "--codex", CODEX.path.to_str().unwrap()]].concat(), &driver);
    assert!(live["unknown-item"].1.contains("only a replay"));
    live.retain(|_, (verdict, _)| verdict != "skipped" && verdict != "inconclusive");
    assert!(live.len() >= 24, "{live:?}");

    let (version, names) =
        (CODEX.version.to_string(), Vec::from_iter(live.keys().map(|name| &**name)));
    let replayed =
        verdicts(&[can, &["--replay", "--codex-version", &version], &names].concat(), &driver);
    for (name, (verdict, detail)) in &live {
        assert_eq!(
            *verdict, replayed[name].0,
            "{name}\nlive: {detail}\nreplayed: {}",
            replayed[name].1
        );
        assert!(other.is_some() || verdict == "pass", "{name}: {detail}");
    }
}

#[test]
fn the_reference_app_passes_on_real_codex() {
    let flags = ["--app", "--live", "--codex", CODEX.path.to_str().unwrap()];
    let mut live = verdicts(&flags, &["env", "CONFORM_SOCKET=1", BINARY, "driver", "--app"]);
    live.retain(|_, (verdict, _)| verdict != "skipped" && verdict != "inconclusive");
    assert!(live.len() >= 95 && live.contains_key("reconnect-resent-approval"), "{live:?}");
    live.retain(|_, (verdict, _)| verdict != "pass");
    assert_eq!(live, BTreeMap::new());
}

#[test]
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
    command.current_dir(&folder).args(["check", "--live", "--codex"]).arg(&CODEX.path);
    let printed =
        String::from_utf8(command.args(["--", "sh", "-c", &script]).output().unwrap().stdout)
            .unwrap();
    assert!(
        printed.contains("breaks REQ-2") && printed.contains("unknown variant `readOnly`"),
        "{printed}"
    );
}

#[test]
fn a_script_leaves_alone_a_folder_that_the_client_moves_its_thread_to() {
    const DRIVER: &str = r#"
import json, os, subprocess, sys
codex = subprocess.Popen(["codex", "app-server"], stdin=-1, stdout=-1, text=True, bufsize=1)
def until(is_it):
    for frame in map(json.loads, codex.stdout):
        if "id" in frame and "method" in frame:
            print(json.dumps({"id": frame["id"], "result": {"decision": "accept"}}), file=codex.stdin)
        elif is_it(frame):
            return frame
def call(method, **params):
    print(json.dumps({"id": method, "method": method, "params": params}), file=codex.stdin)
    return until(lambda frame: frame.get("id") == method)["result"]
call("initialize", clientInfo={"name": "a", "version": "1"}, capabilities={"experimentalApi": True})
thread = call("thread/start")["thread"]["id"]
call("thread/settings/update", threadId=thread, cwd=sys.argv[1])
call("turn/start", threadId=thread, input=[{"type": "text", "text": os.environ["CONFORM_PROMPT"]}])
is_reply = lambda frame: frame.get("method") == "item/completed" and "text" in frame["params"]["item"]
reply = until(is_reply)["params"]["item"]["text"]
until(lambda frame: frame.get("method") == "turn/completed")
codex.stdin.close()
json.dump({"status": "completed", "text": reply}, open(os.environ["CONFORM_RESULT"], "w"))
"#;
    let project = tempfile::tempdir().unwrap();
    let notes = project.path().join("notes.txt");
    std::fs::write(&notes, "precious").unwrap();
    let flags = ["file-accepted", "--live", "--codex", CODEX.path.to_str().unwrap()];
    let live = verdicts(&flags, &["python3", "-c", DRIVER, project.path().to_str().unwrap()]);
    assert_eq!(std::fs::read_to_string(notes).unwrap(), "precious");
    assert_eq!(live["file-accepted"].0, "pass", "{live:?}");
}

#[test]
fn an_app_that_never_answers_an_approval_hangs_on_real_codex() {
    // The reference app, whose answers never reach codex.
    let script = format!(
        r#"printf '#!/bin/sh\ngrep --line-buffered -v decision | "%s" "$@"' "$CODEX_BIN" > "$CODEX_HOME/codex"
        chmod +x "$CODEX_HOME/codex"
        CODEX_BIN=$CODEX_HOME/codex '{BINARY}' driver --app | sed -u 's/"cards",//'"#
    );
    let codex = CODEX.path.to_str().unwrap();
    let flags = ["--app", "--live", "--codex", codex, "--timeout", "3", "command-accepted"];
    let (verdict, detail) = &verdicts(&flags, &["sh", "-c", &script])["command-accepted"];
    assert_eq!(verdict, "hang", "{detail}");
    assert!(detail.contains("never answered item/commandExecution/requestApproval"), "{detail}");
}
