//! The turn's state machine. [`Progress::step`] makes every transition (TURN-1).

use crate::Phase;

/// What can happen to a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trigger {
    CompactionStarted,
    CompactionEnded,
    InterruptSent,
    InterruptRefused,
    /// The turn still runs after a reconnect, so an interrupt from before it never arrived.
    InterruptsLost,
    /// An `error` with `willRetry: false`.
    FatalError,
    /// `turn/completed` gave the outcome.
    Completed(Phase),
    /// A snapshot gave the outcome.
    Reported(Phase),
    /// The turn cannot be running any more, and nothing says how it ended.
    Abandoned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Progress {
    pub phase: Phase,
    /// The phase to go back to when no interrupt is outstanding.
    working: Phase,
    interrupts: usize,
    fatal: bool,
    /// The outcome is first-hand, and nothing rewrites it (TURN-5).
    pub seen_live: bool,
}

impl Progress {
    pub const RUNNING: Self = Self {
        phase: Phase::Running,
        working: Phase::Running,
        interrupts: 0,
        fatal: false,
        seen_live: false,
    };

    pub fn step(mut self, trigger: Trigger) -> Self {
        let end = |phase, seen_live| Self { phase, seen_live, ..self };
        match trigger {
            _ if self.seen_live => return self,
            Trigger::Completed(outcome) => return end(outcome, true),
            // TURN-3: 0.142.5 reads a failed turn back as completed.
            Trigger::Reported(_) | Trigger::Abandoned if self.fatal => {
                return end(Phase::Failed, true);
            }
            Trigger::Reported(outcome) => return end(outcome, false),
            _ if self.phase.is_terminal() => return self,
            Trigger::Abandoned => return end(Phase::Canceled, false),
            Trigger::FatalError => self.fatal = true,
            Trigger::CompactionStarted => self.working = Phase::Compacting,
            Trigger::CompactionEnded => self.working = Phase::Running,
            Trigger::InterruptSent => self.interrupts += 1,
            Trigger::InterruptRefused => self.interrupts = self.interrupts.saturating_sub(1),
            Trigger::InterruptsLost => self.interrupts = 0,
        }
        self.phase = if self.interrupts > 0 { Phase::Interrupting } else { self.working };
        self
    }
}

/// The phase that a turn's status stands for, if the pinned schema has that status.
pub(super) fn of_status(status: &str) -> Option<Phase> {
    match status {
        "inProgress" => Some(Phase::Running),
        "completed" => Some(Phase::Completed),
        "interrupted" => Some(Phase::Canceled),
        "failed" => Some(Phase::Failed),
        _ => None,
    }
}
