//! Scenarios on a user's own recording, which has no names and no marks until it gets them here.

use codex_projection::{Recording, Reducer};
use serde_saphyr::Spanned;

use super::{Step, line_of};
use crate::protocol::{Mark, Names};

/// The names that a recording has, or else new ones for its threads and their turns.
pub fn names(recording: &Recording) -> Names {
    let own = Names::in_recording(&recording.records);
    if !own.0.is_empty() {
        return own;
    }
    let mut reducer = Reducer::for_recording(&recording.header);
    for record in &recording.records {
        reducer.apply(record);
    }
    reducer.finish();
    Names::of_session(&Names::of_threads(&reducer.projection()), &recording.records)
}

/// An `expect` looks at the recording up to the frame of the `wait` before it, or else at all of it.
pub(super) fn mark(
    mut recording: Recording,
    steps: &[&Spanned<Step>],
) -> Result<Recording, (u64, String)> {
    let names = names(&recording);
    recording.records.retain(|record| Mark::of(record).is_none_or(|mark| mark.deliver.is_some()));
    // The index after the frame of the latest `wait`.
    let mut next = None;
    let mut marks = Vec::new();
    for step in steps {
        if let Step::Wait(pattern) = &step.value {
            let found =
                pattern.find(&recording.records, &names).into_iter().find(|at| Some(*at) >= next);
            let missing = || (line_of(step), format!("the recording has no further {pattern}"));
            next = Some(found.ok_or_else(missing)? + 1);
        } else {
            marks.push(next.unwrap_or(recording.records.len()));
        }
    }
    for (index, at) in marks.into_iter().enumerate().rev() {
        let t = at.checked_sub(1).map_or(0, |before| recording.records[before].t);
        recording.records.insert(at, Mark { expect: Some(index + 1), ..Mark::default() }.at(t));
    }
    recording.records.insert(0, Mark { names: Some(names), ..Mark::default() }.at(0));
    Ok(recording)
}
