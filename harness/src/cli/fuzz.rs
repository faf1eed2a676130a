use std::{collections::HashSet, process::ExitCode};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};
use semver::Version;

use super::trial::Trial;
use crate::{
    check::{Examiner, Mutation, Outcome, Seed, report::explanation},
    corpus::Corpus,
    files,
    scenario::{self, Scenario},
    schema::Schema,
    terminal::{self, Progress},
    unix,
};

/// Mutate real sessions against any client, and shrink what breaks it
///
/// Each mutation is one that a newer codex could legally make. The first fault becomes a scenario
/// file that `check` runs. DRIVER is as for `check`.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  codex-conform fuzz --seed 7 -- python driver.py")]
pub struct Args {
    /// The live cases to mutate, by name or topic [default: all]
    #[arg(value_name = "NAME")]
    cases: Vec<String>,
    /// The same seed gives the same sessions [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many sessions to try
    #[arg(long, value_name = "N", default_value_t = 200)]
    runs: usize,
    #[command(flatten)]
    trial: Trial,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: &Args) -> Result<ExitCode> {
    let interrupted = unix::interrupted()?;
    tokio::select! {
        code = interrupted => Ok(code.into()),
        found = campaign(args) => Ok(u8::from(found?).into()),
    }
}

/// Says whether it found a fault.
async fn campaign(args: &Args) -> Result<bool> {
    let (scenarios, program) = (scenario::select(&args.cases)?, args.trial.program()?);
    let (codex, probe) = args.trial.probe().await?;
    if probe.verdict.is_failure() {
        terminal::say(format!(
            "the driver cannot do plain-turn: {}\n{}",
            probe.verdict,
            explanation(&probe)
        ))?;
        return Ok(true);
    }
    let newest = Corpus::Embedded.versions().pop().unwrap_or(codex.clone());
    let [schema, newer] = [&codex, &newest].map(|version| Schema::vendored(&version.to_string()));
    let (schema, newer) = (schema?, newer?);
    let seeds = scenarios.iter().filter(|scenario| scenario.is_embedded);
    let seeds =
        seeds.filter_map(|scenario| Seed::new(scenario, &codex, [&schema, &newer]).transpose());
    let seeds = seeds.collect::<Result<Vec<_>>>()?;
    ensure!(!seeds.is_empty(), "none of these is a built-in live case for the basic driver");

    let number = args.seed.unwrap_or_else(|| fastrand::u32(..).into());
    terminal::note(format!("seed {number}, on codex {codex}"));
    let mut random = fastrand::Rng::with_seed(number);
    let mut plans = (1..=args.runs)
        .map(|run| {
            let seed = &seeds[random.usize(..seeds.len())];
            (run, seed, seed.pick(&mut random))
        })
        .collect::<std::collections::VecDeque<_>>();

    let bench = Bench { examiner: Examiner::new(&program, &schema), codex: &codex };
    let (progress, mut broken, mut tried) = (Progress::new(args.runs), HashSet::new(), 0);
    while !plans.is_empty() {
        let runs = stream::iter(plans.clone())
            .map(async |(_, seed, mutations)| bench.fails(seed, &mutations).await);
        let (mut runs, mut failed) = (runs.buffered(args.trial.jobs()), None);
        while failed.is_none()
            && let Some((outcome, plan)) = runs.next().await.zip(plans.pop_front())
        {
            progress.step(&plan.1.scenario.name);
            (failed, tried) = (outcome?.map(|_| plan), tried + 1);
        }
        drop(runs);
        let Some((run, seed, mutations)) = failed else { break };
        let name = &seed.scenario.name;
        if bench.fails(seed, &[]).await?.is_some() {
            terminal::note(format!(
                "note: the client fails {name} as it is, so that case is left out; `check` shows why"
            ));
            plans.retain(|(_, other, _)| other.scenario.name != *name);
            broken.insert(name);
        } else if let Some((mutations, mut outcome)) = bench.shrink(seed, mutations).await? {
            drop(progress);
            let path = args.trial.out.join(format!("fuzz-{number}-{run}.yaml"));
            files::write(&path, seed.yaml(&codex, &mutations)?.as_bytes())?;
            if let Some(session) = &outcome.session {
                files::write(&path.with_extension("jsonl"), &session.to_bytes())?;
            }
            outcome.recording = Some(path.with_extension("jsonl"));
            outcome.repeat = args.trial.command("", &codex, &path.to_string_lossy());
            let (count, text) = (mutations.len(), explanation(&outcome));
            terminal::say(format!("{}: {}\n{text}\n", outcome.verdict, outcome.title))?;
            terminal::say(format!(
                "run {run} of seed {number} found a fault; mutations left: {count}; scenario: {}",
                path.display()
            ))?;
            return Ok(true);
        } else {
            terminal::note(format!("warning: run {run} failed once, and never again"));
        }
    }
    drop(progress);
    terminal::say(format!(
        "no new fault in {tried} runs of seed {number}; cases left out: {}",
        broken.len()
    ))?;
    Ok(broken.len() == seeds.len())
}

struct Bench<'a> {
    examiner: Examiner<'a>,
    codex: &'a Version,
}

impl Bench<'_> {
    /// It runs the very file that a finding would be saved as.
    async fn fails(&self, seed: &Seed<'_>, mutations: &[Mutation]) -> Result<Option<Outcome>> {
        let scenario = Scenario::parse("fuzz.yaml", &seed.yaml(self.codex, mutations)?)?;
        let recording = Corpus::Embedded.recording(self.codex, &scenario)?;
        let times = if scenario.case().is_some_and(|case| case.racy) { 3 } else { 1 };
        let outcome = self.examiner.examine(&scenario, &recording, times).await?;
        Ok(outcome.verdict.is_failure().then_some(outcome))
    }

    /// The fewest of `mutations` that fail again. There are at most three, so it tries every subset.
    async fn shrink(
        &self,
        seed: &Seed<'_>,
        mutations: Vec<Mutation>,
    ) -> Result<Option<(Vec<Mutation>, Outcome)>> {
        let mut subsets: Vec<u32> = (1..1 << mutations.len()).collect();
        subsets.sort_by_key(|subset| subset.count_ones());
        for subset in subsets {
            let kept = mutations.iter().enumerate().filter(|(index, _)| subset >> index & 1 == 1);
            let kept: Vec<_> = kept.map(|(_, mutation)| mutation.clone()).collect();
            if let Some(outcome) = self.fails(seed, &kept).await? {
                return Ok(Some((kept, outcome)));
            }
        }
        Ok(None)
    }
}
