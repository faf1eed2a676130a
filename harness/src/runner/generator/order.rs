//! Compares the order of two sessions' frames, where real codex keeps to one.

use std::collections::{BTreeMap, HashSet};

use codex_projection::recording::DEFAULT_CLIENT;
use codex_projection::{Recording, Side};
use serde_json::{Value, json};

use crate::platform::terminal::shorten;
use crate::protocol::clients::view_of;
use crate::protocol::payload::{input_text, thread_of};
use crate::protocol::{Method, Names, PairedFrame, exchanges};

/// The gist of what our client heard of one thread. Threads take turns by chance, and responses
/// overtake other frames, so nothing more has an order.
#[derive(Default)]
struct Sequences {
    frames: Vec<String>,
    responses: Vec<String>,
    /// How often it is repeated varies, and so does the place of a mere change of flags.
    status: Value,
    /// The connections that follow it. Every other is told of its status too, and the generator leaves that out.
    followers: HashSet<u32>,
}

/// The first place at which they differ.
pub fn difference(generated: &Recording, real: &Recording) -> Option<String> {
    let [ours, theirs] = [generated, real].map(sequences);
    let nothing = Sequences::default();
    let differ = |what: String, ours: &[String], theirs: &[String]| {
        let at = (0..ours.len().max(theirs.len())).find(|at| ours.get(*at) != theirs.get(*at))?;
        let show = |gist: Option<&String>| gist.map_or("nothing".into(), |gist| shorten(gist, 600));
        Some(format!(
            "the {what} differ\n     after: {}\n generated: {}\nreal codex: {}",
            show(at.checked_sub(1).and_then(|before| ours.get(before))),
            show(ours.get(at)),
            show(theirs.get(at)),
        ))
    };
    ours.keys().chain(theirs.keys()).find_map(|thread| {
        let [ours, theirs] = [&ours, &theirs].map(|all| all.get(thread).unwrap_or(&nothing));
        differ(format!("frames of {thread}"), &ours.frames, &theirs.frames).or_else(|| {
            differ(format!("responses on {thread}"), &ours.responses, &theirs.responses)
        })
    })
}

fn sequences(recording: &Recording) -> BTreeMap<String, Sequences> {
    let records = &recording.records;
    let names = Names::in_recording(records);
    let labelled = |at: usize| {
        let mut frame = records[at].json().unwrap_or_default();
        names.label(&mut frame);
        // A review has no name, since no start has its id.
        for place in ["/params/turnId", "/params/turn/id"] {
            if let Some(id) = frame.pointer_mut(place)
                && id.as_str().is_some_and(|id| !names.0.contains_key(id))
            {
                *id = "unnamed".into();
            }
        }
        frame
    };
    let is_ours = view_of(records, Some(DEFAULT_CLIENT));
    let mut all = BTreeMap::<_, Sequences>::new();
    for paired in
        exchanges(records).filter(|paired| paired.from == Side::Server && is_ours[paired.at])
    {
        let frame = labelled(paired.at);
        let asked = paired.request.as_ref().map(|request| labelled(request.at));
        if let Some(thread) = thread_of(&frame).or(asked.as_ref().and_then(thread_of)) {
            let own = all.entry(thread.to_owned()).or_default();
            if asked.is_some() {
                own.take_response(&paired, &frame)
            } else {
                own.take_other(&paired, &frame)
            }
        }
    }
    all
}

impl Sequences {
    fn take_response(&mut self, paired: &PairedFrame<'_>, response: &Value) {
        let method = paired.method_name();
        let thread = &response["result"]["thread"];
        let gist = json!([
            response["error"],
            response["result"]["turnId"],
            thread["status"]["type"],
            thread["parentThreadId"]
        ]);
        self.responses.push(format!("{method} {gist}"));
        let turns = thread["turns"].as_array().into_iter().flatten();
        self.responses.extend(turns.map(|one| format!("{method} has {}", turn(one))));
        self.followers.insert(paired.record.conn);
        if let Some(status) = thread["status"].get("type") {
            self.status = status.clone();
        }
    }

    fn take_other(&mut self, paired: &PairedFrame<'_>, frame: &Value) {
        let params = &frame["params"];
        let method = paired.method();
        let gist = match method {
            Method::StatusChanged if !self.followers.contains(&paired.record.conn) => None,
            Method::StatusChanged => {
                let old = std::mem::replace(&mut self.status, params["status"]["type"].clone());
                if old == self.status { None } else { Some(self.status.clone()) }
            }
            Method::TurnStarted | Method::TurnCompleted => Some(turn(&params["turn"])),
            Method::ItemStarted | Method::ItemCompleted => {
                Some(json!([params["turnId"], item(&params["item"])]))
            }
            Method::Error => Some(json!([params["turnId"], params["willRetry"]])),
            Method::Resolved => Some(params["requestId"].clone()),
            _ if paired.is_request_of(Side::Server) => Some(json!([frame["id"], params["turnId"]])),
            _ if method.streams() => Some(json!([params["turnId"], params["delta"]])),
            // Codex repeats token counts at will, so the live steps only wait for each new total. The
            // rest is warnings, settings and diffs, which the generator does not send.
            _ => None,
        };
        if method == Method::TurnStarted {
            self.followers.insert(paired.record.conn);
            self.status = "active".into();
        }
        self.frames.extend(gist.map(|gist| format!("{} {gist}", paired.method_name())));
    }
}

fn turn(turn: &Value) -> Value {
    let items = turn["items"].as_array().into_iter().flatten().map(item);
    json!([turn["id"], turn["status"], Value::from_iter(items)])
}

fn item(item: &Value) -> Value {
    const MEMBERS: [&str; 9] = [
        "type",
        "status",
        "text",
        "phase",
        "summary",
        "clientId",
        "kind",
        "receiverThreadIds",
        "agentThreadId",
    ];
    let position = item["id"].as_str().filter(|id| id.starts_with("item-"));
    let input = Some(input_text(&item["content"])).filter(|text| !text.is_empty());
    let members =
        MEMBERS.iter().map(|key| item[key].clone()).chain([json!(input), json!(position)]);
    members.filter(|value| !value.is_null()).collect()
}
