//! Makes a failing list shorter.

/// Takes out runs of elements, long ones first, for as long as what is left still fails.
pub fn shrink<T: Clone>(mut list: Vec<T>, mut fails: impl FnMut(&[T]) -> bool) -> Vec<T> {
    loop {
        let before = list.len();
        let halves = std::iter::successors(Some(before), |run| Some(run / 2));
        // Every short run too: an element of a fuzzer's input is a few bytes wide.
        for run in halves.take_while(|run| *run > 12).chain((1..=12).rev()) {
            let mut start = 0;
            while start + run <= list.len() {
                let shorter = [&list[..start], &list[start + run..]].concat();
                if fails(&shorter) {
                    list = shorter;
                } else {
                    start += if run > 12 { run } else { 1 };
                }
            }
        }
        if list.len() == before {
            return list;
        }
    }
}
