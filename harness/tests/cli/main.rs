//! The command line, as a user meets it. No test here needs codex.

mod all_text;
mod app;
mod check;
mod client;
mod compatibility;
mod conduct;
mod corpus;
mod drift;
mod excerpts;
mod flags;
mod fuzz;
mod habits;
mod help;
mod import;
mod inherited;
mod init;
mod input;
mod lint;
mod loggers;
mod peer;
mod portable;
mod record;
mod redact;
mod reduce;
mod replay;
mod run;
mod runner;
mod secrets;
mod shim;
mod show;
mod socket;
mod starter;
mod strict;
mod unjudged;

// All of these, or all but one test, need a shell or signals.
#[cfg(unix)]
mod contracts;
#[cfg(unix)]
mod ending;
#[cfg(unix)]
mod expected;
#[cfg(unix)]
mod failures;
#[cfg(unix)]
mod findings;
#[cfg(unix)]
mod git;
#[cfg(unix)]
mod guide;
#[cfg(unix)]
mod install;
#[cfg(unix)]
mod kept;
#[cfg(unix)]
mod long;
#[cfg(unix)]
mod outputs;
#[cfg(unix)]
mod outside;
#[cfg(unix)]
mod socket_paths;
#[cfg(unix)]
mod stress;
#[cfg(unix)]
mod tunnel;
#[cfg(unix)]
mod versions;

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
};

use assert_cmd::{assert::Assert, prelude::*};
use codex_projection::Recording;
use peer::Peer;
use serde_json::Value;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_codex-conform");

/// Runs the command that follows it in a new session. macOS has no such command.
const SETSID: &str = "perl -MPOSIX -e 'setsid; exec @ARGV' --";

/// An empty folder to run the command in.
struct TestFolder(TempDir);

impl TestFolder {
    fn new() -> Self {
        // On macOS its usual path has a link in it, and the command prints paths that have none.
        let root = dunce::canonicalize(std::env::temp_dir()).unwrap();
        Self(TempDir::new_in(root).unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// A client is judged on a replay, so that no test needs the network, and by default on 0.142.5.
    fn command(&self, args: &[&str]) -> Command {
        let has = |flag: &str| args.iter().take_while(|arg| **arg != "--").any(|arg| *arg == flag);
        let is_judge = matches!(args.first(), Some(&"check" | &"fuzz"));
        if !is_judge || ["--reducer", "--live", "--codex"].into_iter().any(has) {
            return self.bare_command(args);
        }
        let mut words = vec![args[0]];
        if !has("--replay") {
            words.push("--replay");
        }
        if !has("--codex-version") {
            words.extend(["--codex-version", "0.142.5"]);
        }
        self.bare_command(&[&words, &args[1..]].concat())
    }

    /// With just these arguments.
    fn bare_command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.current_dir(&self.0).args(args).env("CODEX_CONFORM_STORE", self.path("store"));
        command
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// A line of shell, with the command on `PATH`.
    fn shell(&self, line: &str) -> Command {
        let (folder, path) = (Path::new(BINARY).parent().unwrap(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.current_dir(&self.0).args(["-c", line]);
        command.env("CODEX_CONFORM_STORE", self.path("store"));
        command.env("PATH", format!("{}:{path}", folder.display()));
        command
    }

    fn run(&self, args: &[&str]) -> Assert {
        self.command(args).assert()
    }

    fn run_with(&self, args: &[&str], stdin: impl Into<Vec<u8>>) -> Assert {
        assert_cmd::Command::from(self.command(args)).write_stdin(stdin).assert()
    }

    fn reduce(&self, name: &str) -> Value {
        json(&self.run(&["reduce", name]).success())
    }

    fn recording(&self, name: &str) -> Recording {
        Recording::parse(&std::fs::read(self.path(name)).unwrap()).unwrap().0
    }
}

fn json(run: &Assert) -> Value {
    serde_json::from_slice(&run.get_output().stdout).unwrap()
}

/// A file of the repository.
fn project_file(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}

fn recorded(scenario: &str) -> String {
    project_file(&format!("corpora/0.142.5/{scenario}.jsonl"))
}

/// The status line that a WebSocket handshake with this further header gets.
fn handshake_status(address: &str, header: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let headers = "Host: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
        Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
    stream
        .write_all(format!("GET / HTTP/1.1\r\n{headers}\r\n{header}\r\n\r\n").as_bytes())
        .unwrap();
    BufReader::new(stream).lines().next().unwrap().unwrap()
}
