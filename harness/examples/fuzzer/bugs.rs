//! Measures the targets: how long each takes to find a bug that was put there for it.

use std::{
    fs,
    io::{self, Write},
    path::Path,
    process::{Command, ExitCode},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use codex_conform::fuzzing::{Bug, dictionary};
use tabwriter::TabWriter;

use crate::{
    libfuzzer::{Outcome, options, seed},
    scratch::Scratch,
};

const FOLDER: &str = "target/bugs";

pub fn run(names: &[String], seconds: u32) -> Result<ExitCode> {
    let mut bugs = Bug::all(Path::new("."))?;
    if let Some(name) = names.iter().find(|name| bugs.iter().all(|bug| bug.name != **name)) {
        bail!("there is no fuzz/bugs/{name}.patch");
    }
    bugs.retain(|bug| names.is_empty() || names.contains(&bug.name));
    let scratch = Scratch::open(Path::new(FOLDER))?;
    let unpatched = |bug: &Bug| Path::new(FOLDER).join(bug.target.name);
    for same in bugs.chunk_by(|a, b| a.target.name == b.target.name) {
        eprintln!("building {} with no patch", same[0].target.name);
        scratch.build(same[0].target, None, &unpatched(&same[0]))?;
    }

    let mut table = TabWriter::new(io::stdout());
    writeln!(table, "bug\trule\ttarget\tbuild/s\truns\tfound/s")?;
    let mut found = 0;
    for bug in &bugs {
        eprintln!("searching for {}", bug.name);
        let cells = match search(bug, &scratch, &unpatched(bug), seconds) {
            Ok(Search { build, runs, find }) => {
                found += usize::from(find.is_some());
                let find =
                    find.map_or("MISSED".into(), |time| format!("{:.1}", time.as_secs_f32()));
                [build.as_secs().to_string(), runs, find]
            }
            Err(error) => {
                eprintln!("{}: {error:#}", bug.name);
                ["-", "-", "ERROR"].map(Into::into)
            }
        };
        writeln!(
            table,
            "{}\t{}\t{}\t{}",
            bug.name,
            bug.rule.id,
            bug.target.name,
            cells.join("\t")
        )?;
    }
    table.flush()?;
    println!("found {found} of {} within {seconds} s; the logs are in {FOLDER}/runs", bugs.len());
    Ok(u8::from(found < bugs.len()).into())
}

struct Search {
    build: Duration,
    runs: String,
    /// From the start of the process, so loading the seeds counts. None if the bug was missed.
    find: Option<Duration>,
}

/// Fuzzes the patched target from its seeds alone.
fn search(bug: &Bug, scratch: &Scratch, unpatched: &Path, seconds: u32) -> Result<Search> {
    let folder = Path::new(FOLDER).join("runs").join(&bug.name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let (corpus, words) = (folder.join("corpus"), folder.join("surface.dict"));
    seed(bug.target, &corpus)?;
    fs::write(&words, dictionary())?;
    let (patched, started) = (Path::new(FOLDER).join("patched"), Instant::now());
    scratch.build(bug.target, Some(&bug.path), &patched)?;
    let build = started.elapsed();

    let mut command = Command::new(patched);
    command.args(options(bug.target, &words, seconds)).arg(corpus);
    let output = command.arg(format!("-artifact_prefix={}/", folder.display())).output()?;
    let (time, log) = (started.elapsed() - build, folder.join("log"));
    fs::write(&log, &output.stderr)?;
    let Outcome { runs, crash, .. } = Outcome::read(&output.stderr[..], |_| {})?;
    if output.status.success() {
        return Ok(Search { build, runs, find: None });
    }

    // A timeout or a lack of memory may be the machine's doing.
    let crash = crash.filter(|file| file.contains("/crash-"));
    let crash =
        crash.with_context(|| format!("it stopped with no crash; see {}", log.display()))?;
    let control = Command::new(unpatched).arg(&crash).output()?;
    ensure!(control.status.success(), "{crash} fails without the patch too");
    Ok(Search { build, runs, find: Some(time).filter(|time| time.as_secs() < seconds.into()) })
}
