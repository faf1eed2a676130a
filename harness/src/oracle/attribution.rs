//! Names the rule that a violation comes down to. That is the case's own only if it is the cause.

use super::{Cause, Verdict, Violation};
use crate::protocol::{Rule, Topic};

/// `case_rules` are those that the case is about, the chief one first.
pub fn broken_rule(violation: &Violation, case_rules: &[Rule]) -> Option<Rule> {
    if violation.cause == Cause::Request {
        return violation.rule;
    }
    if violation.cause == Cause::Answer && violation.frame.is_some() {
        // Where the request is one to refuse, that is what the answer has got wrong.
        return if case_rules.contains(&Rule::UNK_2) { Some(Rule::UNK_2) } else { violation.rule };
    }
    let is_symptom = matches!(violation.cause, Cause::Outcome | Cause::Error | Cause::Start)
        || violation.verdict == Verdict::Hang;
    if is_symptom
        && let Some(chief) = case_rules.first()
        && explains(*chief, violation.rule)
    {
        return Some(*chief);
    }
    if violation.cause == Cause::Error && violation.rule.is_none() {
        return rule_about_coping(case_rules);
    }
    violation.rule
}

/// Where the server does something odd on the wire, whatever goes wrong comes of that.
fn explains(chief: Rule, symptom: Option<Rule>) -> bool {
    match chief {
        Rule::TURN_6 => symptom == Some(Rule::TURN_2),
        Rule::WIRE_5 | Rule::WIRE_8 => false,
        _ => {
            chief.is_must && matches!(chief.topic(), Topic::UsersOwn | Topic::Unknown | Topic::Wire)
        }
    }
}

/// An error says that the client could not cope with something. Only some rules are about coping.
fn rule_about_coping(case_rules: &[Rule]) -> Option<Rule> {
    let musts = || case_rules.iter().copied().filter(|rule| rule.is_must);
    let is_about_transport = |rule: &Rule| {
        *rule == Rule::TURN_4 || (rule.topic() == Topic::Wire && *rule != Rule::WIRE_8)
    };
    let unknown = musts().find(|rule| rule.topic() == Topic::Unknown);
    unknown.or_else(|| musts().find(is_about_transport))
}
