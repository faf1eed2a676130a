//! Every span of time in a case. Each follows from `--timeout` and from that case alone.

use std::time::Duration;

use crate::case::DEADLINE;
use crate::case::script::Script;

/// How long a driver may take to exit once its case is over.
pub const LINGER: Duration = Duration::from_millis(500);

/// The `--timeout` for which the lesser waits have their usual length.
const USUAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Before its first frame a driver may be compiling, or loading a large runtime. A huge frame can
/// keep it as busy.
const BUSY_TIMEOUTS: u32 = 3;

/// A driver that is never quiet, as in a loop of restarts, still has to end.
const MOST_TIMEOUTS: u32 = 9;

/// The most that a replay takes to play a frame, with its writes cut and on a busy machine.
const FRAME_TIME: Duration = Duration::from_millis(20);

/// The same, for each MiB that it has. No frame passes in that time.
const MIB_TIME: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Waits {
    timeout: Duration,
    /// How long nothing may happen before that is a failure.
    pub silence: Duration,
    /// How long a replay may take to play a whole script, which is not held against the client.
    playing_time: Duration,
    /// How long the backend itself may be busy with huge frames.
    bulk_time: Duration,
}

impl Waits {
    pub fn new(timeout: Duration, short_timeout: Option<Duration>, script: &Script) -> Self {
        // A one-turn driver has no steps, and nothing holds its replay back.
        let frames = if script.steps.is_empty() { 0 } else { script.recording.records.len() };
        let frames_bytes = script.recording.records.iter().filter_map(|record| record.frame());
        let mebibytes = frames_bytes.map(|(_, bytes)| bytes.len() >> 20).sum::<usize>();
        Self {
            timeout,
            bulk_time: MIB_TIME.saturating_mul(mebibytes.try_into().unwrap_or(u32::MAX)),
            silence: short_timeout.map_or(timeout, |short| short.min(timeout)),
            playing_time: FRAME_TIME.saturating_mul(frames.try_into().unwrap_or(u32::MAX)),
        }
    }

    /// For a server that is to say no more.
    pub fn for_deadline(self) -> Self {
        Self { silence: DEADLINE * 2, ..self }
    }

    pub fn hello(self) -> Duration {
        self.timeout * BUSY_TIMEOUTS
    }

    /// For real codex, in a step that does not take the client. A short `--timeout` is not meant for it.
    pub fn codex(self) -> Duration {
        self.timeout.max(USUAL_TIMEOUT) * BUSY_TIMEOUTS
    }

    /// In place of `silence`, for a client that has cause to be slow.
    pub fn busy_silence(self) -> Duration {
        self.silence * BUSY_TIMEOUTS + self.bulk_time
    }

    /// The most that one wait may take, however much happens in it.
    pub fn cap(self) -> Duration {
        self.silence * MOST_TIMEOUTS + self.playing_time + self.bulk_time
    }

    /// For the first probe of a case to show whether the app refuses probes at all.
    pub fn first_probe(self) -> Duration {
        self.lesser(2000)
    }

    /// What stands in for the refusal of a probe.
    pub fn unrefused_probe(self) -> Duration {
        self.lesser(500)
    }

    /// For an app with nothing under way to resume, before it is taken to do that only when it must.
    pub fn resume(self, is_connected: bool) -> Duration {
        self.lesser(if is_connected { 1000 } else { 3000 })
    }

    /// For a kept app to end its servers, before that is done for it.
    pub fn reset(self) -> Duration {
        self.lesser(2000)
    }

    /// Longer than a working app takes to carry out an action.
    pub fn action(self) -> Duration {
        self.lesser(1000)
    }

    /// After this much silence a driver is taken to be waiting, and another may have its core.
    pub fn idle(self, has_cause_to_be_slow: bool) -> Duration {
        self.lesser(if has_cause_to_be_slow { 4000 } else { 400 })
    }

    /// It grows with a longer `--timeout`, which says that the machine is slow, and never exceeds it.
    fn lesser(self, usual_ms: u64) -> Duration {
        let scale = self.timeout.div_duration_f64(USUAL_TIMEOUT).max(1.0);
        Duration::from_millis(usual_ms).mul_f64(scale).min(self.timeout)
    }
}

#[test]
fn the_lesser_waits_grow_with_the_timeout_and_never_exceed_it() {
    let with = |seconds| {
        let timeout = Duration::from_secs(seconds);
        Waits { timeout, silence: timeout, playing_time: Duration::ZERO, bulk_time: Duration::ZERO }
    };
    let lengths =
        |waits: Waits| [waits.unrefused_probe(), waits.resume(false)].map(|one| one.as_millis());
    assert_eq!(lengths(with(10)), [500, 3000]);
    assert_eq!(lengths(with(40)), [2000, 12_000]);
    assert_eq!(lengths(with(1)), [500, 1000]);
}
