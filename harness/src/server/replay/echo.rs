//! Puts the client's own words into recorded frames, where codex would have repeated them.

use std::collections::BTreeMap;
use std::sync::Arc;

use codex_projection::{Body, Record, Side, recording::rewrite::Kind};
use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::protocol::payload::{each_string, input_text, walk};

/// What the client has in place of what was recorded, on one track.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Echo {
    /// They are shared, since the progress is saved with a copy of this several times a turn.
    inputs: Arc<Vec<Arc<Substitution<Input>>>>,
    /// The working folder.
    cwd: Option<Substitution<String>>,
    /// The ids that the client knows, by the recorded ones.
    ids: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Substitution<T> {
    recorded: T,
    live: T,
}

/// What codex repeats of an input.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Input {
    content: Value,
    client_id: Value,
}

impl Input {
    fn of(params: &Value) -> Self {
        Self { content: params["input"].clone(), client_id: params["clientUserMessageId"].clone() }
    }

    /// Whether `item` is its echo.
    fn is_source_of(&self, item: &Value) -> bool {
        // A log with no client side does not say what was sent.
        if self.content.is_null() {
            return true;
        }
        (item["clientId"] == self.client_id || item["clientId"].is_null())
            && input_text(&self.content) == input_text(&item["content"])
    }
}

impl Echo {
    /// Takes the params of an input: as recorded, and as sent.
    pub fn add_input(&mut self, recorded: &Value, live: &Value) {
        let input = Substitution { recorded: Input::of(recorded), live: Input::of(live) };
        // An earlier one with the same words must not take this one's echo.
        if input.recorded != input.live || !self.inputs.is_empty() {
            Arc::make_mut(&mut self.inputs).push(input.into());
        }
    }

    /// Takes the folder that `params` ask for, if any.
    pub fn set_cwd(&mut self, recorded: Option<&str>, params: &Value) {
        let (Some(recorded), Some(live)) = (recorded, cwd_of(params)) else { return };
        // The root would be the start of every path.
        self.cwd = if recorded == live || recorded.len() <= 1 {
            None
        } else {
            Some(Substitution { recorded: recorded.into(), live: live.into() })
        };
    }

    /// Whether the first input was in other words than the recorded ones.
    pub fn is_reworded(&self) -> bool {
        let Some(first) = self.inputs.first() else { return false };
        input_text(&first.recorded.content) != input_text(&first.live.content)
    }

    pub fn rename(&mut self, recorded: &str, live: &str) {
        self.ids.insert(recorded.into(), live.into());
    }

    /// Takes the ids of `other`, if that has any.
    pub fn adopt_ids(&mut self, other: &Self) {
        if !other.ids.is_empty() {
            self.ids.clone_from(&other.ids);
        }
    }

    pub fn live_id<'a>(&'a self, recorded: &'a str) -> &'a str {
        self.ids.get(recorded).map_or(recorded, |live| live)
    }

    /// `params`, with the ids of the recording in place of those that the client knows.
    pub fn with_recorded_ids(&self, params: &Value) -> Value {
        let mut params = params.clone();
        each_string(&mut params, &mut |text| {
            if let Some((recorded, _)) = self.ids.iter().find(|(_, live)| *live == text) {
                text.clone_from(recorded);
            }
        });
        params
    }

    pub fn applied(&self, value: Value) -> Value {
        let text = value.to_string();
        let mut record = frame(text.as_bytes());
        self.apply(&mut record);
        record.json().unwrap_or(value)
    }

    pub fn apply(&self, frame: &mut Record<'_>) {
        self.apply_ids(frame);
        self.apply_cwd(frame);
        if !self.inputs.is_empty() && memmem::find(bytes_of(frame), b"\"userMessage\"").is_some() {
            frame.edit(|frame| walk(frame, &mut |value| self.apply_input(value)));
        }
    }

    pub fn apply_ids(&self, frame: &mut Record<'_>) {
        if self.ids.is_empty() {
            return;
        }
        frame.rewrite(|token| {
            if token.key() != "path" {
                return self.ids.get(token.text).cloned();
            }
            // The name of a thread's file has its id.
            let (recorded, live) = self.ids.iter().find(|(id, _)| token.text.contains(*id))?;
            Some(token.text.replace(recorded, live))
        });
    }

    fn apply_cwd(&self, frame: &mut Record<'_>) {
        let Some(Substitution { recorded, live }) = &self.cwd else { return };
        frame.rewrite(|token| {
            // A message must stay the sum of its deltas.
            if token.kind != Kind::String || matches!(token.key(), "text" | "aggregatedOutput") {
                return None;
            }
            let rest = token.text.strip_prefix(recorded)?;
            let is_within = rest.is_empty() || rest.starts_with('/');
            if is_within { Some(format!("{live}{rest}")) } else { None }
        });
    }

    fn apply_input(&self, item: &mut Value) {
        if item["type"] != "userMessage" {
            return;
        }
        let Some(input) = self.inputs.iter().rfind(|input| input.recorded.is_source_of(item))
        else {
            return;
        };
        item["content"] = as_repeated(&input.live.content);
        item["clientId"] = input.live.client_id.clone();
    }
}

/// An input as codex repeats it.
pub(super) fn as_repeated(input: &Value) -> Value {
    let mut input = input.clone();
    for part in input.as_array_mut().into_iter().flatten() {
        if part["type"] == "text" && part.get("text_elements").is_none() {
            part["text_elements"] = json!([]);
        }
    }
    input
}

pub(super) fn cwd_of(params: &Value) -> Option<&str> {
    params["cwd"].as_str().or(params["cwds"][0].as_str())
}

/// A frame of the server, ready to be rewritten.
pub(super) fn frame(bytes: &[u8]) -> Record<'_> {
    Record { t: 0, proc: 0, conn: 0, body: Body::Frame { from: Side::Server, bytes: bytes.into() } }
}

pub(super) fn bytes_of<'a>(frame: &'a Record<'_>) -> &'a [u8] {
    frame.frame().map_or(&[], |(_, bytes)| bytes)
}
