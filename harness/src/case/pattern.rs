//! Picking out frames, and comparing JSON with a description of it.

use std::fmt;

use codex_projection::{Record, Side};
use serde::Deserialize;
use serde_json::{Value, json};

use super::shorthand::Abbreviated;
use super::step::main;
use crate::protocol::{Names, exchanges};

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
        let method = Some(method.to_owned());
        let thread = thread.to_owned();
        Self { method, reply_to: None, sent: None, thread, item: None, frame: None, nth: None }
    }

    /// The indexes of the records that match.
    pub fn find(&self, records: &[Record<'_>], names: &Names) -> Vec<usize> {
        let named = exchanges(records).filter(|paired| {
            self.method_for(paired.from, paired.frame.method().is_some())
                == Some(paired.method_name())
        });
        named
            .filter(|paired| paired.record.json().is_some_and(|frame| self.describes(frame, names)))
            .map(|paired| paired.at)
            .collect()
    }

    /// The method that a frame of this side must have or, if it has none, must respond to.
    pub fn method_for(&self, from: Side, has_method: bool) -> Option<&str> {
        match (from, has_method) {
            (Side::Client, true) => self.sent.as_deref(),
            (Side::Server, true) => self.method.as_deref(),
            (Side::Server, false) => self.reply_to.as_deref(),
            (Side::Client, false) => None,
        }
    }

    /// Whether a frame with the right method has all else that is asked for.
    pub fn describes(&self, mut frame: Value, names: &Names) -> bool {
        names.label(&mut frame);
        let params = &frame["params"];
        params["threadId"].as_str().is_none_or(|thread| thread == self.thread)
            && self.item.as_ref().is_none_or(|kind| params["item"]["type"] == **kind)
            && self.frame.as_ref().is_none_or(|wanted| fits(wanted, &frame))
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
