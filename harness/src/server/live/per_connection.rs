//! Real codex for a client that runs one turn. Each connection has a codex of its own, on stdio, and
//! they share a home.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use codex_projection::{Body, Side};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::overrides::{ConnectionState, Overrides};
use super::{Environment, StepFollower};
use crate::case::{Scenario, Step};
use crate::codex::{Codex, argv};
use crate::platform::process::{Child, Exit};
use crate::protocol::MAIN;
use crate::protocol::connection::Connection;
use crate::server::{Backend, ClientConnection, Ending, Inbox, lock};

/// So that the client has the last frame in hand when the server dies, as in a replay. Nothing
/// tells when it has read that.
const BEFORE_KILL: Duration = Duration::from_millis(100);

pub struct ServerPerConnection {
    environment: Arc<Environment>,
    overrides: Mutex<Overrides>,
    follower: Mutex<StepFollower>,
}

impl ServerPerConnection {
    pub async fn new(scenario: &Scenario, codex: &Codex, keeps_prompt: bool) -> Result<Self> {
        let follower = StepFollower::of(scenario, &codex.version).map_err(anyhow::Error::msg)?;
        let source = scenario.source().unwrap_or(scenario);
        let mut overrides = Overrides::of(source, &codex.version);
        overrides.lane = Some(MAIN.into());
        for step in source.steps(&codex.version) {
            match &step.value {
                Step::Start(target) if target.thread == MAIN => {
                    overrides.thread.extend(target.params.clone())
                }
                Step::Turn(input) if overrides.prompt.is_none() => {
                    overrides.turn = input.all_params();
                    overrides.prompt = Some(input.say.clone());
                }
                _ => {}
            }
        }
        if !keeps_prompt {
            overrides.prompt = None;
        }
        let environment = Environment::for_external_client(codex, source).await?;
        Overrides::script_side_jobs(&environment.model);
        Ok(Self {
            environment: environment.into(),
            overrides: overrides.into(),
            follower: follower.into(),
        })
    }

    async fn run_codex(&self, client: &Arc<ClientConnection>, inbox: Inbox) -> Result<Exit> {
        let settings = argv::settings(&client.process.arguments);
        let mut command = self.environment.server_with(&[argv::APP_SERVER.into()], &settings);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Child::spawn(command, false)?;
        let stdin = child.process.stdin().take().context("no stdin")?;
        let stdout = child.process.stdout().take().context("no stdout")?;
        let stderr = child.process.stderr().take().context("no stderr")?;

        // Codex's children can keep it open, so the connection does not wait for its end.
        tokio::spawn(pass_stderr(stderr, client.clone()));
        let bridge = Bridge { server: self, state: Mutex::default(), is_dying: false.into() };
        let mut until_exit = std::pin::pin!(async {
            bridge.pass_to_client(stdout, client).await;
            child.wait().await
        });
        let status = tokio::select! {
            status = &mut until_exit => status,
            () = bridge.pass_to_codex(inbox, stdin) => until_exit.await,
        };
        Ok(status?.into())
    }
}

#[async_trait]
impl Backend for ServerPerConnection {
    async fn serve(&self, client: Arc<ClientConnection>, inbox: Inbox) -> Ending {
        match self.run_codex(&client, inbox).await {
            Ok(exit) if exit == Exit::with(0) => Ending::ClientLeft,
            Ok(exit) => Ending::Exit(exit),
            Err(error) => {
                client.log(&format!("error: {error:#}")).await;
                Ending::Drop
            }
        }
    }

    fn close(&self) {
        self.environment.kill_all();
    }
}

/// Passes frames between one connection and its codex.
struct Bridge<'a> {
    server: &'a ServerPerConnection,
    state: Mutex<ConnectionState>,
    /// The steps have come to a kill, so codex is to get no more.
    is_dying: AtomicBool,
}

impl Bridge<'_> {
    /// Its end closes codex's stdin.
    async fn pass_to_codex(&self, mut inbox: Inbox, mut stdin: ChildStdin) {
        let ServerPerConnection { environment, overrides, follower } = self.server;
        while let Some(frame) = inbox.recv().await {
            let frame = lock(overrides).apply(frame, &mut lock(&self.state), &environment.model);
            lock(follower).follow(Side::Client, &frame, &environment.model);
            if self.is_dying.load(Ordering::Relaxed) {
                continue;
            }
            if stdin.write_all(&as_line(frame)).await.is_err() {
                return;
            }
        }
    }

    async fn pass_to_client(&self, stdout: ChildStdout, client: &ClientConnection) {
        let ServerPerConnection { environment, follower, .. } = self.server;
        let mut frames = lines_of(stdout);
        while let Some(frame) = frames.next().await {
            let is_last = lock(follower).follow(Side::Server, &frame, &environment.model);
            self.is_dying.store(is_last, Ordering::Relaxed);
            let is_wanted = lock(&self.state).observe(&frame);
            if is_wanted {
                // A client that has left has closed codex's stdin too.
                let _ = client.send(frame).await;
            }
            if is_last {
                tokio::time::sleep(BEFORE_KILL).await;
                let environment = environment.clone();
                let _ = tokio::task::spawn_blocking(move || environment.kill_all()).await;
                return;
            }
        }
    }
}

async fn pass_stderr(stderr: ChildStderr, client: Arc<ClientConnection>) {
    let mut lines = lines_of(stderr);
    while let Some(line) = lines.next().await {
        client.log(&String::from_utf8_lossy(&line)).await;
        client.record(Body::Stderr(line.into()));
    }
}

fn lines_of(pipe: impl AsyncRead + Send + Unpin + 'static) -> BoxStream<'static, Vec<u8>> {
    Connection::lines(pipe, tokio::io::sink()).incoming
}

/// A message of a WebSocket can hold line breaks between its tokens, and a line cannot.
fn as_line(mut frame: Vec<u8>) -> Vec<u8> {
    for byte in &mut frame {
        if *byte == b'\n' {
            *byte = b' ';
        }
    }
    frame.push(b'\n');
    frame
}
