//! Mutated turns for a one-turn driver, until one fails and has been shrunk.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Result, ensure};

use super::FuzzArgs;
use super::mutation::{Mutation, Seed};
use crate::case;
use crate::case::Scenario;
use crate::codex::schema::Schema;
use crate::codex::version;
use crate::platform::terminal;
use crate::runner::driver_args::plain_turn;
use crate::runner::failures::FailureFolder;
use crate::runner::{CaseResult, Expired, Report, shrink};
use crate::subject::Subject;

impl FuzzArgs {
    /// The report gets a case for each session that was mutated, and one for a fault.
    pub(super) fn mutate(
        &self,
        number: u64,
        failures: &FailureFolder,
        report: &mut Report,
    ) -> Result<()> {
        let deadline = self.time().map(|time| Instant::now() + time);
        let (scenarios, runner) =
            (case::select(&self.cases)?, self.driver_args.runner(Subject::Driver)?);
        report.codex = version::version(self.driver_args.codex_version.as_deref())?.to_string();
        let (codex, first) = self.driver_args.settle(&runner, report, plain_turn)?;
        if !report.begin_with(&first) {
            return Ok(());
        }
        let newest =
            version::having("schema.json").into_iter().fold(codex.clone(), Ord::max).to_string();
        let schemas = [Schema::nearest(Some(&report.codex)), Schema::nearest(Some(&newest))];
        let seeds = scenarios.iter().filter(|scenario| scenario.is_embedded);
        let seeds = seeds.filter_map(|scenario| Seed::new(scenario, &codex, schemas).transpose());
        let seeds = seeds.collect::<Result<Vec<_>>>()?;
        for scenario in &scenarios {
            let is_named = !scenario.is_embedded || self.cases.contains(&scenario.name);
            ensure!(
                !is_named || seeds.iter().any(|seed| seed.scenario.path == scenario.path),
                "{} is no built-in live case for the basic driver, so it cannot be mutated",
                scenario.selector()
            );
        }
        ensure!(!seeds.is_empty(), "none of these is a built-in live case for the basic driver");
        let unjudged = |seed: &Seed<'_>, why| CaseResult {
            is_required: self.cases.contains(&seed.scenario.name),
            ..CaseResult::inconclusive(seed.scenario, &codex, why)
        };
        report.cases = seeds
            .iter()
            .map(|seed| unjudged(seed, "no mutant of it was judged in the time"))
            .collect();

        terminal::note(format!("seed {number}, on codex {codex}"));
        let mut random = fastrand::Rng::with_seed(number);
        let mut plans = (1..=self.runs().unwrap_or(u64::MAX)).map(|run| {
            let at = random.usize(..seeds.len());
            (run, at, seeds[at].pick(&mut random))
        });
        let (progress, mut broken, mut tried) = (self.progress(), HashSet::new(), 0);
        let path = |run| self.driver_args.out.join(format!("fuzz-{number}-{run}.yaml"));
        // It runs the very file that a fault would be saved as.
        let job_at = |path: &Path, at: usize, mutations: &[Mutation]| {
            let text = seeds[at].yaml(&codex, mutations)?;
            let scenario = Scenario::parse(&path.to_string_lossy(), &text)?;
            anyhow::Ok(self.driver_args.job(&runner, scenario.into(), &codex, 3, "", None))
        };
        let job = |run, at, mutations: &[Mutation]| job_at(&path(run), at, mutations);
        loop {
            let (mut failed, is_found) = (BTreeMap::new(), AtomicBool::new(false));
            let next = || {
                (!is_found.load(Relaxed) && broken.len() < seeds.len())
                    .then(|| plans.find(|plan| !broken.contains(&plan.1)))?
            };
            let jobs = std::iter::from_fn(next)
                .map(|plan| job(plan.0, plan.1, &plan.2).map(|job| (plan, job)));
            runner.end_at(deadline);
            let ended = runner.each(jobs, |(run, at, mutations), result| {
                progress.step(&report.cases[at].name);
                tried += 1;
                if result.is_surprise() {
                    is_found.store(true, Relaxed);
                    failed.insert(run, (at, mutations));
                } else if result.outcome.verdict.is_judged() {
                    report.cases[at] = CaseResult::new(seeds[at].scenario, &codex, result.outcome);
                } else if !report.cases[at].outcome.verdict.is_judged() {
                    report.cases[at].outcome.detail = result.outcome.detail;
                }
            });
            Expired::excuse(ended)?;
            runner.heed_signal()?;
            // A fault has few mutations, so it is shrunk however late it comes.
            runner.end_at(None);
            if failed.is_empty() {
                break;
            }
            // Every earlier run has ended by now, so a seed always finds the same fault.
            for (run, (at, mutations)) in failed {
                let attempt = |kept: &[Mutation]| runner.one(&job(run, at, kept)?);
                let kept =
                    shrink(mutations, |kept| attempt(kept).is_ok_and(|one| one.is_surprise()));
                let result = attempt(&kept)?;
                if !result.is_surprise() {
                    terminal::note(format!("warning: run {run} failed once, and never again"));
                } else if kept.is_empty() {
                    report.cases[at] =
                        unjudged(&seeds[at], "the client fails it as it is; `check` shows why");
                    broken.insert(at);
                } else {
                    let text = seeds[at].yaml(&codex, &kept)?;
                    let saved = failures.create(
                        &format!("fuzz-{number}-{run}"),
                        "yaml",
                        text.as_bytes(),
                    )?;
                    let left =
                        format!("mutations left: {}; scenario: {}", kept.len(), saved.display());
                    report.add_note(format!("run {run} of seed {number} found a fault; {left}"));
                    report.cases.push(result.saved_as(&job_at(&saved, at, &kept)?));
                    return Ok(());
                }
            }
        }
        let out = broken.len();
        report.stopped = (out == seeds.len()).then(|| "the client fails every case".into());
        report.add_note(format!(
            "no new fault in {tried} runs of seed {number}; cases left out: {out}"
        ));
        Ok(())
    }
}
