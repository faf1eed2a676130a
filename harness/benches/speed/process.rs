//! Runs lines of shell, and times them. `$CONFORM` is the command, `$BENCH` this program, and `$ROOT` the checkout.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub fn shell(line: &str) -> Result<Command> {
    let mut command = Command::new("sh");
    command.args(["-c", line]).env("BENCH", std::env::current_exe()?).stdin(Stdio::null());
    command.env("CONFORM", env!("CARGO_BIN_EXE_codex-conform"));
    command.env("ROOT", concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    Ok(command)
}

/// For each of `things`, the least of seven runs, in seconds. They take turns, so that whatever
/// else the machine does hits all alike.
pub fn best<T, const N: usize>(
    things: [T; N],
    mut run: impl FnMut(&T) -> Result<Duration>,
) -> Result<[f64; N]> {
    let mut least = [f64::MAX; N];
    for _ in 0..7 {
        for (thing, least) in things.iter().zip(&mut least) {
            *least = run(thing)?.as_secs_f64().min(*least);
        }
    }
    Ok(least)
}

pub fn time(line: &str) -> Result<Duration> {
    let began = Instant::now();
    let output = shell(line)?.stdout(Stdio::null()).output()?;
    ensure!(
        output.status.success(),
        "{line}: {}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(began.elapsed())
}

/// What it prints on stdout.
pub fn output(line: &str) -> Result<String> {
    let output = shell(line)?.output()?;
    ensure!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// The most memory that a command had resident, by GNU time.
pub fn peak_mib(line: &str) -> Result<f64> {
    time(&format!("env time -o peak -f %M {line}"))?;
    Ok(std::fs::read_to_string("peak")?.trim().parse::<f64>()? / 1024.0)
}

/// A client that writes lines to a server, and reads lines.
pub struct Talk {
    name: String,
    child: Child,
    output: Option<BufReader<ChildStdout>>,
    line: Vec<u8>,
}

impl Talk {
    pub fn start(line: &str) -> Result<Self> {
        let mut child = shell(line)?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = child.stdout.take().map(|output| BufReader::with_capacity(1 << 16, output));
        Ok(Self { name: line.into(), child, output, line: Vec::new() })
    }

    /// Sends a frame, and says how long it took for a line to come back.
    pub fn exchange(&mut self, frame: &Value) -> Result<Duration> {
        self.provoke(frame, 1)
    }

    /// The same, for this many lines.
    pub fn provoke(&mut self, frame: &Value, lines: usize) -> Result<Duration> {
        let (line, began) = (format!("{frame}\n"), Instant::now());
        self.child.stdin.as_ref().context("no stdin")?.write_all(line.as_bytes())?;
        self.skip(lines)?;
        Ok(began.elapsed())
    }

    pub fn skip(&mut self, lines: usize) -> Result<()> {
        let output = self.output.as_mut().context("no stdout")?;
        for _ in 0..lines {
            self.line.clear();
            ensure!(output.read_until(b'\n', &mut self.line)? > 0, "`{}` ended early", self.name);
        }
        Ok(())
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        self.output = None;
        let _ = self.child.wait();
    }
}
