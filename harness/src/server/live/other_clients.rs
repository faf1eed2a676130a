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
use super::overrides::{Orders, Seat};
use super::steps::StepRunner;
use crate::case::{Channel, Scenario, Step, Stop};
use crate::codex::Codex;
use crate::protocol::Method;
use crate::protocol::connection::{Connection, Endpoint};
use crate::server::{Backend, ClientConnection, Ending};

/// The client that asks what the guest's steps ask besides.
const STAGEHAND: &str = "stagehand";

/// The stand-in that the app talks to.
#[derive(Clone)]
pub struct SharedServer(Arc<SharedState>);

struct SharedState {
    stage: Environment,
    guest: String,
    orders: Mutex<Orders>,
    /// Where codex listens, while it does.
    endpoint: watch::Sender<Option<Endpoint>>,
    /// How many frames of codex the guest's connections have dealt with, since the latest break.
    passed: AtomicUsize,
    runtime: Handle,
}

/// Plays every part but the guest's.
pub struct OtherClients<'a> {
    backstage: &'a SharedState,
    runner: StepRunner<'a>,
}

impl SharedServer {
    pub async fn new(source: &Scenario, codex: &Codex, guest: &str) -> Result<Self> {
        let stage = Environment::for_guest(codex, source).await?;
        Orders::brief(&stage.model);
        let orders = Orders::of(source, &codex.version);
        let (endpoint, passed, runtime) =
            (watch::Sender::new(None), AtomicUsize::new(0), Handle::current());
        Ok(Self(Arc::new(SharedState {
            stage,
            guest: guest.into(),
            orders: orders.into(),
            endpoint,
            passed,
            runtime,
        })))
    }
}

impl Backend for SharedServer {
    fn converse(&self, link: Arc<ClientConnection>, inbox: Receiver<Vec<u8>>) -> Ending {
        let (backstage, (sender, mut heard)) = (&*self.0, tokio::sync::mpsc::unbounded_channel());
        std::thread::spawn(move || inbox.iter().try_for_each(|bytes| sender.send(bytes)));
        let (mut endpoint, mut seat, mut early) =
            (backstage.endpoint.subscribe(), Seat::default(), Vec::new());
        let connection = backstage.runtime.block_on(async {
            let endpoint = loop {
                tokio::select! {
                    endpoint = endpoint.wait_for(Option::is_some) => break endpoint.ok()?.clone()?,
                    bytes = heard.recv() => early.push(bytes?),
                }
            };
            Connection::connect_at(&endpoint, &format!("/?client={}", backstage.guest)).await.ok()
        });
        let Some(Connection { mut outgoing, mut incoming }) = connection else {
            return Ending::Drop;
        };
        early.reverse();
        loop {
            let next = async {
                tokio::select! {
                    bytes = heard.recv() => (Side::Client, bytes),
                    bytes = incoming.next() => (Side::Server, bytes),
                }
            };
            // A write to the client blocks, so it is made outside the runtime.
            match early.pop().map_or_else(
                || backstage.runtime.block_on(next),
                |bytes| (Side::Client, Some(bytes)),
            ) {
                (Side::Client, None) => return Ending::ClientLeft,
                (Side::Server, None) => return Ending::Drop,
                (Side::Client, Some(bytes)) => {
                    let bytes = backstage.orders().amend(bytes, &mut seat, &backstage.stage.model);
                    let _ = backstage
                        .runtime
                        .block_on(outgoing.send(String::from_utf8_lossy(&bytes).into()));
                }
                (Side::Server, Some(bytes)) => {
                    if seat.hear(&bytes) {
                        link.record(Body::frame(Side::Server, &*bytes));
                        let _ = link.interject(bytes);
                    }
                    backstage.passed.fetch_add(1, Ordering::SeqCst);
                }
            }
        }
    }

    fn close(&self) {
        self.0.stage.kill_all();
    }
}

impl SharedState {
    fn orders(&self) -> MutexGuard<'_, Orders> {
        self.orders.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<'a> OtherClients<'a> {
    /// `timeout` is for each wait.
    pub fn new(ensemble: &'a SharedServer, source: &'a Scenario, timeout: Duration) -> Self {
        let mut runner = StepRunner::new(source, &ensemble.0.stage, Channel::Ws, timeout);
        runner.guest = Some((ensemble.0.guest.clone(), 0));
        Self { backstage: &ensemble.0, runner }
    }

    /// Starts codex, unless it runs.
    pub async fn open(&mut self) -> Result<()> {
        self.backstage.endpoint.send_replace(Some(self.runner.wire.listening().await?));
        Ok(())
    }

    /// Carries out a step of another client, or one of the guest's that its user has no part in.
    pub async fn step(&mut self, step: &Step, client: &str) -> Result<()> {
        let is_request = client == self.backstage.guest && matches!(step, Step::Request(_));
        self.runner.client = if is_request { STAGEHAND } else { client }.into();
        self.runner.step(step).await
    }

    pub fn thread(&self, lane: &str) -> Option<String> {
        self.runner.wire.board.borrow().threads.get(lane).cloned()
    }

    pub fn set_thread(&self, params: &Map<String, Value>) {
        self.backstage.orders().thread.extend(params.clone());
    }

    /// The guest is about to send `prompt` on the thread of `lane`. Its ids for input stay its own.
    pub fn set_turn(&self, lane: &str, prompt: &str, mut params: Map<String, Value>) {
        let mut orders = self.backstage.orders();
        params.remove("clientUserMessageId");
        (orders.turn, orders.prompt) = (params, Some(prompt.into()));
        orders.lane = self.thread(lane).is_none().then(|| lane.into());
    }

    /// The turns that codex has of a thread. One that is gone has none.
    pub async fn history(&mut self, thread: &str) -> Result<Vec<Value>> {
        self.runner.client = STAGEHAND.into();
        let result = self
            .runner
            .ask(Method::ThreadRead, json!({ "threadId": thread, "includeTurns": true }))
            .await?;
        Ok(result["thread"]["turns"].as_array().cloned().unwrap_or_default())
    }

    /// The guest's connections have ended. With `is_death`, codex is to end too.
    pub async fn lose_guest(&mut self, is_death: bool) -> Result<()> {
        if is_death && self.runner.wire.is_up() {
            self.backstage.endpoint.send_replace(None);
            self.runner.wire.stop(Stop::Kill).await?;
        }
        self.runner.wire.catch_up().await;
        self.runner.guest = Some((self.backstage.guest.clone(), self.runner.wire.records.len()));
        self.backstage.passed.store(0, Ordering::SeqCst);
        Ok(())
    }

    /// Waits until the guest has been passed every frame that the steps have seen go to it.
    pub async fn await_guest(&mut self) {
        const MOST: Duration = Duration::from_secs(1);
        let (conns, wire, began) = (self.runner.guest_conns(), &self.runner.wire, Instant::now());
        let is_for_it = |record: &&codex_projection::Record<'_>| {
            conns.contains(&record.conn) && matches!(record.frame(), Some((Side::Server, _)))
        };
        let due = wire.records[..wire.seen].iter().filter(is_for_it).count();
        while self.backstage.passed.load(Ordering::SeqCst) < due && began.elapsed() < MOST {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}
