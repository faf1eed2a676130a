//! Real codex for a whole app, which takes the part of one of a scenario's clients: the guest.
//!
//! Codex listens on a socket whatever the scenario says, so that it can outlive a connection, and
//! serve the other clients. Each connection of the app is passed on to it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc::Receiver};
use std::time::{Duration, Instant};

use anyhow::Result;
use codex_projection::{Body, Side};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Map, Value, json};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::Environment;
use super::overrides::{ConnectionState, Overrides};
use super::steps::StepRunner;
use crate::case::{Channel, Scenario, Step, Stop};
use crate::codex::Codex;
use crate::protocol::Method;
use crate::protocol::connection::{Connection, Endpoint};
use crate::server::{Backend, ClientConnection, Ending};

/// The client that asks what the guest's steps ask besides.
const OWN_CLIENT: &str = "stagehand";

/// The stand-in that the app talks to.
#[derive(Clone)]
pub struct SharedServer(Arc<SharedState>);

struct SharedState {
    environment: Environment,
    external_client: String,
    overrides: Mutex<Overrides>,
    /// Where codex listens, while it does.
    endpoint: watch::Sender<Option<Endpoint>>,
    /// How many frames of codex the guest's connections have dealt with, since the latest break.
    passed: AtomicUsize,
    runtime: Handle,
}

/// Plays every part but the guest's.
pub struct OtherClients<'a> {
    shared: &'a SharedState,
    runner: StepRunner<'a>,
}

impl SharedServer {
    pub async fn new(source: &Scenario, codex: &Codex, external_client: &str) -> Result<Self> {
        let environment = Environment::for_external_client(codex, source).await?;
        Overrides::script_side_jobs(&environment.model);
        let overrides = Overrides::of(source, &codex.version);
        let (endpoint, passed, runtime) =
            (watch::Sender::new(None), AtomicUsize::new(0), Handle::current());
        Ok(Self(Arc::new(SharedState {
            environment,
            external_client: external_client.into(),
            overrides: overrides.into(),
            endpoint,
            passed,
            runtime,
        })))
    }
}

impl Backend for SharedServer {
    fn converse(&self, link: Arc<ClientConnection>, inbox: Receiver<Vec<u8>>) -> Ending {
        let (shared, (sender, mut received)) = (&*self.0, tokio::sync::mpsc::unbounded_channel());
        std::thread::spawn(move || inbox.iter().try_for_each(|bytes| sender.send(bytes)));
        let (mut endpoint, mut connection_state, mut early) =
            (shared.endpoint.subscribe(), ConnectionState::default(), Vec::new());
        let connection = shared.runtime.block_on(async {
            let endpoint = loop {
                tokio::select! {
                    endpoint = endpoint.wait_for(Option::is_some) => break endpoint.ok()?.clone()?,
                    bytes = received.recv() => early.push(bytes?),
                }
            };
            Connection::connect_at(&endpoint, &format!("/?client={}", shared.external_client))
                .await
                .ok()
        });
        let Some(Connection { mut outgoing, mut incoming }) = connection else {
            return Ending::Drop;
        };
        early.reverse();
        loop {
            let next = async {
                tokio::select! {
                    bytes = received.recv() => (Side::Client, bytes),
                    bytes = incoming.next() => (Side::Server, bytes),
                }
            };
            // A write to the client blocks, so it is made outside the runtime.
            match early
                .pop()
                .map_or_else(|| shared.runtime.block_on(next), |bytes| (Side::Client, Some(bytes)))
            {
                (Side::Client, None) => return Ending::ClientLeft,
                (Side::Server, None) => return Ending::Drop,
                (Side::Client, Some(bytes)) => {
                    let bytes = shared.overrides().apply(
                        bytes,
                        &mut connection_state,
                        &shared.environment.model,
                    );
                    let _ = shared
                        .runtime
                        .block_on(outgoing.send(String::from_utf8_lossy(&bytes).into()));
                }
                (Side::Server, Some(bytes)) => {
                    if connection_state.observe(&bytes) {
                        link.record(Body::frame(Side::Server, &*bytes));
                        let _ = link.interject(bytes);
                    }
                    shared.passed.fetch_add(1, Ordering::SeqCst);
                }
            }
        }
    }

    fn close(&self) {
        self.0.environment.kill_all();
    }
}

impl SharedState {
    fn overrides(&self) -> MutexGuard<'_, Overrides> {
        self.overrides.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<'a> OtherClients<'a> {
    /// `timeout` is for each wait.
    pub fn new(server: &'a SharedServer, source: &'a Scenario, timeout: Duration) -> Self {
        let mut runner = StepRunner::new(source, &server.0.environment, Channel::Ws, timeout);
        runner.external_client = Some((server.0.external_client.clone(), 0));
        Self { shared: &server.0, runner }
    }

    /// Starts codex, unless it runs.
    pub async fn open(&mut self) -> Result<()> {
        self.shared.endpoint.send_replace(Some(self.runner.clients.listening().await?));
        Ok(())
    }

    /// Carries out a step of another client, or one of the guest's that its user has no part in.
    pub async fn step(&mut self, step: &Step, client: &str) -> Result<()> {
        let is_request = client == self.shared.external_client && matches!(step, Step::Request(_));
        self.runner.client = if is_request { OWN_CLIENT } else { client }.into();
        self.runner.step(step).await
    }

    pub fn thread(&self, lane: &str) -> Option<String> {
        self.runner.clients.model_state.borrow().threads.get(lane).cloned()
    }

    pub fn set_thread(&self, params: &Map<String, Value>) {
        self.shared.overrides().thread.extend(params.clone());
    }

    /// The guest is about to send `prompt` on the thread of `lane`. Its ids for input stay its own.
    pub fn set_turn(&self, lane: &str, prompt: &str, mut params: Map<String, Value>) {
        let mut overrides = self.shared.overrides();
        params.remove("clientUserMessageId");
        (overrides.turn, overrides.prompt) = (params, Some(prompt.into()));
        overrides.lane = self.thread(lane).is_none().then(|| lane.into());
    }

    /// The turns that codex has of a thread. One that is gone has none.
    pub async fn history(&mut self, thread: &str) -> Result<Vec<Value>> {
        self.runner.client = OWN_CLIENT.into();
        let result = self
            .runner
            .ask(Method::ThreadRead, json!({ "threadId": thread, "includeTurns": true }))
            .await?;
        Ok(result["thread"]["turns"].as_array().cloned().unwrap_or_default())
    }

    /// The guest's connections have ended. With `is_death`, codex is to end too.
    pub async fn lose_guest(&mut self, is_death: bool) -> Result<()> {
        if is_death && self.runner.clients.is_up() {
            self.shared.endpoint.send_replace(None);
            self.runner.clients.stop(Stop::Kill).await?;
        }
        self.runner.clients.catch_up().await;
        self.runner.external_client =
            Some((self.shared.external_client.clone(), self.runner.clients.records.len()));
        self.shared.passed.store(0, Ordering::SeqCst);
        Ok(())
    }

    /// Waits until the guest has been passed every frame that the steps have seen go to it.
    pub async fn await_guest(&mut self) {
        const MOST: Duration = Duration::from_secs(1);
        let (conns, clients, began) =
            (self.runner.external_conns(), &self.runner.clients, Instant::now());
        let is_for_it = |record: &&codex_projection::Record<'_>| {
            conns.contains(&record.conn) && matches!(record.frame(), Some((Side::Server, _)))
        };
        let due = clients.records[..clients.seen].iter().filter(is_for_it).count();
        while self.shared.passed.load(Ordering::SeqCst) < due && began.elapsed() < MOST {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}
