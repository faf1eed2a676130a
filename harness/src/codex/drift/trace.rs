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
pub struct Story {
    /// With how often each happened. Of a lesser notification, it counts only that one came.
    pub happenings: BTreeMap<Occurrence, usize>,
    /// What came just before a connection or the recording ended, and may be missing another time.
    pub by_chance: BTreeSet<Occurrence>,
    /// The requests by which the client made codex go on.
    pub driven_by: BTreeSet<String>,
}

impl Story {
    pub fn of(recording: &Recording) -> Self {
        let names = Names::in_recording(&recording.records);
        let labelled = |payload| {
            let mut value = tree(payload);
            names.label(&mut value);
            value
        };
        let (mut tally, mut live_ids) = (Told::default(), HashSet::new());
        let mut story = Self::default();
        for said in exchanges(&recording.records) {
            let (method, verb, conn) = (said.method_name(), said.method(), said.record.conn);
            let happening = |detail: String| Occurrence {
                method: method.into(),
                what: one_line(format!("{method} {detail}").trim_end()),
            };
            let (subject, details) = match &said.frame {
                _ if said.from == Side::Client => {
                    story.driven_by.extend(verb.drives().then(|| method.to_owned()));
                    continue;
                }
                _ if matches!(verb.role(), Role::Chatter | Role::Noise) => continue,
                Frame::Response { outcome: Err(error), .. } => {
                    (said.at.to_string(), vec![format!("is refused with code {}", error.code)])
                }
                Frame::Response { outcome: Ok(result), .. } => {
                    (said.at.to_string(), answer(verb, &labelled(result), &live_ids))
                }
                Frame::Notification { .. } if !verb.tells_of_a_turn() => {
                    tally.trailing.insert((conn, happening(String::new())));
                    continue;
                }
                Frame::Request { params, .. } | Frame::Notification { params, .. } => {
                    let params = labelled(params);
                    live_ids.extend(params["item"]["id"].as_str().map(str::to_owned));
                    let ids = ["/threadId", "/turnId", "/turn/id", "/item/id", "/itemId"];
                    (json!(ids.map(|id| params.pointer(id))).to_string(), news(verb, &params))
                }
            };
            for (_, came) in tally.trailing.extract_if(|(own, _)| *own == conn) {
                story.happenings.insert(came, 1);
            }
            for detail in details {
                let counts = tally.counts.entry((happening(detail), subject.clone())).or_default();
                *counts.entry(conn).or_default() += 1;
            }
        }
        // Each client hears of the same thing, unless the recording ends first.
        for ((happening, _), counts) in tally.counts {
            *story.happenings.entry(happening).or_default() +=
                counts.into_values().max().unwrap_or(0);
        }
        story.by_chance.extend(tally.trailing.into_iter().map(|(_, happening)| happening));
        story.by_chance.retain(|happening| !story.happenings.contains_key(happening));
        story
    }
}

#[derive(Default)]
struct Told {
    /// By what happened and to what, and then by connection.
    counts: HashMap<(Occurrence, String), HashMap<u32, usize>>,
    /// The lesser notifications that nothing weightier has followed on their connection.
    trailing: HashSet<(u32, Occurrence)>,
}

/// What a notification or a request of codex says.
fn news(verb: Method, params: &Value) -> Vec<String> {
    let thread = params["threadId"].as_str().filter(|thread| *thread != MAIN);
    // A thread with no name has an id that means nothing.
    let place = thread
        .map(|name| if uuid::Uuid::try_parse(name).is_ok() { "another thread" } else { name });
    let place = place.map(|name| format!("on {name}")).unwrap_or_default();
    let (item, turn) = (&params["item"], &params["turn"]);
    let gist = match verb {
        Method::ItemStarted => words([&item["type"], &item["kind"]]),
        Method::ItemCompleted => {
            words([&item["type"], &item["kind"], &item["status"], &item["phase"]])
        }
        Method::TurnCompleted => words([&turn["status"], &turn["error"]["codexErrorInfo"]]),
        Method::Error if params["willRetry"] == true => "that codex will retry".into(),
        Method::Error => words([&params["error"]["codexErrorInfo"]]),
        _ => String::new(),
    };
    let has_items = verb == Method::TurnCompleted && turn["items"].get(0).is_some();
    let said = format!("{gist} {place}").trim().into();
    [said].into_iter().chain(has_items.then(|| "holds items".into())).collect()
}

/// What a result says of turns and their items.
fn answer(verb: Method, result: &Value, live_ids: &HashSet<String>) -> Vec<String> {
    let mut details = vec!["is answered".to_owned()];
    let turn = result["turn"]["id"].as_str().filter(|_| verb.role() == Role::Input);
    // Every turn that starts has a name.
    let is_nameless = turn.is_some_and(|id| uuid::Uuid::try_parse(id).is_ok());
    details.extend(is_nameless.then(|| "returns a turn that is not seen to start".into()));
    let page = result["data"].as_array().filter(|_| verb == Method::TurnsList);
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
