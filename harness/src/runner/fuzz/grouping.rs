//! Tells the causes of failures apart, with nothing to go by but plans and symptoms.

use std::collections::BTreeSet;

use codex_projection::fuzzing::{Plan, Theme};

use crate::runner::CaseResult;
use crate::subject::{Cause, Verdict};

/// What shows of a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Symptom {
    verdict: Verdict,
    blame: Option<Cause>,
    /// The member of the view that is wrong.
    member: Option<&'static str>,
    rule: &'static str,
}

/// A symptom, and the themes without which it does not show.
pub struct Group {
    symptom: Symptom,
    pub themes: BTreeSet<Theme>,
}

impl Symptom {
    /// None unless it is a failure.
    pub fn of(result: &CaseResult) -> Option<Self> {
        let outcome = Some(&result.outcome).filter(|outcome| outcome.verdict.is_failure())?;
        let mut view = outcome.scene.iter().flat_map(|scene| &scene.view);
        let member = view.find(|aspect| aspect.fault.is_some()).map(|aspect| aspect.member);
        let member = member.filter(|_| outcome.cause == Some(Cause::Outcome));
        Some(Self { verdict: outcome.verdict, blame: outcome.cause, member, rule: outcome.rule })
    }

    /// One bug breaks several rules, as the session around it differs, and shows in several members.
    pub fn resembles(self, other: Self) -> bool {
        (self.verdict, self.blame) == (other.verdict, other.blame)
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
        let (own, others) = (&self.themes, &other.themes);
        let is_hidden = own.intersection(others).any(|theme| theme.hides_its_cause());
        (is_hidden || self.looks_like(other)) && (own.is_subset(others) || others.is_subset(own))
    }
}
