//! What a driver's run leaves behind, and the verdict that follows. A failure is put down to its
//! cause, and to the case's rule only if that is the cause.

use std::{process::ExitStatus, time::Duration};

use anyhow::Result;
use codex_projection::{Body, Recording, Side};

use super::conduct::Mistake;
use super::reply::Heard;
use super::task::Task;
use super::{Cause, Outcome, Verdict};
use crate::case::{CheckSection, DriverResult, ExpectedAnswer, TurnStatus};
use crate::platform::terminal::{one_line, shorten};
use crate::protocol::payload::approves;
use crate::protocol::{Exchanges, Method, Role, exchanges};
use crate::server::replay::{Departure, DepartureKind};

/// Node's exit code when a top-level `await` has nothing left that could end it.
const UNSETTLED: i32 = 13;

/// How a driver's run came to an end.
pub(super) enum End {
    Exited(ExitStatus),
    Silent(Duration),
    /// It was never silent for long, and never done.
    Capped(Duration),
    /// Its client sent more than a case holds, as this says.
    Overflow(String),
}

pub(super) struct Evidence {
    pub session: Recording,
    /// How many of its records came before the driver ended.
    pub witnessed: usize,
    pub departures: Vec<Departure>,
    pub result: Option<serde_json::Result<DriverResult>>,
    pub end: End,
    pub stdout: String,
    pub stderr: String,
}

impl Evidence {
    pub fn result(&self) -> Option<&DriverResult> {
        self.result.as_ref()?.as_ref().ok()
    }

    /// `control` is the same driver's run on the case that this one must be `like`.
    pub fn weigh(
        self,
        case: &CheckSection,
        task: &Task,
        control: Option<&Self>,
    ) -> Result<Outcome> {
        if let End::Overflow(why) = self.end {
            let outcome = Outcome::new(Verdict::Fail, why);
            let Self { stdout, stderr, .. } = self;
            return Ok(Outcome { cause: Some(Cause::Request), stdout, stderr, ..outcome });
        }
        let (mistake, omission) =
            (Mistake::find(&self.session, true)?, task.omission(&self.session));
        let (verdict, blame, what) = match self.result() {
            None if mistake.is_none() && self.awaits_person() => {
                let why = "the client waits for its user to answer a question; a driver that answers gets a verdict";
                return Ok(Outcome::new(Verdict::Inconclusive, why));
            }
            None => self.without_result(),
            Some(result) => {
                match self.objection(case, result, control).filter(|_| omission.is_none()) {
                    Some((blame, what)) => (Verdict::Fail, blame, what),
                    None if mistake.is_none() && omission.is_none() => {
                        return Ok(Outcome::default());
                    }
                    None => {
                        let text = shorten(result.text.as_deref().unwrap_or_default(), 200);
                        (
                            Verdict::Fail,
                            Cause::Driver,
                            format!("the driver's result was {} {text:?}", result.status),
                        )
                    }
                }
            }
        };

        let own =
            |fits: fn(&str) -> bool| case.rule.0.iter().map(|rule| rule.id).find(|id| fits(id));
        let mut lines = vec![what];
        let (blame, rule) = match (&mistake, omission, self.refused_launch()) {
            (Some(mistake), ..) => {
                lines.insert(0, mistake.describe(&self.session));
                let is_answer = !mistake.rule.starts_with("REQ");
                let rule = own(|id| id == "UNK-2").filter(|_| is_answer).unwrap_or(mistake.rule);
                (if is_answer { Cause::Answer } else { Cause::Request }, Some(rule))
            }
            (.., Some(refusal)) => {
                lines.insert(0, format!("codex refuses the client's command line: {refusal}"));
                (Cause::Request, Some("REQ-2"))
            }
            (_, Some(omission), _) => {
                let has_spoken = self.session.records.iter().any(|record| record.frame().is_some());
                lines.push(
                    if has_spoken {
                        omission
                    } else {
                        "the client never spoke to the codex at $CODEX_BIN"
                    }
                    .into(),
                );
                (Cause::Start, own(|id| id == "WIRE-7").filter(|_| has_spoken))
            }
            _ if blame == Cause::Driver => (blame, None),
            // An error says that the client could not cope with something. Only some rules are about coping.
            _ if blame == Cause::Error => (
                blame,
                own(|id| id.starts_with("UNK"))
                    .or(own(|id| id.starts_with("WIRE") || id == "TURN-4")),
            ),
            _ if blame == Cause::Outcome && self.has_garbled() => {
                (blame, own(|id| id.starts_with("MSG")).or(Some("MSG-3")))
            }
            _ => (blame, own(|_| true)),
        };
        if self.stdout.contains(r#""conform""#) {
            lines.push("the driver speaks as an app's does; that takes --app".into());
        }
        if verdict != Verdict::Fail || blame == Cause::Error {
            lines.extend(self.last_frame());
        }
        let matters = |one: &&Departure| {
            mistake.is_none() && (verdict != Verdict::Fail || one.kind != DepartureKind::Stall)
        };
        let told: Vec<_> = self
            .departures
            .iter()
            .filter(matters)
            .map(|one| format!("replay: {}", one.message))
            .collect();
        lines.extend_from_slice(&told[told.len().saturating_sub(3)..]);

        let raised = self
            .result()
            .filter(|result| result.status == TurnStatus::Error)
            .and_then(|result| result.text.clone());
        let printed = self
            .stderr
            .lines()
            .rfind(|line| line.contains("rror") && !line.starts_with("codex-conform"));
        let error = raised
            .or(printed.map(Into::into))
            .filter(|_| blame == Cause::Error)
            .unwrap_or_default();
        let mut symptoms = Vec::from_iter(mistake.iter().map(|mistake| mistake.symptom.clone()));
        symptoms.extend(self.symptoms(case).into_iter().map(String::from));
        let (Self { session, stdout, stderr, .. }, detail) = (self, lines.join("\n"));
        Ok(Outcome {
            verdict,
            cause: Some(blame),
            rule: rule.unwrap_or_default(),
            detail,
            symptoms,
            scene: None,
            error,
            stdout,
            stderr,
            session: Some(session),
            at: mistake.map(|mistake| mistake.at),
        })
    }

    /// Which of the client's decision, its status and its text are wrong.
    fn symptoms(&self, case: &CheckSection) -> Vec<&'static str> {
        let mut symptoms = Vec::new();
        if self.wrong_decision(case.answer, false).is_some() {
            symptoms.push(if case.answer == ExpectedAnswer::Accept {
                "refuses"
            } else {
                "approves"
            });
        }
        if let Some(result) = self.result() {
            if !case.status.0.contains(&result.status) {
                symptoms.push("status");
            } else if case.objection(result).is_some() || self.has_garbled() {
                symptoms.push("text");
            }
        }
        symptoms
    }

    fn has_garbled(&self) -> bool {
        self.result().is_some_and(|result| Heard::of(&self.session).garbling(result).is_some())
    }

    fn without_result(&self) -> (Verdict, Cause, String) {
        let hang = |how: String| {
            (Verdict::Hang, Cause::Silence, format!("the driver wrote no result, and {how}"))
        };
        let has_lost_server = self.session.records[..self.witnessed]
            .iter()
            .any(|record| matches!(record.body, Body::Exit { code, .. } if code != Some(0)));
        match (&self.result, &self.end) {
            (Some(Err(error)), End::Exited(_)) => (
                Verdict::Crash,
                Cause::Driver,
                format!("$CONFORM_RESULT is not {{\"status\", \"text\"}}: {error}"),
            ),
            // A runtime such as Node exits once nothing is left that could wake it.
            (_, End::Exited(status))
                if status.code() == Some(UNSETTLED) || (status.success() && has_lost_server) =>
            {
                hang(format!(
                    "ended ({status}) while it was still waiting, as for a promise that never settles"
                ))
            }
            (_, End::Exited(status)) => {
                let blame = if status.success() { Cause::Driver } else { Cause::Error };
                (
                    Verdict::Crash,
                    blame,
                    format!("the driver ended ({status}) and wrote nothing to $CONFORM_RESULT"),
                )
            }
            (_, End::Silent(wait)) if self.witnessed == 0 => hang(format!(
                "had not started codex after {wait:?}; --timeout sets a third of that"
            )),
            (_, End::Silent(wait)) => hang(format!("was ended after {wait:?} of silence")),
            (_, End::Overflow(why)) => (Verdict::Fail, Cause::Request, why.clone()),
            (_, End::Capped(cap)) => {
                hang(format!("was still busy after {cap:?}, the most that a case may take"))
            }
        }
    }

    fn objection(
        &self,
        case: &CheckSection,
        result: &DriverResult,
        control: Option<&Self>,
    ) -> Option<(Cause, String)> {
        let heard = Heard::of(&self.session);
        let blame = if result.status == TurnStatus::Error { Cause::Error } else { Cause::Outcome };
        let wrong = case
            .objection(result)
            .or_else(|| heard.garbling(result))
            .or_else(|| unlike(&heard, result, case.like.as_ref()?, control?));
        let answer =
            self.wrong_decision(case.answer, wrong.is_none()).map(|what| (Cause::Answer, what));
        answer
            .or(wrong.map(|what| (blame, what)))
            .or_else(|| Some((Cause::Driver, heard.guess(case, result)?)))
    }

    /// The first answer that is not as the case wants. With `is_due`, so is having none.
    fn wrong_decision(&self, wanted: ExpectedAnswer, is_due: bool) -> Option<String> {
        let answers =
            exchanges(&self.session.records).filter(|said| said.is_response_of(Side::Client));
        let answers: Vec<_> = answers.filter_map(|said| said.record.json()).collect();
        let must = match wanted {
            ExpectedAnswer::Any => return None,
            _ if answers.is_empty() => {
                return is_due.then(|| "the client never answered the server's request".into());
            }
            ExpectedAnswer::Accept => "must",
            ExpectedAnswer::Refuse => "must not",
        };
        let answer =
            answers.iter().find(|answer| approves(answer) != (wanted == ExpectedAnswer::Accept))?;
        Some(format!(
            "the request {must} be approved; the answer was {}",
            shorten(&answer.to_string(), 200)
        ))
    }

    /// Whether it was ended while a question was open. The guide asks a driver only to accept approvals.
    fn awaits_person(&self) -> bool {
        let mut open = Exchanges::default();
        self.session.records.iter().for_each(|record| drop(open.take(0, record)));
        matches!(self.end, End::Silent(_))
            && open.0.values().any(|request| Method::of(&request.method).role() == Role::Question)
    }

    /// What codex said, if it ended at once each time that it was started.
    fn refused_launch(&self) -> Option<String> {
        let has_served = self
            .session
            .records
            .iter()
            .any(|record| matches!(record.frame(), Some((Side::Server, _))));
        self.session.records.iter().filter(|_| !has_served).find_map(|record| match &record.body {
            Body::Stderr(line) => Some(String::from_utf8_lossy(line).into_owned())
                .filter(|line| line.to_lowercase().starts_with("error: ")),
            _ => None,
        })
    }

    fn last_frame(&self) -> Option<String> {
        let said = exchanges(&self.session.records[..self.witnessed])
            .filter(|said| said.from == Side::Server)
            .last()?;
        let (what, bytes) = (
            if said.frame.method().is_some() { "" } else { "the response to " },
            said.record.frame()?.1,
        );
        let frame = shorten(&one_line(&String::from_utf8_lossy(bytes)), 300);
        Some(format!(
            "the last frame that the client was sent is {what}{}: {frame}",
            said.method_name()
        ))
    }
}

/// How an error shows that the client stumbled, where it reports the same failure in known words otherwise.
fn unlike(heard: &Heard, result: &DriverResult, name: &str, control: &Evidence) -> Option<String> {
    let quotes = |result: &DriverResult, heard: &Heard| {
        heard
            .failure
            .as_ref()
            .zip(result.text.as_ref())
            .is_some_and(|(why, text)| text.contains(why))
    };
    let usual = control.result().filter(|usual| usual.status != TurnStatus::Completed)?;
    let is_same = usual.status == result.status
        && quotes(result, heard) >= quotes(usual, &Heard::of(&control.session));
    let [own, usual_text] =
        [result, usual].map(|one| shorten(one.text.as_deref().unwrap_or_default(), 200));
    (!is_same).then(|| format!("the client raised {own:?}; on {name}, which differs only in that, it reports {} {usual_text:?}", usual.status))
}
