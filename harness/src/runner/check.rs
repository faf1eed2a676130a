//! The jobs of `check`: the chosen cases, for a driver or for another reducer.

use std::{num::NonZeroU32, path::PathBuf, sync::Arc};

use anyhow::Result;
use semver::Version;

use super::client::Client;
use super::driver_args::{DriverArgs, FirstCase, plain_turn};
use super::expected::ExpectedFailures;
use super::selection::{Chosen, Kind, Purpose, Selection};
use super::{CaseResult, Job, Outcome, Report, Runner, Subject, case_list};
use crate::case::{Capability, Contract, Scenario, corpus};
use crate::codex::{Codex, version};
use crate::oracle::{Cause, Verdict};
use crate::platform::files;
use crate::server::RealCodex;

#[derive(clap::Args)]
pub struct CheckArgs {
    #[command(flatten)]
    selection: Selection,
    /// What the driver can do beyond one turn, or `all`. An app says it in its hello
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
        let cases = self.choose(Purpose::List)?.cases;
        if self.app {
            let codex = version::version(self.driver_args.codex_version.as_deref())?;
            return case_list::of_apps(&cases, &codex);
        }
        Ok(case_list::of_one_turn(&cases))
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

    fn judge(&self, cases: &[Arc<Scenario>], codex: Version, report: &mut Report) -> Result<()> {
        let runner = self.driver_args.runner(|program| match self.kind() {
            Kind::Reducer => Subject::Reducer { program, is_watched: self.every_record },
            Kind::App => Subject::Client(Client::app(program)),
            Kind::OneTurn => {
                Subject::Client(Client::one_turn(program, self.can.concat().into_iter().collect()))
            }
        })?;
        if self.reducer {
            return self.run_cases(&runner, cases, &codex, None, None, report);
        }
        let real_codex = self.real_codex(&runner, cases, report)?;
        let FirstCase { codex, result } = match &real_codex {
            Some(real) => {
                let codex = real.codex.version.clone();
                let job = self.job(&runner, plain_turn(&codex)?.into(), &codex, Some(real));
                FirstCase { codex, result: runner.one(&job)? }
            }
            None => self.driver_args.run_first_case(&runner, report, plain_turn)?,
        };
        if report.begin_with(&result) {
            return self.run_cases(
                &runner,
                cases,
                &codex,
                real_codex.as_ref(),
                Some(result),
                report,
            );
        }
        let outcome = &result.outcome;
        let may_need_live = matches!(outcome.cause, Some(Cause::Start | Cause::Error))
            && outcome.session.as_ref().is_some_and(|session| !session.records.is_empty());
        if may_need_live && !self.live {
            let hint = "A replay writes no file and runs no command. If the client depends on that, use --live.";
            report.add_note(hint.into());
        }
        Ok(())
    }

    /// For --live. Unless the user has chosen one, a replay shows which version the client takes.
    fn real_codex(
        &self,
        runner: &Runner,
        cases: &[Arc<Scenario>],
        report: &mut Report,
    ) -> Result<Option<RealCodex>> {
        if !self.live {
            return Ok(None);
        }
        let mut version = self.driver_args.codex_version.clone();
        if version.is_none() && self.codex.is_none() {
            let first = self.driver_args.run_first_case(runner, report, plain_turn)?;
            version = Some(first.codex.to_string());
        }
        let codex = Codex::chosen(self.codex.as_deref(), version.as_deref())?;
        let mut real = RealCodex::new(codex, self.driver_args.timeout());
        runner.wait(real.inquire(cases.iter().flat_map(|case| case.questions()).collect()))?;
        Ok(Some(real))
    }

    /// `first` is the result of `plain-turn`, which need not run again.
    fn run_cases(
        &self,
        runner: &Runner,
        cases: &[Arc<Scenario>],
        codex: &Version,
        real_codex: Option<&RealCodex>,
        mut first: Option<CaseResult>,
        report: &mut Report,
    ) -> Result<()> {
        let mut jobs = Vec::new();
        for (index, scenario) in cases.iter().enumerate() {
            let job = self.job(runner, scenario.clone(), codex, real_codex);
            let why_not_for = match self.live {
                true => scenario.why_not_for(&job.codex),
                false => corpus::why_unusable(scenario, &job.codex)?,
            };
            let known = match why_not_for {
                Some(why) => {
                    Some(CaseResult::new(scenario, &job.codex, Outcome::new(Verdict::Skipped, why)))
                }
                None => first.take_if(|first| scenario.is_embedded && scenario.name == first.name),
            };
            match known {
                Some(known) => report.cases[index] = CaseResult { repeat: job.repeat, ..known },
                None => jobs.push((index, job)),
            }
        }
        // The longest first, so that none of them is left to run alone at the end.
        jobs.sort_by_key(|(_, Job { scenario, times, .. })| {
            *times == 1 && !scenario.is_silent() && scenario.app().is_none_or(|app| app.pause == 0)
        });
        runner.fill(report, jobs)
    }

    fn job<'a>(
        &self,
        runner: &Runner,
        scenario: Arc<Scenario>,
        codex: &Version,
        real_codex: Option<&'a RealCodex>,
    ) -> Job<'a> {
        let times = if self.reducer { 1 } else { self.repeat.get() };
        self.driver_args.job(runner, scenario, codex, times, real_codex)
    }
}

fn capabilities(word: &str) -> Result<Vec<Capability>, String> {
    let contract = Contract::OneTurn;
    match contract.capability(word) {
        Some(capability) => Ok(vec![capability]),
        None if word == "all" => Ok(contract.capabilities().into()),
        None => Err(format!("choose from: all, {}", contract.capability_words())),
    }
}
