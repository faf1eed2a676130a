//! Whether a chat must be busy, and how its latest turn may be said to have ended.

use super::chat::{Chat, Unstarted};
use crate::case::{Action, TurnStatus};
use crate::oracle::model::{Turn, TurnEnd, UserAction};
use crate::protocol::Rule;

const FAILURES: [TurnStatus; 3] = [TurnStatus::Failed, TurnStatus::Interrupted, TurnStatus::Error];

#[derive(Clone, Copy)]
pub struct ExpectedBusy {
    pub is_busy: bool,
    pub rule: Rule,
}

pub struct ExpectedOutcome {
    /// None among them is null.
    pub allowed: Vec<Option<TurnStatus>>,
    pub rule: Rule,
}

impl ExpectedBusy {
    pub(super) fn of(chat: &Chat<'_>) -> Option<Self> {
        match chat.thread.turns.last() {
            Some(turn) if chat.thread.is_running() => Self::during(chat, turn),
            latest => Self::after(chat, latest),
        }
    }

    fn during(chat: &Chat<'_>, turn: &Turn) -> Option<Self> {
        // An app may let its user go on at once, since codex may never answer a stop.
        if chat.actions().next_back().is_some_and(|last| stops(last, turn)) {
            return None;
        }
        // Only the turn's end can follow.
        if turn.has_fatal_error {
            return None;
        }
        let previous_at = chat.thread.turns.iter().nth_back(1).map_or(0, |turn| turn.began_at);
        let asked_for_it = |one: &UserAction| {
            (previous_at..turn.began_at).contains(&one.at)
                && !matches!(one.action, Action::Answer { .. } | Action::Interrupt { .. })
        };
        // The reviewer's turn follows the one that was asked for.
        let is_reviewing = matches!(chat.last_action(), Some(Action::Review { .. }));
        let rule = if !(chat.actions().any(asked_for_it) || (is_reviewing && turn.is_review)) {
            Rule::TURN_9
        } else if is_reviewing {
            Rule::THR_6
        } else if turn.has_gap {
            Rule::TURN_4
        } else if is_compacting(chat) {
            Rule::CMP_2
        } else {
            chat.thread.false_end_rule.unwrap_or(Rule::TURN_6)
        };
        Some(Self { is_busy: true, rule })
    }

    fn after(chat: &Chat<'_>, latest: Option<&Turn>) -> Option<Self> {
        let unstarted = chat.unstarted();
        // Many screens show no spinner until the turn has started.
        let is_waiting = unstarted == Some(Unstarted::Waiting);
        if is_waiting || chat.family.iter().any(|thread| chat.model.is_running(thread)) {
            return None;
        }
        let end = latest.and_then(|turn| turn.end.as_ref());
        // After a review, a resume on 0.177.3 calls the thread active, and its reviewer's turn running.
        if latest.is_some_and(|turn| turn.is_review && !turn.is_read_as_completed())
            && chat.thread.has_history
        {
            return None;
        }
        let has_missed_the_end = matches!(end, Some(TurnEnd::Died | TurnEnd::Read(_)));
        let rule = if unstarted == Some(Unstarted::Refused) {
            Rule::WIRE_5
        } else if unstarted == Some(Unstarted::Lost) || has_missed_the_end {
            Rule::TURN_4
        } else if chat.model.threads.values().any(|stranger| stranger.is_running()) {
            Rule::TURN_9
        } else if matches!(chat.last_action(), Some(Action::Review { .. })) {
            Rule::THR_6
        } else if chat.thread.has_compacted {
            Rule::CMP_2
        } else {
            Rule::TURN_2
        };
        Some(Self { is_busy: false, rule })
    }
}

impl ExpectedOutcome {
    pub(super) fn of(chat: &Chat<'_>) -> Option<Self> {
        let unstarted = chat.unstarted();
        let is_unreachable = unstarted.is_none() && chat.model.is_resume_refused(chat.name);
        if chat.thread.is_running() || is_unreachable || chat.may_lack_history() {
            return None;
        }
        match (chat.thread.turns.last(), unstarted) {
            // The latest turn is still an earlier one, unless the app counts the attempt.
            (Some(_), Some(_)) => None,
            (Some(turn), None) if turn.is_copy || chat.is_after_undo(turn) => None,
            (Some(turn), None) => Self::of_turn(chat, turn),
            (None, None) if !chat.thread.undone.is_empty() => None,
            (None, Some(Unstarted::Lost)) => Some(Self::not_completed(Rule::TURN_4)),
            (None, _) => Some(Self::not_completed(Rule::WIRE_5)),
        }
    }

    pub(super) fn any_failure(rule: Rule) -> Self {
        Self { allowed: FAILURES.map(Some).into(), rule }
    }

    fn not_completed(rule: Rule) -> Self {
        let mut outcome = Self::any_failure(rule);
        outcome.allowed.push(None);
        outcome
    }

    fn of_turn(chat: &Chat<'_>, turn: &Turn) -> Option<Self> {
        let was_stopped = chat.is_stopping(turn);
        let of_status =
            |status: &str, rule| Self { allowed: outcomes_for(status, was_stopped), rule };
        let end = turn.end.as_ref()?;
        // History does not say how a review has ended in any one place.
        if turn.is_review && chat.thread.has_history {
            return None;
        }
        let mut outcome = match end {
            TurnEnd::Died if turn.has_fatal_error => {
                return Some(Self::not_completed(Rule::TURN_3));
            }
            TurnEnd::Died => Self::not_completed(Rule::TURN_4),
            TurnEnd::Heard(status) if chat.family.len() > 1 => of_status(status, Rule::KID_3),
            TurnEnd::Heard(status) => of_status(status, Rule::TURN_2),
            TurnEnd::Read(status) => of_status(status, Rule::TURN_4),
        };

        let was_read = matches!(end, TurnEnd::Read(_));
        // 0.142.5 reads a failed turn back as completed.
        if was_read && turn.has_fatal_error {
            outcome.allowed.extend(outcomes_for("failed", was_stopped));
        }
        if let Some(status) = &turn.status_in_history
            && status != "inProgress"
        {
            outcome.allowed.extend(outcomes_for(status, was_stopped));
        }
        if may_have_raised(chat, turn) {
            outcome.allowed.push(Some(TurnStatus::Error));
        }
        // The app did not see the end of a turn that was over when it opened the thread.
        let is_reloaded = chat.model.reloaded_at(chat.name) > turn.ended_at;
        if is_reloaded || (was_read && turn.ended_at == turn.began_at) {
            outcome.allowed.push(None);
        }
        Some(outcome)
    }
}

fn outcomes_for(status: &str, was_stopped: bool) -> Vec<Option<TurnStatus>> {
    use TurnStatus::{Completed, Error, Failed, Interrupted};
    let outcomes: &[TurnStatus] = match status {
        "completed" => &[Completed],
        "failed" => &[Failed, Error],
        "interrupted" if was_stopped => &[Interrupted, Error],
        "interrupted" => &FAILURES,
        _ => &[Failed, Interrupted, Error, Completed],
    };
    outcomes.iter().copied().map(Some).collect()
}

/// An app may raise an error for a lost connection, or for a steer or a stop that was refused.
pub(super) fn may_have_raised(chat: &Chat<'_>, turn: &Turn) -> bool {
    let was_cut_off = turn.has_gap || turn.ended_at <= chat.model.checked_before_break;
    let mut later = chat.model.sent.values().filter(|sent| sent.at > turn.began_at);
    was_cut_off || later.any(|sent| sent.thread == chat.thread_id && sent.is_refused())
}

fn stops(one: &UserAction, turn: &Turn) -> bool {
    matches!(one.action, Action::Interrupt { .. }) && one.at > turn.began_at
}

fn is_compacting(chat: &Chat<'_>) -> bool {
    matches!(chat.last_action(), Some(Action::Compact { .. }))
}
