//! Finds the notifications that a client gets twice, since it listens to one server on two connections.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use codex_projection::Frame;

use crate::protocol::PairedFrame;

/// For each open connection, how often it has had each notification.
#[derive(Default)]
pub struct Repeats(HashMap<u32, HashMap<u64, usize>>);

impl Repeats {
    /// Says whether another connection has had it already.
    pub fn take(&mut self, paired: &PairedFrame<'_>) -> bool {
        let Frame::Notification { method, params } = &paired.frame else { return false };
        let mut hasher = DefaultHasher::new();
        (paired.record.proc, method, params.get()).hash(&mut hasher);
        let key = hasher.finish();
        let most = self.0.values().filter_map(|counts| counts.get(&key)).max().copied();
        let own = self.0.entry(paired.record.conn).or_default().entry(key).or_default();
        *own += 1;
        most >= Some(*own)
    }

    pub fn close(&mut self, connection: u32) {
        self.0.remove(&connection);
    }

    pub fn close_all(&mut self) {
        self.0.clear();
    }
}
