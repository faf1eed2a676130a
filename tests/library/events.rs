use codex_projection::{
    Body, CallError, Event, Header, Phase, Reason, Record, Reducer, Side, Version,
    surface::{self, Direction},
};
use serde_json::json;

use crate::{Wire, thread};

#[test]
fn changes_after_a_version_are_only_the_rows_that_changed() {
    let mut wire = Wire::new();
    wire.complete(json!({ "type": "agentMessage", "id": "old", "text": "Old." }));
    let cursor = wire.session().version;
    let events = wire.complete(json!({ "type": "agentMessage", "id": "new", "text": "New." }));
    assert_eq!(events, [Event::Changed { session: thread(), version: Version(cursor.0 + 1) }]);

    let changes = wire.0.changes("T", cursor).unwrap();
    assert_eq!(changes.messages, wire.session().messages[1..]);
    assert_eq!((changes.threads.len(), changes.turns.len()), (0, 0));
    assert_eq!(wire.0.changes("T", Version(0)), Some(wire.session()));
    assert_eq!(wire.0.changes("other", Version(0)), None);
    assert_eq!(wire.0.roots().collect::<Vec<_>>(), [&thread()]);
}

#[test]
fn a_frame_that_changes_nothing_takes_no_version() {
    let mut wire = Wire::new();
    let item = json!({ "type": "agentMessage", "id": "m", "text": "Once." });
    wire.complete(item.clone());
    assert_eq!(wire.complete(item), []);
    wire.notify("item/agentMessage/delta", json!({ "turnId": "u", "itemId": "n", "delta": "x" }));
    assert_eq!(
        wire.notify(
            "item/agentMessage/delta",
            json!({ "turnId": "u", "itemId": "n", "delta": "" })
        ),
        []
    );
}

#[test]
fn a_turn_is_announced_as_ended_once_and_an_approval_when_it_can_be_answered() {
    let mut wire = Wire::new();
    let ends = |events: Vec<Event>| {
        events.iter().filter(|event| matches!(event, Event::TurnEnded(_))).count()
    };
    assert_eq!(ends(wire.start_turn("u")), 0);
    let ask = json!({ "id": 0, "method": "item/tool/call", "params": { "threadId": "T", "turnId": "u" } });
    assert!(matches!(wire.server(ask)[..], [Event::Asked(_), Event::Changed { .. }]));
    let events = wire.apply(Body::Exit { code: Some(1), signal: None });
    assert!(
        matches!(&events[..], [Event::TurnEnded(turn), Event::Changed { .. }] if turn.phase == Phase::Canceled)
    );
    assert_eq!(ends(wire.end_turn("u")), 0);
}

#[test]
fn an_overloaded_request_is_retried_with_backoff_and_then_settles() {
    let mut wire = Wire::new();
    let (request, overloaded) = (
        json!({ "id": 1, "method": "model/list" }),
        json!({ "id": 1, "error": { "code": -32001 } }),
    );
    for wait_ms in [100, 200, 400, 800, 1600] {
        wire.client(&request);
        let after = std::time::Duration::from_millis(wait_ms);
        assert_eq!(wire.server(&overloaded), [Event::Send { frame: request.to_string(), after }]);
        assert_eq!(wire.server(&overloaded), [], "a doubled refusal is no second retry");
    }
    wire.client(&request);
    assert!(matches!(
        wire.server(&overloaded)[..],
        [Event::Settled { outcome: Err(CallError::Refused(_)), .. }]
    ));
}

#[test]
fn every_request_settles_once() {
    let mut wire = Wire::new();
    wire.client(json!({ "id": 1, "method": "model/list" }));
    wire.client(json!({ "id": 2, "method": "model/list" }));
    let response = json!({ "id": 1, "result": [] });
    assert_eq!(wire.server(&response), [Event::Settled { id: 1.into(), outcome: Ok("[]".into()) }]);
    assert_eq!(wire.server(&response), []);
    assert_eq!(
        wire.apply(Body::Close),
        [Event::Settled { id: 2.into(), outcome: Err(CallError::Lost) }]
    );
}

#[test]
fn what_is_degraded_is_an_event_to_log() {
    let mut wire = Wire::new();
    let reason = |events: Vec<Event>| match &events[0] {
        Event::Degraded(row) => row.reason,
        other => panic!("{other:?}"),
    };
    assert_eq!(reason(wire.server(json!({ "method": "future/thing" }))), Reason::UnknownMethod);
    wire.client(json!({ "id": 1, "method": "thread/start" }));
    assert_eq!(reason(wire.server(json!({ "id": 1, "result": {} }))), Reason::Malformed);
}

#[test]
fn a_row_has_codexs_time_or_else_its_records() {
    let mut header = Header::new("test");
    header.started_at_ms = Some(5000);
    let mut reducer = Reducer::for_recording(&header);
    let item =
        json!({ "threadId": "T", "turnId": "u", "item": { "id": "m" }, "startedAtMs": 9000 });
    for (from, frame) in [
        (Side::Client, json!({ "id": 1, "method": "turn/start", "params": { "threadId": "T" } })),
        (Side::Server, json!({ "method": "item/started", "params": item })),
    ] {
        reducer.apply(&Record {
            t: 7999,
            proc: 1,
            conn: 1,
            body: Body::frame(from, frame.to_string()),
        });
    }
    let times: Vec<_> =
        reducer.projection().sessions[0].messages.iter().map(|row| row.occurred_at_ms).collect();
    assert_eq!(times, [5007, 9000]);
}

#[test]
fn only_the_followed_clients_latest_connection_counts() {
    let mut wire = Wire::new();
    wire.start_turn("u");
    let end =
        json!({ "method": "turn/completed", "params": { "threadId": "T", "turn": { "id": "u" } } });
    let end = || Body::frame(Side::Server, end.to_string());
    let mut apply = |proc, conn, body| wire.0.apply(&Record { t: 0, proc, conn, body }).len();
    assert_eq!(apply(2, 2, Body::Open { client: "other".into() }), 0);
    assert_eq!(apply(2, 2, end()), 0);
    assert_eq!(apply(2, 2, Body::Gap { from: Side::Server, length: 1 }), 0);
    assert_eq!(apply(2, 0, Body::Exit { code: None, signal: None }), 0);
    assert_eq!(apply(1, 3, Body::Open { client: "main".into() }), 0);
    assert_eq!(apply(1, 1, end()), 0);
    assert_ne!(apply(1, 3, end()), 0);
}

#[test]
fn the_surface_says_which_methods_the_reducer_acts_on() {
    for (direction, wired, passed_over) in [
        (Direction::ClientRequest, "turn/start", "model/list"),
        (Direction::ServerRequest, "item/tool/call", "attestation/generate"),
        (Direction::ServerNotification, "item/started", "warning"),
        (Direction::ServerNotification, "thread/started", "warning"),
    ] {
        assert!(surface::is_wired(direction, wired) && !surface::is_wired(direction, passed_over));
    }
}
