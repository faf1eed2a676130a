//! Makes a failing list shorter.

use std::ops::Range;

/// An element of a fuzzer's input is a few bytes wide, and some steps can only go together.
const WIDEST_WINDOW: usize = 12;

/// Takes out runs of elements, long ones first, for as long as what is left still fails.
pub fn shrink<T: Clone>(list: Vec<T>, mut fails: impl FnMut(&[T]) -> bool) -> Vec<T> {
    shrink_in_batches(list, |batch| {
        batch.into_iter().map(|list| if fails(&list) { Some(list) } else { None }).collect()
    })
}

/// The same where a try is slow, and many can run at once. For each list that fails, `failing`
/// gives the part of it that it ran.
pub fn shrink_in_batches<T: Clone>(
    mut list: Vec<T>,
    mut failing: impl FnMut(Vec<Vec<T>>) -> Vec<Option<Vec<T>>>,
) -> Vec<T> {
    let mut width = list.len().div_ceil(6).max(1);
    loop {
        let length = list.len();
        let chunks = (0..length).step_by(width).map(|start| start..length.min(start + width));
        let mut shorter = without_runs(&list, chunks.rev().collect(), &mut failing);
        if shorter.is_none() && width == 1 {
            let widths = 2..=WIDEST_WINDOW.min(length);
            let windows =
                widths.flat_map(|width| (0..=length - width).map(move |at| at..at + width));
            shorter = without_runs(&list, windows.collect(), &mut failing);
        }
        match shorter {
            None if width == 1 => return list,
            None => width /= 2,
            Some(shorter) => {
                width = (width / 2).min(shorter.len().div_ceil(6)).max(1);
                list = shorter;
            }
        }
    }
}

/// The shortest list that fails, without one of the runs or without several that each can go.
fn without_runs<T: Clone>(
    list: &[T],
    runs: Vec<Range<usize>>,
    failing: &mut impl FnMut(Vec<Vec<T>>) -> Vec<Option<Vec<T>>>,
) -> Option<Vec<T>> {
    let without = |runs: &[Range<usize>]| {
        let kept =
            list.iter().enumerate().filter(|(at, _)| !runs.iter().any(|run| run.contains(at)));
        kept.map(|(_, element)| element.clone()).collect()
    };
    let singly = failing(runs.chunks(1).map(without).collect());
    let spare = Vec::from_iter(
        runs.into_iter().zip(&singly).filter_map(|(run, failed)| failed.as_ref().map(|_| run)),
    );
    let together = failing((2..=spare.len()).map(|count| without(&spare[..count])).collect());
    singly.into_iter().chain(together).flatten().min_by_key(Vec::len)
}

#[test]
fn it_keeps_only_what_the_failure_needs() {
    let has = |list: &[u8], wanted: &[u8]| wanted.iter().all(|one| list.contains(one));
    assert_eq!(shrink((0..50).collect(), |list| has(list, &[3, 4, 31])), [3, 4, 31]);
    // Neither of a pair can go alone.
    let fails = |list: &[u8]| has(list, &[9]) && has(list, &[4]) == has(list, &[5]);
    assert_eq!(shrink((0..20).collect(), fails), [9]);
}
