//! Puts failures with one cause together, as one finding.
//!
//! Read it in this order. `event` says what each record of a session is, and `circumstances` what state
//! it came in. `symptom` says what is wrong, `focus` which record set that off, and `first_fault`
//! whether something went wrong before. `evidence` keeps all that for one case, and `grouping`
//! compares the cases of a run.

mod circumstances;
mod error_text;
mod event;
mod evidence;
mod first_fault;
mod focus;
mod grouping;
mod symptom;

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use self::evidence::Fault;
pub use self::evidence::{Evidence, Observed, ReportedError};
pub use self::focus::Focus;
use self::focus::{Suspect, UNUSUAL};
pub use self::symptom::Symptom;
use super::{CaseResult, Outcome, Report, Standing, first_case};
use crate::protocol::Rule;

/// The failures that have one cause.
pub struct Finding<'a> {
    pub id: &'a str,
    /// The one to show it on.
    pub case: &'a CaseResult,
    /// In the order of the report.
    pub others: Vec<&'a CaseResult>,
}

impl<'a> Finding<'a> {
    pub fn cases(&self) -> impl Iterator<Item = &'a CaseResult> {
        [self.case].into_iter().chain(self.others.clone())
    }

    pub fn heading(&self) -> &'a str {
        self.case.outcome.heading()
    }

    /// Whether real codex has been seen to bring it about.
    pub fn is_seen(&self) -> bool {
        self.cases().any(|case| case.seen)
    }

    /// Whether the expected-failures file has all its cases.
    pub fn is_expected(&self) -> bool {
        self.case.standing() == Standing::Expected
    }
}

impl Report {
    /// New ones first. Among those, the ones that real traffic brings about, and then the widest.
    pub fn findings(&self) -> Vec<Finding<'_>> {
        let mut groups: BTreeMap<&str, Vec<&CaseResult>> = BTreeMap::new();
        for case in &self.cases {
            if let Some(id) = &case.finding {
                groups.entry(id).or_default().push(case);
            }
        }
        let mut findings = Vec::new();
        for (id, mut others) in groups {
            let rank = |index: &usize| {
                let case = others[*index];
                (case.standing() == Standing::Expected, precedence(case))
            };
            let case = others.remove((0..others.len()).min_by_key(rank).unwrap_or_default());
            findings.push(Finding { id, case, others });
        }
        findings.sort_by_key(|one| {
            (one.is_expected(), !one.is_seen(), usize::MAX - one.others.len(), &one.case.name)
        });
        findings
    }

    /// Gives each failure its finding, its heading and its focus. `baselines` have run too, and need not be in the report.
    pub(super) fn find_causes(&mut self, baselines: &[CaseResult]) {
        let mut ids = BTreeSet::new();
        let mut groups = grouping::groups(&self.cases, baselines);
        for group in &mut groups {
            group.sort_by_key(|member| precedence(&self.cases[member.case]));
        }
        groups.sort_by_key(|group| precedence(&self.cases[group[0].case]));
        for group in groups {
            let first = &group[0];
            let id = new_id(&first.fault, &self.cases[first.case], &mut ids);
            // An error says nothing of a rule, so each case has offered its own.
            let rules = group.iter().filter_map(|member| self.cases[member.case].outcome.rule);
            let shared_rule = commonest(&Vec::from_iter(rules));
            let is_raised = first.fault.is_raised;
            let rule = if is_raised { shared_rule } else { self.cases[first.case].outcome.rule };
            for member in group {
                let case = &mut self.cases[member.case];
                case.finding = Some(id.clone());
                case.finding_rule = rule;
                case.outcome.take_fault(&member.fault);
                if member.fault.is_raised {
                    case.outcome.rule = shared_rule;
                }
            }
        }
    }

    /// The indexes of failures that are still to be seen on a new process, so that each finding has one that was.
    pub(super) fn unconfirmed_findings(&self, baselines: &[CaseResult]) -> Vec<usize> {
        let groups = grouping::groups(&self.cases, baselines).into_iter();
        let cases = groups.map(|group| Vec::from_iter(group.iter().map(|member| member.case)));
        let is_unconfirmed = |case: &usize| self.cases[*case].outcome.is_unconfirmed;
        let unconfirmed = cases.filter(|cases| cases.iter().all(is_unconfirmed));
        let best =
            |cases: Vec<usize>| cases.into_iter().min_by_key(|case| precedence(&self.cases[*case]));
        unconfirmed.filter_map(best).collect()
    }

    /// For failures that are known to have different causes.
    pub(super) fn keep_failures_apart(&mut self) {
        let mut ids = BTreeSet::new();
        for case in self.cases.iter_mut().filter(|case| case.outcome.verdict.is_failure()) {
            let fault = grouping::first_fault(&case.outcome, &[]);
            case.finding = Some(new_id(&fault, case, &mut ids));
            case.outcome.take_fault(&fault);
        }
    }
}

impl Outcome {
    /// Words that are the same whenever a case does not pass for this reason.
    pub fn fault(&self) -> String {
        if !self.verdict.is_failure() {
            return format!("{} {}", self.verdict, self.detail);
        }
        let fault =
            self.evidence.faults.first().cloned().unwrap_or_else(|| Fault::of_outcome(self));
        match fault.suspects.first() {
            // Each case has its own name for what no codex sends yet.
            Some(Suspect { focus, shape }) if focus.why == UNUSUAL && !fault.is_telling => {
                format!("{} {:?}", fault.symptom, shape.kind)
            }
            _ => fault.identity(),
        }
    }
}

/// The least is the best case to show a finding on: the shortest, among those of real traffic if there are any.
fn precedence(case: &CaseResult) -> (bool, bool, usize, usize, String, String) {
    let steps = case.outcome.bug_report.as_ref().map_or(0, |report| report.steps.len());
    let is_plain = case.name == first_case::NAME;
    let length = case.outcome.evidence.length;
    (!is_plain, !case.seen, length, steps, case.name.clone(), case.codex.clone())
}

/// It depends on the fault alone, unless another finding has one just like it.
fn new_id(fault: &Fault, case: &CaseResult, taken: &mut BTreeSet<String>) -> String {
    let mut words = fault.identity();
    loop {
        let id = hex::encode(&Sha256::digest(&words)[..4]);
        if taken.insert(id.clone()) {
            return id;
        }
        words += &format!(" {}", case.name);
    }
}

fn commonest(rules: &[Rule]) -> Option<Rule> {
    let count = |rule: &&Rule| rules.iter().filter(|other| other == rule).count();
    rules.iter().rev().max_by_key(count).copied()
}
