//! What a scenario's transforms do to a session, as seen from that session.

use codex_projection::Record;
use serde_json::Value;

use super::transform::select;
use super::{Scenario, Transform};
use crate::protocol::{Delivery, Names};

impl Scenario {
    /// How the server's frames are cut into writes, if the scenario says.
    pub(crate) fn delivery(&self) -> Option<Delivery> {
        self.file.derive.iter().find_map(|transform| match transform.value {
            Transform::Deliver(delivery) => Some(delivery),
            _ => None,
        })
    }

    /// The indexes of the frames of a session that the scenario has inserted or edited.
    pub(crate) fn changed_records(&self, records: &[Record<'_>], names: &Names) -> Vec<usize> {
        let fitting = |fits: &dyn Fn(&Value) -> bool| {
            let is_it = |at: &usize| records[*at].json().is_some_and(|frame| fits(&frame));
            Vec::from_iter((0..records.len()).filter(is_it))
        };
        let changed = self.file.derive.iter().flat_map(|transform| match &transform.value {
            Transform::Insert { server, .. } => {
                fitting(&|frame| server.iter().any(|one| is_like(one, frame)))
            }
            Transform::Edit { at, .. } => select(at, records, names).unwrap_or_default(),
            Transform::Renumber { id, .. } => {
                fitting(&|frame| frame["id"] == *id && frame["method"].is_string())
            }
            _ => Vec::new(),
        });
        changed.collect()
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
