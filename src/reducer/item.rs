//! What an item says, in the terms of a row.

use serde_json::{Map, Value, value::RawValue};

use super::subject;
use crate::{
    ClientMessageId, ItemId, Status, ThreadId,
    wire::{
        tolerant::{Read, Text},
        view,
    },
};

pub(super) const USER_MESSAGE: &str = "userMessage";
pub(super) const AGENT_MESSAGE: &str = "agentMessage";
pub(super) const REASONING: &str = "reasoning";
pub(super) const COMPACTION: &str = "contextCompaction";

/// Between two parts of a reasoning item.
pub(super) const PART_BREAK: &str = "\n\n";

#[derive(Clone)]
pub(super) struct Item {
    pub kind: String,
    /// None in a snapshot that gives only a position.
    pub id: Option<ItemId>,
    pub client_id: Option<ClientMessageId>,
    /// What the item says of itself. Most kinds say nothing, which reads as completed.
    pub status: Status,
    pub text: String,
    pub subject: Vec<String>,
    pub detail: Map<String, Value>,
    pub started_at_ms: Option<i64>,
    /// The threads that it declares as children (KID-1).
    pub children: Vec<ThreadId>,
}

impl Item {
    /// Fails only if there is no id, or the JSON is nested too deeply to keep.
    pub fn read(raw: &RawValue) -> Option<Self> {
        let item = view::Item::read(raw)?;
        let mut detail: Map<String, Value> = serde_json::from_str(raw.get()).ok()?;
        detail
            .retain(|key, _| !matches!(key.as_str(), "type" | "id" | "text" | "aggregatedOutput"));
        let kind = item.kind.as_deref().unwrap_or("unknown");
        let subject = subject::of_item(&item);

        let text = match kind {
            USER_MESSAGE => input_text(item.content),
            REASONING => {
                let summary = item.summary.filter(|parts| !parts.is_empty());
                let content = || item.content.and_then(Vec::<Text<'_>>::read);
                summary.or_else(content).unwrap_or_default().join(PART_BREAK)
            }
            _ => {
                item.text.or(item.output).or(item.review).or(item.prompt).unwrap_or_default().into()
            }
        };
        let children = match (kind, item.tool.as_deref()) {
            ("collabAgentToolCall", Some("spawnAgent")) => item.receivers.unwrap_or_default(),
            ("subAgentActivity", _) => item.agent_thread.into_iter().collect(),
            _ => Vec::new(),
        };
        Some(Self {
            kind: kind.to_owned(),
            id: Some(item.id.as_deref()?.into()),
            client_id: item.client_id.as_deref().map(Into::into),
            status: match item.status.as_deref() {
                Some("inProgress") => Status::InProgress,
                Some("failed") => Status::Failed,
                Some("declined") => Status::Declined,
                Some("interrupted") => Status::Unfinished,
                _ => Status::Completed,
            },
            text,
            subject,
            detail,
            started_at_ms: item.started_at_ms,
            children: children.iter().map(|id| ThreadId::from(&**id)).collect(),
        })
    }

    /// As [`Self::read`], but `item-N` is a position and never an identity (MSG-4).
    pub fn read_from_snapshot(raw: &RawValue) -> Option<Self> {
        let mut item = Self::read(raw)?;
        item.id.take_if(|id| id.strip_prefix("item-").is_some_and(|n| n.parse::<u64>().is_ok()));
        Some(item)
    }

    /// An item that is known only from a delta.
    pub fn unannounced(kind: &str, id: &str) -> Self {
        Self { id: Some(id.into()), ..Self::blank(kind) }
    }

    /// The user's message as the client sent it.
    pub fn submitted(input: Option<&RawValue>, client_id: Option<&str>) -> Self {
        let content = input.and_then(|input| serde_json::from_str(input.get()).ok());
        Self {
            client_id: client_id.map(Into::into),
            text: input_text(input),
            detail: content.map(|content| ("content".to_owned(), content)).into_iter().collect(),
            ..Self::blank(USER_MESSAGE)
        }
    }

    fn blank(kind: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            id: None,
            client_id: None,
            status: Status::InProgress,
            text: String::new(),
            subject: Vec::new(),
            detail: Map::new(),
            started_at_ms: None,
            children: Vec::new(),
        }
    }
}

pub(crate) fn input_text(input: Option<&RawValue>) -> String {
    let parts = input.and_then(Vec::<view::Input<'_>>::read).unwrap_or_default();
    parts.into_iter().filter_map(|part| part.text).collect::<Vec<_>>().join("\n")
}
