//! The jobs of `fuzz`. One `campaign` runs mutated turns for a one-turn driver (`mutants`), or generated
//! sessions (`plans`) for an app or for real codex.

mod campaign;
mod grouping;
mod known;
mod mutants;
mod mutation;
mod plans;
mod respelling;
mod sessions;

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use self::campaign::Campaign;
use self::known::Known;
use super::client::Client;
use super::driver_args::DriverArgs;
use super::failures::FailureFolder;
use super::target::Target;
use super::{CaseResult, Job, Report, Runner, Subject};
use crate::case::{self, Scenario};
use crate::codex::version;
use crate::platform::terminal;

const USUAL_RUNS: u64 = 200;

#[derive(clap::Args)]
pub struct FuzzArgs {
    /// The live cases to mutate, by name or topic [default: all]. With --app or --live, files
    /// with a `plan`, to try in place of new sessions
    #[arg(value_name = "NAME")]
    cases: Vec<String>,
    /// DRIVER is a whole app, as for `check --app`, and is put through generated sessions
    #[arg(long)]
    app: bool,
    /// With no driver: compare the generated sessions with real codex, on each built-in version
    #[arg(long, conflicts_with_all = ["app", "acp", "driver", "replay"])]
    live: bool,
    /// The same seed gives the same sessions [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many sessions to try on each version [default: 200, or with --time as many as fit]
    #[arg(long, value_name = "N")]
    runs: Option<u64>,
    /// End after so long, with what has been found. The versions share it
    #[arg(long, value_name = "SECONDS")]
    time: Option<NonZeroU32>,
    /// The file that `check` takes. What fails as one of its cases does is no finding, and later sessions steer round it
    #[arg(long, value_name = "FILE", conflicts_with = "live")]
    expected_failures: Option<PathBuf>,
    #[command(flatten)]
    driver_args: DriverArgs,
}

/// The part of a run that is on one version.
struct Part<'a> {
    args: &'a FuzzArgs,
    runner: &'a Runner,
    failures: &'a FailureFolder,
    target: &'a Target,
    /// Those of the whole run.
    targets: &'a [Target],
    seed: u64,
    known: Known,
}

impl FuzzArgs {
    pub fn run(&self) -> Report {
        let is_on_codex = !self.driver_args.target.replay;
        let failures = self
            .driver_args
            .failure_folder(&format!("fuzz {:?}", (self.is_for_app(), is_on_codex)));
        let mut report = Report::of("fuzz", |report| {
            self.fuzz(&failures, report)?;
            report.require_a_verdict();
            Ok(())
        });
        failures.keep_sessions(&mut report);
        report
    }

    fn is_for_app(&self) -> bool {
        self.app || self.driver_args.acp().is_some()
    }

    fn fuzz(&self, failures: &FailureFolder, report: &mut Report) -> Result<()> {
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        let chosen = Vec::from_iter(self.scenarios()?.into_iter().map(Arc::new));
        let scenarios = Vec::from_iter(chosen.iter().map(Arc::as_ref));
        if self.live && !chosen.is_empty() {
            return self.compare_files(&chosen, report);
        }
        // Before codex is installed for nothing.
        let known = self.known()?;
        let mut targets = self.targets(&scenarios)?;
        report.backend = targets.first().map(Target::kind);
        report.versions = targets.iter().map(|target| target.version.clone()).collect();
        let runner = self.runner()?;
        for target in &mut targets {
            target.inquire(&runner, &scenarios)?;
        }
        for target in &targets {
            terminal::note(format!("seed {seed}, on {target}"));
            let part = Part {
                args: self,
                runner: &runner,
                failures,
                target,
                targets: &targets,
                seed,
                known: known.clone(),
            };
            let mut own = Report::default();
            let ended = match (self.is_for_app(), self.live) {
                (true, _) => part.fuzz_app(&chosen, &mut own),
                (_, true) => part.compare_with_codex(&mut own),
                _ => part.mutate(&scenarios, &mut own),
            };
            report.append(own);
            ended?;
            runner.end_at(None);
        }
        runner.add_remarks(report);
        Ok(())
    }

    fn known(&self) -> Result<Known> {
        match &self.expected_failures {
            Some(path) => Known::read(path, &self.driver_args.out),
            None => Ok(Known::default()),
        }
    }

    /// The cases to mutate, or else the files with plans.
    fn scenarios(&self) -> Result<Vec<Scenario>> {
        if !self.is_for_app() && !self.live {
            let mut scenarios = case::select(&self.cases)?;
            for scenario in &scenarios {
                mutants::ensure_seed(scenario, scenario.is_embedded)?;
            }
            // Or codex would be asked about the needs of all the others.
            scenarios.retain(|one| one.check().is_some() || self.cases.contains(&one.name));
            return Ok(scenarios);
        }
        if self.cases.is_empty() {
            return Ok(Vec::new());
        }
        ensure!(
            self.runs.is_none(),
            "--runs counts new sessions, and does not apply to the plans in files"
        );
        let files = case::select(&self.cases)?;
        for file in &files {
            file.generated()?;
            self.driver_args.target.refuse_other_version(file)?;
        }
        Ok(files)
    }

    fn targets(&self, scenarios: &[&Scenario]) -> Result<Vec<Target>> {
        let args = &self.driver_args;
        if self.live {
            return args.target.real(&version::having("plain-turn.jsonl"), args.timeout());
        }
        args.require_driver()?;
        args.target.targets(scenarios, args.timeout())
    }

    fn runner(&self) -> Result<Runner> {
        let args = &self.driver_args;
        match (self.is_for_app(), self.live) {
            (true, _) => {
                args.runner(|program| Subject::Client(Client::app(program, args.acp()).into()))
            }
            (_, true) => args.runner_without_driver(Subject::Generator { timeout: args.timeout() }),
            _ => args.runner(|program| {
                Subject::Client(Client::one_turn(program, BTreeSet::new()).into())
            }),
        }
    }
}

impl Part<'_> {
    /// It has its share of the time from now on.
    fn campaign(&self) -> Campaign<'_> {
        let FuzzArgs { runs, time, .. } = *self.args;
        let whole = time.map(|seconds| Duration::from_secs(seconds.get().into()));
        let deadline = whole.map(|whole| Instant::now() + whole / self.targets.len() as u32);
        let runs = if time.is_some() { runs } else { runs.or(Some(USUAL_RUNS)) };
        Campaign { runner: self.runner, runs, deadline }
    }

    /// That of the file in which a run's finding is saved.
    fn stem(&self, run: u64) -> String {
        let stem = format!("fuzz-{}-{run}", self.seed);
        if self.args.live || self.targets.len() > 1 {
            return format!("{stem}-{}", self.target.version);
        }
        stem
    }

    fn path(&self, run: u64) -> PathBuf {
        self.args.driver_args.out.join(self.stem(run) + ".yaml")
    }
}

impl CaseResult {
    /// The same result, of the scenario's file that `job` runs.
    fn saved_as(self, job: &Job<'_>) -> Self {
        Self { name: job.scenario.name.clone(), repeat: job.repeat.clone(), ..self }
    }
}
