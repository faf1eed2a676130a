//! What a tool's row or a card is about, in words that a screen can show (APR-11).

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::{
    question::Question,
    wire::{
        tolerant::{Read, Text},
        view,
    },
};

/// Empty for an item that is no tool's.
pub(super) fn of_item(item: &view::Item<'_>) -> Vec<String> {
    match item.kind.as_deref().unwrap_or_default() {
        "commandExecution" => listed(&item.command),
        "fileChange" => listed(item.changes.iter().flatten().flat_map(paths_of)),
        "mcpToolCall" | "dynamicToolCall" | "collabAgentToolCall" => listed(&item.tool),
        "webSearch" => {
            let query = item.query.as_ref().filter(|query| !query.is_empty());
            let page = item.action.as_ref().and_then(|action| action.url.as_ref());
            listed(query.or(page))
        }
        "imageView" => listed(&item.path),
        "imageGeneration" => listed(&item.revised_prompt),
        _ => Vec::new(),
    }
}

/// Empty if the request leaves it to its item, as that of a file change does.
pub(super) fn of_request(question: Question, asked: &view::Question<'_>) -> Vec<String> {
    match question {
        Question::Command => {
            let command = asked.command.and_then(Text::read);
            let host = asked.network.as_ref().and_then(|network| network.host.as_ref());
            listed(command.iter().chain(host))
        }
        Question::LegacyCommand => {
            let words = asked.command.and_then(Vec::<Text<'_>>::read);
            listed(words.map(|words| words.join(" ")))
        }
        Question::FileChange => Vec::new(),
        Question::LegacyPatch => asked.file_changes.map(keys_of).unwrap_or_default(),
        Question::Permissions => asked.permissions.as_ref().map(access).unwrap_or_default(),
        Question::UserInput => {
            listed(asked.questions.iter().flatten().filter_map(|one| one.question.as_ref()))
        }
        Question::Elicitation => listed(&asked.message),
        Question::ToolCall => listed(&asked.tool),
    }
}

fn listed(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let texts = texts.into_iter().map(|text| text.as_ref().to_owned());
    texts.filter(|text| !text.is_empty()).collect()
}

/// A file that is moved has two.
fn paths_of<'a>(change: &'a view::FileChange<'a>) -> impl Iterator<Item = &'a Text<'a>> {
    let moved_to = change.kind.as_ref().and_then(|kind| kind.moved_to.as_ref());
    change.path.iter().chain(moved_to)
}

fn keys_of(object: &RawValue) -> Vec<String> {
    let members = serde_json::from_str::<BTreeMap<String, IgnoredAny>>(object.get());
    members.unwrap_or_default().into_keys().collect()
}

/// `network`, and each kind of access with its place, as in `write /tmp/out`.
fn access(permissions: &view::Permissions<'_>) -> Vec<String> {
    let mut asked = Vec::new();
    if permissions.network.as_ref().is_some_and(|network| network.enabled == Some(true)) {
        asked.push("network".to_owned());
    }
    let Some(files) = &permissions.files else { return asked };
    // Codex repeats in `read` and `write` those entries that are plain paths.
    if let Some(entries) = files.entries.as_ref().filter(|entries| !entries.is_empty()) {
        asked.extend(entries.iter().filter_map(entry));
    } else {
        asked.extend(files.read.iter().flatten().map(|path| format!("read {path}")));
        asked.extend(files.write.iter().flatten().map(|path| format!("write {path}")));
    }
    asked
}

fn entry(entry: &view::FileEntry<'_>) -> Option<String> {
    let place = entry.place.as_ref()?;
    let special = place.special.as_ref().and_then(|special| special.kind.as_ref());
    let name = place.path.as_ref().or(place.pattern.as_ref()).or(special)?;
    Some(format!("{} {name}", entry.access.as_ref()?))
}
