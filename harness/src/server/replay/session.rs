//! Runs a player on one connection. The clock and all I/O are here.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use codex_projection::Frame;
use tokio::sync::watch;
use tokio::time::timeout;

use super::output::{Write, WriteQueue};
use super::plan::Fault;
use super::writers::{ThreadWriter, Writers};
use super::{
    Bounds, Departure, Output, Pace, Player, PlayerState, ProgressStore, ReplayOptions, ReplayPlan,
};
use crate::protocol::Method;
use crate::protocol::payload::tree;
use crate::server::connection::ConnectionKind;
use crate::server::splitter::Splitter;
use crate::server::{Backend, ClientConnection, Control, Ending, Inbox, Writer, lock};

/// How long both sides may wait for each other before the replay says so.
const STALL: Duration = Duration::from_secs(2);

/// What all the connections of a replay share.
pub struct Replay {
    pub(super) plan: Arc<ReplayPlan>,
    pub(super) store: Arc<ProgressStore>,
    pub(super) options: ReplayOptions,
    /// How long a stall may last; none for ever.
    pub(super) timeout: Option<Duration>,
    /// With one, it plays only as far as that allows, and leaves its faults to it.
    pub(super) control: Option<Arc<Control>>,
    pub(super) on_departure: Arc<dyn Fn(Departure) + Send + Sync>,
}

impl Replay {
    /// For a case of `check`, which goes on whatever the client does. `keeps_prompt` says that a
    /// chat's input is just what the user typed.
    pub fn for_case(
        plan: ReplayPlan,
        keeps_prompt: bool,
        hurried_lines: (u64, u64),
        control: Option<Arc<Control>>,
        on_departure: Box<dyn Fn(Departure) + Send + Sync>,
    ) -> Self {
        let options = ReplayOptions {
            pace: Pace::Steady,
            keeps_going: true,
            keeps_prompt,
            hurried_lines,
            ..ReplayOptions::default()
        };
        Self {
            plan: plan.into(),
            store: Arc::default(),
            options,
            timeout: None,
            control,
            on_departure: on_departure.into(),
        }
    }
}

#[async_trait]
impl Backend for Replay {
    async fn serve(&self, client: Arc<ClientConnection>, inbox: Inbox) -> Ending {
        let mut session = Session::new(self, &client, inbox);
        let mut event = Event::Continue;
        loop {
            match session.advance(event).await {
                Ok(next) => event = next,
                Err(ending) => return ending,
            }
        }
    }
}

/// What lets a player go on.
enum Event {
    Continue,
    Frame(Vec<u8>),
    /// The control has moved the bounds.
    Released,
    /// Nothing else happens before this time.
    PauseUntil(Duration),
}

/// The side of a connection that waits: for the client, the control and the clock.
struct Session<'a> {
    replay: &'a Replay,
    client: &'a ClientConnection,
    inbox: Inbox,
    bounds: Option<watch::Receiver<Bounds>>,
    splitter: Splitter,
    began: Instant,
    worker: Arc<Mutex<Worker>>,
}

impl<'a> Session<'a> {
    fn new(replay: &'a Replay, client: &'a Arc<ClientConnection>, inbox: Inbox) -> Self {
        let options = ReplayOptions {
            is_shared: client.is_socket(),
            conn: client.conn.saturating_sub(1) as u16,
            ..replay.options
        };
        let began = Instant::now();
        let delivery = replay.plan.delivery;
        let mut writer = None;
        if !options.is_lenient && Writers::are_exclusive_in(&replay.plan.version) {
            writer = Some(ThreadWriter::new(replay.store.writers.clone(), client.process.proc));
        }
        let worker = Worker {
            player: Player::new(replay.plan.clone(), options),
            queue: WriteQueue::new(client.clone(), delivery, replay.on_departure.clone()),
            store: replay.store.clone(),
            writer,
            is_controlled: replay.control.is_some(),
            pace: options.pace,
            began,
            now: Duration::ZERO,
        };
        Self {
            replay,
            client,
            inbox,
            bounds: replay.control.as_ref().map(|control| control.watch_bounds(client.conn)),
            splitter: Splitter::new(delivery),
            began,
            worker: Arc::new(Mutex::new(worker)),
        }
    }

    /// Plays what `event` allows, and waits for the next one. Fails if the connection is over.
    async fn advance(&mut self, event: Event) -> Result<Event, Ending> {
        // A frame is recorded before it is written, and a probe must not get in between.
        let output = self.client.lock_output().await;
        let state = self.play(event).await.map_err(|_| Ending::Drop)?;
        let written = self.flush(&**output).await;
        drop(output);

        let next = match state {
            PlayerState::Fault(Fault::Exit(exit)) => return Err(Ending::Exit(exit)),
            PlayerState::Fault(Fault::Drop) | PlayerState::Diverged => return Err(Ending::Drop),
            _ if written.is_err() => {
                // The last report would say that the client still owes what it has since sent.
                self.report_progress();
                Err(Ending::ClientLeft)
            }
            PlayerState::OutputFull => Ok(Event::Continue),
            PlayerState::Until(due) => Ok(self.pause_until(due).await),
            PlayerState::Idle => self.wait().await,
        };
        if next.is_err() {
            lock(&self.worker).save_progress(false);
        }
        next
    }

    /// Reading a schema or making up a long history would hold up the tasks of other cases, so a
    /// thread that may block does the work.
    async fn play(&mut self, event: Event) -> io::Result<PlayerState> {
        let bounds = self.bounds.as_mut().map(|bounds| *bounds.borrow_and_update());
        if self.client.kind == ConnectionKind::OwnStdio {
            return Ok(lock(&self.worker).play(event, bounds));
        }
        let worker = self.worker.clone();
        Ok(tokio::task::spawn_blocking(move || lock(&worker).play(event, bounds)).await?)
    }

    async fn flush(&mut self, output: &dyn Writer) -> io::Result<()> {
        let writes = lock(&self.worker).queue.take();
        for write in writes {
            match write {
                Write::Lines(bytes) => self.splitter.write(&bytes, output).await?,
                Write::Message(bytes) => output.write(&bytes).await?,
                Write::Stderr(line) => self.client.log(&line).await,
            }
        }
        Ok(())
    }

    /// A recorded pause can be long, so the client is answered during it.
    async fn pause_until(&mut self, due: Duration) -> Event {
        if self.replay.options.pace != Pace::Recorded {
            return Event::PauseUntil(due);
        }
        let left = due.saturating_sub(self.began.elapsed());
        let frame = if left.is_zero() {
            self.inbox.try_recv().ok()
        } else {
            timeout(left, self.inbox.recv()).await.ok().flatten()
        };
        frame.map_or(Event::PauseUntil(due), Event::Frame)
    }

    fn report_progress(&self) {
        if let Some(control) = &self.replay.control {
            control.report(lock(&self.worker).player.track_progress());
        }
    }

    async fn wait(&mut self) -> Result<Event, Ending> {
        self.report_progress();
        if let Some(bounds) = &mut self.bounds {
            return tokio::select! {
                biased;
                Some(frame) = self.inbox.recv() => Ok(Event::Frame(frame)),
                Ok(()) = bounds.changed() => Ok(Event::Released),
                else => Err(Ending::ClientLeft),
            };
        }
        let stall = lock(&self.worker).player.stall();
        match stall {
            Some(stall) => self.wait_in_stall(stall).await,
            None => self.next_frame().await,
        }
    }

    /// The client is likely to be waiting too, so this says what it waits for, and at last gives up.
    async fn wait_in_stall(&mut self, stall: Departure) -> Result<Event, Ending> {
        let limit = self.replay.timeout.unwrap_or(Duration::MAX);
        if let Ok(next) = timeout(STALL.min(limit), self.next_frame()).await {
            return next;
        }
        lock(&self.worker).queue.depart(stall);
        let output = self.client.lock_output().await;
        let _ = self.flush(&**output).await;
        drop(output);
        if let Ok(next) = timeout(limit.saturating_sub(STALL), self.next_frame()).await {
            return next;
        }
        let notice = format!("codex-conform: giving up after {limit:?}; --timeout sets that");
        self.client.log(&notice).await;
        Err(Ending::Drop)
    }

    async fn next_frame(&mut self) -> Result<Event, Ending> {
        self.inbox.recv().await.map(Event::Frame).ok_or(Ending::ClientLeft)
    }
}

/// The side of a connection that computes, and may block.
struct Worker {
    player: Player,
    queue: WriteQueue,
    store: Arc<ProgressStore>,
    /// None if any number of processes may have a thread.
    writer: Option<ThreadWriter>,
    is_controlled: bool,
    pace: Pace,
    began: Instant,
    /// The time that the player is told.
    now: Duration,
}

impl Worker {
    fn play(&mut self, event: Event, bounds: Option<Bounds>) -> PlayerState {
        if let Some(bounds) = bounds {
            self.player.set_bounds(bounds);
        }
        match event {
            Event::Continue => {}
            Event::Frame(frame) => {
                let is_locked_out = self.is_locked_out(&frame);
                self.player.set_locked_out(is_locked_out);
                self.now = self.began.elapsed();
                self.player.receive(&frame, self.store.load(), &mut self.queue);
            }
            Event::Released => {
                self.now = self.began.elapsed();
                self.player.set_earlier_progress(self.store.load());
            }
            Event::PauseUntil(due) => self.sleep_until(due),
        }
        let state = self.player.play(self.now, &mut self.queue);
        if let Some(writer) = &mut self.writer {
            writer.hold(&self.player.written_tracks());
        }
        // Before the client reads how far it has got, since it may then kill this process and start another.
        match state {
            PlayerState::OutputFull => {}
            PlayerState::Until(_) if self.player.is_mid_turn() => {}
            _ => self.save_progress(matches!(state, PlayerState::Fault(_))),
        }
        state
    }

    /// Whether `frame` resumes a thread that another process has.
    fn is_locked_out(&mut self, frame: &[u8]) -> bool {
        let Some(writer) = &self.writer else { return false };
        let Ok(Frame::Request { method, params, .. }) = Frame::parse(frame) else { return false };
        if Method::of(&method) != Method::ThreadResume {
            return false;
        }
        self.player.set_earlier_progress(self.store.load());
        let track = self.player.unloaded_track(&tree(params)["threadId"]);
        track.is_some_and(|track| writer.is_locked_out_of(track))
    }

    /// The timers of tokio round up to a millisecond, which would halve the steady pace.
    fn sleep_until(&mut self, due: Duration) {
        std::thread::sleep(due.saturating_sub(self.began.elapsed()));
        // The lateness of recorded pauses must not add up.
        self.now = if self.pace == Pace::Recorded { due } else { self.began.elapsed() };
    }

    fn save_progress(&mut self, by_fault: bool) {
        let changes = self.player.take_stored_changes();
        let own = self.player.progress(by_fault);
        if own.is_none() && changes.is_empty() {
            return;
        }
        self.store.update(|saved| {
            let mut stored = std::mem::take(&mut saved.stored);
            stored.extend(changes);
            if let Some(own) = own {
                let earlier = std::mem::replace(saved, own);
                // Under a control there is one session, which no connection takes back.
                if self.is_controlled {
                    saved.catch_up_with(earlier);
                }
            }
            saved.stored = stored;
        });
    }
}
