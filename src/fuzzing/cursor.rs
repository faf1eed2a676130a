//! Readers that poll and reload at any points (CUR-1, CUR-2, CUR-3).

use std::borrow::Cow;

use arbitrary::Arbitrary;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Check, Plan, mark, marks, pick,
    real_sessions::{self, SESSIONS, reduce_records},
};
use crate::{Recording, Reducer, Session, Version};

/// A session, and when two readers look at it.
#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct Cursor {
    session: u16,
    /// Each look, and how many records are applied between the last and it.
    looks: Vec<(u8, Look)>,
    /// Takes the real session's place.
    generated: Option<Plan>,
}

#[derive(Arbitrary, Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct Look {
    second_reader: bool,
    /// The reader throws its copy away, and reads at 0.
    reload: bool,
}

impl Cursor {
    fn session(&self) -> Cow<'static, Recording> {
        match &self.generated {
            Some(plan) => Cow::Owned(plan.session()),
            None => Cow::Borrowed(&pick(&SESSIONS, self.session).recording),
        }
    }

    /// Each look, and the number of records before it.
    fn looks(&self, records: usize) -> Vec<(usize, Look)> {
        let looks = self.looks.iter().scan(0, |at, (gap, look)| {
            *at += usize::from(gap % 8);
            Some((*at, *look))
        });
        looks.take_while(|(at, _)| *at <= records).collect()
    }
}

impl Check for Cursor {
    const MAX_BYTES: usize = 256;

    fn seeds() -> Vec<Vec<u8>> {
        real_sessions::seeds()
    }

    fn check(&self) {
        let recording = self.session();
        check_readers(&recording, &self.looks(recording.records.len()));
    }

    fn recording(&self) -> Option<Recording> {
        let mut recording = self.session().into_owned();
        for (at, look) in self.looks(recording.records.len()).into_iter().rev() {
            recording.records.insert(at, mark(json!(look)));
        }
        Some(recording)
    }

    fn recheck(recording: &Recording) {
        let look = |(at, mark)| Some((at, Look::deserialize(mark).ok()?));
        check_readers(recording, &marks(recording).filter_map(look).collect::<Vec<_>>());
    }
}

fn check_readers(recording: &Recording, looks: &[(usize, Look)]) {
    let Recording { header, records } = recording;
    let mut reducer = Reducer::for_recording(header);
    let mut readers = [Vec::new(), Vec::new()];
    let mut applied = 0;
    let mut reloaded = false;
    for (at, look) in looks {
        for record in &records[std::mem::replace(&mut applied, *at)..*at] {
            let before = versions(&reducer);
            reducer.apply(record);
            assert_no_gap(&reducer, &before);
        }
        let reader = &mut readers[usize::from(look.second_reader)];
        if look.reload {
            reader.clear();
        }
        poll(reader, &reducer);
        // Once a run, since a load costs as much as the run itself.
        if look.reload && !std::mem::replace(&mut reloaded, true) {
            let again = reduce_records(header, &records[..*at]);
            assert_eq!(*reader, again.sessions, "CUR-3: two loads of one history differ");
        }
    }
    records[applied..].iter().for_each(|record| _ = reducer.apply(record));
    let whole = reducer.projection().sessions;
    for reader in &mut readers {
        poll(reader, &reducer);
        assert_eq!(*reader, whole, "CUR-2: polling differs from one read");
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
