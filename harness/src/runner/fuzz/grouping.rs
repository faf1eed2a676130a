//! Tells the causes of failures apart, with nothing to go by but plans and symptoms.

use std::collections::BTreeSet;

use codex_projection::fuzzing::{Plan, Theme};

use crate::oracle::{Cause, Verdict};
use crate::protocol::Rule;
use crate::runner::CaseResult;

/// What shows of a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Symptom {
    verdict: Verdict,
    cause: Option<Cause>,
    /// The member of the view that is wrong.
    member: Option<&'static str>,
    rule: Option<Rule>,
}

/// A symptom, and the themes without which it does not show.
pub struct Group {
    symptom: Symptom,
    pub themes: BTreeSet<Theme>,
}

impl Symptom {
    /// None unless it is a failure.
    pub fn of(result: &CaseResult) -> Option<Self> {
        let outcome = &result.outcome;
        if !outcome.verdict.is_failure() {
            return None;
        }
        let mut member = None;
        if let (Some(Cause::Outcome), Some(report)) = (outcome.cause, &outcome.bug_report) {
            member = report.view.iter().find(|one| one.violation.is_some()).map(|one| one.member);
        }
        Some(Self { verdict: outcome.verdict, cause: outcome.cause, member, rule: outcome.rule })
    }

    /// One bug breaks several rules, as the session around it differs, and shows in several members.
    pub fn resembles(self, other: Self) -> bool {
        self.verdict == other.verdict
            && self.cause == other.cause
            && (self.rule == other.rule || (self.member.is_some() && self.member == other.member))
    }
}

impl Group {
    /// `plan` must have been shrunk.
    pub fn new(symptom: Symptom, plan: &Plan) -> Self {
        Self { symptom, themes: plan.themes() }
    }

    pub fn explains(&self, symptom: Symptom, plan: &Plan) -> bool {
        self.symptom.resembles(symptom) && self.themes.is_subset(&plan.themes())
    }

    pub fn looks_like(&self, other: &Self) -> bool {
        self.symptom.resembles(other.symptom)
    }

    pub fn is_one_with(&self, other: &Self) -> bool {
        let own = &self.themes;
        let others = &other.themes;
        let is_hidden = own.intersection(others).any(|theme| theme.hides_its_cause());
        (is_hidden || self.looks_like(other)) && (own.is_subset(others) || others.is_subset(own))
    }
}
