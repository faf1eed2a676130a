//! What the WebSocket proxy refuses. Its traffic is tested on real codex, in `tests/live`.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use predicates::str::contains;

use crate::{Desk, handshake_status};

#[test]
fn it_listens_on_loopback_only() {
    let args = ["record", "-o", "out.jsonl", "--", "true", "--listen", "ws://0.0.0.0:0"];
    Desk::new().run(&args).code(2).stderr(contains("only a loopback address"));
}

#[test]
fn a_web_page_is_refused() {
    let desk = Desk::new();
    let mut command = desk.command(&[
        "record",
        "-o",
        "out.jsonl",
        "--",
        "sh",
        "-c",
        "cat",
        "--listen=ws://127.0.0.1:0",
    ]);
    let mut proxy = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let notice = BufReader::new(proxy.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let address = notice.split_once("ws://").unwrap().1;
    assert!(handshake_status(address, "Origin: http://localhost").contains("403"));
    assert!(proxy.wait().unwrap().success());
}
