//! Mutated turns for a one-turn driver, until one fails and has been shrunk.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use semver::Version;

use super::FuzzArgs;
use super::campaign::Source;
use super::mutation::{Mutation, Seed};
use crate::case::{self, Scenario};
use crate::codex::schema::Schema;
use crate::codex::version;
use crate::platform::terminal;
use crate::runner::client::Client;
use crate::runner::driver_args::{FirstCase, plain_turn};
use crate::runner::failures::FailureFolder;
use crate::runner::{CaseResult, Job, Report, Runner, Subject, shrink};

/// How often a racy mutant is run.
const RACY_TIMES: u32 = 3;

struct Mutants<'a> {
    args: &'a FuzzArgs,
    runner: &'a Runner,
    failures: &'a FailureFolder,
    /// It has a case for each seed, and then one for a finding.
    report: &'a mut Report,
    codex: Version,
    seeds: Vec<Seed<'a>>,
    /// What `--seed` says.
    number: u64,
    random: Rng,
    /// The seeds that the client fails with no mutation.
    broken: HashSet<usize>,
    tried: u64,
}

struct Mutant {
    /// Its index.
    seed: usize,
    mutations: Vec<Mutation>,
}

impl FuzzArgs {
    pub(super) fn mutate(
        &self,
        number: u64,
        failures: &FailureFolder,
        report: &mut Report,
    ) -> Result<()> {
        let scenarios = case::select(&self.cases)?;
        let basic = |program| Subject::Client(Client::one_turn(program, BTreeSet::new()));
        let runner = self.driver_args.runner(basic)?;
        let campaign = self.campaign(&runner, self.time());
        report.codex = version::version(self.driver_args.codex_version.as_deref())?.to_string();
        let FirstCase { codex, result } =
            self.driver_args.run_first_case(&runner, report, plain_turn)?;
        if !report.begin_with(&result) {
            return Ok(());
        }
        let seeds = self.seeds(&scenarios, &codex)?;
        let waiting = |seed| self.unjudged(seed, &codex, "no mutant of it was judged in the time");
        report.cases = seeds.iter().map(waiting).collect();

        terminal::note(format!("seed {number}, on codex {codex}"));
        let mut mutants = Mutants {
            args: self,
            runner: &runner,
            failures,
            report,
            codex,
            seeds,
            number,
            random: Rng::with_seed(number),
            broken: HashSet::new(),
            tried: 0,
        };
        campaign.run(&mut mutants)?;
        mutants.sum_up();
        Ok(())
    }

    fn seeds<'a>(&self, scenarios: &'a [Scenario], codex: &Version) -> Result<Vec<Seed<'a>>> {
        let newest = version::having("schema.json").into_iter().fold(codex.clone(), Ord::max);
        let schemas = [codex, &newest].map(|codex| Schema::nearest(Some(&codex.to_string())));
        let mut seeds = Vec::new();
        for scenario in scenarios {
            let seed =
                if scenario.is_embedded { Seed::new(scenario, codex, schemas)? } else { None };
            let is_named = !scenario.is_embedded || self.cases.contains(&scenario.name);
            ensure!(
                seed.is_some() || !is_named,
                "{} is no built-in live case for the basic driver, so it cannot be mutated",
                scenario.selector()
            );
            seeds.extend(seed);
        }
        ensure!(!seeds.is_empty(), "none of these is a built-in live case for the basic driver");
        Ok(seeds)
    }

    fn unjudged(&self, seed: &Seed<'_>, codex: &Version, why: &str) -> CaseResult {
        let is_required = self.cases.contains(&seed.scenario.name);
        CaseResult { is_required, ..CaseResult::inconclusive(seed.scenario, codex, why) }
    }
}

impl<'a> Source<'a> for Mutants<'a> {
    type Input = Mutant;

    const GRACE: Option<Duration> = None;

    fn draw(&mut self, _: u64) -> Option<Mutant> {
        let seed = self.random.usize(..self.seeds.len());
        let mutations = self.seeds[seed].pick(&mut self.random);
        if self.broken.contains(&seed) { None } else { Some(Mutant { seed, mutations }) }
    }

    /// It runs the very file that a finding would be saved as.
    fn job(&self, run: u64, mutant: &Mutant) -> Result<Job<'a>> {
        self.job_at(&self.args.driver_args.out.join(self.stem(run) + ".yaml"), mutant)
    }

    fn count(&mut self, mutant: &Mutant, result: CaseResult) -> Option<CaseResult> {
        self.tried += 1;
        if result.is_surprise() {
            return Some(result);
        }
        let case = &mut self.report.cases[mutant.seed];
        if result.outcome.verdict.is_judged() {
            *case = CaseResult::new(self.seeds[mutant.seed].scenario, &self.codex, result.outcome);
        } else if !case.outcome.verdict.is_judged() {
            case.outcome.detail = result.outcome.detail;
        }
        None
    }

    fn follow_up(&mut self, run: u64, mutant: Mutant, _: CaseResult) -> Result<()> {
        // It has few mutations, so it is shrunk however late it comes.
        self.runner.end_at(None);
        let seed = mutant.seed;
        let attempt = |mutations: &[Mutation]| {
            self.runner.one(&self.job(run, &Mutant { seed, mutations: mutations.into() })?)
        };
        let fails = |mutations: &[Mutation]| attempt(mutations).is_ok_and(|one| one.is_surprise());
        let mutations = shrink(mutant.mutations, fails);
        let result = attempt(&mutations)?;
        if !result.is_surprise() {
            terminal::note(format!("warning: run {run} failed once, and never again"));
        } else if mutations.is_empty() {
            let why = "the client fails it as it is; `check` shows why";
            self.report.cases[seed] = self.args.unjudged(&self.seeds[seed], &self.codex, why);
            self.broken.insert(seed);
        } else {
            self.keep(run, &Mutant { seed, mutations }, result)?;
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.findings() > 0 || self.broken.len() == self.seeds.len()
    }

    fn findings(&self) -> usize {
        self.report.cases.len() - self.seeds.len()
    }
}

impl<'a> Mutants<'a> {
    fn keep(&mut self, run: u64, mutant: &Mutant, result: CaseResult) -> Result<()> {
        let path = self.failures.create(&self.stem(run), "yaml", self.yaml(mutant)?.as_bytes())?;
        self.report.add_note(format!(
            "run {run} of seed {} found a fault; mutations left: {}; scenario: {}",
            self.number,
            mutant.mutations.len(),
            path.display()
        ));
        let job = self.job_at(&path, mutant)?;
        self.report.cases.push(result.saved_as(&job));
        Ok(())
    }

    fn sum_up(self) {
        if self.findings() > 0 {
            return;
        }
        let Self { report, number, tried, broken, seeds, .. } = self;
        if broken.len() == seeds.len() {
            report.stopped = Some("the client fails every case".into());
        }
        let left_out = broken.len();
        report.add_note(format!(
            "no new fault in {tried} runs of seed {number}; cases left out: {left_out}"
        ));
    }

    fn job_at(&self, path: &Path, mutant: &Mutant) -> Result<Job<'a>> {
        let scenario = Scenario::parse(&path.to_string_lossy(), &self.yaml(mutant)?)?;
        Ok(self.args.driver_args.job(self.runner, scenario.into(), &self.codex, RACY_TIMES, None))
    }

    fn yaml(&self, mutant: &Mutant) -> Result<String> {
        self.seeds[mutant.seed].yaml(&self.codex, &mutant.mutations)
    }

    fn stem(&self, run: u64) -> String {
        format!("fuzz-{}-{run}", self.number)
    }
}
