//! Puts one case to a client, of either contract.
//!
//! A `case_run` is the client's user. It gives the driver the script's actions: all at once for one
//! turn (`one_turn`), or in `steps` on real codex (`live_steps`) or on a replay (`replay_steps`),
//! with a `checkpoint` after each. The oracle judges each view and the session, and `conclusion`
//! makes the outcome of that.
//!
//! `start` gives each run its driver, which may come from the `pool`. What a kept driver does wrong needs
//! `confirmation`, and `suspicion` asks for that early. A driver that uses its app from outside first gets
//! some `samples`, and makes an `inspection` before a case fails. A page is also tried without `codex_files`.

mod backend;
mod case_run;
mod checkpoint;
mod codex_files;
mod conclusion;
mod confirmation;
mod inspection;
mod like_case;
mod list;
mod live_outcome;
mod live_steps;
mod one_turn;
mod pool;
mod recovery;
mod replay_steps;
mod routine;
mod samples;
mod session;
mod start;
mod steps;
mod suspicion;
mod waits;
mod waivers;
mod whole_case;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use tokio::sync::Mutex;

use self::case_run::{CaseRun, Stop};
use self::codex_files::CodexFiles;
use self::conclusion::FinishedRun;
use self::confirmation::Faults;
use self::inspection::Sample;
use self::pool::Pool;
use self::samples::Samples;
use self::suspicion::Slowness;
use super::{BackendKind, Outcome, Trial, first_case};
use crate::case::script::Script;
use crate::case::{self, Action, Capability, Contract, Scenario};
use crate::codex::store;
use crate::driver::{AcpVersion, Offers, Program};
use crate::oracle::Verdict;
use crate::protocol::Rule;
use crate::protocol::side_job::ChatInput;
use crate::server::proxy::{Proxy, why_replayed};
use crate::server::{BackendChoice, RealCodex};

pub struct Client {
    program: Program,
    pub contract: Contract,
    adapter: Adapter,
    /// For an app, from its first hello on. A case that it lacks something for then need not start it.
    can: OnceLock<BTreeSet<Capability>>,
    /// For an app that cannot run twice at once.
    turns: OnceLock<Mutex<()>>,
    waived: Vec<Rule>,
    samples: Samples,
    codex_files: CodexFiles,
    pool: Pool,
    faults: Faults,
    /// To put a view right or to send what was due; and to get its first prompt to codex.
    slowness: Slowness,
    start_slowness: Slowness,
}

/// How one run of a case is set up.
#[derive(Clone, Copy, Default)]
struct Attempt {
    chat_input: ChatInput,
    /// The app's `CODEX_HOME` is empty, and not that of real codex.
    hides_files: bool,
    /// Its driver is a new process.
    is_fresh: bool,
    is_sample: bool,
    /// The step of a long session from which the app is not hurried.
    careful_from: Option<usize>,
}

enum Adapter {
    JsonLines,
    Acp(Offers),
    OneTurn,
}

impl Client {
    /// With `acp`, the program is an agent, and is offered that version at most.
    pub fn app(program: Program, acp: Option<AcpVersion>) -> Self {
        Self {
            program,
            contract: Contract::App,
            adapter: acp.map_or(Adapter::JsonLines, |highest| Adapter::Acp(Offers::new(highest))),
            can: OnceLock::new(),
            turns: OnceLock::new(),
            waived: Vec::new(),
            samples: Samples::default(),
            codex_files: CodexFiles::default(),
            pool: if acp.is_some() { Pool::tentative() } else { Pool::default() },
            faults: Faults::default(),
            slowness: Slowness::default(),
            start_slowness: Slowness::default(),
        }
    }

    pub fn one_turn(program: Program, can: BTreeSet<Capability>) -> Self {
        let app = Self::app(program, None);
        Self { contract: Contract::OneTurn, adapter: Adapter::OneTurn, can: can.into(), ..app }
    }

    pub fn waiving(self, waived: Vec<Rule>) -> Self {
        Self { waived, ..self }
    }

    /// An app has none until a case has run.
    pub fn capabilities(&self) -> BTreeSet<Capability> {
        self.can.get().cloned().unwrap_or_default()
    }

    /// Whether it is known what the driver can do.
    pub fn is_known(&self) -> bool {
        self.can.get().is_some()
    }

    /// From now on, each failure on a kept driver is confirmed by itself.
    pub fn confirm_each(&self) {
        self.faults.keep_apart();
    }

    pub fn confirms_each(&self) -> bool {
        self.faults.are_apart()
    }

    /// What a report is to say of the driver itself.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        self.offers().into_iter().chain(self.warning())
    }

    /// If its `reset` has cost time.
    pub fn warning(&self) -> Option<String> {
        self.pool.warning()
    }

    /// Ends the drivers that have been kept.
    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// What an agent is judged on.
    fn offers(&self) -> Option<String> {
        let Adapter::Acp(offers) = &self.adapter else { return None };
        let is_editors = |one: &&Capability| matches!(one, Capability::Inspect | Capability::Reset);
        let can = self.can.get()?.iter().filter(|one| !is_editors(one));
        let words = Vec::from_iter(can.map(Capability::to_string)).join(", ");
        Some(format!("Over {}, the agent offers: {words}.", offers.version()?))
    }

    pub(super) async fn judge(&self, trial: Trial<'_>) -> Result<Outcome> {
        let (real, why_replayed) = real_codex(trial);
        let backend = if real.is_some() { BackendKind::Codex } else { BackendKind::Replay };
        Ok(Outcome { backend: Some(backend), why_replayed, ..self.outcome(trial).await? })
    }

    async fn outcome(&self, trial: Trial<'_>) -> Result<Outcome> {
        let script = match self.script(trial).await? {
            Ok(script) => script,
            Err(unjudged) => return Ok(unjudged),
        };
        let hides_files = self.codex_files.are_hidden_first();
        // A start costs little beside a long session, which then need not be confirmed.
        let is_fresh = trial.is_fresh || script.steps.iter().any(|step| step.is_routine);
        let attempt = Attempt { hides_files, is_fresh, ..Attempt::default() };
        let first = self.confirmed(trial, &script, attempt).await?;
        self.retry_with_other_files(trial, &script, attempt, first).await
    }

    /// It runs whatever else it takes to judge the case.
    async fn run_to_judge(
        &self,
        trial: Trial<'_>,
        script: &Script,
        mut attempt: Attempt,
    ) -> Result<FinishedRun> {
        let mut run = self.run(trial, script, attempt).await?;
        if run.sample.is_some() {
            if !is_plain_turn(trial.scenario) {
                run = self
                    .sample(trial, first_case::NAME)
                    .await?
                    .context("there is no plain turn")?;
            }
            if !self.finish_samples(trial, &run).await? {
                return Ok(run);
            }
            run = self.run(trial, script, attempt).await?;
        }
        if let Some(learned) = run.chat_input {
            attempt.chat_input = learned;
            run = self.run(trial, script, attempt).await?;
        }
        while run.careful_from.is_some() && run.may_fail() {
            attempt.careful_from = run.careful_from;
            run = self.run(trial, script, attempt).await?;
        }
        if let Some(name) = like_case::name(trial.scenario, &run)
            && let Some(usual) = self.run_built_in(trial, name, attempt).await?
        {
            like_case::compare(trial.scenario, &mut run, &usual);
        }
        Ok(run)
    }

    /// Runs another case than that of `trial`. None if it cannot run.
    async fn run_built_in(
        &self,
        trial: Trial<'_>,
        name: &str,
        attempt: Attempt,
    ) -> Result<Option<FinishedRun>> {
        let scenario = case::built_in(name)?;
        if scenario.why_not_for(trial.codex).is_some() {
            return Ok(None);
        }
        let trial = trial.of(&scenario);
        let Ok(script) = self.script(trial).await? else { return Ok(None) };
        Ok(Some(self.run(trial, &script, attempt).await?))
    }

    /// Or else the outcome of a case that cannot run.
    async fn script(&self, trial: Trial<'_>) -> Result<Result<Script, Outcome>> {
        let Trial { scenario, codex, backend, .. } = trial;
        let check = match self.contract {
            Contract::App => None,
            Contract::OneTurn => Some(
                scenario.check().with_context(|| format!("{} has no `check`", scenario.path))?,
            ),
        };
        if let Some(why) = self.lack(&check.iter().filter_map(|check| check.needs).collect()) {
            return Ok(Err(Outcome::new(Verdict::Skipped, why)));
        }
        // Real codex first records a version that is not built in.
        let is_built_in = store::is_built_in(&codex.to_string());
        let core = if is_built_in { None } else { Some(trial.cores.acquire().await?) };
        let recording = match backend.for_client(scenario, codex).await {
            Ok(recording) => recording,
            Err(error) if scenario.is_embedded && matches!(backend, BackendChoice::Live(_)) => {
                let first_line = error.to_string().lines().take(2).collect::<Vec<_>>().join(" ");
                let why = format!("codex {codex} does not do what the scenario says: {first_line}");
                return Ok(Err(Outcome::new(Verdict::Inconclusive, why)));
            }
            Err(error)
                if matches!(backend, BackendChoice::Live(real) if !real.trusts_scenarios)
                    && scenario.source().is_some() =>
            {
                bail!("{error:#} Or pass --live, which runs its commands and needs no recording.")
            }
            Err(error) => return Err(error),
        };
        drop(core);
        let script = match check {
            Some(check) => Ok(Script::for_one_turn(scenario, check, recording)),
            None => Script::for_app(scenario, codex, &recording),
        };
        Ok(match script {
            Ok(script) => match self.lack(&script.needs) {
                Some(why) => Err(Outcome::new(Verdict::Skipped, why)),
                None if script.outlasts_deadline() && real_codex(trial).0.is_none() => {
                    let why = "it needs real codex, since apps give up on a turn in many ways";
                    Err(Outcome::new(Verdict::Skipped, why))
                }
                None => Ok(script),
            },
            Err(why) => {
                Err(Outcome::new(Verdict::Inconclusive, format!("it is no app case: {why}")))
            }
        })
    }

    /// Why the driver cannot take a case with these needs, if that is known.
    fn lack(&self, needs: &BTreeSet<Capability>) -> Option<String> {
        let lacking = Vec::from_iter(needs.difference(self.can.get()?).copied());
        let first = *lacking.first()?;
        let words = Vec::from_iter(lacking.iter().map(Capability::to_string));
        Some(match &self.adapter {
            Adapter::OneTurn => format!("it needs --can {}", words.join(",")),
            Adapter::JsonLines if self.can.get()?.contains(&Capability::Inspect) => {
                format!("it needs `{}` in the driver's settings", words.join("` and `"))
            }
            Adapter::JsonLines => {
                format!("it needs `{}` in the driver's hello", words.join("` and `"))
            }
            Adapter::Acp(offers) => format!("it needs `{first}`, {}", offers.why_not(first)),
        })
    }

    async fn play(
        &self,
        run: &mut CaseRun<'_>,
        script: &Script,
        actions: &[Action],
        proxy: Option<&Proxy>,
        is_sample: bool,
    ) -> Result<(), Stop> {
        let trial = run.trial;
        run.hello.shows_probes |= self.samples.have_shown_probes();
        if run.hello.runs_alone {
            self.turns.get_or_init(Mutex::default);
        }
        if run.hello.can.contains(&Capability::Inspect) && !self.samples.are_over() {
            run.sample = Some(Sample::default());
            if !is_sample && !is_plain_turn(trial.scenario) {
                return Err(Stop::Skipped("the samples come first".into()));
            }
            return whole_case::play(run, script, proxy).await;
        }
        self.can.get_or_init(|| run.hello.can.clone());
        if let Some(why) = self.lack(&script.needs) {
            return Err(Stop::Skipped(why));
        }
        if run.hello.stays_open && script.closes_app && trial.scenario.generated().is_err() {
            return Err(Stop::Skipped("the user of this app has no way to end it".into()));
        }
        let played = match (self.contract, trial.scenario.check()) {
            (Contract::OneTurn, Some(check)) => one_turn::play(run, script, actions, check).await,
            _ => whole_case::play(run, script, proxy).await,
        };
        if matches!(played, Err(Stop::Violation(_)))
            && run.control.has_had_socket()
            && script.has_stray_line()
        {
            let why = "a line that is no frame can come only on stdio, and the app is on a socket";
            return Err(Stop::Skipped(why.into()));
        }
        whole_case::require_no_echo(run, trial.scenario)?;
        played?;
        whole_case::require_subject(run, trial.scenario)
    }
}

/// The codex that the case runs on. If the run has one and the case cannot use it, the reason is second.
fn real_codex(trial: Trial<'_>) -> (Option<&RealCodex>, Option<String>) {
    let BackendChoice::Live(real) = trial.backend else { return (None, None) };
    match why_replayed(trial.scenario, real) {
        Some(why) => (None, Some(why)),
        None => (Some(real), None),
    }
}

/// For the first case of a run. That of `fuzz` is a plan.
fn is_plain_turn(scenario: &Scenario) -> bool {
    (scenario.is_embedded && scenario.name == first_case::NAME) || scenario.generated().is_ok()
}
