//! Judges a reducer in any language: a recording on its stdin, and a projection on its stdout.

use std::{
    cell::RefCell,
    fs::File,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::Result;
use codex_projection::{Body, Header, Record, Recording};
use semver::Version;
use serde_json::Value;

use super::{Outcome, Program, Verdict, driver::Run};
use crate::{
    judge::{Subject, judge, view_of},
    scenario::Scenario,
};

/// The first thing that went wrong with the program itself, and its stderr.
type Trouble = Rc<RefCell<Option<Result<(Verdict, String, String)>>>>;

/// Runs on a thread of its own, inside a tokio runtime.
pub fn judge_reducer(
    program: &Program,
    scenario: &Scenario,
    codex: &Version,
    recording: Recording,
) -> Result<Outcome> {
    let (began, trouble) = (Instant::now(), Trouble::default());
    let new = |header: &Header, client: &str| -> Box<dyn Subject> {
        let mut input = Vec::new();
        header.encode(&mut input);
        let is_seen = view_of(&recording.records, Some(client)).into_iter();
        Box::new(Remote { program: program.clone(), input, is_seen, trouble: trouble.clone() })
    };
    let failures = judge(scenario, codex, &recording, &new);
    let mut outcome = Outcome::skipped(scenario, "");
    let (verdict, detail) = match (trouble.take().transpose()?, failures.first()) {
        (Some((verdict, detail, stderr)), _) => {
            outcome.stderr = stderr;
            (verdict, detail)
        }
        (None, Some(failure)) => {
            outcome.rule = failure.rules.first().map_or(outcome.rule, |rule| rule.id);
            (Verdict::Fail, failure.to_string())
        }
        (None, None) => (Verdict::Pass, String::new()),
    };
    outcome.session = verdict.is_failure().then_some(recording);
    Ok(outcome.ended(verdict, detail, began.elapsed()))
}

struct Remote {
    program: Program,
    /// The recording so far, as its client saw it.
    input: Vec<u8>,
    is_seen: std::vec::IntoIter<bool>,
    trouble: Trouble,
}

impl Remote {
    fn ask(&self) -> Result<Result<Value, (Verdict, String, String)>> {
        let mut run = Run::new()?;
        std::fs::write(run.path("input"), &self.input)?;
        let mut command = run.command(&self.program)?;
        command.stdin(File::open(run.path("input"))?);
        let limit = self.program.timeout;
        let status = tokio::runtime::Handle::current()
            .block_on(run.watch(command, |elapsed: Duration| elapsed > limit))?;
        let (verdict, what) =
            match (status, serde_json::from_slice(&std::fs::read(run.path("stdout"))?)) {
                (None, _) => (Verdict::Hang, format!("the reducer was ended after {limit:?}")),
                (Some(status), _) if !status.success() => {
                    (Verdict::Crash, format!("the reducer ended ({status})"))
                }
                (_, Err(error)) => {
                    (Verdict::Crash, format!("the reducer printed no JSON: {error}"))
                }
                (_, Ok(projection)) => return Ok(Ok(projection)),
            };
        Ok(Err((verdict, what, run.stderr())))
    }
}

impl Subject for Remote {
    fn apply(&mut self, record: &Record<'_>) {
        if self.is_seen.next() == Some(true) && !matches!(record.body, Body::Mark(_)) {
            record.encode(&mut self.input);
        }
    }

    fn finish(&mut self) {}

    fn projection(&self) -> Value {
        let mut trouble = self.trouble.borrow_mut();
        match trouble.is_none().then(|| self.ask()) {
            Some(Ok(Ok(projection))) => return projection,
            Some(Ok(Err(failure))) => *trouble = Some(Ok(failure)),
            Some(Err(error)) => *trouble = Some(Err(error)),
            None => {}
        }
        Value::Null
    }

    fn sends(&self) -> Vec<Value> {
        Vec::new()
    }

    fn if_accepted(&self) -> Vec<Value> {
        Vec::new()
    }

    fn is_remote(&self) -> bool {
        true
    }
}
