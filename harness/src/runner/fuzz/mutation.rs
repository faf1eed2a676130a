//! Changes that a user, a model or another codex could make to a real session, as the transforms of a scenario.

use std::collections::HashMap;

use anyhow::Result;
use codex_projection::{Recording, Side};
use fastrand::Rng;
use semver::Version;
use serde_json::{Value, json};

use super::respelling::{self, Respelling};
use crate::case::corpus::Corpus;
use crate::case::releases::RESULT_EDITS;
use crate::case::{ExpectedAnswer, Label, OneOrMany, Scenario, TurnStatus, corpus};
use crate::codex::schema::{ExtensionPoint, Schema, Validator};
use crate::protocol::payload::each_string;
use crate::protocol::{MAIN, Method, Names, Rule, exchanges};

#[derive(Clone, Debug, PartialEq)]
pub struct Mutation {
    pub kind: Kind,
    rule: Rule,
    pub summary: String,
    /// Null if it only respells.
    transform: Value,
    /// It makes the status of the root's turn unknown, so any outcome is right.
    frees_status: bool,
    /// It comes before the transform.
    respelling: Option<Respelling>,
}

/// In the order in which they are applied: those that pick a frame by its number go before those
/// that add or move frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Edit,
    Release,
    Prompt,
    Reply,
    Notification,
    Item,
    Request,
    RequestId,
    Move,
    Interleave,
    Delivery,
}

/// A real session, and every mutation of it, in groups that are equally likely.
pub struct Seed<'a> {
    pub scenario: &'a Scenario,
    groups: Vec<Vec<Mutation>>,
}

impl Mutation {
    fn new(kind: Kind, rule: Rule, summary: String, transform: Value) -> Self {
        Self { kind, rule, summary, transform, frees_status: false, respelling: None }
    }

    fn after(self, respelling: Respelling) -> Self {
        Self { respelling: Some(respelling), ..self }
    }
}

impl<'a> Seed<'a> {
    /// None unless `scenario` is a live case for the basic driver, with one right outcome.
    pub fn new(
        scenario: &'a Scenario,
        codex: &Version,
        schemas: [&Schema; 2],
    ) -> Result<Option<Self>> {
        let is_plain = |check: &crate::case::CheckSection| {
            check.needs.is_none()
                && (check.status.0 == [TurnStatus::Completed]
                    || !check.status.0.contains(&TurnStatus::Completed))
        };
        if scenario.label() != Label::Live
            || corpus::why_unusable(scenario, codex)?.is_some()
            || !scenario.check().is_some_and(is_plain)
        {
            return Ok(None);
        }
        let recording = Corpus::holding(scenario, codex).recording(codex, scenario)?;
        let frames = frames(&recording, schemas[0]);
        let mut values = Vec::new();
        let mut fields = Vec::new();
        for frame in &frames {
            new_values_and_fields(frame, schemas, &mut values, &mut fields);
        }
        let groups = [
            values.clone(),
            values,
            fields,
            insertions(&frames),
            timings(&frames),
            splits(scenario),
            markup(scenario, &recording),
            older_results(&frames),
        ];
        Ok(Some(Self {
            scenario,
            groups: groups.into_iter().filter(|group| !group.is_empty()).collect(),
        }))
    }

    /// One to three mutations. New values come up twice as often, since they break the most clients.
    pub fn pick(&self, random: &mut Rng) -> Vec<Mutation> {
        let mut picked = Vec::new();
        for _ in 0..random.usize(1..=3) {
            let group = &self.groups[random.usize(..self.groups.len())];
            let mut mutation = group[random.usize(..group.len())].clone();
            for pointer in ["/interleave", "/deliver/chunks"] {
                if let Some(seed) = mutation.transform.pointer_mut(pointer) {
                    *seed = random.u32(..).into();
                }
            }
            // Two of any other kind could undo each other, or share an id.
            if picked
                .iter()
                .all(|other: &Mutation| mutation.kind == Kind::Edit || other.kind != mutation.kind)
            {
                picked.push(mutation);
            }
        }
        picked.sort_by_key(|mutation| mutation.kind);
        picked
    }

    /// The text of a scenario file with these mutations.
    pub fn yaml(&self, codex: &Version, mutations: &[Mutation]) -> Result<String> {
        let mut check = self.scenario.check().cloned().expect("a seed is a case");
        let summaries: Vec<_> = mutations.iter().map(|mutation| &*mutation.summary).collect();
        if !mutations.is_empty() {
            check.rule = OneOrMany(mutations.iter().map(|mutation| mutation.rule).collect());
            check.rule.0.dedup();
            check.why = "A session may have this, and the outcome must not change.".into();
            check.seen = Some(false);
        }
        if mutations.iter().any(|mutation| mutation.frees_status) {
            check.status.0 = vec![
                TurnStatus::Completed,
                TurnStatus::Failed,
                TurnStatus::Interrupted,
                TurnStatus::Error,
            ];
        }
        if mutations.iter().any(|mutation| mutation.rule == Rule::UNK_2) {
            check.answer = ExpectedAnswer::Refuse;
        }
        check.racy = mutations.iter().any(|mutation| mutation.rule == Rule::TURN_6);
        let mut check = json!(check);
        let mut derive = Vec::new();
        for mutation in mutations {
            if let Some(Respelling { text, with }) = &mutation.respelling {
                if let Some(replies) = check.get_mut("reply") {
                    each_string(replies, &mut |reply| *reply = reply.replace(text, with));
                }
                derive.push(json!({ "replace": { "text": text, "with": with } }));
            }
            if !mutation.transform.is_null() {
                derive.push(mutation.transform.clone());
            }
        }
        let file = json!({
            "title": format!("{}, where {}", self.scenario.name, summaries.join(", and ")),
            "from": self.scenario.name,
            "codex": format!("={codex}"),
            "derive": derive,
            "check": check,
        });
        Ok(serde_saphyr::to_string(&file)?)
    }
}

/// A frame that the first client got.
struct Sent {
    /// Its method, or that of its request.
    name: String,
    method: Method,
    is_request: bool,
    pattern: Value,
    /// With the scenario's names in place of ids.
    json: Value,
    /// The pointer to its payload, and that payload's definition.
    payload: Option<(&'static str, String)>,
}

fn frames(recording: &Recording, schema: &Schema) -> Vec<Sent> {
    let names = Names::in_recording(&recording.records);
    let validator = Validator::new(schema);
    let mut counts = HashMap::new();
    let mut sent = Vec::new();
    for paired in exchanges(&recording.records).filter(|paired| paired.from == Side::Server) {
        let mut json = paired.record.json().unwrap_or_default();
        let method = paired.method_name();
        names.label(&mut json);
        let known = validator.method(paired.direction(), method).cloned();
        let (mut pattern, payload) =
            match (paired.frame.method(), json["params"]["threadId"].as_str()) {
                (None, _) => (
                    json!({ "reply_to": method }),
                    Some("/result").zip(known.and_then(|known| known.result)),
                ),
                (_, thread) => (
                    json!({ "method": method, "thread": thread.unwrap_or(MAIN) }),
                    Some("/params").zip(known.and_then(|known| known.params)),
                ),
            };
        pattern["nth"] =
            json!(*counts.entry(pattern.to_string()).and_modify(|count| *count += 1).or_insert(1));
        if paired.record.conn == 1 {
            let is_request = paired.is_request_of(Side::Server);
            sent.push(Sent {
                name: method.into(),
                method: paired.method(),
                is_request,
                pattern,
                json,
                payload,
            });
        }
    }
    sent
}

/// New values and new fields in one frame. Where the newer schema has a real new value, it is used.
fn new_values_and_fields(
    frame: &Sent,
    [schema, newer]: [&Schema; 2],
    values: &mut Vec<Mutation>,
    fields: &mut Vec<Mutation>,
) {
    let Some((at, definition)) = &frame.payload else { return };
    let mut extension_points = Vec::new();
    schema.extension_points(
        definition,
        frame.json.pointer(at).unwrap_or(&Value::Null),
        at,
        &mut extension_points,
    );
    let set = |pointer: &str, value: Value| {
        let summary = format!("{} has {value} at {pointer}", frame.name);
        let edit = json!({ "edit": { "at": frame.pattern, "set": { pointer: value } } });
        Mutation::new(Kind::Edit, Rule::UNK_3, summary, edit)
    };
    for point in extension_points {
        match point {
            ExtensionPoint::Object(pointer) => {
                fields.push(set(&format!("{pointer}/futureField"), json!({ "level": [1] })))
            }
            // Without the decisions that it knows, a client could not accept.
            ExtensionPoint::Enum(pointer, _) if pointer.contains("availableDecisions") => {}
            ExtensionPoint::Enum(pointer, name) => {
                let real =
                    newer.words(&name).into_iter().find(|word| !schema.words(&name).contains(word));
                // A client that knows a real phase may rightly not count that message as the reply.
                let real = if name == "MessagePhase" { None } else { real };
                let mutation = set(&pointer, json!(real.unwrap_or("futureValue")));
                // A turn that starts has no other status to have.
                match (name == "TurnStatus", frame.method) {
                    (false, _) => values.push(mutation),
                    (true, Method::TurnCompleted) => values.push(Mutation {
                        frees_status: frame.pattern["thread"] == "main",
                        ..mutation
                    }),
                    (true, _) => {}
                }
            }
        }
    }
}

/// New notifications, items and requests, while the root's turn runs.
fn insertions(frames: &[Sent]) -> Vec<Mutation> {
    let is = |frame: &Sent, method| frame.method == method && frame.pattern["thread"] == "main";
    let running = frames
        .iter()
        .skip_while(|frame| !is(frame, Method::TurnStarted))
        .take_while(|frame| !is(frame, Method::TurnCompleted));
    let asks = frames.iter().any(|frame| frame.is_request);
    let params =
        |key: &str, value: Value| json!({ "threadId": "$main", "turnId": "$main/1", key: value });
    let item = |method: Method, stamp| {
        let mut params = params("item", json!({ "type": "futureItem", "id": "future_1" }));
        params[stamp] = json!(1);
        json!({ "method": method.name(), "params": params })
    };
    let notification = json!({ "server": [{ "method": "future/notification", "params": params("level", json!(1)) }] });
    let items = json!({ "server": [item(Method::ItemStarted, "startedAtMs"), item(Method::ItemCompleted, "completedAtMs")] });
    let request = json!({
        "server": [{ "id": 900, "method": "item/future/requestApproval", "params": params("itemId", json!("future_2")) }],
        "client": [{ "id": 900, "error": { "code": -32601, "message": "method not found" } }],
    });
    let mut kinds = vec![
        (Kind::Notification, Rule::UNK_1, "a new notification", notification),
        (Kind::Item, Rule::UNK_3, "an item of a new type", items),
    ];
    if !asks {
        kinds.push((Kind::Request, Rule::UNK_2, "a new request", request));
    }

    let mut mutations = Vec::new();
    for frame in running {
        for (kind, rule, what, insert) in &kinds {
            let mut insert = insert.clone();
            insert["after"] = frame.pattern.clone();
            let summary = format!("{what} follows {}", frame.name);
            mutations.push(Mutation::new(*kind, *rule, summary, json!({ "insert": insert })));
        }
    }
    mutations
}

/// Other ids, orders and cuts.
fn timings(frames: &[Sent]) -> Vec<Mutation> {
    let mut mutations = Vec::new();
    let mut add = |kind, rule, summary: &str, transform| {
        mutations.push(Mutation::new(kind, rule, summary.into(), transform))
    };
    add(Kind::Delivery, Rule::WIRE_1, "writes end anywhere", json!({ "deliver": { "chunks": 0 } }));
    add(
        Kind::Delivery,
        Rule::TURN_6,
        "all that is ready comes in one write",
        json!({ "deliver": "at_once" }),
    );
    let late = json!({ "frame": { "reply_to": Method::TurnStart.name() }, "after": Method::TurnStarted.name() });
    add(Kind::Move, Rule::TURN_6, "turn/started overtakes its response", json!({ "move": late }));
    for frame in frames.iter().filter(|frame| frame.is_request) {
        let transform = json!({ "renumber": { "request": frame.pattern, "id": "future-id" } });
        add(
            Kind::RequestId,
            Rule::APR_7,
            &format!("{} has a string for its id", frame.name),
            transform,
        );
    }
    if frames.iter().any(|frame| frame.pattern.get("thread").is_some_and(|thread| thread != MAIN)) {
        add(
            Kind::Interleave,
            Rule::KID_2,
            "the threads take other turns to speak",
            json!({ "interleave": 0 }),
        );
    }
    mutations
}

/// Characters of several bytes in the reply, with a write that ends inside each.
fn splits(scenario: &Scenario) -> Vec<Mutation> {
    let summary = "writes end inside the characters of the reply";
    let cut = json!({ "deliver": "split_characters" });
    let split = Mutation::new(Kind::Delivery, Rule::WIRE_1, summary.into(), cut);
    let respellings = replies(scenario).filter_map(|reply| respelling::wide_reply(&reply));
    respellings.map(|respelling| split.clone().after(respelling)).collect()
}

/// Several lines, a code block, `<` and `&`, in the prompt or in the reply.
fn markup(scenario: &Scenario, recording: &Recording) -> Vec<Mutation> {
    let with_code = |kind, rule, what: &str, respelling| {
        let summary = format!("{what} has several lines and code");
        Mutation::new(kind, rule, summary, Value::Null).after(respelling)
    };
    let in_reply = replies(scenario).filter_map(|reply| respelling::code_in_reply(&reply));
    let mut mutations =
        Vec::from_iter(in_reply.map(|one| with_code(Kind::Reply, Rule::MSG_10, "the reply", one)));
    if let Some(respelling) = respelling::code_in_prompt(recording)
        && replies(scenario).all(|reply| !reply.contains(&respelling.text))
    {
        mutations.push(with_code(Kind::Prompt, Rule::MSG_7, "the prompt", respelling));
    }
    mutations
}

fn replies(scenario: &Scenario) -> impl Iterator<Item = String> {
    scenario.check().into_iter().flat_map(|check| &check.reply.0).map(|reply| reply.expand())
}

/// Results that lack what older releases lack.
fn older_results(frames: &[Sent]) -> Vec<Mutation> {
    let mut mutations = Vec::new();
    for edit in RESULT_EDITS.iter().filter(|edit| edit.is_older) {
        if frames.iter().any(|frame| frame.name == edit.method && edit.shortens(&frame.json)) {
            let summary = format!("the result of {} lacks what older releases lack", edit.method);
            mutations.push(Mutation::new(
                Kind::Release,
                Rule::UNK_3,
                summary,
                edit.written.clone(),
            ));
        }
    }
    mutations
}
