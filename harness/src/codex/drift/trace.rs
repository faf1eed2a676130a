//! What codex did in a recording, without what varies from run to run: ids, times, the cutting of
//! streams, and the order of frames that race.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use codex_projection::{Frame, Recording, Side};
use serde_json::{Value, json};

use crate::platform::terminal::{one_line, shorten};
use crate::protocol::payload::tree;
use crate::protocol::{MAIN, Method, Names, Role, exchanges};

/// One thing that codex did.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Occurrence {
    pub method: String,
    pub what: String,
}

#[derive(Default)]
pub struct Trace {
    /// With how often each happened. Of a lesser notification, it counts only that one came.
    pub occurrences: BTreeMap<Occurrence, usize>,
    /// What came just before a connection or the recording ended, and may be missing another time.
    pub unreliable: BTreeSet<Occurrence>,
    /// The requests by which the client made codex go on.
    pub driven_by: BTreeSet<String>,
}

impl Trace {
    pub fn of(recording: &Recording) -> Self {
        let names = Names::in_recording(&recording.records);
        let labelled = |payload| {
            let mut value = tree(payload);
            names.label(&mut value);
            value
        };
        let (mut tally, mut live_ids) = (Tally::default(), HashSet::new());
        let mut trace = Self::default();
        for paired in exchanges(&recording.records) {
            let (method_name, method, conn) =
                (paired.method_name(), paired.method(), paired.record.conn);
            let occurrence = |detail: String| Occurrence {
                method: method_name.into(),
                what: one_line(format!("{method_name} {detail}").trim_end()),
            };
            let (subject, details) = match &paired.frame {
                _ if paired.from == Side::Client => {
                    trace.driven_by.extend(method.drives().then(|| method_name.to_owned()));
                    continue;
                }
                _ if matches!(method.role(), Role::Chatter | Role::Noise) => continue,
                Frame::Response { outcome: Err(error), .. } => {
                    (paired.at.to_string(), vec![format!("is refused with code {}", error.code)])
                }
                Frame::Response { outcome: Ok(result), .. } => {
                    (paired.at.to_string(), details_of_result(method, &labelled(result), &live_ids))
                }
                Frame::Notification { .. } if !method.tells_of_a_turn() => {
                    tally.trailing.insert((conn, occurrence(String::new())));
                    continue;
                }
                Frame::Request { params, .. } | Frame::Notification { params, .. } => {
                    let params = labelled(params);
                    live_ids.extend(params["item"]["id"].as_str().map(str::to_owned));
                    let ids = ["/threadId", "/turnId", "/turn/id", "/item/id", "/itemId"];
                    (
                        json!(ids.map(|id| params.pointer(id))).to_string(),
                        details_of_params(method, &params),
                    )
                }
            };
            for (_, came) in tally.trailing.extract_if(|(own, _)| *own == conn) {
                trace.occurrences.insert(came, 1);
            }
            for detail in details {
                let counts = tally.counts.entry((occurrence(detail), subject.clone())).or_default();
                *counts.entry(conn).or_default() += 1;
            }
        }
        // Each client hears of the same thing, unless the recording ends first.
        for ((occurrence, _), counts) in tally.counts {
            *trace.occurrences.entry(occurrence).or_default() +=
                counts.into_values().max().unwrap_or(0);
        }
        trace.unreliable.extend(tally.trailing.into_iter().map(|(_, occurrence)| occurrence));
        trace.unreliable.retain(|occurrence| !trace.occurrences.contains_key(occurrence));
        trace
    }
}

#[derive(Default)]
struct Tally {
    /// By what happened and to what, and then by connection.
    counts: HashMap<(Occurrence, String), HashMap<u32, usize>>,
    /// The lesser notifications that nothing weightier has followed on their connection.
    trailing: HashSet<(u32, Occurrence)>,
}

/// What a notification or a request of codex says.
fn details_of_params(method: Method, params: &Value) -> Vec<String> {
    let thread = params["threadId"].as_str().filter(|thread| *thread != MAIN);
    // A thread with no name has an id that means nothing.
    let place = thread
        .map(|name| if uuid::Uuid::try_parse(name).is_ok() { "another thread" } else { name });
    let place = place.map(|name| format!("on {name}")).unwrap_or_default();
    let (item, turn) = (&params["item"], &params["turn"]);
    let summary = match method {
        Method::ItemStarted => words([&item["type"], &item["kind"]]),
        Method::ItemCompleted => {
            words([&item["type"], &item["kind"], &item["status"], &item["phase"]])
        }
        Method::TurnCompleted => words([&turn["status"], &turn["error"]["codexErrorInfo"]]),
        Method::Error if params["willRetry"] == true => "that codex will retry".into(),
        Method::Error => words([&params["error"]["codexErrorInfo"]]),
        _ => String::new(),
    };
    let has_items = method == Method::TurnCompleted && turn["items"].get(0).is_some();
    let line = format!("{summary} {place}").trim().into();
    [line].into_iter().chain(has_items.then(|| "holds items".into())).collect()
}

/// What a result says of turns and their items.
fn details_of_result(method: Method, result: &Value, live_ids: &HashSet<String>) -> Vec<String> {
    let mut details = vec!["is answered".to_owned()];
    let turn = result["turn"]["id"].as_str().filter(|_| method.role() == Role::Input);
    // Every turn that starts has a name.
    let is_nameless = turn.is_some_and(|id| uuid::Uuid::try_parse(id).is_ok());
    details.extend(is_nameless.then(|| "returns a turn that is not seen to start".into()));
    let page = result["data"].as_array().filter(|_| method == Method::TurnsList);
    let turns = page.or(result["thread"]["turns"].as_array()).into_iter().flatten();
    let mut is_renumbered = false;
    for turn in turns {
        details.push(format!("shows a turn as {}", words([&turn["status"]])));
        for item in turn["items"].as_array().into_iter().flatten() {
            details.push(format!("shows an item {}", words([&item["type"], &item["status"]])));
            is_renumbered |= item["id"]
                .as_str()
                .is_some_and(|id| id.starts_with("item-") && !live_ids.contains(id));
        }
    }
    details.extend(is_renumbered.then(|| "renumbers items as item-N".into()));
    details
}

/// Strings, and the keys that name variants.
fn words<const N: usize>(values: [&Value; N]) -> String {
    let words = values.into_iter().filter_map(crate::codex::param_site::word);
    Vec::from_iter(words.map(|word| shorten(word, 40))).join(" ")
}
