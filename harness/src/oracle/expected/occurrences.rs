//! Narrows down which texts may stand in which others. A long transcript has too many to try every pair.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::text::ExpectedText;

/// It knows a text only by its [`ExpectedText::key`], so what it gives has to be checked.
pub struct Occurrences<'a> {
    /// For each key, the indexes of the texts that have it.
    holders: HashMap<&'a [u8], Vec<usize>>,
}

impl<'a> Occurrences<'a> {
    /// `searched` are the reduced texts to look in, each with its index.
    pub fn of<'b>(
        sought: impl Iterator<Item = &'a ExpectedText>,
        searched: impl Iterator<Item = (usize, &'b str)>,
    ) -> Self {
        let mut keys = Vec::from_iter(sought.filter_map(ExpectedText::key));
        keys.sort_unstable();
        keys.dedup();
        // That kind is the quickest to build.
        let finder =
            AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&keys);
        let finder = finder.expect("the keys are short");
        let mut holders = vec![Vec::new(); keys.len()];
        for (index, text) in searched {
            for found in finder.find_overlapping_iter(text) {
                let own = &mut holders[found.pattern().as_usize()];
                if own.last() != Some(&index) {
                    own.push(index);
                }
            }
        }
        Self { holders: keys.into_iter().zip(holders).collect() }
    }

    /// The indexes of the texts that may have `sought`, in order.
    pub fn holders(&self, sought: &ExpectedText) -> &[usize] {
        sought.key().and_then(|key| self.holders.get(key)).map_or(&[], Vec::as_slice)
    }
}
