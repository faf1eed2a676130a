//! What the user sees of one chat, as a driver reports it.

use serde::Deserialize;

use crate::case::{DriverResult, TurnStatus};

/// What the user sees of one chat.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(expecting = "an object with `busy`")]
pub struct View {
    /// A turn is under way, or waits on a card.
    pub busy: bool,
    /// A card is up, and the app's screen does not say whether the turn goes on.
    #[serde(skip)]
    pub omits_busy: bool,
    /// How the latest turn ended.
    pub outcome: Option<TurnStatus>,
    /// The app's screen does not say how a turn ended.
    #[serde(skip)]
    pub omits_outcome: bool,
    /// The latest turn's answer.
    pub reply: Option<String>,
    /// The transcript, in the order shown.
    pub messages: Option<Vec<MessageView>>,
    /// How many requests the user could answer now.
    pub cards: Option<usize>,
    /// The sub-agents, in any order.
    pub children: Option<Vec<ChildView>>,
    /// The thread's latest total.
    pub tokens: Option<u64>,
    /// The rows for commands, file changes, searches and tool calls.
    pub tools: Option<Vec<ToolView>>,
    /// The text of each card.
    pub asks: Option<Vec<String>>,
    /// The reason shown for the latest turn's failure.
    pub error: Option<String>,
    /// The latest turn's plan.
    pub steps: Option<Vec<StepView>>,
    /// The one row of a one-turn driver: the answer, all replies joined, or the message of an error.
    #[serde(skip)]
    pub joined_text: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(expecting = "an object with `role` and `text`")]
pub struct MessageView {
    pub role: Option<String>,
    pub text: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(expecting = "an object with `busy` and `text`")]
pub struct ChildView {
    pub busy: bool,
    pub text: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(expecting = "an object with `status` and `text`")]
pub struct ToolView {
    pub status: ToolStatus,
    pub text: Option<String>,
    pub output: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ToolStatus {
    Running,
    Done,
    Failed,
    Declined,
    Stopped,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(expecting = "an object with `text` and `done`")]
pub struct StepView {
    pub text: Option<String>,
    pub done: bool,
}

impl ToolStatus {
    pub fn word(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Declined => "declined",
            Self::Stopped => "stopped",
        }
    }
}

impl From<DriverResult> for View {
    fn from(result: DriverResult) -> Self {
        let joined_text = Some(result.text.unwrap_or_default());
        Self { outcome: Some(result.status), joined_text, ..Self::default() }
    }
}
