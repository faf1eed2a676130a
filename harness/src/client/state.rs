//! The client's one piece of state, and the task that feeds it from a connection.

use std::collections::HashMap;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use codex_projection::recording::DEFAULT_CLIENT;
use codex_projection::{
    Body, CallError, Commands, Event, Frame, Outbox, Outcome, Record, Reducer, Request, RequestId,
    Side, Submission, ThreadId,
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
    outbox: Outbox,
    pub options: Options,
    pub exit: Option<ExitStatus>,
    /// The thread that each open request names.
    request_threads: HashMap<RequestId, ThreadId>,
    began: Instant,
    conn: u32,
    link: Option<Link>,
    subscribers: Vec<Subscriber>,
}

struct Link {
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
            outbox: Outbox::default(),
            options,
            exit: None,
            request_threads: HashMap::new(),
            began: Instant::now(),
            conn: 0,
            link: None,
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

    /// None while the input may yet be sent again, though its row says that codex refused it.
    pub fn outcome(&self, submission: &Submission) -> Option<Outcome> {
        outcome(&self.reducer, &self.outbox, submission)
    }

    pub fn queued(&self, thread: &str) -> Vec<String> {
        self.outbox.queued(thread).map(str::to_owned).collect()
    }

    /// Sends a request now, or as soon as the outbox lets it go.
    pub fn request(&mut self, request: Request) {
        if let Ok(Frame::Request { id, params, .. }) = Frame::parse(request.frame.as_bytes()) {
            self.request_threads
                .extend(PayloadIds::of(params).thread().map(|thread| (id, thread.into())));
        }
        self.outbox.push(request);
        self.send_due();
    }

    /// Applies a frame as it queues it, so that the next command already sees it (APR-7).
    pub fn send(&mut self, frame: String) {
        self.apply(Body::Frame { from: Side::Client, bytes: frame.as_bytes().into() });
        if let Some(link) = &self.link {
            // A writer that has stopped is about to be reported as a closed connection.
            let _ = link.frames.send(frame);
        }
    }

    pub fn close(&mut self) {
        let Some(link) = &self.link else { return };
        if link.owns_server {
            self.apply(Body::Exit { code: None, signal: None });
        }
        self.apply(Body::Close);
        self.link = None;
        self.send_due();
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
        if let (Some(hook), Some(link)) = (&self.options.refresh, &self.link)
            && let Ok(Frame::Request { id, method, params }) = Frame::parse(&bytes)
            && Method::of(&method) == Method::TokenRefresh
        {
            let reply = hook(tree(params)).map(move |result| match result {
                Some(result) => json!({ "id": id, "result": result }),
                None => json!({ "id": id, "error": { "code": -32603, "message": "there is no new token" } }),
            });
            return drop(link.delayed.send(reply.map(|reply| reply.to_string()).boxed()));
        }
        self.apply(Body::frame(Side::Server, bytes));
        self.send_due();
    }

    fn send_due(&mut self) {
        while let Some(frame) = self.outbox.next_frame(&mut self.commands, &self.reducer) {
            self.send(frame);
        }
    }

    fn listen(&mut self, until: Option<Submission>) -> UnboundedReceiver<Event> {
        let (events, receiver) = unbounded_channel();
        self.subscribers.push(Subscriber { events, until });
        receiver
    }

    fn apply(&mut self, body: Body<'_>) {
        let t = self.began.elapsed().as_micros() as u64;
        let record = Record { t, proc: self.conn, conn: self.conn, body };
        let events = self.outbox.sift(self.reducer.apply(&record));
        for event in &events {
            if let (Event::Send { frame, after }, Some(link)) = (event, &self.link) {
                let frame = frame.clone();
                let _ = link.delayed.send(tokio::time::sleep(*after).map(|()| frame).boxed());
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
            let waits = |input: &Submission| {
                let has_failed = events.iter().any(|event| failure(event, input).is_some());
                let has_outcome = outcome(&self.reducer, &self.outbox, input).is_some();
                self.link.is_some() && !has_failed && !has_outcome
            };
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

fn outcome(reducer: &Reducer, outbox: &Outbox, input: &Submission) -> Option<Outcome> {
    let outcome = reducer.outcome(input)?;
    let is_retried = outcome.turn.is_none() && outbox.holds(&input.request);
    if is_retried { None } else { Some(outcome) }
}

/// Why the request that carries `input` has failed, if `event` says so.
pub(super) fn failure<'a>(event: &'a Event, input: &Submission) -> Option<&'a CallError> {
    match event {
        Event::Settled { id, outcome: Err(error) } if *id == input.request => Some(error),
        _ => None,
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
    state.link = Some(Link { frames, delayed, owns_server: child.is_some() });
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
