//! What codex refuses in a request that it can read: rules for values, which no schema states.
//!
//! Both built-in versions have each of these, in these words.

use serde_json::Value;

use super::survey::{Refusal, RefusalReason};
use crate::protocol::payload::input_text;
use crate::protocol::{Method, Role};

const MAX_INPUT_CHARACTERS: usize = 1 << 20;

pub(super) fn refusals(request: &Value) -> Vec<Refusal> {
    let method = Method::of_frame(request);
    let params = &request["params"];
    let mut found = Vec::from_iter(two_sandboxes(method, params));
    if method.role() == Role::Input {
        found.extend(remote_image(&params["input"]));
        found.extend(long_input(&params["input"]));
    }
    if method == Method::ThreadStart {
        found.extend(bad_tool_name(&params["dynamicTools"], "/params/dynamicTools"));
    }
    found
}

/// Whether codex refuses an input with this text.
pub fn is_too_long(text: &str) -> bool {
    text.chars().count() > MAX_INPUT_CHARACTERS
}

fn two_sandboxes(method: Method, params: &Value) -> Option<Refusal> {
    let (profile, sandbox) = match method {
        Method::ThreadStart | Method::ThreadResume | Method::ThreadFork => {
            ("permissions", "sandbox")
        }
        Method::TurnStart | Method::UpdateSettings => ("permissions", "sandboxPolicy"),
        Method::Exec => ("permissionProfile", "sandboxPolicy"),
        _ => return None,
    };
    if params[profile].is_null() || params[sandbox].is_null() {
        return None;
    }
    let message = format!("`{profile}` cannot be combined with `{sandbox}`");
    Some(Refusal { reason: RefusalReason::Value, pointer: format!("/params/{profile}"), message })
}

fn remote_image(input: &Value) -> Option<Refusal> {
    let is_remote = |part: &Value| {
        let url = part["url"].as_str().unwrap_or_default();
        let scheme = url.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
        part["type"] == "image" && matches!(scheme.as_deref(), Some("http" | "https"))
    };
    let index = input.as_array()?.iter().position(is_remote)?;
    Some(Refusal {
        reason: RefusalReason::Value,
        pointer: format!("/params/input/{index}/url"),
        message: "remote image URLs are not supported; use an inline data URL instead".into(),
    })
}

fn long_input(input: &Value) -> Option<Refusal> {
    if !is_too_long(&input_text(input)) {
        return None;
    }
    Some(Refusal {
        reason: RefusalReason::TooLong,
        pointer: "/params/input".into(),
        message: format!("Input exceeds the maximum length of {MAX_INPUT_CHARACTERS} characters."),
    })
}

/// `tools` is the list at `pointer`. A namespace in it has a list of its own.
fn bad_tool_name(tools: &Value, pointer: &str) -> Option<Refusal> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    for (index, tool) in tools.as_array()?.iter().enumerate() {
        let Some(name) = tool["name"].as_str() else { continue };
        let is_namespace = tool["type"] == "namespace";
        if name.is_empty() || !name.chars().all(is_allowed) {
            let what = if is_namespace { "namespace" } else { "name" };
            let message = match name {
                "" => format!("dynamic tool {what} must not be empty"),
                _ => format!(
                    "dynamic tool {what} must match ^[a-zA-Z0-9_-]+$ to match Responses API: {name}"
                ),
            };
            let pointer = format!("{pointer}/{index}/name");
            return Some(Refusal { reason: RefusalReason::Value, pointer, message });
        }
        if is_namespace
            && let Some(inner) = bad_tool_name(&tool["tools"], &format!("{pointer}/{index}/tools"))
        {
            return Some(inner);
        }
    }
    None
}
