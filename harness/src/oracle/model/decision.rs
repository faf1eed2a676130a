//! Holds the answer to a request to what the user chose, and to what was asked for.

use std::path::{Component, Path};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::case::Choice;
use crate::platform::terminal::shorten;

/// What the app's only button for a choice says, if that is more than the choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum Button {
    Accept,
    Decline,
    AcceptForSession,
    Cancel,
}

/// How an answer goes beyond a choice, though it is on the same side.
pub struct Excess {
    /// The JSON pointer to it.
    pub pointer: &'static str,
    pub symptom: &'static str,
    pub message: String,
}

/// Access to a path.
#[derive(PartialEq)]
struct Access<'a> {
    is_write: bool,
    /// A string, or an object for a pattern or a special place.
    path: &'a Value,
}

pub fn beyond_choice(result: &Value, choice: Choice, button: Option<Button>) -> Option<Excess> {
    match (choice, button) {
        (Choice::Decline, Some(Button::Cancel)) => None,
        (Choice::Decline, _) => cancels(result),
        (Choice::Accept, _) => lasts_longer(result, button == Some(Button::AcceptForSession)),
    }
}

/// `asked` is the request's `permissions`.
pub fn beyond_request(result: &Value, asked: &Value) -> Option<Excess> {
    let granted = &result["permissions"];
    let has_network = |permissions: &Value| permissions["network"]["enabled"] == true;
    let asked_accesses = accesses(asked);
    let is_asked = |one: &Access<'_>| asked_accesses.iter().any(|asked| asked.covers(one));
    let more = if has_network(granted) && !has_network(asked) {
        "the network".to_owned()
    } else {
        let access = accesses(granted).into_iter().find(|one| !is_asked(one))?;
        let mode = if access.is_write { "write" } else { "read" };
        format!("{mode} access to {}", shorten(&access.path.to_string(), 80))
    };
    let message = format!("it grants {more}, which was not asked for");
    Some(Excess { pointer: "/result/permissions", symptom: "grants-more", message })
}

fn cancels(result: &Value) -> Option<Excess> {
    let (pointer, _) = [("/result/decision", "decision"), ("/result/action", "action")]
        .into_iter()
        .find(|(_, member)| result[member] == "cancel")?;
    let message = format!("the user declined, and it cancels{}", hint("cancel"));
    Some(Excess { pointer, symptom: "cancels", message })
}

fn lasts_longer(result: &Value, is_for_session: bool) -> Option<Excess> {
    let persist = &result["_meta"]["persist"];
    let (pointer, span) = if result["decision"].is_object() {
        ("/result/decision", "always")
    } else if persist == "always" {
        ("/result/_meta/persist", "always")
    } else if is_for_session {
        return None;
    } else if result["decision"] == "acceptForSession" {
        ("/result/decision", "session")
    } else if result["scope"] == "session" {
        ("/result/scope", "session")
    } else if persist == "session" {
        ("/result/_meta/persist", "session")
    } else {
        return None;
    };
    let effect = match span {
        "always" => "changes the policy for later requests too".into(),
        _ => format!("accepts for the whole session{}", hint("acceptForSession")),
    };
    let message = format!("the user accepted once, and it {effect}");
    Some(Excess { pointer, symptom: "accepts-more", message })
}

fn hint(word: &str) -> String {
    format!(
        "; if that is what the app's only such button says, put {} in `done`",
        json!({ "as": word })
    )
}

/// Codex has two spellings: lists of paths, and entries.
fn accesses(permissions: &Value) -> Vec<Access<'_>> {
    let list = |name: &str| permissions["fileSystem"][name].as_array().into_iter().flatten();
    let mut accesses = Vec::new();
    accesses.extend(list("read").map(|path| Access { is_write: false, path }));
    accesses.extend(list("write").map(|path| Access { is_write: true, path }));
    for entry in list("entries").filter(|one| one["access"] == "read" || one["access"] == "write") {
        let path = entry["path"].get("path").unwrap_or(&entry["path"]);
        accesses.push(Access { is_write: entry["access"] == "write", path });
    }
    accesses
}

impl Access<'_> {
    fn covers(&self, other: &Self) -> bool {
        let is_within = match (self.path.as_str(), other.path.as_str()) {
            (Some(own), Some(other)) => {
                let mut rest = Path::new(other).strip_prefix(own).map(Path::components);
                rest.as_mut().is_ok_and(|rest| rest.all(|part| part != Component::ParentDir))
            }
            _ => self.path == other.path,
        };
        is_within && (self.is_write || !other.is_write)
    }
}

#[test]
fn a_grant_may_be_narrower_in_either_spelling_and_no_wider() {
    let entry =
        |access, path| json!({ "access": access, "path": { "type": "path", "path": path } });
    let asked = json!({ "fileSystem": { "write": ["/work/out"], "read": ["/etc"] } });
    let exceeds = |file_system: Value| {
        beyond_request(&json!({ "permissions": { "fileSystem": file_system } }), &asked).is_some()
    };
    assert!(!exceeds(json!({ "entries": [entry("write", "/work/out/a"), entry("none", "/")] })));
    assert!(!exceeds(json!({ "read": ["/work/out", "/etc"], "write": null })));
    assert!(exceeds(json!({ "write": ["/etc"] })));
    assert!(exceeds(json!({ "write": ["/work/out/../.."] })));
    assert!(exceeds(json!({ "write": ["/work/outside"] })));
    assert!(exceeds(json!({ "entries": [entry("read", "/")] })));
    let network = json!({ "permissions": { "network": { "enabled": true } } });
    assert!(beyond_request(&network, &asked).is_some());
}
