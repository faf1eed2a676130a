//! A review is two turns on the wire. Its items and its end come under one id. A `turn/started`
//! comes under another, the reviewer's, which never ends. Snapshots then file the items under
//! either, or under a turn `rollout-N` that 0.142.5 makes up.

use super::{cursor::Key, session::Tree};
use crate::{ThreadRow, TurnRow, wire::view};

impl Tree {
    /// Takes `started` for the reviewer's turn if `open` is a review that has just begun.
    pub fn nest_in_review(&mut self, open: Key<TurnRow>, started: Key<TurnRow>) -> bool {
        let state = self.turns.state(open);
        let last = state.messages.last().map(|row| self.messages[*row].kind.as_str());
        let nests = last == Some("enteredReviewMode") && state.inner.is_none();
        if nests {
            self.turns.state_mut(open).inner = Some(started);
            self.turns.state_mut(started).outer = Some(open);
        }
        nests
    }

    /// If `turns[index]` is a part of a review that has rows, merges it into that review.
    pub fn merge_review_part(
        &mut self,
        thread: Key<ThreadRow>,
        turns: &[view::Turn<'_>],
        index: usize,
    ) -> bool {
        let known = |turn: &view::Turn<'_>| self.find_turn(thread, turn.id.as_deref()?);
        let part = &turns[index];
        let is_made_up = part.id.as_ref().is_some_and(|id| id.starts_with("rollout-"));
        let Some(inner) = turns.get(index + usize::from(is_made_up)).and_then(known) else {
            return false;
        };
        let Some(review) = self.turns.state(inner).outer else { return false };
        let speaks_for_review = !is_made_up && turns.iter().all(|turn| known(turn) != Some(review));

        // 0.142.5 saves the reviewer's prompt twice, so a review that was seen whole is left alone.
        if self.turns.state(inner).partly_missed {
            self.merge_items(review, part.items.as_deref().unwrap_or_default());
        }
        if speaks_for_review {
            self.merge_status(review, part);
        }
        true
    }
}
