//! `import`, on real sessions as many tools would have logged them.

use codex_projection::{Recording, Side};
use predicates::str::contains;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::import::{frames, import, log_as};
use crate::{TestFolder, recorded};

const SESSIONS: [&str; 4] =
    ["colliding-request-id", "reconnect-interrupted-approval", "several-pending", "stop-hook"];

fn truth(scenario: &str) -> Vec<(Side, Value)> {
    frames(&Recording::parse(recorded(scenario).as_bytes()).unwrap().0)
}

fn word(is_server: bool) -> &'static str {
    if is_server { "recv" } else { "send" }
}

fn pretty(frame: &str) -> String {
    format!("{:#}", frame.parse::<Value>().unwrap())
}

fn each_line(text: &str, wrap: impl Fn(&str) -> String) -> String {
    text.lines().map(wrap).collect::<Vec<_>>().join("\n")
}

fn in_pieces(frame: &str, wrap: impl Fn(String) -> Value) -> String {
    let signs: Vec<_> = frame.chars().chain(['\n']).collect();
    signs.chunks(53).map(|piece| format!("{}\n", wrap(piece.iter().collect()))).collect()
}

/// As Python prints a dict, or Node an object.
fn printed(value: &Value, is_python: bool) -> String {
    let text = |text: &str| format!("'{}'", text.escape_debug());
    match value {
        Value::String(own) => text(own),
        Value::Null if is_python => "None".into(),
        Value::Bool(is_true) if is_python => if *is_true { "True" } else { "False" }.into(),
        Value::Array(all) => format!(
            "[{}]",
            Vec::from_iter(all.iter().map(|one| printed(one, is_python))).join(", ")
        ),
        Value::Object(all) => {
            let key =
                |key: &str| if is_python || key.contains('.') { text(key) } else { key.into() };
            let members =
                all.iter().map(|(name, one)| format!("{}: {}", key(name), printed(one, is_python)));
            format!("{{{}}}", Vec::from_iter(members).join(", "))
        }
        other => other.to_string(),
    }
}

/// A notification of the server's as `form` has it, given its method and params. Others stay.
fn notified(is_server: bool, frame: &str, form: impl Fn(&str, Value) -> String) -> String {
    let json: Value = frame.parse().unwrap();
    match json["method"]
        .as_str()
        .filter(|name| is_server && json["id"].is_null() && name.contains('/'))
    {
        Some(method) => form(method, json["params"].clone()),
        None => frame.into(),
    }
}

fn inner(object: &str) -> &str {
    &object[1..object.len() - 1]
}

/// As `id=1 method=a params={…}`, if it has a payload.
fn fields(frame: &str, payload: fn(&Value) -> String) -> String {
    let json: Value = frame.parse().unwrap();
    let field = |key: &str| Some(format!(" {key}={}", json.get(key)?));
    match ["params", "result", "error"].into_iter().find(|key| json[key].is_object()) {
        Some(key) => format!(
            "rpc{} {key}={}",
            ["id", "method"].into_iter().filter_map(field).collect::<String>(),
            payload(&json[key])
        ),
        None => frame.into(),
    }
}

fn numbered(frame: &str) -> String {
    let json: Value = frame.parse().unwrap();
    match (json["id"].as_u64(), json["method"].as_str()) {
        (Some(id), Some(method)) => format!("request #{id} {method} {}", json["params"]),
        (Some(id), None) if json["result"].is_object() => {
            format!("response #{id} {}", json["result"])
        }
        _ => frame.into(),
    }
}

type Form = fn(usize, bool, &str) -> String;

#[rustfmt::skip]
const FORMS: [(&str, Form); 42] = [
    ("bare", |_, _, frame| frame.into()),
    ("jq", |_, _, frame| pretty(frame)),
    ("arrows", |n, server, frame| format!("[{n} ms] {} {frame} ({n} bytes)", if server { "<-" } else { "->" })),
    ("one side prefixed", |_, server, frame| format!("{}{frame}", if server { "[server] " } else { "" })),
    ("a label for each kind", |_, _, frame| format!("{} {frame}", if frame.starts_with(r#"{"method"#) { "event" } else { "rpc" })),
    ("stderr glued on", |n, _, frame| format!("{}{frame}", if n % 7 == 3 { "WARN {a=1}: retrying" } else { "" })),
    ("dir and msg", |_, server, frame| format!(r#"{{"dir":"{}","msg":{frame}}}"#, ["in", "out"][server as usize])),
    ("type and frame", |_, server, frame| format!(r#"{{"type":"{}","label":"x","frame":{frame}}}"#, word(server))),
    ("run and line", |n, server, frame| json!({ "ts": n, "run": "a", "seq": n, "dir": word(server), "line": frame }).to_string()),
    ("raw", |n, server, frame| json!({ "ts": n, "dir": word(!server), "raw": frame, "ch": "rpc" }).to_string()),
    ("data", |n, _, frame| format!(r#"{{"level":"debug","msg":"rpc","line":{n},"data":{frame}}}"#)),
    ("pino", |_, server, frame| format!(r#"{{"level":20,"pid":7,"rpc":{frame},"msg":"{}"}}"#, word(server))),
    ("pino, spread", |_, server, frame| format!(r#"{{"level":20,"pid":7,"name":{{"id":1}},"msg":"{}",{}"#, word(server), &frame[1..])),
    ("winston", |_, server, frame| json!({ "level": "debug", "message": format!("{}: {frame}", word(server)) }).to_string()),
    ("slog", |_, server, frame| format!("level=DEBUG msg={} frame={}", word(server), json!(frame))),
    ("tracing", |_, server, frame| format!("\x1b[34mDEBUG\x1b[0m conn{{id=1}}: {} line={frame:?}", word(server))),
    ("tracing as JSON", |_, _, frame| json!({ "fields": { "frame": frame }, "spans": [{ "id": 1 }] }).to_string()),
    ("docker around pino", |_, _, frame| json!({ "log": format!("{}\n", json!({ "msg": frame })), "stream": "stderr" }).to_string()),
    ("docker, cut", |_, _, frame| in_pieces(frame, |piece| json!({ "log": piece, "stream": "stdout" }))),
    ("docker, pretty", |_, _, frame| each_line(&pretty(frame), |line| json!({ "log": format!("{line}\n") }).to_string())),
    ("chunks", |_, server, frame| in_pieces(frame, |piece| json!({ "dir": word(server), "data": piece }))),
    ("compose", |_, _, frame| each_line(&format!("got {}", pretty(frame)), |line| format!("web-1  | {line}"))),
    ("only on stderr", |_, _, frame| json!({ "stream": "stderr", "line": frame }).to_string()),
    ("Markdown", |_, server, frame| format!("**{}**\n\n```json\n{}\n```", word(server), pretty(frame))),
    ("a table", |n, _, frame| format!("| {n} | `{}` |", frame.replace('|', r"\|"))),
    ("CSV", |n, server, frame| format!("{n},{},\"{}\"", word(server), frame.replace('"', "\"\""))),
    ("Python's bytes", |_, _, frame| format!("DEBUG:root:b'{}\\n'", frame.replace('\\', r"\\").replace('\'', r"\'"))),
    ("Python's dict", |_, server, frame| format!("{} {}", word(server), printed(&frame.parse().unwrap(), true))),
    ("Node", |_, server, frame| format!("{} {}", word(server), printed(&frame.parse().unwrap(), false))),
    ("Node, prefixed", |_, _, frame| format!("app {{\napp   {}\napp }}", inner(&printed(&frame.parse().unwrap(), false)))),
    ("Rust", |_, _, frame| format!("got {:?}", frame.parse::<Value>().unwrap())),
    ("a dict in quotes", |_, _, frame| format!("frame={:?}", printed(&frame.parse().unwrap(), true))),
    ("fields", |_, _, frame| fields(frame, |value| value.to_string())),
    ("quoted fields", |_, _, frame| fields(frame, |value| json!(value.to_string()).to_string())),
    ("numbered", |_, _, frame| numbered(frame)),
    ("C", |_, _, frame| format!("write(5, \"{}\")", json!(frame).to_string().trim_matches('"').replace('e', r"\145"))),
    ("Kubernetes", |_, _, frame| format!("2026-01-01T00:00:00Z stdout P {}\n2026-01-01T00:00:00Z stdout F {}", &frame[..15], &frame[15..])),
    ("flattened", |_, server, frame| notified(server, frame, |method, mut params| { params["type"] = method.into(); params.to_string() })),
    ("an event", |_, server, frame| notified(server, frame, |method, params| json!({ "event": method, "payload": params }).to_string())),
    ("the method in front", |_, server, frame| notified(server, frame, |method, params| format!("notified {method} {params}"))),
    ("logged twice", |_, server, frame| format!("raw {frame}\n{}", if server { format!("handling {frame}") } else { String::new() })),
    ("among the tool's own", |n, _, frame| format!("rpc {frame}\n{}", OWN[n % OWN.len()])),
];

const OWN: [&str; 7] = [
    r#"{"note":"slow call","method":"turn/start"}"#,
    r#"{"level":"info","msg":"done","id":2,"method":"thread/start","ms":3}"#,
    r#"{"method":"GET","url":"/"}"#,
    r#"job {"id":700,"result":"ok"}"#,
    r#"{"event":"turn/completed","threadId":"x","ms":3}"#,
    r#"rpc {"jsonrpc":"2.0","id":2,"method":"tools/list"}"#,
    r#"rpc {"jsonrpc":"2.0","id":2,"result":{"tools":[]}}"#,
];

#[test]
fn each_form_gives_every_frame_and_its_true_sender() {
    FORMS.par_iter().for_each(|(name, form)| {
        for scenario in SESSIONS {
            let dir = import(log_as(scenario, |n, server, frame| Some(form(n, server, frame))));
            assert!(frames(&dir.recording("out.jsonl")) == truth(scenario), "{name}: {scenario}");
        }
    });
}

#[test]
fn so_does_a_whole_document_and_a_log_with_its_newest_line_first() {
    let truth = truth("several-pending");
    let all = || truth.iter().map(|(_, frame)| frame);
    let messages = all().map(|frame| json!({ "opcode": 1, "data": frame.to_string() }));
    for log in [
        Value::from_iter(all().cloned()).to_string(),
        format!(
            "{:#}",
            json!({ "log": { "entries": [{ "_webSocketMessages": Value::from_iter(messages) }] } })
        ),
        all().map(|frame| format!("Content-Length: 1\r\n\r\n{frame}")).collect(),
        all().rev().map(|frame| format!("{frame}\n")).collect(),
    ] {
        assert!(frames(&import(&*log).recording("out.jsonl")) == truth, "{log:.200}");
    }
}

/// What a user would see.
fn rows(dir: &TestFolder) -> Vec<Value> {
    let session = dir.reduce("out.jsonl")["sessions"][0].take();
    let rows = ["turns", "messages", "approvals"]
        .into_iter()
        .flat_map(|table| session[table].as_array().unwrap());
    rows.map(|row| json!([row["phase"], row["text"], row["status"], row["state"], row["decision"]]))
        .collect()
}

#[test]
fn the_two_directions_can_be_logged_apart() {
    for scenario in SESSIONS.into_iter().chain(["interrupt", "steer", "turn-before-response"]) {
        let side =
            |wanted| log_as(scenario, |_, server, frame| (server == wanted).then(|| frame.into()));
        let (dir, together) =
            (TestFolder::new(), import(log_as(scenario, |_, _, frame| Some(frame.into()))));
        dir.write("sent", side(false));
        dir.write("received", side(true));
        dir.write("both", side(false) + &side(true));
        for logs in [&["received", "sent"][..], &["both"]] {
            let run = dir.run(&[&["import", "--force", "-o", "out.jsonl"], logs].concat());
            run.success().stderr(contains("logged apart"));
            assert_eq!(rows(&dir), rows(&together), "{scenario}");
        }
    }
}

#[test]
fn an_excerpt_with_no_start_has_its_thread() {
    let whole = log_as("command-accepted", |_, _, frame| Some(frame.into()));
    let excerpt = &whole[whole.find(r#"{"method":"turn/started""#).unwrap()..];
    let again = r#"{"id":1,"method":"initialize","params":{}}"#;
    for end in [r#"{"id":9,"method":"model/list","params":{}}"#, again] {
        assert_eq!(rows(&import(format!("{excerpt}{end}"))), rows(&import(&*whole)));
    }
}

#[test]
fn frames_that_cannot_be_read_are_located_and_many_are_refused() {
    let cut = |is_cut: fn(usize) -> bool| {
        let log = log_as("plain-turn", |n, _, frame| {
            Some(format!("got {}", if is_cut(n) { &frame[..20] } else { frame }))
        });
        TestFolder::new().run_with(&["import", "-", "-o", "out.jsonl"], log)
    };
    cut(|n| n == 8)
        .success()
        .stderr(contains("line 9 was skipped: it looks like a frame"))
        .stderr(contains("lines skipped: 1, of which look like frames: 1"));
    cut(|n| n % 2 == 1).code(2).stderr(contains("another session; line 2:"));
}

#[test]
fn deeply_nested_scraps_are_refused() {
    for scrap in [r#"{"a":"#, "{a:", "{\n", r#"{\""#, "[", r#"'{"a"#] {
        let log = format!("{{\"a\":{}", scrap.repeat(30_000));
        TestFolder::new().run_with(&["import", "-", "-o", "out.jsonl"], log).code(2);
    }
}
