//! The jobs of `fuzz`: mutated sessions for a driver, until one fails and has been shrunk.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};

use super::mutation::{Mutation, Seed};
use super::trial::Trial;
use super::{CaseResult, Report, shrink};
use crate::platform::terminal::Progress;
use crate::platform::{files, terminal};
use crate::protocol::{schema::Schema, version};
use crate::scenario;
use crate::scenario::Scenario;
use crate::subject::Candidate;

#[derive(clap::Args)]
pub struct FuzzPlan {
    /// The live cases to mutate, by name or topic [default: all]
    #[arg(value_name = "NAME")]
    cases: Vec<String>,
    /// The same seed gives the same sessions [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many sessions to try
    #[arg(long, value_name = "N", default_value_t = 200)]
    runs: usize,
    #[command(flatten)]
    trial: Trial,
}

impl FuzzPlan {
    pub fn run(&self) -> Report {
        Report::of("fuzz", |report| self.search(report)).keep_sessions(&self.trial.out)
    }

    /// The report gets a case for each session that was mutated, and one for a fault.
    fn search(&self, report: &mut Report) -> Result<()> {
        let (scenarios, engine) =
            (scenario::select(&self.cases)?, self.trial.engine(Candidate::Driver)?);
        report.codex = version::version(self.trial.codex_version.as_deref())?.to_string();
        let (codex, first) = self.trial.settle(&engine, report)?;
        if !report.begin_with(&first) {
            return Ok(());
        }
        let newest = version::having("schema.json").pop().unwrap_or(codex.clone()).to_string();
        let schemas = [Schema::nearest(Some(&report.codex))?, Schema::nearest(Some(&newest))?];
        let seeds = scenarios.iter().filter(|scenario| scenario.is_embedded);
        let seeds = seeds.filter_map(|scenario| Seed::new(scenario, &codex, schemas).transpose());
        let seeds = seeds.collect::<Result<Vec<_>>>()?;
        ensure!(!seeds.is_empty(), "none of these is a built-in live case for the basic driver");
        let skipped = |seed: &Seed<'_>, why| CaseResult::skipped(seed.scenario, &codex, why);
        report.cases = seeds.iter().map(|seed| skipped(seed, "no run of it has passed")).collect();

        let number = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        terminal::note(format!("seed {number}, on codex {codex}"));
        let mut random = fastrand::Rng::with_seed(number);
        let mut plans = (1..=self.runs).map(|run| {
            let at = random.usize(..seeds.len());
            (run, at, seeds[at].pick(&mut random))
        });
        let (progress, mut broken, mut tried) = (Progress::new(self.runs), HashSet::new(), 0);
        let path = |run| self.trial.out.join(format!("fuzz-{number}-{run}.yaml"));
        // It runs the very file that a fault would be saved as.
        let job = |run, at: usize, mutations: &[Mutation]| {
            let scenario =
                Scenario::parse(&path(run).to_string_lossy(), &seeds[at].yaml(&codex, mutations)?);
            anyhow::Ok(self.trial.job(&engine, scenario?.into(), &codex, 3, "", None))
        };
        loop {
            let (mut failed, is_found) = (BTreeMap::new(), AtomicBool::new(false));
            let next = || {
                (!is_found.load(Relaxed)).then(|| plans.find(|plan| !broken.contains(&plan.1)))?
            };
            let jobs = std::iter::from_fn(next)
                .map(|plan| job(plan.0, plan.1, &plan.2).map(|job| (plan, job)));
            engine.each(jobs, |(run, at, mutations), result| {
                progress.step(&report.cases[at].name);
                tried += 1;
                if result.is_surprise() {
                    is_found.store(true, Relaxed);
                    failed.insert(run, (at, mutations));
                } else {
                    report.cases[at] = CaseResult::new(seeds[at].scenario, &codex, result.ruling);
                }
            })?;
            if failed.is_empty() {
                break;
            }
            // Every earlier run has ended by now, so a seed always finds the same fault.
            for (run, (at, mutations)) in failed {
                let attempt = |kept: &[Mutation]| engine.one(&job(run, at, kept)?);
                let kept =
                    shrink(mutations, |kept| attempt(kept).is_ok_and(|one| one.is_surprise()));
                let result = attempt(&kept)?;
                if !result.is_surprise() {
                    terminal::note(format!("warning: run {run} failed once, and never again"));
                } else if kept.is_empty() {
                    report.cases[at] =
                        skipped(&seeds[at], "the client fails it as it is; `check` shows why");
                    broken.insert(at);
                } else {
                    files::write(&path(run), seeds[at].yaml(&codex, &kept)?.as_bytes())?;
                    let left = format!(
                        "mutations left: {}; scenario: {}",
                        kept.len(),
                        path(run).display()
                    );
                    report.note = Some(format!("run {run} of seed {number} found a fault; {left}"));
                    report.cases.push(result);
                    return Ok(());
                }
            }
        }
        let out = broken.len();
        report.stopped = (out == seeds.len()).then(|| "the client fails every case".into());
        report.note =
            Some(format!("no new fault in {tried} runs of seed {number}; cases left out: {out}"));
        Ok(())
    }
}
