//! The client's one piece of state, and the task that feeds it from a connection.

use std::time::{Duration, Instant};

use codex_projection::{
    Body, Commands, Event, Record, Reducer, Side, Submission, recording::DEFAULT_CLIENT,
};
use futures_util::{SinkExt, StreamExt, stream::FuturesUnordered};
use tokio::{
    process::Child,
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
};

use super::Shared;
use crate::{connection::Connection, proxy::Recorder};

/// How long a dead server's stdout may stay open, in the hands of a process that it started.
const DRAIN: Duration = Duration::from_secs(1);

pub(super) struct State {
    pub reducer: Reducer,
    pub commands: Commands,
    began: Instant,
    conn: u32,
    link: Option<Link>,
    listeners: Vec<Listener>,
}

struct Link {
    frames: UnboundedSender<String>,
    delayed: UnboundedSender<(String, Duration)>,
    /// The server is our child, and does not outlive the connection.
    owns_server: bool,
}

struct Listener {
    events: UnboundedSender<Event>,
    /// It stops listening when this has an outcome, or can get none.
    until: Option<Submission>,
}

impl State {
    pub fn new() -> Self {
        let header = Recorder::header("client");
        let unique = format!("{:x}-{:x}", header.started_at_ms.unwrap_or(0), fastrand::u64(..));
        Self {
            reducer: Reducer::for_recording(&header),
            commands: Commands::new(&unique),
            began: Instant::now(),
            conn: 0,
            link: None,
            listeners: Vec::new(),
        }
    }

    pub fn subscribe(&mut self) -> UnboundedReceiver<Event> {
        self.listen(None)
    }

    /// Events up to the one that gives `submission` its outcome.
    pub fn follow(&mut self, submission: Submission) -> UnboundedReceiver<Event> {
        let events = self.listen(Some(submission));
        self.tell(&[]);
        events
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
        self.tell(&[]);
    }

    pub fn shut_down(&mut self) {
        self.close();
        self.listeners.clear();
    }

    fn listen(&mut self, until: Option<Submission>) -> UnboundedReceiver<Event> {
        let (events, receiver) = unbounded_channel();
        self.listeners.push(Listener { events, until });
        receiver
    }

    fn apply(&mut self, body: Body<'_>) {
        let t = self.began.elapsed().as_micros() as u64;
        let events =
            self.reducer.apply(&Record { t, proc: self.conn, conn: self.conn, body }).to_vec();
        for event in &events {
            if let (Event::Send { frame, after }, Some(link)) = (event, &self.link) {
                let _ = link.delayed.send((frame.clone(), *after));
            }
        }
        self.tell(&events);
    }

    fn tell(&mut self, events: &[Event]) {
        self.listeners.retain(|listener| {
            let heard = events.iter().all(|event| listener.events.send(event.clone()).is_ok());
            let waits = |input| self.link.is_some() && self.reducer.outcome(input).is_none();
            heard && listener.until.as_ref().is_none_or(waits)
        });
    }
}

/// Makes `connection` the client's, and returns the task that serves it until it closes.
pub(super) fn attach(
    shared: Shared,
    connection: Connection,
    mut child: Option<Child>,
) -> impl Future<Output = ()> {
    let ((frames, mut queued), (delayed, mut to_delay)) =
        (unbounded_channel(), unbounded_channel());
    let mut state = shared.lock();
    state.conn += 1;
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
                        Some(frame) => shared.lock().apply(Body::frame(Side::Server, frame)),
                        None => return,
                    },
                    Some((frame, after)) = to_delay.recv() => timers.push(async move {
                        tokio::time::sleep(after).await;
                        frame
                    }),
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
        shared.lock().close();
    }
}
