//! Plays one response of the script as server-sent events.

use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::{LANE_MARKER, ModelAction, ModelState};
use crate::protocol::payload::{each_string, walk};

pub(super) struct Responder {
    pub lane: String,
    /// Makes ids that are unique in the scenario, and the same in every run.
    pub id_stem: String,
    pub request: Value,
    pub state: watch::Sender<ModelState>,
    pub events: mpsc::UnboundedSender<String>,
    pub draft: Draft,
}

/// How far the response has got.
#[derive(Default)]
pub(super) struct Draft {
    items: usize,
    next_id: Option<String>,
    next_phase: Option<String>,
    open: Option<OpenMessage>,
}

struct OpenMessage {
    item: Value,
    text_so_far: String,
}

impl Responder {
    pub async fn play(mut self, actions: Vec<ModelAction>) {
        let id = format!("resp_{}", self.id_stem);
        self.emit("response.created", json!({ "response": { "id": id } }));
        let mut tokens = 10;
        for action in actions {
            match action {
                ModelAction::Say(text) | ModelAction::Summary(text) => self.say(&text, false).await,
                ModelAction::Trickle(text) => self.say(&text, true).await,
                ModelAction::Delta(text) => self.delta(&text),
                ModelAction::Done(text) => self.finish_message(Some(text)),
                ModelAction::Think(parts) => self.think(&parts.0),
                ModelAction::Id(id) => self.draft.next_id = Some(id),
                ModelAction::Phase(phase) => self.draft.next_phase = Some(phase),
                ModelAction::Exec(command) => self.exec(&command).await,
                ModelAction::Patch(file) => {
                    let patch =
                        format!("*** Begin Patch\n*** Add File: {file}\n+patched\n*** End Patch");
                    self.exec(&format!("apply_patch <<'EOF'\n{patch}\nEOF")).await;
                }
                ModelAction::Spawn(lane) => {
                    let mut args = json!({ "message": format!("{LANE_MARKER}{lane}.") });
                    if self.takes("spawn_agent", "task_name") {
                        args["task_name"] = lane.into();
                    }
                    self.call("spawn_agent", args).await;
                }
                ModelAction::Join(lane) => {
                    let by_id = self.takes("wait_agent", "targets");
                    let args =
                        if by_id { json!({ "targets": [format!("${lane}")] }) } else { json!({}) };
                    self.call("wait_agent", args).await;
                }
                ModelAction::Call { tool, args } => self.call(&tool, args).await,
                ModelAction::Gate(gate) => self.pass(&gate).await,
                ModelAction::Usage(used) => tokens = used,
                ModelAction::Fail(code) => {
                    let error =
                        json!({ "code": code, "message": "The script fails this response." });
                    return self.emit(
                        "response.failed",
                        json!({ "response": { "id": id, "error": error } }),
                    );
                }
                ModelAction::Cut => return,
                ModelAction::Item(item) => {
                    self.emit("response.output_item.added", json!({ "item": item }));
                    self.emit("response.output_item.done", json!({ "item": item }));
                }
                ModelAction::Event(event) => {
                    let kind = event["type"].as_str().unwrap_or_default().to_owned();
                    self.emit(&kind, event)
                }
                // They have shaped the head of the response.
                ModelAction::Headers(_) | ModelAction::Refuse { .. } => {}
            }
        }
        let usage = json!({ "input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens });
        self.emit("response.completed", json!({ "response": { "id": id, "usage": usage } }));
    }

    async fn say(&mut self, text: &str, gated: bool) {
        for word in text.split_inclusive(' ') {
            if gated {
                self.pass(&self.lane).await;
            }
            self.delta(word);
        }
        self.finish_message(None);
    }

    fn delta(&mut self, delta: &str) {
        let mut message = self.take_message();
        self.emit("response.output_text.delta", json!({ "delta": delta }));
        message.text_so_far.push_str(delta);
        self.draft.open = Some(message);
    }

    fn finish_message(&mut self, text: Option<String>) {
        let OpenMessage { mut item, text_so_far } = self.take_message();
        item["content"] = json!([{ "type": "output_text", "text": text.unwrap_or(text_so_far) }]);
        self.emit("response.output_item.done", json!({ "item": item }));
    }

    /// The open message, or a new one.
    fn take_message(&mut self) -> OpenMessage {
        self.draft.open.take().unwrap_or_else(|| {
            let id = self.draft.next_id.take().unwrap_or_else(|| self.new_id("msg"));
            let phase = self.draft.next_phase.take();
            let item = json!({ "type": "message", "role": "assistant", "id": id, "phase": phase, "content": [] });
            self.emit("response.output_item.added", json!({ "item": item }));
            OpenMessage { item, text_so_far: String::new() }
        })
    }

    fn think(&mut self, parts: &[String]) {
        let mut item = json!({ "type": "reasoning", "id": self.new_id("rs"), "summary": [] });
        self.emit("response.output_item.added", json!({ "item": item }));
        for (index, part) in parts.iter().enumerate() {
            self.emit("response.reasoning_summary_part.added", json!({ "summary_index": index }));
            self.emit(
                "response.reasoning_summary_text.delta",
                json!({ "summary_index": index, "delta": part }),
            );
        }
        item["summary"] =
            parts.iter().map(|text| json!({ "type": "summary_text", "text": text })).collect();
        self.emit("response.output_item.done", json!({ "item": item }));
    }

    async fn exec(&mut self, command: &str) {
        self.call("exec_command", json!({ "cmd": command, "login": false })).await;
    }

    async fn call(&mut self, tool: &str, mut args: Value) {
        // A child's id is known once that child has called the model.
        let mut state = self.state.subscribe();
        let _ = state
            .wait_for(|state| {
                let mut all_known = true;
                each_string(&mut args, &mut |text| match text.strip_prefix('$') {
                    Some(lane) if state.threads.contains_key(lane) => {
                        *text = state.threads[lane].clone()
                    }
                    Some(lane) => all_known &= !state.unplayed.contains_key(lane),
                    None => {}
                });
                all_known
            })
            .await;
        walk(&mut args, &mut |value| {
            if value == "$terminal" {
                *value = self.terminal().into();
            }
        });
        let args = if args.is_null() { "{}".to_owned() } else { args.to_string() };
        let id = self.new_id("call");
        let namespace = self.find_tool(tool).and_then(|(namespace, _)| namespace);
        let item = json!({ "type": "function_call", "call_id": id, "name": tool, "namespace": namespace, "arguments": args });
        self.emit("response.output_item.done", json!({ "item": item }));
    }

    /// Codex gives the model this number only in the text of a tool's output.
    fn terminal(&self) -> Option<u64> {
        let input = self.request["input"].to_string();
        let (_, rest) = input.rsplit_once("session ID ")?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    /// A tool that codex offers, and its namespace. Those differ between versions.
    fn find_tool(&self, name: &str) -> Option<(Option<&Value>, &Value)> {
        self.request["tools"].as_array()?.iter().find_map(|tool| match tool["tools"].as_array() {
            Some(members) => {
                Some((Some(&tool["name"]), members.iter().find(|member| member["name"] == name)?))
            }
            None if tool["name"] == name => Some((None, tool)),
            None => None,
        })
    }

    fn takes(&self, tool: &str, parameter: &str) -> bool {
        self.find_tool(tool)
            .is_some_and(|(_, tool)| tool["parameters"]["properties"].get(parameter).is_some())
    }

    async fn pass(&self, name: &str) {
        let mut ticket = 0;
        self.state.send_modify(|state| {
            let gate = state.gates.entry(name.into()).or_default();
            gate.reached += 1;
            ticket = gate.reached;
        });
        let _ = self.state.subscribe().wait_for(|state| state.gates[name].released >= ticket).await;
    }

    fn new_id(&mut self, prefix: &str) -> String {
        self.draft.items += 1;
        format!("{prefix}_{}_{}", self.id_stem, self.draft.items)
    }

    fn emit(&self, kind: &str, mut event: Value) {
        if event.is_object() {
            event["type"] = kind.into();
        }
        // Codex hangs up when a turn is interrupted.
        let _ = self.events.send(format!("event: {kind}\ndata: {event}\n\n"));
    }
}
