//! What a chat may show as the reason for its latest turn's failure.

use serde_json::Value;

use super::chat::Chat;
use super::status::may_have_raised;
use super::subject::{Subject, Words};
use crate::oracle::Violation;
use crate::oracle::model::{Turn, TurnEnd};
use crate::platform::terminal::shorten;
use crate::protocol::Rule;

pub enum ExpectedError {
    /// It has this message.
    Reason(Subject),
    /// None, but for codex's warnings, which a screen may show in the same box.
    Null(Vec<Subject>),
    /// Any of the app's own, but none of these.
    NoneOf(Vec<Subject>),
}

impl ExpectedError {
    pub(super) fn of(chat: &Chat<'_>) -> Option<Self> {
        let Some((turn, earlier)) = chat.thread.turns.split_last() else {
            let undone = chat.thread.undone.iter().filter_map(|turn| turn.error.as_deref());
            return chat.unstarted().is_none().then(|| Self::NoneOf(undone.map(reason).collect()));
        };
        let (TurnEnd::Heard(status) | TurnEnd::Read(status)) = turn.end.as_ref()? else {
            return None;
        };
        if chat.unstarted().is_some() || chat.model.is_resume_refused(chat.name) {
            return None;
        }
        // 0.142.5 reads a failed turn back as completed.
        if status == "completed" && turn.error.is_none() {
            if !may_have_raised(chat, turn) && chat.model.broken_at < turn.began_at {
                let warnings = chat.model.warnings.iter().map(|one| Subject::new([one.as_str()]));
                return Some(Self::Null(warnings.collect()));
            }
            let old =
                earlier.iter().chain(&chat.thread.undone).filter_map(|turn| turn.error.as_deref());
            return Some(Self::NoneOf(old.map(reason).collect()));
        }
        let reason = reason(turn.error.as_deref()?);
        let must_show = status == "failed" && !reason.may_go_unnamed && is_in_sight(chat, turn);
        if must_show { Some(Self::Reason(reason)) } else { None }
    }

    pub fn violation(&self, error: Option<&str>) -> Option<Violation> {
        let error = error.unwrap_or_default();
        let words = Words::of(error);
        let stale = || {
            format!(
                "the latest turn has not failed, and the error {:?} is shown",
                shorten(error, 80)
            )
        };
        let message = match self {
            Self::Reason(reason) if !reason.is_named_by(&words) => {
                format!(
                    "the turn has failed, and the error does not have codex's message, {}",
                    reason.quoted()
                )
            }
            Self::Null(warnings)
                if warnings.iter().any(|one| one.is_unmistakably_named_by(&words)) =>
            {
                return None;
            }
            Self::Null(_) if !words.is_empty() => stale(),
            Self::NoneOf(old) if old.iter().any(|one| one.is_unmistakably_named_by(&words)) => {
                stale()
            }
            _ => return None,
        };
        Some(Violation::in_view(Rule::TURN_12, message))
    }
}

/// Whether the app has had the failure, and no cause to put it out of sight since.
fn is_in_sight(chat: &Chat<'_>, turn: &Turn) -> bool {
    let model = chat.model;
    let was_over_when_opened = turn.is_copy || turn.ended_at == turn.began_at;
    let is_lost_in_reload =
        model.reloaded_at(chat.name) > turn.ended_at && !turn.has_error_in_history;
    let is_own_error_newer = model.broken_at > turn.ended_at
        || model.sent.values().any(|sent| {
            sent.at > turn.began_at && sent.thread == chat.thread_id && sent.is_refused()
        });
    !(was_over_when_opened || is_lost_in_reload || is_own_error_newer || chat.is_after_undo(turn))
}

/// A message may quote the model's response, and a screen may show only the message in that.
fn reason(message: &str) -> Subject {
    let body = message.find('{').and_then(|start| {
        serde_json::Deserializer::from_str(&message[start..]).into_iter::<Value>().next()?.ok()
    });
    let body = body.unwrap_or_default();
    let inner = ["/error/message", "/message", "/detail"]
        .into_iter()
        .filter_map(|place| body.pointer(place)?.as_str());
    // Codex puts words of its own before the cause.
    let cause = message.split_once(": ").map(|(_, cause)| cause);
    Subject::new([message].into_iter().chain(cause).chain(inner))
}
