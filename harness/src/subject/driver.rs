//! Puts one case to a client: it hosts a replay, runs the driver, and gathers the evidence.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use codex_projection::{Record, Recording};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::evidence::{End, Evidence, Task};
use super::program::Run;
use super::{Program, Ruling, Sitting};
use crate::platform::process::Child;
use crate::protocol::header_now;
use crate::proxy::Recorder;
use crate::scenario::DriverResult;
use crate::server::Host;
use crate::server::replay::{Memory, Pace, Playbook, Replay};

/// Before its first frame a driver may be compiling, or loading a large runtime.
const START_UP_TIMEOUTS: u32 = 3;

/// A driver that is never quiet, as in a loop of restarts, still has to end.
const MOST_TIMEOUTS: u32 = 9;

/// How long a driver may take to exit once its result is written.
const LINGER: Duration = Duration::from_millis(500);

pub(super) async fn examine(program: &Program, on: &Sitting<'_>) -> Result<Ruling> {
    let Sitting { scenario, recording, .. } = on;
    let case = scenario.case().with_context(|| format!("{} has no `check`", scenario.path))?;
    let (run, task) = (Run::new()?, Task::of(case, recording));
    let ((sink, mut records), (witness, departures)) = (unbounded_channel(), mpsc::channel());
    let mut session = Recording { header: header_now("check"), records: Vec::new() };
    session.header.codex.clone_from(&recording.header.codex);
    let replay = Replay {
        playbook: Playbook::new(recording.clone(), &[], case.client.as_deref()).into(),
        memory: Memory::default(),
        has_successor: true,
        pace: Pace::Steady,
        keeps_going: true,
        timeout: None,
        witness: Box::new(move |departure| drop(witness.send(departure))),
        recorder: Some(Recorder::new(sink)),
    };
    let host = Host::open(&run.path("bin"), Arc::new(replay)).await?;

    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(
        [run.path("bin")].into_iter().chain(std::env::split_paths(&inherited)),
    )?;
    std::fs::create_dir(run.path("home"))?;
    let child = run.start(program, |command| {
        command.env("CODEX_BIN", &host.codex).env("PATH", path).envs(task.variables());
        // So that a client reads and writes none of the user's own configuration.
        command.env("CODEX_HOME", run.path("home")).env("CONFORM_RESULT", run.path("result"))
    })?;
    let end = watch(child, program.timeout, &run.path("result"), &records).await?;
    let (result, stderr) = (read_result(&run.path("result")), run.stderr());
    drop((run, host));
    // It closes when the last connection has ended.
    while let Some(record) = records.recv().await {
        session.records.push(record);
    }
    let evidence = Evidence { session, departures: departures.try_iter().collect(), result, end };
    Ok(Ruling { stderr, ..evidence.weigh(case, &task)? })
}

/// Waits for a driver, and ends it. Its session growing is its sign of life.
async fn watch(
    mut child: Child,
    timeout: Duration,
    result: &Path,
    records: &UnboundedReceiver<Record<'_>>,
) -> Result<End> {
    let (began, cap) = (Instant::now(), timeout * MOST_TIMEOUTS);
    let (mut size, mut patience, mut since, mut has_result) =
        (0, timeout * START_UP_TIMEOUTS, began, false);
    loop {
        if let Ok(status) = tokio::time::timeout(Duration::from_millis(25), child.wait()).await {
            return Ok(End::Exited(status?));
        } else if !has_result && read_result(result).is_some_and(|result| result.is_ok()) {
            (patience, since, has_result) = (LINGER, Instant::now(), true);
        } else if !has_result && records.len() != size {
            (patience, since, size) = (timeout, Instant::now(), records.len());
        }
        if since.elapsed() > patience {
            return Ok(End::Silent(patience));
        } else if began.elapsed() > cap {
            return Ok(End::Capped(cap));
        }
    }
}

fn read_result(path: &Path) -> Option<serde_json::Result<DriverResult>> {
    let bytes = std::fs::read(path).ok()?;
    Some(serde_json::from_slice(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes)))
}
