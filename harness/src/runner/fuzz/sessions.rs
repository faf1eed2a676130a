//! The two campaigns of generated sessions: against an app, and against the generator itself.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use codex_projection::fuzzing::{Origin, Plan, PlanStep, Word};
use semver::Version;

use super::FuzzArgs;
use super::campaign::Source;
use super::plans::{Plans, Tally};
use crate::case;
use crate::case::{Capability, Scenario};
use crate::codex::{Codex, version};
use crate::oracle::Verdict;
use crate::platform::terminal;
use crate::platform::terminal::quoted;
use crate::runner::client::Client;
use crate::runner::driver_args::FirstCase;
use crate::runner::failures::FailureFolder;
use crate::runner::{CaseResult, Expired, Job, Outcome, Report, Runner, Subject};
use crate::server::{BackendChoice, RealCodex};

/// The least time-out while a failure is shrunk.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(700);

/// Codex itself waits for up to 3.2 s before a retry.
const SHORT_LIVE_TIMEOUT: Duration = Duration::from_secs(5);

impl FuzzArgs {
    pub(super) fn fuzz_app(
        &self,
        seed: u64,
        failures: &FailureFolder,
        report: &mut Report,
    ) -> Result<()> {
        let runner = self.driver_args.runner(|program| Subject::Client(Client::app(program)))?;
        let campaign = self.campaign(&runner, self.time());
        let files = if self.cases.is_empty() { Vec::new() } else { case::select(&self.cases)? };
        for file in &files {
            file.generated()?;
            file.refuse_other_version(self.driver_args.codex_version.as_deref())?;
        }
        report.codex = version::version(self.driver_args.codex_version.as_deref())?.to_string();
        let plain = |codex: &Version| Plan {
            codex: codex.to_string(),
            steps: [Word::Send, Word::Stream, Word::Finish, Word::End].map(PlanStep::of).into(),
        };
        let path = self.driver_args.out.join(format!("fuzz-{seed}-0.yaml"));
        let first = |codex: &Version| {
            Scenario::parse(&path.to_string_lossy(), &Scenario::text_of_plan(&plain(codex), None))
        };
        runner.end_at(campaign.deadline);
        let settled = Expired::allow(self.driver_args.run_first_case(&runner, report, first))?;
        runner.check_signal()?;
        let FirstCase { codex, result: first } =
            settled.context("the time ran out before the first session had ended")?;
        report.codex = codex.to_string();
        terminal::note(format!("seed {seed}, on codex {codex}"));

        let can = match &runner.subject {
            Subject::Client(app) => app.capabilities(),
            _ => Default::default(),
        };
        let mut plans = Plans {
            args: self,
            campaign: &campaign,
            failures,
            seed,
            codex: codex.to_string(),
            short_timeout: match first.is_surprise() {
                true => SHORTEST_TIMEOUT,
                false => Duration::from_secs_f64(first.seconds).max(SHORTEST_TIMEOUT),
            },
            has_word: &|word| needs(word).iter().all(|need| can.contains(need)),
            has_chats: can.contains(&Capability::Chats),
            job_of: &|scenario| self.driver_args.job(&runner, scenario.into(), &codex, 1, None),
            tally: Tally::default(),
        };
        let is_fatal = first.is_fatal();
        if first.is_surprise() {
            plans.follow_up(0, plain(&codex), first)?;
        }
        let ended = if is_fatal && plans.findings() > 0 {
            report.stopped = Some(
                "the app cannot do one plain turn, so no other session would say anything".into(),
            );
            runner.check_signal()
        } else if files.is_empty() {
            campaign.run(&mut plans)
        } else {
            plans.run_files(files)
        };
        report.add_tally(plans.tally, seed, &codex, false);
        ended
    }

    pub(super) fn compare_with_codex(
        &self,
        seed: u64,
        failures: &FailureFolder,
        report: &mut Report,
    ) -> Result<()> {
        let runner = self
            .driver_args
            .runner_without_driver(Subject::Generator { timeout: self.driver_args.timeout() })?;
        let asked = self.driver_args.codex_version.as_deref();
        if !self.cases.is_empty() {
            return self.compare_files(&runner, report);
        }
        let versions = match (asked, &self.codex) {
            (None, None) => Vec::from_iter(
                version::having("plain-turn.jsonl").iter().map(|one| Some(one.to_string())),
            ),
            _ => vec![asked.map(Into::into)],
        };
        let codexes =
            versions.iter().map(|version| Codex::chosen(self.codex.as_deref(), version.as_deref()));
        let codexes = codexes.collect::<Result<Vec<_>>>()?;
        report.codex =
            Vec::from_iter(codexes.iter().map(|codex| codex.version.to_string())).join(" and ");
        for codex in codexes {
            terminal::note(format!("seed {seed}, on codex {}", codex.version));
            let real_codex = RealCodex::new(codex, self.driver_args.timeout());
            let imitated =
                version::nearest(Some(&real_codex.codex.version.to_string())).to_string();
            case::plan::register_version(&imitated).map_err(anyhow::Error::msg)?;
            let campaign =
                self.campaign(&runner, self.time().map(|time| time / versions.len() as u32));
            let mut plans = Plans {
                args: self,
                campaign: &campaign,
                failures,
                seed,
                codex: imitated,
                short_timeout: SHORT_LIVE_TIMEOUT.min(self.driver_args.timeout()),
                has_word: &|_| true,
                has_chats: true,
                job_of: &|scenario| live_job(scenario, &real_codex),
                tally: Tally::default(),
            };
            let ended = campaign.run(&mut plans);
            report.add_tally(plans.tally, seed, &real_codex.codex.version, true);
            ended?;
        }
        Ok(())
    }

    fn compare_files(&self, runner: &Runner, report: &mut Report) -> Result<()> {
        for scenario in case::select(&self.cases)? {
            let plan = &scenario.generated()?.plan;
            ensure!(
                plan.origin() == Origin::Staged,
                "{}: real codex cannot be made to take all its steps",
                scenario.path
            );
            let asked = self.driver_args.codex_version.as_deref().unwrap_or(&plan.codex);
            let real_codex = RealCodex::new(
                Codex::chosen(self.codex.as_deref(), Some(asked))?,
                self.driver_args.timeout(),
            );
            report.codex = real_codex.codex.version.to_string();
            let result = runner.one(&live_job(scenario, &real_codex))?;
            report.cases.push(CaseResult { is_required: true, ..result });
        }
        Ok(())
    }
}

fn live_job(scenario: Scenario, real_codex: &RealCodex) -> Job<'_> {
    let path = quoted(&scenario.path);
    let codex = quoted(&real_codex.codex.path.to_string_lossy());
    Job {
        repeat: format!("codex-conform fuzz --live --codex {codex} {path}"),
        scenario: scenario.into(),
        codex: real_codex.codex.version.clone(),
        backend: BackendChoice::Live(real_codex),
        times: 1,
        short_timeout: None,
    }
}

/// What an app's driver must be able to do, for a session with this word.
fn needs(word: Word) -> &'static [Capability] {
    match word {
        Word::SteerLate => &[Capability::Steer],
        Word::StopLate | Word::StopRefused => &[Capability::Interrupt],
        Word::Decline | Word::OtherAccept => &[Capability::Cards],
        _ => match word.base() {
            Word::Steer => &[Capability::Steer],
            Word::Stop => &[Capability::Interrupt],
            Word::Compact => &[Capability::Compact],
            Word::Open => &[Capability::Open],
            Word::Reconnect => &[Capability::Reconnect],
            Word::Drop => &[Capability::Socket],
            _ => &[],
        },
    }
}

impl Report {
    /// It gets a case for each finding, and one for all the sessions that passed.
    fn add_tally(&mut self, tally: Tally, seed: u64, codex: &Version, is_live: bool) {
        let Tally { findings, passed, unjudged, unjudged_files, repeats, .. } = tally;
        let commonest = unjudged.iter().max_by_key(|(_, count)| **count).map(|(why, _)| why);
        let unjudged = unjudged.values().sum::<u64>() + unjudged_files.len() as u64;
        let found = findings.len();
        let mut lines = Vec::from_iter(self.note.take());
        lines.push(format!(
            "seed {seed} on codex {codex}: findings: {found}; sessions that passed: {passed}; that failed for a known cause: {repeats}; with no verdict: {unjudged}"
        ));
        lines.extend(commonest.map(|why| format!("  most have none because {why}")));
        self.cases.extend(unjudged_files);
        if passed > 0 {
            self.cases.push(CaseResult {
                name: format!("sessions-{codex}"),
                title: format!("Generated sessions that passed: {passed}"),
                codex: codex.to_string(),
                outcome: Outcome::new(Verdict::Pass, ""),
                seen: is_live,
                has_run: true,
                ..CaseResult::default()
            });
        } else if found == 0 {
            self.stopped
                .get_or_insert("no session came to a verdict, so nothing was checked".into());
        }
        for finding in findings {
            let path = quoted(&finding.path.to_string_lossy());
            let rough = match finding.is_rough {
                true if is_live => "; the run ended while it was being shrunk".into(),
                true => format!("; to shrink it further, run `fuzz --app {path} -- DRIVER…`"),
                false => String::new(),
            };
            lines.push(format!("  {path}, steps: {}{rough}", finding.plan.steps.len()));
            self.cases.push(finding.result);
        }
        self.note = Some(lines.join("\n"));
    }
}
