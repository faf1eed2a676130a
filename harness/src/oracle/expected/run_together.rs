//! Finds two messages, or two attempts at one, that stand on one line with nothing between them.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use super::form::Form;
use super::text::{ExpectedText, ShownText};
use crate::oracle::Violation;
use crate::platform::terminal::{excerpt, shorten};
use crate::protocol::Rule;

const LINE_BREAKS: [char; 4] = ['\n', '\r', '\u{2028}', '\u{2029}'];

/// What a chat's thread has said.
pub struct Said<'a> {
    texts: &'a [ExpectedText],
    /// Those that a completed message has taken the place of, the longest first.
    deltas: Vec<&'a str>,
    form: Form,
}

/// Where a text stands in a row.
struct Place<'a> {
    bytes: Range<usize>,
    text: &'a ExpectedText,
}

impl<'a> Said<'a> {
    pub fn new(texts: &'a [ExpectedText], deltas: &'a [String], form: Form) -> Self {
        Self { texts, deltas: longest_first(deltas.iter()), form }
    }

    /// No texts but the `candidates` can be in the row.
    pub fn run_together(
        &self,
        row: &ShownText<'_>,
        candidates: Vec<&'a ExpectedText>,
    ) -> Option<Violation> {
        let places = self.places_in(row, candidates);
        let mut pairs = places.windows(2);
        let joined = pairs.find_map(|pair| self.joined_pair(row.text, &pair[0], &pair[1]));
        let violation = joined
            .or_else(|| places.iter().find_map(|place| self.stray_deltas(row.text, place)))?;
        if self.is_within_one_text(&row.reduced) { None } else { Some(violation) }
    }

    /// In order. Where two overlap, the longer counts.
    fn places_in(&self, row: &ShownText<'_>, mut texts: Vec<&'a ExpectedText>) -> Vec<Place<'a>> {
        texts.retain(|text| {
            (row.role.is_none() || text.role.fits(row))
                && !text.is_long()
                && text.is_in(&row.reduced)
        });
        if texts.is_empty() {
            return Vec::new();
        }
        texts.sort_by_key(|text| (Reverse(text.reduced().len()), text.is_partial));
        let offsets = self.form.offsets(row.text);
        let mut places: Vec<Place<'_>> = Vec::new();
        for text in texts {
            for found in text.places_in(&row.reduced) {
                let bytes = offsets[found.start]..offsets[found.end - 1] + 1;
                let is_apart = |other: &Place<'_>| {
                    other.bytes.end <= bytes.start || bytes.end <= other.bytes.start
                };
                if places.iter().all(is_apart) {
                    places.push(Place { bytes, text });
                }
            }
        }
        places.sort_by_key(|place| place.bytes.start);
        places
    }

    fn joined_pair(&self, row: &str, first: &Place<'_>, second: &Place<'_>) -> Option<Violation> {
        let between = &row[first.bytes.end..second.bytes.start];
        let both = &row[first.bytes.start..second.bytes.end];
        let is_attempt = first.text.is_partial;
        // A rendered text may have a space where its screen has a new paragraph.
        let may_be_apart =
            self.form == Form::Rendered && !is_attempt && between.contains(char::is_whitespace);
        let is_inside_a_word = row[..first.bytes.start].ends_with(char::is_alphanumeric)
            || row[second.bytes.end..].starts_with(char::is_alphanumeric);
        if between.contains(LINE_BREAKS)
            || !self.form.reduce(between).trim().is_empty()
            || may_be_apart
            || (is_inside_a_word && !(first.text.is_distinctive() && second.text.is_distinctive()))
            || self.is_within_one_text(&self.form.reduce(both))
        {
            return None;
        }
        let (rule, what) = match is_attempt {
            true => (Rule::MSG_3, "a cut-off message and the next"),
            false => (Rule::MSG_8, "two messages"),
        };
        let message = format!("{what} run together on one line: {:?}", around(row, &first.bytes));
        let violation = Violation::in_view(rule, message).with_symptom(Violation::RUN_TOGETHER);
        Some(violation.about(&second.text.text))
    }

    /// The rest of a message's line, on either side, is made of deltas.
    fn stray_deltas(&self, row: &str, place: &Place<'_>) -> Option<Violation> {
        let before = row[..place.bytes.start].rsplit(LINE_BREAKS).next()?;
        let after = row[place.bytes.end..].split(LINE_BREAKS).next()?;
        let line_start = place.bytes.start - before.len();
        let line = &row[line_start..place.bytes.end + after.len()];
        let is_stray = |part: &&str| is_made_of(part, &self.deltas) && !self.is_a_text(part);
        let stray = [before, after].into_iter().find(is_stray)?;
        if self.is_within_one_text(self.form.reduce(line).trim()) {
            return None;
        }
        let message = format!(
            "{:?} was streamed, and stands again beside the message: {:?}",
            shorten(stray.trim(), 80),
            excerpt(row, line_start, line.chars().count().min(160))
        );
        Some(Violation::in_view(Rule::MSG_3, message).about(&place.text.text))
    }

    fn is_within_one_text(&self, reduced: &str) -> bool {
        self.texts.iter().any(|text| text.reduced().contains(reduced))
    }

    /// Whether it has a whole text, so that it is a matter for the pairs.
    fn is_a_text(&self, part: &str) -> bool {
        let reduced = self.form.reduce(part);
        self.texts.iter().any(|text| text.is_in(&reduced))
    }
}

/// Trimmed, each once, and with none that is blank.
pub fn longest_first<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut taken = HashSet::new();
    let texts =
        texts.map(|text| text.trim()).filter(|text| !text.is_empty() && taken.insert(*text));
    let mut texts = Vec::from_iter(texts);
    texts.sort_by_key(|text| Reverse(text.len()));
    texts
}

/// `deltas` has the longest first.
pub fn is_made_of(part: &str, deltas: &[&str]) -> bool {
    if !part.contains(char::is_alphanumeric) {
        return false;
    }
    let mut rest = part.to_owned();
    for delta in deltas {
        if rest.contains(delta) {
            rest = rest.replace(delta, "");
        }
    }
    rest.trim().is_empty()
}

/// The end of a text in a row, and what follows it.
fn around(row: &str, bytes: &Range<usize>) -> String {
    let start = row[..bytes.end].char_indices().nth_back(40).map_or(0, |(offset, _)| offset);
    excerpt(row, start.max(bytes.start), 100)
}
