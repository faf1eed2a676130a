//! The script of a one-turn driver: the first prompt, and the one further action that its case needs.

use codex_projection::{Recording, Side};

use super::{ANY_PROMPT, Script, first_client, sharing};
use crate::case::{Action, Capability, CheckSection, Scenario};
use crate::protocol::clients::view_of;
use crate::protocol::payload::input_text;
use crate::protocol::{MAIN, Role, exchanges};

impl Script {
    pub fn for_one_turn(scenario: &Scenario, check: &CheckSection, recording: Recording) -> Self {
        let mut prompts = Vec::new();
        let mut resumed = String::new();
        let is_own = view_of(&recording.records, check.client.as_deref());
        let requests = exchanges(&recording.records).filter(|one| one.is_request_of(Side::Client));
        for request in requests.filter(|request| is_own[request.at]) {
            let params = &request.record.json().unwrap_or_default()["params"];
            match (request.method().role(), params["threadId"].as_str()) {
                (Role::Input, _) => prompts.push(input_text(&params["input"])),
                (Role::Resume, Some(thread)) => resumed = thread.into(),
                _ => {}
            }
        }

        let chat = || MAIN.to_owned();
        let prompt = |index: usize| match prompts.get(index) {
            Some(text) if !text.is_empty() => text.clone(),
            _ => ANY_PROMPT.into(),
        };
        let send = Action::Send { chat: chat(), text: prompt(0) };
        let actions = match check.needs {
            Some(Capability::Interrupt) => vec![send, Action::Interrupt { chat: chat() }],
            Some(Capability::Steer) => vec![send, Action::Steer { chat: chat(), text: prompt(1) }],
            Some(Capability::Resume) => vec![send, Action::Reconnect],
            Some(Capability::Rejoin) => vec![Action::Open { chat: chat(), thread: resumed }],
            _ => vec![send],
        };
        let client = check.client.clone().unwrap_or_else(|| first_client(&recording).into());
        let needs = check.needs.into_iter().collect();
        let script = Self { actions, needs, ..Self::new(scenario, &client, recording) };
        Self { is_shared: sharing::is_shared(scenario, &script, &script.recording), ..script }
    }
}
