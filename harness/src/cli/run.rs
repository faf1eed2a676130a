use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use codex_projection::Recording;
use futures_util::{StreamExt, stream};
use rayon::prelude::*;
use semver::Version;

use super::{
    INSTALL_FOLDER, jobs,
    report::{Verdict, report},
};
use crate::{
    corpus::{self, Corpus},
    judge::{Failure, judge, reference},
    live::{self, Codex},
    scenario::{self, Scenario},
    terminal::{self, Progress, quoted},
    unix,
};

/// Check the reference reducer against scenarios
///
/// Offline, it uses the recordings that are built in. With --live it makes new ones, from real
/// codex and a scripted model. A live scenario runs commands on this machine, so it is code.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  codex-conform run
  codex-conform run approvals concurrent-children
  codex-conform run --live --codex-version 0.177.3 my-scenario.yaml")]
pub struct Args {
    /// A scenario's name, a topic, a YAML file or a folder of them [default: all built in]
    #[arg(value_name = "NAME|PATH")]
    scenarios: Vec<String>,
    /// List the scenarios, and run none
    #[arg(long, conflicts_with = "live")]
    list: bool,
    /// Offline, use only this version's corpus. Live, install this version from npm in target/codex
    #[arg(long, value_name = "VERSION")]
    codex_version: Option<String>,
    /// The corpus to read or to save to [default: the built-in one; ./corpora for --save and for
    /// scenario files that it has a recording of]
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Run against real codex
    #[arg(long)]
    live: bool,
    /// The codex binary [default: `codex` on PATH]
    #[arg(long, value_name = "PATH", requires = "live", conflicts_with = "codex_version")]
    codex: Option<PathBuf>,
    /// Write the recordings to the corpus, if every one could be made
    #[arg(long, requires = "live")]
    save: bool,
    /// How many scenarios run at once [default: twice the number of cores, up to 16]
    #[arg(short, long, value_name = "N", requires = "live")]
    jobs: Option<NonZeroUsize>,
    /// How long each wait may take
    #[arg(long, value_name = "SECONDS", default_value_t = 30, requires = "live")]
    timeout: u32,
}

impl Args {
    fn folder(&self) -> PathBuf {
        self.corpus.clone().unwrap_or_else(|| corpus::DEFAULT_FOLDER.into())
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let began = Instant::now();
    let scenarios = scenario::select(&args.scenarios)?;
    if args.list {
        for scenario in &scenarios {
            terminal::say(format!(
                "{:36} {:9}  {}",
                scenario.name,
                scenario.label(),
                scenario.title()
            ))?;
        }
        Ok(ExitCode::SUCCESS)
    } else if args.live {
        live(args, &scenarios)
    } else {
        let corpus = args
            .corpus
            .iter()
            .map(|folder| format!(" --corpus {}", quoted(&folder.to_string_lossy())));
        let corpus: String = corpus.collect();
        report(&offline(args, &scenarios)?, began.elapsed(), |verdict| {
            format!("--codex-version {}{corpus}", verdict.codex)
        })
    }
}

fn offline<'a>(args: &Args, scenarios: &'a [Scenario]) -> Result<Vec<Verdict<'a>>> {
    let (embedded, folder) = (Corpus::Embedded, Corpus::Folder(args.folder()));
    ensure!(
        args.corpus.is_none() || !folder.versions().is_empty(),
        "{} holds no corpus",
        args.folder().display()
    );
    let mut runs = Vec::new();
    for scenario in scenarios {
        if let Some(codex) = scenario.own_version() {
            runs.push((scenario, codex, &embedded));
            continue;
        }
        let recorded = |codex: &Version| !matches!(folder.live(codex, &scenario.name), Ok(None));
        let saved: Vec<_> = folder
            .versions()
            .into_iter()
            .filter(|codex| !scenario.is_embedded && recorded(codex))
            .collect();
        let (corpus, versions) = match (&args.corpus, saved.is_empty()) {
            (_, false) => (&folder, saved),
            (Some(_), true) => (&folder, folder.versions()),
            (None, true) => (&embedded, embedded.versions()),
        };
        let chosen = |codex: &Version| {
            args.codex_version.as_ref().is_none_or(|wanted| codex.to_string() == *wanted)
        };
        let versions =
            versions.into_iter().filter(|codex| chosen(codex) && scenario.applies_to(codex));
        runs.extend(versions.map(|codex| (scenario, codex, corpus)));
    }
    let known = embedded.versions().iter().map(Version::to_string).collect::<Vec<_>>().join(", ");
    ensure!(
        !runs.is_empty(),
        "no corpus has a version of codex that fits; the built-in ones are {known}"
    );
    let run = |(scenario, codex, corpus): (_, _, &Corpus)| {
        verdict(scenario, &codex, corpus.recording(&codex, scenario))
    };
    Ok(runs.into_par_iter().map(run).collect())
}

#[tokio::main]
async fn live(args: &Args, scenarios: &[Scenario]) -> Result<ExitCode> {
    let interrupted = unix::interrupted()?;
    let codex = match &args.codex_version {
        Some(version) => Codex::install(version, Path::new(INSTALL_FOLDER))?,
        None => Codex::at(args.codex.as_deref().unwrap_or(Path::new("codex")))?,
    };
    let began = Instant::now();
    let scenarios: Vec<_> =
        scenarios.iter().filter(|scenario| scenario.applies_to(&codex.version)).collect();
    ensure!(!scenarios.is_empty(), "none of these scenarios applies to codex {}", codex.version);

    let sources = scenarios.iter().filter_map(|scenario| scenario.source());
    let sources: BTreeMap<_, _> = sources.map(|source| (&source.path, source)).collect();
    let progress = Progress::new(sources.len());
    let runs = stream::iter(sources).map(async |(path, source)| {
        let recorded = live::record(source, &codex, Duration::from_secs(args.timeout.into())).await;
        progress.step(&source.name);
        (path, (source, recorded))
    });
    let recorded: BTreeMap<_, _> = tokio::select! {
        biased;
        // Dropping the runs ends their processes and removes their folders.
        code = interrupted => return Ok(code.into()),
        recorded = runs.buffer_unordered(jobs(args.jobs, 2)).collect() => recorded,
    };
    drop(progress);

    if args.save {
        save(&args.folder(), &codex.version, &recorded.values().collect::<Vec<_>>())?;
    }
    let verdicts = scenarios.into_par_iter().map(|scenario| {
        let codex = scenario.own_version().unwrap_or_else(|| codex.version.clone());
        match scenario.source().map(|source| recorded[&source.path].1.clone()).transpose() {
            Ok(live) => verdict(scenario, &codex, scenario.recording(&codex, live)),
            Err(failure) => Verdict { scenario, codex, failures: vec![failure] },
        }
    });
    let flags = format!("--live --codex {}", quoted(&codex.path.to_string_lossy()));
    report(&verdicts.collect::<Vec<_>>(), began.elapsed(), |_| flags.clone())
}

/// A recording is saved even if the reducer fails on it: it is what codex did, and the evidence.
fn save(
    folder: &Path,
    codex: &Version,
    recorded: &[&(&Scenario, Result<Recording, Failure>)],
) -> Result<()> {
    if recorded.iter().any(|(_, recorded)| recorded.is_err()) {
        terminal::note("nothing was saved, because not every scenario could be recorded");
        return Ok(());
    }
    let mut changed = 0;
    for (scenario, recorded) in recorded {
        if let Ok(recording) = recorded {
            changed += u32::from(
                corpus::save(folder, codex, &scenario.name, recording).context("cannot save")?,
            );
        }
    }
    let folder = folder.join(codex.to_string());
    terminal::note(format!(
        "saved to {}; recordings that differ in more than their times: {changed}",
        folder.display()
    ));
    Ok(())
}

fn verdict<'a>(
    scenario: &'a Scenario,
    codex: &Version,
    recording: Result<Recording>,
) -> Verdict<'a> {
    let failures = match recording {
        Ok(recording) => judge(scenario, codex, &recording, &reference),
        Err(error) => vec![Failure::of_recording(format!("{error:#}"), String::new(), Vec::new())],
    };
    Verdict { scenario, codex: codex.clone(), failures }
}
