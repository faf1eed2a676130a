//! Pairs a snapshot's items with the rows that they already have, where ids cannot (MSG-4).
//!
//! Codex 0.142.5 renumbers items, leaves out partial and empty ones, and merges adjacent reasoning.
//! What survives is their order and their text.

use std::collections::{HashMap, VecDeque};

use serde_json::{Map, Value};

use super::item::{Item, PART_BREAK};

/// How much of a row's streamed text can be trusted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    /// Every delta so far was seen.
    Whole,
    /// The first so many bytes are the text's start. What follows may have holes.
    Head(usize),
    /// Its start was missed.
    Tail,
    /// Its start was missed, and the first so many bytes are one piece of its middle.
    Middle(usize),
}

impl Stream {
    pub fn broken_at(self, length: usize) -> Self {
        match self {
            Self::Whole => Self::Head(length),
            Self::Tail => Self::Middle(length),
            broken => broken,
        }
    }

    /// Whether a row that shows `partial` could be the item whose full text is `full`.
    fn could_become(self, partial: &str, full: &str) -> bool {
        let first = |length| partial.get(..length).unwrap_or_default();
        match self {
            // Its completion would have been seen, so it can only be about to arrive.
            Self::Whole => partial == full,
            Self::Tail => full.ends_with(partial),
            Self::Head(length) => full.starts_with(first(length)),
            Self::Middle(length) => full.contains(first(length)),
        }
    }
}

/// A row that an item might be.
pub(super) struct Candidate<'a> {
    pub text: &'a str,
    /// None if the text is final.
    pub stream: Option<Stream>,
}

/// For each of `items`, the index of its row. Both lists are of one kind, in one turn, in order.
///
/// `by_ordinal` pairs what is left over by position. That is safe only if no frame was missed.
pub(super) fn align(
    rows: &[Candidate<'_>],
    items: &[&str],
    by_ordinal: bool,
) -> Vec<Option<usize>> {
    let mut pairs = vec![None; items.len()];

    // The final rows are a subsequence of the items, so taking the earliest equal text is safe.
    let mut places: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for (index, text) in items.iter().enumerate() {
        places.entry(text).or_default().push_back(index);
    }
    let mut next_item = 0;
    for (index, row) in rows.iter().enumerate().filter(|(_, row)| row.stream.is_none()) {
        let Some(places) = places.get_mut(row.text) else { continue };
        if let Some(item) =
            std::iter::from_fn(|| places.pop_front()).find(|item| *item >= next_item)
        {
            pairs[item] = Some(index);
            next_item = item + 1;
        }
    }

    // Any other item can only be a row between those of its neighbours.
    let mut ends = vec![rows.len(); items.len()];
    for item in (1..items.len()).rev() {
        ends[item - 1] = pairs[item].unwrap_or(ends[item]);
    }
    let places = |is_it: fn(&Candidate<'_>) -> bool| {
        Vec::from_iter((0..rows.len()).filter(|row| is_it(&rows[*row])))
    };
    let reworded = places(|row| row.stream.is_none() && !row.text.is_empty());
    let open = places(|row| row.stream.is_some());
    let mut start = 0;
    for (item, text) in items.iter().enumerate() {
        let between = |places: &[usize]| {
            let [from, to] =
                [start, ends[item].max(start)].map(|end| places.partition_point(|row| *row < end));
            from..to
        };
        let finished_unseen = |row: &usize| {
            rows[*row].stream.is_some_and(|stream| stream.could_become(rows[*row].text, text))
        };
        pairs[item] = pairs[item]
            .or_else(|| reworded[between(&reworded)].first().copied().filter(|_| by_ordinal))
            // The last, because earlier ones with the same start were abandoned by a retry.
            .or_else(|| open[between(&open)].iter().copied().rfind(finished_unseen));
        start = pairs[item].map_or(start, |row| row + 1);
    }
    pairs
}

/// A turn's completed reasoning rows, by which merged reasoning is cut apart again.
#[derive(Default)]
pub(super) struct Reasonings<'a> {
    /// Under its first part, the number and the parts of each row.
    rows: HashMap<&'a Value, Vec<(usize, &'a [Value])>>,
    /// Those before this have been used or passed over.
    next: usize,
}

impl<'a> Reasonings<'a> {
    pub fn of(details: impl Iterator<Item = &'a Map<String, Value>>) -> Self {
        let mut known = Self::default();
        let rows = details.map(|detail| parts(detail).1).filter(|parts| !parts.is_empty());
        rows.enumerate().for_each(|row| known.rows.entry(&row.1[0]).or_default().push(row));
        known
    }

    /// Cuts `item` wherever a piece is one of the rows.
    pub fn split(&mut self, mut item: Item) -> Vec<Item> {
        let detail = std::mem::take(&mut item.detail);
        let ((member, mut rest), mut pieces) = (parts(&detail), Vec::new());
        while let Some((number, start, length)) = self.earliest_in(rest) {
            self.next = number + 1;
            pieces.extend([&rest[..start], &rest[start..start + length]]);
            rest = &rest[start + length..];
        }
        pieces.push(rest);
        pieces.retain(|piece| !piece.is_empty());
        if pieces.len() < 2 {
            return vec![Item { detail, ..item }];
        }
        item.text = String::new();
        let piece = |parts: &[Value]| Item {
            text: parts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(PART_BREAK),
            detail: Map::from_iter([(member.to_owned(), parts.into())]),
            ..item.clone()
        };
        pieces.into_iter().map(piece).collect()
    }

    /// The number of the earliest row that `parts` holds, where it first does, and its length.
    fn earliest_in(&self, parts: &[Value]) -> Option<(usize, usize, usize)> {
        let mut earliest = None;
        for (start, part) in parts.iter().enumerate() {
            let rows = self.rows.get(part).map_or(&[][..], Vec::as_slice);
            let mut unused = rows[rows.partition_point(|(number, _)| *number < self.next)..].iter();
            let found = unused.find(|(_, row)| parts[start..].starts_with(row));
            earliest = earliest
                .into_iter()
                .chain(found.map(|(number, row)| (*number, start, row.len())))
                .min();
            if earliest.is_some_and(|(number, ..)| number == self.next) {
                break;
            }
        }
        earliest
    }
}

/// The member that a reasoning item's text comes from, and its parts.
fn parts(detail: &Map<String, Value>) -> (&'static str, &[Value]) {
    let list = |member| detail.get(member).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let member = if list("summary").is_empty() { "content" } else { "summary" };
    (member, list(member))
}
