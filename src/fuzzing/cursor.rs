//! Readers that poll and reload at any points (CUR-1, CUR-2, CUR-3).

use arbitrary::Arbitrary;

use super::{Check, Plan, pick, sessions::SESSIONS};
use crate::{Recording, Reducer, Session, Version};

/// A session, and when two readers look at it.
#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct Cursor {
    looks: Vec<Look>,
    source: Source,
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub enum Source {
    Real(u16),
    Generated(Plan),
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct Look {
    /// How many records are applied first.
    after: u8,
    second_reader: bool,
    /// The reader throws its copy away, and reads at 0.
    reload: bool,
}

impl Check for Cursor {
    fn check(&self) {
        let recording = self.session();
        let mut reducer = Reducer::for_recording(&recording.header);
        let mut records = recording.records.iter();
        let mut readers = [Vec::new(), Vec::new()];
        for look in &self.looks {
            for record in records.by_ref().take(usize::from(look.after % 8)) {
                let before = versions(&reducer);
                reducer.apply(record);
                assert_no_gap(&reducer, &before);
            }
            let reader = &mut readers[usize::from(look.second_reader)];
            if look.reload {
                reader.clear();
            }
            poll(reader, &reducer);
            if records.len() == 0 {
                break;
            }
        }
        records.for_each(|record| _ = reducer.apply(record));
        let whole = reducer.projection().sessions;
        for reader in &mut readers {
            poll(reader, &reducer);
            assert_eq!(*reader, whole, "CUR-2: polling differs from one read");
        }
    }

    fn recording(&self) -> Option<Recording> {
        Some(self.session().into_owned())
    }
}

impl Cursor {
    fn session(&self) -> std::borrow::Cow<'static, Recording> {
        match &self.source {
            Source::Real(number) => std::borrow::Cow::Borrowed(&pick(&SESSIONS, *number).recording),
            Source::Generated(plan) => {
                std::borrow::Cow::Owned(plan.recording().expect("a plan has a recording"))
            }
        }
    }
}

fn versions(reducer: &Reducer) -> Vec<Version> {
    let version = |root| reducer.changes(root, Version(u64::MAX)).map(|session| session.version);
    reducer.roots().filter_map(|root| version(root)).collect()
}

/// The rows that one record changed hold exactly the next numbers.
fn assert_no_gap(reducer: &Reducer, before: &[Version]) {
    for (index, root) in reducer.roots().enumerate() {
        let from = before.get(index).copied().unwrap_or_default();
        let changes = reducer.changes(root, from).expect("a root has a session");
        let mut taken: Vec<_> = changes.threads.iter().map(|row| row.version.0).collect();
        taken.extend(changes.turns.iter().map(|row| row.version.0));
        taken.extend(changes.messages.iter().map(|row| row.version.0));
        taken.extend(changes.approvals.iter().map(|row| row.version.0));
        taken.sort_unstable();
        assert_eq!(taken, Vec::from_iter(from.0 + 1..=changes.version.0), "CUR-1");
    }
}

fn poll(copies: &mut Vec<Session>, reducer: &Reducer) {
    for (index, root) in reducer.roots().enumerate() {
        let cursor = copies.get(index).map(|copy| copy.version).unwrap_or_default();
        let changes = reducer.changes(root, cursor).expect("a root has a session");
        let Some(copy) = copies.get_mut(index) else {
            copies.push(changes);
            continue;
        };
        copy.version = changes.version;
        merge(&mut copy.threads, changes.threads, |a, b| a.id == b.id, |row| (0, row.order));
        let same_turn =
            |a: &crate::TurnRow, b: &crate::TurnRow| a.thread == b.thread && a.id == b.id;
        merge(&mut copy.turns, changes.turns, same_turn, |row| (row.occurred_at_ms, row.order));
        merge(
            &mut copy.messages,
            changes.messages,
            |a, b| a.id == b.id,
            |row| (row.occurred_at_ms, row.order),
        );
        merge(&mut copy.approvals, changes.approvals, |a, b| a.id == b.id, |row| (0, row.order));
    }
}

fn merge<R>(
    rows: &mut Vec<R>,
    changed: Vec<R>,
    same: impl Fn(&R, &R) -> bool,
    place: impl Fn(&R) -> (i64, usize),
) {
    rows.retain(|old| changed.iter().all(|new| !same(old, new)));
    rows.extend(changed);
    rows.sort_by_key(place);
}
