//! The loop of every `fuzz`: run inputs until one fails in a new way, follow that up, and go on until
//! the runs or the time are up.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::platform::terminal::Progress;
use crate::runner::{CaseResult, Expired, Job, Runner};

/// Where a campaign's inputs come from, and what is made of their results.
pub trait Source<'a>: Send {
    type Input: Send;

    /// After a new failure, how long the runs under way have to fail too. The rest are drawn and run
    /// again later. With none they all end, so that a seed always finds the same failure.
    const GRACE: Option<Duration>;

    /// None leaves this run out.
    fn draw(&mut self, run: u64) -> Option<Self::Input>;

    fn job(&self, run: u64, input: &Self::Input) -> Result<Job<'a>>;

    /// Counts a result. It gives back a failure that is new.
    fn count(&mut self, input: &Self::Input, result: CaseResult) -> Option<CaseResult>;

    /// Shrinks a new failure, and keeps it.
    fn follow_up(&mut self, run: u64, input: Self::Input, result: CaseResult) -> Result<()>;

    /// Whether there is nothing more to look for.
    fn is_done(&self) -> bool;

    fn findings(&self) -> usize;
}

pub struct Campaign<'a> {
    pub runner: &'a Runner,
    /// None if only the time ends it.
    pub runs: Option<u64>,
    pub deadline: Option<Instant>,
}

struct State<'s, S, Input> {
    source: &'s mut S,
    fresh: RangeInclusive<u64>,
    /// The runs that an earlier round has cut short.
    unfinished: BTreeSet<u64>,
    under_way: BTreeSet<u64>,
    new_failures: BTreeMap<u64, (Input, CaseResult)>,
    progress: Progress,
    began: Instant,
}

impl Campaign<'_> {
    pub fn run<'a, S: Source<'a>>(&self, source: &mut S) -> Result<()> {
        let state = Mutex::new(State {
            source,
            fresh: 1..=self.runs.unwrap_or(u64::MAX),
            unfinished: BTreeSet::new(),
            under_way: BTreeSet::new(),
            new_failures: BTreeMap::new(),
            progress: self.runs.map_or_else(Progress::endless, Progress::new),
            began: Instant::now(),
        });
        while self.has_time() {
            self.run_until_failure(&state)?;
            let state = &mut *lock(&state);
            state.unfinished.append(&mut state.under_way);
            if state.new_failures.is_empty() {
                break;
            }
            while let Some((run, (input, result))) = state.new_failures.pop_first() {
                if !state.source.is_done() {
                    state.source.follow_up(run, input, result)?;
                }
            }
        }
        self.runner.check_signal()
    }

    pub fn has_time(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() < deadline)
            && self.runner.check_signal().is_ok()
    }

    fn run_until_failure<'a, S: Source<'a>>(
        &self,
        state: &Mutex<State<'_, S, S::Input>>,
    ) -> Result<()> {
        self.runner.end_at(self.deadline);
        let jobs = std::iter::from_fn(|| lock(state).next_job());
        let ended = self.runner.each(jobs, |(run, input), result| {
            let is_first_failure = lock(state).take(run, input, result);
            if is_first_failure && let Some(grace) = S::GRACE {
                let end = Instant::now() + grace;
                self.runner.end_at(Some(self.deadline.map_or(end, |deadline| deadline.min(end))));
            }
        });
        Expired::allow(ended).map(drop)
    }
}

/// A job, with its run and its input.
type Drawn<'a, Input> = ((u64, Input), Job<'a>);

impl<'a, S: Source<'a>> State<'_, S, S::Input> {
    fn next_job(&mut self) -> Option<Result<Drawn<'a, S::Input>>> {
        while self.new_failures.is_empty() && !self.source.is_done() {
            let run = self.unfinished.pop_first().or_else(|| self.fresh.next())?;
            if let Some(input) = self.source.draw(run) {
                self.under_way.insert(run);
                return Some(self.source.job(run, &input).map(|job| ((run, input), job)));
            }
        }
        None
    }

    /// Returns whether it is the first new failure of its round.
    fn take(&mut self, run: u64, input: S::Input, result: CaseResult) -> bool {
        self.under_way.remove(&run);
        let seconds = self.began.elapsed().as_secs();
        self.progress
            .step(&format!("sessions in {seconds} s; findings: {}", self.source.findings()));
        let Some(failure) = self.source.count(&input, result) else { return false };
        self.new_failures.insert(run, (input, failure));
        self.new_failures.len() == 1
    }
}

fn lock<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
