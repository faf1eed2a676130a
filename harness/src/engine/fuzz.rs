//! The jobs of `fuzz`: mutated sessions for a driver, until one fails and has been shrunk.

use std::sync::{Mutex, PoisonError};

use anyhow::{Result, ensure};
use semver::Version;

use super::{
    CaseResult, Engine, Report,
    mutation::{Mutation, Seed},
    shrink,
    trial::Trial,
};
use crate::{
    platform::{
        files,
        terminal::{self, Progress},
    },
    protocol::{schema::Schema, version},
    scenario::{self, Scenario},
    subject::{Candidate, Ruling, Verdict},
};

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
        let Some((codex, _)) = self.trial.probe(&engine, report)? else { return Ok(()) };
        let newest = version::having("schema.json").pop().unwrap_or(codex.clone()).to_string();
        let schemas = [Schema::nearest(Some(&report.codex))?, Schema::nearest(Some(&newest))?];
        let seeds = scenarios.iter().filter(|scenario| scenario.is_embedded);
        let seeds = seeds.filter_map(|scenario| Seed::new(scenario, &codex, schemas).transpose());
        let seeds = seeds.collect::<Result<Vec<_>>>()?;
        ensure!(!seeds.is_empty(), "none of these is a built-in live case for the basic driver");
        let unpicked = Ruling::new(Verdict::Skipped, "no run of it has passed");
        report.cases = seeds
            .iter()
            .map(|seed| CaseResult::new(seed.scenario, &codex, unpicked.clone()))
            .collect();

        let number = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        terminal::note(format!("seed {number}, on codex {codex}"));
        let mut random = fastrand::Rng::with_seed(number);
        let mut plans = (1..=self.runs).map(|run| {
            let at = random.usize(..seeds.len());
            (run, at, seeds[at].pick(&mut random))
        });
        let (progress, mut broken, mut tried) = (Progress::new(self.runs), Vec::new(), 0);
        let attempt = |run, at: usize, mutations: &[Mutation]| {
            self.attempt(&engine, &codex, (number, run), &seeds[at], mutations)
        };
        loop {
            let shared = Mutex::new((Vec::new(), &mut report.cases, &mut tried));
            let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
            let until_failure = std::iter::from_fn(|| {
                lock().0.is_empty().then(|| plans.find(|plan| !broken.contains(&plan.1)))?
            });
            engine.each(until_failure, |(run, at, mutations)| {
                let (verdict, (failed, cases, tried)) =
                    (attempt(run, at, &mutations)?.ruling.verdict, &mut *lock());
                progress.step(&cases[at].name);
                **tried += 1;
                match verdict {
                    Verdict::Pass => {
                        cases[at] = CaseResult::new(seeds[at].scenario, &codex, Ruling::default())
                    }
                    _ => failed.push((run, at, mutations)),
                }
                Ok(())
            })?;
            // Every earlier run has ended by now, so a seed always finds the same fault.
            let mut failed = std::mem::take(&mut lock().0);
            failed.sort_by_key(|(run, ..)| *run);
            if failed.is_empty() {
                break;
            }
            for (run, at, mutations) in failed {
                let fails = |kept: &[Mutation]| {
                    attempt(run, at, kept).is_ok_and(|result| result.is_surprise())
                };
                let mutations = shrink(mutations, fails);
                let result = attempt(run, at, &mutations)?;
                if !result.is_surprise() {
                    terminal::note(format!("warning: run {run} failed once, and never again"));
                } else if mutations.is_empty() {
                    report.cases[at].ruling.verdict = Verdict::Skipped;
                    report.cases[at].ruling.detail =
                        "the client fails it as it is; `check` shows why".into();
                    broken.extend((!broken.contains(&at)).then_some(at));
                } else {
                    let path = self.trial.out.join(format!("{}.yaml", result.name));
                    files::write(&path, seeds[at].yaml(&codex, &mutations)?.as_bytes())?;
                    let (count, path) = (mutations.len(), path.display());
                    report.note = Some(format!(
                        "run {run} of seed {number} found a fault; mutations left: {count}; scenario: {path}"
                    ));
                    report.cases.push(result);
                    return Ok(());
                }
            }
        }
        report.stopped =
            (broken.len() == seeds.len()).then(|| "the client fails every case as it is".into());
        report.note = Some(format!(
            "no new fault in {tried} runs of seed {number}; cases left out: {}",
            broken.len()
        ));
        Ok(())
    }

    /// It runs the very file that a fault would be saved as.
    fn attempt(
        &self,
        engine: &Engine,
        codex: &Version,
        (number, run): (u64, usize),
        seed: &Seed<'_>,
        mutations: &[Mutation],
    ) -> Result<CaseResult> {
        let path = self.trial.out.join(format!("fuzz-{number}-{run}.yaml"));
        let scenario = Scenario::parse(&path.to_string_lossy(), &seed.yaml(codex, mutations)?)?;
        engine.one(&self.trial.job(scenario.into(), codex, 3, ""))
    }
}
