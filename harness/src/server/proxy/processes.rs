//! The real codex processes of one case. They share a scratch home.

use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::{BoxFuture, Shared};
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinHandle;

use crate::codex::argv;
use crate::platform::process::{Child, Exit};
use crate::protocol::connection::{Connection, Endpoint};
use crate::server::connection::ServerProcess;
use crate::server::live::Environment;
use crate::server::{Launch, Writer, lock};

/// How long stderr is read after an exit. Codex's children can keep it open for ever.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Each names a file of the client's, from the folder that the client is in.
const FILE_FLAGS: [&str; 7] =
    ["--out", "-o", "--output-last-message", "--output-schema", "--image", "-i", "--sock"];

pub struct Processes {
    environment: Arc<Environment>,
    /// Other clients act on the client's server, so all connections lead to one process.
    is_shared: bool,
    /// Those that listen, by their numbers in the recording.
    listening: Mutex<HashMap<u32, Listening>>,
    /// The next case may have the same home, so no process may start any more.
    is_closed: std::sync::Mutex<bool>,
}

#[derive(Clone)]
pub struct Listening {
    pub endpoint: Endpoint,
    exit: Shared<BoxFuture<'static, Exit>>,
}

/// Codex's end of a connection.
pub struct Upstream {
    pub connection: Connection,
    pub own: Option<OwnProcess>,
}

/// A process that has no other connection. It is killed when this is dropped.
pub struct OwnProcess {
    child: Child,
    stderr: JoinHandle<()>,
}

impl OwnProcess {
    /// One that has failed has first said why.
    pub async fn wait(mut self) -> Exit {
        let exit = self.child.wait().await.map_or(Exit::with(1), Exit::from);
        if exit != Exit::with(0) {
            let _ = tokio::time::timeout(LAST_WORDS, self.stderr).await;
        }
        exit
    }
}

impl Processes {
    pub fn new(environment: Arc<Environment>, is_shared: bool) -> Self {
        Self { environment, is_shared, listening: Mutex::default(), is_closed: false.into() }
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// The error is how codex has exited, if it did not come to listen.
    pub async fn connect(
        &self,
        process: &ServerProcess,
        is_socket: bool,
    ) -> Result<Result<Upstream, Exit>> {
        if !is_socket && !self.is_shared {
            return self.start_on_stdio(process).map(Ok);
        }
        Ok(match self.listen(process).await? {
            Ok(server) => {
                Ok(Upstream { connection: Connection::connect(&server.endpoint).await?, own: None })
            }
            Err(exit) => Err(exit),
        })
    }

    /// A connection of the harness's own, to the server that runs, or else to a new one.
    pub async fn connect_own(&self) -> Result<Upstream> {
        let running = self.listening.lock().await.values().find(|one| one.is_running()).cloned();
        match running {
            Some(server) => {
                Ok(Upstream { connection: Connection::connect(&server.endpoint).await?, own: None })
            }
            None => self.start_on_stdio(&ServerProcess::unstarted(0)),
        }
    }

    /// The server of `process`, which is started unless it runs.
    pub async fn listen(&self, process: &ServerProcess) -> Result<Result<Listening, Exit>> {
        let mut listening = self.listening.lock().await;
        let number = if self.is_shared { 0 } else { process.proc };
        if let Some(server) = listening.get(&number).filter(|server| server.is_running()) {
            return Ok(Ok(server.clone()));
        }
        let started = self.start_listening(process).await?;
        if let Ok(server) = &started {
            listening.insert(number, server.clone());
        }
        Ok(started)
    }

    pub async fn kill_all(&self) {
        let mut listening = self.listening.lock().await;
        let environment = self.environment.clone();
        let _ = tokio::task::spawn_blocking(move || environment.kill_all()).await;
        listening.clear();
    }

    pub fn close(&self) {
        *lock(&self.is_closed) = true;
        self.environment.kill_all();
    }

    /// Runs any command of codex but its server, with the client's own streams.
    pub async fn run_command(&self, mut launch: Launch) -> Result<Exit> {
        for flag in FILE_FLAGS {
            argv::map_values(&mut launch.arguments, flag, |path| launch.folder.join(path).into());
        }
        let mut child = self.spawn(&launch.arguments)?;
        let mut stdin = child.process.stdin().take().context("no stdin")?;
        let stdout = child.process.stdout().take().context("no stdout")?;
        let stderr = child.process.stderr().take().context("no stderr")?;
        let (sender, mut reads) = mpsc::unbounded_channel();
        let read_input = launch.stdin.read_into(move |read| match read {
            Ok(bytes @ [_, ..]) if sender.send(bytes.to_vec()).is_ok() => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        });
        let write_input = async move {
            while let Some(bytes) = reads.recv().await {
                let _ = stdin.write_all(&bytes).await;
            }
        };
        let pass_input = async {
            tokio::join!(read_input, write_input);
            launch.ended.cancelled().await;
        };
        let run = async {
            tokio::join!(copy(stdout, &*launch.stdout), copy(stderr, &*launch.stderr));
            child.wait().await
        };
        tokio::select! {
            status = run => Ok(status?.into()),
            () = pass_input => Ok(Exit::with(1)),
        }
    }

    fn start_on_stdio(&self, process: &ServerProcess) -> Result<Upstream> {
        let mut child = self.spawn(&server_arguments(process))?;
        let stdin = child.process.stdin().take().context("no stdin")?;
        let stdout = child.process.stdout().take().context("no stdout")?;
        let stderr = child.process.stderr().take().context("no stderr")?;
        let stderr = tokio::spawn(pass_stderr(lines_of(stderr), process.clone(), None));
        Ok(Upstream {
            connection: Connection::lines(stdout, stdin),
            own: Some(OwnProcess { child, stderr }),
        })
    }

    /// It listens on a port of its own choice. The client's address and token are the relay's to serve.
    async fn start_listening(&self, process: &ServerProcess) -> Result<Result<Listening, Exit>> {
        let mut arguments = argv::without_transport(&server_arguments(process));
        arguments.extend(["--listen".into(), Endpoint::ANY_PORT.to_string().into()]);
        let mut child = self.spawn(&arguments)?;
        let mut lines = lines_of(child.process.stderr().take().context("no stderr")?);
        let mut earlier = Vec::new();
        let endpoint = loop {
            let Some(line) = lines.next().await else {
                pass_stderr(futures_util::stream::iter(earlier).boxed(), process.clone(), None)
                    .await;
                return Ok(Err(child.wait().await?.into()));
            };
            match Endpoint::announced_in(&line) {
                Some(endpoint) => break endpoint,
                None => earlier.push(line),
            }
        };
        let address = endpoint.to_string().replace("ws://", "");
        tokio::spawn(pass_stderr(lines, process.clone(), Some(address)));

        let ended = process.ended.clone();
        let outlives_launch = self.is_shared;
        let supervisor = tokio::spawn(async move {
            tokio::select! {
                status = child.wait() => status.map_or(Exit::with(1), Exit::from),
                () = ended.cancelled(), if !outlives_launch => Exit::with(0),
            }
        });
        let exit = supervisor.map(|exit| exit.unwrap_or(Exit::with(1))).boxed().shared();
        Ok(Ok(Listening { endpoint, exit }))
    }

    fn spawn(&self, arguments: &[OsString]) -> Result<Child> {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let is_closed = lock(&self.is_closed);
        ensure!(!*is_closed, "the case is over");
        Child::spawn(command, false).context("cannot run codex")
    }

    fn command(&self, arguments: &[OsString]) -> Command {
        let mut arguments = arguments.to_vec();
        for flag in ["--cd", "-C", "--add-dir"] {
            argv::map_values(&mut arguments, flag, |_| self.environment.workspace().into());
        }
        self.environment.server_with(&arguments, &argv::settings(&arguments))
    }
}

impl Listening {
    fn is_running(&self) -> bool {
        self.exit.clone().now_or_never().is_none()
    }
}

fn server_arguments(process: &ServerProcess) -> Vec<OsString> {
    if process.arguments.is_empty() {
        vec![argv::APP_SERVER.into()]
    } else {
        process.arguments.clone()
    }
}

/// It leaves out the lines that have the `private` address, since a client takes the one that it reads there.
async fn pass_stderr(
    mut lines: BoxStream<'static, Vec<u8>>,
    process: ServerProcess,
    private: Option<String>,
) {
    while let Some(line) = lines.next().await {
        let text = String::from_utf8_lossy(&line);
        if private.as_ref().is_none_or(|address| !text.contains(address)) {
            process.log(&text).await;
        }
    }
}

fn lines_of(pipe: impl AsyncRead + Send + Unpin + 'static) -> BoxStream<'static, Vec<u8>> {
    Connection::lines(pipe, tokio::io::sink()).incoming
}

async fn copy(mut pipe: impl AsyncRead + Unpin, to: &dyn Writer) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        if to.write(&buffer[..length]).await.is_err() {
            return;
        }
    }
}
