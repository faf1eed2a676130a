//! What a scenario's transforms do to a session, as seen from that session.

use serde_json::Value;

use super::{Scenario, Transform};
use crate::protocol::Delivery;

impl Scenario {
    /// How the server's frames are cut into writes, if the scenario says.
    pub(crate) fn delivery(&self) -> Option<Delivery> {
        self.file.derive.iter().find_map(|transform| match transform.value {
            Transform::Deliver(delivery) => Some(delivery),
            _ => None,
        })
    }

    /// Whether a frame of the server is one that the scenario has inserted or edited.
    pub(crate) fn has_made(&self, frame: &Value) -> bool {
        self.file.derive.iter().any(|transform| match &transform.value {
            Transform::Insert { server, .. } => server.iter().any(|one| is_like(one, frame)),
            Transform::Edit { set, .. } => set.iter().all(|(pointer, value)| {
                frame.pointer(pointer).is_some_and(|actual| is_like(value, actual))
            }),
            Transform::Renumber { id, .. } => frame["id"] == *id && frame["method"].is_string(),
            _ => false,
        })
    }
}

/// Whether `actual` is `written`, but for the names that stand for ids.
fn is_like(written: &Value, actual: &Value) -> bool {
    match (written, actual) {
        (Value::String(name), Value::String(_)) if name.starts_with('$') => true,
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| is_like(a, b))
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.len() == theirs.len() && ours.iter().all(|(key, one)| is_like(one, &actual[key]))
        }
        _ => written == actual,
    }
}
