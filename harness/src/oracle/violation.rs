//! What a client has done wrong, and the verdict that it earns.

use std::fmt;

use codex_projection::Recording;
use serde::Serialize;

use crate::platform::terminal::shorten;
use crate::protocol::Rule;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Pass,
    /// It ended, with the wrong result.
    Fail,
    Hang,
    /// It ended, with no result.
    Crash,
    /// The case could not be judged, or not to its end.
    Inconclusive,
    /// The driver lacks a capability that the case needs, or the version of codex does.
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// The client never sent the prompt, or whatever else its user did.
    Start,
    /// It sent a request that codex refuses, or the wrong input.
    Request,
    /// It answered a request of the server wrongly.
    Answer,
    /// It raised an error, or died.
    Error,
    Silence,
    /// It showed the wrong status or text.
    Outcome,
    /// What the driver reports is missing, unreadable or not the client's.
    Driver,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub verdict: Verdict,
    pub cause: Cause,
    pub rule: Option<Rule>,
    pub message: String,
    /// Words for what is wrong, such as the members of a view. They stay the same from run to run.
    pub symptoms: Vec<String>,
    /// The message that is doubled, missing or misplaced, as codex or the user gave it.
    pub text: Option<String>,
    /// The frame that the client should not have sent.
    pub frame: Option<BadFrame>,
    /// The driver itself has hung or ended, so it has no view to give.
    pub is_driver_lost: bool,
}

#[derive(Clone, Debug)]
pub struct BadFrame {
    /// The index of its record.
    pub record: usize,
    /// The JSON pointer to what is wrong in it. Empty for the whole frame.
    pub pointer: String,
}

impl Violation {
    /// The symptom of two texts on one line.
    pub const RUN_TOGETHER: &str = "run-together";

    pub fn fail(cause: Cause, message: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Fail,
            cause,
            rule: None,
            message: message.into(),
            symptoms: Vec::new(),
            text: None,
            frame: None,
            is_driver_lost: false,
        }
    }

    /// The client has not sent what codex waits for.
    pub fn hang(cause: Cause, message: impl Into<String>) -> Self {
        Self { verdict: Verdict::Hang, ..Self::fail(cause, message) }
    }

    pub fn driver_lost(verdict: Verdict, cause: Cause, message: impl Into<String>) -> Self {
        Self { verdict, is_driver_lost: true, ..Self::fail(cause, message) }
    }

    pub fn in_view(rule: Rule, message: impl Into<String>) -> Self {
        Self::fail(Cause::Outcome, message).under(rule)
    }

    /// Its symptom is the name of the member that `pointer` leads to.
    pub fn in_request(
        rule: Rule,
        record: usize,
        pointer: &str,
        message: impl Into<String>,
    ) -> Self {
        let member = pointer.rsplit('/').next().unwrap_or_default();
        Self::fail(Cause::Request, message).under(rule).at(record, pointer).with_symptom(member)
    }

    /// An answer that has the right shape, and the wrong decision.
    pub fn in_decision(rule: Rule, record: usize, approves: bool, message: &str) -> Self {
        let symptom = if approves { "approves" } else { "refuses" };
        Self::fail(Cause::Answer, message).under(rule).at(record, "").with_symptom(symptom)
    }

    pub fn under(self, rule: impl Into<Option<Rule>>) -> Self {
        Self { rule: rule.into(), ..self }
    }

    pub fn at(self, record: usize, pointer: &str) -> Self {
        Self { frame: Some(BadFrame { record, pointer: pointer.into() }), ..self }
    }

    pub fn with_symptom(self, symptom: &str) -> Self {
        Self { symptoms: vec![symptom.into()], ..self }
    }

    pub fn about(self, text: &str) -> Self {
        Self { text: Some(text.into()), ..self }
    }

    pub fn with_line(self, line: &str) -> Self {
        Self { message: format!("{}\n{line}", self.message), ..self }
    }

    pub fn record(&self) -> Option<usize> {
        self.frame.as_ref().map(|frame| frame.record)
    }

    /// Adds the frame to the message.
    pub fn quoting_frame(self, session: &Recording) -> Self {
        let Some(BadFrame { record, pointer }) = &self.frame else { return self };
        let frame = session.records.get(*record).and_then(|record| record.frame());
        let bytes = frame.map_or(&[][..], |(_, bytes)| bytes);
        let text = shorten(&String::from_utf8_lossy(bytes), 400);
        let line = match pointer.as_str() {
            "" => format!("in {text}"),
            pointer => format!("at {pointer} in {text}"),
        };
        self.with_line(&line)
    }

    /// One violation for this cause and for what came of it.
    pub fn followed_by(mut self, effect: Self) -> Self {
        self.symptoms.extend(effect.symptoms);
        if effect.is_driver_lost {
            self.verdict = effect.verdict;
            self.is_driver_lost = true;
        } else if effect.verdict != self.verdict {
            self.symptoms.push(effect.verdict.to_string());
        }
        self.with_line(&effect.message)
    }
}

impl Verdict {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Hang | Self::Crash)
    }

    pub fn is_judged(self) -> bool {
        self == Self::Pass || self.is_failure()
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
