//! The jobs of `check`: the chosen cases, for a driver or for another reducer.

use std::{num::NonZeroU32, path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::{
    CaseResult, Job, Report, expected, roster,
    trial::{Trial, plain_turn},
};
use crate::platform::files;
use crate::protocol::{Codex, version};
use crate::scenario;
use crate::scenario::{Capability, Scenario, corpus};
use crate::server::{Studio, live::Director};
use crate::subject::{App, Blame, Candidate, Verdict};

#[derive(clap::Args)]
pub struct CheckPlan {
    /// A case's name, a topic, a YAML file or a folder of them [default: all built in]
    #[arg(value_name = "NAME|PATH")]
    cases: Vec<String>,
    /// Only the cases whose name holds this text, or that cite this rule
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Leave out the cases that --filter would choose for this text
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// Only the cases that real codex has been seen to produce, or only the others
    #[arg(long, value_enum)]
    only: Option<Origin>,
    /// Only the Ith of N equal parts, from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(usize, usize)>,
    /// What the driver can do beyond one turn, or `all`, which leaves out `plan` and `deadline`. An app says it in its hello
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',', value_parser = capabilities)]
    can: Vec<Vec<Capability>>,
    /// DRIVER is a whole app: it takes a user's actions on stdin, and says what that user sees
    #[arg(long, conflicts_with = "reducer")]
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
    #[arg(long, value_name = "N", default_value = "5")]
    repeat: NonZeroU32,
    /// Lines of `NAME: REASON`. Those cases may fail, and one that passes fails the run
    #[arg(long, value_name = "FILE")]
    expected_failures: Option<PathBuf>,
    /// Write the cases that fail to this file, for --expected-failures, and let them pass this run. Reasons that are there stay
    #[arg(long, value_name = "FILE")]
    write_expected_failures: Option<PathBuf>,
    /// For the helpers in `packages/`: run one of the cases that --tests lists, and print its grade as JSON
    #[arg(long, hide = true, value_name = "NAME", conflicts_with_all = ["write_expected_failures", "Formats"])]
    pub test: Option<String>,
    #[command(flatten)]
    trial: Trial,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Origin {
    Seen,
    Hypothetical,
}

impl CheckPlan {
    pub fn list(&self) -> Result<String> {
        if self.app {
            let codex = version::version(self.trial.codex_version.as_deref())?;
            return roster::list(&self.choose(true)?.0, &codex);
        }
        let line = |scenario: &Arc<Scenario>| {
            let needs = scenario
                .case()
                .and_then(|case| case.needs)
                .map(|needs| format!(" (needs {needs})"));
            let CaseResult { name, ruling, title, .. } =
                CaseResult::waiting(scenario, &version::nearest(None));
            format!("{name:32} {:6}  {title}{}", ruling.rule, needs.unwrap_or_default())
        };
        Ok(self.choose(true)?.0.iter().map(line).collect::<Vec<_>>().join("\n"))
    }

    /// The names of the cases that a run would have.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.choose(false)?.0.iter().map(|scenario| scenario.name.clone()).collect())
    }

    pub fn run(&self) -> Result<Report> {
        let (cases, mut reasons) = self.choose(false)?;
        let asked = self.trial.codex_version.as_deref();
        let codex = if self.live { version::nearest(asked) } else { version::version(asked)? };
        let mut report = Report::of("check", |report| {
            report.codex = codex.to_string();
            report.cases =
                cases.iter().map(|scenario| CaseResult::waiting(scenario, &codex)).collect();
            self.judge(&cases, codex, report)?;
            if self.app {
                roster::name_rules(&cases, report);
            }
            report.group_errors();
            if !cases.is_empty()
                && self.test.is_none()
                && report.cases.iter().all(|case| case.ruling.verdict == Verdict::Skipped)
            {
                let why = &report.cases[0].ruling.detail;
                report.stopped = Some(format!(
                    "every case was skipped, so nothing was checked; {}: {why}",
                    report.cases[0].name
                ));
            }
            let path = self.write_expected_failures.as_ref().filter(|_| report.stopped.is_none());
            path.map_or(Ok(()), |path| expected::write(path, &mut reasons, &report.cases))
        });
        report.cases.iter_mut().for_each(|case| case.expected = reasons.get(&case.name).cloned());
        Ok(report.keep_sessions(&self.trial.out))
    }

    /// The cases to run, and the reason for each expected failure. With `is_for_list`, scenarios that are no app cases stay.
    fn choose(&self, is_for_list: bool) -> Result<(Vec<Arc<Scenario>>, expected::Reasons)> {
        let is_case = |scenario: &Scenario| self.reducer || self.app || scenario.case().is_some();
        let mut cases = scenario::select(&self.cases)?;
        cases.retain(is_case);
        ensure!(
            !cases.is_empty(),
            "none of these scenarios has a `check` section; `check --list` shows the cases"
        );
        if self.app && !is_for_list && self.test.is_none() {
            let is_named =
                |scenario: &Scenario| !scenario.is_embedded || self.cases.contains(&scenario.name);
            cases = roster::app_cases(cases, is_named);
        }
        // Before the file of reasons is read, since that may well be the one to write.
        self.write_expected_failures.iter().try_for_each(|path| files::refuse_input(path))?;
        let rewritten = self.write_expected_failures.as_ref().filter(|path| path.is_file());
        let reasons = self.expected_failures.as_ref().or(rewritten).map(|path| {
            let built_in = scenario::embedded()?;
            let known = cases.iter().chain(built_in.iter().filter(|scenario| is_case(scenario)));
            expected::read(path, &known.map(|scenario| &*scenario.name).collect::<Vec<_>>())
        });
        let reasons = reasons.transpose()?.unwrap_or_default();

        let pinned = version::nearest(None);
        let matches = |scenario: &Scenario, text: &String| {
            let rules = scenario
                .case()
                .filter(|_| !self.reducer && !self.app)
                .map_or_else(|| scenario.rules(&pinned), |case| case.rule.0.clone());
            scenario.name.contains(text) || rules.iter().any(|rule| rule.id == text)
        };
        cases.retain(|scenario| {
            (self.filter.is_empty() || self.filter.iter().any(|text| matches(scenario, text)))
                && !self.skip.iter().any(|text| matches(scenario, text))
        });
        let is_seen = |scenario: &Scenario| CaseResult::waiting(scenario, &pinned).seen;
        cases.retain(|scenario| {
            self.only.is_none_or(|only| is_seen(scenario) == (only == Origin::Seen))
        });
        cases.retain(|scenario| self.test.as_ref().is_none_or(|name| *name == scenario.name));
        ensure!(!cases.is_empty(), "no case is left by these filters; `check --list` shows them");
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        let (index, parts) = self.shard.filter(|_| self.test.is_none()).unwrap_or((1, 1));
        Ok((cases.into_iter().skip(index - 1).step_by(parts).map(Arc::new).collect(), reasons))
    }

    fn judge(
        &self,
        cases: &[Arc<Scenario>],
        mut codex: semver::Version,
        report: &mut Report,
    ) -> Result<()> {
        let engine = self.trial.engine(|program| match self.reducer {
            true => Candidate::Reducer(program, self.every_record),
            false if self.app => Candidate::App(App::new(program)),
            false => Candidate::Driver(program),
        })?;
        let (mut probe, mut studio, mut jobs) = (None, None, Vec::new());
        let asked = self.trial.codex_version.as_deref();
        if !self.reducer && !(self.live && (asked.is_some() || self.codex.is_some())) {
            (codex, probe) = self
                .trial
                .settle(&engine, report, plain_turn)
                .map(|(codex, first)| (codex, Some(first)))?;
        }
        if self.live {
            let real =
                Codex::chosen(self.codex.as_deref(), Some(asked.unwrap_or(&codex.to_string())))?;
            let mut real = Studio::new(real, self.trial.timeout());
            engine.wait(real.inquire(cases.iter().flat_map(|case| case.questions()).collect()))?;
            (codex, studio) = (real.codex.version.clone(), Some(real));
            let first = plain_turn(&codex)?.into();
            probe = Some(engine.one(&self.trial.job(
                &engine,
                first,
                &codex,
                1,
                "",
                studio.as_ref(),
            ))?);
        }
        if probe.as_ref().is_some_and(|first| !report.begin_with(first)) {
            let hint = "A replay writes no file and runs no command. If the client depends on that, use --live.";
            let first = &report.cases[0].ruling;
            let may_help = matches!(first.cause, Some(Blame::Start | Blame::Error))
                && first.session.as_ref().is_some_and(|session| !session.records.is_empty());
            report.note = (may_help && studio.is_none()).then(|| hint.into());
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
            let job =
                self.trial.job(&engine, scenario.clone(), &codex, times, &flags, studio.as_ref());
            let misfit = match self.live {
                true => scenario.misfit(&job.codex),
                false => corpus::objection(scenario, &job.codex)?,
            };
            let why_not =
                match needs.filter(|needs| !self.reducer && !self.can.concat().contains(needs)) {
                    _ if misfit.is_some() => misfit,
                    Some(needs) => Some(format!("it needs --can {needs}")),
                    None if !self.live => None,
                    None if self.app => Director::source(scenario).err().map(Into::into),
                    None => Director::of(scenario, &codex).err().map(Into::into),
                };
            let is_probe =
                |probe: &mut CaseResult| scenario.is_embedded && scenario.name == probe.name;
            let skipped = why_not.map(|why| CaseResult::skipped(scenario, &job.codex, &why));
            match skipped.or(probe.take_if(is_probe)) {
                Some(known) => *result = CaseResult { repeat: job.repeat, ..known },
                None => jobs.push((index, job)),
            }
        }
        // The longest first, so that none of them is left to run alone at the end.
        jobs.sort_by_key(|(_, Job { scenario, times, .. })| {
            *times == 1 && !scenario.is_silent() && scenario.app().is_none_or(|app| app.pause == 0)
        });
        engine.fill(report, jobs)
    }
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers =
        text.split_once('/').and_then(|(index, parts)| index.parse().ok().zip(parts.parse().ok()));
    numbers
        .filter(|(index, parts)| (1..=*parts).contains(index))
        .ok_or("write I/N, with I from 1 to N")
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
