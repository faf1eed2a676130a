//! What the harness reads from a payload.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

/// The members that a frame itself can have.
pub const ENVELOPE: [&str; 8] =
    ["id", "method", "params", "result", "error", "jsonrpc", "trace", "emittedAtMs"];

/// The ids that a frame's params or result name, and the text of a delta. All are absent if one has the wrong type.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PayloadIds<'a> {
    #[serde(borrow, alias = "conversationId")]
    thread_id: Option<Borrowed<'a>>,
    #[serde(borrow)]
    thread: Option<WithId<'a>>,
    #[serde(borrow)]
    turn_id: Option<Borrowed<'a>>,
    #[serde(borrow)]
    turn: Option<WithId<'a>>,
    #[serde(borrow)]
    item_id: Option<Borrowed<'a>>,
    #[serde(borrow)]
    delta: Option<Borrowed<'a>>,
}

#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct WithId<'a> {
    #[serde(borrow)]
    id: Option<Borrowed<'a>>,
}

impl<'a> PayloadIds<'a> {
    pub fn of(payload: &'a RawValue) -> Self {
        serde_json::from_str(payload.get()).unwrap_or_default()
    }

    pub fn thread(&self) -> Option<&str> {
        either(&self.thread_id, &self.thread)
    }

    pub fn turn(&self) -> Option<&str> {
        either(&self.turn_id, &self.turn)
    }

    pub fn item(&self) -> Option<&str> {
        either(&self.item_id, &None)
    }

    pub fn delta(&self) -> Option<&str> {
        either(&self.delta, &None)
    }
}

fn either<'a>(id: &'a Option<Borrowed<'_>>, object: &'a Option<WithId<'_>>) -> Option<&'a str> {
    id.as_ref().or_else(|| object.as_ref()?.id.as_ref()).map(|id| &*id.0)
}

/// A payload as a tree; null if it is nested too deeply.
pub fn tree(payload: &RawValue) -> Value {
    serde_json::from_str(payload.get()).unwrap_or_default()
}

/// The text of a list of `UserInput`.
pub fn input_text(input: &Value) -> String {
    input.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str()).collect()
}

/// The thread that a frame names.
pub fn thread_of(frame: &Value) -> Option<&str> {
    let places =
        ["/params/threadId", "/params/conversationId", "/params/thread/id", "/result/thread/id"];
    places.iter().find_map(|place| frame.pointer(place)?.as_str())
}

/// The history of a thread. A turn that no server is running is over, whatever it reads as.
pub fn turns_of(thread: &Value) -> Vec<Value> {
    let mut turns = thread["turns"].as_array().cloned().unwrap_or_default();
    if let Some(last) = turns.last_mut()
        && last["status"] == "inProgress"
        && matches!(thread["status"]["type"].as_str(), Some("idle" | "notLoaded" | "systemError"))
    {
        last["status"] = "interrupted".into();
    }
    turns
}

/// The threads that an item declares as children of its own. One may be an ancestor, and so no child.
pub fn children_of(item: &Value) -> impl Iterator<Item = &str> {
    let spawned =
        if item["tool"] == "spawnAgent" { item["receiverThreadIds"].as_array() } else { None };
    spawned.into_iter().flatten().chain([&item["agentThreadId"]]).filter_map(Value::as_str)
}

/// Whether a reply to a request of the server lets something go ahead, in the shape of any method.
pub fn approves(reply: &Value) -> bool {
    const YES: [&str; 5] = ["accept", "approve", "allow", "grant", "success"];
    let is_yes = |word: &str| YES.iter().any(|yes| word.starts_with(yes));
    let mut result = reply["result"].clone();
    let mut is_approval = result == true;
    walk(&mut result["permissions"].clone(), &mut |leaf| {
        is_approval |= *leaf == true || leaf.is_string()
    });
    walk(&mut result, &mut |value| {
        for (key, member) in value.as_object().into_iter().flatten() {
            // A decision is a word, or an object with that word as its key.
            let is_chosen =
                matches!(&**key, "decision" | "action") && member.as_str().is_some_and(is_yes);
            is_approval |= is_chosen || (is_yes(key) && (*member == true || member.is_object()));
        }
    });
    is_approval
}

/// Visits a value, and then all that is in it.
pub fn walk(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    visit(value);
    match value {
        Value::Array(elements) => elements.iter_mut().for_each(|element| walk(element, visit)),
        Value::Object(members) => members.values_mut().for_each(|member| walk(member, visit)),
        _ => {}
    }
}

pub fn each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    walk(value, &mut |value| {
        if let Value::String(text) = value {
            visit(text)
        }
    });
}
