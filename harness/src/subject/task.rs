//! What a driver is told to do.

use codex_projection::{Recording, Side};
use semver::Version;

use crate::case::{Capability, CheckSection, Scenario, Step};
use crate::protocol::clients::view_of;
use crate::protocol::payload::input_text;
use crate::protocol::{Method, Role, exchanges};

#[derive(Default)]
pub(super) struct Task {
    needs: Option<Capability>,
    prompts: Vec<String>,
    thread: String,
}

impl Task {
    /// To do as the recorded client did.
    pub fn recorded(case: &CheckSection, recording: &Recording) -> Self {
        let mut task = Self { needs: case.needs, ..Self::default() };
        let is_seen = view_of(&recording.records, case.client.as_deref());
        let requests =
            exchanges(&recording.records).filter(|said| said.is_request_of(Side::Client));
        for said in requests.filter(|said| is_seen[said.at]) {
            let params = &said.record.json().unwrap_or_default()["params"];
            match (said.method().role(), params["threadId"].as_str()) {
                (Role::Input, _) => task.prompts.push(input_text(&params["input"])),
                (Role::Resume, Some(thread)) => task.thread = thread.into(),
                _ => {}
            }
        }
        task
    }

    /// To do as the scenario's steps do.
    pub fn scripted(case: &CheckSection, scenario: &Scenario, codex: &Version) -> Self {
        let steps = scenario.source().into_iter().flat_map(|source| source.steps(codex));
        let prompts = steps.filter_map(|step| match &step.value {
            Step::Turn(input) | Step::Steer(input) => Some(input.say.clone()),
            _ => None,
        });
        Self { needs: case.needs, prompts: prompts.collect(), thread: String::new() }
    }

    pub fn prompt(&self, index: usize) -> &str {
        self.prompts.get(index).filter(|text| !text.is_empty()).map_or("Go on.", |text| text)
    }

    pub fn variables(&self) -> [(&str, String); 4] {
        let name = self.needs.filter(|needs| {
            !matches!(needs, Capability::Replace | Capability::Plan | Capability::Deadline)
        });
        [
            ("CONFORM_TASK", name.map_or("turn".into(), |name| name.to_string())),
            ("CONFORM_THREAD", self.thread.clone()),
            ("CONFORM_PROMPT", self.prompt(0).into()),
            ("CONFORM_FOLLOW_UP", self.prompt(1).into()),
        ]
    }

    /// What the task calls for, and the client did not do.
    pub fn omission(&self, session: &Recording) -> Option<&'static str> {
        let (mut verbs, mut inputs) = (Vec::new(), 0);
        for said in exchanges(&session.records).filter(|said| said.is_request_of(Side::Client)) {
            let has_text = || {
                said.record
                    .json()
                    .is_some_and(|frame| !input_text(&frame["params"]["input"]).is_empty())
            };
            inputs += usize::from(said.method().role() == Role::Input && has_text());
            verbs.push(said.method());
        }
        let has_read = verbs.iter().any(|verb| matches!(verb.role(), Role::Resume | Role::Read));
        match self.needs {
            Some(Capability::Rejoin | Capability::Resume) if !has_read => {
                Some("the client never sent thread/resume")
            }
            Some(Capability::Rejoin) => None,
            // The server may not have got as far as to take a prompt.
            Some(Capability::Deadline) if self.prompts.is_empty() && !verbs.is_empty() => None,
            _ if inputs == 0 => Some("the client never sent turn/start with the prompt"),
            Some(Capability::Steer) if inputs == 1 => Some("the client never sent the follow-up"),
            Some(Capability::Interrupt) if !verbs.contains(&Method::TurnInterrupt) => {
                Some("the client never sent turn/interrupt")
            }
            _ => None,
        }
    }
}
