use codex_projection::{MAX_DEGRADED_NAMES, MAX_HELD_BYTES, MAX_HELD_FRAMES, Reason, Reducer};
use serde_json::{Value, json};

use crate::Wire;

fn delta(thread: &str, text: &str) -> Value {
    let params = json!({ "threadId": thread, "turnId": "v", "itemId": "m", "delta": text });
    json!({ "method": "item/agentMessage/delta", "params": params })
}

fn declare(wire: &mut Wire, child: &str) -> String {
    wire.complete(json!({ "type": "subAgentActivity", "id": child, "agentThreadId": child }));
    wire.session().messages.into_iter().find(|row| &*row.thread == child).unwrap().text
}

#[test]
fn unknown_names_past_the_bound_are_counted_together() {
    let mut wire = Wire::new();
    for n in (0..MAX_DEGRADED_NAMES + 50).chain([0]) {
        wire.server(json!({ "method": format!("{n:03}{}", "x".repeat(1000)) }));
    }
    let degraded = wire.0.projection().degraded;
    assert_eq!(degraded.len(), MAX_DEGRADED_NAMES + 1);
    assert_eq!((degraded[0].method.as_ref(), degraded[0].count), (None, 50));
    assert_eq!((degraded[1].method.as_ref().unwrap().len(), degraded[1].count), (200, 2));
}

#[test]
fn held_frames_past_the_bound_are_given_up_oldest_first() {
    let mut wire = Wire::new();
    wire.server(delta("kid", "lost"));
    (0..MAX_HELD_FRAMES).for_each(|_| drop(wire.server(delta("kid", "x"))));
    assert_eq!(declare(&mut wire, "kid"), "x".repeat(MAX_HELD_FRAMES));
    let degraded = wire.0.projection().degraded;
    assert_eq!(
        (degraded.len(), degraded[0].reason, degraded[0].count),
        (1, Reason::ForeignThread, 1)
    );
}

#[test]
fn held_bytes_are_bounded_too() {
    let mut wire = Wire::new();
    let third = MAX_HELD_BYTES / 3;
    for child in ["first", "second"] {
        for letter in ["a", "b", "c", "d"] {
            wire.server(delta(child, &letter.repeat(third)));
        }
        assert!(declare(&mut wire, child) == "c".repeat(third) + &"d".repeat(third));
    }
}

#[test]
fn a_long_log_with_no_client_side_loses_nothing() {
    let mut wire = Wire(Reducer::new());
    (0..=MAX_HELD_FRAMES).for_each(|_| drop(wire.server(delta("T", "x"))));
    assert_eq!(wire.session().messages[0].text.len(), MAX_HELD_FRAMES + 1);
}

#[test]
fn with_a_client_side_an_undeclared_thread_stays_foreign() {
    let mut wire = Wire::new();
    wire.server(delta("stranger", "x"));
    assert_eq!(wire.0.finish(), []);
    assert_eq!(wire.0.projection().sessions.len(), 1);
}
