//! What the steps act on: the server, the clients' connections, and the recording so far.
//!
//! Steps look at the recording as the proxy makes it. What they saw, and what an offline run sees,
//! are therefore the same records in the same order.

use std::{collections::HashMap, io, pin::Pin, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use codex_projection::{Body, Event, Frame, Record, Reducer, Side};
use futures_util::{Sink, SinkExt, StreamExt};
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::Environment;
use crate::case::{Channel, Stop};
use crate::platform::{os, sockets};
use crate::protocol::connection::{Connection, Endpoint, Listener};
use crate::recording::proxy;
use crate::recording::proxy::{ClientPipes, KilledBy, Process, Recorder};
use crate::server::model::ModelState;

pub struct Clients<'a> {
    environment: &'a Environment,
    transport: Channel,
    timeout: Duration,
    /// The results that stand in place of the reducer's refusals, by method.
    serves: &'a Map<String, Value>,
    recorder: Recorder,
    new_records: mpsc::UnboundedReceiver<Record<'static>>,
    pub model_state: watch::Receiver<ModelState>,
    pub records: Vec<Record<'static>>,
    /// How many records the steps have got through. A mark goes here.
    pub seen: usize,
    server: Option<RunningServer>,
    /// On stdio each client has a server of its own. These are the earlier ones, by client.
    other_servers: HashMap<String, RunningServer>,
    connections: HashMap<String, Client>,
    pub reducers: HashMap<String, Reducer>,
}

struct RunningServer {
    /// Its number in the recording.
    proc: u32,
    /// Where the proxy listens, unless it is on stdio.
    endpoint: Option<Endpoint>,
    relay: JoinSet<()>,
    /// Not in the scratch folder, whose path may be too long for a socket.
    _sockets: Option<TempDir>,
}

struct Client {
    conn: u32,
    outgoing: Pin<Box<dyn Sink<String, Error = io::Error> + Send>>,
    drain: JoinSet<()>,
}

impl<'a> Clients<'a> {
    pub fn new(
        environment: &'a Environment,
        transport: Channel,
        timeout: Duration,
        serves: &'a Map<String, Value>,
    ) -> Self {
        let (sink, new_records) = mpsc::unbounded_channel();
        Self {
            environment,
            transport,
            timeout,
            serves,
            recorder: Recorder::new(sink),
            new_records,
            model_state: environment.model.watch(),
            records: Vec::new(),
            seen: 0,
            server: None,
            other_servers: HashMap::new(),
            connections: HashMap::new(),
            reducers: HashMap::new(),
        }
    }

    /// The client's connection, if it has one.
    pub fn conn(&self, client: &str) -> Option<u32> {
        self.connections.get(client).map(|connected| connected.conn)
    }

    /// Connects a client, and starts the server first if none runs.
    pub async fn connect(&mut self, client: &str) -> Result<()> {
        let start = self.records.len();
        let connection = match (&self.server, self.transport) {
            (None, Channel::Stdio) => self.start_on_stdio(client)?,
            (Some(RunningServer { endpoint: None, .. }), _) => {
                self.set_server_aside();
                self.start_on_stdio(client)?
            }
            _ => {
                Connection::connect_at(&self.listening().await?, &format!("/?client={client}"))
                    .await?
            }
        };
        self.reducers.entry(client.into()).or_insert_with(|| Reducer::new().following(client));
        let opened = self
            .await_record(
                "the connection",
                start,
                |record| matches!(&record.body, Body::Open { client: name } if name == client),
            )
            .await?;
        let mut drain = JoinSet::new();
        drain.spawn(connection.incoming.for_each(|_| async {}));
        self.connections.insert(
            client.into(),
            Client { conn: self.records[opened].conn, outgoing: connection.outgoing, drain },
        );
        Ok(())
    }

    fn set_server_aside(&mut self) {
        let owner = self.connections.keys().find(|one| !self.other_servers.contains_key(*one));
        self.other_servers.extend(owner.cloned().zip(self.server.take()));
    }

    /// Where clients connect. It starts the server if none runs.
    async fn listening(&mut self) -> Result<Endpoint> {
        if self.server.is_none() {
            self.start_listening().await?;
        }
        self.server.as_ref().and_then(|server| server.endpoint.clone()).context("no server listens")
    }

    pub fn is_up(&self) -> bool {
        self.server.is_some() || !self.other_servers.is_empty()
    }

    /// Has clients connect from now on to a server that somebody else has started.
    pub async fn join(&mut self, upstream: Endpoint) -> Result<()> {
        self.connections.clear();
        let listener = Listener::bind(&Endpoint::ANY_PORT).await?;
        let endpoint = Some(listener.endpoint().clone());
        let proc = self.recorder.start();
        let never = std::future::pending::<()>();
        let mut relay = JoinSet::new();
        relay.spawn(proxy::relay(listener, upstream, self.recorder.clone(), proc, never));
        self.server = Some(RunningServer { proc, endpoint, relay, _sockets: None });
        Ok(())
    }

    /// Closes every connection, and forgets the server. One on stdio then ends.
    pub fn leave(&mut self) {
        self.connections.clear();
        self.server = None;
    }

    /// Takes the records that have come.
    async fn catch_up(&mut self) {
        while let Ok(record) = self.new_records.try_recv() {
            self.take(record).await;
        }
    }

    pub async fn disconnect(&mut self, client: &str) -> Result<()> {
        let Client { conn, outgoing, mut drain } =
            self.connections.remove(client).context("the client is not connected")?;
        drop(outgoing);
        drain.shutdown().await;
        self.await_close(conn).await
    }

    /// A kill is for every server, and an EOF for that of `client` if it has one of its own.
    pub async fn stop(&mut self, client: &str, how: Stop) -> Result<()> {
        let mut servers = Vec::new();
        let mut connections = Vec::new();
        if how == Stop::Eof && self.other_servers.contains_key(client) {
            servers.extend(self.other_servers.remove(client));
            connections.extend(self.connections.remove(client));
        } else {
            if how == Stop::Kill {
                servers.extend(self.other_servers.drain().map(|(_, server)| server));
            }
            servers.extend(self.server.take());
            let ended = self.connections.extract_if(|one, _| !self.other_servers.contains_key(one));
            connections.extend(ended.map(|(_, connected)| connected));
        }
        ensure!(!servers.is_empty(), "no server runs");
        let conns: Vec<_> = connections.iter().map(|connected| connected.conn).collect();
        let mut drains = Vec::new();
        match (how, self.transport) {
            (Stop::Kill, _) => self.environment.kill_all(),
            (Stop::Eof, Channel::Stdio) => {
                drains.extend(connections.drain(..).map(|connected| connected.drain))
            }
            (Stop::Eof, _) => bail!("only a server on stdio pipes at EOF"),
        }
        for server in &servers {
            self.await_record("codex to exit", 0, |record| {
                record.proc == server.proc && matches!(record.body, Body::Exit { .. })
            })
            .await?;
        }
        for conn in conns {
            self.await_close(conn).await?;
        }
        Ok(())
    }

    /// Sends a frame, and returns its index once it is recorded.
    pub async fn send(&mut self, client: &str, frame: String) -> Result<usize> {
        let connected = self.connections.get_mut(client).context("the client is not connected")?;
        let conn = connected.conn;
        let start = self.records.len();
        connected.outgoing.send(frame).await.context("cannot send")?;
        let is_ours = |record: &Record<'_>| {
            record.conn == conn && matches!(record.frame(), Some((Side::Client, _)))
        };
        self.await_record("the frame to be recorded", start, is_ours).await
    }

    /// Waits for a record at or after `start`, and gets through it.
    pub async fn await_record(
        &mut self,
        what: &str,
        start: usize,
        is_it: impl Fn(&Record<'_>) -> bool,
    ) -> Result<usize> {
        let index = self
            .until(what, |clients| Some(start + clients.records[start..].iter().position(&is_it)?))
            .await?;
        self.seen = self.seen.max(index + 1);
        Ok(index)
    }

    pub async fn until_true(&mut self, what: &str, is_so: impl Fn(&Self) -> bool) -> Result<()> {
        self.until(what, |clients| if is_so(clients) { Some(()) } else { None }).await
    }

    /// Waits until `look` finds something, in the records or in the model's state.
    pub async fn until<T>(&mut self, what: &str, look: impl Fn(&Self) -> Option<T>) -> Result<T> {
        let deadline = tokio::time::Instant::now() + self.timeout;
        loop {
            if let Some(problem) = self.model_state.borrow_and_update().problem.clone() {
                bail!("while waiting for {what}: {problem}");
            }
            if let Some(found) = look(self) {
                return Ok(found);
            }
            let running = self.server.as_ref().map(|server| server.proc);
            if self.records.iter().any(|record| {
                Some(record.proc) == running && matches!(record.body, Body::Exit { .. })
            }) {
                bail!("while waiting for {what}: codex exited");
            }
            tokio::select! {
                Some(record) = self.new_records.recv() => self.take(record).await,
                _ = self.model_state.changed() => {}
                () = tokio::time::sleep_until(deadline) => {
                    let came = self.records.len() - self.seen;
                    bail!("timed out after {:?} waiting for {what}\n{came} other records came instead", self.timeout);
                }
            }
            self.catch_up().await;
        }
    }

    async fn take(&mut self, record: Record<'static>) {
        let served = record.frame().and_then(|(_, bytes)| match Frame::parse(bytes) {
            Ok(Frame::Request { id, method, .. }) => {
                Some(json!({ "id": id, "result": self.serves.get(&*method)? }).to_string())
            }
            _ => None,
        });
        for (client, reducer) in &mut self.reducers {
            for event in reducer.apply(&record) {
                if let (Event::Send { frame, .. }, Some(connected)) =
                    (event, self.connections.get_mut(client))
                {
                    // A connection that is gone shows in the records.
                    let _ = connected.outgoing.send(served.as_ref().unwrap_or(frame).clone()).await;
                }
            }
        }
        self.records.push(record);
    }

    async fn await_close(&mut self, conn: u32) -> Result<()> {
        self.await_record("the connection to close", 0, |record| {
            record.conn == conn && record.body == Body::Close
        })
        .await
        .map(drop)
    }

    fn start_on_stdio(&mut self, client: &str) -> Result<Connection> {
        let (input, writer) = io::pipe()?;
        let (reader, output) = io::pipe()?;
        let pipes = ClientPipes {
            client: client.into(),
            input: os::into_file(input),
            output: os::into_file(output),
        };
        let process = Process::spawn(
            self.environment.server(),
            KilledBy::Kernel,
            self.recorder.clone(),
            Some(pipes),
            None,
        )?;
        self.server = Some(RunningServer {
            proc: process.proc,
            endpoint: None,
            relay: JoinSet::new(),
            _sockets: None,
        });
        let reader = tokio::fs::File::from(os::into_file(reader));
        let writer = tokio::fs::File::from(os::into_file(writer));
        Ok(Connection::lines(reader, writer))
    }

    async fn start_listening(&mut self) -> Result<()> {
        let is_on_unix = self.transport == Channel::Unix && os::HAS_LOCAL_SOCKETS;
        let folder = if is_on_unix { Some(sockets::scratch_folder()?) } else { None };
        let at = |name| {
            folder
                .as_ref()
                .map_or(Endpoint::ANY_PORT, |folder| Endpoint::Unix(folder.path().join(name)))
        };
        let mut upstream = at("codex");
        let listener = Listener::bind(&at("proxy")).await?;
        let mut command = self.environment.server();
        command.arg("--listen").arg(upstream.to_string()).stdout(std::process::Stdio::null());
        let process = Process::spawn(command, KilledBy::Kernel, self.recorder.clone(), None, None)?;
        let proc = process.proc;
        let endpoint = Some(listener.endpoint().clone());
        self.server =
            Some(RunningServer { proc, endpoint, relay: JoinSet::new(), _sockets: folder });

        if upstream == Endpoint::ANY_PORT {
            // Codex picks the port and prints it. Picking one for it would race with other runs.
            let announced = |record: &Record<'_>| match &record.body {
                Body::Stderr(line) if record.proc == proc => Endpoint::announced_in(line),
                _ => None,
            };
            upstream = self
                .until("codex to listen", |clients| clients.records.iter().find_map(announced))
                .await?;
        }
        let never = std::future::pending::<()>();
        let relay = proxy::relay(listener, upstream, self.recorder.clone(), proc, never);
        let server = self.server.as_mut().context("no server runs")?;
        server.relay.spawn(relay);
        Ok(())
    }
}
