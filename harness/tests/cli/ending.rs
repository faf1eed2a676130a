//! Processes end when they are told to, and not otherwise.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use assert_cmd::prelude::*;
use codex_projection::Body;
use predicates::str::contains;
use rustix::process::{Pid, Signal, kill_process};

use crate::record::{line, spawn};
use crate::{SETSID, TestFolder};

/// A FIFO that a server holds open, so that the death of the last to hold it shows as its EOF.
fn with_fifo() -> TestFolder {
    let dir = TestFolder::new();
    dir.shell("mkfifo alive").assert().success();
    dir
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it counts on the size of a pipe on Linux")]
fn sigterm_ends_the_proxy_though_its_client_has_stopped_reading() {
    let dir = TestFolder::new();
    // More than the pipe to the client holds, and less than the two pipes together.
    let script = "head -c 300000 /dev/zero; echo; echo full > said; exec sleep 600";
    dir.shell("mkfifo said").assert().success();
    let (mut proxy, _unread) = spawn(&dir, script);
    assert_eq!(dir.read("said"), "full\n");
    kill_process(Pid::from_child(&proxy), Signal::TERM).unwrap();
    assert_eq!(proxy.wait().unwrap().signal(), Some(15));
    let last = dir.recording("out.jsonl").records.pop().unwrap().body;
    assert_eq!(last, Body::Exit { code: None, signal: Some(15) });
}

#[test]
fn an_ignored_sighup_stays_ignored_by_the_proxy_and_its_server() {
    let dir = TestFolder::new();
    let server = "echo ready; read line; kill -HUP $$; echo alive";
    let mut command =
        dir.shell(&format!("trap '' HUP; exec codex-conform record -o out -- sh -c '{server}'"));
    let mut proxy = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(proxy.stdout.take().unwrap());
    assert_eq!(line(&mut stdout), "ready");
    kill_process(Pid::from_child(&proxy), Signal::HUP).unwrap();
    proxy.stdin.take().unwrap().write_all(b"\n").unwrap();
    assert_eq!(line(&mut stdout), "alive");
    assert!(proxy.wait().unwrap().success());
}

#[test]
fn sigkill_ends_the_server_behind_a_launcher() {
    let dir = with_fifo();
    let (mut proxy, mut stdout) = spawn(
        &dir,
        "sh -c 'trap \"\" TERM; exec 3>alive; read line; echo ready; exec sleep 600'; :",
    );
    let mut alive = File::open(dir.path("alive")).unwrap();
    proxy.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    assert_eq!(line(&mut stdout), "ready");
    proxy.kill().unwrap();
    proxy.wait().unwrap();
    assert_eq!(alive.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_codex_that_could_not_be_run_is_not_left_for_path_to_pass_over() {
    // No test may mount a file system, but this takes the permission away just as `noexec` does.
    let dir = TestFolder::new();
    let run =
        dir.shell("mkdir bin; umask 177; codex-conform shim bin --replay plain-turn").assert();
    run.code(2).stderr(contains("forbids executables"));
}

/// Starts an orphan that only its environment gives away. macOS hides that of `sleep`.
const MARKED: &str = if cfg!(target_os = "linux") { "(setsid sleep 600 &); " } else { "" };

#[test]
fn no_driver_outlives_a_check_that_is_killed() {
    for words in
        ["check", "check --app", "check --reducer plain-turn --codex-version 0.142.5", "fuzz"]
    {
        let dir = with_fifo();
        // Each is known by one thing only: its environment, its group, or its parent.
        let driver = format!(
            "exec 3>alive; {MARKED}(env -i sleep 600 &); env -i {SETSID} sleep 600 & echo $CONFORM_SCRATCH >&3; wait"
        );
        let words = [Vec::from_iter(words.split(' ')), vec!["--", "sh", "-c", &driver]].concat();
        let mut check = dir.command(&words).spawn().unwrap();
        let mut alive = BufReader::new(File::open(dir.path("alive")).unwrap());
        assert!(std::io::BufRead::read_line(&mut alive, &mut String::new()).unwrap() > 1);
        check.kill().unwrap();
        check.wait().unwrap();
        assert_eq!(alive.read(&mut [0]).unwrap(), 0, "{words:?}");
    }
}

/// An app that shows no environment, as `/bin/sh` does not on macOS. After its first command it starts
/// two processes that are not in its group: one is its child, and one an orphan. Then it does `rest`.
fn check_hidden_app(dir: &TestFolder, rest: &str) -> (Child, BufReader<File>) {
    dir.write("away.sh", "(sleep 600 &); echo away >&3; echo > done; exec sleep 600");
    let hello = r#"echo '{"conform":"hello","version":1}'"#;
    let start = format!("exec 3>alive; mkfifo done; {SETSID} sh away.sh & read _ < done");
    dir.write("app.sh", format!("{hello}; read _; {start}; {rest}"));
    let words =
        ["check", "--app", "--repeat", "1", "plain-turn", "--", "env", "-i", "sh", "app.sh"];
    let check = dir.command(&words).stdout(Stdio::null()).spawn().unwrap();
    let mut alive = BufReader::new(File::open(dir.path("alive")).unwrap());
    assert_eq!(line(&mut alive), "away");
    (check, alive)
}

#[test]
fn descendants_with_no_environment_end_with_their_case_and_a_bystander_does_not() {
    let dir = with_fifo();
    let mut bystander = Command::new("cat").env_clear().stdin(Stdio::piped()).spawn().unwrap();
    let gives_up = r#"echo '{"conform":"done","id":1,"error":"no app"}'; wait"#;
    let (mut check, mut alive) = check_hidden_app(&dir, gives_up);
    assert_eq!(check.wait().unwrap().code(), Some(1));
    assert_eq!(alive.read(&mut [0]).unwrap(), 0);
    assert!(bystander.wait().unwrap().success());
}

#[test]
fn descendants_with_no_environment_end_with_a_check_that_is_killed() {
    let dir = with_fifo();
    let (mut check, mut alive) = check_hidden_app(&dir, "wait");
    check.kill().unwrap();
    check.wait().unwrap();
    assert_eq!(alive.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_drivers_output_takes_no_room_and_its_end_is_shown() {
    let flood = "head -c 200000000 /dev/zero | tr '\\0' x | fold -w 4000";
    let driver = format!(
        "{flood}; {flood} >&2; du -sk $CONFORM_SCRATCH > size; echo; echo last words; echo >&2; echo last error >&2; exit 3"
    );
    for kind in [&["--codex-version", "0.142.5"][..], &["--reducer"]] {
        let dir = TestFolder::new();
        dir.run(
            &[&["check", "plain-turn", "--timeout", "100"], kind, &["--", "sh", "-c", &driver]]
                .concat(),
        )
        .code(1)
        .stdout(contains("| last words"))
        .stdout(contains("| last error"));
        let size = dir.read("size");
        assert!(size.split('\t').next().unwrap().parse::<u32>().unwrap() < 1000, "{size}");
    }
}

#[test]
fn a_client_that_floods_codex_or_check_is_ended() {
    let hello = r#"echo '{"conform":"hello","version":1}'"#;
    let megabytes =
        "while head -c 1000000 /dev/zero | tr '\\0' x; do echo; done | codex app-server";
    for (kind, driver, why) in [
        (&[][..], megabytes.into(), "more than the limit of 128 MiB"),
        (
            &["--app", "--timeout", "1"],
            format!(r#"{hello}; yes '{{"conform":"log"}}'"#),
            "had not replied",
        ),
    ] {
        let words = [&["check", "--codex-version", "0.142.5"], kind, &["--", "sh", "-c", &driver]];
        TestFolder::new().run(&words.concat()).code(1).stdout(contains(why));
    }
}
