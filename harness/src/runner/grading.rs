//! Runs cases as a test runner asks for them, one at a time. While it asks in their order, the next ones run
//! ahead, side by side as in any `check`.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::slice;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Instant;

use anyhow::{Context, Result};
use rayon::Scope;

use super::client::Client;
use super::suite::{Firsts, Suite, Work};
use super::{CaseResult, Report};
use crate::case::Scenario;
use crate::oracle::Verdict;
use crate::platform::terminal;
use crate::recording::redact::text::masked;

/// So many run ahead, for each that has been asked for in order.
const AHEAD_PER_CASE: usize = 3;

/// The results of one case, on each target.
type Results = Result<Vec<CaseResult>>;

/// Cases go by their indexes.
struct Grading<'a> {
    suite: &'a Suite<'a>,
    cases: &'a [Arc<Scenario>],
    /// Those that no thread has taken yet.
    queue: &'a Mutex<VecDeque<usize>>,
    /// Those that are queued, under way or done, and have not been asked for since.
    begun: BTreeSet<usize>,
    done: HashMap<usize, Results>,
    sender: mpsc::Sender<(usize, Results)>,
    receiver: mpsc::Receiver<(usize, Results)>,
    /// The latest that were asked for, if they were in order.
    streak: std::ops::Range<usize>,
    /// Empty until a case has not passed.
    firsts: Firsts,
}

/// Gives `take` a report for each of `names`, before it asks for the next name.
pub fn run(
    suite: &Suite<'_>,
    cases: &[Arc<Scenario>],
    names: impl Iterator<Item = Result<String>>,
    mut take: impl FnMut(Report) -> Result<()>,
) -> Result<()> {
    suite.runner.client().inspect(|client| client.confirm_each());
    let queue = Mutex::default();
    let (sender, receiver) = mpsc::channel();
    let mut grading = Grading {
        suite,
        cases,
        queue: &queue,
        begun: BTreeSet::new(),
        done: HashMap::new(),
        sender,
        receiver,
        streak: 0..0,
        firsts: Firsts::new(),
    };
    suite.runner.pool.in_place_scope(|scope| {
        let graded = names.into_iter().try_for_each(|name| {
            let name = name?;
            let index = cases.iter().position(|case| case.name == name);
            let index = index
                .with_context(|| format!("there is no case `{name}`; `check --list` shows them"))?;
            take(Report::of("check", |report| grading.grade(index, scope, report)))
        });
        if let Some(warning) = suite.runner.client().and_then(Client::warning) {
            terminal::note(masked(&warning));
        }
        lock(&queue).clear();
        suite.runner.end_at(Some(Instant::now()));
        graded
    })
}

impl<'a> Grading<'a> {
    fn grade(&mut self, index: usize, scope: &Scope<'a>, report: &mut Report) -> Result<()> {
        self.suite.begin(slice::from_ref(&self.cases[index]), report);
        if !self.firsts.values().any(CaseResult::is_fatal) {
            self.run_from(index, scope);
            report.cases = self.await_results(index)?;
        }
        // If it fails too, that is the better thing to tell.
        let has_passed = report.cases.iter().all(|case| case.outcome.verdict == Verdict::Pass);
        if !has_passed && self.firsts.is_empty() {
            self.firsts = self.suite.run_firsts()?;
        }
        self.suite.end(&self.firsts, report);
        Ok(())
    }

    fn run_from(&mut self, index: usize, scope: &Scope<'a>) {
        if index != self.streak.end {
            self.streak = index..index;
            for unwanted in lock(self.queue).drain(..) {
                self.begun.remove(&unwanted);
            }
        }
        // Until a driver has said hello, it may be one that cannot run twice at once.
        let is_known = self.suite.runner.client().is_none_or(Client::is_known);
        let ahead = if is_known { self.streak.len() * AHEAD_PER_CASE } else { 0 };
        self.streak.end += 1;
        for wanted in index..self.cases.len().min(index + 1 + ahead) {
            if self.begun.insert(wanted) {
                lock(self.queue).push_back(wanted);
                self.spawn(scope);
            }
        }
    }

    fn spawn(&self, scope: &Scope<'a>) {
        let Self { suite, cases, queue, .. } = *self;
        let sender = self.sender.clone();
        scope.spawn(move |_| {
            let Some(index) = lock(queue).pop_front() else { return };
            let results = suite.pairs(slice::from_ref(&cases[index])).map(|(scenario, target)| {
                match suite.work(scenario, target)? {
                    Work::Run(job) => suite.runner.one(&job),
                    Work::Known(result) => Ok(*result),
                }
            });
            let _ = sender.send((index, results.collect()));
        });
    }

    fn await_results(&mut self, index: usize) -> Results {
        loop {
            if let Some(results) = self.done.remove(&index) {
                self.begun.remove(&index);
                return results;
            }
            let (other, results) = self.receiver.recv()?;
            self.done.insert(other, results);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
