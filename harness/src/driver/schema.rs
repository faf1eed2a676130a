//! Holds `docs/driver-protocol.schema.json` to the Rust types, and to what the harness accepts.

use std::borrow::Cow;

use regex::Regex;
use schemars::generate::SchemaSettings;
use schemars::transform::RestrictFormats;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::lines::{self, ActionResult, Command, Hello, InspectResult, Request, Trouble};
use super::messages::{read_done, read_hello, read_inspection, read_view};
use crate::case::{Action, Capability, Contract, DriverResult};
use crate::oracle::{Due, View};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/driver-protocol.schema.json");
const UPDATE: &str = "UPDATE=1 cargo test the_schema_is";

/// A word in an app's `can`.
pub struct Word;

impl JsonSchema for Word {
    fn schema_name() -> Cow<'static, str> {
        "Capability".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let mut words =
            Vec::from_iter(Contract::App.capabilities().iter().map(Capability::to_string));
        words.extend(lines::BASIC_COMMANDS.map(String::from));
        json_schema!({ "type": "string", "enum": words })
    }
}

/// An app driver's reply to a command. It never waits for codex, except after `list` and `reset`.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "the harness reads only the part that the command asks for")]
struct Reply {
    /// That of the command.
    id: u64,
    /// For `look`.
    view: Option<View>,
    #[serde(flatten)]
    trouble: Trouble,
    #[serde(flatten)]
    action: ActionResult,
    #[serde(flatten)]
    inspection: InspectResult,
}

/// The harness looks at such a member before it knows which type to read.
fn require(schema: &mut Value, member: &str, constant: Value) {
    schema["properties"][member] = json!({ "const": constant });
    let mut required = Vec::from_iter(schema["required"].as_array().into_iter().flatten().cloned());
    required.push(member.into());
    schema["required"] = required.into();
}

fn schema() -> Value {
    // A strict validator refuses formats such as `uint64`.
    let mut formats = RestrictFormats::default();
    formats.infer_from_meta_schema = false;
    let settings = SchemaSettings::draft2020_12().with_transform(formats);
    let mut written = settings.clone().for_serialize().into_generator();
    let mut read = settings.for_deserialize().into_generator();
    let lines = [
        read.subschema_for::<Hello>(),
        written.subschema_for::<Command<'_>>(),
        read.subschema_for::<Reply>(),
        read.subschema_for::<DriverResult>(),
    ];
    let mut definitions = read.take_definitions(true);
    definitions.extend(written.take_definitions(true));
    require(&mut definitions["Hello"], "conform", "hello".into());
    require(&mut definitions["Hello"], "version", lines::VERSION.into());
    require(&mut definitions["Reply"], "conform", "done".into());

    // `read_view` lets `busy` be null while a card is up.
    let view = &mut definitions["View"];
    view["properties"]["busy"]["type"] = json!(["boolean", "null"]);
    view["if"] = json!({ "properties": { "busy": { "type": "null" } } });
    view["then"] = json!({
        "properties": { "cards": { "type": "integer", "minimum": 1 } },
        "required": ["cards"],
    });
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$comment": format!("Generated from the Rust types by `{UPDATE}`. Do not edit."),
        "title": "The driver protocol of codex-conform",
        "anyOf": lines,
        "$defs": definitions,
    })
}

fn allows(definition: &str, value: &Value) -> bool {
    let schema = json!({ "$ref": format!("#/$defs/{definition}"), "$defs": schema()["$defs"] });
    jsonschema::is_valid(&schema, value)
}

/// `base` with each of `members` set to each of a few values, and left out.
fn variants(base: &Value, members: &str) -> Vec<Value> {
    let values = json!([
        null, true, 0, 1, -1, 0.5, 10_001, "cancel", "failed", {}, [], ["cards"], ["send"], ["plan"], [1],
        [{ "role": "user", "text": null }], [{ "busy": true }], [{ "status": "done" }], [{ "done": true }],
        [{ "status": "busy" }], [{ "text": 1, "busy": true, "done": true, "status": "done" }],
    ]);
    let mut variants = Vec::new();
    for member in members.split(' ') {
        let mut variant = base.clone();
        variant.as_object_mut().unwrap().remove(member);
        variants.push(variant.clone());
        for value in values.as_array().unwrap() {
            variant[member] = value.clone();
            variants.push(variant.clone());
        }
    }
    variants
}

fn members_of(definition: &str) -> String {
    let schema = schema();
    let members = schema["$defs"][definition]["properties"].as_object().unwrap().keys();
    Vec::from_iter(members.map(String::as_str).filter(|member| *member != "conform")).join(" ")
}

#[test]
fn the_schema_is_that_of_the_types() {
    let text = format!("{:#}\n", schema());
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(FILE, &text).unwrap();
    }
    assert!(std::fs::read_to_string(FILE).unwrap() == text, "{FILE} is stale. Run: {UPDATE}");
}

#[test]
fn it_allows_just_the_hellos_that_the_harness_reads() {
    for hello in variants(&json!({ "conform": "hello", "version": 1 }), &members_of("Hello")) {
        assert_eq!(allows("Hello", &hello), read_hello(&hello).is_ok(), "{hello}");
    }
}

#[test]
fn it_allows_just_the_views_that_the_harness_reads() {
    for base in [json!({ "busy": true }), json!({ "busy": null, "cards": 1 })] {
        for view in variants(&base, &members_of("View")) {
            let is_read = read_view(&json!({ "view": view })).is_ok();
            assert_eq!(allows("View", &view), is_read, "{view}");
        }
    }
}

#[test]
fn it_allows_just_the_replies_that_the_harness_reads() {
    let base = json!({ "conform": "done", "id": 1 });
    for reply in variants(&base, "as threads doubt text") {
        let is_read = read_done(&reply).is_ok() && read_inspection(&reply).is_ok();
        assert_eq!(allows("Reply", &reply), is_read, "{reply}");
    }
}

#[test]
fn it_allows_each_kind_of_command_but_not_without_a_member() {
    let action = Action::Fork { chat: "main".into(), into: "copy".into() };
    let due = Due::default();
    for request in [
        Request::Action(&action),
        Request::Action(&Action::Reconnect),
        Request::Look { chat: "main" },
        Request::Inspect { chat: "main", purpose: super::Purpose::Sample, due: &due },
        Request::Reset { deadline_ms: None },
    ] {
        let command = json!(Command { request, id: 1, wait_ms: None });
        assert!(allows("Command", &command), "{command}");
        for member in command.as_object().unwrap().keys() {
            let mut less = command.clone();
            less.as_object_mut().unwrap().remove(member);
            assert!(!allows("Command", &less), "{less}");
        }
    }
}

#[test]
fn it_allows_each_example_of_the_manual() {
    let page = std::fs::read_to_string(FILE.replace(".schema.json", ".md")).unwrap();
    let example = Regex::new(r"(?m)^(?:driver +|check +)?(\{.*(?:\n .*)?)$").unwrap();
    let examples = Vec::from_iter(example.captures_iter(&page).map(|found| found[1].to_owned()));
    assert!(!examples.is_empty());
    for text in examples {
        assert!(jsonschema::is_valid(&schema(), &serde_json::from_str(&text).unwrap()), "{text}");
    }
}
