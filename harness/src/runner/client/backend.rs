//! What answers the client in one case.

use std::sync::{Arc, mpsc};

use anyhow::Result;

use crate::case::script::Script;
use crate::case::{Contract, Scenario};
use crate::codex::Codex;
use crate::protocol::side_job::ChatInput;
use crate::server::proxy::{LiveCase, Proxy};
use crate::server::replay::{Departure, Replay, ReplayPlan};
use crate::server::{Backend, Control, Controlled};

pub struct CaseBackend {
    pub backend: Box<dyn Backend>,
    /// That of the codex that it is, or stands in for.
    pub version: String,
    /// Only an app's connections are under it. A one-turn driver is sent nothing but what codex would send.
    pub control: Arc<Control>,
    pub proxy: Option<Arc<Proxy>>,
    /// Where the client has left the recording.
    pub departures: mpsc::Receiver<Departure>,
}

impl CaseBackend {
    pub async fn real(contract: Contract, case: LiveCase<'_>, codex: &Codex) -> Result<Self> {
        let control = Arc::new(Control::default());
        let proxy = Arc::new(Proxy::new(case, codex, control.clone()).await?);
        Ok(Self {
            backend: controlled(contract == Contract::App, Box::new(proxy.clone()), &control),
            version: codex.version.to_string(),
            control,
            proxy: Some(proxy),
            departures: mpsc::channel().1,
        })
    }

    pub fn replay(
        contract: Contract,
        scenario: &Scenario,
        script: &Script,
        chat_input: ChatInput,
        hurried_lines: (u64, u64),
    ) -> Self {
        let control = Arc::new(Control::default());
        let (sender, departures) = mpsc::channel();
        let keeps_prompt = chat_input != ChatInput::LikeSideJob;
        let (client, own_control) = match contract {
            Contract::App => (None, Some(control.clone())),
            Contract::OneTurn => (scenario.check().and_then(|check| check.client.as_deref()), None),
        };
        let plan = ReplayPlan::new(script.recording.clone(), &[], client);
        let version = plan.version.clone();
        let on_departure = Box::new(move |departure| drop(sender.send(departure)));
        let replay = Replay::for_case(plan, keeps_prompt, hurried_lines, own_control, on_departure);
        // A replay has nothing to play of a server that never spoke.
        let is_controlled = contract == Contract::App || script.exit_at_start.is_some();
        let backend = controlled(is_controlled, Box::new(replay), &control);
        Self { backend, version, control, proxy: None, departures }
    }
}

fn controlled(
    is_controlled: bool,
    backend: Box<dyn Backend>,
    control: &Arc<Control>,
) -> Box<dyn Backend> {
    if is_controlled { Box::new(Controlled(backend, control.clone())) } else { backend }
}
