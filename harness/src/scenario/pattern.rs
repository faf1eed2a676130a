//! Picking out frames, and comparing JSON with a description of it.

use std::{collections::HashMap, fmt};

use codex_projection::{Record, Side};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Names, shorthand::Abbreviated, step::main};

/// Describes frames, for `wait` and for transforms.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pattern {
    /// A request or notification of the server.
    pub method: Option<String>,
    /// The server's response to a request with this method.
    pub reply_to: Option<String>,
    /// A request of the client.
    pub sent: Option<String>,
    /// For frames that name a thread.
    #[serde(default = "main")]
    pub thread: String,
    /// The type of `params.item`.
    pub item: Option<String>,
    /// Whatever else the frame must hold.
    pub frame: Option<Value>,
    /// For transforms: which of the matching frames, from 1.
    pub nth: Option<usize>,
}

impl Abbreviated for Pattern {
    const MAIN_FIELD: &'static str = "method";
}

impl Pattern {
    pub fn method(method: &str, thread: &str) -> Self {
        let (method, thread) = (Some(method.to_owned()), thread.to_owned());
        Self { method, reply_to: None, sent: None, thread, item: None, frame: None, nth: None }
    }

    /// The indexes of the records that match.
    pub fn find(&self, records: &[Record<'_>], names: &Names) -> Vec<usize> {
        let mut asked = HashMap::new();
        let mut found = Vec::new();
        for (index, record) in records.iter().enumerate() {
            let (Some((from, _)), Some(mut frame)) = (record.frame(), record.json()) else {
                continue;
            };
            let (call, method) = ((record.conn, frame["id"].to_string()), frame["method"].as_str());
            let kind_matches = match (from, method) {
                (Side::Client, Some(method)) => {
                    asked.insert(call, method.to_owned());
                    self.sent.as_deref() == Some(method)
                }
                (Side::Server, Some(method)) => self.method.as_deref() == Some(method),
                (Side::Server, None) => {
                    self.reply_to.is_some() && asked.get(&call) == self.reply_to.as_ref()
                }
                (Side::Client, None) => false,
            };
            if kind_matches {
                names.label(&mut frame);
                let params = &frame["params"];
                if params["threadId"].as_str().is_none_or(|thread| thread == self.thread)
                    && self.item.as_ref().is_none_or(|kind| params["item"]["type"] == **kind)
                    && self.frame.as_ref().is_none_or(|wanted| fits(wanted, &frame))
                {
                    found.push(index);
                }
            }
        }
        found
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.method, &self.reply_to, &self.sent) {
            (Some(method), ..) => write!(f, "{method} on thread {}", self.thread)?,
            (_, Some(method), _) => write!(f, "the response to {method}")?,
            (.., method) => write!(f, "the client's {}", method.as_deref().unwrap_or_default())?,
        }
        if let Some(kind) = &self.item {
            write!(f, ", for an item of type {kind}")?;
        }
        self.frame.iter().try_for_each(|frame| write!(f, ", holding {frame}"))
    }
}

/// Whether `actual` is as `wanted` describes. An object needs only the members named, a list needs
/// exactly the elements given, and `{contains: TEXT}` describes a string.
pub fn fits(wanted: &Value, actual: &Value) -> bool {
    match (wanted, actual) {
        (Value::Object(wanted), Value::String(text)) => {
            wanted.len() == 1
                && wanted
                    .get("contains")
                    .and_then(Value::as_str)
                    .is_some_and(|part| text.contains(part))
        }
        (Value::Object(wanted), Value::Object(actual)) => wanted
            .iter()
            .all(|(key, wanted)| actual.get(key).is_some_and(|actual| fits(wanted, actual))),
        (Value::Array(wanted), Value::Array(actual)) => {
            wanted.len() == actual.len()
                && wanted.iter().zip(actual).all(|(wanted, actual)| fits(wanted, actual))
        }
        _ => wanted == actual,
    }
}

/// `actual`, with only the members that `wanted` speaks of.
pub fn relevant(wanted: &Value, actual: &Value) -> Value {
    match (wanted, actual) {
        (Value::Object(wanted), Value::Object(actual)) => {
            let member = |(key, wanted)| {
                let value = actual
                    .get(key)
                    .map_or(json!("(no such member)"), |actual| relevant(wanted, actual));
                (String::clone(key), value)
            };
            Value::Object(wanted.iter().map(member).collect())
        }
        _ => actual.clone(),
    }
}

/// Visits every string value.
pub fn each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(elements) => {
            elements.iter_mut().for_each(|element| each_string(element, visit))
        }
        Value::Object(members) => {
            members.values_mut().for_each(|member| each_string(member, visit))
        }
        _ => {}
    }
}
