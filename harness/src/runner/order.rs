//! The order in which `check` runs its cases. A report has them by name.

use std::collections::BTreeSet;

use super::Job;

const ORDER: &str = include_str!("../../data/case-order.txt");

/// The line between the first cases and the last.
const OTHERS: &str = "...";

/// The long cases are spread over this many tenths of the run.
const TENTHS_WITH_LONG_CASES: usize = 6;

/// First come those that have `failed` before, the user's own, and those that find most. The long ones
/// must not be left to run alone at the end, and must not all hold a driver at once.
pub fn arrange<'a, T>(jobs: Vec<(T, Job<'a>)>, failed: &BTreeSet<String>) -> Vec<(T, Job<'a>)> {
    let rank = |job: &Job<'_>| match &job.scenario.name {
        name if failed.contains(name) || !job.scenario.is_embedded => Some(0),
        name => first_cases().position(|first| first == name).map(|index| index + 1),
    };
    let (mut arranged, rest): (Vec<_>, Vec<_>) =
        jobs.into_iter().partition(|(_, job)| rank(job).is_some());
    arranged.sort_by_key(|(_, job)| rank(job));

    let (mut long, mut short): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|(_, job)| is_long(job));
    short.sort_by_key(|(_, job)| last_cases().any(|last| last == job.scenario.name));
    long.sort_by_key(|(_, job)| !pauses(job));
    let span = (arranged.len() + long.len() + short.len()) * TENTHS_WITH_LONG_CASES / 10;
    let stride = span.saturating_sub(arranged.len()) / long.len().max(1);
    let mut short = short.into_iter();
    for job in long {
        arranged.push(job);
        arranged.extend(short.by_ref().take(stride.saturating_sub(1)));
    }
    arranged.extend(short);
    arranged
}

fn first_cases() -> impl Iterator<Item = &'static str> {
    lines().take_while(|line| *line != OTHERS)
}

fn last_cases() -> impl Iterator<Item = &'static str> {
    lines().skip_while(|line| *line != OTHERS).skip(1)
}

fn lines() -> impl Iterator<Item = &'static str> {
    ORDER.lines().filter(|line| !line.starts_with('#'))
}

fn is_long(job: &Job<'_>) -> bool {
    job.times > 1 || job.scenario.is_silent() || pauses(job)
}

fn pauses(job: &Job<'_>) -> bool {
    job.scenario.app().is_some_and(|app| app.pause > 0)
}

#[test]
fn each_listed_case_is_built_in_and_does_not_wait() {
    for name in first_cases().chain(last_cases()) {
        let scenario = crate::case::built_in(name).unwrap();
        assert!(!scenario.is_silent() && scenario.app().is_none_or(|app| app.pause == 0), "{name}");
    }
}
