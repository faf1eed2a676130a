//! The proxy under abuse.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::Stdio,
    thread,
};

use assert_cmd::prelude::*;
use codex_projection::{Body, Side, wire::MAX_FRAME_BYTES};
use rustix::process::{Pid, Signal, kill_process};

use crate::{TestFolder, record::frames};

fn numbered(count: usize) -> String {
    (0..count).map(|n| format!("{{\"method\":\"x\",\"params\":{n}}}\n")).collect()
}

fn text(frames: &[&[u8]]) -> String {
    frames.iter().map(|frame| format!("{}\n", String::from_utf8_lossy(frame))).collect()
}

/// The client is two processes, one that writes and one that reads, and the server echoes.
#[test]
fn sigkill_of_any_party_at_any_point_loses_nothing_and_leaves_nobody() {
    let (dir, traffic) = (TestFolder::new(), numbered(3000));
    dir.write("traffic", &traffic);
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..200 {
        // It never closes its end, so only the kill can end the session.
        let mut client = dir.shell("exec cat traffic -");
        let mut client = client.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        // The server inherits descriptor 3, so EOF on `alive` means that it has gone too.
        let server = "sh -c 'echo $$ >&3; exec cat'";
        let mut proxy =
            dir.shell(&format!("exec codex-conform record --force -o out -- {server} 3>&2"));
        proxy.stdin(client.stdout.take().unwrap()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut proxy = { proxy }.spawn().unwrap();
        let mut alive = BufReader::new(proxy.stderr.take().unwrap()).lines();
        let server = Pid::from_raw(alive.next().unwrap().unwrap().parse().unwrap()).unwrap();

        let (mut stdout, mut heard) =
            (proxy.stdout.take().unwrap(), vec![0; random.usize(..traffic.len())]);
        stdout.read_exact(&mut heard).unwrap();
        let victim = [Pid::from_child(&client), Pid::from_child(&proxy), server][round % 3];
        kill_process(victim, Signal::KILL).unwrap();
        // A client's death closes its reading end too.
        if round % 3 != 0 {
            stdout.read_to_end(&mut heard).unwrap();
        }
        drop(stdout);
        alive.for_each(drop);
        proxy.wait().unwrap();
        client.wait().unwrap();

        let recording = dir.recording("out");
        let whole = heard.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        for side in [Side::Client, Side::Server] {
            let kept = text(&frames(&recording, side));
            assert!(
                kept.as_bytes().starts_with(&heard[..whole]),
                "round {round} lost {side} frames"
            );
            assert!(traffic.starts_with(kept.trim_end()), "round {round} invented {side} frames");
        }
    }
}

#[test]
fn a_reader_that_stalls_holds_up_only_its_own_direction() {
    let (dir, traffic) = (TestFolder::new(), numbered(100_000));
    dir.write("traffic", &traffic);
    let server = "cat traffic & cat > got; echo taken >&2; wait";
    let mut proxy = dir.command(&["record", "-o", "out", "--", "sh", "-c", server]);
    proxy.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut proxy = proxy.spawn().unwrap();
    proxy.stdin.take().unwrap().write_all(traffic.as_bytes()).unwrap();
    let notice = BufReader::new(proxy.stderr.take().unwrap()).lines().next().unwrap();
    assert_eq!(notice.unwrap(), "taken");
    assert!(dir.read("got") == traffic);

    assert!(proxy.wait_with_output().unwrap().stdout == traffic.as_bytes());
    let recording = dir.recording("out");
    assert!(
        [Side::Client, Side::Server].iter().all(|side| text(&frames(&recording, *side)) == traffic)
    );
}

#[test]
fn both_directions_can_flood_at_once() {
    let (dir, traffic) = (TestFolder::new(), numbered(200_000));
    let mut proxy = dir.command(&["record", "-o", "out", "--", "cat"]);
    let mut proxy = proxy.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdin, sent) = (proxy.stdin.take().unwrap(), traffic.clone());
    thread::spawn(move || stdin.write_all(sent.as_bytes()).unwrap());
    assert!(proxy.wait_with_output().unwrap().stdout == traffic.as_bytes());
    assert!(text(&frames(&dir.recording("out"), Side::Server)) == traffic);
}

#[test]
fn a_closed_stdout_reaches_the_server() {
    let dir = TestFolder::new();
    dir.shell("codex-conform record -o out -- yes | head -n 1").assert().stdout("y\n").stderr("");
    let last = dir.recording("out").records.pop().unwrap().body;
    assert_eq!(last, Body::Exit { code: None, signal: Some(13) });
}

#[test]
fn an_oversized_frame_is_forwarded_and_leaves_a_gap() {
    let (dir, length) = (TestFolder::new(), MAX_FRAME_BYTES + 1);
    let server = format!("head -c {length} /dev/zero; echo; echo after");
    let run = dir.run(&["record", "-o", "out", "--", "sh", "-c", &server]).success();
    assert_eq!(run.get_output().stdout.len(), length + "\nafter\n".len());
    let recording = dir.recording("out");
    let gap = Body::Gap { from: Side::Server, length: length as u64 };
    assert!(recording.records.iter().any(|record| record.body == gap));
    assert_eq!(frames(&recording, Side::Server), [b"after"]);
}
