//! Judges a reducer in any language: a recording on its stdin, and a projection on its stdout.

use std::{cell::RefCell, collections::BTreeMap, fs::File, rc::Rc};

use anyhow::Result;
use codex_projection::{Header, Record, Recording};
use serde_json::Value;

use super::judge::{Subject, judge, misshapen};
use super::program::Run;
use super::{Program, Ruling, Sitting, Verdict};
use crate::protocol::clients::view_of;

/// The projection for each input that the judge asks about.
type Projections = Rc<RefCell<BTreeMap<Vec<u8>, Value>>>;

/// The judge cannot wait for a program. So it runs twice: to learn what it asks, and with the answers.
pub(super) async fn examine(
    program: &Program,
    is_watched: bool,
    on: &Sitting<'_>,
    recording: &Recording,
) -> Result<Ruling> {
    let Sitting { scenario, codex, .. } = on;
    let projections = Projections::default();
    let new = |header: &Header, client: &str| -> Box<dyn Subject> {
        let mut input = Vec::new();
        header.encode(&mut input);
        let is_seen = view_of(&recording.records, Some(client)).into_iter();
        Box::new(Remote { input, is_seen, is_watched, projections: projections.clone() })
    };
    judge(scenario, codex, recording, &new);
    for input in projections.take().into_keys() {
        let run = Run::new()?;
        std::fs::write(run.path("input"), &input)?;
        let (stdin, limit) = (File::open(run.path("input"))?, program.timeout);
        let mut child = run.start(program, |command| command.stdin(stdin))?;
        let status = tokio::time::timeout(limit, child.wait()).await.ok().transpose()?;
        let (verdict, what) =
            match (status, serde_json::from_slice(&std::fs::read(run.path("stdout"))?)) {
                (None, _) => (Verdict::Hang, format!("the reducer was ended after {limit:?}")),
                (Some(status), _) if !status.success() => {
                    (Verdict::Crash, format!("the reducer ended ({status})"))
                }
                (_, Err(error)) => {
                    (Verdict::Crash, format!("the reducer printed no JSON: {error}"))
                }
                (_, Ok(projection)) => match misshapen(&projection) {
                    Some(how) => {
                        (Verdict::Crash, format!("the reducer printed no projection: {how}"))
                    }
                    None => {
                        projections.borrow_mut().insert(input, projection);
                        continue;
                    }
                },
            };
        return Ok(Ruling {
            stdout: run.tail("stdout"),
            stderr: run.tail("stderr"),
            ..Ruling::new(verdict, what)
        });
    }
    Ok(Ruling::of(&judge(scenario, codex, recording, &new)))
}

struct Remote {
    /// The recording so far, as its client saw it.
    input: Vec<u8>,
    is_seen: std::vec::IntoIter<bool>,
    is_watched: bool,
    projections: Projections,
}

impl Subject for Remote {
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
