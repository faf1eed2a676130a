//! Puts one case to a client: a shim that replays its recording, a driver, and a verdict.

use std::{
    cell::RefCell,
    ffi::OsString,
    process::{Command, ExitStatus},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use codex_projection::{Recording, Side};

use super::{
    Outcome, Program, Verdict,
    driver::Run,
    evidence::{self, Task},
};
use crate::{
    lint::{Finding, Linter, Severity},
    replay::Kind,
    scenario::{Answering, Case, DriverResult, Scenario},
    schema::{Schema, Validator},
    shim,
    terminal::shorten,
};

/// Before its first frame a driver may be compiling, or loading a large runtime.
const START_UP_TIMEOUTS: u32 = 3;

/// A driver that is never quiet, as in a loop of restarts, still has to end.
const MOST_TIMEOUTS: u32 = 9;

/// How long a driver may take to exit once its result is written.
const LINGER: Duration = Duration::from_millis(500);

/// Runs cases on one driver. Use it from one thread: a shim that is being written while another
/// thread starts a process cannot be run.
pub struct Examiner<'a> {
    driver: &'a Program,
    linter: RefCell<Linter<'a>>,
}

impl<'a> Examiner<'a> {
    pub fn new(driver: &'a Program, schema: &'a Schema) -> Self {
        Self { driver, linter: Linter::for_answers(Validator::new(schema)).into() }
    }

    /// Runs a case up to `times` times, and stops at its first failure.
    pub async fn examine(
        &self,
        scenario: &Scenario,
        recording: &Recording,
        times: u32,
    ) -> Result<Outcome> {
        let case = scenario.case().with_context(|| format!("{} has no `check`", scenario.path))?;
        let (began, task, bytes) =
            (Instant::now(), Task::of(case, recording), recording.to_bytes());
        let outcome = Outcome::skipped(scenario, "");
        for _ in 0..times {
            let mut run = Run::new()?;
            let command = self.prepare(&run, case, &task, &bytes)?;
            let watcher = self.watcher(&run);
            let status = run.watch(command, watcher).await?;
            let session = evidence::merged(&run.path("sessions"));
            if let Some((verdict, rule, detail)) =
                self.judge(&run, case, &task, &session, status)?
            {
                let failed = Outcome {
                    rule: rule.unwrap_or(outcome.rule),
                    stderr: run.stderr(),
                    session: Some(session),
                    ..outcome
                };
                return Ok(failed.ended(verdict, detail, began.elapsed()));
            }
        }
        Ok(outcome.ended(Verdict::Pass, String::new(), began.elapsed()))
    }

    fn prepare(&self, run: &Run, case: &Case, task: &Task, recording: &[u8]) -> Result<Command> {
        std::fs::write(run.path("case.jsonl"), recording)?;
        std::fs::create_dir(run.path("home"))?;
        let mut words = vec![run.path("case.jsonl").into()];
        words.extend(["--pace=steady", "--timeout=0", "--keep-going"].map(OsString::from));
        words.extend(case.client.iter().map(|client| format!("--client={client}").into()));
        for (flag, name) in [("--state", "state"), ("--record", "sessions"), ("--report", "report")]
        {
            words.extend([flag.into(), run.path(name).into()]);
        }
        let codex = shim::replaying(&run.path("bin"), &words, Some(run.marker()))?;

        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::iter::once(run.path("bin")).chain(std::env::split_paths(&inherited));
        let prompt = |index: usize| {
            task.prompts
                .get(index)
                .filter(|prompt| !prompt.is_empty())
                .map_or("Go on.", String::as_str)
        };
        let mut command = run.command(self.driver)?;
        command.env("CODEX_BIN", codex).env("PATH", std::env::join_paths(path)?);
        // So that a client reads and writes none of the user's own configuration.
        command.env("CODEX_HOME", run.path("home")).env("CONFORM_RESULT", run.path("result"));
        command.env("CONFORM_TASK", &task.name).env("CONFORM_THREAD", &task.thread);
        command.env("CONFORM_PROMPT", prompt(0)).env("CONFORM_FOLLOW_UP", prompt(1));
        Ok(command)
    }

    /// Says when to stop waiting for a driver. Its sessions growing is its sign of life.
    fn watcher(&self, run: &Run) -> impl FnMut(Duration) -> bool + use<> {
        let (sessions, result, timeout) =
            (run.path("sessions"), run.path("result"), self.driver.timeout);
        let (mut size, mut deadline, mut has_result) = (0, timeout * START_UP_TIMEOUTS, false);
        move |elapsed| {
            let files = sessions.read_dir().into_iter().flatten().flatten();
            let now = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
            if !has_result && read_result(&result).is_some_and(|result| result.is_ok()) {
                (deadline, has_result) = (elapsed + LINGER, true);
            } else if !has_result && now != size {
                (size, deadline) = (now, (elapsed + timeout).min(timeout * MOST_TIMEOUTS));
            }
            elapsed > deadline
        }
    }

    /// The verdict, the rule if it is not the case's own, and what happened. None for a pass.
    fn judge(
        &self,
        run: &Run,
        case: &Case,
        task: &Task,
        session: &Recording,
        status: Option<ExitStatus>,
    ) -> Result<Option<(Verdict, Option<&'static str>, String)>> {
        let misconduct = self.misconduct(session)?;
        let omission = match session.records.iter().any(|record| record.frame().is_some()) {
            true => task.omission(session).map(|method| format!("the client never sent {method}")),
            false => Some("the client never spoke to the codex at $CODEX_BIN".into()),
        };
        let (verdict, what) = match (read_result(&run.path("result")), status) {
            (Some(Ok(result)), _) => {
                let answer = evidence::wrong_answer(case.answer, session).map(|answer| {
                    let must = if case.answer == Answering::Accept { "must" } else { "must not" };
                    format!(
                        "the request {must} be approved; the answer was {}",
                        shorten(&answer.to_string(), 200)
                    )
                });
                match (omission.clone().or(answer).or_else(|| case.objection(&result)), &misconduct)
                {
                    (Some(what), _) if omission.is_some() => {
                        let text = shorten(result.text.as_deref().unwrap_or_default(), 200);
                        return Ok(Some((
                            Verdict::Fail,
                            None,
                            format!("{what}; its result was {} {text:?}", result.status),
                        )));
                    }
                    (Some(what), _) => (Verdict::Fail, what),
                    (None, Some(finding)) => {
                        let is_cited = case.rule.0.iter().any(|rule| rule.id == "UNK-2");
                        return Ok(Some((
                            Verdict::Fail,
                            finding.rule.filter(|_| !is_cited),
                            finding.message.clone(),
                        )));
                    }
                    (None, None) => return Ok(None),
                }
            }
            (Some(Err(error)), Some(_)) => (
                Verdict::Crash,
                format!("$CONFORM_RESULT is not {{\"status\", \"text\"}}: {error}"),
            ),
            (None, Some(status)) => (
                Verdict::Crash,
                format!("the driver ended ({status}) and wrote nothing to $CONFORM_RESULT"),
            ),
            (_, None) => (
                Verdict::Hang,
                format!(
                    "the driver wrote no result, and was ended after {:?} of silence",
                    self.driver.timeout
                ),
            ),
        };
        let mut departures = evidence::departures(&run.path("report"));
        departures.retain(|departure| verdict != Verdict::Fail || departure.kind != Kind::Stall);
        let mut lines = vec![what];
        lines.extend(omission.into_iter().chain(misconduct.map(|finding| finding.message)));
        lines.extend(
            departures
                .into_iter()
                .rev()
                .take(3)
                .rev()
                .map(|departure| format!("replay: {}", departure.message)),
        );
        Ok(Some((verdict, None, lines.join("\n"))))
    }

    /// The first thing in the client's answers that breaks a rule.
    fn misconduct(&self, session: &Recording) -> Result<Option<Finding>> {
        let mut linter = self.linter.borrow_mut();
        (2..).zip(&session.records).try_for_each(|(line, record)| linter.take(line, record))?;
        let counts = |finding: &Finding| {
            finding.severity == Severity::Error
                && finding.side == Side::Client
                && finding.rule.is_some()
        };
        Ok(linter.finish().into_iter().find(counts))
    }
}

fn read_result(path: &std::path::Path) -> Option<serde_json::Result<DriverResult>> {
    let bytes = std::fs::read(path).ok()?;
    Some(serde_json::from_slice(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes)))
}
