//! What the user sees of one chat, as a driver reports it.

use serde::Deserialize;

use crate::case::{DriverResult, TurnStatus};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(expecting = "an object with `busy`")]
pub struct View {
    pub busy: bool,
    /// A card is up, and the app's screen does not say whether the turn goes on.
    #[serde(skip)]
    pub omits_busy: bool,
    pub outcome: Option<TurnStatus>,
    /// The app's screen does not say how a turn ended.
    #[serde(skip)]
    pub omits_outcome: bool,
    pub reply: Option<String>,
    pub messages: Option<Vec<MessageView>>,
    pub cards: Option<usize>,
    pub children: Option<Vec<ChildView>>,
    pub tokens: Option<u64>,
    pub tools: Option<Vec<ToolView>>,
    pub asks: Option<Vec<String>>,
    pub error: Option<String>,
    pub steps: Option<Vec<StepView>>,
    /// The one row of a one-turn driver: the answer, all replies joined, or the message of an error.
    #[serde(skip)]
    pub joined_text: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(expecting = "an object with `role` and `text`")]
pub struct MessageView {
    pub role: Option<String>,
    pub text: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(expecting = "an object with `busy` and `text`")]
pub struct ChildView {
    pub busy: bool,
    pub text: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(expecting = "an object with `status` and `text`")]
pub struct ToolView {
    pub status: ToolStatus,
    pub text: Option<String>,
    pub output: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolStatus {
    Running,
    Done,
    Failed,
    Declined,
    Stopped,
}

#[derive(Clone, Debug, Deserialize)]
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
