//! The cases of one `check`, on each of its targets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use semver::Version;

use super::driver_args::DriverArgs;
use super::target::Target;
use super::{BackendKind, CaseResult, Job, Outcome, Report, Runner, first_case, order};
use crate::case::{Scenario, corpus};
use crate::codex::version;
use crate::oracle::Verdict;

pub struct Suite<'a> {
    pub args: &'a DriverArgs,
    pub runner: Runner,
    pub targets: Vec<Target>,
    /// How often a racy case is run.
    pub times: u32,
}

/// The result of the first case on each version.
pub type Firsts = BTreeMap<Version, CaseResult>;

/// What is to be done about a case on one target.
pub enum Work<'a> {
    Run(Job<'a>),
    Known(Box<CaseResult>),
}

impl Suite<'_> {
    /// `failed` has the cases that failed last time.
    pub fn run(
        &self,
        cases: &[Arc<Scenario>],
        failed: &BTreeSet<String>,
        report: &mut Report,
    ) -> Result<()> {
        self.begin(cases, report);
        let firsts = self.run_firsts()?;
        let judged = self
            .run_cases(cases, &firsts, failed, report)
            .and_then(|()| self.confirm_findings(cases, &firsts, report));
        self.runner.add_remarks(report);
        self.end(&firsts, report);
        judged
    }

    /// Gives the report a place for each case on each target.
    pub fn begin(&self, cases: &[Arc<Scenario>], report: &mut Report) {
        if self.runner.client().is_some() {
            report.backend = self.targets.first().map(Target::kind);
        }
        report.cases = self
            .pairs(cases)
            .map(|(scenario, target)| CaseResult::waiting(scenario, &target.version_of(scenario)))
            .collect();
        report.versions = self.targets.iter().map(|target| target.version.clone()).collect();
        if report.backend != Some(BackendKind::Codex) {
            // A user's recording is replayed as the version that made it.
            report.versions = version::sorted(report.cases.iter().map(|case| &case.codex));
            report.versions.dedup();
        }
    }

    pub fn run_firsts(&self) -> Result<Firsts> {
        let mut firsts = Firsts::new();
        if self.runner.client().is_some() {
            for target in &self.targets {
                let first = self.runner.one(&self.job(first_case::scenario()?, target))?;
                firsts.insert(target.version.clone(), first);
            }
        }
        Ok(firsts)
    }

    /// Says if a first case has stopped the run, and gives each failure its finding.
    pub fn end(&self, firsts: &Firsts, report: &mut Report) {
        let args = &self.args.target;
        for first in firsts.values().rev() {
            if !report.begin_with(first) {
                report.advise_on(first, args.codex_version.is_empty() && args.codex.is_none());
            }
        }
        report.find_causes(&Vec::from_iter(firsts.values().cloned()));
    }

    /// Each case with each target that it runs on, in the order of a report.
    pub fn pairs<'a>(
        &'a self,
        cases: &'a [Arc<Scenario>],
    ) -> impl Iterator<Item = (&'a Arc<Scenario>, &'a Target)> {
        let targets = &self.targets;
        let all =
            cases.iter().flat_map(move |case| targets.iter().map(move |target| (case, target)));
        all.filter(|(case, target)| target.takes(case, targets))
    }

    pub fn work<'a>(&self, scenario: &Arc<Scenario>, target: &'a Target) -> Result<Work<'a>> {
        let job = self.job(scenario.clone(), target);
        let why_not_for = match target.real {
            Some(_) => scenario.why_not_for(&job.codex),
            None => corpus::why_unusable(scenario, &job.codex)?,
        };
        Ok(match why_not_for {
            Some(why) => Work::Known(job.result(Outcome::new(Verdict::Skipped, why)).into()),
            None => Work::Run(job),
        })
    }

    fn run_cases(
        &self,
        cases: &[Arc<Scenario>],
        firsts: &Firsts,
        failed: &BTreeSet<String>,
        report: &mut Report,
    ) -> Result<()> {
        let mut jobs: BTreeMap<&Version, Vec<_>> = BTreeMap::new();
        for (index, (scenario, target)) in self.pairs(cases).enumerate() {
            let first = firsts.get(&target.version);
            if first.is_some_and(CaseResult::is_fatal) {
                continue;
            }
            let is_first = scenario.is_embedded && scenario.name == first_case::NAME;
            match (self.work(scenario, target)?, first) {
                (Work::Known(known), _) => report.cases[index] = *known,
                (Work::Run(_), Some(first)) if is_first => report.cases[index] = first.clone(),
                (Work::Run(job), _) => {
                    // As the command that repeats a finding has to.
                    let job = Job { is_fresh: cases.len() == 1, ..job };
                    jobs.entry(&target.version).or_default().push((index, job));
                }
            }
        }
        // One version after another, since a driver is kept only for cases of one.
        let jobs = jobs.into_values().flat_map(|jobs| order::arrange(jobs, failed));
        self.runner.fill(report, jobs.collect())
    }

    /// Runs failures of kept drivers again on new processes: one for each finding that has had none, and all
    /// once state has been seen to leak.
    fn confirm_findings(
        &self,
        cases: &[Arc<Scenario>],
        firsts: &Firsts,
        report: &mut Report,
    ) -> Result<()> {
        let Some(client) = self.runner.client() else { return Ok(()) };
        let pairs = Vec::from_iter(self.pairs(cases));
        let baselines = Vec::from_iter(firsts.values().cloned());
        loop {
            let all = 0..report.cases.len();
            let mut due =
                Vec::from_iter(all.filter(|index| report.cases[*index].outcome.is_unconfirmed));
            if !due.is_empty() && !client.confirms_each() {
                due = report.unconfirmed_findings(&baselines);
            }
            if due.is_empty() {
                return Ok(());
            }
            let job = |index: usize| {
                let (scenario, target) = pairs[index];
                Ok((index, Job { is_fresh: true, ..self.job(scenario.clone(), target) }))
            };
            self.runner.each(due.into_iter().map(job), |index, result| {
                client.compare_with_new(
                    &result.name,
                    &report.cases[index].outcome,
                    &result.outcome,
                );
                report.cases[index] = result;
            })?;
        }
    }

    fn job<'a>(&self, scenario: Arc<Scenario>, target: &'a Target) -> Job<'a> {
        self.args.job(&self.runner, scenario, target, self.times)
    }
}
