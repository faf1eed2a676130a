//! Puts the client's own words into recorded frames, where codex would have repeated them.

use std::collections::BTreeMap;

use codex_projection::{Body, Record, Side, recording::rewrite::Kind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::protocol::payload::{each_string, input_text, walk};

/// What the client said in place of what was recorded, on one track.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Echo {
    /// The params of each input: as recorded, and as sent.
    inputs: Vec<(Value, Value)>,
    /// The working folder: as recorded, and as asked for.
    cwd: Option<(String, String)>,
    /// The ids that the client knows in place of recorded ones.
    #[serde(default)]
    ids: BTreeMap<String, String>,
}

impl Echo {
    pub fn input(&mut self, recorded: &Value, live: &Value) {
        let paired = |params: &Value| json!([params["input"], params["clientUserMessageId"]]);
        // An earlier one with the same words must not take this one's echo.
        if paired(recorded) != paired(live) || !self.inputs.is_empty() {
            self.inputs.push((paired(recorded), paired(live)));
        }
    }

    pub fn cwd(&mut self, recorded: Option<&str>, params: &Value) {
        if let (Some(recorded), Some(live)) = (recorded, cwd_of(params)) {
            self.cwd =
                (recorded != live && recorded.len() > 1).then(|| (recorded.into(), live.into()));
        }
    }

    /// Whether the first input was in other words than the recorded ones.
    pub fn is_reworded(&self) -> bool {
        self.inputs
            .first()
            .is_some_and(|(recorded, live)| input_text(&recorded[0]) != input_text(&live[0]))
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

    /// Turns the ids that the client knows into those of the recording.
    pub fn unname(&self, params: &mut Value) {
        each_string(params, &mut |text| {
            *text =
                self.ids.iter().find(|(_, live)| *live == text).map_or(&*text, |(id, _)| id).clone()
        });
    }

    pub fn name(&self, frame: &mut Record<'_>) {
        if !self.ids.is_empty() {
            frame.rewrite(|token| match token.key() {
                // The name of a thread's file has its id.
                "path" => self
                    .ids
                    .iter()
                    .find(|(id, _)| token.text.contains(*id))
                    .map(|(id, live)| token.text.replace(id, live)),
                _ => self.ids.get(token.text).cloned(),
            });
        }
    }

    pub fn applied(&self, value: Value) -> Value {
        let text = value.to_string();
        let mut record = frame(text.as_bytes());
        self.apply(&mut record);
        record.json().unwrap_or(value)
    }

    pub fn apply(&self, frame: &mut Record<'_>) {
        self.name(frame);
        if let Some((recorded, live)) = &self.cwd {
            frame.rewrite(|token| {
                // A message must stay the sum of its deltas.
                let is_prose = matches!(token.key(), "text" | "aggregatedOutput");
                let rest =
                    token.text.strip_prefix(recorded).filter(|_| token.kind == Kind::String)?;
                (!is_prose && (rest.is_empty() || rest.starts_with('/')))
                    .then(|| format!("{live}{rest}"))
            });
        }
        if !self.inputs.is_empty()
            && memchr::memmem::find(bytes_of(frame), b"\"userMessage\"").is_some()
        {
            frame.edit(|frame| walk(frame, &mut |value| self.reword(value)));
        }
    }

    fn reword(&self, item: &mut Value) {
        let Some(live) = (item["type"] == "userMessage").then(|| self.source_of(item)).flatten()
        else {
            return;
        };
        (item["content"], item["clientId"]) = (live[0].clone(), live[1].clone());
        for part in item["content"].as_array_mut().into_iter().flatten() {
            if let (true, Value::Object(part)) = (part["type"] == "text", part) {
                part.entry("text_elements").or_insert(json!([]));
            }
        }
    }

    /// The live input that stands where the one behind this recorded item stood.
    fn source_of(&self, item: &Value) -> Option<&Value> {
        let text = input_text(&item["content"]);
        let mut latest_first = self.inputs.iter().rev();
        let found = latest_first.find(|(recorded, _)| {
            // A log with no client side does not say what was sent.
            recorded[0].is_null()
                || (recorded[1] == item["clientId"] || item["clientId"].is_null())
                    && input_text(&recorded[0]) == text
        });
        found.map(|(_, live)| live)
    }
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
