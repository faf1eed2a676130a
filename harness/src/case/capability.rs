//! What a driver can do beyond the least, and the two contracts under which it says so.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a driver has promised to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Contract {
    /// It takes a user's actions one by one, and says what that user sees.
    /// See `docs/driver-protocol.md`.
    #[default]
    App,
    /// It runs a turn by itself, and writes one result. See `docs/driver-protocol.md`.
    OneTurn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    Messages,
    Cards,
    Children,
    Tokens,
    Streaming,
    Interrupt,
    Steer,
    Compact,
    Open,
    Reconnect,
    Chats,
    Socket,
    Shared,
    Deadline,
    Rendered,
    Tools,
    Asks,
    Error,
    Steps,
    Reload,
    List,
    Archive,
    Fork,
    Undo,
    Review,
    Queue,
    Inspect,
    Reset,
    Replace,
    Resume,
    Rejoin,
    Plan,
}

impl Contract {
    /// Those that an app names in its hello, or that `--can` names for a one-turn driver.
    pub fn capabilities(self) -> &'static [Capability] {
        use Capability::*;
        match self {
            Self::App => &[
                Messages, Cards, Children, Tokens, Streaming, Interrupt, Steer, Compact, Open,
                Reconnect, Chats, Socket, Shared, Deadline, Rendered, Tools, Asks, Error, Steps,
                Reload, List, Archive, Fork, Undo, Review, Queue, Inspect, Reset,
            ],
            Self::OneTurn => &[Replace, Interrupt, Steer, Resume, Rejoin, Plan, Deadline],
        }
    }

    pub fn capability(self, word: &str) -> Option<Capability> {
        self.capabilities().iter().copied().find(|one| one.to_string() == word)
    }

    /// For a message.
    pub fn capability_words(self) -> String {
        Vec::from_iter(self.capabilities().iter().map(Capability::to_string)).join(", ")
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
