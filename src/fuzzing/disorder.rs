//! A real session in which some frames of the server come late, early or twice (MSG-11).

use std::collections::BTreeMap;

use arbitrary::Arbitrary;
use serde_json::{Value, json};

use super::{Check, monitor::Monitor, pick, real_sessions::SESSIONS};
use crate::{Record, Recording, Side};

/// A session, and what goes wrong with its frames.
#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct Disorder {
    session: u16,
    slips: Vec<Slip>,
}

#[derive(Arbitrary, Debug)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub struct Slip {
    /// Which of the server's frames.
    frame: u16,
    /// By how many of them it slips.
    distance: u8,
    kind: Kind,
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(proptest_derive::Arbitrary))]
pub enum Kind {
    Late,
    Early,
    Twice,
    /// The second time, it says something else of the same item, turn or thread.
    Reworded,
}

impl Check for Disorder {
    const MAX_BYTES: usize = 64;

    /// Each kind of slip, near and far, for each method and type of item that codex has sent.
    fn seeds() -> Vec<Vec<u8>> {
        let mut sources = BTreeMap::new();
        for (session, real) in (0u16..).zip(&*SESSIONS) {
            let records = &real.recording.records;
            for (number, at) in (0u16..).zip(servers_frames(records)) {
                let frame = records[at].json().unwrap_or_default();
                let sort = format!("{} {}", frame["method"], frame["params"]["item"]["type"]);
                sources.entry(sort).or_insert([session, number].map(u16::to_le_bytes));
            }
        }
        let mut seeds = Vec::new();
        for [session, frame] in sources.into_values() {
            // `arbitrary` takes a variant by the last of four bytes.
            for (kind, distance) in [0, 64, 128, 192].into_iter().flat_map(|n| [(n, 1), (n, 12)]) {
                seeds.push([&session[..], &[1], &frame, &[distance, 0, 0, 0, kind]].concat());
            }
        }
        seeds
    }

    fn check(&self) {
        self.recording().iter().for_each(Self::recheck);
    }

    fn recording(&self) -> Option<Recording> {
        let mut recording = pick(&SESSIONS, self.session).recording.clone();
        for slip in &self.slips {
            slip.apply(&mut recording.records);
        }
        Some(recording)
    }

    fn recheck(recording: &Recording) {
        let mut monitor = Monitor::new(&recording.header);
        for record in &recording.records {
            monitor.apply(record);
        }
        monitor.finish();
    }

    /// Without its `open`, a connection's frames could be taken for those of an older one.
    fn can_spare(record: &Record<'_>) -> bool {
        record.frame().is_some()
    }
}

impl Slip {
    fn apply(&self, records: &mut Vec<Record<'static>>) {
        let frames = servers_frames(records);
        if frames.is_empty() {
            return;
        }
        let number = usize::from(self.frame) % frames.len();
        let distance = usize::from(self.distance % 32);
        let from = frames[number];
        let beside = match self.kind {
            Kind::Early => frames[number.saturating_sub(distance)],
            _ => frames[(number + distance).min(frames.len() - 1)],
        };
        // It comes on the connection of its new place.
        let mut copy = records[beside].beside(records[from].body.clone());
        if self.kind == Kind::Reworded {
            copy.edit(reword);
        }
        match self.kind {
            Kind::Early => {
                records.remove(from);
                records.insert(beside, copy);
            }
            Kind::Late => {
                records.insert(beside + 1, copy);
                records.remove(from);
            }
            Kind::Twice | Kind::Reworded => records.insert(beside + 1, copy),
        }
    }
}

/// The index of each.
fn servers_frames(records: &[Record<'_>]) -> Vec<usize> {
    let is_servers = |at: &usize| matches!(records[*at].frame(), Some((Side::Server, _)));
    (0..records.len()).filter(is_servers).collect()
}

/// Changes what a frame says, and none of its ids.
fn reword(frame: &mut Value) {
    let changes = [
        ("/params/item/text", json!("Other words.")),
        ("/params/item/aggregatedOutput", json!("Other output.")),
        ("/params/item/status", json!("interrupted")),
        ("/params/item/changes/0/path", json!("/other")),
        ("/params/turn/status", json!("inProgress")),
        ("/params/tokenUsage/total/totalTokens", json!(1)),
        ("/params/threadName", Value::Null),
        ("/params/plan", json!([])),
        ("/params/diff", json!("")),
    ];
    for (pointer, value) in changes {
        if let Some(place) = frame.pointer_mut(pointer) {
            *place = value;
        }
    }
}
