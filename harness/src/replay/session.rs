//! Runs a player on one connection: the clock, the cutting of writes, and the reports.

use std::{
    fs::File,
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{Receiver, RecvTimeoutError},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use codex_projection::{Body, Frame, Side};

use super::{Departure, Fault, Loading, Memory, Outlet, Pace, Player, Rest};
use crate::{proxy::Recorder, scenario::Delivery, terminal};

/// How long both sides may wait for each other before the replay says so.
const STALL: Duration = Duration::from_secs(2);

/// Long enough for a client to read one piece of a frame before the next is there.
const BETWEEN_PIECES: Duration = Duration::from_millis(3);

/// What all the connections of a replay share.
pub struct Stage {
    pub script: Loading,
    pub memory: Arc<Memory>,
    pub pace: Pace,
    pub keeps_going: bool,
    /// How long a stall may last; none for ever.
    pub timeout: Option<Duration>,
    /// Takes each departure, as a line of JSON.
    pub report: Option<File>,
    /// Records the session that the client really has.
    pub recorder: Option<Recorder>,
    pub has_departed: AtomicBool,
}

/// Why a connection is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    ClientLeft,
    Fault(Fault),
    /// The replay could not go on, and has said why.
    GaveUp,
}

/// The sending half of a connection.
pub(super) trait Line {
    /// Whether a frame is a message of its own, and not bytes in a stream.
    const HAS_MESSAGES: bool;

    fn write(&mut self, bytes: &[u8]) -> io::Result<()>;
}

impl Stage {
    /// Serves the connection numbered `conn` until it ends.
    pub(super) fn serve(&self, conn: u32, inbox: &Receiver<Vec<u8>>, line: impl Line) -> Ending {
        let mut player = Player::new(
            self.script.start.clone(),
            self.memory.clone(),
            self.pace,
            self.keeps_going,
        );
        let random = fastrand::Rng::with_seed(match self.script.start.delivery {
            Some(Delivery::Chunks(seed)) => seed,
            _ => 0,
        });
        let mut out = Writer { stage: self, conn, line, buffer: Vec::new(), random };
        let ending = self.run(&mut player, inbox, &mut out).unwrap_or(Ending::ClientLeft);
        // Before the last write, since a client may start the next process as soon as it reads that.
        player.keep_place(matches!(ending, Ending::Fault(_)));
        let _ = out.flush();
        ending
    }

    fn run(
        &self,
        player: &mut Player,
        inbox: &Receiver<Vec<u8>>,
        out: &mut Writer<'_, impl Line>,
    ) -> io::Result<Ending> {
        let began = Instant::now();
        // The time that the player is told. It stays at a pause's end, so lateness does not add up.
        let mut now = Duration::ZERO;
        loop {
            let rest = player.play(now, out)?;
            // Before the client hears how far it has got, since it may then kill this process.
            if rest == Rest::Idle || (matches!(rest, Rest::Until(_)) && !player.is_mid_turn()) {
                player.keep_place(false);
            }
            let heard = match rest {
                Rest::Fault(fault) => return Ok(Ending::Fault(fault)),
                Rest::Diverged => return Ok(Ending::GaveUp),
                Rest::Until(due) => {
                    out.flush()?;
                    let left = || due.saturating_sub(began.elapsed());
                    let heard =
                        (self.pace == Pace::Recorded).then(|| inbox.recv_timeout(left()).ok());
                    heard.flatten().or_else(|| {
                        sleep(left());
                        now = if self.pace == Pace::Recorded { due } else { began.elapsed() };
                        None
                    })
                }
                Rest::Idle => {
                    out.flush()?;
                    match self.listen(player, inbox, out) {
                        Ok(frame) => Some(frame),
                        Err(ending) => return Ok(ending),
                    }
                }
            };
            if let Some(frame) = heard {
                if !Frame::parse(&frame).is_ok_and(|frame| frame.method() == Some("initialize")) {
                    player.go_on_with(self.script.whole());
                }
                now = began.elapsed();
                player.hear(&frame, out)?;
            }
        }
    }

    fn listen(
        &self,
        player: &Player,
        inbox: &Receiver<Vec<u8>>,
        out: &mut impl Outlet,
    ) -> Result<Vec<u8>, Ending> {
        let within = |limit: Duration| match inbox.recv_timeout(limit) {
            Err(RecvTimeoutError::Timeout) => None,
            heard => Some(heard.map_err(|_| Ending::ClientLeft)),
        };
        let Some(stall) = player.stall() else {
            return inbox.recv().map_err(|_| Ending::ClientLeft);
        };
        let limit = self.timeout.unwrap_or(Duration::MAX);
        within(STALL.min(limit)).unwrap_or_else(|| {
            out.depart(stall);
            within(limit.saturating_sub(STALL)).unwrap_or_else(|| {
                terminal::note(format!(
                    "codex-conform: giving up after {limit:?}; --timeout sets that"
                ));
                self.has_departed.store(true, Ordering::Relaxed);
                Err(Ending::GaveUp)
            })
        })
    }

    pub(super) fn record(&self, conn: u32, body: Body<'_>) {
        if let Some(recorder) = &self.recorder {
            recorder.record(1, conn, body);
        }
    }
}

struct Writer<'a, L> {
    stage: &'a Stage,
    conn: u32,
    line: L,
    buffer: Vec<u8>,
    random: fastrand::Rng,
}

impl<L: Line> Writer<'_, L> {
    fn flush(&mut self) -> io::Result<()> {
        let mut rest = &self.buffer[..];
        while !rest.is_empty() {
            let length = match self.stage.script.start.delivery {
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
            self.line.write(piece)?;
            if !rest.is_empty() {
                sleep(BETWEEN_PIECES);
            }
        }
        self.buffer.clear();
        Ok(())
    }
}

impl<L: Line> Outlet for Writer<'_, L> {
    fn frame(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stage.record(self.conn, Body::Frame { from: Side::Server, bytes: bytes.into() });
        if L::HAS_MESSAGES {
            return self.line.write(bytes);
        }
        // A message of a WebSocket can hold line breaks between its tokens, and a line cannot.
        let start = self.buffer.len();
        self.buffer.extend_from_slice(bytes);
        memchr::memchr_iter(b'\n', bytes).for_each(|at| self.buffer[start + at] = b' ');
        self.buffer.push(b'\n');
        let is_full = self.buffer.len() >= 1 << 16
            && self.stage.script.start.delivery != Some(Delivery::AtOnce);
        if is_full { self.flush() } else { Ok(()) }
    }

    fn stderr(&mut self, line: &[u8]) -> io::Result<()> {
        self.flush()?;
        self.stage.record(0, Body::Stderr(line.into()));
        terminal::note(String::from_utf8_lossy(line));
        Ok(())
    }

    fn depart(&mut self, departure: Departure) {
        // A stall is none yet: the client may have a person to ask.
        self.stage.has_departed.fetch_or(departure.kind != super::Kind::Stall, Ordering::Relaxed);
        if let Some(Err(error)) = self.stage.report.as_ref().map(|mut file| {
            file.write_all(format!("{}\n", serde_json::json!(departure)).as_bytes())
        }) {
            terminal::note(format!("codex-conform: cannot write the report: {error}"));
        }
        let place = departure.line.map(|line| format!("line {line}: ")).unwrap_or_default();
        terminal::note(format!("codex-conform: {place}{}", departure.message));
    }
}
