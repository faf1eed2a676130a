//! Takes the secrets out of a report, before any of it is printed or written.

use anyhow::Result;
use rayon::prelude::*;

use super::{CaseResult, Report};
use crate::platform::terminal::shorten;
use crate::recording::redact::{redact, text};

/// How much of the end of a program's stdout, and of its stderr, a report has.
const OUTPUT_SHOWN: usize = 4 << 10;

/// How much of each message of an agent.
const MESSAGE_SHOWN: usize = 400;

impl Report {
    /// What one case gives away is masked in all the others too.
    pub(super) fn redact(&mut self) -> Result<()> {
        self.cases.par_iter_mut().for_each(CaseResult::learn_secrets);
        self.cases.par_iter_mut().try_for_each(CaseResult::redact)?;
        for remark in self.stopped.iter_mut().chain(&mut self.note) {
            *remark = text::masked(remark);
        }
        Ok(())
    }
}

impl CaseResult {
    fn learn_secrets(&mut self) {
        if let Some(session) = &mut self.outcome.session {
            text::learn_from_records(&mut session.records);
        }
        if self.outcome.verdict.is_failure() {
            self.texts().into_iter().for_each(|text| text::learn_from(text));
        }
    }

    fn redact(&mut self) -> Result<()> {
        // It has words of the driver, and has served its purpose.
        self.outcome.evidence.keep_only_length();
        if let Some(session) = &mut self.outcome.session {
            redact(session, &[])?;
        }
        for text in self.texts().into_iter().filter(|text| !text.is_empty()) {
            *text = text::masked(text);
        }
        if let Some(report) = &mut self.outcome.bug_report {
            let withheld = report.screenshot.take_if(|one| text::masked(&one.text) != one.text);
            report.withholds_screenshot = withheld.is_some();
            report.acp.iter_mut().for_each(|line| *line = shorten(line, MESSAGE_SHOWN));
        }
        for output in [&mut self.outcome.stdout, &mut self.outcome.stderr] {
            let start = output.len().saturating_sub(OUTPUT_SHOWN);
            let start = (start..).find(|at| output.is_char_boundary(*at)).unwrap_or_default();
            output.drain(..start);
        }
        Ok(())
    }

    /// Each text that can have words of the driver or of a recording.
    fn texts(&mut self) -> Vec<&mut String> {
        let outcome = &mut self.outcome;
        let mut texts =
            vec![&mut self.repeat, &mut outcome.detail, &mut outcome.stdout, &mut outcome.stderr];
        texts.push(&mut outcome.heading);
        texts.extend(outcome.focus.as_mut().map(|focus| &mut focus.frame));
        texts.extend(&mut outcome.why_replayed);
        if let Some(report) = &mut outcome.bug_report {
            texts.extend(&mut report.steps);
            texts.extend(&mut report.frames);
            texts.extend(&mut report.acp);
            for member in &mut report.view {
                texts.extend(&mut member.expected);
                texts.extend(&mut member.actual);
                texts.extend(member.violation.as_mut().map(|violation| &mut violation.message));
            }
        }
        texts
    }
}
