//! Carries out the tasks that are not the client's: the steps of other clients, the requests that no
//! user sends, and the server's deaths.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use codex_projection::surface;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::Proxy;
use super::tasks::Task;
use super::traffic::Traffic;
use crate::case::{AnyRequest, Channel, Reply, Scenario, Step, Stop};
use crate::platform::process::Exit;
use crate::protocol::Method;
use crate::protocol::connection::Endpoint;
use crate::server::connection::ServerProcess;
use crate::server::live::StepRunner;

/// The client that sends a request while the one under test has no connection.
const OWN_CLIENT: &str = "codex-conform";

/// So that a client with no user has the last frame in hand when its server dies, as in a replay.
/// Nothing tells when it has read that.
const BEFORE_KILL: Duration = Duration::from_millis(100);

/// How long a notification is waited for that codex sends only to some clients.
const LESSER_FRAME: Duration = Duration::from_secs(1);

pub struct Executor<'a> {
    proxy: &'a Proxy,
    runner: StepRunner<'a>,
    timeout: Duration,
    is_on_stdio: bool,
    /// The shared server that the other clients are on.
    joined: Option<Endpoint>,
}

impl<'a> Executor<'a> {
    /// `timeout` is for each wait.
    pub fn new(proxy: &'a Proxy, source: &'a Scenario, timeout: Duration) -> Self {
        let runner = StepRunner::new(source, &proxy.environment, source.file.transport, timeout);
        let is_on_stdio = source.file.transport == Channel::Stdio;
        Self { proxy, runner, timeout, is_on_stdio, joined: None }
    }

    /// Does what comes before the client's first step, such as to make the history that it will open.
    pub async fn prepare(&mut self) -> Result<()> {
        let is_prepared = |proxy: &Proxy| {
            proxy.read(|traffic| traffic.follower.task().is_none_or(Task::needs_client))
        };
        self.run_until(is_prepared).await?;
        // A server that lives on keeps its threads from the client's own. Only on stdio is that meant.
        if !self.proxy.processes.is_shared() && !self.is_on_stdio && self.runner.clients.is_up() {
            self.runner.clients.stop(OWN_CLIENT, Stop::Kill).await?;
        }
        Ok(())
    }

    /// It ends only if a task fails.
    pub async fn run(&mut self) -> anyhow::Error {
        match self.run_until(|_| false).await {
            Ok(()) => std::future::pending().await,
            Err(error) => error,
        }
    }

    async fn run_until(&mut self, is_over: impl Fn(&Proxy) -> bool) -> Result<()> {
        let mut changes = self.proxy.control.changes();
        let mut model = self.proxy.environment.model.watch();
        loop {
            model.mark_unchanged();
            self.proxy.update(|traffic| traffic.advance());
            changes.mark_unchanged();
            if is_over(self.proxy) {
                return Ok(());
            }
            let (position, task, due_break) = self.proxy.read(|traffic| {
                (traffic.follower.position(), traffic.follower.task().cloned(), traffic.due_break())
            });
            if let Some(exit) = due_break {
                self.break_connections(position, task.as_ref(), exit).await;
            } else if let Some(task) = &task
                && !self.proxy.read(Traffic::is_paused)
                && self.carry_out(position, task).await?
            {
                self.proxy.update(|traffic| traffic.follower.finish(position));
            } else {
                tokio::select! {
                    _ = changes.changed() => {}
                    _ = model.changed() => {}
                }
            }
        }
    }

    /// False if it is not the executor's to do.
    async fn carry_out(&mut self, position: usize, task: &Task) -> Result<bool> {
        match task {
            Task::OtherClient { client, step } => self.step(client, step).await?,
            Task::Request(request) => self.request(request).await?,
            Task::Kill(step) if self.runner.clients.is_up() && self.joined.is_none() => {
                self.runner.step(step).await?
            }
            Task::Kill(_) => self.proxy.processes.kill_all().await,
            Task::Frame(pattern) if is_lesser(pattern.method.as_deref().unwrap_or_default()) => {
                let has_come =
                    self.proxy.wait_for(|traffic| traffic.follower.position() > position);
                let _ = timeout(LESSER_FRAME, has_come).await;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    async fn step(&mut self, client: &str, step: &Step) -> Result<()> {
        if self.proxy.processes.is_shared() {
            let listening = self.proxy.processes.listen(&ServerProcess::unstarted(0)).await?;
            let endpoint = listening.map_err(|_| anyhow!("codex exited"))?.endpoint;
            if self.joined.as_ref() != Some(&endpoint) {
                self.runner.clients.join(endpoint.clone()).await?;
                self.joined = Some(endpoint);
            }
        }
        self.runner.client = client.into();
        self.runner.step(step).await
    }

    /// It goes to the client's own server, which alone may have the thread loaded.
    async fn request(&mut self, request: &AnyRequest) -> Result<()> {
        let is_sent = self.proxy.update(|traffic| {
            let params = traffic.names().expand(request.params.clone().into());
            traffic.send_own(None, &request.method, params)
        });
        if !is_sent {
            self.step(OWN_CLIENT, &Step::Request(request.clone())).await?;
            if !self.proxy.processes.is_shared() {
                self.runner.clients.leave();
            }
            return Ok(());
        }
        if request.reply == Reply::Later {
            return Ok(());
        }
        let has_response = self.proxy.wait_for(|traffic| traffic.requests.own_response.is_some());
        // The client may end its server first, and the case then says so.
        let _ = timeout(self.timeout, has_response).await;
        let response = self.proxy.read(|traffic| traffic.requests.own_response.clone());
        let error = response.map_or(Value::Null, |mut response| response["error"].take());
        let method = &request.method;
        ensure!(
            error.is_null() || request.reply == Reply::Error,
            "codex refused {method}: {error}"
        );
        Ok(())
    }

    async fn break_connections(
        &mut self,
        position: usize,
        task: Option<&Task>,
        exit: Option<Exit>,
    ) {
        let is_written = self.proxy.wait_for(Traffic::is_written);
        let _ = timeout(self.timeout, is_written).await;
        if self.proxy.read(|traffic| traffic.transforms.due_exit().is_none()) {
            sleep(BEFORE_KILL).await;
        }
        let task = if matches!(task, Some(Task::Break(_))) { Some(position) } else { None };
        self.proxy.begin_break(task, exit).finish().await;
    }
}

/// Whether no view is built from it. An experimental one never comes to a client that has not opted in.
fn is_lesser(method: &str) -> bool {
    let is_request = surface::METHODS
        .iter()
        .any(|known| known.name == method && known.direction == surface::Direction::ServerRequest);
    let method = Method::of(method);
    !(is_request || method.tells_of_a_turn() || method.streams())
}
