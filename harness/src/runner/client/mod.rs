//! Puts one case to a client, of either contract.
//!
//! A `case_run` is the client's user. It gives the driver the script's actions: all at once for one
//! turn (`one_turn`), or step by step on a replay (`replay_steps`) or on real codex (`live_steps`),
//! with a `checkpoint` after each. The oracle judges each view and the session, and `conclusion`
//! makes the outcome of that.

mod backend;
mod baseline;
mod case_run;
mod checkpoint;
mod conclusion;
mod live_steps;
mod one_turn;
mod replay_steps;
mod session;
mod waits;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use anyhow::{Context, Result};

use self::backend::CaseBackend;
use self::case_run::{CaseRun, Stop};
use self::conclusion::FinishedRun;
use self::session::Session;
use self::waits::{DEADLINE, Waits};
use super::{BackendKind, Outcome, Trial};
use crate::case::script::Script;
use crate::case::{self, Capability, Contract};
use crate::driver::{Driver, JsonLines, OneTurn, Program, Sandbox};
use crate::oracle::Verdict;
use crate::server::BackendChoice;
use crate::server::live::{SharedServer, StepFollower};

const DEADLINE_VARIABLE: &str = "CONFORM_DEADLINE_MS";

pub struct Client {
    program: Program,
    pub contract: Contract,
    /// For an app, from its first hello on. A case that it lacks something for then need not start it.
    can: OnceLock<BTreeSet<Capability>>,
}

impl Client {
    pub fn app(program: Program) -> Self {
        Self { program, contract: Contract::App, can: OnceLock::new() }
    }

    pub fn one_turn(program: Program, can: BTreeSet<Capability>) -> Self {
        Self { program, contract: Contract::OneTurn, can: can.into() }
    }

    /// An app has none until a case has run.
    pub fn capabilities(&self) -> BTreeSet<Capability> {
        self.can.get().cloned().unwrap_or_default()
    }

    pub(super) async fn judge(&self, trial: Trial<'_>) -> Result<Outcome> {
        let script = match self.script(trial).await? {
            Ok(script) => script,
            Err(unjudged) => return Ok(unjudged),
        };
        let mut keeps_prompt = true;
        let mut run = self.run(trial, &script, keeps_prompt).await?;
        if run.session.model.has_only_side_jobs() {
            keeps_prompt = false;
            run = self.run(trial, &script, keeps_prompt).await?;
        }
        if let Some(name) = baseline::name(trial.scenario, &run) {
            let scenario = case::built_in(name)?;
            let other = Trial { scenario: &scenario, ..trial };
            if let Ok(script) = self.script(other).await? {
                let usual = self.run(other, &script, keeps_prompt).await?;
                baseline::compare(trial.scenario, &mut run, &usual);
            }
        }
        let backend = match trial.backend {
            BackendChoice::Live(_) => BackendKind::Codex,
            BackendChoice::Recorded(_) => BackendKind::Replay,
        };
        Ok(Outcome { backend: Some(backend), ..run.outcome(trial)? })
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
        if let Some(why) = self.why_not_live(trial) {
            return Ok(Err(Outcome::new(Verdict::Inconclusive, why)));
        }
        let recording = backend.sample(scenario, codex).await?;
        let script = match check {
            Some(check) => Ok(Script::for_one_turn(scenario, check, recording)),
            None => Script::for_app(scenario, codex, &recording),
        };
        Ok(match script {
            Ok(script) => match self.lack(&script.needs) {
                Some(why) => Err(Outcome::new(Verdict::Skipped, why)),
                None => Ok(script),
            },
            Err(why) => {
                Err(Outcome::new(Verdict::Inconclusive, format!("it is no app case: {why}")))
            }
        })
    }

    /// Why the driver cannot take a case with these needs, if that is known.
    fn lack(&self, needs: &BTreeSet<Capability>) -> Option<String> {
        let lacking = Vec::from_iter(needs.difference(self.can.get()?).map(Capability::to_string));
        match self.contract {
            _ if lacking.is_empty() => None,
            Contract::OneTurn => Some(format!("it needs --can {}", lacking.join(","))),
            Contract::App => {
                Some(format!("it needs `{}` in the driver's hello", lacking.join("` and `")))
            }
        }
    }

    fn why_not_live(&self, trial: Trial<'_>) -> Option<&'static str> {
        match (trial.backend, self.contract) {
            (BackendChoice::Recorded(_), _) => None,
            (BackendChoice::Live(_), Contract::App) => StepFollower::source(trial.scenario).err(),
            (BackendChoice::Live(_), Contract::OneTurn) => {
                StepFollower::of(trial.scenario, trial.codex).err()
            }
        }
    }

    /// `keeps_prompt` says that a chat's input is just what the user typed.
    async fn run(
        &self,
        trial: Trial<'_>,
        script: &Script,
        keeps_prompt: bool,
    ) -> Result<FinishedRun> {
        let core = trial.cores.acquire().await?;
        let CaseBackend { backend, version, control, shared_server, departures } =
            CaseBackend::new(self.contract, trial, script, keeps_prompt).await?;
        let (mut sandbox, records) = Sandbox::open(backend, version.clone()).await?;
        let driver = self.driver(&mut sandbox, script).await?;
        let overflow = sandbox.overflow();
        let session = Session::new(self.contract, version, records);
        let waits = Waits::new(self.program.timeout, trial.short_timeout, script);
        let mut run = CaseRun::new(sandbox, driver, control, session, waits, core);

        let played = tokio::select! {
            played = self.play(&mut run, trial, script, shared_server.as_ref()) => played,
            violation = overflow => {
                run.session.discard();
                Err(violation.into())
            }
        };
        let finished = run.finish(played.err()).await;
        Ok(FinishedRun { departures: departures.try_iter().collect(), ..finished })
    }

    async fn driver(&self, sandbox: &mut Sandbox, script: &Script) -> Result<Box<dyn Driver>> {
        let mut command = sandbox.command(&self.program)?;
        if script.is_silent || !script.pause.is_zero() {
            command.env(DEADLINE_VARIABLE, DEADLINE.as_millis().to_string());
        } else {
            command.env_remove(DEADLINE_VARIABLE);
        }
        Ok(match self.contract {
            Contract::App => {
                command.env("CODEX_URL", sandbox.listen().await?);
                Box::new(JsonLines::start(command)?)
            }
            Contract::OneTurn => {
                let result = sandbox.path("result");
                Box::new(OneTurn::new(command, &script.actions, self.capabilities(), result))
            }
        })
    }

    async fn play(
        &self,
        run: &mut CaseRun<'_>,
        trial: Trial<'_>,
        script: &Script,
        shared_server: Option<&SharedServer>,
    ) -> Result<(), Stop> {
        run.greet().await?;
        self.can.get_or_init(|| run.hello.can.clone());
        if let Some(why) = self.lack(&script.needs) {
            return Err(Stop::Skipped(why));
        }
        let played = match (self.contract, trial.scenario.check(), shared_server) {
            (Contract::OneTurn, Some(check), _) => one_turn::play(run, script, check).await,
            (.., Some(server)) => live_steps::play(run, script, trial, server).await,
            _ => replay_steps::play(run, script).await,
        };
        if script.closes_app && matches!(played, Ok(()) | Err(Stop::Forked { .. })) {
            run.close_app().await?;
        }
        played
    }
}
