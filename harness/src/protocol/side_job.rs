//! Tells a chat's thread from one that a client opens for a side job, such as to ask for a title.
//!
//! The protocol does not say which is which, so every part of the harness goes by these same signs.

use serde_json::Value;

/// What is known of one input and its thread. Of two, the lesser is the likelier to be a chat's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signs {
    /// It asks for an answer in the shape of a schema.
    pub wants_data: bool,
    /// Its thread is not kept.
    pub is_ephemeral: bool,
    /// Its words are not just those that the user typed.
    pub is_reworded: bool,
}

impl Signs {
    /// A chat could have any one of the signs, but hardly an ephemeral thread and another.
    pub fn is_side_job(self) -> bool {
        self.is_ephemeral && (self.wants_data || self.is_reworded)
    }

    /// Whether it is one, provided that the client has another thread for its chat.
    pub fn may_be_side_job(self) -> bool {
        self.is_ephemeral || self.wants_data
    }

    /// Whether it is one, provided that the client has another thread for its chat, and that this
    /// has had the user's own words.
    pub fn has_any(self) -> bool {
        self.may_be_side_job() || self.is_reworded
    }
}

/// What a client's input to a chat looks like, as far as that is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChatInput {
    #[default]
    Unknown,
    /// It has turned out to have the signs of a side job.
    LikeSideJob,
    /// It has turned out to have no sign, and to follow a side job that has only one.
    Plain,
}

impl ChatInput {
    pub fn admits(self, signs: Signs) -> bool {
        match self {
            Self::Unknown => !signs.is_side_job(),
            Self::LikeSideJob => !(signs.is_ephemeral && signs.wants_data),
            Self::Plain => !signs.has_any(),
        }
    }
}

/// Whether the params of an input ask for an answer in the shape of a schema.
pub fn wants_data(params: &Value) -> bool {
    params["outputSchema"].is_object()
}
