//! The jobs of `check`: the chosen cases, for a driver or for another reducer.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio::sync::mpsc;

use super::client::Client;
use super::driver_args::DriverArgs;
use super::early_findings::EarlyFindings;
use super::expected::ExpectedFailures;
use super::failures::FailureFolder;
use super::selection::{Chosen, Kind, Purpose, Selection};
use super::suite::Suite;
use super::target::Target;
use super::{Report, Runner, Subject, case_list, grading};
use crate::case::{Capability, Contract, Scenario};
use crate::codex::version;
use crate::platform::files;
use crate::protocol::Rule;

#[derive(clap::Args)]
pub struct CheckArgs {
    #[command(flatten)]
    selection: Selection,
    /// Only the cases that failed when this driver last ran them. Their recordings in --out say which
    #[arg(long, conflicts_with_all = ["test", "tests", "list"])]
    last_failed: bool,
    /// What the driver can do beyond one turn, or `all`. An app says it in its hello
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',', value_parser = capabilities, conflicts_with = "acp")]
    can: Vec<Vec<Capability>>,
    /// DRIVER is a whole app: it takes a user's actions on stdin, and says what that user sees
    #[arg(long, conflicts_with_all = ["reducer", "can"])]
    app: bool,
    /// DRIVER is a reducer: it reads a recording on stdin, and prints its projection. It needs no codex, and its default version is the pinned one
    #[arg(long, conflicts_with_all = ["can", "codex", "acp"])]
    reducer: bool,
    /// Run the reducer after every record, and not only at each expectation. It takes much longer
    #[arg(long, requires = "reducer")]
    every_record: bool,
    /// Also run the commands of scenarios that are not built in. They run on this machine, so such a scenario is code
    #[arg(long, conflicts_with_all = ["reducer", "replay"])]
    live: bool,
    /// How often a racy case is run
    #[arg(long, value_name = "N", default_value = "5", conflicts_with = "reducer")]
    repeat: NonZeroU32,
    /// The cases that may fail, each in the way that its line says. One that passes fails the run
    #[arg(long, value_name = "FILE")]
    expected_failures: Option<PathBuf>,
    /// Write the cases that fail to this file, for --expected-failures, and let them pass this run. Comments and reasons that are there stay
    #[arg(long, value_name = "FILE")]
    write_expected_failures: Option<PathBuf>,
    /// For the helpers in `packages/`: run one of the cases that --tests lists, and print its grade as JSON. With `-`, do so for each line of stdin
    #[arg(long, hide = true, value_name = "NAME", conflicts_with_all = ["write_expected_failures", "Formats"])]
    pub test: Option<String>,
    #[command(flatten)]
    driver_args: DriverArgs,
}

impl CheckArgs {
    pub fn list(&self) -> Result<String> {
        let cases = self.choose(Purpose::List)?.cases;
        if self.kind() == Kind::App {
            return case_list::of_apps(&cases, &self.driver_args.target.listed_version()?);
        }
        Ok(case_list::of_one_turn(&cases))
    }

    /// The names of the cases that a run would have.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.choose(Purpose::Run)?.cases.iter().map(|scenario| scenario.name.clone()).collect())
    }

    pub fn run(&self) -> Result<Report> {
        let Chosen { mut cases, known, notes } = self.choose(Purpose::Run)?;
        let mut expected = self.read_expected_failures(&known)?;
        let failures = self.failure_folder(&cases);
        let failed = failures.failed_among(cases.iter().map(|case| &*case.name));
        if self.last_failed {
            self.driver_args.require_driver()?;
            cases.retain(|case| failed.contains(&case.name));
            ensure!(
                !cases.is_empty(),
                "--last-failed has nothing to run: {} has no failure of this driver. Leave the flag out",
                self.driver_args.out.display()
            );
        }
        let mut report = Report::of("check", |report| {
            notes.into_iter().for_each(|note| report.add_note(note));
            let mut suite = self.suite(&cases, expected.as_ref())?;
            suite.runner.early_findings = Some(EarlyFindings::default());
            suite.run(&cases, &failed, report)?;
            if self.kind() == Kind::App {
                case_list::name_rules(&cases, report);
            }
            report.require_a_verdict();
            Ok(())
        });

        if let (Some(path), None) = (&self.write_expected_failures, &report.stopped) {
            let expected = expected.get_or_insert_default();
            expected.update(&report.cases);
            report.end_with(expected.write(path));
        }
        self.settle(&mut report, &cases, expected.as_ref(), &failures);
        Ok(report)
    }

    /// Gives `take` a report for the case `name` or, if that is `-`, for each line of stdin.
    pub fn grade(&self, name: &str, mut take: impl FnMut(&Report) -> Result<()>) -> Result<()> {
        let purpose = if name == "-" { Purpose::Run } else { Purpose::Test(name) };
        let Chosen { cases, known, .. } = self.choose(purpose)?;
        let expected = self.read_expected_failures(&known)?;
        let failures = self.failure_folder(&cases);
        let suite = self.suite(&cases, expected.as_ref())?;
        let settle = |mut report| {
            if self.kind() == Kind::App {
                case_list::name_rules(&cases, &mut report);
            }
            self.settle(&mut report, &cases, expected.as_ref(), &failures);
            take(&report)
        };
        match purpose {
            Purpose::Test(name) => {
                grading::run(&suite, &cases, [Ok(name.into())].into_iter(), settle)
            }
            _ => grading::run(&suite, &cases, lines_of_stdin(&suite.runner), settle),
        }
    }

    /// Says which results fail the run, and keeps the sessions of the failures.
    fn settle(
        &self,
        report: &mut Report,
        cases: &[Arc<Scenario>],
        expected: Option<&ExpectedFailures>,
        failures: &FailureFolder,
    ) {
        for case in &mut report.cases {
            let scenario = cases.iter().find(|scenario| scenario.name == case.name);
            let is_users_choice = scenario.is_some_and(|one| self.selection.is_users_choice(one));
            case.is_required = is_users_choice || expected.is_some();
        }
        if let Some(expected) = expected {
            expected.excuse(&mut report.cases);
        }
        failures.keep_sessions(report);
    }

    fn failure_folder(&self, cases: &[Arc<Scenario>]) -> FailureFolder {
        let scenarios = Vec::from_iter(cases.iter().map(Arc::as_ref));
        let is_on_codex = !self.reducer && self.driver_args.target.is_real(&scenarios);
        self.driver_args.failure_folder(&format!("check {:?}", (self.kind(), is_on_codex)))
    }

    fn kind(&self) -> Kind {
        match (self.app || self.driver_args.acp().is_some(), self.reducer) {
            (true, _) => Kind::App,
            (_, true) => Kind::Reducer,
            _ => Kind::OneTurn,
        }
    }

    fn choose(&self, purpose: Purpose<'_>) -> Result<Chosen> {
        let chosen = self.selection.choose(self.kind(), purpose)?;
        for scenario in &chosen.cases {
            self.driver_args.target.refuse_other_version(scenario)?;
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

    fn suite(
        &self,
        cases: &[Arc<Scenario>],
        expected: Option<&ExpectedFailures>,
    ) -> Result<Suite<'_>> {
        self.driver_args.require_driver()?;
        let scenarios = Vec::from_iter(cases.iter().map(Arc::as_ref));
        let mut targets = self.targets(&scenarios)?;
        let mut runner =
            self.runner(expected.map(ExpectedFailures::waived_rules).unwrap_or_default())?;
        runner.expected = expected.cloned();
        for target in &mut targets {
            target.inquire(&runner, &scenarios)?;
        }
        let times = if self.reducer { 1 } else { self.repeat.get() };
        Ok(Suite { args: &self.driver_args, runner, targets, times })
    }

    fn targets(&self, cases: &[&Scenario]) -> Result<Vec<Target>> {
        let args = &self.driver_args.target;
        if self.reducer {
            return args.replays(&version::version(None)?);
        }
        let mut targets = args.targets(cases, self.driver_args.timeout())?;
        for real in targets.iter_mut().filter_map(|target| target.real.as_mut()) {
            real.trusts_scenarios = self.live;
        }
        Ok(targets)
    }

    fn runner(&self, waived: Vec<Rule>) -> Result<Runner> {
        self.driver_args.runner(|program| match self.kind() {
            Kind::Reducer => Subject::Reducer { program, is_watched: self.every_record },
            Kind::App => {
                Subject::Client(Client::app(program, self.driver_args.acp()).waiving(waived).into())
            }
            Kind::OneTurn => Subject::Client(
                Client::one_turn(program, self.can.concat().into_iter().collect()).into(),
            ),
        })
    }
}

/// They end at a signal too.
fn lines_of_stdin(runner: &Runner) -> impl Iterator<Item = Result<String>> {
    let (sender, mut lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || std::io::stdin().lines().try_for_each(|line| sender.send(line)));
    std::iter::from_fn(move || {
        runner.wait(async { Ok(lines.recv().await.transpose()?) }).transpose()
    })
}

fn capabilities(word: &str) -> Result<Vec<Capability>, String> {
    let contract = Contract::OneTurn;
    match contract.capability(word) {
        Some(capability) => Ok(vec![capability]),
        None if word == "all" => Ok(contract.capabilities().into()),
        None => Err(format!("choose from: all, {}", contract.capability_words())),
    }
}
