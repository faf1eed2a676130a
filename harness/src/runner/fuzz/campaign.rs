//! Runs generated sessions, shrinks those that fail, and goes on until the runs or the time are up.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use arbitrary::Unstructured;
use codex_projection::fuzzing::{Move, Plan, Scope, Theme, Word};

use super::FuzzArgs;
use super::grouping::{Group, Symptom};
use crate::case::Scenario;
use crate::platform::terminal;
use crate::platform::terminal::Progress;
use crate::protocol::Rule;
use crate::recording::redact::text::masked;
use crate::runner::failures::FailureFolder;
use crate::runner::shrink::shrink_in_batches;
use crate::runner::{CaseResult, Expired, Job, Runner};
use crate::subject::Verdict;

/// After a new failure, the sessions under way have this long to fail too. The rest are run again later.
const STRAGGLING: Duration = Duration::from_secs(1);

/// In one session of so many, the themes of a known cause may all be there.
const REVISIT: u32 = 8;

pub struct Campaign<'a> {
    pub flags: &'a FuzzArgs,
    pub runner: &'a Runner,
    pub failures: &'a FailureFolder,
    pub seed: u64,
    pub codex: String,
    pub deadline: Option<Instant>,
    /// How long a wrong view, or a wait for codex, may take while a failure is shrunk.
    pub haste: Duration,
    pub has_word: &'a (dyn Fn(Word) -> bool + Sync),
    pub has_chats: bool,
    pub job: &'a (dyn Fn(Scenario) -> Job<'a> + Sync),
}

#[derive(Default)]
pub struct Tally {
    pub findings: Vec<Finding>,
    pub passed: u64,
    /// The reason of each that came to no verdict, and how many had it.
    pub unjudged: BTreeMap<String, u64>,
    /// The same of the plans in files, each of which was asked for.
    pub unjudged_files: Vec<CaseResult>,
    /// Failures with a cause that had been found.
    pub repeats: u64,
    /// Other forms of the findings' causes.
    echoes: Vec<Group>,
}

pub struct Finding {
    cause: Group,
    pub result: CaseResult,
    pub plan: Plan,
    pub path: PathBuf,
    /// The run ended before it was as short as it can be.
    pub is_rough: bool,
}

impl Campaign<'_> {
    pub fn search(&self, tally: &mut Tally) -> Result<()> {
        let (progress, began) = (self.flags.progress(), Instant::now());
        let (mut fresh, mut unfinished) =
            (1..=self.flags.runs().unwrap_or(u64::MAX), BTreeSet::new());
        while self.has_time() {
            let failed = self.round(tally, &mut fresh, &mut unfinished, &progress, began)?;
            if failed.is_empty() {
                break;
            }
            for (run, (plan, result)) in failed {
                self.follow_up(tally, run, plan, result)?;
            }
        }
        self.runner.heed_signal()
    }

    /// Runs plans that somebody has saved, and shrinks those that fail.
    pub fn revisit(&self, tally: &mut Tally, files: Vec<Scenario>) -> Result<()> {
        for (run, file) in (1..).zip(files) {
            let plan = file.generated()?.plan.clone();
            let job = (self.job)(file);
            let result = Expired::excuse(self.runner.one(&job))?.unwrap_or_else(|| {
                CaseResult::inconclusive(&job.scenario, &job.codex, "the run ended first")
            });
            match result.outcome.verdict {
                Verdict::Pass => tally.count(result),
                verdict if verdict.is_failure() => self.follow_up(tally, run, plan, result)?,
                _ => tally.unjudged_files.push(CaseResult { is_required: true, ..result }),
            }
        }
        self.runner.heed_signal()
    }

    /// Runs sessions until one fails in a new way.
    fn round(
        &self,
        tally: &mut Tally,
        fresh: &mut (impl Iterator<Item = u64> + Send),
        unfinished: &mut BTreeSet<u64>,
        progress: &Progress,
        began: Instant,
    ) -> Result<BTreeMap<u64, (Plan, CaseResult)>> {
        let known =
            Vec::from_iter(tally.findings.iter().map(|finding| finding.cause.themes.clone()));
        let (mut again, is_found, mut failed) =
            (unfinished.clone(), AtomicBool::new(false), BTreeMap::new());
        let under_way = Mutex::new(unfinished);
        let under_way = || under_way.lock().unwrap_or_else(PoisonError::into_inner);
        let runs = std::iter::from_fn(|| {
            (!is_found.load(Relaxed)).then(|| again.pop_first().or_else(|| fresh.next()))?
        });
        let jobs = runs.map(|run| {
            under_way().insert(run);
            let plan = self.draw(run, &known);
            let job = self.job(run, &plan)?;
            Ok(((run, plan), job))
        });
        self.runner.end_at(self.deadline);
        let ended = self.runner.each(jobs, |(run, plan), result| {
            under_way().remove(&run);
            match Symptom::of(&result) {
                Some(symptom) if tally.explains(symptom, &plan) => tally.repeats += 1,
                Some(_) => {
                    if !is_found.swap(true, Relaxed) {
                        self.runner.end_at(
                            [Instant::now() + STRAGGLING].into_iter().chain(self.deadline).min(),
                        );
                    }
                    failed.insert(run, (plan, result));
                }
                None => tally.count(result),
            }
            progress.step(&format!(
                "sessions in {} s; findings: {}",
                began.elapsed().as_secs(),
                tally.findings.len()
            ));
        });
        Expired::excuse(ended)?;
        Ok(failed)
    }

    /// Most plans leave out a theme of each known cause, or the first bug would hide the others.
    fn draw(&self, run: u64, known: &[BTreeSet<Theme>]) -> Plan {
        let mut random =
            fastrand::Rng::with_seed(fastrand::Rng::with_seed(self.seed).u64(..) ^ run);
        let bytes = Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(Plan::BYTES));
        let avoided = known
            .iter()
            .filter_map(|themes| (random.u32(..REVISIT) > 0).then(|| random.choice(themes))?);
        let avoided = Vec::from_iter(avoided.copied());
        let scope = Scope {
            has_word: self.has_word,
            has_theme: &|theme| {
                !avoided.contains(&theme) && (self.has_chats || theme != Theme::Chats)
            },
            is_for_app: self.flags.app,
        };
        let plan = Plan::draw(&self.codex, &scope, &mut Unstructured::new(&bytes));
        let plan = plan.expect("the version is built in");
        if self.flags.live { plan.staged() } else { plan }
    }

    /// Shrinks a failure, and keeps it if its cause is new.
    pub fn follow_up(
        &self,
        tally: &mut Tally,
        run: u64,
        plan: Plan,
        result: CaseResult,
    ) -> Result<()> {
        let Some(symptom) = Symptom::of(&result).filter(|symptom| !tally.explains(*symptom, &plan))
        else {
            tally.repeats += 1;
            return Ok(());
        };
        let what = masked(result.outcome.detail.lines().next().unwrap_or_default());
        terminal::note(format!(
            "session {run} fails, and is being shrunk from {} steps: {what}",
            plan.steps.len()
        ));
        self.runner.end_at(self.deadline);
        let (short, hasty) = self.shrink(run, &plan, symptom)?;

        // Haste may have failed a session that is only slow, so the full time-out has the last word.
        let attempt = |plan: &Plan| Expired::excuse(self.runner.one(&self.job(run, plan)?));
        let is_rough = !self.has_time();
        let (plan, result) = match attempt(&short)? {
            None => hasty.map_or((plan, result), |hasty| (short, hasty)),
            Some(again) if again.is_surprise() => (short, again),
            Some(_) if attempt(&plan)?.is_none_or(|again| again.is_surprise()) => (plan, result),
            Some(_) => {
                terminal::note(format!("warning: session {run} failed once, and never again"));
                return Ok(());
            }
        };
        let cause = Group::new(Symptom::of(&result).unwrap_or(symptom), &plan);
        // Two long plans say too little to tell their causes apart.
        let is_same = |old: &Finding| {
            old.cause.is_one_with(&cause) || (old.is_rough && old.cause.looks_like(&cause))
        };
        if tally.findings.iter().any(is_same) {
            tally.repeats += 1;
            tally.echoes.push(cause);
            return Ok(());
        }
        tally.findings.push(self.keep(run, cause, plan, result, is_rough)?);
        Ok(())
    }

    /// The shortest and plainest plan with the same symptom, and its result unless that is `plan` itself.
    fn shrink(
        &self,
        run: u64,
        plan: &Plan,
        symptom: Symptom,
    ) -> Result<(Plan, Option<CaseResult>)> {
        let (mut tried, mut halt) = (HashMap::<Vec<Move>, Option<CaseResult>>::new(), None);
        let mut failing = |batch: Vec<Vec<Move>>| {
            let plans = Vec::from_iter(batch.into_iter().map(|steps| plan.with(steps)));
            let new = plans.iter().filter(|one| {
                !tried.contains_key(&one.steps) && tried.insert(one.steps.clone(), None).is_none()
            });
            let jobs = Vec::from_iter(
                new.map(|one| Ok((one, Job { haste: Some(self.haste), ..self.job(run, one)? }))),
            );
            let ended = self.runner.each(jobs.into_iter(), |one, result| {
                let is_like = Symptom::of(&result).is_some_and(|own| own.resembles(symptom));
                tried.insert(one.steps.clone(), is_like.then_some(result));
            });
            halt = halt.take().or(Expired::excuse(ended).err());
            let failed =
                |one: Plan| matches!(tried.get(&one.steps), Some(Some(_))).then_some(one.steps);
            Vec::from_iter(plans.into_iter().map(failed))
        };
        let mut steps = plan.steps.clone();
        loop {
            steps = shrink_in_batches(steps, &mut failing);
            let plainer = |at: usize| {
                Some([&steps[..at], &[steps[at].plainer()?], &steps[at + 1..]].concat())
            };
            let all = steps.iter().map(|step| step.plainer().unwrap_or(*step)).collect();
            let batch = [all]
                .into_iter()
                .chain((0..steps.len()).filter_map(plainer))
                .filter(|other| *other != steps);
            match failing(batch.collect()).into_iter().flatten().next() {
                Some(plainer) => steps = plainer,
                None => break,
            }
        }
        halt.map_or(Ok(()), Err)?;
        let result = tried.remove(&steps).flatten();
        Ok((plan.with(steps), result))
    }

    fn keep(
        &self,
        run: u64,
        cause: Group,
        plan: Plan,
        mut result: CaseResult,
        is_rough: bool,
    ) -> Result<Finding> {
        // What is left of a shrunk plan is what it takes, so a word with a rule of its own is the cause.
        let own = plan
            .steps
            .iter()
            .filter(|_| !is_rough && self.flags.app)
            .find_map(|step| step.word.rule());
        result.outcome.rule = own.unwrap_or(result.outcome.rule);
        let rule =
            Rule::named(result.outcome.rule).filter(|rule| rule.is_must).map_or("", |rule| rule.id);
        let text = Scenario::text_of_plan(&plan, rule);
        let path = self.failures.create(&self.stem(run), "yaml", text.as_bytes())?;
        let job = self.job_at(&path, &plan)?;
        if self.flags.live {
            let staging = job.scenario.generated()?.staging()?;
            self.failures.create(&job.scenario.name, "live.yaml", staging.as_bytes())?;
        }
        let result = result.saved_as(&job);
        terminal::note(format!("found: {}", path.display()));
        Ok(Finding { cause, result, plan, path, is_rough })
    }

    /// It runs the very file that a finding would be saved as.
    fn job(&self, run: u64, plan: &Plan) -> Result<Job<'_>> {
        self.job_at(&self.flags.driver_args.out.join(self.stem(run) + ".yaml"), plan)
    }

    fn job_at(&self, path: &Path, plan: &Plan) -> Result<Job<'_>> {
        let text = Scenario::text_of_plan(plan, "");
        Ok((self.job)(Scenario::parse(&path.to_string_lossy(), &text)?))
    }

    fn stem(&self, run: u64) -> String {
        let version = if self.flags.live { format!("-{}", self.codex) } else { String::new() };
        format!("fuzz-{}-{run}{version}", self.seed)
    }

    fn has_time(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() < deadline)
            && self.runner.heed_signal().is_ok()
    }
}

impl Tally {
    /// For a session that did not fail.
    fn count(&mut self, result: CaseResult) {
        match result.outcome.verdict {
            Verdict::Pass => self.passed += 1,
            _ => *self.unjudged.entry(result.outcome.detail).or_default() += 1,
        }
    }

    fn explains(&self, symptom: Symptom, plan: &Plan) -> bool {
        let mut causes = self.findings.iter().map(|finding| &finding.cause).chain(&self.echoes);
        causes.any(|cause| cause.explains(symptom, plan))
    }
}
