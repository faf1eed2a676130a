//! Tells of each fault on stderr when it is first met. The report has it in full, with its other cases.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{CaseResult, Report};
use crate::platform::terminal::{note, one_line, shorten};

#[derive(Default)]
pub struct EarlyFindings {
    /// By [`super::Outcome::fault`].
    told: Mutex<HashSet<String>>,
}

impl EarlyFindings {
    /// For a case that still waits. It returns the fault, if it has told of that.
    pub fn take_likely(&self, case: CaseResult) -> Option<String> {
        let fault = case.outcome.fault();
        if self.tell("likely finding", case) { Some(fault) } else { None }
    }

    /// `likely` is what [`Self::take_likely`] has returned for this case.
    pub fn take_result(&self, case: &CaseResult, likely: Option<String>) {
        let is_failure = case.outcome.verdict.is_failure();
        match likely {
            Some(_) if is_failure => {}
            Some(fault) => {
                self.told().remove(&fault);
                note(format!("no finding in {} after all: {}", case.name, case.outcome.verdict));
            }
            None if is_failure && !case.outcome.is_unconfirmed => {
                self.tell("finding", case.clone());
            }
            None => {}
        }
    }

    fn tell(&self, label: &str, case: CaseResult) -> bool {
        if !self.told().insert(case.outcome.fault()) {
            return false;
        }
        // A report has its heading, and no secret.
        let report = Report::of("check", |report| {
            report.cases.push(case);
            Ok(())
        });
        let Some(CaseResult { name, outcome, repeat, .. }) = report.cases.first() else {
            return false;
        };
        let heading = shorten(&one_line(outcome.heading()), 300);
        let rule = outcome.rule.map(|rule| format!("\n  breaks {rule}")).unwrap_or_default();
        note(format!("{label} in {name}: {heading}{rule}\n  repeat: {repeat}"));
        true
    }

    fn told(&self) -> MutexGuard<'_, HashSet<String>> {
        self.told.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
