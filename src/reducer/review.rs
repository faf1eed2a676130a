//! A review is two turns on the wire. Its items and its end come under one id. A `turn/started`
//! comes under another, the reviewer's, which never ends. Snapshots then file the items under
//! either, or under a turn `rollout-N` that 0.142.5 makes up. Up to 0.150 they call the review's
//! opening a completed turn, while only the reviewer's turn says how the review stands.

use super::{cursor::Key, item::Item, session::Tree};
use crate::{ThreadRow, TurnRow, wire::view};

const ENTERED: &str = "enteredReviewMode";
const EXITED: &str = "exitedReviewMode";

/// Whether a snapshot's turn is no more than the opening of a review.
fn is_opening(turn: &view::Turn<'_>) -> bool {
    let last = turn.items.as_deref().and_then(<[_]>::last).and_then(|raw| Item::read(raw));
    turn.status.as_deref() == Some("completed") && last.is_some_and(|item| item.kind == ENTERED)
}

impl Tree {
    /// Whether the status of `turn`, whose row is `key`, says nothing of it.
    pub fn is_mere_opening(&self, key: Key<TurnRow>, turn: &view::Turn<'_>) -> bool {
        self.turns.state(key).inner.is_some() && is_opening(turn)
    }

    /// A client that joined during a review has the reviewer's turn from a snapshot, tied to nothing.
    /// If `ended` is such a review, this is that turn.
    pub fn stray_reviewer(&self, ended: Key<TurnRow>) -> Option<Key<TurnRow>> {
        let state = self.turns.state(ended);
        let is_review = || state.messages.iter().any(|row| self.messages[*row].kind == EXITED);
        let open = &self.threads.state(state.thread).open_turns;
        let is_stray =
            |turn: &Key<TurnRow>| *turn != ended && self.turns.state(*turn).partly_missed;
        open.iter().copied().find(is_stray).filter(|_| state.inner.is_none() && is_review())
    }

    /// Takes `started` for the reviewer's turn if `open` is a review that has just begun.
    pub fn nest_in_review(&mut self, open: Key<TurnRow>, started: Key<TurnRow>) -> bool {
        let state = self.turns.state(open);
        let last = state.messages.last().map(|row| self.messages[*row].kind.as_str());
        let nests = last == Some(ENTERED) && state.inner.is_none();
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
        let speaks_for_review =
            !is_made_up && turns.iter().all(|turn| known(turn) != Some(review) || is_opening(turn));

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
