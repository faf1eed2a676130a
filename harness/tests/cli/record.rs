#[cfg(unix)]
use std::os::unix::{fs::PermissionsExt, process::ExitStatusExt};
use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use assert_cmd::prelude::*;
use codex_projection::{Body, Recording, Side};
use predicates::str::contains;
#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};

use crate::{TestFolder, recorded};

const OUT: &str = "out.jsonl";

pub fn record(script: &str) -> [&str; 7] {
    ["record", "-o", OUT, "--", "sh", "-c", script]
}

pub fn spawn(dir: &TestFolder, script: &str) -> (Child, BufReader<ChildStdout>) {
    let mut command = dir.command(&record(script));
    let mut proxy = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let stdout = BufReader::new(proxy.stdout.take().unwrap());
    (proxy, stdout)
}

pub fn line(stdout: &mut impl BufRead) -> String {
    stdout.lines().next().unwrap().unwrap()
}

pub fn frames(recording: &Recording, side: Side) -> Vec<&[u8]> {
    recording
        .records
        .iter()
        .filter_map(|record| record.frame())
        .filter(|(from, _)| *from == side)
        .map(|(_, bytes)| bytes)
        .collect()
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn every_byte_passes_unchanged_and_is_kept() {
    let dir = TestFolder::new();
    let mut bytes = b"{ \"a\" : 1.0 }\r\n\nnot json\n\xff\xfe\0\n".to_vec();
    bytes.extend((0..3_000_000u32).map(|n| (n % 251) as u8));
    dir.run_with(&record("cat"), bytes.clone()).success().stdout(bytes.clone()).stderr("");
    let recording = dir.recording(OUT);
    assert!(frames(&recording, Side::Client).join(&b'\n') == bytes);
    assert!(frames(&recording, Side::Server).join(&b'\n') == bytes);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn eof_stderr_and_the_exit_code_pass() {
    let dir = TestFolder::new();
    dir.run_with(&record("cat; echo after; printf oops >&2; exit 7"), "")
        .code(7)
        .stdout("after\n")
        .stderr("oops");
    let bodies: Vec<_> = dir.recording(OUT).records.into_iter().map(|record| record.body).collect();
    assert!(bodies.contains(&Body::Eof) && bodies.contains(&Body::Stderr(b"oops"[..].into())));
    assert_eq!(bodies.last(), Some(&Body::Exit { code: Some(7), signal: None }));
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn stderr_is_drained_while_stdout_is_awaited() {
    let run = TestFolder::new()
        .run(&record("head -c 2000000 /dev/zero >&2; echo done"))
        .success()
        .stdout("done\n");
    assert_eq!(run.get_output().stderr.len(), 2_000_000);
}

#[test]
#[cfg(unix)]
fn a_signal_reaches_the_server() {
    let dir = TestFolder::new();
    let (mut proxy, mut stdout) =
        spawn(&dir, "trap 'kill $!; echo bye; exit 3' TERM; sleep 600 & echo ready; wait");
    assert_eq!(line(&mut stdout), "ready");
    kill_process(Pid::from_child(&proxy), Signal::TERM).unwrap();
    assert_eq!(line(&mut stdout), "bye");
    assert_eq!(proxy.wait().unwrap().code(), Some(3));
}

#[test]
#[cfg(unix)]
fn the_proxy_dies_of_the_signal_that_killed_the_server() {
    for signal in [15, 9] {
        let status =
            TestFolder::new().command(&record(&format!("kill -{signal} $$"))).status().unwrap();
        assert_eq!(status.signal(), Some(signal));
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn the_servers_eof_passes_while_it_lives_and_its_exit_while_its_child_does() {
    let dir = TestFolder::new();
    let (mut proxy, mut stdout) = spawn(&dir, "exec >&-; read line");
    assert_eq!(stdout.read(&mut [0]).unwrap(), 0);
    proxy.stdin.take().unwrap().write_all(b"\n").unwrap();
    assert!(proxy.wait().unwrap().success());

    // The child holds stdout open until its stdin closes, which is when the proxy has gone.
    let dir = TestFolder::new();
    let (mut proxy, mut stdout) = spawn(&dir, "exec 3<&0; cat <&3 & echo last");
    let _held_open = proxy.stdin.take();
    assert_eq!(line(&mut stdout), "last");
    assert!(proxy.wait().unwrap().success());
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_recording_survives_sigkill_and_has_every_frame_that_was_forwarded() {
    let dir = TestFolder::new();
    let session = Recording::parse(recorded("plain-turn").as_bytes()).unwrap().0;
    let lines = frames(&session, Side::Server);
    dir.write("frames", [lines.join(&b'\n'), vec![b'\n']].concat());
    // The server holds a FIFO open, so its death shows as that FIFO's EOF.
    Command::new("mkfifo").arg(dir.path("alive")).assert().success();
    let (mut proxy, mut stdout) = spawn(&dir, "exec 3>alive; cat frames; exec sleep 600");
    let mut alive = std::fs::File::open(dir.path("alive")).unwrap();
    lines.iter().for_each(|_| drop(line(&mut stdout)));
    proxy.kill().unwrap();
    proxy.wait().unwrap();

    assert_eq!(frames(&dir.recording(OUT), Side::Server), lines);
    assert_eq!(dir.recording(OUT).header.codex.unwrap(), "0.142.5");
    assert_eq!(dir.reduce(OUT)["sessions"][0]["messages"][1]["text"], "Hello from the model.");
    assert_eq!(alive.read(&mut [0]).unwrap(), 0);
}

#[test]
#[cfg(unix)]
fn credentials_pass_but_never_reach_the_private_file() {
    let dir = TestFolder::new();
    let login = "{\"id\":1,\"method\":\"account/login/start\",\"params\":{\"apiKey\":\"not-a-real-key\"}}\n";
    dir.run_with(&record("cat; echo bad key not-a-real-key >&2"), login).success().stdout(login);
    let file = dir.read(OUT);
    assert_eq!((file.matches("not-a-real-key").count(), file.matches("[masked]").count()), (0, 3));
    assert_eq!(dir.path(OUT).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh")]
fn a_full_disk_is_reported_once_and_stops_nothing() {
    let dir = TestFolder::new();
    let traffic = "{\"method\":\"x\"}\n".repeat(20_000);
    let mut limited = assert_cmd::Command::new("sh");
    limited.current_dir(dir.path("")).args(["-c", "ulimit -f 4; exec \"$@\"", "sh", crate::BINARY]);
    let run =
        limited.args(record("cat")).write_stdin(traffic.clone()).assert().success().stdout(traffic);
    assert_eq!(
        String::from_utf8_lossy(&run.get_output().stderr).matches("cannot write out.jsonl").count(),
        1
    );
    assert!(!frames(&dir.recording(OUT), Side::Client).is_empty());
}

#[test]
#[cfg(unix)]
fn an_existing_recording_is_replaced_only_by_force() {
    let dir = TestFolder::new();
    dir.write(OUT, "precious");
    dir.run(&record("touch ran")).code(2).stderr(contains("out.jsonl already exists"));
    assert_eq!(dir.read(OUT), "precious");
    assert!(!dir.path("ran").exists());

    dir.run(&["record", "--force", "-o", OUT, "--", "echo", "new"]).success();
    assert_eq!(frames(&dir.recording(OUT), Side::Server), [b"new"]);
    assert_eq!(dir.path(OUT).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_command_that_does_not_exist_leaves_no_file() {
    let dir = TestFolder::new();
    dir.run(&["record", "-o", OUT, "--", "./no-such-server"])
        .code(2)
        .stderr(contains("cannot run ./no-such-server"));
    assert!(!dir.path(OUT).exists());
}
