//! How other releases of codex differ in their results, as the scenarios in `releases/` have it.
//! `fuzz` makes the same changes to its sessions.

use std::sync::LazyLock;

use codex_projection::corpus;
use serde::Deserialize;
use serde_json::Value;

use super::transform::take_out;
use super::{Transform, from_yaml};

/// A change to the result of one method.
pub struct ResultEdit {
    pub method: String,
    /// It only takes members out. Any other brings new values.
    pub is_older: bool,
    pub transform: Transform,
    /// The transform, as a scenario writes it.
    pub written: Value,
}

pub static RESULT_EDITS: LazyLock<Vec<ResultEdit>> = LazyLock::new(|| {
    let mut edits = Vec::new();
    for (path, text) in corpus::scenarios().filter(|(path, _)| path.starts_with("releases/")) {
        let file: Value = from_yaml(path, text).expect("a built-in scenario is valid");
        edits.extend(file["derive"].as_array().into_iter().flatten().filter_map(ResultEdit::of));
    }
    edits
});

impl ResultEdit {
    /// Whether it would take a member out of this response.
    pub fn shortens(&self, response: &Value) -> bool {
        let Transform::Edit { remove, .. } = &self.transform else { return false };
        let mut response = response.clone();
        remove.iter().any(|pointer| take_out(&mut response, pointer))
    }

    fn of(written: &Value) -> Option<Self> {
        let transform = Transform::deserialize(written).ok()?;
        let Transform::Edit { at, set, .. } = &transform else { return None };
        let method = at.reply_to.clone()?;
        Some(Self { method, is_older: set.is_empty(), transform, written: written.clone() })
    }
}
