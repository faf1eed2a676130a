//! What an app's driver prints, held to what `docs/driver-protocol.md` says of it.

use codex_projection::{fuzzing::Check, whole_input};
use serde_json::{Value, json, value::RawValue};

use crate::driver::messages::{read_hello, read_reply, read_view};
use crate::oracle::View;

const WORDS: &str = "messages cards children tokens streaming interrupt steer compact open \
    reconnect chats socket shared deadline rendered tools asks error steps reload list archive \
    fork undo review queue inspect reset";

/// An error goes into a report, so it quotes only so much of a line.
const MAX_ERROR_CHARS: usize = 1000;

/// Any bytes on a driver's stdout.
#[derive(Debug)]
pub struct DriverLines(Vec<u8>);

whole_input!(DriverLines);

impl Check for DriverLines {
    const MAX_BYTES: usize = 2 << 10;

    fn seeds() -> Vec<Vec<u8>> {
        let done = |view| json!({ "conform": "done", "id": 2, "view": view }).to_string();
        let can = Vec::from_iter(WORDS.split(' '));
        let seeds = [
            json!({ "conform": "hello", "version": 1, "can": can, "lagMs": 200, "probe": false })
                .to_string(),
            r#"{"conform":"hello","version":1,"can":["cards",{"steer":true}],"lagMs":0.5}"#.into(),
            "starting\r\n{\"level\":\"info\"}\n{\"conform\":\"done\",\"id\":1,\"error\":\"no\"}"
                .into(),
            r#"{"conform":"done","id":2,"view":{"busy":false,"reply":"\ud83d\ude00 \\n"}}"#.into(),
            r#"{"conform":"hello","version":1,"parallel":false,"closes":"no"}"#.into(),
            done(json!({ "busy": true, "outcome": null, "reply": null })),
            done(json!({ "busy": null, "cards": 1 })),
            done(json!({ "busy": false, "outcome": "completed", "reply": "word ".repeat(250) })),
            done(json!({
                "busy": true,
                "outcome": "interrupted",
                "messages": [{ "role": "user", "text": "Grüße" }, { "role": null, "text": null }],
                "cards": 1,
                "children": [{ "busy": false, "text": "Done." }],
                "tokens": 120,
            })),
            done(json!({
                "busy": false,
                "tools": [{ "status": "done", "text": "ls", "output": "a" }, { "status": "stopped" }],
                "asks": ["touch marker"],
                "error": "It broke.",
                "steps": [{ "text": "Measure", "done": true }],
            })),
        ];
        seeds.map(String::into_bytes).into()
    }

    /// No reply is taken for logging. What is well formed is read as it was written, and anything
    /// else gets a short error.
    fn check(&self) {
        for line in self.0.split(|byte| *byte == b'\n') {
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            let marked = read_reply(&["\u{feff}".as_bytes(), line, b"\r"].concat());
            if !line.starts_with("\u{feff}".as_bytes()) {
                assert_eq!(marked, read_reply(line), "a BOM or a CR made a difference");
            }
            if let Some(is_reply) = is_reply(line) {
                assert_eq!(marked.is_some(), is_reply, "a reply or logging?");
            }
            if let Some(reply) = marked {
                check_hello(&reply);
                check_view(&reply);
            }
        }
    }
}

/// None for JSON that is past a limit which the standard lets a parser set.
fn is_reply(line: &[u8]) -> Option<bool> {
    // A raw value is held to the grammar alone.
    let Ok(json) = serde_json::from_slice::<&RawValue>(line) else { return Some(false) };
    // The grammar allows half of a surrogate pair. This makes letters of all halves.
    let plain = json.get().replace(r"\ud", r"\u1").replace(r"\uD", r"\u2");
    Some(serde_json::from_str::<Value>(&plain).ok()?.get("conform").is_some())
}

fn check_hello(hello: &Value) {
    let can = &hello["can"];
    let lag = &hello["lagMs"];
    let ms = if lag.is_null() { Some(50.0) } else { lag.as_f64() };
    let ms = ms.filter(|ms| (0.0..=10_000.0).contains(ms));
    let is_known =
        |one: &Value| WORDS.split(' ').chain(["send", "look", "answer"]).any(|word| one == word);
    let has_words = can.is_null() || can.as_array().is_some_and(|can| can.iter().all(is_known));
    let switches = ["probe", "parallel", "closes"].map(|member| &hello[member]);
    let has_switches = switches.iter().all(|one| one.is_null() || one.is_boolean());
    let is_valid = hello["version"] == 1 && has_words && ms.is_some() && has_switches;
    let Some(read) = accepted(read_hello(hello), is_valid, hello) else { return };
    let named = can.as_array().into_iter().flatten();
    let is_named = |word: &str| named.clone().any(|one| one == word);
    let known =
        WORDS.split(' ').filter(|word| is_named(word) || (*word == "shared" && is_named("socket")));
    assert_eq!(json!(read.can), Value::from_iter(known), "in {hello}");
    assert!(ms.is_some_and(|ms| (read.lag.as_secs_f64() * 1000.0 - ms).abs() < 0.001));
}

fn check_view(done: &Value) {
    let view = &done["view"];
    let is_valid = done["error"].is_null() && is_view(view);
    let Some(read) = accepted(read_view(done), is_valid, done) else { return };
    let View {
        busy,
        outcome,
        reply,
        messages,
        cards,
        children,
        tokens,
        tools,
        asks,
        error,
        steps,
        ..
    } = read;
    assert_eq!(busy, view["busy"] != false);
    let plain = ["outcome", "reply", "cards", "tokens", "asks", "error"].map(|key| &view[key]);
    assert_eq!(json!([outcome, reply, cards, tokens, asks, error]), json!(plain));

    let written = |list: &str, key: &str| {
        let entry = |one: &Value| json!([one[key], one["text"]]);
        view[list].as_array().map(|list| Vec::from_iter(list.iter().map(entry)))
    };
    let messages = messages.map(|all| all.iter().map(|one| json!([one.role, one.text])).collect());
    assert_eq!(messages, written("messages", "role"));
    let children = children.map(|all| all.iter().map(|one| json!([one.busy, one.text])).collect());
    assert_eq!(children, written("children", "busy"));
    let tools =
        tools.map(|all| all.iter().map(|one| json!([one.status.word(), one.text])).collect());
    assert_eq!(tools, written("tools", "status"));
    let steps = steps.map(|all| all.iter().map(|one| json!([one.done, one.text])).collect());
    assert_eq!(steps, written("steps", "done"));
}

fn is_view(view: &Value) -> bool {
    let is_text = |value: &Value| value.is_null() || value.is_string();
    let is_count = |value: &Value| value.is_null() || value.is_u64();
    let is_list = |list: &Value, fits: &dyn Fn(&Value) -> bool| {
        let is_entry = |one: &Value| one.is_object() && is_text(&one["text"]) && fits(one);
        list.is_null() || list.as_array().is_some_and(|list| list.iter().all(is_entry))
    };
    let outcomes = ["completed", "failed", "interrupted", "error"];
    let statuses = ["running", "done", "failed", "declined", "stopped"];
    let is_tool =
        |one: &Value| statuses.iter().any(|word| one["status"] == *word) && is_text(&one["output"]);
    let asks = &view["asks"];
    let omits_busy = view.get("busy") == Some(&Value::Null) && view["cards"].as_u64() > Some(0);
    (view["busy"].is_boolean() || omits_busy)
        && is_text(&view["error"])
        && (asks.is_null() || asks.as_array().is_some_and(|all| all.iter().all(Value::is_string)))
        && is_list(&view["tools"], &is_tool)
        && is_list(&view["steps"], &|one| one["done"].is_boolean())
        && (view["outcome"].is_null() || outcomes.iter().any(|word| view["outcome"] == *word))
        && is_text(&view["reply"])
        && is_count(&view["cards"])
        && is_count(&view["tokens"])
        && is_list(&view["messages"], &|one| is_text(&one["role"]))
        && is_list(&view["children"], &|one| one["busy"].is_boolean())
}

fn accepted<T>(read: Result<T, String>, is_valid: bool, reply: &Value) -> Option<T> {
    let error = read.as_ref().err();
    assert_eq!(error.is_none(), is_valid, "{reply} got the error {error:?}");
    assert!(error.is_none_or(|why| why.chars().count() <= MAX_ERROR_CHARS), "{error:?}");
    read.ok()
}
