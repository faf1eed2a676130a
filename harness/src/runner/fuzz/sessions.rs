//! The two campaigns of generated sessions: against an app, and against the generator itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use codex_projection::fuzzing::{Origin, Plan, PlanStep, Word};

use super::campaign::Source;
use super::plans::{Plans, Tally};
use super::{FuzzArgs, Part};
use crate::case;
use crate::case::{Capability, Scenario};
use crate::oracle::Verdict;
use crate::platform::terminal::quoted;
use crate::runner::client::Client;
use crate::runner::target::Target;
use crate::runner::{BackendKind, CaseResult, Expired, Job, Outcome, Report};

/// The least time-out while a failure is shrunk.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(700);

/// Codex itself waits for up to 3.2 s before a retry.
const SHORT_LIVE_TIMEOUT: Duration = Duration::from_secs(5);

impl Part<'_> {
    /// With `files`, it runs their plans and draws none.
    pub(super) fn fuzz_app(&self, files: &[Arc<Scenario>], report: &mut Report) -> Result<()> {
        let Self { args, runner, target, targets, .. } = *self;
        let own_files = files.iter().filter(|file| target.takes(file, targets));
        let own_files = Vec::from_iter(own_files.cloned());
        if own_files.is_empty() && !files.is_empty() {
            return Ok(());
        }
        let campaign = self.campaign();
        let codex = self.version_of_plans()?;
        let job_of = |scenario| args.driver_args.job(runner, scenario, target, 1);
        let plain = Plan {
            codex: codex.clone(),
            steps: [Word::Send, Word::Stream, Word::Finish, Word::End].map(PlanStep::of).into(),
        };
        let text = Scenario::text_of_plan(&plain, None);
        let first = Scenario::parse(&self.path(0).to_string_lossy(), &text)?;
        let plain_job = job_of(first.into());
        runner.end_at(campaign.deadline);
        let first = Expired::allow(runner.one(&plain_job))?;
        runner.check_signal()?;
        let first = first.context("the time ran out before the first session had ended")?;

        let can = runner.client().map(Client::capabilities).unwrap_or_default();
        let mut seconds = first.seconds;
        // The first time has the samples in it, or a start that later sessions do not have.
        if !first.is_surprise()
            && (can.contains(&Capability::Inspect) || can.contains(&Capability::Reset))
        {
            seconds =
                Expired::allow(runner.one(&plain_job))?.map_or(seconds, |again| again.seconds);
        }
        let first_time = Duration::from_secs_f64(seconds);
        let mut plans = Plans {
            part: self,
            campaign: &campaign,
            codex,
            short_timeout: match first.is_surprise() {
                true => SHORTEST_TIMEOUT,
                false => first_time.max(SHORTEST_TIMEOUT),
            },
            has_word: &|word| needs(word).iter().all(|need| can.contains(need)),
            has_chats: can.contains(&Capability::Chats),
            job_of: &job_of,
            tally: Tally::default(),
        };
        let is_fatal = first.is_fatal();
        if first.is_surprise() {
            plans.follow_up(0, plain, first)?;
        }
        let ended = if is_fatal && plans.findings() > 0 {
            report.add_stop(format!(
                "the app cannot do one plain turn on codex {}, so no other session would say anything",
                target.version
            ));
            runner.check_signal()
        } else if files.is_empty() {
            campaign.run(&mut plans)
        } else {
            plans.run_files(own_files)
        };
        self.add_tally(plans.tally, report);
        ended
    }

    pub(super) fn compare_with_codex(&self, report: &mut Report) -> Result<()> {
        let campaign = self.campaign();
        let mut plans = Plans {
            part: self,
            campaign: &campaign,
            codex: self.version_of_plans()?,
            short_timeout: SHORT_LIVE_TIMEOUT.min(self.args.driver_args.timeout()),
            has_word: &|_| true,
            has_chats: true,
            job_of: &|scenario| live_job(scenario, self.target),
            tally: Tally::default(),
        };
        let ended = campaign.run(&mut plans);
        self.add_tally(plans.tally, report);
        ended
    }

    /// A plan's frames come from a corpus, which the target need not have.
    fn version_of_plans(&self) -> Result<String> {
        let codex = self.target.recorded_version().to_string();
        case::plan::register_version(&codex).map_err(anyhow::Error::msg)?;
        Ok(codex)
    }
}

impl FuzzArgs {
    /// Each runs on its own version, unless the user has chosen others.
    pub(super) fn compare_files(&self, files: &[Arc<Scenario>], report: &mut Report) -> Result<()> {
        let runner = self.runner()?;
        report.backend = Some(BackendKind::Codex);
        for scenario in files {
            ensure!(
                scenario.generated()?.plan.origin() == Origin::Staged,
                "{}: real codex cannot be made to take all its steps",
                scenario.path
            );
            let own = Vec::from_iter(scenario.own_version());
            for target in self.driver_args.target.real(&own, self.driver_args.timeout())? {
                if let Err(at) = report.versions.binary_search(&target.version) {
                    report.versions.insert(at, target.version.clone());
                }
                let result = runner.one(&live_job(scenario.clone(), &target))?;
                report.cases.push(CaseResult { is_required: true, ..result });
            }
        }
        Ok(())
    }
}

fn live_job(scenario: Arc<Scenario>, target: &Target) -> Job<'_> {
    let flags = target.flags(&scenario);
    let repeat = format!("codex-conform fuzz --live {flags} {}", quoted(&scenario.path));
    Job::new(scenario, target.version.clone(), target.backend(), repeat)
}

/// What an app's driver must be able to do, for a session with this word.
fn needs(word: Word) -> &'static [Capability] {
    match word {
        Word::SteerLate => &[Capability::Steer],
        Word::StopLate | Word::StopRefused => &[Capability::Interrupt],
        Word::Decline => &[Capability::Cards],
        Word::OtherAccept | Word::StrayAsk => &[Capability::Cards, Capability::Shared],
        Word::OtherStop | Word::OtherChats => &[Capability::Shared],
        Word::GoSilent => &[Capability::Deadline],
        Word::ReconnectUnanswered => &[Capability::Reconnect, Capability::Deadline],
        _ => match word.base() {
            Word::Steer => &[Capability::Steer],
            Word::Stop => &[Capability::Interrupt],
            Word::Compact => &[Capability::Compact],
            Word::Open => &[Capability::Open],
            Word::Reconnect => &[Capability::Reconnect],
            Word::Reload => &[Capability::Reload],
            Word::List => &[Capability::List],
            Word::Archive => &[Capability::Archive],
            Word::Fork => &[Capability::Fork],
            Word::Undo => &[Capability::Undo],
            Word::Review => &[Capability::Review],
            Word::Queue => &[Capability::Queue],
            Word::Drop => &[Capability::Socket],
            _ => &[],
        },
    }
}

impl Part<'_> {
    /// The report gets a case for each finding, and one for all the sessions that passed.
    fn add_tally(&self, tally: Tally, report: &mut Report) {
        let Self { seed, target, .. } = self;
        let Tally {
            findings, passed, replayed, unjudged, unjudged_files, repeats, expected, ..
        } = tally;
        let without_verdict = unjudged.values().sum::<u64>() + unjudged_files.len() as u64;
        let passed_on_replay = replayed.values().sum::<u64>();
        let found = findings.len();
        report.add_note(format!(
            "seed {seed} on {target}: findings: {found}; sessions that passed: {passed}; that failed for a known cause: {repeats}; with no verdict: {without_verdict}"
        ));
        if let Some(why) = commonest(&unjudged) {
            report.add_note(format!("  most have none because {why}"));
        }
        if let Some(why) = commonest(&replayed) {
            report
                .add_note(format!("  passed on a replay: {passed_on_replay}, most because {why}"));
        }
        if self.args.expected_failures.is_some() {
            report.add_note(format!("  further sessions, which failed as expected: {expected}"));
        }
        report.cases.extend(unjudged_files);
        if passed > 0 {
            let mut outcome = Outcome::new(Verdict::Pass, "");
            if passed_on_replay == passed {
                outcome.backend = Some(BackendKind::Replay);
                outcome.why_replayed = commonest(&replayed).cloned();
            }
            report.cases.push(CaseResult {
                name: format!("sessions-{}", target.version),
                title: format!("Generated sessions that passed: {passed}"),
                codex: target.version.to_string(),
                outcome,
                seen: self.args.live,
                has_run: true,
                ..CaseResult::default()
            });
        } else if found == 0 && expected > 0 {
            report.add_stop(
                "each session with a verdict failed as expected, so nothing else was checked"
                    .into(),
            );
        } else if found == 0 {
            report.add_stop("no session came to a verdict, so nothing was checked".into());
        }
        let backend = if target.real.is_some() { "" } else { " --replay" };
        let flags = self.args.driver_args.app_flags() + backend;
        for finding in findings {
            let path = quoted(&finding.path.to_string_lossy());
            let rough = match finding.is_rough {
                true if self.args.live => "; the run ended while it was being shrunk".into(),
                true => format!("; to shrink it further, run `fuzz {flags} {path} -- DRIVER…`"),
                false => String::new(),
            };
            report.add_note(format!("  {path}, steps: {}{rough}", finding.plan.steps.len()));
            report.cases.push(finding.result);
        }
    }
}

fn commonest(reasons: &BTreeMap<String, u64>) -> Option<&String> {
    reasons.iter().max_by_key(|(_, count)| **count).map(|(why, _)| why)
}
