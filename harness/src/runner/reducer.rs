//! Judges a reducer in any language: a recording on its stdin, and a projection on its stdout.

use std::{cell::RefCell, collections::BTreeMap, fs::File, rc::Rc};

use anyhow::Result;
use codex_projection::{Header, Record, Recording};
use serde_json::Value;

use super::{Outcome, Trial};
use crate::driver::{Output, Process, Program, Scratch};
use crate::oracle::Verdict;
use crate::projection::{self, TestedReducer, shape_error};
use crate::protocol::clients::view_of;

const MAX_PROJECTION_BYTES: usize = 128 << 20;

/// The projection for each input that the judge asks about.
type Projections = Rc<RefCell<BTreeMap<Vec<u8>, Value>>>;

/// The judge cannot wait for a program. So it runs twice: to learn what it asks, and with the answers.
pub(super) async fn judge(
    program: &Program,
    is_watched: bool,
    trial: Trial<'_>,
    recording: &Recording,
) -> Result<Outcome> {
    let Trial { scenario, codex, .. } = trial;
    let projections = Projections::default();
    let new = |header: &Header, client: &str| -> Box<dyn TestedReducer> {
        let mut input = Vec::new();
        header.encode(&mut input);
        let is_seen = view_of(&recording.records, Some(client)).into_iter();
        Box::new(Remote { input, is_seen, is_watched, projections: projections.clone() })
    };
    projection::judge(scenario, codex, recording, &new);
    for input in projections.take().into_keys() {
        match project(program, &input).await? {
            Ok(projection) => projections.borrow_mut().insert(input, projection),
            Err(outcome) => return Ok(outcome),
        };
    }
    Ok(Outcome::of_failures(&projection::judge(scenario, codex, recording, &new)))
}

/// What the program prints for one recording, or else how it failed.
async fn project(program: &Program, input: &[u8]) -> Result<Result<Value, Outcome>> {
    let scratch = Scratch::new()?;
    std::fs::write(scratch.path("input"), input)?;
    let mut command = scratch.command(program);
    command.stdin(File::open(scratch.path("input"))?);
    let (mut process, stdout) = Process::start(command)?;
    let stdout = Output::read(stdout, MAX_PROJECTION_BYTES + 1);
    let limit = program.timeout;
    let status = tokio::time::timeout(limit, process.exited()).await.ok();
    drop(scratch);
    let stderr = process.finish().await;
    let stdout = stdout.finish().await;

    let failure = match status {
        None => Outcome::new(Verdict::Hang, format!("the reducer was ended after {limit:?}")),
        Some(status) if !status.success() => {
            Outcome::new(Verdict::Crash, format!("the reducer ended ({status})"))
        }
        Some(_) => match read_projection(&stdout.bytes()) {
            Ok(projection) => return Ok(Ok(projection)),
            Err(why) => Outcome::new(Verdict::Crash, format!("the reducer printed {why}")),
        },
    };
    Ok(Err(Outcome { stdout: stdout.text(), stderr, ..failure }))
}

fn read_projection(printed: &[u8]) -> Result<Value, String> {
    if printed.len() > MAX_PROJECTION_BYTES {
        return Err(format!("more than the limit of {} MiB", MAX_PROJECTION_BYTES >> 20));
    }
    let projection =
        serde_json::from_slice(printed).map_err(|error| format!("no JSON: {error}"))?;
    match shape_error(&projection) {
        Some(how) => Err(format!("no projection: {how}")),
        None => Ok(projection),
    }
}

struct Remote {
    /// The recording so far, as its client saw it.
    input: Vec<u8>,
    is_seen: std::vec::IntoIter<bool>,
    is_watched: bool,
    projections: Projections,
}

impl TestedReducer for Remote {
    fn apply(&mut self, record: &Record<'_>) {
        if self.is_seen.next() == Some(true) {
            record.encode(&mut self.input);
        }
    }

    fn finish(&mut self) {}

    fn projection(&self) -> Value {
        self.projections.borrow_mut().entry(self.input.clone()).or_default().clone()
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

    fn is_watched(&self) -> bool {
        self.is_watched
    }
}
