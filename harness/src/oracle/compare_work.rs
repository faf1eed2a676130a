//! The members of a view that show the agent's work: tools, the texts of cards, an error and steps.

use super::compare::{ANY, MemberComparison, missing};
use super::expected::{ExpectedAsks, ExpectedError, ExpectedSteps, ExpectedTools};
use super::table::Cell;
use super::view::View;

pub fn tools(expected: Option<&ExpectedTools>, view: &View) -> MemberComparison {
    let wanted = expected.map(|expected| {
        let shown_kinds = expected.tools.iter().filter(|tool| tool.is_shown_kind);
        let cells = shown_kinds.map(|tool| Cell {
            is_optional: !tool.is_required,
            ..Cell::labelled(tool.statuses[0].word(), Some(&tool.subject.text))
        });
        cells.collect()
    });
    let violation = match &view.tools {
        Some(rows) => expected.and_then(|expected| expected.violation(rows)),
        None => missing("tools"),
    };
    let rows = view.tools.iter().flatten();
    let actual = rows.map(|row| Cell::labelled(row.status.word(), row.text.as_deref()));
    MemberComparison::of_texts("tools", or_any(wanted), actual.collect(), violation)
}

pub fn asks(expected: Option<&ExpectedAsks>, view: &View) -> MemberComparison {
    let wanted = expected.map(|expected| {
        expected.cards.iter().flatten().map(|subject| Cell::text(Some(&subject.text))).collect()
    });
    let violation = match &view.asks {
        Some(asks) => expected.and_then(|expected| expected.violation(asks, view.cards?)),
        None => missing("asks"),
    };
    let actual = view.asks.iter().flatten().map(|ask| Cell::text(Some(ask)));
    MemberComparison::of_texts("asks", or_any(wanted), actual.collect(), violation)
}

pub fn error(expected: Option<&ExpectedError>, view: &View) -> MemberComparison {
    let wanted = expected.map(|expected| match expected {
        ExpectedError::Reason(reason) => vec![Cell::text(Some(&reason.text))],
        ExpectedError::Null(_) => vec![Cell::text(None)],
        ExpectedError::NoneOf(_) => vec![Cell::word("none of an earlier turn")],
    });
    let violation = expected.and_then(|expected| expected.violation(view.error.as_deref()));
    let actual = vec![Cell::text(view.error.as_deref())];
    MemberComparison::of_texts("error", or_any(wanted), actual, violation)
}

pub fn steps(expected: Option<&ExpectedSteps>, view: &View) -> MemberComparison {
    let label = |is_done| if is_done { "done" } else { "not done" };
    let wanted = expected.map(|expected| {
        let cells = expected.steps.iter().map(|step| Cell {
            is_optional: expected.may_be_hidden,
            ..Cell::labelled(label(step.is_done), Some(&step.text))
        });
        cells.collect()
    });
    let shown = view.steps.as_deref().unwrap_or_default();
    let violation = expected.and_then(|expected| expected.violation(shown));
    let actual = shown.iter().map(|step| Cell::labelled(label(step.done), step.text.as_deref()));
    MemberComparison::of_texts("steps", or_any(wanted), actual.collect(), violation)
}

fn or_any(cells: Option<Vec<Cell<'_>>>) -> Vec<Cell<'_>> {
    cells.unwrap_or_else(|| vec![Cell::word(ANY)])
}
