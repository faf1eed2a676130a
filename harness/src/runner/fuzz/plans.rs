//! Generated sessions as the source of a campaign: it draws plans, and shrinks and groups those that fail.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use arbitrary::Unstructured;
use codex_projection::fuzzing::{Plan, PlanStep, Scope, Theme, Word};
use fastrand::Rng;

use super::Part;
use super::campaign::{Campaign, Source};
use super::grouping::{Group, Symptom};
use super::known::{REVISIT, Steering};
use crate::case::Scenario;
use crate::oracle::Verdict;
use crate::platform::terminal;
use crate::protocol::Rule;
use crate::recording::redact::text::masked;
use crate::runner::shrink::shrink_in_batches;
use crate::runner::{CaseResult, Expired, Job};

/// In a run on real codex, one session of so many keeps the steps that only a replay can take.
const UNSTAGED: u64 = 4;

pub struct Plans<'a> {
    pub part: &'a Part<'a>,
    pub campaign: &'a Campaign<'a>,
    /// The version whose recordings the plans are drawn from.
    pub codex: String,
    /// How long a wrong view, or a wait for codex, may take while a failure is shrunk.
    pub short_timeout: Duration,
    pub has_word: &'a (dyn Fn(Word) -> bool + Sync),
    pub has_chats: bool,
    pub job_of: &'a (dyn Fn(Arc<Scenario>) -> Job<'a> + Sync),
    pub tally: Tally,
}

#[derive(Default)]
pub struct Tally {
    pub findings: Vec<Finding>,
    pub passed: u64,
    /// Why each of those that passed was replayed in a run on real codex, and how many had that reason.
    pub replayed: BTreeMap<String, u64>,
    /// The reason of each that came to no verdict, and how many had it.
    pub unjudged: BTreeMap<String, u64>,
    /// The same of the plans in files, each of which was asked for.
    pub unjudged_files: Vec<CaseResult>,
    /// Failures with a cause that had been found.
    pub repeats: u64,
    /// Failures that the user has listed as expected.
    pub expected: u64,
    steering: Steering<Theme>,
    /// Other forms of the findings' causes.
    variants: Vec<Group>,
}

pub struct Finding {
    cause: Group,
    pub result: CaseResult,
    pub plan: Plan,
    pub path: PathBuf,
    /// The run ended before it was as short as it can be.
    pub is_rough: bool,
}

/// A plan, and how it failed.
#[derive(Clone)]
struct Failed {
    plan: Plan,
    result: CaseResult,
}

impl<'a> Source<'a> for Plans<'a> {
    type Input = Plan;

    const GRACE: Option<Duration> = Some(Duration::from_secs(1));

    /// Most plans leave out a theme of each known cause, or the first bug would hide the others.
    fn draw(&mut self, run: u64) -> Option<Plan> {
        let mut random = Rng::with_seed(Rng::with_seed(self.part.seed).u64(..) ^ run);
        let bytes = Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(Plan::BYTES));
        let mut avoided = self.tally.steering.avoided(&mut random);
        for finding in &self.tally.findings {
            if random.u32(..REVISIT) > 0 {
                avoided.extend(random.choice(&finding.cause.themes));
            }
        }
        if !self.has_chats {
            avoided.push(Theme::Chats);
        }
        let scope = Scope {
            has_word: self.has_word,
            has_theme: &|theme| !avoided.contains(&theme),
            is_for_app: self.part.args.is_for_app(),
        };
        let plan = Plan::draw(&self.codex, &scope, &mut Unstructured::new(&bytes));
        let plan = plan.expect("the version is built in");
        let is_on_codex = self.part.target.real.is_some() && !run.is_multiple_of(UNSTAGED);
        Some(if self.part.args.live || is_on_codex { plan.staged() } else { plan })
    }

    /// It runs the very file that a finding would be saved as.
    fn job(&self, run: u64, plan: &Plan) -> Result<Job<'a>> {
        self.job_at(&self.part.path(run), plan)
    }

    fn count(&mut self, plan: &Plan, result: CaseResult) -> Option<CaseResult> {
        let tally = &mut self.tally;
        match Symptom::of(&result) {
            Some(symptom) if tally.explains(symptom, plan) => tally.repeats += 1,
            Some(_) if self.part.known.explains(&result) => tally.add_expected(&result, plan),
            Some(_) => return Some(result),
            None if result.outcome.verdict == Verdict::Pass => {
                tally.passed += 1;
                if let Some(why) = result.outcome.why_replayed {
                    *tally.replayed.entry(why).or_default() += 1;
                }
            }
            None => *tally.unjudged.entry(result.outcome.detail).or_default() += 1,
        }
        None
    }

    fn follow_up(&mut self, run: u64, plan: Plan, result: CaseResult) -> Result<()> {
        if result.outcome.verdict.is_failure() {
            self.campaign.runner.end_at(self.campaign.deadline);
            self.part.known.learn(self.part)?;
        }
        // A failure of the same round may have come to explain it.
        let Some(result) = self.count(&plan, result) else { return Ok(()) };
        let Some(symptom) = Symptom::of(&result) else { return Ok(()) };
        let what = masked(result.outcome.detail.lines().next().unwrap_or_default());
        let steps = plan.steps.len();
        terminal::note(format!(
            "session {run} fails, and is being shrunk from {steps} steps: {what}"
        ));
        let original = Failed { plan, result };
        let shrunk = self.shrink(run, &original, symptom)?;
        let is_rough = !self.campaign.has_time();
        let mut named = shrunk.clone();
        self.name_rule(&mut named);
        if [&shrunk, &named].iter().any(|one| self.part.known.explains_shrunk(&one.result)) {
            self.tally.add_expected(&shrunk.result, &shrunk.plan);
            self.tally.variants.push(Group::new(symptom, &shrunk.plan));
            return Ok(());
        }
        let Some(failed) = self.confirm(run, original, shrunk)? else {
            terminal::note(format!("warning: session {run} failed once, and never again"));
            return Ok(());
        };

        let cause = Group::new(Symptom::of(&failed.result).unwrap_or(symptom), &failed.plan);
        // Two long plans say too little to tell their causes apart.
        let is_same = |old: &Finding| {
            old.cause.is_one_with(&cause) || (old.is_rough && old.cause.looks_like(&cause))
        };
        if self.tally.findings.iter().any(is_same) {
            self.tally.repeats += 1;
            self.tally.variants.push(cause);
        } else {
            let finding = self.keep(run, cause, failed, is_rough)?;
            self.tally.findings.push(finding);
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        false
    }

    fn findings(&self) -> usize {
        self.tally.findings.len()
    }
}

impl<'a> Plans<'a> {
    /// Runs plans that somebody has saved, and shrinks those that fail.
    pub fn run_files(&mut self, files: Vec<Arc<Scenario>>) -> Result<()> {
        let runner = self.campaign.runner;
        for (run, file) in (1..).zip(files) {
            let plan = file.generated()?.plan.clone();
            let job = (self.job_of)(file);
            let result = Expired::allow(runner.one(&job))?.unwrap_or_else(|| {
                CaseResult::inconclusive(&job.scenario, &job.codex, "the run ended first")
            });
            if result.outcome.verdict.is_judged() {
                self.follow_up(run, plan, result)?;
            } else {
                self.tally.unjudged_files.push(CaseResult { is_required: true, ..result });
            }
        }
        runner.check_signal()
    }

    /// The shortest and plainest plan with the same symptom.
    fn shrink(&self, run: u64, original: &Failed, symptom: Symptom) -> Result<Failed> {
        let plan = &original.plan;
        let mut tried = HashMap::new();
        let mut error = None;
        let mut failing = |batch: Vec<Vec<PlanStep>>| {
            let plans = Vec::from_iter(batch.into_iter().map(|steps| plan.with(steps)));
            if let Err(new) = self.try_plans(run, &plans, symptom, &mut tried) {
                error.get_or_insert(new);
            }
            let fails = |steps: &Vec<PlanStep>| matches!(tried.get(steps), Some(Some(_)));
            Vec::from_iter(plans.into_iter().map(|one| Some(one.steps).filter(fails)))
        };
        let mut steps = shrink_in_batches(plan.steps.clone(), &mut failing);
        while let Some(plainer) = failing(plainer_variants(&steps)).into_iter().flatten().next() {
            steps = shrink_in_batches(plainer, &mut failing);
        }
        error.map_or(Ok(()), Err)?;
        let result = tried.remove(&steps).flatten().unwrap_or_else(|| original.result.clone());
        Ok(Failed { plan: plan.with(steps), result })
    }

    /// Runs those that have not been `tried`, which gets the result of each that shows `symptom`.
    fn try_plans(
        &self,
        run: u64,
        plans: &[Plan],
        symptom: Symptom,
        tried: &mut HashMap<Vec<PlanStep>, Option<CaseResult>>,
    ) -> Result<()> {
        let mut jobs = Vec::new();
        for plan in plans {
            if !tried.contains_key(&plan.steps) {
                tried.insert(plan.steps.clone(), None);
                let short_timeout = Some(self.short_timeout);
                jobs.push(Ok((plan, Job { short_timeout, ..self.job(run, plan)? })));
            }
        }
        let ended = self.campaign.runner.each(jobs.into_iter(), |plan, result| {
            if Symptom::of(&result).is_some_and(|own| own.resembles(symptom)) {
                tried.insert(plan.steps.clone(), Some(result));
            }
        });
        Expired::allow(ended).map(drop)
    }

    /// The short time-out may have failed a session that is only slow, and state may have leaked into a kept
    /// driver. So the full time-out on a new process has the last word. None if neither plan fails again.
    fn confirm(&self, run: u64, original: Failed, shrunk: Failed) -> Result<Option<Failed>> {
        let runner = self.campaign.runner;
        // Otherwise there need not be time for it, since the whole plan has failed so.
        if original.result.outcome.is_unconfirmed {
            runner.end_at(None);
        }
        let attempt = |plan: &Plan| {
            Expired::allow(runner.one(&Job { is_fresh: true, ..self.job(run, plan)? }))
        };
        Ok(match attempt(&shrunk.plan)? {
            None if original.result.outcome.is_unconfirmed => None,
            None => Some(shrunk),
            Some(result) if result.is_surprise() => Some(Failed { result, ..shrunk }),
            Some(_) if attempt(&original.plan)?.is_none_or(|one| one.is_surprise()) => {
                Some(original)
            }
            Some(_) => None,
        })
    }

    /// What is left of a shrunk plan is what it takes, so a word with a rule of its own is the cause.
    fn name_rule(&self, Failed { plan, result }: &mut Failed) {
        if self.part.args.is_for_app() {
            let own = plan.steps.iter().find_map(|step| Rule::named(step.word.rule()?));
            result.outcome.rule = own.or(result.outcome.rule);
        }
    }

    fn keep(&self, run: u64, cause: Group, mut failed: Failed, is_rough: bool) -> Result<Finding> {
        if !is_rough {
            self.name_rule(&mut failed);
        }
        let Failed { plan, result } = failed;
        let text = Scenario::text_of_plan(&plan, result.outcome.rule.filter(|rule| rule.is_must));
        let path = self.part.failures.create(&self.part.stem(run), "yaml", text.as_bytes())?;
        let job = self.job_at(&path, &plan)?;
        if self.part.args.live {
            let live = job.scenario.generated()?.live_scenario()?;
            self.part.failures.create(&job.scenario.name, "live.yaml", live.as_bytes())?;
        }
        terminal::note(format!("found: {}", path.display()));
        Ok(Finding { cause, result: result.saved_as(&job), plan, path, is_rough })
    }

    fn job_at(&self, path: &Path, plan: &Plan) -> Result<Job<'a>> {
        let text = Scenario::text_of_plan(plan, None);
        Ok((self.job_of)(Scenario::parse(&path.to_string_lossy(), &text)?.into()))
    }
}

/// With every step made plainer, and then with each alone.
fn plainer_variants(steps: &[PlanStep]) -> Vec<Vec<PlanStep>> {
    let mut variants =
        vec![Vec::from_iter(steps.iter().map(|step| step.plainer().unwrap_or(*step)))];
    for (index, step) in steps.iter().enumerate() {
        if let Some(plainer) = step.plainer() {
            variants.push([&steps[..index], &[plainer], &steps[index + 1..]].concat());
        }
    }
    variants.retain(|variant| variant != steps);
    variants
}

impl Tally {
    fn add_expected(&mut self, result: &CaseResult, plan: &Plan) {
        self.expected += 1;
        self.steering.add(result.outcome.fault(), plan.themes());
    }

    fn explains(&self, symptom: Symptom, plan: &Plan) -> bool {
        let mut causes = self.findings.iter().map(|finding| &finding.cause).chain(&self.variants);
        causes.any(|cause| cause.explains(symptom, plan))
    }
}
