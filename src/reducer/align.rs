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
    let mut start = 0;
    for (item, text) in items.iter().enumerate() {
        let reworded = |row: &usize| rows[*row].stream.is_none() && !rows[*row].text.is_empty();
        let finished_unseen = |row: &usize| {
            rows[*row].stream.is_some_and(|stream| stream.could_become(rows[*row].text, text))
        };
        pairs[item] = pairs[item]
            .or_else(|| (start..ends[item]).find(reworded).filter(|_| by_ordinal))
            // The last, because earlier ones with the same start were abandoned by a retry.
            .or_else(|| (start..ends[item]).rfind(finished_unseen));
        start = pairs[item].map_or(start, |row| row + 1);
    }
    pairs
}

/// Cuts merged reasoning apart again wherever a piece is one of `known`, the details of the turn's
/// completed reasoning rows. Those that were used are removed from the front.
pub(super) fn split_reasoning(item: &Item, known: &mut VecDeque<&Map<String, Value>>) -> Vec<Item> {
    let (member, mut rest) = parts(&item.detail);
    let mut pieces = Vec::new();
    while let Some((used, start, length)) = known.iter().enumerate().find_map(|(index, detail)| {
        let row = parts(detail).1;
        let start =
            (0..rest.len()).find(|start| !row.is_empty() && rest[*start..].starts_with(row))?;
        Some((index, start, row.len()))
    }) {
        known.drain(..=used);
        pieces.extend([&rest[..start], &rest[start..start + length]]);
        rest = &rest[start + length..];
    }
    pieces.push(rest);
    pieces.retain(|piece| !piece.is_empty());
    if pieces.len() < 2 {
        return vec![item.clone()];
    }
    let piece = |parts: &[Value]| Item {
        text: parts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(PART_BREAK),
        detail: Map::from_iter([(member.to_owned(), parts.into())]),
        ..item.clone()
    };
    pieces.into_iter().map(piece).collect()
}

/// The member that a reasoning item's text comes from, and its parts.
fn parts(detail: &Map<String, Value>) -> (&'static str, &[Value]) {
    let list = |member| detail.get(member).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let member = if list("summary").is_empty() { "content" } else { "summary" };
    (member, list(member))
}
