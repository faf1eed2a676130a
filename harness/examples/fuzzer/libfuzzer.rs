//! How a target is built and run, and how to read what it prints.

use std::{fs, io::BufRead, path::Path, process::Command};

use anyhow::Result;
use codex_conform::fuzzing::Target;

/// The code under test is safe Rust, so a sanitizer would only slow it. Without one, stable will do.
pub fn cargo_fuzz(verb: &str, target: &Target) -> Command {
    let mut command = Command::new("cargo");
    command.args(["fuzz", verb, "--sanitizer=none", "--no-trace-compares", "--codegen-units=16"]);
    if !target.needs_harness() {
        command.arg("--no-default-features");
    }
    command.arg(target.name);
    command
}

pub fn options(target: &Target, dictionary: &Path, seconds: u32) -> [String; 6] {
    [
        // With 0, libFuzzer draws one and prints it.
        format!("-seed={}", std::env::var("SEED").unwrap_or("0".into())),
        format!("-dict={}", dictionary.display()),
        format!("-max_total_time={seconds}"),
        format!("-max_len={}", target.max_bytes),
        "-print_final_stats=1".into(),
        "-timeout=20".into(),
    ]
}

pub fn seed(target: &Target, corpus: &Path) -> Result<()> {
    fs::create_dir_all(corpus)?;
    for (number, seed) in (target.seeds)().iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed)?;
    }
    Ok(())
}

/// What libFuzzer said of a run.
#[derive(Default)]
pub struct Outcome {
    pub runs: String,
    pub rate: String,
    pub edges: String,
    /// The file with the input that stopped it.
    pub crash: Option<String>,
}

impl Outcome {
    /// Shows each line to `each` as it comes.
    pub fn read(log: impl BufRead, each: impl Fn(&str)) -> Result<Self> {
        let mut outcome = Self::default();
        for line in log.split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            let after =
                |label| Some(line.split_once(label)?.1.split_whitespace().next()?.to_owned());
            outcome.edges = after(" cov: ").unwrap_or(outcome.edges);
            outcome.runs = after("number_of_executed_units:").unwrap_or(outcome.runs);
            outcome.rate = after("average_exec_per_sec:").unwrap_or(outcome.rate);
            outcome.crash = after("Test unit written to ").or(outcome.crash);
            each(&line);
        }
        Ok(outcome)
    }
}
