//! Runs jobs side by side. A job is a case, what is judged, and what it is judged on.
//!
//! `run`, `check`, `fuzz` and `corpus add` each choose the jobs in their own way, and each gives a [`Report`].

pub mod add;
mod case_list;
pub mod check;
mod client;
mod driver_args;
mod early_findings;
mod expected;
mod failures;
mod findings;
mod first_case;
pub mod fuzz;
mod generator;
mod grading;
mod order;
mod outcome;
mod redaction;
mod reducer;
mod result;
pub mod run;
mod selection;
mod shrink;
mod subject;
mod suite;
mod target;

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
pub use expected::ExpectedFailures;
pub use findings::Finding;
use futures_util::future::OptionFuture;
pub use outcome::{BackendKind, BugReport, Outcome};
use rayon::prelude::*;
pub use result::{CaseResult, Report, Standing};
use semver::Version;
pub use shrink::shrink;
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, watch};
use tokio::time::sleep_until;

use self::client::Client;
use self::early_findings::EarlyFindings;
use self::subject::{Subject, Trial};
use crate::case::{Contract, Scenario};
use crate::oracle::Verdict;
use crate::platform::terminal::Progress;
use crate::platform::{os, watchdog};
use crate::server::BackendChoice;

struct Job<'a> {
    scenario: Arc<Scenario>,
    codex: Version,
    backend: BackendChoice<'a>,
    /// How often it is tried. The first failure counts.
    times: u32,
    /// The command that runs it again.
    repeat: String,
    /// For a verdict that will be confirmed with the full time-out.
    short_timeout: Option<Duration>,
    /// It takes no driver that has been kept.
    is_fresh: bool,
}

impl<'a> Job<'a> {
    fn new(
        scenario: Arc<Scenario>,
        codex: Version,
        backend: BackendChoice<'a>,
        repeat: String,
    ) -> Self {
        Self { scenario, codex, backend, times: 1, repeat, short_timeout: None, is_fresh: false }
    }

    fn result(&self, outcome: Outcome) -> CaseResult {
        let result = CaseResult::new(&self.scenario, &self.codex, outcome);
        CaseResult { repeat: self.repeat.clone(), ..result }
    }
}

/// A signal has ended the run. It holds the exit code.
#[derive(Debug, thiserror::Error)]
#[error("it was interrupted")]
struct Interrupted(u8);

/// The runner's deadline has ended a job.
#[derive(Debug, thiserror::Error)]
#[error("the time ran out")]
struct Expired;

impl Expired {
    /// None if the time ran out, or a signal came. What has been found can then still be kept.
    fn allow<T>(result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.is::<Self>() || error.is::<Interrupted>() => Ok(None),
            result => result.map(Some),
        }
    }
}

struct Runner {
    subject: Subject,
    /// A thread for each job that can be under way. The runtime serves whatever they wait for.
    pool: rayon::ThreadPool,
    runtime: Runtime,
    /// How many drivers may be busy at once. The other jobs are waiting, for this or for a time-out.
    cores: Semaphore,
    permits: usize,
    signal: watch::Receiver<u8>,
    deadline: watch::Sender<Option<Instant>>,
    expected: Option<ExpectedFailures>,
    /// None if findings are told of only in the report.
    early_findings: Option<EarlyFindings>,
}

impl Drop for Runner {
    fn drop(&mut self) {
        if let Some(client) = self.client() {
            self.runtime.block_on(client.close());
        }
    }
}

impl Runner {
    /// It runs as many jobs at once as were asked for, or else so many a core.
    fn new(subject: Subject, asked: Option<NonZeroUsize>, per_core: usize) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let width = asked.map_or((cores * per_core).min(16), NonZeroUsize::get);
        // An app that is busy still spends some time in each lag.
        let is_app =
            matches!(&subject, Subject::Client(client) if client.contract == Contract::App);
        let permits = asked.map_or(cores * if is_app { 3 } else { 2 }, NonZeroUsize::get);
        let (sender, signal) = watch::channel(0);
        watchdog::start()?;
        os::on_stop(move |code| _ = sender.send(code))?;
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(width).stack_size(8 << 20).build()?;
        Ok(Self {
            subject,
            pool,
            runtime: Runtime::new()?,
            cores: Semaphore::new(permits),
            permits,
            signal,
            deadline: Default::default(),
            expected: None,
            early_findings: None,
        })
    }

    /// Jobs end as [`Expired`] from then on, those under way too.
    fn end_at(&self, deadline: Option<Instant>) {
        self.deadline.send_replace(deadline);
    }

    fn client(&self) -> Option<&Client> {
        if let Subject::Client(client) = &self.subject { Some(client) } else { None }
    }

    /// Adds what the cases have shown of the driver itself.
    fn add_remarks(&self, report: &mut Report) {
        self.client().into_iter().flat_map(Client::remarks).for_each(|note| report.add_note(note));
    }

    /// Fails once a signal has come.
    fn check_signal(&self) -> Result<()> {
        match *self.signal.borrow() {
            0 => Ok(()),
            code => Err(Interrupted(code).into()),
        }
    }

    async fn expiry(&self) {
        let mut deadline = self.deadline.subscribe();
        loop {
            let end = *deadline.borrow_and_update();
            tokio::select! {
                Some(()) = OptionFuture::from(end.map(|end| sleep_until(end.into()))) => return,
                _ = deadline.changed() => {}
            }
        }
    }

    /// Runs jobs, which are taken in order and only as they are needed, and hands each result to `take`.
    fn each<'a, T: Send>(
        &self,
        jobs: impl Iterator<Item = Result<(T, Job<'a>)>> + Send,
        take: impl FnMut(T, CaseResult) + Send,
    ) -> Result<()> {
        let take = Mutex::new(take);
        let work = |job: Result<(T, Job<'a>)>| {
            let (tag, job) = job?;
            let result = self.one(&job)?;
            take.lock().unwrap_or_else(PoisonError::into_inner)(tag, result);
            Ok(())
        };
        self.pool.install(|| jobs.par_bridge().try_for_each(work))
    }

    /// Puts the result of each job in its place in the report.
    fn fill(&self, report: &mut Report, jobs: Vec<(usize, Job<'_>)>) -> Result<()> {
        let is_live = jobs.iter().any(|(_, job)| matches!(job.backend, BackendChoice::Live(_)));
        let mut progress = None;
        if is_live || !matches!(self.subject, Subject::Reference) {
            progress = Some(Progress::new(jobs.len() as u64));
        }
        self.each(jobs.into_iter().map(Ok), |index, result| {
            if let Some(progress) = &progress {
                progress.step(&result.name);
            }
            report.cases[index] = result;
        })
    }

    /// Waits for `work`, unless a signal or the deadline comes first.
    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut signal = self.signal.clone();
        // Dropping the work ends its processes, and removes its folders.
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                code = signal.wait_for(|code| *code > 0) => Err(Interrupted(*code?).into()),
                () = self.expiry() => Err(Expired.into()),
                result = work => result,
            }
        })
    }

    fn one(&self, job: &Job<'_>) -> Result<CaseResult> {
        let began = Instant::now();
        let early = self.early_findings.as_ref();
        let announced = Cell::new(None);
        let on_suspicion = |outcome| {
            let fault = early.and_then(|early| early.take_likely(job.result(outcome)));
            announced.set(fault.or(announced.take()));
        };
        let mut outcome = self.wait(self.judge(job, &on_suspicion))?;
        outcome.backend.get_or_insert(match job.backend {
            BackendChoice::Live(_) => BackendKind::Codex,
            BackendChoice::Recorded(_) => BackendKind::Replay,
        });
        let seconds = began.elapsed().as_millis() as f64 / 1000.0;
        let result = CaseResult { seconds, ..job.result(outcome) };
        if let Some(early) = early
            && !self.is_expected(job, &result.outcome)
        {
            early.take_result(&result, announced.take());
        }
        Ok(result)
    }

    fn is_expected(&self, job: &Job<'_>, outcome: &Outcome) -> bool {
        self.expected.as_ref().is_some_and(|file| file.excuses(&job.scenario.name, outcome))
    }

    async fn judge(&self, job: &Job<'_>, on_suspicion: &dyn Fn(Outcome)) -> Result<Outcome> {
        let trial = Trial {
            scenario: &job.scenario,
            codex: &job.codex,
            backend: job.backend,
            cores: &self.cores,
            permits: self.permits,
            short_timeout: job.short_timeout,
            is_fresh: job.is_fresh,
            is_listed: self
                .expected
                .as_ref()
                .is_some_and(|file| file.entry(&job.scenario.name).is_some()),
            is_expected: &|outcome| self.is_expected(job, outcome),
            on_suspicion,
        };
        let mut kept = Outcome::default();
        for _ in 0..job.times {
            let outcome = self.subject.judge(trial).await?;
            match outcome.verdict {
                Verdict::Pass if kept.verdict == Verdict::Inconclusive => {}
                // Another try may yet fail.
                Verdict::Pass | Verdict::Inconclusive => kept = outcome,
                _ => return Ok(outcome),
            }
        }
        Ok(kept)
    }
}
