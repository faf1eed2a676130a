//! What a client has asked for in its `initialize`.

use std::collections::HashSet;

use codex_projection::Frame;
use serde_json::Value;

use super::Output;
use crate::codex::survey::is_experimental;

#[derive(Default)]
pub(super) struct Handshake {
    pub is_done: bool,
    /// It has the `experimentalApi` capability.
    pub is_experimental: bool,
    opted_out: HashSet<String>,
}

impl Handshake {
    pub fn accepted(params: &Value) -> Self {
        let names = params["capabilities"]["optOutNotificationMethods"].as_array();
        let names = names.into_iter().flatten().filter_map(Value::as_str);
        Self {
            is_done: true,
            is_experimental: is_experimental(params),
            opted_out: names.map(str::to_owned).collect(),
        }
    }

    pub fn send_unless_opted_out(&self, bytes: &[u8], out: &mut impl Output) {
        let is_unwanted =
            |frame: Frame<'_>| frame.method().is_some_and(|method| self.opted_out.contains(method));
        // Most clients opt out of nothing, which saves parsing each frame.
        if self.opted_out.is_empty() || !Frame::parse(bytes).is_ok_and(is_unwanted) {
            out.frame(bytes);
        }
    }
}
