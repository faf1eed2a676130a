//! Real codex behind a front: a scenario, performed for somebody else's client.

use std::io::{self, Read};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc::Receiver};
use std::{fs::File, thread, time::Duration};

use anyhow::{Context, Result};
use codex_projection::{Body, Side, wire::MAX_FRAME_BYTES};

use super::overrides::{ConnectionState, Overrides};
use super::{Environment, StepFollower};
use crate::case::{Scenario, Step};
use crate::codex::{Codex, argv};
use crate::platform::os;
use crate::platform::process::{Exit, SPAWNING};
use crate::protocol::{MAIN, lines};
use crate::server::{Backend, ClientConnection, Ending, say};

/// So that the client has the last frame in hand when the server dies, as in a replay.
const LAST_WORDS: Duration = Duration::from_millis(100);

pub struct ServerPerConnection(Arc<SharedState>);

struct SharedState {
    environment: Environment,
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
                    (overrides.turn, overrides.prompt) =
                        (input.all_params(), Some(input.say.clone()))
                }
                _ => {}
            }
        }
        overrides.prompt.take_if(|_| !keeps_prompt);
        let environment = Environment::for_external_client(codex, source).await?;
        Overrides::script_side_jobs(&environment.model);
        Ok(Self(Arc::new(SharedState {
            environment,
            overrides: overrides.into(),
            follower: follower.into(),
        })))
    }

    /// Each connection has a codex of its own, on stdio. They share a home.
    fn relay(&self, link: &Arc<ClientConnection>, inbox: Receiver<Vec<u8>>) -> Result<Exit> {
        let mut command = self
            .0
            .environment
            .server_with(&["app-server".into()], &argv::settings(&link.arguments));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let shared = SPAWNING.read();
        let mut child = os::tied(command).spawn()?;
        drop(shared);
        let stdin = os::into_file(child.stdin().take().context("no stdin")?);
        let (mut stdout, mut stderr) =
            child.stdout().take().zip(child.stderr().take()).context("no pipes")?;

        // With whether its codex is about to be killed.
        let connection_state = Arc::new(Mutex::new((ConnectionState::default(), false)));
        let (production, asker, teller) = (self.0.clone(), connection_state.clone(), link.clone());
        thread::spawn(move || {
            inbox.iter().try_for_each(|bytes| production.pass_up(bytes, &mut lock(&asker), &stdin))
        });
        thread::spawn(move || {
            for line in lines::of(MAX_FRAME_BYTES, |buffer| stderr.read(buffer)).flatten() {
                say(&teller.stderr, &String::from_utf8_lossy(&line));
                teller.record(Body::Stderr(line.into()));
            }
        });
        for mut line in lines::of(MAX_FRAME_BYTES, |buffer| stdout.read(buffer)).flatten() {
            let mut connection_state = lock(&connection_state);
            connection_state.1 =
                lock(&self.0.follower).follow(Side::Server, &line, &self.0.environment.model);
            let (is_wanted, is_doomed) = (connection_state.0.observe(&line), connection_state.1);
            drop(connection_state);
            if is_wanted {
                link.record(Body::frame(Side::Server, &*line));
                line.extend((!link.is_socket).then_some(b'\n'));
                // A client that has left has closed codex's stdin too.
                let _ = (link.out)(&line);
            }
            if is_doomed {
                thread::sleep(LAST_WORDS);
                self.close();
                break;
            }
        }
        Ok(child.inner_mut().wait()?.into())
    }
}

impl Backend for ServerPerConnection {
    fn converse(&self, link: Arc<ClientConnection>, inbox: Receiver<Vec<u8>>) -> Ending {
        match self
            .relay(&link, inbox)
            .inspect_err(|error| say(&link.stderr, &format!("error: {error:#}")))
        {
            Ok(exit) if exit == Exit::with(0) => Ending::ClientLeft,
            Ok(exit) => Ending::Exit(exit),
            Err(_) => Ending::Drop,
        }
    }

    fn close(&self) {
        self.0.environment.kill_all();
    }
}

impl SharedState {
    fn pass_up(
        &self,
        bytes: Vec<u8>,
        (connection_state, is_doomed): &mut (ConnectionState, bool),
        stdin: &File,
    ) -> io::Result<()> {
        let mut bytes =
            lock(&self.overrides).apply(bytes, connection_state, &self.environment.model);
        lock(&self.follower).follow(Side::Client, &bytes, &self.environment.model);
        memchr::memchr_iter(b'\n', &bytes.clone()).for_each(|at| bytes[at] = b' ');
        if *is_doomed { Ok(()) } else { os::write_all(stdin, &[&bytes[..], b"\n"].concat()) }
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
