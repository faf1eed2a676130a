//! What a driver is told to do, what its run leaves behind, and the verdict that follows.

use std::{process::ExitStatus, time::Duration};

use anyhow::Result;
use codex_projection::{Recording, Side};

use super::{Ruling, Verdict};
use crate::platform::terminal::shorten;
use crate::protocol::clients::view_of;
use crate::protocol::payload::{approves, input_text};
use crate::protocol::schema::{Schema, Validator};
use crate::protocol::{Role, Verb, exchanges};
use crate::scenario::{Answering, Capability, Case, DriverResult};
use crate::server::replay::{Departure, Deviation};
use crate::tools::lint::{Linter, Remark, Severity};

/// What a driver is told to do, read from the recording of its case.
#[derive(Default)]
pub(super) struct Task {
    needs: Option<Capability>,
    prompts: Vec<String>,
    thread: String,
}

impl Task {
    pub fn of(case: &Case, recording: &Recording) -> Self {
        let mut task = Self { needs: case.needs, ..Self::default() };
        let is_seen = view_of(&recording.records, case.client.as_deref());
        for said in exchanges(&recording.records)
            .filter(|said| is_seen[said.at] && said.is_request_of(Side::Client))
        {
            let params = &said.record.json().unwrap_or_default()["params"];
            match said.verb().role() {
                Role::Input => task.prompts.push(input_text(&params["input"])),
                Role::Resume => {
                    task.thread = params["threadId"].as_str().unwrap_or_default().into()
                }
                _ => {}
            }
        }
        task
    }

    pub fn variables(&self) -> [(&str, String); 4] {
        let name = self.needs.filter(|needs| *needs != Capability::Replace);
        let prompt = |index: usize| match self.prompts.get(index) {
            Some(text) if !text.is_empty() => text.clone(),
            _ => "Go on.".into(),
        };
        [
            ("CONFORM_TASK", name.map_or("turn".into(), |name| name.to_string())),
            ("CONFORM_THREAD", self.thread.clone()),
            ("CONFORM_PROMPT", prompt(0)),
            ("CONFORM_FOLLOW_UP", prompt(1)),
        ]
    }

    /// What the task calls for, and the client did not do.
    fn omission(&self, session: &Recording) -> Option<String> {
        let sent = exchanges(&session.records).filter(|said| said.from == Side::Client);
        let sent: Vec<_> = sent.map(|said| said.verb()).collect();
        let has_read = sent.contains(&Verb::ThreadResume) || sent.contains(&Verb::ThreadRead);
        let missing = match self.needs {
            _ if sent.is_empty() => {
                return Some("the client never spoke to the codex at $CODEX_BIN".into());
            }
            Some(Capability::Rejoin | Capability::Resume) if !has_read => Verb::ThreadResume,
            needs if needs != Some(Capability::Rejoin) && !sent.contains(&Verb::TurnStart) => {
                Verb::TurnStart
            }
            _ => return None,
        };
        Some(format!("the client never sent {missing}"))
    }
}

/// How a driver's run came to an end.
pub(super) enum End {
    Exited(ExitStatus),
    Silent(Duration),
    /// It was never silent for long, and never done.
    Capped(Duration),
}

pub(super) struct Evidence {
    pub session: Recording,
    pub departures: Vec<Departure>,
    pub result: Option<serde_json::Result<DriverResult>>,
    pub end: End,
}

impl Evidence {
    pub fn weigh(self, case: &Case, task: &Task) -> Result<Ruling> {
        let (omission, misconduct, mut rule) =
            (task.omission(&self.session), self.misconduct()?, "");
        let hang =
            |how: String| (Verdict::Hang, format!("the driver wrote no result, and was {how}"));
        let (verdict, what) = match (&self.result, &self.end) {
            (Some(Ok(result)), _) if omission.is_some() => {
                let text = shorten(result.text.as_deref().unwrap_or_default(), 200);
                (Verdict::Fail, format!("the driver's result was {} {text:?}", result.status))
            }
            (Some(Ok(result)), _) => match (
                self.wrong_answer(case.answer).or_else(|| case.objection(result)),
                &misconduct,
            ) {
                (Some(what), _) => (Verdict::Fail, what),
                (None, Some(remark)) => {
                    let is_cited = case.rule.0.iter().any(|rule| rule.id == "UNK-2");
                    rule = remark.rule.filter(|_| !is_cited).unwrap_or_default();
                    (Verdict::Fail, "the result is right, but an answer is not".into())
                }
                (None, None) => return Ok(Ruling::default()),
            },
            (Some(Err(error)), End::Exited(_)) => (
                Verdict::Crash,
                format!("$CONFORM_RESULT is not {{\"status\", \"text\"}}: {error}"),
            ),
            (None, End::Exited(status)) => (
                Verdict::Crash,
                format!("the driver ended ({status}) and wrote nothing to $CONFORM_RESULT"),
            ),
            (_, End::Silent(wait)) => hang(format!("ended after {wait:?} of silence")),
            (_, End::Capped(cap)) => {
                hang(format!("still busy after {cap:?}, the most that a case may take"))
            }
        };
        let mut lines = vec![what];
        lines.extend(omission.into_iter().chain(misconduct.map(|remark| remark.message)));
        let matters = |one: &&Departure| verdict != Verdict::Fail || one.kind != Deviation::Stall;
        let told = self.departures.iter().filter(matters);
        let told: Vec<_> = told.map(|departure| format!("replay: {}", departure.message)).collect();
        lines.extend_from_slice(&told[told.len().saturating_sub(3)..]);
        Ok(Ruling { rule, session: Some(self.session), ..Ruling::new(verdict, lines.join("\n")) })
    }

    /// The first answer that is not as the case wants.
    fn wrong_answer(&self, wanted: Answering) -> Option<String> {
        let answers =
            exchanges(&self.session.records).filter(|said| said.is_response_of(Side::Client));
        let answer = answers.filter_map(|said| said.record.json()).find(|answer| {
            wanted != Answering::Any && approves(answer) != (wanted == Answering::Accept)
        })?;
        let must = if wanted == Answering::Accept { "must" } else { "must not" };
        let answer = shorten(&answer.to_string(), 200);
        Some(format!("the request {must} be approved; the answer was {answer}"))
    }

    /// The first thing in the client's answers that breaks a rule.
    fn misconduct(&self) -> Result<Option<Remark>> {
        let schema = Schema::nearest(self.session.header.codex.as_deref())?;
        let mut linter = Linter::for_answers(Validator::new(schema));
        (2..)
            .zip(&self.session.records)
            .try_for_each(|(line, record)| linter.take(line, record))?;
        let counts = |one: &Remark| {
            one.severity == Severity::Error && one.side == Side::Client && one.rule.is_some()
        };
        Ok(linter.finish().into_iter().find(counts))
    }
}
