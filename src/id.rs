//! Identifiers. Each has its own type, so that one cannot stand in for another.

use std::{borrow::Borrow, fmt, ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

macro_rules! text_ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
        pub struct $name(Arc<str>);

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

text_ids! {
    /// Codex's id for a thread.
    ThreadId,
    /// Codex's id for a turn. Unique within a thread only: a fork copies its source's turns.
    TurnId,
    /// Codex's id for an item. Unique within a turn only.
    ItemId,
    /// The `clientUserMessageId` that a client gives its input.
    ClientMessageId,
    /// The id of a row in `messages` (MSG-1).
    MessageId,
    /// The id of a row in `approvals` (APR-1).
    ApprovalId
}

/// A position in one session's sequence of changes (CUR-1). `Version(0)` is before the first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Version(pub u64);

/// A JSON-RPC id of any JSON type. `0` and `"0"` differ (APR-7).
///
/// It displays as JSON, ready to be put in a reply.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(type = "number | string"))]
pub struct RequestId(Arc<str>);

impl RequestId {
    /// Numbers keep their digits, which an `f64` might not. Anything else is normalised, so that
    /// two spellings of one string are one id and no id holds a line break.
    pub(crate) fn from_raw(raw: &RawValue) -> Option<Self> {
        let json = raw.get();
        if json.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            return Some(Self(json.into()));
        }
        serde_json::from_str::<Value>(json).ok().map(|id| Self::from(&id))
    }
}

impl From<&Value> for RequestId {
    fn from(id: &Value) -> Self {
        Self(id.to_string().into())
    }
}

impl From<u64> for RequestId {
    fn from(id: u64) -> Self {
        Self(id.to_string().into())
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for RequestId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serde_json::from_str::<Value>(&self.0) {
            Ok(id) => id.serialize(serializer),
            // A number beyond the range of f64.
            Err(_) => serializer.serialize_str(&self.0),
        }
    }
}
