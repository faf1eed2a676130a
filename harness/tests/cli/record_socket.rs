//! What the WebSocket proxy refuses. Its traffic is tested on real codex, in `tests/live`.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::Stdio,
};

use predicates::str::contains;

use crate::Desk;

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
    let mut page = TcpStream::connect(notice.split_once("ws://").unwrap().1).unwrap();
    let headers = "Host: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
        Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nOrigin: http://localhost";
    page.write_all(format!("GET / HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
    assert!(BufReader::new(page).lines().next().unwrap().unwrap().contains("403"));
    assert!(proxy.wait().unwrap().success());
}
