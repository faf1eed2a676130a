//! Merges a snapshot's items into a turn: it doubles nothing and deletes nothing (MSG-4).

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use super::{
    align::{Candidate, Reasonings, align},
    cursor::Key,
    item::{Item, REASONING, USER_MESSAGE},
    message::is_open,
    session::Tree,
};
use crate::{MessageRow, Status, TurnRow};

impl Tree {
    pub fn merge_items(&mut self, turn: Key<TurnRow>, items: &[&RawValue]) {
        if items.is_empty() {
            return;
        }
        let mut rows = self.turns.state(turn).messages.clone();
        rows.extend(self.inputs_that_may_be_in(turn));
        rows.sort_unstable_by_key(|row| self.messages.place(*row));
        let items = self.read_items(items, &rows);
        let pairs = self.pair(turn, &items, &rows);

        let mut following = pairs.iter().flatten().copied().peekable();
        let mut previous = None;
        for (mut item, &paired) in items.into_iter().zip(&pairs) {
            following.next_if(|_| paired.is_some());
            // A snapshot that lists one id twice still has one item.
            let row = match paired.or_else(|| self.find_item(turn, &item)) {
                Some(row) => {
                    if self.learns_from(row, &item) {
                        self.fill(turn, row, item);
                    }
                    row
                }
                None => {
                    item.started_at_ms.get_or_insert(self.turns[turn].occurred_at_ms);
                    self.check_kind(&item);
                    let position = self.missed_position(turn, previous, following.peek().copied());
                    let row = self.add_item(turn, &item, Some(position));
                    self.fill(turn, row, item);
                    row
                }
            };
            // A snapshot lists a long command where it ended, and its row is where it began.
            previous =
                previous.into_iter().chain([row]).max_by_key(|row| self.messages.place(*row));
        }
    }

    fn read_items(&self, items: &[&RawValue], rows: &[Key<MessageRow>]) -> Vec<Item> {
        let rows = rows.iter().map(|row| &self.messages[*row]);
        let reasoning = rows.filter(|row| row.kind == REASONING && !is_open(row.status));
        let mut known = Reasonings::of(reasoning.map(|row| &row.detail));
        let mut read = Vec::new();
        for item in items.iter().filter_map(|raw| Item::read_from_snapshot(raw)) {
            if item.kind == REASONING && item.id.is_none() {
                read.extend(known.split(item));
            } else {
                read.push(item);
            }
        }
        read
    }

    /// The row that each item already has: by id, else by client id, else by order and text.
    fn pair(
        &self,
        turn: Key<TurnRow>,
        items: &[Item],
        rows: &[Key<MessageRow>],
    ) -> Vec<Option<Key<MessageRow>>> {
        let mut pairs: Vec<_> = items.iter().map(|item| self.find_item(turn, item)).collect();
        let mut taken: BTreeSet<_> = pairs.iter().flatten().copied().collect();
        let mut by_kind: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, item) in items.iter().enumerate() {
            if pairs[index].is_some() {
                continue;
            } else if item.kind == USER_MESSAGE && item.client_id.is_some() {
                let same_id = |row: &Key<_>| self.messages[*row].client_id == item.client_id;
                pairs[index] = rows.iter().copied().find(|row| same_id(row) && taken.insert(*row));
            } else {
                by_kind.entry(&item.kind).or_default().push(index);
            }
        }

        for (kind, indexes) in by_kind {
            // An item with a real id that no row has is not some other id's row.
            let positional = indexes.iter().all(|index| items[*index].id.is_none());
            let mut free = rows.to_vec();
            free.retain(|key| {
                let row = &self.messages[*key];
                row.kind == kind && !taken.contains(key) && (positional || row.item.is_none())
            });
            let candidates: Vec<_> = free.iter().map(|row| self.candidate(*row)).collect();
            let texts: Vec<_> = indexes.iter().map(|index| items[*index].text.as_str()).collect();
            let by_ordinal =
                positional && kind != REASONING && !self.turns.state(turn).partly_missed;
            for (index, row) in indexes.into_iter().zip(align(&candidates, &texts, by_ordinal)) {
                pairs[index] = row.map(|row| free[row]);
            }
        }
        pairs
    }

    fn candidate(&self, key: Key<MessageRow>) -> Candidate<'_> {
        let (row, state) = (&self.messages[key], self.messages.state(key));
        let streams = is_open(row.status) && row.kind != USER_MESSAGE;
        Candidate { text: &row.text, stream: streams.then_some(state.stream) }
    }

    /// What was seen live stands. A snapshot only finishes a row, or shows that input did arrive.
    fn learns_from(&self, row: Key<MessageRow>, item: &Item) -> bool {
        let unechoed = self.messages.state(row).input.is_some();
        unechoed || (!self.has_ended(row) && item.status != Status::InProgress)
    }

    /// Where in its thread a missed item belongs, given the rows of the items around it.
    fn missed_position(
        &self,
        turn: Key<TurnRow>,
        previous: Option<Key<MessageRow>>,
        following: Option<Key<MessageRow>>,
    ) -> usize {
        let state = self.turns.state(turn);
        let thread = self.threads.state(state.thread);
        let position = |row: &Key<MessageRow>| thread.messages.position(&self.messages, *row);
        let earliest = previous.as_ref().map_or(0, |row| position(row) + 1);
        if earliest == thread.messages.keys().len() {
            return earliest;
        }

        // Rows that the snapshot omits are on one side of the gap or the other.
        let after_gap = state.gap.and_then(|gap| {
            let first = state.messages.partition_point(|row| self.messages[*row].order < gap);
            state.messages.get(first).map(position)
        });
        let bounds = after_gap.into_iter().chain(following.as_ref().map(position));
        if let Some(before) = bounds.filter(|bound| *bound >= earliest).min() {
            return before;
        }
        let turns = &thread.turns.keys()[..=self.turn_position(turn)];
        let last_row =
            |turn: &Key<TurnRow>| self.turns.state(*turn).messages.iter().map(position).max();
        let lost = self.inputs_lost_before(turn).iter().map(position).max();
        turns.iter().rev().find_map(last_row).max(lost).map_or(0, |last| last + 1).max(earliest)
    }
}
