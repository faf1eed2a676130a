//! Finds which side of a recording was at fault: against the schema, and against the rules that the
//! wire can show.

mod conduct;

use std::collections::HashMap;

use anyhow::Result;
use codex_projection::{Body, Frame, Record, RequestId, RpcError, Side, surface};
use serde::Serialize;

use self::conduct::Conduct;
use crate::schema::{Flaw, Validator};

/// Something that is wrong, or unusual.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub line: u64,
    pub severity: Severity,
    pub side: Side,
    /// None for a difference from the schema that breaks no rule.
    pub rule: Option<&'static str>,
    /// Into the frame. Empty for the whole of it.
    pub pointer: String,
    pub message: String,
    /// A warning stands for its repeats too.
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

impl Finding {
    fn error(
        line: u64,
        side: Side,
        rule: Option<&'static str>,
        pointer: &str,
        message: String,
    ) -> Self {
        Self {
            line,
            severity: Severity::Error,
            side,
            rule,
            pointer: pointer.into(),
            message,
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
    /// Nothing but the server's requests and their answers is validated.
    is_for_answers: bool,
    /// The schema is that of the recording's own version of codex.
    is_exact: bool,
    conduct: Conduct,
    findings: Findings,
    /// What is wrong with each open request of the client. Codex's response says if it matters.
    doubts: HashMap<(u32, RequestId), Vec<Finding>>,
}

#[derive(Default)]
struct Findings {
    list: Vec<Finding>,
    warnings: HashMap<(String, String), usize>,
}

impl Findings {
    fn push(&mut self, finding: Finding) {
        let key = (finding.pointer.clone(), finding.message.clone());
        match finding.severity {
            Severity::Warning if self.warnings.contains_key(&key) => {
                return self.list[self.warnings[&key]].count += 1;
            }
            Severity::Warning => drop(self.warnings.insert(key, self.list.len())),
            Severity::Error => {}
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
            conduct: Conduct::default(),
            findings: Findings::default(),
            doubts: HashMap::new(),
        }
    }

    pub fn take(&mut self, line: u64, record: &Record<'_>) -> Result<()> {
        let frame = match &record.body {
            Body::Frame { bytes, .. } if bytes.trim_ascii().is_empty() => return Ok(()),
            Body::Frame { from, bytes } => match Frame::parse(bytes) {
                Ok(frame) => Some((*from, frame)),
                Err(why) => {
                    // A killed process stops in the middle of a line, and a tool can log a stray one.
                    let finding =
                        Finding::error(line, *from, None, "", format!("the line is {why}"));
                    self.findings.push(finding.only_a_warning_if(!matches!(
                        bytes.trim_ascii(),
                        [.., b'}'] | [.., b'}', b']']
                    )));
                    None
                }
            },
            Body::Gap { from, length } => {
                let message = format!("a frame of {length} bytes was too long to record");
                self.findings
                    .push(Finding::error(line, *from, None, "", message).only_a_warning_if(true));
                None
            }
            _ => None,
        };
        self.conduct.take(line, record, frame.as_ref(), &mut self.findings);
        frame.map_or(Ok(()), |(from, frame)| self.validate(line, record, from, &frame))
    }

    /// The findings, by line. The linter is then ready for another recording.
    pub fn finish(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.conduct).finish(&mut self.findings);
        self.validator.forget_requests();
        let mut doubts: Vec<_> = self.doubts.drain().flat_map(|(_, doubts)| doubts).collect();
        doubts.sort_by_key(|finding| finding.line);
        doubts.into_iter().for_each(|finding| self.findings.push(finding));
        let mut findings = std::mem::take(&mut self.findings).list;
        findings.sort_by_key(|finding| finding.line);
        findings
    }

    fn validate(
        &mut self,
        line: u64,
        record: &Record<'_>,
        from: Side,
        frame: &Frame<'_>,
    ) -> Result<()> {
        let is_answer = from == Side::Client && frame.method().is_none();
        let is_question = from == Side::Server && matches!(frame, Frame::Request { .. });
        if self.is_for_answers && !is_answer && !is_question {
            return Ok(());
        }
        if let Frame::Response { outcome: Err(_), .. } = frame
            && let Some(error) = record.json().map(|mut frame| frame["error"].take())
            && !(error["code"].is_i64() && error["message"].is_string())
        {
            let message = "an error needs an integer `code` and a string `message`".into();
            self.findings.push(Finding::error(
                line,
                from,
                is_answer.then_some("APR-7"),
                "/error",
                message,
            ));
        }
        let mut found = self.validator.check_next(0, record)?;
        found.retain(|invalid| {
            surface::SUPPLEMENT.iter().all(|method| method.name != invalid.method)
        });
        let mut doubts = Vec::new();
        for invalid in found {
            // Codex takes `{}` for no params, and the reverse.
            let is_mistyped =
                invalid.flaw == Flaw::Type && invalid.pointer.as_deref() != Some("/params");
            let may_differ_by_version = !is_mistyped && !self.is_exact && !is_answer;
            let subject = if frame.method().is_some() { "" } else { "the result of " };
            let message = format!("{subject}{}: {}", invalid.method, invalid.message);
            let pointer = invalid.pointer.unwrap_or("/method".into());
            let finding =
                Finding::error(line, from, is_answer.then_some("APR-7"), &pointer, message)
                    .only_a_warning_if(invalid.flaw == Flaw::Extra || may_differ_by_version);
            match (from, frame) {
                (Side::Client, Frame::Request { .. }) if !is_mistyped => doubts.push(finding),
                _ => self.findings.push(finding),
            }
        }
        let settled = match (from, frame) {
            (Side::Client, Frame::Request { id, .. }) if !doubts.is_empty() => {
                self.doubts.insert((record.conn, id.clone()), doubts).zip(Some(false))
            }
            (Side::Server, Frame::Response { id, outcome }) => {
                let was_understood =
                    outcome.as_ref().err().is_none_or(|error| !is_about_shape(error));
                self.doubts.remove(&(record.conn, id.clone())).zip(Some(was_understood))
            }
            _ => None,
        };
        if let Some((doubts, is_excused)) = settled {
            doubts
                .into_iter()
                .for_each(|doubt| self.findings.push(doubt.only_a_warning_if(is_excused)));
        }
        Ok(())
    }
}

/// Whether codex refused a request because it could not read it. It has one code for most refusals.
fn is_about_shape(error: &RpcError) -> bool {
    error.code == -32602 || error.message.starts_with("Invalid request")
}
