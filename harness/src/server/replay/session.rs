//! Runs a player on one connection. The clock and all I/O are here.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use codex_projection::{Body, Side, recording::DEFAULT_CLIENT};

use super::{Departure, Fault, Memory, Outlet, Pace, Playbook, Player, Rest};
use crate::protocol::Delivery;
use crate::proxy::Recorder;
use crate::server::{Outflow, say};

/// How long both sides may wait for each other before the replay says so.
const STALL: Duration = Duration::from_secs(2);

/// Long enough for a client to read one piece of a frame before the next is there.
const BETWEEN_PIECES: Duration = Duration::from_millis(3);

/// What all the connections of a replay share.
pub struct Replay {
    pub playbook: Arc<Playbook>,
    pub memory: Memory,
    /// The memory outlasts the process that the client started.
    pub has_successor: bool,
    pub pace: Pace,
    pub keeps_going: bool,
    /// How long a stall may last; none for ever.
    pub timeout: Option<Duration>,
    pub witness: Box<dyn Fn(Departure) + Send + Sync>,
    /// Records the session that the client really has.
    pub recorder: Option<Recorder>,
}

impl Replay {
    pub(super) fn record(&self, proc: u32, conn: u32, body: Body<'_>) {
        if let Some(recorder) = &self.recorder {
            recorder.record(proc, conn, body);
        }
    }
}

/// Why a connection is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    ClientLeft,
    Fault(Fault),
    /// The replay could not go on, and has said why.
    GaveUp,
}

/// One connection.
pub(super) struct Talk {
    replay: Arc<Replay>,
    proc: u32,
    pub conn: u32,
    out: Outflow,
    stderr: Outflow,
    /// A frame is a message of its own, and not bytes in a stream.
    has_messages: bool,
    buffer: Vec<u8>,
    random: fastrand::Rng,
}

impl Talk {
    pub fn open(
        replay: Arc<Replay>,
        proc: u32,
        out: Outflow,
        stderr: Outflow,
        has_messages: bool,
    ) -> Self {
        let conn =
            replay.recorder.as_ref().map_or(0, |recorder| recorder.open(proc, DEFAULT_CLIENT));
        let seed =
            if let Some(Delivery::Chunks(seed)) = replay.playbook.delivery { seed } else { 0 };
        let (buffer, random) = (Vec::new(), fastrand::Rng::with_seed(seed));
        Self { replay, proc, conn, out, stderr, has_messages, buffer, random }
    }

    /// Serves the connection until it ends.
    pub fn hold(&mut self, inbox: &Receiver<Vec<u8>>) -> Ending {
        let Replay { playbook, memory, pace, keeps_going, .. } = &*self.replay.clone();
        let mut player = Player::new(playbook.clone(), *pace, *keeps_going);
        let ending = self.run(&mut player, inbox).unwrap_or(Ending::ClientLeft);
        // Before the last write, since a client may start the next process as soon as it reads that.
        memory.keep(player.place(matches!(ending, Ending::Fault(_))));
        let _ = self.flush();
        ending
    }

    fn run(&mut self, player: &mut Player, inbox: &Receiver<Vec<u8>>) -> io::Result<Ending> {
        let (began, is_timed) = (Instant::now(), self.replay.pace == Pace::Recorded);
        // The time that the player is told. It stays at a pause's end, so lateness does not add up.
        let mut now = Duration::ZERO;
        loop {
            let rest = player.play(now, self)?;
            // Before the client hears how far it has got, since it may then kill this process.
            if rest == Rest::Idle || (matches!(rest, Rest::Until(_)) && !player.is_mid_turn()) {
                self.replay.memory.keep(player.place(false));
            }
            let heard = match rest {
                Rest::Fault(fault) => return Ok(Ending::Fault(fault)),
                Rest::Diverged => return Ok(Ending::GaveUp),
                Rest::Until(due) => {
                    self.flush()?;
                    let left = || due.saturating_sub(began.elapsed());
                    is_timed.then(|| inbox.recv_timeout(left()).ok()).flatten().or_else(|| {
                        sleep(left());
                        now = if is_timed { due } else { began.elapsed() };
                        None
                    })
                }
                Rest::Idle => match self.flush().map(|()| self.listen(player, inbox))? {
                    Ok(frame) => Some(frame),
                    Err(ending) => return Ok(ending),
                },
            };
            if let Some(frame) = heard {
                now = began.elapsed();
                player.hear(&frame, self.replay.memory.recall(), self)?;
            }
        }
    }

    fn listen(&mut self, player: &Player, inbox: &Receiver<Vec<u8>>) -> Result<Vec<u8>, Ending> {
        let within = |limit: Duration| match inbox.recv_timeout(limit) {
            Err(RecvTimeoutError::Timeout) => None,
            heard => Some(heard.map_err(|_| Ending::ClientLeft)),
        };
        let Some(stall) = player.stall() else {
            return inbox.recv().map_err(|_| Ending::ClientLeft);
        };
        let limit = self.replay.timeout.unwrap_or(Duration::MAX);
        within(STALL.min(limit)).unwrap_or_else(|| {
            self.depart(stall);
            within(limit.saturating_sub(STALL)).unwrap_or_else(|| {
                say(
                    &self.stderr,
                    &format!("codex-conform: giving up after {limit:?}; --timeout sets that"),
                );
                Err(Ending::GaveUp)
            })
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut rest = &self.buffer[..];
        while !rest.is_empty() {
            let length = match self.replay.playbook.delivery {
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
            (self.out)(piece)?;
            if !rest.is_empty() {
                sleep(BETWEEN_PIECES);
            }
        }
        self.buffer.clear();
        Ok(())
    }
}

impl Outlet for Talk {
    fn frame(&mut self, bytes: &[u8]) -> io::Result<()> {
        let body = Body::Frame { from: Side::Server, bytes: bytes.into() };
        self.replay.record(self.proc, self.conn, body);
        if self.has_messages {
            return (self.out)(bytes);
        }
        // A message of a WebSocket can hold line breaks between its tokens, and a line cannot.
        let start = self.buffer.len();
        self.buffer.extend_from_slice(bytes);
        memchr::memchr_iter(b'\n', bytes).for_each(|at| self.buffer[start + at] = b' ');
        self.buffer.push(b'\n');
        let is_full =
            self.buffer.len() >= 1 << 16 && self.replay.playbook.delivery != Some(Delivery::AtOnce);
        if is_full { self.flush() } else { Ok(()) }
    }

    fn stderr(&mut self, line: &[u8]) -> io::Result<()> {
        self.flush()?;
        self.replay.record(self.proc, 0, Body::Stderr(line.into()));
        say(&self.stderr, &String::from_utf8_lossy(line));
        Ok(())
    }

    fn depart(&mut self, departure: Departure) {
        let place = departure.line.map(|line| format!("line {line}: ")).unwrap_or_default();
        let notice = format!("codex-conform: {place}{}", departure.message);
        (self.replay.witness)(departure);
        say(&self.stderr, &notice);
    }
}
