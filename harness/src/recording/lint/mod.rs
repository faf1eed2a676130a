//! Finds which side of a recording was at fault: against the schema, and against the rules that the
//! wire can show.

mod answers;
pub mod command;

use std::{collections::HashMap, fmt};

use anyhow::Result;
use codex_projection::{Body, Frame, Header, Record, RpcError, Side, surface};
use serde::Serialize;
use serde_json::Value;

use self::answers::AnswerTracker;
use super::ellipsis;
use crate::codex::param_site;
use crate::codex::schema::{Flaw, Validator};
use crate::protocol::payload::ENVELOPE;
use crate::protocol::{Exchanges, PairedFrame, Rule};

/// Something that is wrong, or unusual.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remark {
    pub line: u64,
    pub severity: Severity,
    pub side: Offender,
    /// None for a difference from the schema that breaks no rule.
    pub rule: Option<Rule>,
    /// Into the frame. Empty for the whole of it.
    pub pointer: String,
    pub message: String,
    /// A warning or a note stands for its repeats too.
    pub count: u64,
}

/// Whom a remark is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Offender {
    /// Neither side: the log that was imported lacks something.
    Log,
    #[serde(untagged)]
    Side(Side),
}

impl PartialEq<Side> for Offender {
    fn eq(&self, side: &Side) -> bool {
        *self == Self::Side(*side)
    }
}

impl fmt::Display for Offender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    /// Nothing is wrong, unless it is a misspelling.
    Note,
}

impl Remark {
    fn error(line: u64, side: Side, rule: Option<Rule>, pointer: &str, message: String) -> Self {
        let severity = Severity::Error;
        let pointer = pointer.into();
        Self { line, severity, side: Offender::Side(side), rule, pointer, message, count: 1 }
    }

    fn of_log(line: u64, pointer: &str, message: &str) -> Self {
        Self {
            line,
            severity: Severity::Note,
            side: Offender::Log,
            rule: None,
            pointer: pointer.into(),
            message: message.into(),
            count: 1,
        }
    }

    fn only_a_warning_if(self, is_excused: bool) -> Self {
        Self { severity: if is_excused { Severity::Warning } else { self.severity }, ..self }
    }
}

/// Takes the records of one recording in order.
pub struct Linter<'a> {
    validator: Validator<'a>,
    /// Nothing but the client's answers is validated.
    is_for_answers: bool,
    /// The schema is that of the recording's own version of codex.
    is_exact: bool,
    /// The recording was imported, so a person may have shortened its frames.
    is_of_log: bool,
    answers: AnswerTracker,
    findings: Remarks,
    /// What is wrong with each open request of the client, by line. Codex's response says if it matters.
    pending: HashMap<usize, Vec<Remark>>,
    open: Exchanges,
}

#[derive(Default)]
struct Remarks {
    list: Vec<Remark>,
    repeated: HashMap<(String, String), usize>,
}

impl Remarks {
    fn warn(&mut self, line: u64, side: Side, pointer: &str, message: String) {
        self.push(Remark::error(line, side, None, pointer, message).only_a_warning_if(true));
    }

    fn push(&mut self, finding: Remark) {
        // One note is for every element of a list.
        let place = if finding.severity == Severity::Note { "" } else { &finding.pointer };
        let key = (place.to_owned(), finding.message.clone());
        match (finding.severity, self.repeated.get(&key)) {
            (Severity::Error, _) => {}
            (_, Some(first)) => return self.list[*first].count += 1,
            (_, None) => drop(self.repeated.insert(key, self.list.len())),
        }
        self.list.push(finding);
    }
}

impl<'a> Linter<'a> {
    /// A linter for the client's answers alone.
    pub fn for_answers(validator: Validator<'a>) -> Self {
        Self { is_for_answers: true, ..Self::new(validator, true) }
    }

    pub fn new(validator: Validator<'a>, is_exact: bool) -> Self {
        Self {
            validator,
            is_for_answers: false,
            is_exact,
            is_of_log: false,
            answers: AnswerTracker::default(),
            findings: Remarks::default(),
            pending: HashMap::new(),
            open: Exchanges::default(),
        }
    }

    /// The same, for the records that follow `header`.
    pub fn following(self, header: &Header) -> Self {
        Self { is_of_log: header.origin == "import", ..self }
    }

    pub fn take(&mut self, line: u64, record: &Record<'_>) -> Result<()> {
        let paired = self.open.take(line as usize, record);
        match (&record.body, &paired) {
            (Body::Frame { bytes, .. }, _) if bytes.trim_ascii().is_empty() => return Ok(()),
            (Body::Frame { from, bytes }, None) => {
                let why = Frame::parse(bytes).err().map(|why| format!("the line is {why}"));
                // A killed process stops in the middle of a line, and a tool can log a stray one.
                let is_whole = matches!(bytes.trim_ascii(), [.., b'}'] | [.., b'}', b']']);
                let finding = Remark::error(line, *from, None, "", why.unwrap_or_default());
                self.findings.push(finding.only_a_warning_if(!is_whole));
            }
            (Body::Gap { length: 0, .. }, _) => {
                let message = "the log has a gap: a frame is shortened, or some are left out";
                self.findings.push(Remark::of_log(line, "", message));
            }
            (Body::Gap { from, length }, _) => {
                let message = format!("a frame of {length} bytes was too long to record");
                self.findings.warn(line, *from, "", message);
            }
            _ => {}
        }
        self.answers.take(line, record, paired.as_ref(), &mut self.open, &mut self.findings);
        paired.map_or(Ok(()), |paired| self.validate(line, &paired))
    }

    /// The findings, by line. The linter is then ready for another recording.
    pub fn finish(&mut self) -> Vec<Remark> {
        std::mem::take(&mut self.answers)
            .finish(&mut std::mem::take(&mut self.open), &mut self.findings);
        let mut pending: Vec<_> = self.pending.drain().flat_map(|(_, pending)| pending).collect();
        pending.sort_by_key(|finding| finding.line);
        pending.into_iter().for_each(|finding| self.findings.push(finding));
        let mut findings = std::mem::take(&mut self.findings).list;
        findings.sort_by_key(|finding| finding.line);
        findings
    }

    fn validate(&mut self, line: u64, paired: &PairedFrame<'_>) -> Result<()> {
        if self.is_for_answers && !paired.is_response_of(Side::Client) {
            return Ok(());
        }
        let json = paired.record.json().unwrap_or_default();
        if matches!(paired.frame, Frame::Response { outcome: Err(_), .. }) {
            self.check_error(line, paired, &json);
        }
        self.note_unknown_fields(line, paired, &json);
        self.check_schema(line, paired, &json)?;
        self.settle_pending(paired);
        Ok(())
    }

    /// Whether a person has cut the value out of the log. One mark can stand for all the members that are missing.
    fn is_shortened(&self, json: &Value, pointer: &str) -> bool {
        self.is_of_log && ellipsis::shortens(json.pointer(pointer).unwrap_or(json))
    }

    fn check_error(&mut self, line: u64, paired: &PairedFrame<'_>, json: &Value) {
        if self.is_shortened(json, "/error") {
            return;
        }
        let rule = rule_of_shape(paired);
        let fault =
            |message: &str| Remark::error(line, paired.from, rule, "/error", message.into());
        if !(json["error"]["code"].is_i64() && json["error"]["message"].is_string()) {
            self.findings.push(fault("an error needs an integer `code` and a string `message`"));
        }
        if let Some(result) = json.get("result") {
            let both = fault("a response has both `result` and `error`, and may have only one");
            // Some encoders write every member, and codex reads the answer all the same.
            self.findings.push(both.only_a_warning_if(result.is_null() || self.is_for_answers));
        }
    }

    fn note_unknown_fields(&mut self, line: u64, paired: &PairedFrame<'_>, json: &Value) {
        let keys = json.as_object().into_iter().flatten().map(|(key, _)| key);
        let in_envelope = keys
            .filter(|key| !ENVELOPE.contains(&key.as_str()))
            .map(|key| format!("/{}", param_site::escaped(key)));
        for pointer in in_envelope.chain(self.validator.unknown_fields(paired, json)) {
            let name = pointer.rsplit('/').next().unwrap_or_default();
            if self.is_of_log && ellipsis::is_placeholder(name) {
                continue;
            }
            let message = format!("{}: the schema has no member `{name}` here", subject(paired));
            let note = Remark::error(line, paired.from, None, &pointer, message);
            self.findings.push(Remark { severity: Severity::Note, ..note });
        }
    }

    fn check_schema(&mut self, line: u64, paired: &PairedFrame<'_>, json: &Value) -> Result<()> {
        // Codex serves these, and leaves them out of its schema.
        if surface::SUPPLEMENT.iter().any(|method| method.name == paired.method_name()) {
            return Ok(());
        }
        let mut pending = Vec::new();
        for invalid in self.validator.check_one(paired, json)? {
            let pointer = invalid.pointer.unwrap_or("/method".into());
            if self.is_shortened(json, &pointer) {
                let message = "the log has a mark in place of a value, so that is not checked";
                self.findings.push(Remark::of_log(line, &pointer, message));
                self.answers.note_gap(line, paired.record.conn);
                continue;
            }
            // Codex takes `{}` for no params, and the reverse.
            let is_mistyped = invalid.flaw == Flaw::Type && pointer != "/params";
            let may_differ_by_version =
                !is_mistyped && !self.is_exact && !paired.is_response_of(Side::Client);
            let message = format!("{}: {}", subject(paired), invalid.message);
            let finding =
                Remark::error(line, paired.from, rule_of_shape(paired), &pointer, message)
                    .only_a_warning_if(invalid.flaw == Flaw::Extra || may_differ_by_version);
            if paired.is_request_of(Side::Client) && !is_mistyped {
                pending.push(finding);
            } else {
                self.findings.push(finding);
            }
        }
        if !pending.is_empty() {
            self.pending.insert(paired.at, pending);
        }
        Ok(())
    }

    /// What was wrong with a request is only a warning if codex could read it.
    fn settle_pending(&mut self, paired: &PairedFrame<'_>) {
        let Some(request) = &paired.request else { return };
        let was_understood = match &paired.frame {
            Frame::Response { outcome, .. } => !outcome.as_ref().is_err_and(is_about_shape),
            _ => false,
        };
        for remark in self.pending.remove(&request.at).unwrap_or_default() {
            self.findings.push(remark.only_a_warning_if(was_understood));
        }
    }
}

/// The rule that a frame of the wrong shape breaks. Only a client's answer has one.
fn rule_of_shape(frame: &PairedFrame<'_>) -> Option<Rule> {
    if frame.is_response_of(Side::Client) { Some(Rule::APR_7) } else { None }
}

/// A frame, as a message names it.
fn subject(frame: &PairedFrame<'_>) -> String {
    match frame.frame {
        Frame::Response { .. } => format!("the result of {}", frame.method_name()),
        _ => frame.method_name().into(),
    }
}

/// Whether codex refused a request because it could not read it. It has one code for most refusals.
fn is_about_shape(error: &RpcError) -> bool {
    error.code == -32602 || error.message.starts_with("Invalid request")
}
