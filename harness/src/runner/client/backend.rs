//! What answers the client in one case.

use std::sync::{Arc, mpsc};

use anyhow::Result;

use crate::case::Contract;
use crate::case::script::Script;
use crate::runner::Trial;
use crate::server::live::{ServerPerConnection, SharedServer};
use crate::server::replay::{Departure, Replay, ReplayPlan};
use crate::server::{Backend, BackendChoice, Control, Controlled};

pub struct CaseBackend {
    pub backend: Box<dyn Backend>,
    /// That of the codex that it is, or stands in for.
    pub version: String,
    /// Only an app's backend heeds it. A one-turn driver is sent nothing but what codex would send.
    pub control: Arc<Control>,
    /// Real codex, for an app.
    pub shared_server: Option<SharedServer>,
    /// Where the client has left the recording.
    pub departures: mpsc::Receiver<Departure>,
}

impl CaseBackend {
    pub async fn new(
        contract: Contract,
        trial: Trial<'_>,
        script: &Script,
        keeps_prompt: bool,
    ) -> Result<Self> {
        let control = Arc::new(Control::default());
        let (sender, departures) = mpsc::channel();
        let mut version = trial.codex.to_string();
        let on_departure = Box::new(move |departure| drop(sender.send(departure)));
        let mut shared_server = None;
        let mut backend: Box<dyn Backend> = match (trial.backend, trial.scenario.source(), contract)
        {
            (BackendChoice::Live(real), Some(source), Contract::App) => {
                let server = SharedServer::new(source, &real.codex, &script.client).await?;
                Box::new(shared_server.insert(server).clone())
            }
            (BackendChoice::Live(real), Some(_), Contract::OneTurn) => {
                Box::new(ServerPerConnection::new(trial.scenario, &real.codex, keeps_prompt).await?)
            }
            (.., Contract::App) => {
                let plan = ReplayPlan::new(script.recording.clone(), &[], None);
                version.clone_from(&plan.version);
                Box::new(Replay::for_case(plan, keeps_prompt, Some(control.clone()), on_departure))
            }
            (.., Contract::OneTurn) => {
                let client = trial.scenario.check().and_then(|check| check.client.as_deref());
                let plan = ReplayPlan::new(script.recording.clone(), &[], client);
                version.clone_from(&plan.version);
                Box::new(Replay::for_case(plan, keeps_prompt, None, on_departure))
            }
        };
        if contract == Contract::App {
            backend = Box::new(Controlled(backend, control.clone()));
        }
        Ok(Self { backend, version, control, shared_server, departures })
    }
}
