//! One request, changed in any way, at any point of a replay: what the replay refuses.

use std::sync::Arc;

use arbitrary::Arbitrary;
use codex_projection::fuzzing::{Check, real_session, session_seeds};
use codex_projection::{Frame, Recording, Side};
use serde_json::{Value, json};

use super::random_client::RandomClient;
use crate::codex::param_site;
use crate::codex::survey::{RefusalReason, RequestRules, is_experimental};
use crate::protocol::{Method, exchanges};
use crate::server::replay::{Player, ReplayOptions, ReplayPlan};

const NEW_MEMBER: &str = "memberOfALaterCodex";

/// A real session, how far a client follows it, and the request that it then sends.
#[derive(Arbitrary, Debug)]
pub struct ChangedRequest {
    session: u16,
    followed: u8,
    source: Source,
    /// Picks the object that gains a member which nobody knows.
    widened: u8,
    /// Each picks a value in the params.
    changes: Vec<(u8, Change)>,
}

#[derive(Arbitrary, Debug)]
enum Source {
    Recorded(u8),
    /// The survey's example of any method.
    Surveyed(u8),
}

#[derive(Arbitrary, Debug)]
enum Change {
    Remove,
    Replace(NewValue),
    Add(String, NewValue),
}

#[derive(Arbitrary, Debug)]
enum NewValue {
    Null,
    Flag(bool),
    Number(i64),
    Fraction(i8),
    Text(String),
    List,
    Object,
    /// Another value of the same params.
    Sibling(u8),
}

/// A frame of the recorded client, and whether codex gave it a result.
struct SentFrame {
    frame: Value,
    was_accepted: bool,
}

impl Check for ChangedRequest {
    const MAX_BYTES: usize = 128;

    /// Each session, at one of its first few steps, with a request of either source.
    fn seeds() -> Vec<Vec<u8>> {
        let seed = |session: Vec<u8>| {
            let number = session[0];
            // `arbitrary` takes a variant by the last of four bytes.
            [&session[..2], &[number % 5, 0, 0, 0, number << 7, number / 2], &session[2..]].concat()
        };
        session_seeds().into_iter().map(seed).collect()
    }

    /// What codex accepted is never refused, what it could not take always is, and an unknown
    /// member makes no difference.
    fn check(&self) {
        let recording = real_session(self.session);
        let plan = Arc::new(ReplayPlan::new(recording.clone(), &[], None));
        let sent = first_connection(recording);
        let followed = &sent[..usize::from(self.followed) % (sent.len() + 1)];
        let Some(original) = self.original(&sent, &plan.version) else { return };
        let mut request = original.clone();
        self.changes.iter().take(4).for_each(|(at, one)| _ = one.apply(&mut request, *at));
        // Codex does refuse an unknown member of the few objects that its schema closes.
        let is_open = |wide: &Value| {
            let refusals = RequestRules::refusals(&plan.version, wide, true);
            refusals.iter().all(|one| !one.message.contains(&format!("'{NEW_MEMBER}'")))
        };
        let widened =
            Some(widen(&request, self.widened)).filter(is_open).unwrap_or(request.clone());

        let initialize = followed.iter().find(|one| one.was_accepted && is_initialize(&one.frame));
        let has_capability =
            initialize.is_some_and(|initialize| is_experimental(&initialize.frame["params"]));
        let refusals = |frame, has_capability| {
            let found = RequestRules::refusals(&plan.version, frame, has_capability);
            Vec::from_iter(found.into_iter().map(|one| (one.reason, one.pointer)))
        };
        let mut found = refusals(&request, false);
        assert_eq!(refusals(&widened, false), found, "for {widened}");
        let needs_capability =
            found.extract_if(.., |one| one.0 == RefusalReason::Experimental).count() > 0;
        assert_eq!(refusals(&request, true), found, "with the capability, for {request}");

        let Some(plain) = send_after(&plan, followed, &request) else { return };
        let Some(wide) = send_after(&plan, followed, &widened) else { return };
        // A refusal that the recording has too is not called one, so only the error can be compared.
        assert!(plain.refusal.is_none() || wide.got_error, "{widened}: {:?}", plain.refusal);
        assert!(wide.refusal.is_none() || plain.got_error, "{widened}: {:?}", wide.refusal);

        let thread = &request["params"]["threadId"];
        let breaks_rule = is_initialize(&request) == initialize.is_some() // REQ-1
            || !found.is_empty() || (needs_capability && !has_capability) // REQ-2
            || (original["params"]["threadId"].is_string() && !thread.is_string() && !thread.is_null());
        assert!(plain.got_error || !breaks_rule, "{request} was let through");
    }
}

impl ChangedRequest {
    fn original(&self, sent: &[SentFrame], codex: &str) -> Option<Value> {
        let (method, params) = match self.source {
            Source::Recorded(number) => {
                let is_request = |one: &&SentFrame| {
                    one.frame["method"].is_string() && !one.frame["id"].is_null()
                };
                let frame = &pick(sent.iter().filter(is_request), number)?.frame;
                (frame["method"].as_str()?, &frame["params"])
            }
            Source::Surveyed(number) => {
                let (method, quirks) = pick(&RequestRules::nearest(codex).survey.methods, number)?;
                (&**method, quirks.example.as_ref().map_or(&Value::Null, |(params, _)| params))
            }
        };
        Some(json!({ "id": 0, "method": method, "params": params }))
    }
}

/// The client as it is after `request`. None if the recording's server had gone before it.
fn send_after(
    plan: &Arc<ReplayPlan>,
    followed: &[SentFrame],
    request: &Value,
) -> Option<RandomClient> {
    let mut player =
        Player::new(plan.clone(), ReplayOptions { keeps_going: true, ..ReplayOptions::default() });
    let mut client = RandomClient::default();
    for SentFrame { frame, was_accepted } in followed {
        if !client.send(&mut player, frame.clone()) {
            return None;
        }
        assert!(!was_accepted || !client.got_error, "codex took {frame}: {:?}", client.refusal);
    }
    client.send(&mut player, request.clone());
    Some(client)
}

fn first_connection(recording: &Recording) -> Vec<SentFrame> {
    let mut frames = Vec::from_iter(exchanges(&recording.records));
    let conn = frames.first().map(|first| first.record.conn);
    frames.retain(|one| Some(one.record.conn) == conn);
    let results =
        frames.iter().filter(|one| matches!(one.frame, Frame::Response { outcome: Ok(_), .. }));
    let results = results.filter(|one| one.from == Side::Server);
    let accepted = Vec::from_iter(results.filter_map(|one| Some(one.request.as_ref()?.at)));
    let own = frames.iter().filter(|one| one.from == Side::Client);
    own.filter_map(|one| {
        Some(SentFrame { frame: one.record.json()?, was_accepted: accepted.contains(&one.at) })
    })
    .collect()
}

fn is_initialize(frame: &Value) -> bool {
    Method::of_frame(frame) == Method::Initialize
}

/// Adds a member to the envelope, the params or a tagged object. Any other object may be a map,
/// or a variant that its only key names.
fn widen(request: &Value, number: u8) -> Value {
    let mut pointers = param_site::pointers(request, "");
    pointers.retain(|pointer| {
        let value = request.pointer(pointer).unwrap_or(&Value::Null);
        value.is_object() && (["", "/params"].contains(&&**pointer) || value["type"].is_string())
    });
    let mut widened = request.clone();
    let object = pick(pointers, number).and_then(|pointer| widened.pointer_mut(&pointer));
    object.expect("the envelope is an object")[NEW_MEMBER] = json!("new");
    widened
}

impl Change {
    /// None if it does not fit the value that `number` picks.
    fn apply(&self, request: &mut Value, number: u8) -> Option<()> {
        let pointer = pick(param_site::pointers(request, "/params"), number)?;
        match self {
            Self::Remove => {
                let (parent, key) = pointer.rsplit_once('/')?;
                request.pointer_mut(parent)?.as_object_mut()?.remove(key);
            }
            Self::Replace(new_value) => {
                *request.pointer_mut(&pointer)? = new_value.json(request)?
            }
            Self::Add(key, new_value) => {
                let value = new_value.json(request)?;
                request.pointer_mut(&pointer)?.as_object_mut()?.insert(key.clone(), value);
            }
        }
        Some(())
    }
}

impl NewValue {
    fn json(&self, request: &Value) -> Option<Value> {
        Some(match self {
            Self::Null => Value::Null,
            Self::Flag(flag) => json!(flag),
            Self::Number(number) => json!(number),
            Self::Fraction(number) => json!(f64::from(*number) / 2.0),
            Self::Text(text) => json!(text),
            Self::List => json!([]),
            Self::Object => json!({}),
            Self::Sibling(number) => {
                request.pointer(&pick(param_site::pointers(request, "/params"), *number)?)?.clone()
            }
        })
    }
}

fn pick<T>(all: impl IntoIterator<Item = T>, number: u8) -> Option<T> {
    let mut all = Vec::from_iter(all);
    Some(all.swap_remove(usize::from(number).checked_rem(all.len())?))
}
