//! What codex did in a recording, without what varies from run to run: ids, times, the cutting of
//! streams, and the order of frames that race.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use codex_projection::{Frame, Recording, Side};
use serde_json::{Value, json, value::RawValue};

use crate::platform::terminal::{one_line, shorten};
use crate::protocol::payload::tree;
use crate::protocol::{MAIN, Method, Names, PairedFrame, Role, exchanges};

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
        let mut tally = Tally { names, ..Tally::default() };
        for paired in exchanges(&recording.records) {
            tally.take(&paired);
        }
        tally.finish()
    }
}

#[derive(Default)]
struct Tally {
    trace: Trace,
    names: Names,
    /// The ids that items had when they were sent.
    live_ids: HashSet<String>,
    /// By what happened and to what, and then by connection.
    counts: HashMap<(Occurrence, String), HashMap<u32, usize>>,
    /// The lesser notifications that nothing weightier has followed on their connection.
    trailing: HashSet<(u32, Occurrence)>,
}

impl Tally {
    fn take(&mut self, paired: &PairedFrame<'_>) {
        let method = paired.method();
        if paired.from == Side::Client {
            if method.drives() {
                self.trace.driven_by.insert(paired.method_name().to_owned());
            }
            return;
        }
        match &paired.frame {
            _ if matches!(method.role(), Role::Chatter | Role::Noise) => {}
            Frame::Response { outcome, .. } => {
                let details = match outcome {
                    Ok(result) => details_of_result(method, &self.labelled(result), &self.live_ids),
                    Err(error) => vec![format!("is refused with code {}", error.code)],
                };
                self.count(paired, &paired.at.to_string(), &details);
            }
            Frame::Notification { .. } if !method.tells_of_a_turn() => {
                self.trailing.insert((paired.record.conn, occurrence(paired, "")));
            }
            Frame::Request { params, .. } | Frame::Notification { params, .. } => {
                let params = self.labelled(params);
                self.live_ids.extend(params["item"]["id"].as_str().map(str::to_owned));
                let ids = ["/threadId", "/turnId", "/turn/id", "/item/id", "/itemId"];
                let subject = json!(ids.map(|id| params.pointer(id))).to_string();
                self.count(paired, &subject, &details_of_params(method, &params));
            }
        }
    }

    fn labelled(&self, payload: &RawValue) -> Value {
        let mut value = tree(payload);
        self.names.label(&mut value);
        value
    }

    fn count(&mut self, paired: &PairedFrame<'_>, subject: &str, details: &[String]) {
        let conn = paired.record.conn;
        for (_, lesser) in self.trailing.extract_if(|(own, _)| *own == conn) {
            self.trace.occurrences.insert(lesser, 1);
        }
        for detail in details {
            let counts =
                self.counts.entry((occurrence(paired, detail), subject.into())).or_default();
            *counts.entry(conn).or_default() += 1;
        }
    }

    fn finish(self) -> Trace {
        let mut trace = self.trace;
        // Each client hears of the same thing, unless the recording ends first.
        for ((occurrence, _), counts) in self.counts {
            *trace.occurrences.entry(occurrence).or_default() +=
                counts.into_values().max().unwrap_or(0);
        }
        for (_, occurrence) in self.trailing {
            if !trace.occurrences.contains_key(&occurrence) {
                trace.unreliable.insert(occurrence);
            }
        }
        trace
    }
}

fn occurrence(paired: &PairedFrame<'_>, detail: &str) -> Occurrence {
    let method = paired.method_name();
    Occurrence { method: method.into(), what: one_line(format!("{method} {detail}").trim_end()) }
}

/// What a notification or a request of codex says.
fn details_of_params(method: Method, params: &Value) -> Vec<String> {
    let thread = params["threadId"].as_str().filter(|thread| *thread != MAIN);
    // A thread with no name has an id that means nothing.
    let place = thread
        .map(|name| if uuid::Uuid::try_parse(name).is_ok() { "another thread" } else { name });
    let place = place.map(|name| format!("on {name}")).unwrap_or_default();
    let item = &params["item"];
    let turn = &params["turn"];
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
    let mut details = vec![format!("{summary} {place}").trim().to_owned()];
    if method == Method::TurnCompleted && turn["items"].get(0).is_some() {
        details.push("holds items".into());
    }
    details
}

/// What a result says of turns and their items.
fn details_of_result(method: Method, result: &Value, live_ids: &HashSet<String>) -> Vec<String> {
    let mut details = vec!["is answered".to_owned()];
    // Every turn that starts has a name.
    let is_nameless =
        result["turn"]["id"].as_str().is_some_and(|id| uuid::Uuid::try_parse(id).is_ok());
    if method.role() == Role::Input && is_nameless {
        details.push("returns a turn that is not seen to start".into());
    }
    let turns =
        if method == Method::TurnsList { &result["data"] } else { &result["thread"]["turns"] };
    let mut is_renumbered = false;
    for turn in turns.as_array().into_iter().flatten() {
        details.push(format!("shows a turn as {}", words([&turn["status"]])));
        for item in turn["items"].as_array().into_iter().flatten() {
            details.push(format!("shows an item {}", words([&item["type"], &item["status"]])));
            is_renumbered |= item["id"]
                .as_str()
                .is_some_and(|id| id.starts_with("item-") && !live_ids.contains(id));
        }
    }
    if is_renumbered {
        details.push("renumbers items as item-N".into());
    }
    details
}

/// Strings, and the keys that name variants.
fn words<const N: usize>(values: [&Value; N]) -> String {
    let words = values.into_iter().filter_map(crate::codex::param_site::word);
    Vec::from_iter(words.map(|word| shorten(word, 40))).join(" ")
}
