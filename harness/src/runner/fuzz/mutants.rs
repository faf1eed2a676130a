//! Mutated turns for a one-turn driver, until one fails and has been shrunk.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::Part;
use super::campaign::Source;
use super::known::Steering;
use super::mutation::{Kind, Mutation, Seed};
use crate::case::Scenario;
use crate::codex::schema::Schema;
use crate::codex::version;
use crate::platform::terminal;
use crate::runner::{CaseResult, Job, Report, first_case, shrink};

/// How often a racy mutant is run.
const RACY_TIMES: u32 = 3;

/// How often mutations are picked again, to steer round an expected failure.
const MOST_PICKS: usize = 20;

struct Mutants<'a> {
    part: &'a Part<'a>,
    /// It has a case for each seed, and then one for a finding.
    report: &'a mut Report,
    seeds: Vec<Seed<'a>>,
    random: Rng,
    /// The seeds that the client fails with no mutation.
    broken: HashSet<usize>,
    tried: u64,
    /// How many of those have failed as the user expects.
    expected: u64,
    steering: Steering<Kind>,
}

struct Mutant {
    /// Its index.
    seed: usize,
    mutations: Vec<Mutation>,
}

impl Part<'_> {
    pub(super) fn mutate(&self, scenarios: &[&Scenario], report: &mut Report) -> Result<()> {
        let campaign = self.campaign();
        let seeds = self.seeds(scenarios)?;
        let first = self.args.driver_args.job(self.runner, first_case::scenario()?, self.target, 1);
        if !report.begin_with(&self.runner.one(&first)?) {
            return Ok(());
        }
        let waiting = |seed| self.unjudged(seed, "no mutant of it was judged in the time");
        report.cases = seeds.iter().map(waiting).collect();

        let mut mutants = Mutants {
            part: self,
            report,
            seeds,
            random: Rng::with_seed(self.seed),
            broken: HashSet::new(),
            tried: 0,
            expected: 0,
            steering: Steering::default(),
        };
        campaign.run(&mut mutants)?;
        mutants.sum_up();
        Ok(())
    }

    fn seeds<'a>(&self, scenarios: &[&'a Scenario]) -> Result<Vec<Seed<'a>>> {
        let recorded = &self.target.recorded_version();
        let newest = version::having("schema.json").into_iter().fold(recorded.clone(), Ord::max);
        let schemas = [recorded, &newest].map(|codex| Schema::nearest(Some(&codex.to_string())));
        let mut seeds = Vec::new();
        for scenario in scenarios {
            let mut seed = None;
            if self.known.lists(&scenario.name) && !self.args.cases.contains(&scenario.name) {
                continue;
            }
            if scenario.applies_to(&self.target.version) {
                seed = Seed::new(scenario, recorded, schemas)?;
            }
            if self.args.cases.contains(&scenario.name) {
                ensure_seed(scenario, seed.is_some())?;
            }
            seeds.extend(seed);
        }
        ensure!(!seeds.is_empty(), "none of these is a built-in live case for the basic driver");
        Ok(seeds)
    }

    fn unjudged(&self, seed: &Seed<'_>, why: &str) -> CaseResult {
        let is_required = self.args.cases.contains(&seed.scenario.name);
        let result = CaseResult::inconclusive(seed.scenario, &self.target.version, why);
        CaseResult { is_required, ..result }
    }
}

/// For a scenario that the user has asked for.
pub(super) fn ensure_seed(scenario: &Scenario, is_seed: bool) -> Result<()> {
    ensure!(
        is_seed,
        "{} is no built-in live case for the basic driver, so it cannot be mutated",
        scenario.selector()
    );
    Ok(())
}

impl<'a> Source<'a> for Mutants<'a> {
    type Input = Mutant;

    const GRACE: Option<Duration> = None;

    fn draw(&mut self, _: u64) -> Option<Mutant> {
        let seed = self.random.usize(..self.seeds.len());
        let avoided = self.steering.avoided(&mut self.random);
        let mut mutations = self.seeds[seed].pick(&mut self.random);
        for _ in 0..MOST_PICKS {
            if mutations.iter().any(|one| avoided.contains(&one.kind)) {
                mutations = self.seeds[seed].pick(&mut self.random);
            }
        }
        if self.broken.contains(&seed) { None } else { Some(Mutant { seed, mutations }) }
    }

    /// It runs the very file that a finding would be saved as.
    fn job(&self, run: u64, mutant: &Mutant) -> Result<Job<'a>> {
        self.job_at(&self.part.path(run), mutant)
    }

    fn count(&mut self, mutant: &Mutant, result: CaseResult) -> Option<CaseResult> {
        self.tried += 1;
        if result.is_surprise() {
            if !self.part.known.explains(&result) {
                return Some(result);
            }
            self.add_expected(&mutant.mutations, &result);
            return None;
        }
        let case = &mut self.report.cases[mutant.seed];
        if result.outcome.verdict.is_judged() {
            *case = CaseResult::new(
                self.seeds[mutant.seed].scenario,
                &self.part.target.version,
                result.outcome,
            );
        } else if !case.outcome.verdict.is_judged() {
            case.outcome.detail = result.outcome.detail;
        }
        None
    }

    fn follow_up(&mut self, run: u64, mutant: Mutant, first: CaseResult) -> Result<()> {
        // It has few mutations, so it is shrunk however late it comes.
        self.part.runner.end_at(None);
        self.part.known.learn(self.part)?;
        if self.part.known.explains(&first) {
            self.add_expected(&mutant.mutations, &first);
            return Ok(());
        }
        let seed = mutant.seed;
        let attempt = |mutations: &[Mutation]| {
            self.part.runner.one(&self.job(run, &Mutant { seed, mutations: mutations.into() })?)
        };
        let fails = |mutations: &[Mutation]| attempt(mutations).is_ok_and(|one| one.is_surprise());
        let mutations = shrink(mutant.mutations, fails);
        let result = attempt(&mutations)?;
        if !result.is_surprise() {
            terminal::note(format!("warning: run {run} failed once, and never again"));
        } else if mutations.is_empty() {
            let why = "the client fails it as it is; `check` shows why";
            self.report.cases[seed] = self.part.unjudged(&self.seeds[seed], why);
            self.broken.insert(seed);
        } else if self.part.known.explains_shrunk(&result) {
            self.add_expected(&mutations, &result);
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
    fn add_expected(&mut self, mutations: &[Mutation], result: &CaseResult) {
        self.expected += 1;
        self.steering.add(result.outcome.fault(), mutations.iter().map(|one| one.kind).collect());
    }

    fn keep(&mut self, run: u64, mutant: &Mutant, result: CaseResult) -> Result<()> {
        let stem = self.part.stem(run);
        let path = self.part.failures.create(&stem, "yaml", self.yaml(mutant)?.as_bytes())?;
        self.report.add_note(format!(
            "run {run} of seed {} found a fault; mutations left: {}; scenario: {}",
            self.part.seed,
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
        let Self { part, report, tried, expected, broken, seeds, .. } = self;
        if broken.len() == seeds.len() {
            report.stopped = Some("the client fails every case".into());
        }
        let left_out = broken.len();
        let Part { seed, target, .. } = part;
        report.add_note(format!(
            "no new fault in {tried} runs of seed {seed}; cases left out: {left_out}; on {target}"
        ));
        if part.args.expected_failures.is_some() {
            report.add_note(format!("  runs that failed as expected: {expected}"));
        }
    }

    fn job_at(&self, path: &Path, mutant: &Mutant) -> Result<Job<'a>> {
        let scenario = Scenario::parse(&path.to_string_lossy(), &self.yaml(mutant)?)?;
        let Part { args, runner, target, .. } = self.part;
        Ok(args.driver_args.job(runner, scenario.into(), target, RACY_TIMES))
    }

    fn yaml(&self, mutant: &Mutant) -> Result<String> {
        self.seeds[mutant.seed].yaml(&self.part.target.version, &mutant.mutations)
    }
}
