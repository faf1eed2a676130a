//! Shortens the expected and the actual texts of a member for a report, so that their difference stays in sight.

use super::Violation;
use crate::platform::terminal::{excerpt, shorten};

const ROWS_SHOWN: usize = 24;
const CHARS_SHOWN: usize = 80;

/// How much stands before the row, or the character, at which the two sides part.
const ROWS_BEFORE: usize = 4;
const CHARS_BEFORE: usize = 24;

#[derive(Default)]
pub struct Cell<'a> {
    pub label: Option<&'a str>,
    /// With a label and nothing here, it is null.
    pub text: Option<&'a str>,
    /// It stands in place of all that.
    pub word: Option<&'a str>,
    pub is_optional: bool,
}

impl<'a> Cell<'a> {
    pub fn word(word: &'a str) -> Self {
        Self { word: Some(word), ..Self::default() }
    }

    pub fn text(text: Option<&'a str>) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn labelled(label: &'a str, text: Option<&'a str>) -> Self {
        Self { label: Some(label), text, ..Self::default() }
    }

    fn trimmed(&self) -> &'a str {
        self.text.unwrap_or_default().trim()
    }

    /// `others` are the cells that it may be taken for.
    fn line(&self, others: &[Self]) -> String {
        if let Some(word) = self.word {
            return word.into();
        }
        let label = self.label.map(|label| format!("{}: ", shorten(label, 20))).unwrap_or_default();
        let text = self.text.map_or("null".into(), |_| format!("{:?}", self.excerpt(others)));
        let remark = if self.is_optional { " (or not)" } else { "" };
        format!("{label}{text}{remark}")
    }

    /// Its start or, if another text has the same start, the place at which the two part.
    fn excerpt(&self, others: &[Self]) -> String {
        let own = self.trimmed();
        let shared = |other: &Self| {
            own.chars().zip(other.trimmed().chars()).take_while(|(own, other)| own == other).count()
        };
        let different = others.iter().filter(|other| other.trimmed() != own);
        let parting = different.map(shared).max().unwrap_or_default();
        let skipped = if parting + CHARS_BEFORE > CHARS_SHOWN { parting - CHARS_BEFORE } else { 0 };
        let start = own.char_indices().nth(skipped).map_or(0, |(offset, _)| offset);
        excerpt(own, start, CHARS_SHOWN)
    }
}

/// The lines of the two sides.
pub fn columns(
    expected: &[Cell<'_>],
    actual: &[Cell<'_>],
    violation: Option<&Violation>,
) -> [Vec<String>; 2] {
    let Some(violation) = violation else {
        return [expected, actual].map(|cells| column(cells, &[], cells.len()));
    };
    let [wanted_row, shown_row] = rows_at_fault(expected, actual, violation.text.as_deref());
    [column(expected, actual, wanted_row), column(actual, expected, shown_row)]
}

/// The first row of each side at which the two part or, before that, which has the text at fault.
fn rows_at_fault(expected: &[Cell<'_>], actual: &[Cell<'_>], text: Option<&str>) -> [usize; 2] {
    let is_same = |(one, other): &(&Cell<'_>, &Cell<'_>)| {
        one.label == other.label && one.trimmed() == other.trimmed()
    };
    let parting = expected.iter().zip(actual).take_while(is_same).count();
    let has_text = |cell: &Cell<'_>| text.is_some_and(|text| cell.trimmed().contains(text));
    [expected, actual].map(|cells| {
        cells[parting..].iter().position(has_text).map_or(parting, |offset| parting + offset)
    })
}

/// The lines around the row `wanted`.
fn column(cells: &[Cell<'_>], others: &[Cell<'_>], wanted: usize) -> Vec<String> {
    if cells.is_empty() {
        return vec!["none".into()];
    }
    let start = wanted.saturating_sub(ROWS_BEFORE).min(cells.len().saturating_sub(ROWS_SHOWN));
    let end = cells.len().min(start + ROWS_SHOWN);
    let mut lines = Vec::new();
    if start > 0 {
        lines.push(format!("({start} earlier rows)"));
    }
    lines.extend(cells[start..end].iter().map(|cell| cell.line(others)));
    if end < cells.len() {
        lines.push(format!("({} later rows)", cells.len() - end));
    }
    lines
}
