use codex_projection::{
    Body, Frame, Phase, Reason, Side, Status,
    wire::{Line, LineSplitter, Malformed},
};
use serde_json::json;

use crate::Wire;

fn split(limit: usize, chunks: &[&[u8]]) -> Vec<Result<Vec<u8>, u64>> {
    let mut lines = Vec::new();
    let mut keep = |line: Line| {
        lines.push(match line {
            Line::Whole(bytes) => Ok(bytes.to_vec()),
            Line::Oversized(length) => Err(length),
        })
    };
    let mut splitter = LineSplitter::new(limit);
    chunks.iter().for_each(|chunk| splitter.feed(chunk, &mut keep));
    splitter.finish(&mut keep);
    lines
}

#[test]
fn a_line_ends_at_0x0a_however_it_is_chunked() {
    let stream = "a\rb\u{2028}é\0\n\nlast".as_bytes();
    for cut in 0..=stream.len() {
        let expected = ["a\rb\u{2028}é\0", "", "last"].map(|line| Ok(line.as_bytes().to_vec()));
        assert_eq!(split(100, &[&stream[..cut], &stream[cut..]]), expected, "cut at {cut}");
    }
}

#[test]
fn a_line_past_the_limit_is_counted_and_the_next_is_read() {
    let expected = [Ok(b"1234".to_vec()), Err(5), Err(6), Ok(b"ok".to_vec())];
    assert_eq!(split(4, &[b"1234\n12345\n123", b"456\nok\n"]), expected);
}

#[test]
fn a_frame_of_12_mb_is_read_whole() {
    let (mut wire, text) = (Wire::new(), "é".repeat(6_000_000));
    wire.complete(json!({ "type": "agentMessage", "id": "m", "text": text }));
    assert!(wire.session().messages[0].text == text);
}

#[test]
fn what_arrived_before_eof_counts() {
    let mut wire = Wire::new();
    wire.start_turn("u");
    // The exit can be noticed before the pipe is drained.
    wire.apply(Body::Exit { code: Some(0), signal: None });
    wire.complete(json!({ "type": "agentMessage", "id": "m", "text": "Last words." }));
    wire.end_turn("u");
    wire.apply(Body::Close);
    wire.client(json!({ "id": 1, "method": "turn/start", "params": { "threadId": "T" } }));

    let session = wire.session();
    assert_eq!(session.turns[0].phase, Phase::Completed);
    let statuses: Vec<_> = session.messages.iter().map(|row| row.status).collect();
    assert_eq!(statuses, [Status::Completed, Status::Undelivered]);
}

#[test]
fn what_is_no_frame_is_told_apart() {
    for (bytes, why) in [
        (&b"\xff"[..], Malformed::Encoding),
        (b"[]", Malformed::Syntax),
        (b"{} {}", Malformed::Syntax),
        (b"{\"id\":1}", Malformed::Shape),
        (b"{\"method\":7}", Malformed::Shape),
    ] {
        assert_eq!(Frame::parse(bytes).unwrap_err(), why);
    }
    let both = Frame::parse(br#"{"jsonrpc":"2.0","id":1,"result":null,"error":null}"#);
    assert!(matches!(both, Ok(Frame::Response { outcome: Ok(_), .. })));
}

#[test]
fn deep_nesting_and_gaps_are_counted() {
    let mut wire = Wire::new();
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let params = format!(r#"{{"threadId":"T","turnId":"u","item":{{"id":"m","x":{deep}}}}}"#);
    wire.apply(Body::frame(
        Side::Server,
        format!(r#"{{"method":"item/started","params":{params}}}"#),
    ));
    wire.apply(Body::Gap { from: Side::Server, length: 1 << 30 });
    let reasons: Vec<_> = wire.0.projection().degraded.iter().map(|row| row.reason).collect();
    assert_eq!(reasons, [Reason::Malformed, Reason::Gap]);
    assert_eq!(wire.session().turns, []);
}

#[test]
fn the_codex_version_is_found_whatever_the_client_is_called() {
    for (agent, version) in [
        ("app/0.142.5 (Linux; x86_64) xterm/1.2.3 (app; 9.9.9)", Some("0.142.5")),
        ("@scope/my app/0.177.3-alpha.2 (Mac OS 26.1.0; arm64)", Some("0.177.3-alpha.2")),
        ("app/1.2.3/0.150.0 (Linux)", Some("0.150.0")),
        ("app/1.2.3 beta/0.150.0 (Linux)", Some("0.150.0")),
        ("app/0.150.0", Some("0.150.0")),
        ("app", None),
    ] {
        let frame = json!({ "id": 1, "result": { "userAgent": agent } }).to_string();
        assert_eq!(Frame::parse(frame.as_bytes()).unwrap().codex_version().as_deref(), version);
    }
}
