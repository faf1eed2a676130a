//! The tool calls of one session, with the terminals that they show.

use std::collections::HashMap;

use serde_json::Value;

use crate::oracle::{ToolStatus, ToolView};

#[derive(Clone, Default)]
pub struct Tools {
    calls: Vec<(String, Call)>,
    pub terminals: HashMap<String, Terminal>,
}

/// A call, or an update of one. What an update leaves out stays as it is.
#[derive(Clone, Default)]
pub struct Call {
    pub status: Option<ToolStatus>,
    pub title: Option<String>,
    pub name: Option<String>,
    pub input: Option<Value>,
    pub locations: Option<Vec<String>>,
    pub content: Option<Vec<Content>>,
}

#[derive(Clone)]
pub enum Content {
    Text(String),
    /// That of a file which is changed.
    Path(String),
    Terminal(String),
}

#[derive(Clone, Default)]
pub struct Terminal {
    pub command: Option<String>,
    pub output: Vec<u8>,
}

impl Tools {
    pub fn call(&mut self, id: &str) -> &mut Call {
        let index = self.calls.iter().rposition(|(own, _)| own == id).unwrap_or_else(|| {
            self.calls.push((id.into(), Call::default()));
            self.calls.len() - 1
        });
        &mut self.calls[index].1
    }

    /// ACP has the editor do this when it cancels.
    pub fn stop(&mut self) {
        self.calls.iter_mut().for_each(|(_, call)| call.end(ToolStatus::Stopped));
    }

    pub fn decline(&mut self, id: &str) {
        if let Some((_, call)) = self.calls.iter_mut().rfind(|(own, _)| own == id) {
            call.end(ToolStatus::Declined);
        }
    }

    pub fn rows(&self) -> Vec<ToolView> {
        let shown = |(_, call): &(String, Call)| ToolView {
            status: call.status.unwrap_or(ToolStatus::Running),
            text: Some(self.name_of(call)),
            // Other content may be a description, and not the output.
            output: self.terminal_of(call).map(|one| String::from_utf8_lossy(&one.output).into()),
        };
        self.calls.iter().map(shown).collect()
    }

    /// All that a card shows of a call. A request may leave out what an earlier update has said.
    pub fn describe(&self, id: &str, update: Call) -> String {
        let known = self.calls.iter().rfind(|(own, _)| own == id);
        let mut call = known.map(|(_, call)| call.clone()).unwrap_or_default();
        call.merge(update);
        let mut lines = vec![self.name_of(&call)];
        for content in call.content.into_iter().flatten() {
            if let Content::Text(text) = content {
                lines.push(text);
            }
        }
        lines.extend(call.input.map(|input| input.to_string()));
        lines.join("\n")
    }

    fn name_of(&self, call: &Call) -> String {
        let mut parts = Vec::from_iter(call.title.iter().chain(&call.name).map(String::as_str));
        parts.extend(self.terminal_of(call).and_then(|terminal| terminal.command.as_deref()));
        parts.extend(call.locations.iter().flatten().map(String::as_str));
        for content in call.content.iter().flatten() {
            if let Content::Path(path) = content {
                parts.push(path);
            }
        }
        // An editor shows the input too, and a title may be no more than "Run a command".
        for value in call.input.iter().filter_map(Value::as_object).flat_map(|input| input.values())
        {
            let words = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            parts.extend(words.iter().filter_map(Value::as_str));
        }
        let mut name = String::new();
        for part in parts {
            if !name.contains(part) {
                name = format!("{name} {part}");
            }
        }
        name.trim_start().into()
    }

    fn terminal_of(&self, call: &Call) -> Option<&Terminal> {
        call.content.iter().flatten().find_map(|content| match content {
            Content::Terminal(id) => self.terminals.get(id),
            _ => None,
        })
    }
}

impl Call {
    pub fn merge(&mut self, update: Self) {
        let old = std::mem::take(self);
        *self = Self {
            status: update.status.or(old.status),
            title: update.title.or(old.title),
            name: update.name.or(old.name),
            input: update.input.or(old.input),
            locations: update.locations.or(old.locations),
            content: update.content.or(old.content),
        };
    }

    fn end(&mut self, status: ToolStatus) {
        if matches!(self.status, None | Some(ToolStatus::Running)) {
            self.status = Some(status);
        }
    }
}
