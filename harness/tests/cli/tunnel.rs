//! A WebSocket on stdio, as `codex app-server proxy` carries it.

use std::fs::File;
use std::io::{Read, Write};

use assert_cmd::prelude::*;
use codex_projection::{Body, Header, Record, Recording, Side, wire::MAX_FRAME_BYTES};
use predicates::str::contains;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::frame::{Frame, FrameHeader};

use crate::record::{frames, record, spawn};
use crate::{Peer, TestFolder, recorded};

const UPGRADE: &[u8] =
    b"GET /?key=hush1 HTTP/1.1\r\nUpgrade: websocket\r\nAuthorization: Bearer hush2\r\n\r\n";
const SWITCH: &[u8] = b"HTTP/1.1 101 Switching Protocols\r\nSet-Cookie: hush3\r\n\r\n";
const LOGIN: &str = r#"{"id":9,"method":"account/login/start","params":{"apiKey":"hush4-key"}}"#;

/// The last byte of a client's mask is a line end.
const MASK: [u8; 4] = [0x81, 2, 3, b'\n'];

fn on_the_wire(mut frame: Frame, mask: Option<[u8; 4]>) -> Vec<u8> {
    frame.header_mut().mask = mask;
    let mut bytes = Vec::new();
    frame.format(&mut bytes).unwrap();
    bytes
}

fn part(bytes: &[u8], kind: Data, is_final: bool) -> Frame {
    Frame::message(bytes.to_vec(), OpCode::Data(kind), is_final)
}

fn message(bytes: &[u8], mask: Option<[u8; 4]>) -> Vec<u8> {
    on_the_wire(part(bytes, Data::Text, true), mask)
}

/// Writes `bytes`, and waits until they come out unchanged.
fn pass(bytes: &[u8], entry: &mut impl Write, exit: &mut impl Read) {
    entry.write_all(bytes).unwrap();
    let mut passed = vec![0; bytes.len()];
    exit.read_exact(&mut passed).unwrap();
    assert_eq!(passed, bytes);
}

/// Records a server that reads all of `up`, and then writes `down`.
fn exchange(up: &[u8], down: &[u8]) -> TestFolder {
    let dir = TestFolder::new();
    dir.write("down", down);
    let run = dir.run_with(&record("cat > up; cat down"), up).success();
    assert!(run.get_output().stdout == down && std::fs::read(dir.path("up")).unwrap() == up);
    dir
}

fn gaps(recording: &Recording) -> Vec<u64> {
    let length = |record: &Record<'_>| match record.body {
        Body::Gap { length, .. } => Some(length),
        _ => None,
    };
    recording.records.iter().filter_map(length).collect()
}

#[test]
fn a_session_is_recorded_as_frames_with_no_key_and_no_header() {
    let session = Recording::parse(recorded("plain-turn").as_bytes()).unwrap().0;
    let mut said = vec![
        (Side::Client, UPGRADE.to_vec()),
        (Side::Server, SWITCH.to_vec()),
        (Side::Client, message(LOGIN.as_bytes(), Some(MASK))),
    ];
    for (from, bytes) in session.records.iter().filter_map(Record::frame) {
        let mask = if from == Side::Client { Some(MASK) } else { None };
        said.push((from, message(bytes, mask)));
    }

    // The test is the server too, behind two FIFOs.
    let dir = TestFolder::new();
    dir.shell("mkfifo up down").assert().success();
    let (mut proxy, mut stdout) = spawn(&dir, "cat down & cat > up; wait");
    let mut stdin = proxy.stdin.take().unwrap();
    let mut up = File::open(dir.path("up")).unwrap();
    let mut down = File::create(dir.path("down")).unwrap();
    for (from, bytes) in said {
        match from {
            Side::Client => pass(&bytes, &mut stdin, &mut up),
            Side::Server => pass(&bytes, &mut down, &mut stdout),
        }
    }
    drop((stdin, down));
    assert!(proxy.wait().unwrap().success());

    let recording = dir.recording("out.jsonl");
    let login = LOGIN.replace("hush4-key", "[masked]");
    assert_eq!(frames(&recording, Side::Client)[0], login.as_bytes());
    assert_eq!(frames(&recording, Side::Client)[1..], frames(&session, Side::Client));
    assert_eq!(frames(&recording, Side::Server), frames(&session, Side::Server));
    assert_eq!(recording.header.codex.unwrap(), "0.142.5");
    assert!(!dir.read("out.jsonl").contains("hush"));
    dir.run(&["redact", "--check", "out.jsonl"]).success();

    let mut client = Peer::spawn(dir.command(&["replay", "out.jsonl"])).greet();
    let thread = client.start_thread();
    client.say(&thread, "Go.");
    assert_eq!(client.reply(), "Hello from the model.");
}

#[test]
fn fragments_are_joined_around_pings_wherever_a_read_ends() {
    let long = format!("\"{}\"", "é".repeat(200));
    let parts = [
        part(&long.as_bytes()[..4], Data::Text, false),
        Frame::ping(b"ping".to_vec()),
        part(b"", Data::Continue, false),
        part(&long.as_bytes()[4..], Data::Continue, true),
        Frame::pong(Vec::new()),
        part(b"{}", Data::Binary, true),
        Frame::close(None),
    ];
    let mut up = UPGRADE.to_vec();
    up.extend(parts.into_iter().flat_map(|frame| on_the_wire(frame, Some(MASK))));

    // Each byte has come back before the next is sent, so each is a read of its own.
    let dir = TestFolder::new();
    let (mut proxy, mut stdout) = spawn(&dir, "cat");
    let mut stdin = proxy.stdin.take().unwrap();
    for byte in up {
        pass(&[byte], &mut stdin, &mut stdout);
    }
    let recording = dir.recording("out.jsonl");
    assert_eq!(frames(&recording, Side::Client), [long.as_bytes(), b"{}"]);
    drop(stdin);
    assert!(proxy.wait().unwrap().success());
}

#[test]
fn what_cannot_be_read_is_a_gap_and_the_rest_is_kept() {
    let too_long = MAX_FRAME_BYTES as u64 + 1;
    let mut down = [b"Welcome.\n", SWITCH].concat();
    let header = FrameHeader { opcode: OpCode::Data(Data::Text), ..FrameHeader::default() };
    FrameHeader { rsv1: true, ..header.clone() }.format(4, &mut down).unwrap();
    down.extend(b"hush");
    FrameHeader { rsv1: true, ..header.clone() }.format(0, &mut down).unwrap();
    header.format(too_long, &mut down).unwrap();
    down.extend(vec![b' '; too_long as usize]);
    down.extend(message(b"{}", None));
    down.extend(b"\x83\x00hush\n");
    let cut = &message(LOGIN.as_bytes(), Some(MASK))[..60];

    let recording = exchange(&[UPGRADE, cut].concat(), &down).recording("out.jsonl");
    assert_eq!(frames(&recording, Side::Server), [&b"Welcome."[..], b"{}"]);
    assert!(frames(&recording, Side::Client).is_empty());
    assert_eq!(gaps(&recording), [54, 4, 0, too_long, 7]);
}

#[test]
fn a_refusal_and_an_unfinished_upgrade_leave_no_header() {
    let refusal = b"HTTP/1.1 401 Unauthorized\r\nA: hush\r\n\r\nhush2 is wrong\n";
    let dir = exchange(&UPGRADE[..UPGRADE.len() - 4], refusal);
    assert!(!dir.read("out.jsonl").contains("hush"));
    assert_eq!(gaps(&dir.recording("out.jsonl")).len(), 1);
}

#[test]
fn redact_keeps_no_piece_of_such_a_stream_that_was_recorded_as_lines() {
    // Under this mask the login is still UTF-8. The last stream is an excerpt, with no upgrade.
    let masked = message(LOGIN.as_bytes(), Some([1, 1, 1, b'\n']));
    for stream in [[UPGRADE, &masked].concat(), [UPGRADE, &masked[6..]].concat(), masked] {
        let pieces = stream.split(|byte| *byte == b'\n');
        let bodies = pieces.map(|piece| Body::frame(Side::Client, piece));
        let records = bodies.map(|body| Record { t: 0, proc: 1, conn: 1, body }).collect();
        let dir = TestFolder::new();
        dir.write("old.jsonl", Recording { header: Header::new("record"), records }.to_bytes());
        dir.run(&["redact", "--check", "old.jsonl"]).code(1).stdout(contains("unreadable bytes"));
        for flags in [&[][..], &["--all-text", "--force"]] {
            dir.run(&[&["redact", "old.jsonl", "-o", "new.jsonl"], flags].concat()).success();
            assert!(frames(&dir.recording("new.jsonl"), Side::Client).is_empty());
            dir.run(&["redact", "--check", "new.jsonl"]).success();
        }
    }
}
