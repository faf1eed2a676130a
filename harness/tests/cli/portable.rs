//! What each system does in its own way: shims, pipes, and the ends of processes. No test needs a shell.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use assert_cmd::prelude::*;
use predicates::str::contains;
use serde_json::json;

use crate::{BINARY, Peer, TestFolder};

const HELLO: &str = "Hello from the model.";

/// Any shell would make much of this name, and every system allows it.
const AWKWARD: &str = "it's %PATH% & $(x) `é` ^!";

fn shim(dir: &TestFolder, folder: &str, flags: &[&str]) -> PathBuf {
    let run = dir.run(&[&["shim", folder], flags].concat()).success();
    str::from_utf8(&run.get_output().stdout).unwrap().trim_end().into()
}

fn turn(command: Command) -> Peer {
    let mut client = Peer::spawn(command).greet();
    let thread = client.start_thread();
    client.say(&thread, "Hé, 世界.");
    assert_eq!(client.reply(), HELLO);
    client
}

fn server(codex: &Path) -> Command {
    let mut command = Command::new(codex);
    command.args(["-c", r#"a="b c\""#, "app-server"]);
    command
}

/// A process that is told to listen, and a connection to the server in or behind it.
fn listening(mut command: Command) -> (Child, TcpStream) {
    let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(process.stderr.as_mut().unwrap()).lines();
    let notice = lines.find(|line| line.as_ref().unwrap().contains("readyz")).unwrap().unwrap();
    let address = notice.split("//").nth(1).unwrap().trim_end_matches("/readyz");
    (process, TcpStream::connect(address).unwrap())
}

#[test]
fn a_shim_is_an_executable_that_records_or_replays_from_any_folder() {
    let dir = TestFolder::new();
    let player = shim(&dir, &format!("{AWKWARD}/player"), &["--replay", "plain-turn"]);
    assert_eq!(player.file_name().unwrap(), if cfg!(windows) { "codex.exe" } else { "codex" });
    let sessions = format!("{AWKWARD}/sessions");
    let recorder =
        shim(&dir, "recorder", &["--record", &sessions, "--codex", player.to_str().unwrap()]);
    Command::new(&recorder).arg("--version").assert().success().stdout("codex-cli 0.142.5\n");
    Command::new(&recorder).arg("--no-such-flag").assert().code(2);

    for client in [turn(server(&recorder)), turn(server(&recorder))] {
        client.leave().assert().success();
    }
    assert_eq!(dir.path(&sessions).read_dir().unwrap().count(), 3, "two and a .gitignore");
    let again = shim(&dir, "recorder", &["--replay", &format!("{sessions}/session-2.jsonl")]);
    turn(server(&again)).leave().assert().success();
}

#[test]
fn a_shim_replaces_no_other_file_and_never_records_itself() {
    let dir = TestFolder::new();
    let player = shim(&dir, "player", &["--replay", "plain-turn"]);
    let recorder = shim(&dir, "a", &["--record", "s", "--codex", player.to_str().unwrap()]);
    dir.run(&["shim", "b", "--record", "s", "--codex", recorder.to_str().unwrap()])
        .code(2)
        .stderr(contains("is a shim itself"));
    std::fs::copy(BINARY, &player).unwrap();
    dir.run(&["shim", "player", "--replay", "plain-turn"]).code(2).stderr(contains("is no shim"));
}

#[test]
fn a_recording_can_be_read_while_it_grows_and_has_one_writer() {
    let dir = TestFolder::new();
    let record = ["record", "--force", "-o", "s.jsonl", "--", BINARY, "replay", "plain-turn"];
    let client = turn(dir.command(&record));
    dir.run(&["show", "s.jsonl"]).success().stdout(contains(HELLO)).stdout(contains("世界"));
    dir.run(&record).code(2).stderr(contains("another recorder"));
    client.leave().assert().success();
    dir.run(&["lint", "s.jsonl"]).success();
    assert_eq!(dir.recording("s.jsonl").header.codex.as_deref(), Some("0.142.5"));
}

#[test]
fn the_proxy_ends_as_its_server_does() {
    let dir = TestFolder::new();
    let record = ["record", "-o", "s.jsonl", "--", BINARY, "replay", "plain-turn"];
    let mut client = Peer::spawn(dir.command(&record)).greet();
    client.send(json!({ "id": 77, "result": {} }));
    client.leave().assert().code(1).stderr(contains("no request is open"));
}

#[test]
fn killing_the_proxy_ends_its_server() {
    let dir = TestFolder::new();
    let server = [BINARY, "replay", "plain-turn", "--listen", "ws://127.0.0.1:0"];
    let mut command = dir.command(&[&["record", "-o", "s.jsonl", "--"], &server[..]].concat());
    command.stdout(Stdio::piped());
    let (mut proxy, _) = listening(command);
    proxy.kill().unwrap();
    // A server on a socket shares the proxy's stdout, which closes when both have gone.
    assert_eq!(proxy.stdout.take().unwrap().read(&mut [0]).unwrap(), 0);
    proxy.wait().unwrap();
}

#[test]
fn check_judges_either_kind_of_driver_and_leaves_no_file_behind() {
    let dir = TestFolder::new();
    // It is as awkward, but short: a long one would be passed over, for the sake of sockets.
    let root = if cfg!(unix) { "/tmp".into() } else { dir.path("") };
    let temporary =
        tempfile::Builder::new().prefix("'%OS% &$x`é`^!").rand_bytes(2).tempdir_in(root);
    let temporary = temporary.unwrap();
    let check = |words: &[&str]| {
        let mut command = dir.command(&[&["check"], words].concat());
        command.envs(["TMPDIR", "TMP"].map(|name| (name, temporary.path())));
        command.env("CONFORM_SOCKET", "1").assert()
    };
    check(&["approval", "exit-before-response", "stderr-flood", "--", BINARY, "driver"])
        .success()
        .stdout(contains("3 pass;"));
    let cases = ["resumed-twice", "reconnect-resent-approval", "app-closes"];
    check(&[&["--app"], &cases[..], &["--", BINARY, "driver", "--app"]].concat())
        .success()
        .stdout(contains("3 pass;"));
    // This one never ends by itself.
    let deaf = [BINARY, "replay", "plain-turn", "--listen", "ws://127.0.0.1:0"];
    check(&[&["plain-turn", "--timeout", "1", "--"], &deaf[..]].concat())
        .code(1)
        .stdout(contains("HANG"));
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_lent_shim_goes_with_all_its_processes_when_stdin_closes() {
    let dir = TestFolder::new();
    let mut command = dir.command(&["shim", "--lend", "--replay", "plain-turn"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut lender = command.spawn().unwrap();
    let line = BufReader::new(lender.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let codex: PathBuf = serde_json::from_str(&line).unwrap();
    let mut command = server(&codex);
    command.args(["--listen", "ws://127.0.0.1:0"]);
    let (mut forgotten, mut connection) = listening(command);

    drop(lender.stdin.take());
    // It is closed, or reset.
    assert_eq!(connection.read(&mut [0]).unwrap_or(0), 0);
    forgotten.wait().unwrap();
    assert!(lender.wait().unwrap().success());
    assert!(!codex.parent().unwrap().exists());
}

/// What npm installs, such as `npx` and `codex`, is a batch file.
#[cfg(windows)]
#[test]
fn a_batch_file_on_the_path_can_be_a_driver_or_a_server() {
    let dir = TestFolder::new();
    dir.write(
        "bin/mine.cmd",
        format!("@\"{}\" %*\r\n", std::path::absolute(BINARY).unwrap().display()),
    );
    let with_path = |words: &[&str]| {
        let mut command = dir.command(words);
        command.env("PATH", dir.path("bin"));
        command
    };
    with_path(&["check", "plain-turn", "--", "mine", "driver"]).assert().success();
    let record = ["record", "-o", r"sessions\", "--", "mine", "replay", "plain-turn"];
    turn(with_path(&record)).leave().assert().success();
    dir.run(&["lint", r"sessions\session-1.jsonl"]).success();
}
