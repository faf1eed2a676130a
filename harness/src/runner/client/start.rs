//! One run of a case: it sets up a backend, and a driver that is new or kept.

use std::process::Command;

use anyhow::Result;
use futures_util::future::OptionFuture;
use tokio::sync::Mutex;

use super::backend::CaseBackend;
use super::case_run::{CaseRun, Stop};
use super::conclusion::FinishedRun;
use super::routine::Routine;
use super::session::Session;
use super::waits::Waits;
use super::{Adapter, Attempt, Client, live_outcome, real_codex, whole_case};
use crate::case::script::Script;
use crate::case::{Action, Capability, DEADLINE, Scenario};
use crate::driver::{Acp, Driver, JsonLines, OneTurn, Sandbox, Setup};
use crate::runner::Trial;
use crate::server::BackendChoice;
use crate::server::proxy::{Executor, LiveCase, Proxy};

const DEADLINE_VARIABLE: &str = "CONFORM_DEADLINE_MS";

impl Client {
    pub(super) async fn run(
        &self,
        trial: Trial<'_>,
        script: &Script,
        attempt: Attempt,
    ) -> Result<FinishedRun> {
        let run = self.run_once(trial, script, attempt).await?;
        let Some(Stop::CannotReset(why)) = &run.stop else { return Ok(run) };
        self.pool.add_setback(format!("it has failed: {why}"));
        self.run_once(trial, script, Attempt { is_fresh: true, ..attempt }).await
    }

    async fn run_once(
        &self,
        trial: Trial<'_>,
        script: &Script,
        Attempt { chat_input, hides_files, is_fresh, is_sample, careful_from }: Attempt,
    ) -> Result<FinishedRun> {
        let _turn = OptionFuture::from(self.turns.get().map(Mutex::lock)).await;
        let scenario = trial.scenario;
        let waits = Waits::new(self.program.timeout, trial.short_timeout, script);
        let has_real_codex = matches!(trial.backend, BackendChoice::Live(_));
        let setup = Setup { version: trial.codex.clone(), has_real_codex, hides_files };
        // An app may meet a codex that cannot start only as it starts itself.
        let takes_kept = !is_fresh
            && !script.may_fail_to_start()
            && self.capabilities().contains(&Capability::Reset);
        let kept = if takes_kept {
            self.pool.take(&setup, || trial.are_most_waiting()).await
        } else {
            None
        };
        let core = trial.cores.acquire().await?;
        let (id, start) = match &kept {
            Some(kept) => (kept.id, None),
            None => {
                let start = self.pool.add();
                (start.id, Some(start))
            }
        };
        let (kept_driver, mut sandbox) = match kept {
            Some(mut kept) => {
                kept.reset(if script.has_deadline() { Some(DEADLINE) } else { None }, waits).await;
                (Some(kept.driver), kept.sandbox)
            }
            None => (None, Sandbox::open(&setup).await?),
        };

        let routine = Routine::new(script, careful_from);
        let of_plan;
        let source = match (real_codex(trial).0, scenario.generated()) {
            (None, _) => None,
            (Some(real), Ok(plan)) => {
                of_plan = Scenario::parse(&scenario.path, &plan.live_scenario()?)?;
                Some((real, &of_plan))
            }
            (Some(real), _) => scenario.source().map(|source| (real, source)),
        };
        let CaseBackend { backend, version, control, proxy, departures } =
            match source.zip(sandbox.codex_folder()) {
                Some(((real, source), folder)) => {
                    let case = LiveCase { scenario, source, script, chat_input, folder };
                    CaseBackend::real(self.contract, case, &real.codex).await?
                }
                None => CaseBackend::replay(
                    self.contract,
                    scenario,
                    script,
                    chat_input,
                    routine.hurried_lines(script),
                ),
            };
        control.exit_at_start(script.exit_at_start);
        control.refuse_optional(script.refuses_optional);
        let proxy = proxy.as_deref();
        let mut executor = proxy
            .zip(source)
            .map(|(proxy, (_, source))| Executor::new(proxy, source, waits.codex()));
        let prepared = OptionFuture::from(executor.as_mut().map(Executor::prepare)).await;

        let session =
            Session::new(self.contract, version.clone(), sandbox.attach(backend, version));
        let own =
            |action| proxy.map_or(Action::clone(action), |proxy| proxy.with_own_thread(action));
        let actions = Vec::from_iter(script.actions.iter().map(own));
        let overflow = sandbox.overflow();
        let own_fault = sandbox.own_fault();
        let earlier_files = sandbox.names_in_home();
        let is_kept = kept_driver.is_some();
        let driver = match kept_driver {
            Some(driver) => driver,
            None => self.start_driver(&sandbox, script, &actions)?,
        };
        let mut run = CaseRun::new(self, trial, sandbox, driver, control, session, waits);
        run.core = Some(core);
        run.driver_id = id;
        run.is_kept = is_kept;
        run.routine = routine;
        let play = async {
            let greeted = run.greet(&earlier_files).await;
            drop(start);
            if let Err(stop) = greeted {
                return Err(whole_case::without_hello(&mut run, script, stop));
            }
            self.play(&mut run, script, &actions, proxy, is_sample).await
        };
        let played = match prepared {
            Some(Err(error)) => {
                drop(play);
                Err(live_outcome::failed_step(&error))
            }
            _ => tokio::select! {
                played = play => played,
                Some(error) = OptionFuture::from(executor.as_mut().map(Executor::run)) => {
                    Err(live_outcome::failed_step(&error))
                }
                violation = overflow => {
                    run.session.discard();
                    run.may_be_kept = false;
                    Err(violation.into())
                }
            },
        };
        // Its connections close as it finishes.
        let unanswered = proxy.and_then(Proxy::unanswered);
        let (mut finished, kept) = run.finish(played.err()).await;
        own_fault.ensure_none()?;
        finished.is_replayed = proxy.is_none();
        finished.departures = departures.try_iter().collect();
        if let Some(proxy) = proxy {
            live_outcome::review(&mut finished, proxy, unanswered);
        }
        if let Some(kept) = kept {
            if !is_kept {
                self.faults.add_requests(&finished.session.recording);
            }
            self.pool.put(setup, kept);
        }
        Ok(finished)
    }

    fn start_driver(
        &self,
        sandbox: &Sandbox,
        script: &Script,
        actions: &[Action],
    ) -> Result<Box<dyn Driver>> {
        let mut command = self.command(sandbox, script)?;
        Ok(match &self.adapter {
            Adapter::JsonLines => {
                command.env("CODEX_URL", sandbox.url());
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

    fn command(&self, sandbox: &Sandbox, script: &Script) -> Result<Command> {
        let mut command = sandbox.command(&self.program)?;
        if script.has_deadline() {
            command.env(DEADLINE_VARIABLE, DEADLINE.as_millis().to_string());
        } else {
            command.env_remove(DEADLINE_VARIABLE);
        }
        Ok(command)
    }
}
