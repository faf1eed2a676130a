//! Alone in its binary, because it counts every allocation of the process.

use codex_projection::{Body, Record, Reducer, Side};
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

#[test]
fn a_million_distinct_unknown_names_take_bounded_memory() {
    let mut reducer = Reducer::new();
    let before = HEAP.current_usage();
    for n in 0..1_000_000 {
        let id = if n % 8 == 0 { format!(r#""id":{n},"#) } else { String::new() };
        let body = Body::frame(Side::Server, format!(r#"{{{id}"method":"new/{n}"}}"#));
        reducer.apply(&Record { t: 0, proc: 1, conn: 1, body });
    }
    let grown = HEAP.peak_usage() - before;
    assert!(grown < 256 << 10, "the heap grew by {grown} bytes");
    assert_eq!(reducer.projection().degraded.iter().map(|row| row.count).sum::<u64>(), 1_000_000);
}
