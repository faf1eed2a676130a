//! Runs the project's fuzz targets under cargo-fuzz, and keeps what they find. The recipes `fuzz`,
//! `campaign` and `finding` call it, from the root of a checkout.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use codex_conform::fuzzing::{Finding, TARGETS, Target, dictionary};

#[derive(Parser)]
enum Action {
    /// Seed a target, or `all`, and fuzz each for so many seconds
    Run {
        target: String,
        seconds: u32,
        /// Afterwards, drop the inputs that add no coverage
        #[arg(long)]
        minimise: bool,
    },
    /// Shrink a crash, and save it as fuzz/findings/TARGET/NAME
    Keep { target: String, crash: PathBuf, name: String },
}

fn main() -> Result<ExitCode> {
    match Action::parse() {
        Action::Run { target, seconds, minimise } => {
            let all = target == "all";
            campaign(
                if all { TARGETS } else { std::slice::from_ref(find(&target)?) },
                seconds,
                minimise,
            )
        }
        Action::Keep { target, crash, name } => keep(find(&target)?, &crash, &name),
    }
}

fn find(name: &str) -> Result<&'static Target> {
    let names = TARGETS.iter().map(|target| target.name).collect::<Vec<_>>().join(", ");
    let found = TARGETS.iter().find(|target| target.name == name);
    found.with_context(|| format!("there is no target `{name}`; there are: {names}"))
}

fn campaign(targets: &[Target], seconds: u32, minimise: bool) -> Result<ExitCode> {
    fs::create_dir_all("fuzz/corpus")?;
    fs::write("fuzz/corpus/surface.dict", dictionary())?;
    let mut summary = row(["target", "runs", "runs/s", "edges", "inputs", "result"]);
    let mut all_clean = true;
    for target in targets {
        let corpus = seed(target)?;
        let outcome = fuzz(target, seconds)?;
        if minimise && outcome.clean {
            ensure!(cargo_fuzz("cmin", target).status()?.success(), "cannot minimise the corpus");
        }
        let result = match outcome.crash {
            Some(crash) => format!("FAILED; keep it: just finding {} {crash} NAME", target.name),
            None => (if outcome.clean { "ok" } else { "FAILED" }).into(),
        };
        let inputs = fs::read_dir(corpus)?.count().to_string();
        summary +=
            &row([target.name, &outcome.runs, &outcome.rate, &outcome.edges, &inputs, &result]);
        all_clean &= outcome.clean;
    }
    print!("{summary}");
    Ok(u8::from(!all_clean).into())
}

fn row([target, runs, rate, edges, inputs, result]: [&str; 6]) -> String {
    format!("{target:16} {runs:>10} {rate:>7} {edges:>6} {inputs:>6}  {result}\n")
}

fn seed(target: &Target) -> Result<PathBuf> {
    let corpus = Path::new("fuzz/corpus").join(target.name);
    fs::create_dir_all(&corpus)?;
    for (number, seed) in (target.seeds)().iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed)?;
    }
    Ok(corpus)
}

/// What libFuzzer said of a run.
#[derive(Default)]
struct Outcome {
    clean: bool,
    runs: String,
    rate: String,
    edges: String,
    crash: Option<String>,
}

fn fuzz(target: &Target, seconds: u32) -> Result<Outcome> {
    let mut command = cargo_fuzz("run", target);
    command.args(["--", "-dict=fuzz/corpus/surface.dict", "-print_final_stats=1", "-timeout=20"]);
    command.args([format!("-max_total_time={seconds}"), format!("-max_len={}", target.max_bytes)]);
    let mut child = command.stderr(Stdio::piped()).spawn().context("cannot run cargo")?;
    let mut outcome = Outcome::default();
    for line in BufReader::new(child.stderr.take().context("no stderr")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        let after = |label| Some(line.split_once(label)?.1.split_whitespace().next()?.to_owned());
        outcome.edges = after(" cov: ").unwrap_or(outcome.edges);
        outcome.runs = after("number_of_executed_units:").unwrap_or(outcome.runs);
        outcome.rate = after("average_exec_per_sec:").unwrap_or(outcome.rate);
        outcome.crash = after("Test unit written to ").or(outcome.crash);
        // There is a line for each new input, thousands in all.
        if !["\tNEW", "\tREDUCE", "# Uses: "].iter().any(|noise| line.contains(noise)) {
            eprintln!("{line}");
        }
    }
    outcome.clean = child.wait()?.success();
    Ok(outcome)
}

/// The code under test is safe Rust, so a sanitizer would only slow it. Without one, stable will do.
fn cargo_fuzz(verb: &str, target: &Target) -> Command {
    let mut command = Command::new("cargo");
    command.args(["fuzz", verb, "--sanitizer=none", "--no-trace-compares", "--codegen-units=16"]);
    command.arg(target.name);
    command
}

fn keep(target: &Target, crash: &Path, name: &str) -> Result<ExitCode> {
    let input = fs::read(crash).with_context(|| format!("cannot read {}", crash.display()))?;
    // Shrinking panics thousands of times.
    std::panic::set_hook(Box::new(|_| {}));
    let finding = Finding::minimise(target, &input);
    drop(std::panic::take_hook());
    let (extension, bytes) = finding.context("this input does not fail")?.to_file();

    let folder = Path::new("fuzz/findings").join(target.name);
    let path = folder.join(format!("{name}.{extension}"));
    ensure!(!path.exists(), "{} already exists", path.display());
    fs::create_dir_all(folder)?;
    fs::write(&path, bytes)?;
    println!("wrote {}; `cargo test findings` fails until the fault is fixed", path.display());
    Ok(ExitCode::SUCCESS)
}
