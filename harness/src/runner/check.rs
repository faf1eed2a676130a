//! The jobs of `check`: the chosen cases, for a driver or for another reducer.

use std::{num::NonZeroU32, path::PathBuf, sync::Arc};

use anyhow::Result;
use clap::ValueEnum;

use super::driver_args::{DriverArgs, plain_turn};
use super::expected::ExpectedFailures;
use super::selection::{Chosen, Kind, Purpose, Selection};
use super::{CaseResult, Job, Report, case_list};
use crate::case::{Capability, Scenario, corpus};
use crate::codex::{Codex, version};
use crate::platform::files;
use crate::server::RealCodex;
use crate::server::live::StepFollower;
use crate::subject::{App, Cause, Outcome, Subject, Verdict};

#[derive(clap::Args)]
pub struct CheckArgs {
    #[command(flatten)]
    selection: Selection,
    /// What the driver can do beyond one turn, or `all`, which leaves out `plan` and `deadline`. An app says it in its hello
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',', value_parser = capabilities)]
    can: Vec<Vec<Capability>>,
    /// DRIVER is a whole app: it takes a user's actions on stdin, and says what that user sees
    #[arg(long, conflicts_with_all = ["reducer", "can"])]
    app: bool,
    /// DRIVER is a reducer: it reads a recording on stdin, and prints its projection
    #[arg(long, conflicts_with = "can")]
    reducer: bool,
    /// Run the reducer after every record, and not only at each expectation. It takes much longer
    #[arg(long, requires = "reducer")]
    every_record: bool,
    /// Run the cases on real codex and a scripted model, and not on a replay. It needs no account
    #[arg(long, conflicts_with = "reducer")]
    live: bool,
    /// The codex binary [default: --codex-version from npm, installed in target/codex]
    #[arg(long, value_name = "PATH", requires = "live", conflicts_with = "codex_version")]
    codex: Option<PathBuf>,
    /// How often a racy case is run
    #[arg(long, value_name = "N", default_value = "5", conflicts_with = "reducer")]
    repeat: NonZeroU32,
    /// The cases that may fail, each in the way that its line says. One that passes fails the run
    #[arg(long, value_name = "FILE")]
    expected_failures: Option<PathBuf>,
    /// Write the cases that fail to this file, for --expected-failures, and let them pass this run. Comments and reasons that are there stay
    #[arg(long, value_name = "FILE")]
    write_expected_failures: Option<PathBuf>,
    /// For the helpers in `packages/`: run one of the cases that --tests lists, and print its grade as JSON
    #[arg(long, hide = true, value_name = "NAME", conflicts_with_all = ["write_expected_failures", "Formats"])]
    pub test: Option<String>,
    #[command(flatten)]
    driver_args: DriverArgs,
}

impl CheckArgs {
    pub fn list(&self) -> Result<String> {
        if self.app {
            let codex = version::version(self.driver_args.codex_version.as_deref())?;
            return case_list::list(&self.choose(Purpose::List)?.cases, &codex);
        }
        let line = |scenario: &Arc<Scenario>| {
            let needs = scenario
                .case()
                .and_then(|case| case.needs)
                .map(|needs| format!(" (needs {needs})"));
            let CaseResult { name, outcome, title, .. } =
                CaseResult::waiting(scenario, &version::nearest(None));
            format!("{name:32} {:6}  {title}{}", outcome.rule, needs.unwrap_or_default())
        };
        Ok(self.choose(Purpose::List)?.cases.iter().map(line).collect::<Vec<_>>().join("\n"))
    }

    /// The names of the cases that a run would have.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.choose(Purpose::Run)?.cases.iter().map(|scenario| scenario.name.clone()).collect())
    }

    pub fn run(&self) -> Result<Report> {
        let purpose = self.test.as_deref().map_or(Purpose::Run, Purpose::Test);
        let Chosen { cases, known, notes } = self.choose(purpose)?;
        let mut expected = self.read_expected_failures(&known)?;
        let asked = self.driver_args.codex_version.as_deref();
        let codex = if self.live { version::nearest(asked) } else { version::version(asked)? };
        let failures =
            self.driver_args.failure_folder(&format!("check {:?}", (self.kind(), self.live)));
        let mut report = Report::of("check", |report| {
            report.codex = codex.to_string();
            report.cases =
                cases.iter().map(|scenario| CaseResult::waiting(scenario, &codex)).collect();
            notes.into_iter().for_each(|note| report.add_note(note));
            self.judge(&cases, codex, report)?;
            if self.app {
                case_list::name_rules(&cases, report);
            }
            report.group_errors();
            if self.test.is_none() {
                report.require_a_verdict();
            }
            Ok(())
        });

        if let (Some(path), None) = (&self.write_expected_failures, &report.stopped) {
            let expected = expected.get_or_insert_default();
            report.cases.iter().for_each(|case| expected.update(case));
            report.end_with(expected.write(path));
        }
        for case in &mut report.cases {
            let scenario = cases.iter().find(|scenario| scenario.name == case.name);
            let is_users_choice = scenario.is_some_and(|one| self.selection.is_users_choice(one));
            case.is_required = is_users_choice || expected.is_some();
            case.expected = expected.as_ref().and_then(|file| file.entry(&case.name)).cloned();
        }
        failures.keep_sessions(&mut report);
        Ok(report)
    }

    fn kind(&self) -> Kind {
        match (self.app, self.reducer) {
            (true, _) => Kind::App,
            (_, true) => Kind::Reducer,
            _ => Kind::OneTurn,
        }
    }

    fn choose(&self, purpose: Purpose<'_>) -> Result<Chosen> {
        let chosen = self.selection.choose(self.kind(), purpose)?;
        for scenario in &chosen.cases {
            scenario.refuse_other_version(self.driver_args.codex_version.as_deref())?;
        }
        Ok(chosen)
    }

    /// The file that is to be written again, with the entries of the one to read. None if there is neither.
    fn read_expected_failures(&self, known: &[String]) -> Result<Option<ExpectedFailures>> {
        // Before either is read, since they may well be one file.
        self.write_expected_failures.iter().try_for_each(|path| files::refuse_input(path))?;
        // So that no report takes its place.
        self.write_expected_failures.iter().for_each(files::note_input);
        let known = Vec::from_iter(known.iter().map(String::as_str));
        let rewritten = self.write_expected_failures.iter().filter(|path| files::is_occupied(path));
        let mut merged: Option<ExpectedFailures> = None;
        for path in rewritten.chain(&self.expected_failures) {
            let file = ExpectedFailures::read(path, &known)?;
            match &mut merged {
                Some(merged) => merged.add_missing(&file),
                None => merged = Some(file),
            }
        }
        Ok(merged)
    }

    fn judge(
        &self,
        cases: &[Arc<Scenario>],
        mut codex: semver::Version,
        report: &mut Report,
    ) -> Result<()> {
        let runner = self.driver_args.runner(|program| match self.reducer {
            true => Subject::Reducer(program, self.every_record),
            false if self.app => Subject::App(App::new(program)),
            false => Subject::Driver(program),
        })?;
        let (mut probe, mut real_codex, mut jobs) = (None, None, Vec::new());
        let asked = self.driver_args.codex_version.as_deref();
        if !self.reducer && !(self.live && (asked.is_some() || self.codex.is_some())) {
            (codex, probe) = self
                .driver_args
                .settle(&runner, report, plain_turn)
                .map(|(codex, first)| (codex, Some(first)))?;
        }
        if self.live {
            let real =
                Codex::chosen(self.codex.as_deref(), Some(asked.unwrap_or(&codex.to_string())))?;
            let mut real = RealCodex::new(real, self.driver_args.timeout());
            runner.wait(real.inquire(cases.iter().flat_map(|case| case.questions()).collect()))?;
            (codex, real_codex) = (real.codex.version.clone(), Some(real));
            let first = plain_turn(&codex)?.into();
            probe = Some(runner.one(&self.driver_args.job(
                &runner,
                first,
                &codex,
                1,
                "",
                real_codex.as_ref(),
            ))?);
        }
        if probe.as_ref().is_some_and(|first| !report.begin_with(first)) {
            let hint = "A replay writes no file and runs no command. If the client depends on that, use --live.";
            let first = &report.cases[0].outcome;
            let may_help = matches!(first.cause, Some(Cause::Start | Cause::Error))
                && first.session.as_ref().is_some_and(|session| !session.records.is_empty());
            if may_help && real_codex.is_none() {
                report.add_note(hint.into());
            }
            return Ok(());
        }
        for (index, (scenario, result)) in cases.iter().zip(&mut report.cases).enumerate() {
            let needs = scenario.case().and_then(|case| case.needs).filter(|_| !self.app);
            let (times, flags) = match (self.reducer, self.every_record) {
                (true, true) => (1, " --reducer --every-record".into()),
                (true, false) => (1, " --reducer".into()),
                _ => (
                    self.repeat.get(),
                    needs.map(|needs| format!(" --can {needs}")).unwrap_or_default(),
                ),
            };
            let job = self.driver_args.job(
                &runner,
                scenario.clone(),
                &codex,
                times,
                &flags,
                real_codex.as_ref(),
            );
            let obstacle = self.obstacle(scenario, &job.codex, needs)?;
            let is_probe =
                |probe: &mut CaseResult| scenario.is_embedded && scenario.name == probe.name;
            let unjudged = obstacle.map(|outcome| CaseResult::new(scenario, &job.codex, outcome));
            match unjudged.or(probe.take_if(is_probe)) {
                Some(known) => *result = CaseResult { repeat: job.repeat, ..known },
                None => jobs.push((index, job)),
            }
        }
        // The longest first, so that none of them is left to run alone at the end.
        jobs.sort_by_key(|(_, Job { scenario, times, .. })| {
            *times == 1 && !scenario.is_silent() && scenario.app().is_none_or(|app| app.pause == 0)
        });
        runner.fill(report, jobs)
    }

    /// Why a case cannot run, if that is known before its driver starts.
    fn obstacle(
        &self,
        scenario: &Scenario,
        codex: &semver::Version,
        needs: Option<Capability>,
    ) -> Result<Option<Outcome>> {
        let misfit = match self.live {
            true => scenario.misfit(codex),
            false => corpus::objection(scenario, codex)?,
        };
        if let Some(why) = misfit {
            return Ok(Some(Outcome::new(Verdict::Skipped, why)));
        }
        if let Some(needs) = needs
            && !self.reducer
            && !self.can.concat().contains(&needs)
        {
            return Ok(Some(Outcome::new(Verdict::Skipped, format!("it needs --can {needs}"))));
        }
        let why_not_live = match (self.live, self.app) {
            (false, _) => None,
            (true, true) => StepFollower::source(scenario).err(),
            (true, false) => StepFollower::of(scenario, codex).err(),
        };
        Ok(why_not_live.map(|why| Outcome::new(Verdict::Inconclusive, why)))
    }
}

fn capabilities(text: &str) -> Result<Vec<Capability>, String> {
    let all = Capability::value_variants();
    let names = || all.iter().map(Capability::to_string).collect::<Vec<_>>().join(", ");
    match text {
        // `all` never grows, or a driver would come to claim what its author has not heard of.
        "all" => Ok(all.iter().copied().take_while(|one| *one != Capability::Plan).collect()),
        _ => Capability::from_str(text, false)
            .map(|one| vec![one])
            .map_err(|_| format!("choose from: all, {}", names())),
    }
}
