//! How many cards a chat may show.

use std::ops::RangeInclusive;

use super::chat::Chat;
use crate::case::Action;
use crate::protocol::Rule;

pub struct ExpectedCards {
    pub count: RangeInclusive<usize>,
    pub rule: Rule,
}

impl ExpectedCards {
    pub(super) fn of(chat: &Chat<'_>, is_cut_off: bool) -> Self {
        let requests = &chat.model.requests;
        let own = || requests.cards.iter().filter(|card| chat.family.contains(&card.thread));
        let open = own().filter(|card| card.is_open()).count();
        let closing = requests.closing_count(&chat.family);
        let all_open = requests.cards.iter().filter(|card| card.is_open());
        let undeclared =
            all_open.filter(|card| chat.undeclared_threads().any(|id| *id == card.thread)).count();
        let most = open + closing + undeclared + requests.unhandled_count();

        let is_stopping = matches!(chat.last_action(), Some(Action::Interrupt { .. }))
            && chat.thread.is_running();
        let count = if is_cut_off {
            0..=own().filter(|card| !card.is_answered).count()
        } else if is_stopping {
            0..=most
        } else {
            // An app may show one card at a time.
            open.min(1)..=most
        };
        Self { count, rule: requests.latest_rule.unwrap_or(Rule::APR_9) }
    }
}
