//! Real codex for a whole app, which takes the part of one of a scenario's clients.
//!
//! Codex listens on a socket whatever the scenario says, so that it can outlive a connection, and
//! serve the other clients. Each connection of the app is passed on to it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use codex_projection::{Record, Side};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use super::Environment;
use super::overrides::{ConnectionState, Overrides};
use super::steps::{ExternalClient, StepRunner};
use crate::case::{Channel, Scenario, Step, Stop};
use crate::codex::Codex;
use crate::protocol::Method;
use crate::protocol::connection::{Connection, Endpoint};
use crate::server::{Backend, ClientConnection, Ending, Inbox, lock};

/// The client that sends those requests of the app's steps that no user could make it send.
const OWN_CLIENT: &str = "codex-conform";

/// An app that has stopped reading is never passed all.
const MAX_WAIT_FOR_APP: Duration = Duration::from_secs(1);

/// The backend that the app talks to.
#[derive(Clone)]
pub struct SharedServer(Arc<SharedState>);

struct SharedState {
    environment: Environment,
    /// The name of the client whose part the app takes.
    app: String,
    overrides: Mutex<Overrides>,
    /// Where codex listens, while it does.
    endpoint: watch::Sender<Option<Endpoint>>,
    /// How many frames of codex the app's connections have dealt with, since the latest break.
    passed: watch::Sender<usize>,
}

impl SharedServer {
    pub async fn new(source: &Scenario, codex: &Codex, app: &str) -> Result<Self> {
        let environment = Environment::for_external_client(codex, source).await?;
        Overrides::script_side_jobs(&environment.model);
        Ok(Self(Arc::new(SharedState {
            environment,
            app: app.into(),
            overrides: Overrides::of(source, &codex.version).into(),
            endpoint: watch::Sender::new(None),
            passed: watch::Sender::new(0),
        })))
    }
}

#[async_trait]
impl Backend for SharedServer {
    async fn serve(&self, client: Arc<ClientConnection>, mut inbox: Inbox) -> Ending {
        let shared = &*self.0;
        let mut early_frames = Vec::new();
        let Some(mut codex) = shared.connect(&mut inbox, &mut early_frames).await else {
            return Ending::Drop;
        };
        let mut state = ConnectionState::default();
        for frame in early_frames {
            shared.pass_to_codex(frame, &mut state, &mut codex).await;
        }
        loop {
            tokio::select! {
                frame = inbox.recv() => {
                    let Some(frame) = frame else { return Ending::ClientLeft };
                    shared.pass_to_codex(frame, &mut state, &mut codex).await;
                }
                frame = codex.incoming.next() => {
                    let Some(frame) = frame else { return Ending::Drop };
                    if state.observe(&frame) {
                        let _ = client.send(frame).await;
                    }
                    shared.passed.send_modify(|passed| *passed += 1);
                }
            }
        }
    }

    fn close(&self) {
        self.0.environment.kill_all();
    }
}

impl SharedState {
    /// Waits until codex listens. It reads the inbox meanwhile, to learn if the app leaves.
    async fn connect(&self, inbox: &mut Inbox, early: &mut Vec<Vec<u8>>) -> Option<Connection> {
        let mut endpoints = self.endpoint.subscribe();
        loop {
            let endpoint = endpoints.borrow_and_update().clone();
            if let Some(endpoint) = endpoint {
                let target = format!("/?client={}", self.app);
                return Connection::connect_at(&endpoint, &target).await.ok();
            }
            tokio::select! {
                changed = endpoints.changed() => changed.ok()?,
                frame = inbox.recv() => early.push(frame?),
            }
        }
    }

    async fn pass_to_codex(
        &self,
        frame: Vec<u8>,
        state: &mut ConnectionState,
        codex: &mut Connection,
    ) {
        let frame = lock(&self.overrides).apply(frame, state, &self.environment.model);
        // If codex has gone, its frames end too.
        let _ = codex.outgoing.send(String::from_utf8_lossy(&frame).into()).await;
    }
}

/// Plays every part but the app's.
pub struct OtherClients<'a> {
    shared: &'a SharedState,
    runner: StepRunner<'a>,
}

impl<'a> OtherClients<'a> {
    /// `timeout` is for each wait.
    pub fn new(server: &'a SharedServer, source: &'a Scenario, timeout: Duration) -> Self {
        let shared = &*server.0;
        let mut runner = StepRunner::new(source, &shared.environment, Channel::Ws, timeout);
        runner.external_client = Some(ExternalClient { name: shared.app.clone(), since: 0 });
        Self { shared, runner }
    }

    /// Starts codex, unless it runs.
    pub async fn open(&mut self) -> Result<()> {
        let endpoint = self.runner.clients.listening().await?;
        self.shared.endpoint.send_replace(Some(endpoint));
        Ok(())
    }

    /// Carries out a step of another client, or one of the app's that its user has no part in.
    pub async fn step(&mut self, step: &Step, client: &str) -> Result<()> {
        let is_apps_request = client == self.shared.app && matches!(step, Step::Request(_));
        self.runner.client = if is_apps_request { OWN_CLIENT } else { client }.into();
        self.runner.step(step).await
    }

    pub fn thread(&self, lane: &str) -> Option<String> {
        self.runner.clients.model_state.borrow().threads.get(lane).cloned()
    }

    pub fn set_thread(&self, params: &Map<String, Value>) {
        lock(&self.shared.overrides).thread.extend(params.clone());
    }

    /// The app is about to send `prompt` on the thread of `lane`. Its ids for input stay its own.
    pub fn set_turn(&self, lane: &str, prompt: &str, mut params: Map<String, Value>) {
        params.remove("clientUserMessageId");
        let mut overrides = lock(&self.shared.overrides);
        overrides.turn = params;
        overrides.prompt = Some(prompt.into());
        overrides.lane = if self.thread(lane).is_none() { Some(lane.into()) } else { None };
    }

    /// The turns that codex has of a thread. One that is gone has none.
    pub async fn history(&mut self, thread: &str) -> Result<Vec<Value>> {
        self.runner.client = OWN_CLIENT.into();
        let params = json!({ "threadId": thread, "includeTurns": true });
        let result = self.runner.ask(Method::ThreadRead, params).await?;
        Ok(result["thread"]["turns"].as_array().cloned().unwrap_or_default())
    }

    /// The app's connections have ended. With `is_death`, codex is to end too.
    pub async fn after_break(&mut self, is_death: bool) -> Result<()> {
        let clients = &mut self.runner.clients;
        if is_death && clients.is_up() {
            self.shared.endpoint.send_replace(None);
            clients.stop(Stop::Kill).await?;
        }
        clients.catch_up().await;
        let since = clients.records.len();
        self.runner.external_client = Some(ExternalClient { name: self.shared.app.clone(), since });
        self.shared.passed.send_replace(0);
        Ok(())
    }

    /// Waits until the app has been passed every frame that the steps have seen go to it.
    pub async fn await_delivery(&mut self) {
        let conns = self.runner.external_conns();
        let clients = &self.runner.clients;
        let is_for_app = |record: &&Record<'_>| {
            conns.contains(&record.conn) && matches!(record.frame(), Some((Side::Server, _)))
        };
        let due = clients.records[..clients.seen].iter().filter(is_for_app).count();
        let mut passed = self.shared.passed.subscribe();
        let _ =
            tokio::time::timeout(MAX_WAIT_FOR_APP, passed.wait_for(|count| *count >= due)).await;
    }
}
