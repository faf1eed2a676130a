//! What the proxy and the replay refuse on a socket. `tests/live/socket.rs` holds both to real codex.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use predicates::str::contains;

use crate::{TestFolder, check::naive, handshake_status, replay::listening};

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn it_listens_on_loopback_only() {
    let args = ["record", "-o", "out.jsonl", "--", "true", "--listen", "ws://0.0.0.0:0"];
    TestFolder::new().run(&args).code(2).stderr(contains("only a loopback address"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_web_page_is_refused() {
    let dir = TestFolder::new();
    let mut command = dir.command(&[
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

#[test]
fn a_replay_demands_the_token_that_its_flags_name_unless_it_is_lenient() {
    let dir = TestFolder::new();
    dir.write("token", "open sesame\n");
    for (flags, refusal) in [(&[][..], "401"), (&["--lenient"], "101")] {
        let auth =
            ["--", "app-server", "--ws-auth", "capability-token", "--ws-token-file", "token"];
        let (mut server, url) =
            listening(&dir, &[&["plain-turn"], flags, &auth].concat(), "ws://127.0.0.1:0");
        let status = |header| handshake_status(&url["ws://".len()..], header);
        assert!(status("Authorization: Bearer open sesame").contains("101"));
        assert!(
            status("Authorization: Bearer shut").contains(refusal)
                && status("A: b").contains(refusal)
        );
        server.kill().and(server.wait()).unwrap();
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn under_check_the_port_closes_as_soon_as_its_process_is_dead() {
    let dir = TestFolder::new();
    let restart = r#"
        mkfifo notice; url=ws://127.0.0.1:0
        for round in 1 2 3 4 5 6 7 8; do
            "$CODEX_BIN" app-server --listen $url 2> notice &
            read -r line < notice; kill -9 $!; wait $!
            case $line in *'listening on: '*) url=${line#*on: };; *) echo "$line" >&2; exit 1;; esac
        done"#;
    naive(&dir, &["plain-turn", "--codex-version", "0.142.5"], restart).success();
}
