//! The reference client: the library's reducer and commands, on a connection.
//!
//! A command returns at once. What comes of it is read from the events and the projection.
//! [`blocking`] wraps this for callers that would rather wait.

pub mod blocking;
mod options;
mod state;
mod turn;

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use codex_projection::{
    ApprovalRow, CallError, CommandError, Commands, Decision, Projection, Reducer, Request,
    Session, Submission, ThreadId, Version,
};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use self::state::State;
use crate::platform::process::Child;
use crate::protocol::Method;
use crate::protocol::connection::Connection;
pub use crate::protocol::connection::Endpoint;
pub use options::Options;
pub use turn::{Call, Events, Turn};

/// Why the client could not do something.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server could not be started or reached.
    #[error("cannot reach codex: {0}")]
    Io(#[from] io::Error),
    /// Codex refused the request, or the connection was lost.
    #[error(transparent)]
    Call(#[from] CallError),
    /// The command makes no sense in the present state.
    #[error(transparent)]
    Command(#[from] CommandError),
    /// The result is not what its method promises.
    #[error("codex sent a result that cannot be read")]
    BadResult,
    /// The time-out of its [`Options`] ran out.
    #[error("codex did not answer in time")]
    TimedOut,
}

/// Where codex is.
#[derive(Debug)]
#[non_exhaustive]
pub enum Server {
    /// Start this `codex app-server`, and talk on its stdio. It ends with the connection.
    Spawn(Box<Command>),
    /// Connect to one that listens here.
    Listening(Endpoint),
}

impl From<Command> for Server {
    fn from(command: Command) -> Self {
        Self::Spawn(Box::new(command))
    }
}

impl From<Endpoint> for Server {
    fn from(endpoint: Endpoint) -> Self {
        Self::Listening(endpoint)
    }
}

/// A client of `codex app-server`. It needs a tokio runtime. Dropping it closes the connection.
pub struct Client {
    state: Shared,
    tasks: JoinSet<()>,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<State>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Client {
    /// Connects, and shakes hands.
    pub async fn connect(server: impl Into<Server>) -> Result<Self, Error> {
        Self::connect_with(server, Options::default()).await
    }

    /// The same, with options.
    pub async fn connect_with(server: impl Into<Server>, options: Options) -> Result<Self, Error> {
        let mut client = Self {
            state: Shared(Arc::new(Mutex::new(State::new(options)))),
            tasks: JoinSet::new(),
        };
        client.reconnect(server).await?;
        Ok(client)
    }

    /// Drops the connection if there is one, and makes another. The projection is kept;
    /// [`Client::resume`] each thread to bring it up to date.
    pub async fn reconnect(&mut self, server: impl Into<Server>) -> Result<(), Error> {
        self.tasks.shutdown().await;
        self.state.lock().close();
        let Options { client_info, timeout, .. } = self.state.lock().options.clone();
        let (connection, child) = match server.into() {
            Server::Listening(endpoint) => {
                (turn::within(timeout, Connection::connect(&endpoint)).await??, None)
            }
            Server::Spawn(mut command) => {
                // WIRE-4: stderr is inherited, or is whatever the caller chose.
                command.stdin(Stdio::piped()).stdout(Stdio::piped());
                let mut child = Child::spawn(*command, false)?;
                let (reader, writer) = child
                    .process
                    .stdout()
                    .take()
                    .zip(child.process.stdin().take())
                    .ok_or(CallError::Lost)?;
                (Connection::lines(reader, writer), Some(child))
            }
        };
        self.tasks.spawn(state::attach(self.state.clone(), connection, child));
        let (name, version) =
            client_info.unwrap_or(("codex-conform".into(), env!("CARGO_PKG_VERSION").into()));
        self.call(|commands, _| Ok(commands.initialize(&name, &version)))?.result().await?;
        self.state.lock().send(Commands::INITIALIZED.into());
        Ok(())
    }

    /// Starts a thread with these params of `thread/start`.
    pub async fn start_thread(&self, params: Value) -> Result<ThreadId, Error> {
        thread_of(&self.request(Method::ThreadStart.name(), params)?.result().await?["thread"])
    }

    /// Copies a thread's history into a new thread.
    pub async fn fork(&self, thread: &ThreadId) -> Result<ThreadId, Error> {
        thread_of(&self.call(|commands, _| Ok(commands.fork(thread)))?.result().await?["thread"])
    }

    /// Starts a turn, or steers the one that is running. Like each command that starts or undoes a
    /// turn, it resumes the thread first if codex has closed it, or the connection is new.
    pub fn submit(&self, thread: &ThreadId, text: &str) -> Turn {
        self.submit_with(thread, json!({ "input": [{ "type": "text", "text": text }] }))
    }

    /// As [`Client::submit`], with any params of `turn/start`.
    pub fn submit_with(&self, thread: &ThreadId, params: Value) -> Turn {
        let mut state = self.state.lock();
        let input = state.commands.submit_with(thread, params);
        self.follow(&mut state, input)
    }

    /// Adds input to the running turn.
    pub fn steer(&self, thread: &ThreadId, text: &str) -> Result<Turn, Error> {
        let state = &mut *self.state.lock();
        let input = state.commands.steer(&state.reducer, thread, text)?;
        Ok(self.follow(state, input))
    }

    /// Sends input for a turn of its own, after the running one. Where codex has no queue, the
    /// client holds it until then.
    pub fn queue(&self, thread: &ThreadId, text: &str) -> Turn {
        let mut state = self.state.lock();
        let input = state.commands.queue(thread, text);
        self.follow(&mut state, input)
    }

    /// The texts that [`Client::queue`] was given for a thread, until each has a row.
    pub fn queued(&self, thread: &ThreadId) -> Vec<String> {
        self.state.lock().queued(thread)
    }

    /// Starts a new turn in place of one whose approval died with its server.
    pub fn redrive(&self, approval: &ApprovalRow) -> Result<Turn, Error> {
        let state = &mut *self.state.lock();
        let input = state.commands.redrive(&state.reducer, approval)?;
        Ok(self.follow(state, input))
    }

    /// Answers an approval, if it still waits for an answer.
    pub fn answer(&self, approval: &ApprovalRow, decision: &Decision) -> Result<(), Error> {
        let mut state = self.state.lock();
        let frame = Commands::answer(&state.reducer, approval, decision)?;
        state.send(frame);
        Ok(())
    }

    /// Interrupts the running turn.
    pub fn interrupt(&self, thread: &ThreadId) -> Result<Call, Error> {
        self.call(|commands, reducer| commands.interrupt(reducer, thread))
    }

    /// Starts a turn that compacts the context.
    pub fn compact(&self, thread: &ThreadId) -> Result<Call, Error> {
        self.call(|commands, _| Ok(commands.compact(thread)))
    }

    /// Starts a review with these instructions, as a turn of the thread.
    pub fn review(&self, thread: &ThreadId, instructions: &str) -> Result<Call, Error> {
        self.call(|commands, _| Ok(commands.review(thread, instructions)))
    }

    /// Takes back the latest turn. Files stay as they are.
    pub fn undo(&self, thread: &ThreadId) -> Result<Call, Error> {
        self.call(|commands, reducer| commands.undo(reducer, thread))
    }

    /// Archives a thread. That stops its turn.
    pub fn archive(&self, thread: &ThreadId) -> Result<Call, Error> {
        self.call(|commands, _| Ok(commands.archive(thread)))
    }

    /// Asks for a page of the threads that are not archived. `cursor` is the `nextCursor` of the page before.
    pub fn list(&self, cursor: Option<&str>) -> Result<Call, Error> {
        self.call(|commands, _| Ok(commands.list(cursor)))
    }

    /// Subscribes to a thread, and merges its history.
    pub fn resume(&self, thread: &ThreadId) -> Result<Call, Error> {
        self.call(|commands, _| Ok(commands.resume(thread)))
    }

    /// Sends any request that the surface knows.
    pub fn request(&self, method: &str, params: Value) -> Result<Call, Error> {
        self.call(|commands, _| commands.request(method, params))
    }

    /// Sends any request at all, such as one that only a newer codex has.
    pub fn request_unchecked(&self, method: &str, params: Value) -> Result<Call, Error> {
        self.call(|commands, _| Ok(commands.unchecked(method, params)))
    }

    /// How the server that this client started has exited. It is known by the time that a wait fails.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.state.lock().exit
    }

    /// Every event from now on, across reconnects.
    pub fn events(&self) -> Events {
        Events(self.state.lock().subscribe())
    }

    /// The whole state.
    pub fn projection(&self) -> Projection {
        self.state.lock().reducer.projection()
    }

    /// The rows of a thread's session that changed after `version`.
    pub fn changes(&self, thread: &ThreadId, after: Version) -> Option<Session> {
        self.state.lock().reducer.changes(thread, after)
    }

    fn call(
        &self,
        build: impl FnOnce(&mut Commands, &Reducer) -> Result<Request, CommandError>,
    ) -> Result<Call, Error> {
        let state = &mut *self.state.lock();
        let request = build(&mut state.commands, &state.reducer)?;
        let call = Call {
            id: request.id.clone(),
            events: Events(state.subscribe()),
            timeout: state.options.timeout,
        };
        state.request(request);
        Ok(call)
    }

    fn follow(&self, state: &mut State, (request, submission): (Request, Submission)) -> Turn {
        let events = state.follow(submission.clone());
        state.request(request);
        Turn {
            state: self.state.clone(),
            submission,
            events: Events(events),
            has_timed_out: false,
            refusal: None,
        }
    }
}

fn thread_of(thread: &Value) -> Result<ThreadId, Error> {
    thread["id"].as_str().map(Into::into).ok_or(Error::BadResult)
}

impl Drop for Client {
    /// Whoever still holds a [`Turn`] or a [`Call`] is told, and does not wait for ever.
    fn drop(&mut self) {
        self.state.lock().shut_down();
    }
}
