use std::{
    cell::RefCell,
    num::NonZeroU32,
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::trial::Trial;
use crate::{
    check::{Examiner, Outcome, expected, judge_reducer, report::Report},
    corpus::{self, Corpus},
    files,
    scenario::{self, Capability, Scenario},
    schema::Schema,
    terminal::{self, Progress},
    unix,
};

/// Judge any client, or any reducer, against recorded sessions
///
/// DRIVER is run once a case. It starts $CODEX_BIN through the client, sends $CONFORM_PROMPT as one
/// turn, accepts approvals, and writes {"status": "completed|failed|interrupted|error", "text": "the
/// reply"} to the file $CONFORM_RESULT.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  codex-conform check -- python driver.py
  codex-conform check --expected-failures known.txt --junit report.xml -- node driver.js
  codex-conform check --reducer -- codex-conform reduce -")]
pub struct Args {
    /// A case's name, a topic, a YAML file or a folder of them [default: all built in]
    #[arg(value_name = "NAME|PATH")]
    cases: Vec<String>,
    /// Only the cases whose name holds this text, or that cite this rule
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Leave out the cases that --filter would choose for this text
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// Only the Ith of N equal parts, from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(usize, usize)>,
    /// List the cases, and run none
    #[arg(long)]
    list: bool,
    /// What the driver can do beyond one turn, or `all`
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',', value_parser = capabilities)]
    can: Vec<Vec<Capability>>,
    /// DRIVER is a reducer: it reads a recording on stdin, and prints its projection
    #[arg(long, conflicts_with = "can")]
    reducer: bool,
    /// How often a racy case is run
    #[arg(long, value_name = "N", default_value = "5")]
    repeat: NonZeroU32,
    /// Lines of `NAME: REASON`. Those cases may fail, and one that passes fails the run
    #[arg(long, value_name = "FILE")]
    expected_failures: Option<PathBuf>,
    /// Write a JSON report
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a page with the cases as a table, and the timeline of each failure
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    trial: Trial,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: &Args) -> Result<ExitCode> {
    let (began, interrupted) = (Instant::now(), unix::interrupted()?);
    let (cases, reasons) = args.choose()?;
    if args.list {
        for case in cases.iter().map(|scenario| (scenario, Outcome::skipped(scenario, ""))) {
            let needs =
                case.0.case().and_then(|case| case.needs).map(|needs| format!(" (needs {needs})"));
            terminal::say(format!(
                "{:32} {:6}  {}{}",
                case.1.name,
                case.1.rule,
                case.1.title,
                needs.unwrap_or_default()
            ))?;
        }
        return Ok(ExitCode::SUCCESS);
    }

    let report = RefCell::new(Report {
        codex: corpus::version(args.trial.codex_version.as_deref())?.to_string(),
        cases: cases
            .iter()
            .map(|scenario| Outcome::skipped(scenario, "the run stopped first"))
            .collect(),
        took: Duration::ZERO,
        stopped: None,
    });
    // Dropping the cases that are running ends their processes.
    let ended = tokio::select! {
        code = interrupted => Err((code, "it was interrupted".into())),
        done = args.run_all(&cases, &report) => done.map_err(|error| (2, format!("{error:#}"))),
    };
    let mut report = report.into_inner();
    report.took = began.elapsed();
    report.stopped = report.stopped.or(ended.clone().err().map(|(_, why)| why));
    for case in &mut report.cases {
        case.expected = reasons.get(&case.name).cloned();
        if let Some(session) = &case.session {
            let path = args.trial.out.join(format!("{}.jsonl", case.name));
            match files::write(&path, &session.to_bytes()) {
                Ok(()) => case.recording = Some(path),
                Err(error) => terminal::note(format!("warning: {error:#}")),
            }
        }
    }
    args.json.iter().try_for_each(|path| files::write(path, report.json().as_bytes()))?;
    args.junit.iter().try_for_each(|path| files::write(path, report.junit()?.as_bytes()))?;
    args.html.iter().try_for_each(|path| {
        files::write(path, crate::show::html::of_report(&report).as_bytes())
    })?;
    if let Err((2, why)) = ended {
        bail!(why);
    }
    terminal::say(report.text())?;
    Ok(ended.map_or_else(|(code, _)| code, |()| u8::from(!report.is_clean())).into())
}

impl Args {
    /// The cases to run, and the reason for each expected failure.
    fn choose(&self) -> Result<(Vec<Arc<Scenario>>, expected::Reasons)> {
        let is_case = |scenario: &Scenario| self.reducer || scenario.case().is_some();
        let mut cases = scenario::select(&self.cases)?;
        cases.retain(is_case);
        ensure!(
            !cases.is_empty(),
            "none of these scenarios has a `check` section; `check --list` shows the cases"
        );
        let reasons = self.expected_failures.as_ref().map(|path| {
            let built_in = scenario::embedded()?;
            let known = cases.iter().chain(built_in.iter().filter(|scenario| is_case(scenario)));
            expected::read(path, &known.map(|scenario| &*scenario.name).collect::<Vec<_>>())
        });
        let reasons = reasons.transpose()?.unwrap_or_default();

        let pinned = corpus::nearest(None);
        let matches = |scenario: &Scenario, text: &String| {
            let rules = scenario
                .case()
                .filter(|_| !self.reducer)
                .map_or_else(|| scenario.rules(&pinned), |case| case.rule.0.clone());
            scenario.name.contains(text) || rules.iter().any(|rule| rule.id == text)
        };
        cases.retain(|scenario| {
            (self.filter.is_empty() || self.filter.iter().any(|text| matches(scenario, text)))
                && !self.skip.iter().any(|text| matches(scenario, text))
        });
        ensure!(!cases.is_empty(), "no case is left by these filters; `check --list` shows them");
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        let (index, parts) = self.shard.unwrap_or((1, 1));
        Ok((cases.into_iter().skip(index - 1).step_by(parts).map(Arc::new).collect(), reasons))
    }

    async fn run_all(&self, cases: &[Arc<Scenario>], report: &RefCell<Report>) -> Result<()> {
        let program = self.trial.program()?;
        let (codex, probe) = match self.reducer {
            true => (corpus::version(self.trial.codex_version.as_deref())?, None),
            false => self.trial.probe().await.map(|(codex, probe)| (codex, Some(probe)))?,
        };
        report.borrow_mut().codex = codex.to_string();
        if let Some(probe) = probe.clone().filter(|probe| probe.verdict.is_failure()) {
            let mut report = report.borrow_mut();
            report.cases.retain(|case| case.name != probe.name);
            report.cases.insert(0, probe);
            report.stopped =
                Some("the driver cannot do plain-turn, so no other case would say anything".into());
            return Ok(());
        }

        let schema = Schema::vendored(&codex.to_string())?;
        let (examiner, progress) = (Examiner::new(&program, &schema), Progress::new(cases.len()));
        let one = async |(index, scenario): (usize, &Arc<Scenario>)| {
            let own = scenario.own_version().unwrap_or(codex.clone());
            let recording = || Corpus::holding(scenario, &own).recording(&own, scenario);
            let needs = scenario.case().and_then(|case| case.needs).filter(|_| !self.reducer);
            let mut outcome = match (&probe, needs) {
                _ if !scenario.applies_to(&own) => {
                    Outcome::skipped(scenario, &format!("it does not apply to codex {own}"))
                }
                (_, Some(needs)) if !self.can.concat().contains(&needs) => {
                    Outcome::skipped(scenario, &format!("it needs --can {needs}"))
                }
                (Some(probe), _) if scenario.is_embedded && scenario.name == probe.name => {
                    probe.clone()
                }
                (Some(_), _) => {
                    let is_racy = scenario.case().is_some_and(|case| case.racy);
                    examiner
                        .examine(
                            scenario,
                            &recording()?,
                            if is_racy { self.repeat.get() } else { 1 },
                        )
                        .await?
                }
                (None, _) => {
                    let (program, scenario, own, recording) =
                        (program.clone(), scenario.clone(), own.clone(), recording()?);
                    tokio::task::spawn_blocking(move || {
                        judge_reducer(&program, &scenario, &own, recording)
                    })
                    .await??
                }
            };
            let flags = needs
                .map(|needs| format!(" --can {needs}"))
                .or(self.reducer.then(|| " --reducer".into()));
            outcome.repeat =
                self.trial.command(&flags.unwrap_or_default(), &codex, scenario.selector());
            progress.step(&scenario.name);
            report.borrow_mut().cases[index] = outcome;
            anyhow::Ok(())
        };
        // The longest first, so that none of them is left to run alone at the end.
        let mut order: Vec<_> = cases.iter().enumerate().collect();
        order.sort_by_key(|(_, scenario)| !scenario.case().is_some_and(|case| case.racy));
        stream::iter(order).map(one).buffer_unordered(self.trial.jobs()).try_collect().await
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
        "all" => Ok(all.into()),
        _ => Capability::from_str(text, false)
            .map(|one| vec![one])
            .map_err(|_| format!("choose from: all, {}", names())),
    }
}
