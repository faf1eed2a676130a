//! Puts one case to a client, of either contract.
//!
//! A `case_run` is the client's user. It gives the driver the script's actions: all at once for one
//! turn (`one_turn`), or in `steps` on real codex (`live_steps`) or on a replay (`replay_steps`),
//! with a `checkpoint` after each. The oracle judges each view and the session, and `conclusion`
//! makes the outcome of that. A driver that uses its app from outside first gets some `samples`, and
//! makes an `inspection` before a case fails. A page also gets a `confirmation`.

mod backend;
mod case_run;
mod checkpoint;
mod conclusion;
mod confirmation;
mod inspection;
mod like_case;
mod list;
mod live_outcome;
mod live_steps;
mod one_turn;
mod recovery;
mod replay_steps;
mod samples;
mod session;
mod steps;
mod waits;
mod waivers;
mod whole_case;

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures_util::future::OptionFuture;
use tokio::sync::{Mutex, OnceCell};

use self::backend::CaseBackend;
use self::case_run::{CaseRun, Stop};
use self::conclusion::FinishedRun;
use self::inspection::Sample;
use self::session::Session;
use self::waits::Waits;
use self::waivers::Waivers;
use super::{BackendKind, Outcome, Trial};
use crate::case::script::Script;
use crate::case::{self, Action, Capability, Contract, DEADLINE, Scenario};
use crate::codex::store;
use crate::driver::{Acp, AcpVersion, Driver, JsonLines, Offers, OneTurn, Program, Sandbox};
use crate::oracle::Verdict;
use crate::protocol::Rule;
use crate::protocol::side_job::ChatInput;
use crate::server::proxy::{Executor, LiveCase, Proxy, why_replayed};
use crate::server::{BackendChoice, RealCodex};

const DEADLINE_VARIABLE: &str = "CONFORM_DEADLINE_MS";

pub struct Client {
    program: Program,
    pub contract: Contract,
    adapter: Adapter,
    /// For an app, from its first hello on. A case that it lacks something for then need not start it.
    can: OnceLock<BTreeSet<Capability>>,
    /// How long the samples took, once they are over.
    sample_time: OnceLock<Duration>,
    /// For an app that cannot run twice at once.
    turns: OnceLock<Mutex<()>>,
    /// The latest case that took two attempts has passed so.
    hides_files_first: AtomicBool,
    minds_files: OnceCell<bool>,
    /// The first sample has shown that the app would show a probe to its user.
    shows_probes: AtomicBool,
    waived: Vec<Rule>,
}

/// How one run of a case is set up.
#[derive(Clone, Copy, Default)]
struct Attempt {
    chat_input: ChatInput,
    /// The app's `CODEX_HOME` is empty, and not that of real codex.
    hides_files: bool,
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
            sample_time: OnceLock::new(),
            turns: OnceLock::new(),
            hides_files_first: AtomicBool::default(),
            minds_files: OnceCell::new(),
            shows_probes: AtomicBool::default(),
            waived: Vec::new(),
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

    /// The part of the first case's time that went to samples.
    pub fn sample_time(&self) -> Duration {
        self.sample_time.get().copied().unwrap_or_default()
    }

    /// What an agent is judged on, for a report.
    pub fn offers(&self) -> Option<String> {
        let Adapter::Acp(offers) = &self.adapter else { return None };
        let can = self.can.get()?.iter().filter(|one| **one != Capability::Inspect);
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
        let began = Instant::now();
        let attempt =
            Attempt { hides_files: self.hides_files_first.load(Relaxed), ..Attempt::default() };
        let mut run = self.run(trial, &script, attempt).await?;
        if let Some(sample) = &run.sample {
            // An app that gets no prompt to codex has nothing more to show.
            if sample.doubts.is_empty() && run.session.model.inputs().next().is_none() {
                return run.outcome(trial);
            }
            self.finish_samples(trial, &run).await?;
            self.sample_time.get_or_init(|| began.elapsed());
            run = self.run(trial, &script, attempt).await?;
        }
        let first = self.conclude(trial, &script, attempt, run).await?;
        self.confirm(trial, &script, attempt, first).await
    }

    /// It runs whatever else it takes to judge `run`.
    async fn conclude(
        &self,
        trial: Trial<'_>,
        script: &Script,
        mut attempt: Attempt,
        mut run: FinishedRun,
    ) -> Result<Outcome> {
        if let Some(learned) = run.chat_input {
            attempt.chat_input = learned;
            run = self.run(trial, script, attempt).await?;
        }
        if let Some(name) = like_case::name(trial.scenario, &run) {
            let scenario = case::built_in(name)?;
            let other = Trial { scenario: &scenario, ..trial };
            if let Ok(script) = self.script(other).await? {
                let usual = self.run(other, &script, attempt).await?;
                like_case::compare(trial.scenario, &mut run, &usual);
            }
        }
        run.outcome(trial)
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

    async fn run(
        &self,
        trial: Trial<'_>,
        script: &Script,
        Attempt { chat_input, hides_files }: Attempt,
    ) -> Result<FinishedRun> {
        let _turn = OptionFuture::from(self.turns.get().map(Mutex::lock)).await;
        let core = trial.cores.acquire().await?;
        let scenario = trial.scenario;
        let waits = Waits::new(self.program.timeout, trial.short_timeout, script);
        let of_plan;
        let source = match (real_codex(trial).0, scenario.generated()) {
            (None, _) => None,
            (Some(real), Ok(plan)) => {
                of_plan = Scenario::parse(&scenario.path, &plan.live_scenario()?)?;
                Some((real, &of_plan))
            }
            (Some(real), _) => scenario.source().map(|source| (real, source)),
        };
        let CaseBackend { backend, version, control, proxy, departures } = match source {
            Some((real, source)) => {
                let case = LiveCase { scenario, source, script, chat_input };
                CaseBackend::real(self.contract, case, &real.codex).await?
            }
            None => CaseBackend::replay(self.contract, scenario, script, chat_input),
        };
        control.exit_at_start(script.exit_at_start);
        control.refuse_optional(script.refuses_optional);
        let proxy = proxy.as_deref();
        let mut executor = proxy
            .zip(source)
            .map(|(proxy, (_, source))| Executor::new(proxy, source, waits.codex()));
        let prepared = OptionFuture::from(executor.as_mut().map(Executor::prepare)).await;

        let home = if hides_files { None } else { proxy.map(Proxy::home) };
        let (mut sandbox, records) = Sandbox::open(backend, version.clone(), home).await?;
        let own =
            |action| proxy.map_or(Action::clone(action), |proxy| proxy.with_own_thread(action));
        let actions = Vec::from_iter(script.actions.iter().map(own));
        let driver = self.driver(&mut sandbox, script, &actions).await?;
        let overflow = sandbox.overflow();
        let session = Session::new(self.contract, version, records);
        let mut run = CaseRun::new(sandbox, driver, control, session, waits, core);
        run.waivers = Waivers::new(&self.waived, scenario.app_rules(trial.codex));
        let played = match prepared {
            Some(Err(error)) => Err(live_outcome::failed_step(&error)),
            _ => tokio::select! {
                played = self.play(&mut run, trial, script, &actions, proxy) => played,
                Some(error) = OptionFuture::from(executor.as_mut().map(Executor::run)) => {
                    Err(live_outcome::failed_step(&error))
                }
                violation = overflow => {
                    run.session.discard();
                    Err(violation.into())
                }
            },
        };
        // Its connections close as it finishes.
        let unanswered = proxy.and_then(Proxy::unanswered);
        let mut finished = run.finish(played.err()).await;
        finished.is_replayed = proxy.is_none();
        finished.departures = departures.try_iter().collect();
        if let Some(proxy) = proxy {
            live_outcome::review(&mut finished, proxy, unanswered);
        }
        Ok(finished)
    }

    async fn driver(
        &self,
        sandbox: &mut Sandbox,
        script: &Script,
        actions: &[Action],
    ) -> Result<Box<dyn Driver>> {
        let mut command = sandbox.command(&self.program)?;
        if script.has_deadline() {
            command.env(DEADLINE_VARIABLE, DEADLINE.as_millis().to_string());
        } else {
            command.env_remove(DEADLINE_VARIABLE);
        }
        Ok(match &self.adapter {
            Adapter::JsonLines => {
                command.env("CODEX_URL", sandbox.listen().await?);
                Box::new(JsonLines::start(command)?)
            }
            Adapter::Acp(offers) => {
                // An agent that ships a codex of its own does not look on `PATH`.
                command.env("CODEX_PATH", sandbox.codex());
                let folder = sandbox.path("project");
                std::fs::create_dir(&folder)?;
                Box::new(Acp::start(command, folder, offers.clone())?)
            }
            Adapter::OneTurn => {
                let result = sandbox.path("result");
                Box::new(OneTurn::new(command, actions, self.capabilities(), result))
            }
        })
    }

    async fn play(
        &self,
        run: &mut CaseRun<'_>,
        trial: Trial<'_>,
        script: &Script,
        actions: &[Action],
        proxy: Option<&Proxy>,
    ) -> Result<(), Stop> {
        if let Err(stop) = run.greet().await {
            return Err(whole_case::without_hello(run, script, stop));
        }
        run.hello.shows_probes |= self.shows_probes.load(Relaxed);
        if run.hello.runs_alone {
            self.turns.get_or_init(Mutex::default);
        }
        if run.hello.can.contains(&Capability::Inspect) && self.sample_time.get().is_none() {
            run.sample = Some(Sample::default());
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
