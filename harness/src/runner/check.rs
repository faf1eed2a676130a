//! The jobs of `check`: the chosen cases, for a driver or for another reducer.

use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf, sync::Arc};

use anyhow::Result;
use semver::Version;

use super::client::Client;
use super::driver_args::DriverArgs;
use super::expected::ExpectedFailures;
use super::selection::{Chosen, Kind, Purpose, Selection};
use super::target::Target;
use super::{
    BackendKind, CaseResult, Job, Outcome, Report, Runner, Subject, case_list, first_case,
};
use crate::case::{Capability, Contract, Scenario, corpus};
use crate::codex::version;
use crate::oracle::Verdict;
use crate::platform::files;
use crate::protocol::Rule;

#[derive(clap::Args)]
pub struct CheckArgs {
    #[command(flatten)]
    selection: Selection,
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
    /// For the helpers in `packages/`: run one of the cases that --tests lists, and print its grade as JSON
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
        let purpose = self.test.as_deref().map_or(Purpose::Run, Purpose::Test);
        let Chosen { cases, known, notes } = self.choose(purpose)?;
        let mut expected = self.read_expected_failures(&known)?;
        let scenarios = Vec::from_iter(cases.iter().map(Arc::as_ref));
        let is_on_codex = !self.reducer && self.driver_args.target.is_real(&scenarios);
        let failures =
            self.driver_args.failure_folder(&format!("check {:?}", (self.kind(), is_on_codex)));
        let mut report = Report::of("check", |report| {
            notes.into_iter().for_each(|note| report.add_note(note));
            let waived = expected.iter().flat_map(ExpectedFailures::waived_rules).collect();
            self.judge(&cases, waived, report)?;
            if self.kind() == Kind::App {
                case_list::name_rules(&cases, report);
            }
            if self.test.is_none() {
                report.require_a_verdict();
            }
            Ok(())
        });

        if let (Some(path), None) = (&self.write_expected_failures, &report.stopped) {
            let expected = expected.get_or_insert_default();
            expected.update(&report.cases);
            report.end_with(expected.write(path));
        }
        for case in &mut report.cases {
            let scenario = cases.iter().find(|scenario| scenario.name == case.name);
            let is_users_choice = scenario.is_some_and(|one| self.selection.is_users_choice(one));
            case.is_required = is_users_choice || expected.is_some();
        }
        if let Some(expected) = &expected {
            expected.excuse(&mut report.cases);
        }
        failures.keep_sessions(&mut report);
        Ok(report)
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

    fn judge(&self, cases: &[Arc<Scenario>], waived: Vec<Rule>, report: &mut Report) -> Result<()> {
        self.driver_args.require_driver()?;
        let scenarios = Vec::from_iter(cases.iter().map(Arc::as_ref));
        let mut targets = self.targets(&scenarios)?;
        if !self.reducer {
            report.backend = targets.first().map(Target::kind);
        }
        report.cases = pairs(cases, &targets)
            .map(|(scenario, target)| CaseResult::waiting(scenario, &target.version_of(scenario)))
            .collect();
        report.versions = targets.iter().map(|target| target.version.clone()).collect();
        if report.backend != Some(BackendKind::Codex) {
            // A user's recording is replayed as the version that made it.
            report.versions = version::sorted(report.cases.iter().map(|case| &case.codex));
            report.versions.dedup();
        }

        let runner = self.runner(waived)?;
        let mut firsts = BTreeMap::new();
        if !self.reducer {
            for target in &mut targets {
                target.inquire(&runner, &scenarios)?;
                let first = runner.one(&self.job(&runner, first_case::scenario()?, target))?;
                firsts.insert(target.version.clone(), first);
            }
        }
        runner.note_offers(report);
        let judged = self.run_cases(&runner, cases, &targets, &firsts, report);
        let args = &self.driver_args.target;
        for first in firsts.values().rev() {
            if !report.begin_with(first) {
                report.advise_on(first, args.codex_version.is_empty() && args.codex.is_none());
            }
        }
        report.find_causes(&Vec::from_iter(firsts.into_values()));
        judged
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
                Subject::Client(Client::app(program, self.driver_args.acp()).waiving(waived))
            }
            Kind::OneTurn => {
                Subject::Client(Client::one_turn(program, self.can.concat().into_iter().collect()))
            }
        })
    }

    /// `firsts` has the result of the first case on each target, which need not run again.
    fn run_cases(
        &self,
        runner: &Runner,
        cases: &[Arc<Scenario>],
        targets: &[Target],
        firsts: &BTreeMap<Version, CaseResult>,
        report: &mut Report,
    ) -> Result<()> {
        let fatal = Vec::from_iter(firsts.iter().filter(|(_, first)| first.is_fatal()));
        let mut jobs = Vec::new();
        for (index, (scenario, target)) in pairs(cases, targets).enumerate() {
            if fatal.iter().any(|(version, _)| **version == target.version) {
                continue;
            }
            let job = self.job(runner, scenario.clone(), target);
            let why_not_for = match target.real {
                Some(_) => scenario.why_not_for(&job.codex),
                None => corpus::why_unusable(scenario, &job.codex)?,
            };
            let is_first = scenario.is_embedded && scenario.name == first_case::NAME;
            let known = match why_not_for {
                Some(why) => {
                    Some(CaseResult::new(scenario, &job.codex, Outcome::new(Verdict::Skipped, why)))
                }
                None if is_first => firsts.get(&target.version).cloned(),
                None => None,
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

    fn job<'a>(&self, runner: &Runner, scenario: Arc<Scenario>, target: &'a Target) -> Job<'a> {
        let times = if self.reducer { 1 } else { self.repeat.get() };
        self.driver_args.job(runner, scenario, target, times)
    }
}

/// Each case with each target that it runs on, in the order of a report.
fn pairs<'a>(
    cases: &'a [Arc<Scenario>],
    targets: &'a [Target],
) -> impl Iterator<Item = (&'a Arc<Scenario>, &'a Target)> {
    let all = cases.iter().flat_map(move |case| targets.iter().map(move |target| (case, target)));
    all.filter(|(case, target)| target.takes(case, targets))
}

fn capabilities(word: &str) -> Result<Vec<Capability>, String> {
    let contract = Contract::OneTurn;
    match contract.capability(word) {
        Some(capability) => Ok(vec![capability]),
        None if word == "all" => Ok(contract.capabilities().into()),
        None => Err(format!("choose from: all, {}", contract.capability_words())),
    }
}
