//! Merges a snapshot's turns into a thread (TURN-5). `hydrate` merges their items.

use super::{cursor::Key, phase::Trigger, session::Tree};
use crate::{ThreadRow, TurnRow, wire::view};

/// Which part of a thread's history a list of turns is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// It reaches the newest turn, or goes on from an earlier page towards it.
    Newer,
    /// It goes on from an earlier page towards the oldest turn.
    Older,
}

impl Tree {
    /// Merges `turns`, which are oldest first.
    pub fn merge_turns(
        &mut self,
        thread: Key<ThreadRow>,
        turns: &[view::Turn<'_>],
        extent: Extent,
    ) {
        let known =
            |tree: &Self, turn: &view::Turn<'_>| tree.find_turn(thread, turn.id.as_deref()?);
        let mut anchors = turns.iter().filter_map(|turn| known(self, turn)).collect::<Vec<_>>();
        anchors.reverse();
        let mut previous = None;
        for (index, turn) in turns.iter().enumerate() {
            let Some(id) = turn.id.as_deref() else { continue };
            if self.merge_review_part(thread, turns, index) {
                let part = known(self, turn);
                anchors.pop_if(|anchor| Some(*anchor) == part);
                continue;
            }
            let key = known(self, turn).unwrap_or_else(|| {
                let following = anchors.last().copied();
                let position = self.unseen_position(thread, turn, [previous, following], extent);
                self.add_turn(thread, id, turn.started_at, Some(position))
            });
            anchors.pop_if(|anchor| *anchor == key);
            self.merge_items(key, turn.items.as_deref().unwrap_or_default());
            if !self.is_mere_opening(key, turn) {
                self.merge_status(key, turn);
            }
            previous = Some(key);
        }

        // A killed turn reads as in progress again while a later one runs.
        let latest = self.threads.state(thread).turns.keys().last().copied();
        for turn in self.threads.state(thread).open_turns.clone() {
            if Some(turn) == latest {
                self.take_waiting_inputs(turn);
            } else if self.turns.state(turn).inner != latest {
                self.advance(turn, Trigger::Abandoned);
            }
        }
    }

    /// Merges a page of items, which are oldest first. It says nothing of how a turn stands, so
    /// it makes no turn row: the items of a turn that has none are left for a later page.
    pub fn merge_entries(&mut self, thread: Key<ThreadRow>, entries: &[view::ItemEntry<'_>]) {
        for run in entries.chunk_by(|a, b| a.turn == b.turn) {
            if let Some(turn) = run[0].turn.as_deref().and_then(|id| self.find_turn(thread, id)) {
                let items: Vec<_> = run.iter().filter_map(|entry| entry.item).collect();
                self.merge_items(turn, &items);
            }
        }
    }

    /// A whole history was merged, and nothing runs. What it lacks died before it was saved.
    pub fn settle_idle(&mut self, thread: Key<ThreadRow>) {
        for turn in self.threads.state(thread).open_turns.clone() {
            if self.turns.state(turn).gap.is_some() {
                self.advance(turn, Trigger::Abandoned);
            }
        }
        self.give_up_stranded_inputs(thread);
    }

    pub fn merge_status(&mut self, key: Key<TurnRow>, turn: &view::Turn<'_>) {
        let after_gap = self.turns.state_mut(key).gap.take().is_some();
        // A turn that does not say how it stands changes no phase.
        if turn.status.is_none() {
            return;
        }
        let phase = self.reported_phase(turn);
        if phase.is_terminal() {
            self.note_error(key, turn.error.as_ref());
            self.advance(key, Trigger::Reported(phase));
        } else if after_gap {
            self.advance(key, Trigger::InterruptsLost);
        }
    }

    /// Where a turn that has no row belongs: between the rows of its neighbours in the snapshot,
    /// and among the other rows there by its start time.
    fn unseen_position(
        &self,
        thread: Key<ThreadRow>,
        turn: &view::Turn<'_>,
        [previous, following]: [Option<Key<TurnRow>>; 2],
        extent: Extent,
    ) -> usize {
        let turns = self.threads.state(thread).turns.keys();
        let earliest = previous.map_or(0, |turn| self.turn_position(turn) + 1);
        let latest = following.map_or(turns.len(), |turn| self.turn_position(turn)).max(earliest);
        let is_later = |position: &usize| match (
            self.turns.state(turns[*position]).started_at,
            turn.started_at,
        ) {
            (Some(other), Some(own)) if other != own => other > own,
            _ => extent == Extent::Older,
        };
        (earliest..latest).find(is_later).unwrap_or(latest)
    }
}
