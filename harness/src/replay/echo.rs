//! Puts the client's own words into recorded frames, where codex would have repeated them.

use codex_projection::{Body, Record, Side, recording::rewrite::Kind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::payload::input_text;

/// What the client said in place of what was recorded, on one track.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Echo {
    /// The params of each input: as recorded, and as sent.
    inputs: Vec<(Value, Value)>,
    /// The working folder: as recorded, and as asked for.
    cwd: Option<(String, String)>,
}

impl Echo {
    pub fn input(&mut self, recorded: &Value, live: &Value) {
        let said = |params: &Value| json!([params["input"], params["clientUserMessageId"]]);
        // An earlier one with the same words must not take this one's echo.
        if said(recorded) != said(live) || !self.inputs.is_empty() {
            self.inputs.push((said(recorded), said(live)));
        }
    }

    pub fn cwd(&mut self, recorded: Option<&str>, params: &Value) {
        if let (Some(recorded), Some(live)) = (recorded, cwd_of(params)) {
            self.cwd =
                (recorded != live && recorded.len() > 1).then(|| (recorded.into(), live.into()));
        }
    }

    pub fn apply(&self, frame: &mut Record<'_>) {
        let holds = |frame: &Record<'_>, text: &str| {
            frame
                .frame()
                .is_some_and(|(_, bytes)| memchr::memmem::find(bytes, text.as_bytes()).is_some())
        };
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
        if !self.inputs.is_empty() && holds(frame, "\"userMessage\"") {
            frame.edit(|frame| self.visit(frame));
        }
    }

    fn visit(&self, value: &mut Value) {
        match value {
            Value::Object(item) if item.get("type").is_some_and(|kind| kind == "userMessage") => {
                if let Some(live) = self.source_of(value) {
                    let mut content = live[0].clone();
                    for part in content.as_array_mut().into_iter().flatten() {
                        if let (true, Value::Object(part)) = (part["type"] == "text", part) {
                            part.entry("text_elements").or_insert(json!([]));
                        }
                    }
                    (value["content"], value["clientId"]) = (content, live[1].clone());
                }
            }
            Value::Object(members) => members.values_mut().for_each(|member| self.visit(member)),
            Value::Array(elements) => elements.iter_mut().for_each(|element| self.visit(element)),
            _ => {}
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
