//! Rows that know when they changed (CUR-1, CUR-2).
//!
//! A row can be changed only through its [`Table`], so no change can miss its version.

use std::{cmp::Ordering, collections::BTreeMap, marker::PhantomData, ops::Index};

use crate::Version;

/// A public row, and the private state that the reducer keeps beside it.
pub(super) trait Row: Clone + PartialEq {
    type State;

    fn version_mut(&mut self) -> &mut Version;

    /// The first key of the order in which rows are shown. Creation order is the second.
    fn occurred_at_ms(&self) -> i64 {
        0
    }
}

/// A row's place in its table, which is also its creation order.
pub(super) struct Key<R>(usize, PhantomData<fn() -> R>);

impl<R> Clone for Key<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Key<R> {}

impl<R> PartialEq for Key<R> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<R> Eq for Key<R> {}

impl<R> PartialOrd for Key<R> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<R> Ord for Key<R> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

pub(super) struct Table<R: Row> {
    rows: Vec<(R, R::State)>,
    changed: Vec<Key<R>>,
    /// Each row once, under its latest version, so that a poll costs what changed.
    by_version: BTreeMap<Version, Key<R>>,
}

impl<R: Row> Default for Table<R> {
    fn default() -> Self {
        Self { rows: Vec::new(), changed: Vec::new(), by_version: BTreeMap::new() }
    }
}

impl<R: Row> Table<R> {
    /// The creation order that the next row gets.
    pub fn next_order(&self) -> usize {
        self.rows.len()
    }

    pub fn insert(&mut self, row: R, state: R::State) -> Key<R> {
        let key = Key(self.rows.len(), PhantomData);
        self.rows.push((row, state));
        self.changed.push(key);
        key
    }

    /// Edits a row. It takes a new version only if the edit changed it.
    pub fn update(&mut self, key: Key<R>, edit: impl FnOnce(&mut R)) {
        let row = &mut self.rows[key.0].0;
        let before = row.clone();
        edit(row);
        if *row != before {
            self.changed.push(key);
        }
    }

    /// A row that the caller is sure to change. Unlike [`Self::update`] it copies nothing, which
    /// keeps a long stream of deltas linear.
    pub fn touch(&mut self, key: Key<R>) -> &mut R {
        self.changed.push(key);
        &mut self.rows[key.0].0
    }

    pub fn state(&self, key: Key<R>) -> &R::State {
        &self.rows[key.0].1
    }

    pub fn state_mut(&mut self, key: Key<R>) -> &mut R::State {
        &mut self.rows[key.0].1
    }

    pub fn keys(&self) -> impl Iterator<Item = Key<R>> + use<R> {
        (0..self.rows.len()).map(|index| Key(index, PhantomData))
    }

    /// What rows are sorted by for display (MSG-2).
    pub fn place(&self, key: Key<R>) -> (i64, Key<R>) {
        (self[key].occurred_at_ms(), key)
    }

    /// Gives each row that changed the next version, and shows it to `each`. Doing this once a
    /// record leaves no number that a reader could never see.
    pub fn commit(&mut self, counter: &mut Version, mut each: impl FnMut(&R, &mut R::State)) {
        self.changed.sort_unstable();
        self.changed.dedup();
        for key in self.changed.drain(..) {
            let (row, state) = &mut self.rows[key.0];
            counter.0 += 1;
            self.by_version.remove(&std::mem::replace(row.version_mut(), *counter));
            self.by_version.insert(*counter, key);
            each(row, state);
        }
    }

    /// The rows whose latest change is after `version`, in display order.
    pub fn after(&self, version: Version) -> Vec<R> {
        let newer = self.by_version.iter().rev().take_while(|(changed, _)| **changed > version);
        let mut keys: Vec<_> = newer.map(|(_, key)| *key).collect();
        keys.sort_unstable_by_key(|key| self.place(*key));
        keys.into_iter().map(|key| self[key].clone()).collect()
    }
}

impl<R: Row> Index<Key<R>> for Table<R> {
    type Output = R;

    fn index(&self, key: Key<R>) -> &R {
        &self.rows[key.0].0
    }
}
