//! The few things that the harness reads from a payload without building its tree.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

/// The ids that a frame's params or result name, and the text of a delta. All are absent if one has the wrong type.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct About<'a> {
    #[serde(borrow, alias = "conversationId")]
    thread_id: Option<Text<'a>>,
    #[serde(borrow)]
    thread: Option<WithId<'a>>,
    #[serde(borrow)]
    turn_id: Option<Text<'a>>,
    #[serde(borrow)]
    turn: Option<WithId<'a>>,
    #[serde(borrow)]
    item_id: Option<Text<'a>>,
    #[serde(borrow)]
    delta: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct WithId<'a> {
    #[serde(borrow)]
    id: Option<Text<'a>>,
}

impl<'a> About<'a> {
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

fn either<'a>(id: &'a Option<Text<'_>>, object: &'a Option<WithId<'_>>) -> Option<&'a str> {
    id.as_ref().or_else(|| object.as_ref()?.id.as_ref()).map(|id| &*id.0)
}

/// Whether a notification only streams a piece of an item.
pub fn is_delta(method: &str) -> bool {
    method.ends_with("/delta") || method.ends_with("Delta")
}

/// A payload as a tree; null if it is nested too deeply.
pub fn tree(payload: &RawValue) -> serde_json::Value {
    serde_json::from_str(payload.get()).unwrap_or_default()
}

/// The text of a list of `UserInput`.
pub fn input_text(input: &serde_json::Value) -> String {
    input.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str()).collect()
}

/// Whether a reply to a request of the server lets something go ahead.
pub fn approves(reply: &serde_json::Value) -> bool {
    let result = &reply["result"];
    ["decision", "action"].iter().any(|key| {
        let variant = result[key].as_object().and_then(|members| members.keys().next());
        let word = result[key].as_str().or(variant.map(String::as_str));
        word.is_some_and(|word| word.starts_with("accept") || word.starts_with("approve"))
    }) || ["approved", "approve", "success"].iter().any(|key| result[key] == true)
}
