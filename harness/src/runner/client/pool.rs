//! The drivers that are kept from case to case, and whether keeping them is of any use.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::waits::{LINGER, Waits};
use crate::driver::{Driver, Hello, Sandbox, Setup};
use crate::platform::load::Load;
use crate::server::Control;

/// A driver whose servers had gone already has this long to read its `reset`, before a new one may start.
const READING_TIME: Duration = Duration::from_millis(100);

/// How often a case that waits for a driver asks whether to start one, and the least that it waits on a busy machine.
const LOAD_GAP: Duration = Duration::from_millis(50);
const SHORTEST_WAIT: Duration = Duration::from_millis(500);

/// Once a start has taken so long, no further case begins until it is over. Or our own load would pass for its hang.
const LONG_START: Duration = Duration::from_secs(4);

/// Drivers are no longer kept once so many have misled, and those are one in so many of the kept runs.
const MOST_SETBACKS: usize = 3;
const RUNS_PER_SETBACK: usize = 4;

pub type DriverId = usize;

/// A driver whose case is over. The backend of that case is still there, so that its app sees no death.
pub struct Kept {
    pub id: DriverId,
    /// It stands before the driver, so that it is dropped first.
    pub sandbox: Sandbox,
    pub driver: Box<dyn Driver>,
    pub control: Arc<Control>,
    pub hello: Hello,
}

#[derive(Default)]
pub struct Pool {
    state: Mutex<State>,
    /// The case that is next to get a driver holds it.
    load: tokio::sync::Mutex<Load>,
    changed: Notify,
    /// The program has not promised to reset, so one setback is enough.
    is_tentative: bool,
}

#[derive(Default)]
struct State {
    idle: Vec<(Setup, Kept)>,
    started: DriverId,
    /// Those that have yet to say hello.
    starting: Vec<(DriverId, Instant)>,
    /// How long the latest took to say hello.
    start_time: Duration,
    /// Those that are to have no further case.
    retired: Vec<DriverId>,
    runs: usize,
    /// Why each kept run was of no use.
    setbacks: Vec<String>,
    has_given_up: bool,
}

/// A driver that has yet to say hello, until this is dropped.
pub struct Start<'a> {
    pool: &'a Pool,
    pub id: DriverId,
}

impl Drop for Start<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.state();
        if let Some(index) = state.starting.iter().position(|(id, _)| *id == self.id) {
            state.start_time = state.starting.remove(index).1.elapsed();
        }
    }
}

impl Pool {
    pub fn tentative() -> Self {
        Self { is_tentative: true, ..Self::default() }
    }

    /// None if a new driver is to be started. A start costs processor time, so it waits for a kept one while the
    /// machine is busy. Other programs may be why, so it waits no longer than a start takes if our cases `are_waiting`.
    pub async fn take(&self, setup: &Setup, are_waiting: impl Fn() -> bool) -> Option<Kept> {
        let mut load = self.load.lock().await;
        let began = Instant::now();
        loop {
            if !self.has_long_start() {
                let mut state = self.state();
                if let Some(index) = state.idle.iter().rposition(|(own, _)| own == setup) {
                    state.runs += 1;
                    return Some(state.idle.remove(index).1);
                }
                let is_late =
                    began.elapsed() > state.start_time.max(SHORTEST_WAIT) && are_waiting();
                // Or a moment's idleness would do, and the drivers would grow ever more.
                let span = state.start_time / 2;
                if is_late || state.has_given_up || !state.idle.is_empty() || load.has_room(span) {
                    return None;
                }
            }
            let _ = timeout(LOAD_GAP, self.changed.notified()).await;
        }
    }

    /// For a driver that is about to be started. It takes the place of one that is idle, if there is any.
    pub fn add(&self) -> Start<'_> {
        let ended = self.state().idle.pop();
        drop(ended);
        let mut state = self.state();
        state.started += 1;
        let id = state.started;
        state.starting.push((id, Instant::now()));
        Start { pool: self, id }
    }

    fn has_long_start(&self) -> bool {
        let state = self.state();
        !state.has_given_up && state.starting.iter().any(|(_, began)| began.elapsed() > LONG_START)
    }

    /// Another case may have taken it already, and then that is its last.
    pub fn retire(&self, id: DriverId) {
        let mut state = self.state();
        state.retired.push(id);
        state.idle.retain(|(_, kept)| kept.id != id);
    }

    pub fn is_open(&self) -> bool {
        !self.state().has_given_up
    }

    pub fn put(&self, setup: Setup, kept: Kept) {
        let mut state = self.state();
        if !state.has_given_up && !state.retired.contains(&kept.id) {
            state.idle.push((setup, kept));
            self.changed.notify_one();
        }
    }

    pub fn add_setback(&self, why: String) {
        let mut state = self.state();
        state.setbacks.push(why);
        let count = state.setbacks.len();
        let are_many = count >= MOST_SETBACKS && count * RUNS_PER_SETBACK > state.runs;
        if self.is_tentative || are_many {
            state.has_given_up = true;
            state.idle.clear();
        }
    }

    /// For a report, if the driver's `reset` has cost time.
    pub fn warning(&self) -> Option<String> {
        let state = self.state();
        let first = state.setbacks.first()?;
        if self.is_tentative {
            return None;
        }
        let effect = match state.has_given_up {
            true => "So each later case had a new process.".into(),
            false => format!("Cases that ran again on a new one: {}.", state.setbacks.len()),
        };
        Some(format!(
            "warning: `reset` does not make the driver like a new process: {first}\n{effect}"
        ))
    }

    /// Each driver has a moment to close its app.
    pub async fn close(&self) {
        let idle = std::mem::take(&mut self.state().idle);
        let close = async |(_, mut kept): (Setup, Kept)| {
            kept.driver.close();
            let _ = timeout(LINGER, kept.driver.exited()).await;
        };
        join_all(idle.into_iter().map(close)).await;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kept {
    /// Gives the `reset`, and ends the old backend once the app has let go of it. The driver may not reply
    /// before the next backend is there, since it may start a server at once.
    pub async fn reset(&mut self, deadline: Option<Duration>, waits: Waits) {
        self.sandbox.hold();
        self.driver.reset(deadline, waits.silence).await;
        let mut changes = self.control.changes();
        let has_let_go = async {
            sleep(READING_TIME).await;
            let _ = changes.wait_for(|()| self.control.connections() == 0).await;
        };
        tokio::select! {
            _ = self.driver.hello(waits.hello()) => {}
            () = has_let_go => {}
            () = sleep(waits.reset()) => {}
        }
        let holds_a_server = self.control.connections() > 0;
        self.sandbox.detach();
        if holds_a_server && self.hello.keeps_its_server {
            // So that it knows of that server's end before its user acts.
            sleep(self.hello.lag).await;
        }
    }
}
