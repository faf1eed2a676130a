//! Marks the steps of a user's long recording that need no look.
//!
//! A view has the whole transcript, so a look after each of n turns would cost n² in all. A step is routine
//! if others with the same kinds of frame have been looked at. What it leaves wrong in the transcript is still there at the next look.

use std::collections::{BTreeSet, HashMap};

use codex_projection::{Record, Side};

use super::{Event, Manner, Script, ScriptStep};
use crate::case::Action;

/// So many steps at the start, and so many at the end, are all looked at.
const FIRST_STEPS: usize = 60;
const LAST_STEPS: usize = 10;

/// How often each kind of step is looked at, before it is routine.
const LOOKS_PER_KIND: usize = 3;

/// From then on, a look comes each time that the session has grown by one part in so many.
const GROWTH_BETWEEN_LOOKS: usize = 4;

/// Where a frame says what kind it is.
const KIND_MEMBERS: [&str; 7] = [
    "/method",
    "/error/code",
    "/params/item/type",
    "/params/item/status",
    "/params/item/phase",
    "/params/turn/status",
    "/params/status/type",
];

pub(super) fn fill(script: &mut Script) {
    let last = script.steps.len().saturating_sub(LAST_STEPS);
    if last <= FIRST_STEPS {
        return;
    }
    let mut looks: HashMap<BTreeSet<String>, usize> = HashMap::new();
    let mut latest_look = 0;
    let mut start = 0;
    for index in 0..last {
        let records = &script.recording.records;
        // Lines count from 2.
        let end =
            records.len().min(script.steps[index].until.saturating_sub(1) as usize).max(start);
        let own = &records[std::mem::replace(&mut start, end)..end];
        let looks = looks.entry(own.iter().filter_map(kind_of).collect()).or_default();
        let is_routine = index >= FIRST_STEPS
            && *looks >= LOOKS_PER_KIND
            && index < latest_look + latest_look / GROWTH_BETWEEN_LOOKS
            && may_go_on(&script.steps[index], &script.steps[index + 1], own);
        script.steps[index].is_routine = is_routine;
        if !is_routine {
            *looks += 1;
            latest_look = index;
        }
    }
}

fn kind_of(record: &Record<'_>) -> Option<String> {
    let frame = record.json()?;
    let words = KIND_MEMBERS.map(|member| frame.pointer(member).map(ToString::to_string));
    Some(words.map(Option::unwrap_or_default).join(" "))
}

/// Whether the user can go on from one step to the next without seeing the screen.
fn may_go_on(step: &ScriptStep, next: &ScriptStep, records: &[Record<'_>]) -> bool {
    let is_request = |record: &&Record<'_>| {
        matches!(record.frame(), Some((Side::Server, _)))
            && record
                .json()
                .is_some_and(|frame| frame["method"].is_string() && !frame["id"].is_null())
    };
    // Of several cards, the screen says which comes first.
    let answers = matches!(next.event, Some(Event::Action(Action::Answer { .. })));
    is_plain(step) && is_plain(next) && (!answers || records.iter().filter(is_request).count() == 1)
}

fn is_plain(step: &ScriptStep) -> bool {
    matches!(step.event, None | Some(Event::Action(Action::Send { .. } | Action::Answer { .. })))
        && step.manner == Manner::Plain
        && step.expects.is_empty()
        && step.histories.is_empty()
        && step.pause.is_zero()
        && !step.lists
}
