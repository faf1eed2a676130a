//! Sends the same requests to real codex and to the stand-in, and compares what they make of them.
//!
//! The survey, from which the stand-in learns, changes one place at a time to a few fixed values.
//! These requests have other values, at places that a seed picks, and two optional members at once.

use std::collections::{BTreeMap, btree_map::Entry};
use std::process::Command;

use codex_conform::internal::Environment;
use codex_conform::internal::Schema;
use codex_conform::internal::{Ids, Probe, Sample, calls_out, made_sensible, requests, with};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{BINARY, CODEX, stage};

const UNKNOWN: &str = "01a00000-1111-7222-8333-444444444444";

/// What codex refuses and the stand-in may take: words in the method or in codex's error, and why.
const EXCEPTIONS: &[(&[&str], &str)] = &[
    (
        &[
            "Configuration was modified",
            "Invalid configuration",
            "no longer configured",
            "failed to load configuration",
            "step_model_switching feature",
            "requires ChatGPT authentication",
            "File exists",
            "no goal exists",
            "queued submission",
            "with history while it is already running",
            "thread/metadata/list: turn not found",
            "project/import: thread not found",
        ],
        "it depends on settings, files or state that a replay does not keep",
    ),
    (
        &["thread/inject_items", "thread/guardianReview"],
        "the schema allows any value, and the method reads it later",
    ),
    (
        &[
            "invalid ID token format",
            "exactly one of path or name",
            "gitInfo must include",
            "requires a client-supplied processId",
            "goal budgets must be positive",
            "Enter a provider name",
            "itemIds must contain",
            "absolute POSIX or Windows path",
            "unsupported audio format",
        ],
        "the method has a rule of its own for a value",
    ),
    (&["integer `3`, expected a string"], "params are a list, which codex reads by position"),
];

/// A place in a request, and what to put there, if anything.
type Change = Option<(String, Option<Value>)>;

/// Real codex and the stand-in, each with a thread that has had one turn.
struct Pair {
    stage: Environment,
    sides: Vec<(Probe, Ids)>,
}

impl Pair {
    async fn new(capability: Option<bool>) -> Self {
        let mut replay = Command::new(BINARY);
        replay.args(["replay", "plain-turn", "--codex-version", &CODEX.version.to_string()]);
        let (stage, mut sides) = (stage("[]").await, Vec::new());
        for server in [stage.server(), replay] {
            let mut probe = Probe::start(server, capability).await.unwrap();
            let ids = match capability {
                Some(_) => probe.thread(json!({}), true).await.unwrap(),
                None => Ids { thread: json!(UNKNOWN), turn: json!(UNKNOWN) },
            };
            sides.push((probe, ids));
        }
        Self { stage, sides }
    }

    /// The two responses. `change` is made to the request once it is aimed at each side's own thread.
    async fn ask(&mut self, request: &Value, change: &Change) -> Option<Vec<Value>> {
        let mut responses = Vec::new();
        for (probe, ids) in &mut self.sides {
            let aimed = made_sensible(request, ids, &self.stage.workspace()).unwrap();
            let sent = change
                .as_ref()
                .map_or(Some(aimed.clone()), |(at, value)| with(&aimed, at, value.clone()))?;
            if calls_out(&sent) {
                return None;
            }
            responses.push(probe.ask(&sent).await.unwrap());
        }
        Some(responses)
    }
}

/// A value of another JSON type than `old`, or a word or a number that is out of range, or nothing.
fn broken(old: &Value, random: &mut Rng) -> Option<Value> {
    let others = [
        json!(null),
        json!(true),
        json!(-7),
        json!(2.5),
        json!("whatever"),
        json!([3, 4]),
        json!({ "a": [] }),
    ];
    let others = others.into_iter().filter(|new| {
        std::mem::discriminant(new) != std::mem::discriminant(old) || old.is_number()
    });
    random.choice(others.map(Some).chain([None]).collect::<Vec<_>>()).flatten()
}

/// Each request of one method, and the change to it.
fn trials(places: &[Sample], random: &mut Rng) -> Vec<(Value, Change)> {
    let (least, mut trials) = (&places[0].request, Vec::new());
    for _ in 0..places.len().min(5) {
        let Sample { pointer, request } = random.choice(places).unwrap();
        let old = request.pointer(pointer).unwrap();
        let word = old.as_str().filter(|word| *word != "x" && !word.contains('/') && random.bool());
        let new =
            word.map_or_else(|| broken(old, random), |word| Some(json!(format!("{word}ish"))));
        trials.push((request.clone(), Some((pointer.clone(), new))));
    }
    let by_id =
        [("threadId", UNKNOWN), ("threadId", "thr_1"), ("turnId", UNKNOWN), ("cursor", "nowhere")];
    for (key, value) in by_id {
        let request = places
            .iter()
            .map(|sample| &sample.request)
            .find(|request| request["params"].get(key).is_some());
        trials.extend(request.map(|request| {
            (request.clone(), Some((format!("/params/{key}"), Some(json!(value)))))
        }));
    }
    let mut fuller = least.clone();
    for Sample { request, .. } in (0..2).filter_map(|_| random.choice(places)) {
        for (key, value) in request["params"].as_object().into_iter().flatten() {
            fuller["params"][key] = value.clone();
        }
    }
    trials.extend((fuller != *least).then_some((fuller, None)));
    trials.extend(random.choice(&places[1..]).map(|valid| (valid.request.clone(), None)));
    trials.push((least.clone(), None));
    trials
}

#[tokio::test(flavor = "multi_thread")]
async fn the_stand_in_accepts_and_refuses_what_codex_does() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let (schema, scratch) =
        (Schema::vendored(&CODEX.version.to_string()).unwrap(), tempfile::tempdir().unwrap());
    let mut all = requests(&schema, &scratch.path().join("sample"));
    let request = json!({ "method": "future/request", "params": {} });
    all.push(vec![Sample { pointer: "/params".into(), request }]);
    let (mut random, mut counts, mut wrong) = (Rng::with_seed(seed), BTreeMap::new(), Vec::new());
    let mut pairs = BTreeMap::new();
    for places in &all {
        for (request, change) in trials(places, &mut random) {
            let capability = random
                .choice([None, Some(false), Some(true), Some(true), Some(true), Some(true)])
                .unwrap();
            if let Entry::Vacant(entry) = pairs.entry(capability) {
                entry.insert(Pair::new(capability).await);
            }
            let Some(responses) = pairs.get_mut(&capability).unwrap().ask(&request, &change).await
            else {
                continue;
            };
            let [real, ours] = [0, 1].map(|side| &responses[side]["error"]);
            let method = request["method"].as_str().unwrap();
            let said = format!("{method}: {}", real["message"].as_str().unwrap_or("accepted"));
            let exception =
                EXCEPTIONS.iter().find(|(signs, _)| signs.iter().any(|sign| said.contains(sign)));
            let outcome = match exception {
                _ if real["code"] == ours["code"] && real.is_null() => "both accept",
                _ if real["code"] == ours["code"] => "both refuse, with one code",
                Some((_, reason)) if !real.is_null() => reason,
                _ => {
                    let said: String = said.chars().take(150).collect();
                    wrong.push(format!(
                        "{said} {}\n    {} {change:?} {capability:?}\n    ours: {ours}",
                        real["code"], request["params"]
                    ));
                    "unexplained"
                }
            };
            *counts.entry(outcome).or_insert(0) += 1;
            // What was accepted may have changed the thread, the account or the settings.
            let only_reads =
                ["list", "read", "get"].iter().any(|end| method.to_lowercase().ends_with(end));
            if (real.is_null() || ours.is_null()) && !only_reads {
                pairs.remove(&capability);
            }
        }
    }
    println!("codex {}, seed {seed}: {counts:#?}", CODEX.version);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(counts["both accept"] >= 100 && counts.values().sum::<u32>() >= 500);
}
