//! A scenario's `app` section, and the words in which `check --app` speaks to a driver.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Capability, OneOrMany};
use crate::platform::terminal::shorten;
use crate::protocol::Rule;

/// The longest `pause`, in milliseconds.
pub(super) const MAX_PAUSE_MS: u64 = 60_000;

/// How long a client with a deadline waits for a silent server. It is allowed twice that.
pub const DEADLINE: Duration = Duration::from_secs(5);

/// What only an app case needs to be told. Any scenario is one, with or without this.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AppSection {
    #[serde(default)]
    pub rule: OneOrMany<Rule>,
    /// What an app that fails has got wrong, in a sentence.
    pub why: Option<String>,
    /// What its point rests on, beyond what its actions take.
    #[serde(default)]
    pub needs: OneOrMany<Capability>,
    /// How many milliseconds the server is quiet at each `expect` of a turn under way.
    #[serde(default)]
    pub pause: u64,
    /// The user closes the app at the end.
    #[serde(default)]
    pub closes: bool,
    /// When the last prompt comes, if that is after a failure.
    pub sends_again: Option<SendsAgain>,
    /// The server refuses each request that a chat can do without.
    #[serde(default)]
    pub refuses_optional: bool,
    /// What the user typed, if the recorded app sent that among words of its own.
    #[serde(default)]
    pub typed: OneOrMany<String>,
    /// The prompts that the user queues during an earlier turn, at its last `expect`.
    #[serde(default)]
    pub queued: OneOrMany<String>,
    /// Why it is no fair case for an app.
    pub skip: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SendsAgain {
    /// With no `reconnect` before it.
    AfterDeath,
    /// Once the app has given up on the turn that is running.
    AfterDeadline,
}

/// Something that the user does. Its JSON is the command.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Action {
    Send { chat: String, text: String },
    Steer { chat: String, text: String },
    Interrupt { chat: String },
    Compact { chat: String },
    Answer { chat: String, with: Choice },
    Open { chat: String, thread: String },
    Reconnect,
    Reload { chat: String },
    List,
    Archive { chat: String },
    Fork { chat: String, into: String },
    Undo { chat: String },
    Review { chat: String, text: String },
    Queue { chat: String, text: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Accept,
    Decline,
}

impl Action {
    pub fn chat(&self) -> Option<&str> {
        match self {
            Self::Send { chat, .. }
            | Self::Steer { chat, .. }
            | Self::Interrupt { chat }
            | Self::Compact { chat }
            | Self::Answer { chat, .. }
            | Self::Open { chat, .. }
            | Self::Reload { chat }
            | Self::Archive { chat }
            | Self::Fork { chat, .. }
            | Self::Undo { chat }
            | Self::Review { chat, .. }
            | Self::Queue { chat, .. } => Some(chat),
            Self::Reconnect | Self::List => None,
        }
    }

    /// The chat that a fork makes.
    pub fn new_chat(&self) -> Option<&str> {
        if let Self::Fork { into, .. } = self { Some(into) } else { None }
    }

    /// The prompt that the user typed.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Send { text, .. } | Self::Steer { text, .. } | Self::Queue { text, .. } => {
                Some(text)
            }
            _ => None,
        }
    }

    /// What a driver must be able to do for it. An app with no cards accepts by itself.
    pub fn needs(&self) -> Option<Capability> {
        Some(match self {
            Self::Send { .. } | Self::Answer { with: Choice::Accept, .. } => return None,
            Self::Answer { .. } => Capability::Cards,
            Self::Steer { .. } => Capability::Steer,
            Self::Interrupt { .. } => Capability::Interrupt,
            Self::Compact { .. } => Capability::Compact,
            Self::Open { .. } => Capability::Open,
            Self::Reconnect => Capability::Reconnect,
            Self::Reload { .. } => Capability::Reload,
            Self::List => Capability::List,
            Self::Archive { .. } => Capability::Archive,
            Self::Fork { .. } => Capability::Fork,
            Self::Undo { .. } => Capability::Undo,
            Self::Review { .. } => Capability::Review,
            Self::Queue { .. } => Capability::Queue,
        })
    }
}

/// As a step of a bug report.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Send { text, .. } => write!(f, "sends {:?}", shorten(text, 80)),
            Self::Steer { text, .. } => write!(f, "sends {:?} into the turn", shorten(text, 80)),
            Self::Interrupt { .. } => f.write_str("presses stop"),
            Self::Compact { .. } => f.write_str("asks for compaction"),
            Self::Answer { with: Choice::Accept, .. } => f.write_str("accepts the oldest card"),
            Self::Answer { .. } => f.write_str("declines the oldest card"),
            Self::Open { thread, .. } => write!(f, "opens the thread {thread}"),
            Self::Reconnect => f.write_str("reconnects"),
            Self::Reload { .. } => f.write_str("reloads the chat"),
            Self::List => f.write_str("looks at the list of chats"),
            Self::Archive { .. } => f.write_str("archives the chat"),
            Self::Fork { into, .. } => write!(f, "forks the chat into {into}"),
            Self::Undo { .. } => f.write_str("takes back the latest turn"),
            Self::Review { text, .. } => write!(f, "asks for a review: {:?}", shorten(text, 80)),
            Self::Queue { text, .. } => write!(f, "queues {:?}", shorten(text, 80)),
        }
    }
}
