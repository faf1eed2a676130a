//! The jobs of `fuzz`. One `campaign` runs mutated turns for a one-turn driver (`mutants`), or generated
//! sessions (`plans`) for an app or for real codex.

mod campaign;
mod grouping;
mod mutants;
mod mutation;
mod plans;
mod sessions;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::ensure;

use self::campaign::Campaign;
use super::driver_args::DriverArgs;
use super::{CaseResult, Job, Report, Runner};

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
    #[arg(long, conflicts_with_all = ["app", "driver"])]
    live: bool,
    /// The codex binary [default: --codex-version from npm, installed in target/codex]
    #[arg(long, value_name = "PATH", requires = "live")]
    #[arg(conflicts_with_all = ["codex_version", "app", "driver"])]
    codex: Option<PathBuf>,
    /// The same seed gives the same sessions [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many sessions to try [default: 200, or with --time as many as fit]
    #[arg(long, value_name = "N")]
    runs: Option<u64>,
    /// End after so long, with what has been found
    #[arg(long, value_name = "SECONDS")]
    time: Option<NonZeroU32>,
    #[command(flatten)]
    driver_args: DriverArgs,
}

impl FuzzArgs {
    pub fn run(&self) -> Report {
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        let failures =
            self.driver_args.failure_folder(&format!("fuzz {:?}", (self.app, self.live)));
        let mut report = Report::of("fuzz", |report| {
            let has_files = (self.app || self.live) && !self.cases.is_empty();
            ensure!(
                !has_files || self.runs.is_none(),
                "--runs counts new sessions, and does not apply to the plans in files"
            );
            match (self.app, self.live) {
                (true, _) => self.fuzz_app(seed, &failures, report)?,
                (_, true) => self.compare_with_codex(seed, &failures, report)?,
                _ => self.mutate(seed, &failures, report)?,
            }
            report.require_a_verdict();
            Ok(())
        });
        failures.keep_sessions(&mut report);
        report
    }

    /// It has so much `time` from now on.
    fn campaign<'a>(&self, runner: &'a Runner, time: Option<Duration>) -> Campaign<'a> {
        let runs = if time.is_some() { self.runs } else { self.runs.or(Some(USUAL_RUNS)) };
        Campaign { runner, runs, deadline: time.map(|time| Instant::now() + time) }
    }

    fn time(&self) -> Option<Duration> {
        self.time.map(|seconds| Duration::from_secs(seconds.get().into()))
    }
}

impl CaseResult {
    /// The same result, of the scenario's file that `job` runs.
    fn saved_as(self, job: &Job<'_>) -> Self {
        Self { name: job.scenario.name.clone(), repeat: job.repeat.clone(), ..self }
    }
}
