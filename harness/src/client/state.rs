//! The client's one piece of state, and the task that feeds it from a connection.

use std::collections::HashMap;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use codex_projection::recording::DEFAULT_CLIENT;
use codex_projection::{
    Body, Commands, Event, Frame, Record, Reducer, RequestId, Side, Submission, ThreadId,
};
use futures_util::{FutureExt, SinkExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{Options, Shared};
use crate::platform::process::Child;
use crate::protocol::connection::Connection;
use crate::protocol::payload::{PayloadIds, tree};
use crate::protocol::{Method, header_now};

/// How long a dead server's stdout may stay open, in the hands of a process that it started.
const DRAIN: Duration = Duration::from_secs(1);

pub(super) struct State {
    pub reducer: Reducer,
    pub commands: Commands,
    pub options: Options,
    pub exit: Option<ExitStatus>,
    /// The thread that each open request names.
    request_threads: HashMap<RequestId, ThreadId>,
    began: Instant,
    conn: u32,
    outbox: Option<Outbox>,
    subscribers: Vec<Subscriber>,
}

struct Outbox {
    frames: UnboundedSender<String>,
    /// Frames that are not ready yet.
    delayed: UnboundedSender<BoxFuture<'static, String>>,
    /// The server is our child, and does not outlive the connection.
    owns_server: bool,
}

struct Subscriber {
    events: UnboundedSender<Event>,
    /// It stops listening when this has an outcome, or can get none.
    until: Option<Submission>,
}

impl State {
    pub fn new(options: Options) -> Self {
        let header = header_now("client");
        let unique = format!("{:x}-{:x}", header.started_at_ms.unwrap_or(0), fastrand::u64(..));
        Self {
            reducer: Reducer::for_recording(&header),
            commands: Commands::new(&unique),
            options,
            exit: None,
            request_threads: HashMap::new(),
            began: Instant::now(),
            conn: 0,
            outbox: None,
            subscribers: Vec::new(),
        }
    }

    pub fn subscribe(&mut self) -> UnboundedReceiver<Event> {
        self.listen(None)
    }

    /// Events up to the one that gives `submission` its outcome.
    pub fn follow(&mut self, submission: Submission) -> UnboundedReceiver<Event> {
        let events = self.listen(Some(submission));
        self.notify(&[]);
        events
    }

    /// Applies a frame as it queues it, so that the next command already sees it (APR-7).
    pub fn send(&mut self, frame: String) {
        if let Ok(Frame::Request { id, params, .. }) = Frame::parse(frame.as_bytes()) {
            self.request_threads
                .extend(PayloadIds::of(params).thread().map(|thread| (id, thread.into())));
        }
        self.apply(Body::Frame { from: Side::Client, bytes: frame.as_bytes().into() });
        if let Some(outbox) = &self.outbox {
            // A writer that has stopped is about to be reported as a closed connection.
            let _ = outbox.frames.send(frame);
        }
    }

    pub fn close(&mut self) {
        let Some(outbox) = &self.outbox else { return };
        if outbox.owns_server {
            self.apply(Body::Exit { code: None, signal: None });
        }
        self.apply(Body::Close);
        self.outbox = None;
        self.notify(&[]);
    }

    pub fn shut_down(&mut self) {
        self.close();
        self.subscribers.clear();
    }

    pub fn awaits_user(&self, thread: &str) -> bool {
        let session = self.reducer.changes(thread, Default::default());
        session.is_some_and(|session| session.approvals.iter().any(|row| row.is_answerable()))
    }

    fn receive(&mut self, bytes: Vec<u8>) {
        if let (Some(hook), Some(outbox)) = (&self.options.refresh, &self.outbox)
            && let Ok(Frame::Request { id, method, params }) = Frame::parse(&bytes)
            && Method::of(&method) == Method::TokenRefresh
        {
            let reply = hook(tree(params)).map(move |result| match result {
                Some(result) => json!({ "id": id, "result": result }),
                None => json!({ "id": id, "error": { "code": -32603, "message": "there is no new token" } }),
            });
            return drop(outbox.delayed.send(reply.map(|reply| reply.to_string()).boxed()));
        }
        self.apply(Body::frame(Side::Server, bytes));
    }

    fn listen(&mut self, until: Option<Submission>) -> UnboundedReceiver<Event> {
        let (events, receiver) = unbounded_channel();
        self.subscribers.push(Subscriber { events, until });
        receiver
    }

    fn apply(&mut self, body: Body<'_>) {
        let t = self.began.elapsed().as_micros() as u64;
        let events =
            self.reducer.apply(&Record { t, proc: self.conn, conn: self.conn, body }).to_vec();
        for event in &events {
            if let (Event::Send { frame, after }, Some(outbox)) = (event, &self.outbox) {
                let frame = frame.clone();
                let _ = outbox.delayed.send(tokio::time::sleep(*after).map(|()| frame).boxed());
            }
        }
        self.notify(&events);
    }

    fn notify(&mut self, events: &[Event]) {
        let is_under =
            |thread: &ThreadId, own: &ThreadId| self.reducer.lineage(thread).any(|one| one == own);
        let concerns = |event: &Event, own: &ThreadId| match event {
            Event::Changed { session, .. } => is_under(own, session),
            Event::Asked(approval) => is_under(&approval.thread, own),
            Event::TurnEnded(turn) => is_under(&turn.thread, own),
            Event::Settled { id, .. } => self
                .request_threads
                .get(id)
                .is_some_and(|named| named == own || is_under(named, own)),
            _ => true,
        };
        self.subscribers.retain(|Subscriber { events: queue, until }| {
            let mut wanted = events
                .iter()
                .filter(|event| until.as_ref().is_none_or(|input| concerns(event, &input.thread)));
            let waits = |input| self.outbox.is_some() && self.reducer.outcome(input).is_none();
            wanted.all(|event| queue.send(event.clone()).is_ok())
                && until.as_ref().is_none_or(waits)
        });
        for event in events {
            if let Event::Settled { id, .. } = event {
                self.request_threads.remove(id);
            }
        }
    }
}

/// Makes `connection` the client's, and returns the task that serves it until it closes.
pub(super) fn attach(
    shared: Shared,
    connection: Connection,
    mut child: Option<Child>,
) -> impl Future<Output = ()> {
    let (frames, mut queued) = unbounded_channel();
    let (delayed, mut to_delay) = unbounded_channel();
    let mut state = shared.lock();
    state.conn += 1;
    state.exit = None;
    state.outbox = Some(Outbox { frames, delayed, owns_server: child.is_some() });
    state.apply(Body::Open { client: DEFAULT_CLIENT.into() });
    drop(state);

    let Connection { mut outgoing, mut incoming } = connection;
    async move {
        // Apart from reading, or two full pipes would wait on each other.
        let write = async {
            while let Some(frame) = queued.recv().await {
                // WIRE-3: what the server has already sent is still read.
                let _ = outgoing.send(frame).await;
            }
        };
        let read = async {
            let mut timers = FuturesUnordered::new();
            loop {
                tokio::select! {
                    frame = incoming.next() => match frame {
                        Some(frame) => shared.lock().receive(frame),
                        None => return,
                    },
                    Some(frame) = to_delay.recv() => timers.push(frame),
                    Some(frame) = timers.next() => shared.lock().send(frame),
                }
            }
        };
        let exit = async {
            let Some(child) = &mut child else { return std::future::pending().await };
            let _ = child.wait().await;
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            () = write => {}
            () = read => {}
            () = exit => {}
        }
        // A server closes its stdout just before it exits.
        if let Some(child) = &mut child {
            let exit = tokio::time::timeout(DRAIN, child.wait()).await;
            shared.lock().exit = exit.ok().and_then(Result::ok);
        }
        shared.lock().close();
    }
}
