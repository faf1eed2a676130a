//! Runs a player on one connection. The clock and all I/O are here.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use codex_projection::{Body, Side};

use super::plan::Fault;
use super::progress::Progress;
use super::{
    Departure, Output, Pace, Player, PlayerState, ProgressStore, ReplayOptions, ReplayPlan,
};
use crate::codex::mask_inherited;
use crate::protocol::Delivery;
use crate::server::{Backend, ClientConnection, Control, Ending, say};

/// How long both sides may wait for each other before the replay says so.
const STALL: Duration = Duration::from_secs(2);

/// Long enough for a client to read one piece of a frame before the next is there.
const BETWEEN_PIECES: Duration = Duration::from_millis(3);

/// What all the connections of a replay share.
pub struct Replay {
    pub plan: Arc<ReplayPlan>,
    pub store: ProgressStore,
    pub options: ReplayOptions,
    /// How long a stall may last; none for ever.
    pub timeout: Option<Duration>,
    /// With one, it plays only as far as that allows, and leaves its faults to it.
    pub control: Option<Arc<Control>>,
    pub on_departure: Box<dyn Fn(Departure) + Send + Sync>,
}

impl Backend for Replay {
    fn converse(&self, link: Arc<ClientConnection>, inbox: Receiver<Vec<u8>>) -> Ending {
        let seed = if let Some(Delivery::Chunks(seed)) = self.plan.delivery { seed } else { 0 };
        let mut session = Session {
            replay: self,
            link: &link,
            buffer: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
        };
        let conn = link.conn.saturating_sub(1) as u16;
        let options = ReplayOptions { is_shared: link.is_socket, conn, ..self.options };
        let mut player = Player::new(self.plan.clone(), options);
        let rest = session.run(&mut player, &inbox).unwrap_or(PlayerState::Idle);
        // Before the last write, since a client may start the next process as soon as it reads that.
        self.keep(&player, matches!(rest, PlayerState::Fault(_)));
        let _ = session.flush();
        match rest {
            PlayerState::Fault(Fault::Exit(exit)) => Ending::Exit(exit),
            PlayerState::Fault(Fault::Drop) | PlayerState::Diverged => Ending::Drop,
            _ => Ending::ClientLeft,
        }
    }
}

impl Replay {
    /// For a case of `check`, which goes on whatever the client does. `keeps_prompt` says that a
    /// chat's input is just what the user typed.
    pub fn for_case(
        plan: ReplayPlan,
        keeps_prompt: bool,
        control: Option<Arc<Control>>,
        on_departure: Box<dyn Fn(Departure) + Send + Sync>,
    ) -> Self {
        let options = ReplayOptions {
            pace: Pace::Steady,
            keeps_going: true,
            keeps_prompt,
            ..ReplayOptions::default()
        };
        Self {
            plan: plan.into(),
            store: ProgressStore::default(),
            options,
            timeout: None,
            control,
            on_departure: on_departure,
        }
    }

    fn keep(&self, player: &Player, by_fault: bool) {
        let place = player.place(by_fault);
        // Under a hold there is one session, which no connection takes back.
        let known = self.control.as_ref().map(|_| self.store.recall());
        self.store.keep(place.map(|place| known.into_iter().fold(place, Progress::or_further)));
    }
}

/// One connection.
struct Session<'a> {
    replay: &'a Replay,
    link: &'a ClientConnection,
    buffer: Vec<u8>,
    random: fastrand::Rng,
}

impl Session<'_> {
    /// Returns how the player last came to rest. It is idle if the client has left.
    fn run(&mut self, player: &mut Player, inbox: &Receiver<Vec<u8>>) -> io::Result<PlayerState> {
        let (began, is_timed) = (Instant::now(), self.replay.options.pace == Pace::Recorded);
        // The time that the player is told. It stays at a pause's end, so lateness does not add up.
        let mut now = Duration::ZERO;
        loop {
            self.replay.control.iter().for_each(|control| player.bound(control.bounds()));
            let rest = player.play(now, self)?;
            // Before the client hears how far it has got, since it may then kill this process.
            if rest == PlayerState::Idle
                || (matches!(rest, PlayerState::Until(_)) && !player.is_mid_turn())
            {
                self.replay.keep(player, false);
            }
            let heard = match rest {
                PlayerState::Fault(_) | PlayerState::Diverged => return Ok(rest),
                PlayerState::Until(due) => {
                    self.flush()?;
                    let left = || due.saturating_sub(began.elapsed());
                    is_timed.then(|| inbox.recv_timeout(left()).ok()).flatten().or_else(|| {
                        sleep(left());
                        now = if is_timed { due } else { began.elapsed() };
                        None
                    })
                }
                PlayerState::Idle => match self.flush().map(|()| self.listen(player, inbox))? {
                    Ok(frame) => Some(frame),
                    Err(rest) => return Ok(rest),
                },
            };
            if let Some(frame) = heard {
                now = began.elapsed();
                self.replay.control.iter().for_each(|control| player.bound(control.bounds()));
                player.receive(&frame, self.replay.store.recall(), self)?;
            }
        }
    }

    fn listen(
        &mut self,
        player: &Player,
        inbox: &Receiver<Vec<u8>>,
    ) -> Result<Vec<u8>, PlayerState> {
        let within = |limit: Duration| match inbox.recv_timeout(limit) {
            Err(RecvTimeoutError::Timeout) => None,
            heard => Some(heard.map_err(|_| PlayerState::Idle)),
        };
        self.replay.control.iter().for_each(|control| control.report(player.progress()));
        let Some(stall) = player.stall().filter(|_| self.replay.control.is_none()) else {
            return inbox.recv().map_err(|_| PlayerState::Idle);
        };
        let limit = self.replay.timeout.unwrap_or(Duration::MAX);
        within(STALL.min(limit)).unwrap_or_else(|| {
            self.depart(stall);
            within(limit.saturating_sub(STALL)).unwrap_or_else(|| {
                say(
                    &self.link.stderr,
                    &format!("codex-conform: giving up after {limit:?}; --timeout sets that"),
                );
                Err(PlayerState::Diverged)
            })
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut rest = &self.buffer[..];
        let _floor = (!rest.is_empty()).then(|| self.link.lock_output());
        while !rest.is_empty() {
            let length = match self.replay.plan.delivery {
                // The first byte of a character of several.
                Some(Delivery::SplitCharacters) => {
                    rest.iter().position(|byte| *byte >= 0xC0).map(|at| at + 1)
                }
                Some(Delivery::Chunks(_)) => {
                    Some(self.random.usize(1..=rest.len().max(100) * 3 / 2))
                }
                _ => None,
            };
            let piece;
            (piece, rest) = rest.split_at(length.unwrap_or(usize::MAX).min(rest.len()));
            (self.link.out)(piece)?;
            if !rest.is_empty() {
                sleep(BETWEEN_PIECES);
            }
        }
        self.buffer.clear();
        Ok(())
    }
}

impl Output for Session<'_> {
    fn frame(&mut self, bytes: &[u8]) -> io::Result<()> {
        let body = Body::Frame { from: Side::Server, bytes: bytes.into() };
        self.link.record(body);
        if self.link.is_socket {
            return self.link.interject(bytes);
        }
        // A message of a WebSocket can hold line breaks between its tokens, and a line cannot.
        let start = self.buffer.len();
        self.buffer.extend_from_slice(bytes);
        memchr::memchr_iter(b'\n', bytes).for_each(|at| self.buffer[start + at] = b' ');
        self.buffer.push(b'\n');
        let is_full =
            self.buffer.len() >= 1 << 16 && self.replay.plan.delivery != Some(Delivery::AtOnce);
        if is_full { self.flush() } else { Ok(()) }
    }

    fn stderr(&mut self, line: &[u8]) -> io::Result<()> {
        self.flush()?;
        self.link.record(Body::Stderr(line.into()));
        say(&self.link.stderr, &String::from_utf8_lossy(line));
        Ok(())
    }

    fn depart(&mut self, mut departure: Departure) {
        departure.message = mask_inherited::message(&departure.message);
        let place = departure.line.map(|line| format!("line {line}: ")).unwrap_or_default();
        let notice = format!("codex-conform: {place}{}", departure.message);
        (self.replay.on_departure)(departure);
        say(&self.link.stderr, &notice);
    }
}
