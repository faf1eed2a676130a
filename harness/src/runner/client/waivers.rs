//! The rules that a user has waived. A case goes on past a view that breaks one, to find what else is wrong.

use crate::oracle::{MemberComparison, Violation, broken_rule};
use crate::protocol::Rule;
use crate::runner::BugReport;

#[derive(Default)]
pub struct Waivers {
    rules: Vec<Rule>,
    /// Those that the case is about, since a violation may be put down to one of them.
    case_rules: Vec<Rule>,
    /// The own rules of the violations that have been passed over.
    passed_over: Vec<Option<Rule>>,
    /// The first of those. It is the case's verdict, unless another comes.
    pub first: Option<(Violation, BugReport)>,
}

impl Waivers {
    pub fn new(rules: &[Rule], case_rules: Vec<Rule>) -> Self {
        Self { rules: rules.into(), case_rules, ..Self::default() }
    }

    pub fn cover(&self, violation: &Violation) -> bool {
        broken_rule(violation, &self.case_rules).is_some_and(|rule| self.rules.contains(&rule))
    }

    pub fn would_pass_over(&self, violation: &Violation) -> bool {
        self.cover(violation) && !self.passed_over.contains(&violation.rule)
    }

    pub fn pass_over(&mut self, violation: &Violation, report: &BugReport) {
        self.passed_over.push(violation.rule);
        self.first.get_or_insert_with(|| (violation.clone(), report.clone()));
    }

    /// Takes out the violations that have been passed over.
    pub fn clear(&self, members: &mut [MemberComparison]) {
        for member in members {
            member.violation.take_if(|violation| self.passed_over.contains(&violation.rule));
        }
    }
}
