//! A scenario's `check` section: what any client must make of its session.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::shorthand::Text;
use super::{Capability, OneOrMany};
use crate::platform::terminal::shorten;
use crate::protocol::Rule;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct CheckSection {
    /// The first is the one that a report names.
    pub rule: OneOrMany<Rule>,
    /// What a client that fails has got wrong, in a sentence.
    pub why: String,
    /// Whether real codex has been seen to do this. By default, whether the scenario is live.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<bool>,
    /// The outcomes that are right.
    #[serde(default = "completed")]
    pub status: OneOrMany<TurnStatus>,
    /// What the text of a completed turn holds exactly once.
    #[serde(default, skip_serializing_if = "OneOrMany::is_empty")]
    pub reply: OneOrMany<Text>,
    /// What no text holds.
    #[serde(default, skip_serializing_if = "OneOrMany::is_empty")]
    pub never: OneOrMany<String>,
    #[serde(default)]
    pub answer: ExpectedAnswer,
    /// A built-in case that differs only in what is new here. If the client raises an error, it must do so there too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub like: Option<String>,
    /// A wrong client can pass by luck, so the case is repeated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub racy: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<Capability>,
    /// Whose part the client plays. By default, that of the first to connect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
}

fn completed() -> OneOrMany<TurnStatus> {
    OneOrMany(vec![TurnStatus::Completed])
}

/// What a one-turn driver writes to the file `$CONFORM_RESULT`.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "TurnResult"))]
pub struct DriverResult {
    pub status: TurnStatus,
    /// The answer, or the message of the error.
    pub text: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TurnStatus {
    Completed,
    Failed,
    Interrupted,
    Error,
}

/// How the server's requests must be answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExpectedAnswer {
    /// Any reply of the right shape, or an error.
    #[default]
    Any,
    Accept,
    Refuse,
}

impl CheckSection {
    pub fn chief_rule(&self) -> Rule {
        *self.rule.0.first().expect("a section with no rule has been refused")
    }

    /// How `result` is wrong, if it is.
    pub fn wrong_result(&self, result: &DriverResult) -> Option<String> {
        let text = result.text.as_deref().unwrap_or_default();
        if self.status.0.contains(&result.status) {
            return self.wrong_text(result.status, text);
        }
        let wanted = Vec::from_iter(self.status.0.iter().map(TurnStatus::to_string)).join(" or ");
        let shown = shorten(text, 200);
        Some(format!("expected status {wanted}; got {}, with the text {shown:?}", result.status))
    }

    /// How the text that goes with a right status is wrong, if it is.
    pub fn wrong_text(&self, status: TurnStatus, text: &str) -> Option<String> {
        // The text of an error is its message, which may quote anything.
        if status == TurnStatus::Error {
            return None;
        }
        let shown = shorten(text, 200);
        if let Some(banned) = self.never.0.iter().find(|banned| text.contains(*banned)) {
            return Some(format!("the text must not hold {banned:?}; got {shown:?}"));
        }
        if status != TurnStatus::Completed {
            return None;
        }
        let mut replies = self.reply.0.iter().map(Text::expand);
        let reply = replies.find(|reply| text.matches(reply).count() != 1)?;
        let count = text.matches(&reply).count();
        Some(format!("expected {:?} once; it is {count} times in {shown:?}", shorten(&reply, 80)))
    }
}

impl fmt::Display for TurnStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
