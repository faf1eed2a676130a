//! The secrets in the environment of `record`, `replay` and `shim` stay out of what they write.

use std::env::consts::EXE_SUFFIX;
use std::path::Path;
use std::process::Command;

use assert_cmd::prelude::*;
use base64::{Engine, prelude::BASE64_STANDARD};
use codex_projection::Side;
use predicates::{prelude::*, str::contains};
use serde_json::{Value, json};

use crate::record::{frames, record};
use crate::{Peer, TestFolder, recorded};

/// No rule knows its shape.
const SECRET: &str = "plum \"hush\"/é tree";

/// Records `input` as it goes to a server that repeats it on stdout and on stderr.
fn through_proxy(dir: &TestFolder, secret: &str, input: &str) {
    let mut command = assert_cmd::Command::from(dir.command(&record("tee copy; cat copy >&2")));
    command
        .env("DB_PASSWORD", secret)
        .write_stdin(input)
        .assert()
        .success()
        .stdout(input.to_owned());
}

fn sent(dir: &TestFolder) -> Vec<Value> {
    let recording = dir.recording("out.jsonl");
    let frames = frames(&recording, Side::Client).into_iter();
    frames.filter_map(|frame| serde_json::from_slice(frame).ok()).collect()
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_value_is_masked_however_it_is_spelled() {
    let frame = json!({ "method": "x", "params": { "text": format!("a {SECRET} b"), SECRET: 1 } });
    let escaped = frame.to_string().replace('é', "\\u00e9").replace('/', "\\/");
    let output = json!({ "params": { "deltaBase64": BASE64_STANDARD.encode(SECRET) } });
    let dir = TestFolder::new();
    through_proxy(&dir, SECRET, &format!("{frame}\n{escaped}\n{output}\nsay {SECRET}\n"));
    assert!(!dir.read("out.jsonl").contains("hush"));
    let masked = json!({ "method": "x", "params": { "text": "a [masked] b", "[masked]": 1 } });
    let output = json!({ "params": { "deltaBase64": BASE64_STANDARD.encode("[masked]") } });
    assert_eq!(sent(&dir), [masked.clone(), masked, output]);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_value_is_masked_however_deltas_cut_it_and_they_still_add_up() {
    let text: Vec<_> = format!("a {SECRET}{SECRET} b\n{SECRET}").chars().collect();
    for (size, is_one_write) in [(1, true), (3, false), (7, true), (25, false)] {
        let dir = TestFolder::new();
        let mut command = dir.command(&record("cat"));
        command.env("DB_PASSWORD", SECRET);
        let mut client = Peer::spawn(command);
        for piece in text.chunks(size) {
            for item in ["one", "two"] {
                let params = json!({ "itemId": item, "delta": String::from_iter(piece) });
                client.send(json!({ "method": "item/agentMessage/delta", "params": params }));
                if !is_one_write {
                    client.wait("item/agentMessage/delta");
                }
            }
        }
        client.leave().assert().success();
        let frames = sent(&dir);
        let own = frames.iter().filter(|frame| frame["params"]["itemId"] == "two");
        let sum: String = own.map(|frame| frame["params"]["delta"].as_str().unwrap()).collect();
        assert_eq!(sum, "a [masked][masked] b\n[masked]", "in pieces of {size}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_value_that_is_a_word_of_the_protocol_leaves_the_session_whole() {
    let session = codex_projection::Recording::parse(recorded("plain-turn").as_bytes()).unwrap().0;
    let lines = frames(&session, Side::Server).join(&b'\n');
    let lines = String::from_utf8(lines).unwrap() + "\n";
    for word in ["completed", "threadId", "agentMessage", "turn", "never", "result"] {
        let dir = TestFolder::new();
        let note = json!({ "method": "x", "params": { "text": word } });
        through_proxy(&dir, word, &format!("{lines}{note}\n"));
        let mut kept = sent(&dir);
        assert_eq!(kept.pop().unwrap()["params"]["text"], "[masked]");
        let original = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert_eq!(kept, Vec::from_iter(original), "{word}");
    }
}

#[test]
fn a_replay_and_its_shims_write_and_print_none() {
    let dir = TestFolder::new();
    let run = |args: &[&str]| dir.command(args).env("MY_TOKEN", SECRET).assert().success();
    run(&["shim", "inner", "--replay", "plain-turn", "--report", "reports/report"]);
    let inner = format!("inner/codex{EXE_SUFFIX}");
    run(&["shim", "outer", "--record", "sessions", "--codex", &inner]);
    let mut shim = Command::new(dir.path("outer/codex"));
    shim.arg("app-server");
    let replay = dir.command(&["replay", "plain-turn", "--record", "sessions"]);
    for mut command in [shim, replay] {
        command.env("MY_TOKEN", SECRET);
        let mut client = Peer::spawn(command).greet();
        client.send(json!({ "apiKey": "hush".repeat(30) }));
        client.send(json!([SECRET]));
        client.call("account/login/start", json!({ "type": "wrong", "apiKey": "hush-hush" }));
        client.call("thread/start", json!({ "sandbox": SECRET }));
        let thread = client.start_thread();
        client.say(&thread, SECRET);
        client.reply();
        assert_eq!(client.last_item("userMessage")["content"][0]["text"], SECRET);
        client.leave().assert().stderr(contains("refuses").and(contains("hush").not()));
    }
    let files = walkdir::WalkDir::new(dir.path("")).into_iter().map(Result::unwrap);
    let mut masked = 0;
    // On Windows, a shim is a copy of the program.
    let is_copy = |path: &Path| path.extension().is_some_and(|extension| extension == "exe");
    for file in files.filter(|file| file.file_type().is_file() && !is_copy(file.path())) {
        let text = std::fs::read_to_string(file.path()).unwrap();
        assert_eq!(text.lines().find(|line| line.contains("hush")), None, "{file:?}");
        masked += usize::from(text.contains("[masked]"));
    }
    assert_eq!(masked, 4, "two recordings, the report and the state");
}

#[test]
fn an_error_repeats_none_from_the_command_line() {
    for args in [
        &["record", "-o", "a", "--", "OTHER_KEY=hush", "codex"][..],
        &["record", "-o", "a", "--", "codex", "--listen", "ws://me:hush@127.0.0.1:1"],
        &["replay", "plain-turn", "app-server", "-c", SECRET],
        &["replay", "plain-turn", SECRET],
    ] {
        let run = TestFolder::new().command(args).env("MY_TOKEN", SECRET).assert();
        run.code(2).stderr(contains("error: ").and(contains("hush").not()));
    }
}
