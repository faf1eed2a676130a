//! Puts one case to a client: it hosts a stand-in for codex, runs the driver, and gathers the evidence.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use codex_projection::{Record, Recording, Side, wire::MAX_FRAME_BYTES};
use tokio::sync::SemaphorePermit;
use tokio::sync::mpsc::UnboundedReceiver;

use super::booth::Sandbox;
use super::evidence::{End, Evidence};
use super::output::{KEPT_BYTES, Output};
use super::program::Started;
use super::task::Task;
use super::{Outcome, Program, Trial, Verdict};
use crate::case;
use crate::case::{DriverResult, Scenario, Transform, TurnStatus};
use crate::platform::process::Child;
use crate::protocol::payload::input_text;
use crate::protocol::{Method, exchanges};
use crate::server::live::ServerPerConnection;
use crate::server::replay::{Replay, ReplayPlan};
use crate::server::{Backend, BackendChoice};

/// Before its first frame a driver may be compiling, or loading a large runtime.
pub(super) const BUSY_TIMEOUTS: u32 = 3;

/// A frame of this size can keep a client busy, and silent, for as long as a start does.
pub(super) const HUGE_FRAME: usize = 1 << 20;

/// A driver that is never quiet, as in a loop of restarts, still has to end.
pub(super) const MOST_TIMEOUTS: u32 = 9;

/// How long a driver may take to exit once its result is written.
pub(super) const LINGER: Duration = Duration::from_millis(500);

/// After this much silence a driver is taken to be waiting, and another may have its core. It gets
/// ten times that while it has cause to be busy.
pub(super) const IDLE: Duration = Duration::from_millis(400);

/// How long a client with a deadline waits for a silent server. It is allowed twice that.
pub(super) const DEADLINE: Duration = Duration::from_secs(5);
pub(super) const DEADLINE_VARIABLE: &str = "CONFORM_DEADLINE_MS";

pub(super) async fn examine(program: &Program, on: &Trial<'_>) -> Result<Outcome> {
    let case =
        on.scenario.case().with_context(|| format!("{} has no `check`", on.scenario.path))?;
    let mut keeps_prompt = true;
    let (mut evidence, mut task) = sit(program, on, on.scenario, keeps_prompt).await?;
    if has_only_side_jobs(&evidence.session, &task) {
        keeps_prompt = false;
        (evidence, task) = sit(program, on, on.scenario, keeps_prompt).await?;
    }
    let has_raised = evidence.result().is_some_and(|result| result.status == TurnStatus::Error);
    let usual = case
        .like
        .as_deref()
        .or(exits_after_turn(on.scenario, &evidence.session).then_some("plain-turn"));
    let control = match usual.filter(|_| has_raised) {
        Some(name) => Some(sit(program, on, &case::built_in(name)?, keeps_prompt).await?.0),
        None => None,
    };
    let later = control.as_ref().and_then(|control| request_after_turn(&control.session));
    match later.filter(|_| case.like.is_none()) {
        Some(method) => {
            let why = format!(
                "the client sends {method} after a turn, and here the server has exited by then"
            );
            Ok(Outcome::new(Verdict::Inconclusive, &why))
        }
        None => evidence.weigh(case, &task, control.as_ref()),
    }
}

/// Whether the case has the server exit, and the last that the client heard was the end of a turn.
fn exits_after_turn(scenario: &Scenario, session: &Recording) -> bool {
    let last = exchanges(&session.records).filter(|said| said.from == Side::Server).last();
    scenario.file.derive.iter().any(|change| matches!(change.value, Transform::Exit { .. }))
        && last.is_some_and(|said| said.method() == Method::TurnCompleted)
}

fn request_after_turn(session: &Recording) -> Option<String> {
    let mut later =
        exchanges(&session.records).skip_while(|said| said.method() != Method::TurnCompleted);
    later.find(|said| said.is_request_of(Side::Client)).map(|said| said.method_name().into())
}

/// Whether the client puts the prompt in words of its own, on a thread that is not kept. That looks
/// like a side job, until it turns out that no other turn comes.
fn has_only_side_jobs(session: &Recording, task: &Task) -> bool {
    let requests = || exchanges(&session.records).filter(|said| said.is_request_of(Side::Client));
    let params = |verb| {
        requests()
            .filter(move |said| said.method() == verb)
            .filter_map(|said| Some(said.record.json()?["params"].take()))
    };
    params(Method::TurnStart).count() > 0
        && params(Method::TurnStart).all(|turn| input_text(&turn["input"]) != task.prompt(0))
        && params(Method::ThreadStart).all(|thread| thread["ephemeral"] == true)
}

async fn sit(
    program: &Program,
    on: &Trial<'_>,
    scenario: &Scenario,
    keeps_prompt: bool,
) -> Result<(Evidence, Task)> {
    let (core, case) = (on.cores.acquire().await?, scenario.case().context("it has no `check`")?);
    let (witness, departures) = mpsc::channel();
    let (backend, task, version): (Box<dyn Backend>, _, _) = match on.backend {
        BackendChoice::Live(real_codex) => {
            let performance =
                ServerPerConnection::new(scenario, &real_codex.codex, keeps_prompt).await?;
            (Box::new(performance), Task::scripted(case, scenario, on.codex), on.codex.to_string())
        }
        backend => {
            let recording = backend.recording(scenario, on.codex).await?;
            let (task, playbook) = (
                Task::recorded(case, &recording),
                ReplayPlan::new(recording, &[], case.client.as_deref()),
            );
            let (version, witness) = (
                playbook.version.clone(),
                Box::new(move |departure| drop(witness.send(departure))),
            );
            (Box::new(Replay::for_case(playbook, keeps_prompt, None, witness)), task, version)
        }
    };
    let (run, mut records, mut session) = Sandbox::open(backend, version).await?;
    let deadline =
        scenario.is_silent().then(|| (DEADLINE_VARIABLE, DEADLINE.as_millis().to_string()));
    let timeout = if deadline.is_some() { DEADLINE * 2 } else { program.timeout };
    let Started { mut child, stdout, stderr } = run.start(program, |command| {
        command
            .env_remove(DEADLINE_VARIABLE)
            .envs(task.variables())
            .envs(deadline)
            .env("CONFORM_RESULT", run.path("result"))
    })?;
    let stdout = Output::read(stdout, KEPT_BYTES);
    let result_path = run.path("result");
    let so_far = &mut session.records;
    let end = tokio::select! {
        end = watch(&mut child, timeout, &result_path, &mut records, so_far, core) => end?,
        why = run.overflow() => End::Overflow(why),
    };
    let witnessed = so_far.len() + records.len();
    let result = read_result(&result_path);
    drop((child, run));
    let stdout = stdout.finish().await.text();
    let stderr = stderr.finish().await.text();
    // It closes when the last connection has ended.
    while let Some(record) = records.recv().await {
        session.records.push(record);
    }
    Ok((
        Evidence {
            session,
            witnessed,
            departures: departures.try_iter().collect(),
            result,
            end,
            stdout,
            stderr,
        },
        task,
    ))
}

/// Waits for a driver. Its session growing is its sign of life.
async fn watch(
    child: &mut Child,
    timeout: Duration,
    result: &Path,
    records: &mut UnboundedReceiver<Record<'static>>,
    session: &mut Vec<Record<'static>>,
    core: SemaphorePermit<'_>,
) -> Result<End> {
    let (began, cap, mut core) = (Instant::now(), timeout * MOST_TIMEOUTS, Some(core));
    let (mut patience, mut since, mut has_result, mut has_huge) =
        (timeout * BUSY_TIMEOUTS, began, false, false);
    loop {
        if let Ok(status) = tokio::time::timeout(Duration::from_millis(25), child.wait()).await {
            return Ok(End::Exited(status?));
        } else if !has_result && read_result(result).is_some_and(|result| result.is_ok()) {
            (patience, since, has_result) = (LINGER, Instant::now(), true);
        }
        while !has_result && let Ok(record) = records.try_recv() {
            has_huge |= record.frame().is_some_and(|(_, bytes)| bytes.len() >= HUGE_FRAME);
            (patience, since) =
                (timeout * if has_huge { BUSY_TIMEOUTS } else { 1 }, Instant::now());
            session.push(record);
        }
        core.take_if(|_| since.elapsed() > if patience > timeout { IDLE * 10 } else { IDLE });
        if since.elapsed() > patience {
            return Ok(End::Silent(patience));
        } else if began.elapsed() > cap {
            return Ok(End::Capped(cap));
        }
    }
}

fn read_result(path: &Path) -> Option<serde_json::Result<DriverResult>> {
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_FRAME_BYTES as u64).read_to_end(&mut bytes).ok()?;
    Some(serde_json::from_slice(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes)))
}
