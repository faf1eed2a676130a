//! The lines of the protocol of an app's driver, as types.
//!
//! `schema.rs` makes the published JSON Schema of these, so their comments are for a driver's author.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Purpose;
use crate::case::Action;
use crate::oracle::{Button, Due};

pub const VERSION: u64 = 1;
pub const MAX_LAG_MS: f64 = 10_000.0;

/// The commands that need no word of their own. A driver that lists all its commands names them too.
pub const BASIC_COMMANDS: [&str; 3] = ["send", "look", "answer"];

/// A line on an app driver's stdin. The driver replies to each.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Command<'a> {
    #[serde(flatten)]
    pub request: Request<'a>,
    /// The reply repeats it.
    pub id: u64,
    /// How long the reply is waited for. Only a driver with `inspect` is told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_ms: Option<u128>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "do", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Request<'a> {
    /// Report the view of a chat, and change nothing.
    Look { chat: &'a str },
    /// Say whether the driver may have misread its app.
    Inspect {
        chat: &'a str,
        #[serde(rename = "for")]
        purpose: Purpose,
        due: &'a Due,
    },
    /// End every server, and forget every chat.
    Reset {
        /// It takes the place of `CONFORM_DEADLINE_MS`.
        deadline_ms: Option<u128>,
    },
    #[serde(untagged)]
    Action(&'a Action),
}

/// The first line that an app driver prints.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Hello {
    /// What the app can do beyond `send` and `look`.
    #[cfg_attr(test, schemars(with = "Option<Vec<super::schema::Word>>"))]
    pub can: Option<Vec<Value>>,
    /// How long after the app has read a frame its view may still change.
    #[cfg_attr(test, schemars(range(min = 0, max = MAX_LAG_MS)))]
    pub lag_ms: Option<f64>,
    /// False if the app would show a probe to its user.
    pub probe: Option<bool>,
    /// False if two copies of the app cannot run at once.
    pub parallel: Option<bool>,
    /// False if its user has no way to end the app.
    pub closes: Option<bool>,
}

/// What the reply to an action may add.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ActionResult {
    /// For `answer`: the decision that the app's button sends, if that is more than the choice.
    #[serde(rename = "as")]
    pub button: Option<Button>,
    /// For `list`: codex's ids of the chats.
    pub threads: Option<Vec<String>>,
}

/// What any reply may add.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Trouble {
    /// Why the command could not be carried out.
    pub error: Option<Value>,
    /// Why the driver, and not its app, may be at fault.
    pub doubt: Option<Value>,
}

/// What the reply to `inspect` may add.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct InspectResult {
    /// A PNG or a JPEG, in base64.
    pub screenshot: Option<String>,
    /// All the text in the screenshot.
    pub text: Option<String>,
}
