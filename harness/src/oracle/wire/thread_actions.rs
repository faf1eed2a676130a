//! Finds a request that carries out an archive, a fork, an undo, a review or a queued message wrongly.

use crate::case::Action;
use crate::oracle::model::{SentRequest, UserAction};
use crate::oracle::{SessionModel, Violation};
use crate::platform::terminal::shorten;
use crate::protocol::{Method, Rule};

/// For `sent`, which is the request of `record`.
pub fn violation(model: &SessionModel, record: usize, sent: &SentRequest) -> Option<Violation> {
    if sent.is_input() {
        let message = queued_wrongly(model, sent)?;
        return Some(Violation::in_request(Rule::THR_7, record, "/params/input", message));
    }
    let latest = model.actions_before(sent.at).last()?;
    if !sent.is_accepted() || model.requests_for(latest).all(|own| own.at != sent.at) {
        return None;
    }
    let wrong = |rule, pointer, message: String| {
        Some(Violation::in_request(rule, record, pointer, message))
    };
    let own_thread = latest.action.chat().and_then(|chat| model.thread_of(chat));
    let is_other_chats =
        own_thread != Some(&sent.thread) && model.chat_threads().contains(&&*sent.thread);
    let taken_back = || {
        let undos = model.requests_for(latest).filter(|own| own.is_accepted() && own.at <= sent.at);
        undos.map(|own| own.turn_count).sum::<usize>()
    };
    match &latest.action {
        action if is_other_chats => {
            let message =
                format!("the client sent {} for another chat than its user's", sent.method);
            wrong(rule_of(action), "/params/threadId", message)
        }
        Action::Undo { .. } if taken_back() != 1 => {
            let message =
                format!("the user took back one turn, and the client took back {}", taken_back());
            wrong(Rule::THR_5, "/params", message)
        }
        Action::Review { text, .. } if !sent.text.contains(text.trim()) => {
            let message =
                format!("the review lacks its user's instructions, {:?}", shorten(text, 80));
            wrong(Rule::THR_6, "/params/target", message)
        }
        _ => None,
    }
}

fn rule_of(action: &Action) -> Rule {
    match action {
        Action::Archive { .. } => Rule::THR_3,
        Action::Fork { .. } => Rule::THR_4,
        Action::Undo { .. } => Rule::THR_5,
        _ => Rule::THR_6,
    }
}

fn queued_wrongly(model: &SessionModel, sent: &SentRequest) -> Option<String> {
    let typed = model.actions_before(sent.at).iter().rfind(|one| is_carried_by(one, sent))?;
    let Action::Queue { chat, .. } = &typed.action else { return None };
    if model.thread_of(chat) != Some(&sent.thread) {
        return None;
    }
    // A client may send it a moment before the end, at the idle status. No item follows that.
    let mut turns = model.threads.get(&sent.thread)?.turns.iter();
    let joins_turn =
        turns.any(|turn| turn.began_at < typed.at && turn.active_at > sent.at && !turn.has_gap);
    if sent.method == Method::TurnSteer || (joins_turn && sent.method == Method::TurnStart) {
        return Some(
            "the user queued this for after the turn, and the client sent it into the turn".into(),
        );
    }
    let is_passed_over = |earlier: &&UserAction| {
        matches!(&earlier.action, Action::Queue { chat: own, .. } if own == chat)
            && earlier.at < typed.at
            && !model.inputs().any(|input| input.at <= sent.at && is_carried_by(earlier, input))
    };
    let earlier = model.actions.iter().find(is_passed_over)?.action.text()?;
    Some(format!("the client sent this before {:?}, which was queued first", shorten(earlier, 80)))
}

fn is_carried_by(typed: &UserAction, sent: &SentRequest) -> bool {
    typed.action.text().is_some_and(|text| sent.carries(text))
}
