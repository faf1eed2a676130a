//! Counts what the reducer cannot use, in bounded memory (UNK-1, UNK-4).

use std::collections::BTreeMap;

use crate::{Degraded, Reason};

/// Names beyond this many are counted together, with no name.
pub const MAX_DEGRADED_NAMES: usize = 256;

/// Longer names are cut to this many characters.
const MAX_NAME_CHARS: usize = 200;

#[derive(Clone, Default)]
pub(super) struct Tally(BTreeMap<(Reason, Option<String>, Option<String>), u64>);

impl Tally {
    /// Counts one occurrence, and returns it to be logged.
    pub fn count(&mut self, reason: Reason, method: Option<&str>, value: Option<&str>) -> Degraded {
        let cut = |name: &str| name.chars().take(MAX_NAME_CHARS).collect::<String>();
        let (method, value) = (method.map(cut), value.map(cut));
        let mut key = (reason, method.clone(), value.clone());
        if self.0.len() >= MAX_DEGRADED_NAMES && !self.0.contains_key(&key) {
            key = (reason, None, None);
        }
        *self.0.entry(key).or_default() += 1;
        Degraded { reason, method, value, count: 1 }
    }

    pub fn into_rows(self) -> Vec<Degraded> {
        let row = |((reason, method, value), count)| Degraded { reason, method, value, count };
        self.0.into_iter().map(row).collect()
    }
}
