//! What an editor shows of one session. It follows from the agent's updates and the user's own prompts.

use std::collections::HashMap;

use serde_json::Value;

use super::tools::Tools;
use crate::case::TurnStatus;
use crate::oracle::{MessageView, StepView};

/// By their ids. An update may come before the result that names its session.
#[derive(Default)]
pub struct Sessions(HashMap<String, Session>);

#[derive(Clone, Default)]
pub struct Session {
    rows: Vec<Row>,
    /// Whether a chunk with no id goes on the last row. Whatever is drawn after a row ends it.
    is_row_open: bool,
    /// The message that was being streamed when the rows were cleared.
    cut_off: Option<Row>,
    /// The index of the first row of the latest turn.
    turn_start: usize,
    pub tools: Tools,
    pub steps: Vec<StepView>,
    pub children: Vec<String>,
    pub is_running: bool,
    /// The agent has said whether it runs. Of a sub-agent it need not.
    pub has_state: bool,
    pub outcome: Option<TurnStatus>,
    /// No turn has ended since its history was loaded. An agent that has just started may know less of the last one than the editor did.
    pub is_from_history: bool,
    /// What the agent has said of trouble in the latest turn.
    pub errors: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    User,
    Agent,
    Plan,
}

#[derive(Clone)]
struct Row {
    origin: Origin,
    role: Role,
    text: String,
}

#[derive(Clone, PartialEq, Eq)]
enum Origin {
    /// With the message's id, which v1 may leave out.
    Agent(Option<String>),
    /// The editor shows a prompt until the agent does. With the id of its call, until the agent has taken it.
    Typed(Option<u64>),
}

impl Sessions {
    pub fn get(&self, id: &str) -> Option<&Session> {
        self.0.get(id)
    }

    pub fn get_mut(&mut self, id: &str) -> &mut Session {
        self.0.entry(id.into()).or_default()
    }

    /// The id, and then those of its descendants.
    pub fn family(&self, id: &str) -> Vec<String> {
        let mut family = vec![id.to_owned()];
        let mut next = 0;
        while let Some(member) = family.get(next) {
            for child in self.get(member).into_iter().flat_map(|session| &session.children) {
                if !family.contains(child) {
                    family.push(child.clone());
                }
            }
            next += 1;
        }
        family
    }

    /// The agent has gone, and with it all that was under way.
    pub fn lose(&mut self, why: &str) {
        for session in self.0.values_mut() {
            session.tools.stop();
            if session.is_running {
                session.fail(why);
            }
        }
    }
}

impl Session {
    pub fn add_prompt(&mut self, call: u64, text: String) {
        self.rows.push(Row { origin: Origin::Typed(Some(call)), role: Role::User, text });
    }

    pub fn confirm_prompt(&mut self, call: u64) {
        if let Some(row) = self.rows.iter_mut().rfind(|row| row.origin == Origin::Typed(Some(call)))
        {
            row.origin = Origin::Typed(None);
        }
    }

    /// Says whether the chunk has gone on a row that was there.
    pub fn append(&mut self, id: Option<&str>, role: Role, text: &str) -> bool {
        let found = self.find(id, role);
        let index = found.unwrap_or_else(|| self.add(id, role));
        self.rows[index].text += text;
        self.is_row_open = true;
        self.drop_echoed(index);
        found.is_some()
    }

    pub fn replace(&mut self, id: &str, role: Role, text: String) {
        let index = self.find(Some(id), role).unwrap_or_else(|| self.add(Some(id), role));
        self.rows[index].text = text;
        self.drop_echoed(index);
    }

    pub fn remove_plan(&mut self, id: &str) {
        self.replace(id, Role::Plan, String::new());
    }

    /// An agent may give a proposed plan in this form too, so it is also a row.
    pub fn set_steps(&mut self, id: &str, steps: Vec<StepView>) {
        let texts = Vec::from_iter(steps.iter().filter_map(|step| step.text.as_deref()));
        self.replace(id, Role::Plan, texts.join("\n"));
        self.steps = steps;
    }

    pub fn end_row(&mut self) {
        self.is_row_open = false;
    }

    pub fn add_child(&mut self, id: &str) {
        if !self.children.iter().any(|child| child == id) {
            self.children.push(id.into());
        }
    }

    /// The plan and the error that are shown are the latest turn's.
    pub fn begin_turn(&mut self) {
        if !self.is_running {
            self.steps.clear();
            self.errors.clear();
            self.turn_start = self.rows.len();
        }
        self.is_running = true;
        self.is_from_history = false;
    }

    pub fn end_turn(&mut self, outcome: Option<TurnStatus>) {
        self.is_running = false;
        self.outcome = outcome.or(self.outcome);
        self.end_row();
    }

    pub fn fail(&mut self, why: &str) {
        self.errors.push(why.into());
        self.is_from_history = false;
        self.end_turn(Some(TurnStatus::Error));
    }

    /// Makes room for the history that the agent is about to send. A prompt that it has not taken stays.
    pub fn clear(&mut self) {
        self.errors = Vec::from_iter(self.error());
        self.cut_off = if self.is_running { self.rows.last().cloned() } else { None };
        self.rows.retain(|row| matches!(row.origin, Origin::Typed(Some(_))));
        self.turn_start = usize::MAX;
        self.tools = Tools::default();
    }

    /// History need not have a message that is still being streamed, and its next chunk may go on from where it was.
    pub fn end_history(&mut self) {
        let Some(row) = self.cut_off.take() else { return };
        let mut latest = self.rows.iter().rev().take_while(|other| other.role != Role::User);
        let is_there =
            latest.any(|other| other.origin == row.origin || other.text.starts_with(&row.text));
        if row.role == Role::Agent && !is_there {
            self.rows.push(row);
        }
    }

    pub fn messages(&self) -> Vec<MessageView> {
        let shown = |row: &Row| {
            let role = match row.role {
                Role::User => "user",
                Role::Agent => "agent",
                Role::Plan => "plan",
            };
            MessageView { role: Some(role.into()), text: Some(row.text.clone()) }
        };
        self.rows.iter().filter(|row| !row.text.is_empty()).map(shown).collect()
    }

    /// All that the agent has said. None until it has said something.
    pub fn replies(&self) -> Option<String> {
        let rows = self.rows.iter().filter(|row| row.role == Role::Agent && !row.text.is_empty());
        let texts = Vec::from_iter(rows.map(|row| row.text.as_str()));
        if texts.is_empty() { None } else { Some(texts.join("\n")) }
    }

    /// An agent may give the reason for a failure as a message.
    pub fn error(&self) -> Option<String> {
        if self.is_running || !matches!(self.outcome, Some(TurnStatus::Failed | TurnStatus::Error))
        {
            return None;
        }
        let last = self.rows.iter().skip(self.turn_start).rfind(|row| row.role == Role::Agent);
        let reasons = self.errors.iter().chain(last.map(|row| &row.text));
        Some(Vec::from_iter(reasons.map(String::as_str)).join("\n"))
    }

    fn find(&self, id: Option<&str>, role: Role) -> Option<usize> {
        let is_it = |row: &Row| {
            row.role == role && matches!(&row.origin, Origin::Agent(own) if own.as_deref() == id)
        };
        match id {
            Some(_) => self.rows.iter().rposition(is_it),
            None if self.is_row_open && self.rows.last().is_some_and(is_it) => {
                Some(self.rows.len() - 1)
            }
            None => None,
        }
    }

    fn add(&mut self, id: Option<&str>, role: Role) -> usize {
        self.rows.push(Row {
            origin: Origin::Agent(id.map(Into::into)),
            role,
            text: String::new(),
        });
        self.rows.len() - 1
    }

    /// The agent's row for a prompt takes the place of the editor's own.
    fn drop_echoed(&mut self, index: usize) {
        let echo = &self.rows[index];
        if echo.role != Role::User {
            return;
        }
        let is_echoed = |row: &Row| {
            matches!(row.origin, Origin::Typed(_)) && echo.text.contains(row.text.trim())
        };
        if let Some(typed) = self.rows[..index].iter().rposition(is_echoed) {
            self.rows.remove(typed);
            if typed < self.turn_start {
                self.turn_start -= 1;
            }
        }
    }
}

/// All that an editor can show of a JSON-RPC error.
pub fn error_text(error: &Value) -> String {
    let message = error["message"].as_str().unwrap_or_default();
    match &error["data"] {
        Value::Null => message.into(),
        data => format!("{message}: {data}"),
    }
}
