//! Fuzzes targets on the corpora that they have built up.

use std::{
    fs,
    io::{self, BufReader, Write},
    path::Path,
    process::{ExitCode, Stdio},
};

use anyhow::{Context, Result, ensure};
use codex_conform::fuzzing::{Target, dictionary};
use tabwriter::TabWriter;

use crate::libfuzzer::{Outcome, cargo_fuzz, options, seed};

const DICTIONARY: &str = "fuzz/corpus/surface.dict";

pub fn run(targets: &[Target], seconds: u32, minimise: bool) -> Result<ExitCode> {
    fs::create_dir_all("fuzz/corpus")?;
    fs::write(DICTIONARY, dictionary())?;
    let mut summary = TabWriter::new(io::stdout());
    writeln!(summary, "target\truns\truns/s\tedges\tinputs\tresult")?;
    let mut all_clean = true;
    for target in targets {
        let corpus = Path::new("fuzz/corpus").join(target.name);
        seed(target, &corpus)?;
        let (outcome, clean) = fuzz(target, seconds)?;
        if minimise && clean {
            ensure!(cargo_fuzz("cmin", target).status()?.success(), "cannot minimise the corpus");
        }
        let Outcome { runs, rate, edges, crash, .. } = outcome;
        let result = match crash {
            Some(crash) => format!("FAILED; keep it: just finding {} {crash} NAME", target.name),
            None => (if clean { "ok" } else { "FAILED" }).into(),
        };
        let inputs = fs::read_dir(corpus)?.count();
        writeln!(summary, "{}\t{runs}\t{rate}\t{edges}\t{inputs}\t{result}", target.name)?;
        all_clean &= clean;
    }
    summary.flush()?;
    Ok(u8::from(!all_clean).into())
}

/// Also says whether the run ended well.
fn fuzz(target: &Target, seconds: u32) -> Result<(Outcome, bool)> {
    let mut command = cargo_fuzz("run", target);
    command.arg("--").args(options(target, Path::new(DICTIONARY), seconds));
    let mut child = command.stderr(Stdio::piped()).spawn().context("cannot run cargo")?;
    let log = BufReader::new(child.stderr.take().context("no stderr")?);
    let outcome = Outcome::read(log, |line| {
        // There is a line for each new input, thousands in all.
        if !["\tNEW", "\tREDUCE", "# Uses: "].iter().any(|noise| line.contains(noise)) {
            eprintln!("{line}");
        }
    })?;
    Ok((outcome, child.wait()?.success()))
}
