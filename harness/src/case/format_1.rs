//! Reads a scenario of format 1, in which the rules that an app case cited also said what it needs and does.

use super::{AppSection, Capability};
use crate::protocol::{Rule, Topic};

/// Writes into `app` what its `rules` stood for, the chief one first.
pub(super) fn migrate(app: &mut AppSection, rules: &[Rule], is_plan: bool) {
    app.closes |= rules.contains(&Rule::WIRE_8);
    // A plan's rule is the one that some app broke, with whatever that app can show.
    if !is_plan {
        app.needs.0.extend(rules.first().copied().and_then(member_that_shows));
    }
}

/// The member of the view without which a case about `rule` shows nothing.
fn member_that_shows(rule: Rule) -> Option<Capability> {
    const SHOWN_BY_ANY_VIEW: [Rule; 5] =
        [Rule::MSG_3, Rule::MSG_9, Rule::APR_7, Rule::KID_2, Rule::KID_3];
    match rule.topic() {
        _ if SHOWN_BY_ANY_VIEW.contains(&rule) => None,
        Topic::Message | Topic::Cursor => Some(Capability::Messages),
        Topic::Approval => Some(Capability::Cards),
        Topic::Child => Some(Capability::Children),
        Topic::Tokens => Some(Capability::Tokens),
        _ => None,
    }
}
