//! Sets a view beside what it must be, member by member.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};

use super::table::{self, Cell};
use super::view::{ChildView, MessageView};
use super::{Cause, ExpectedView, View, Violation, compare_work};
use crate::case::{Capability, TurnStatus};
use crate::platform::terminal::shorten;
use crate::protocol::Rule;

pub(super) const ANY: &str = "any";

/// One member of a view.
#[derive(Clone, Debug, Serialize)]
pub struct MemberComparison {
    pub member: &'static str,
    pub expected: Vec<String>,
    pub actual: Vec<String>,
    #[serde(rename = "fault", serialize_with = "message_of")]
    pub violation: Option<Violation>,
}

impl ExpectedView<'_> {
    /// Compares the members that a driver with these capabilities has.
    pub fn compare(&self, view: &View, can: &BTreeSet<Capability>) -> Vec<MemberComparison> {
        let mut members = vec![self.compare_busy(view), self.compare_outcome(view)];
        if let Some(text) = &view.joined_text {
            members.push(self.compare_joined_text(view, text));
            return members;
        }
        let has_messages = can.contains(&Capability::Messages);
        if has_messages {
            members.push(self.compare_messages(view, can.contains(&Capability::Streaming)));
        }
        if view.reply.is_some() || !has_messages {
            members.push(self.compare_reply(view));
        }
        if can.contains(&Capability::Cards) {
            members.push(self.compare_cards(view));
        }
        if can.contains(&Capability::Children) {
            members.push(self.compare_children(view));
        }
        if can.contains(&Capability::Tokens) {
            members.push(self.compare_tokens(view));
        }
        if can.contains(&Capability::Tools) {
            members.push(compare_work::tools(self.tools.as_ref(), view));
        }
        if can.contains(&Capability::Asks) && can.contains(&Capability::Cards) {
            members.push(compare_work::asks(self.asks.as_ref(), view));
        }
        if can.contains(&Capability::Error) {
            members.push(compare_work::error(self.error.as_ref(), view));
        }
        if can.contains(&Capability::Steps) {
            members.push(compare_work::steps(self.steps.as_ref(), view));
        }
        members
    }

    fn compare_busy(&self, view: &View) -> MemberComparison {
        let expected = match self.busy {
            _ if view.omits_busy => return MemberComparison::free("busy", "null"),
            None => return MemberComparison::free("busy", view.busy),
            Some(expected) => expected,
        };
        let violation = match (expected.is_busy, view.busy) {
            (true, false) => Some("the chat is idle, though its turn is not over"),
            (false, true) => Some("the chat is still busy"),
            _ => None,
        };
        let violation = violation.map(|message| Violation::in_view(expected.rule, message));
        MemberComparison::new("busy", expected.is_busy, view.busy, violation)
    }

    fn compare_outcome(&self, view: &View) -> MemberComparison {
        let member = if view.joined_text.is_some() { "status" } else { "outcome" };
        let actual = or_null(view.outcome);
        let expected = match &self.outcome {
            Some(expected) if !view.busy && !view.omits_outcome => expected,
            _ => return MemberComparison::free(member, actual),
        };
        let words = BTreeSet::from_iter(expected.allowed.iter().copied().map(or_null));
        let wanted = Vec::from_iter(words).join(" or ");
        if expected.allowed.contains(&view.outcome) {
            return MemberComparison::new(member, wanted, actual, None);
        }
        let mut message = format!("the {member} is {actual}, and must be {wanted}");
        if let Some(text) = &view.joined_text {
            message += &format!("; the text is {:?}", shorten(text, 200));
        }
        // A one-turn driver's `error` says that its client raised one, and the text is the message.
        let has_raised = view.joined_text.is_some() && view.outcome == Some(TurnStatus::Error);
        let violation = match has_raised {
            true => Violation::fail(Cause::Error, message),
            false => Violation::in_view(expected.rule, message),
        };
        MemberComparison::new(member, wanted, actual, Some(violation))
    }

    /// The text goes with the outcome, so it is judged only beside a right one.
    fn compare_joined_text(&self, view: &View, text: &str) -> MemberComparison {
        let actual = vec![Cell::text(Some(text))];
        match (&self.joined_text, view.outcome) {
            (Some(expected), Some(status)) if expected.check.status.0.contains(&status) => {
                let replies = Vec::from_iter(expected.check.reply.0.iter().map(|one| one.expand()));
                let wanted = replies.iter().map(|reply| Cell::text(Some(reply))).collect();
                MemberComparison::of_texts("text", wanted, actual, expected.violation(status, text))
            }
            _ => MemberComparison::of_texts("text", vec![Cell::word(ANY)], actual, None),
        }
    }

    fn compare_messages(&self, view: &View, is_streaming: bool) -> MemberComparison {
        fn shown(row: &MessageView) -> Cell<'_> {
            Cell::labelled(row.role.as_deref().unwrap_or_default(), row.text.as_deref())
        }
        let wanted = self.transcript.rows(is_streaming).map(|row| Cell {
            is_optional: row.is_optional,
            ..Cell::labelled(row.role, Some(row.text))
        });
        let violation = match &view.messages {
            Some(rows) => self.transcript.violation(rows, is_streaming),
            None => missing("messages"),
        };
        let actual = view.messages.iter().flatten().map(shown).collect();
        MemberComparison::of_texts("messages", wanted.collect(), actual, violation)
    }

    fn compare_reply(&self, view: &View) -> MemberComparison {
        let actual = vec![Cell::text(view.reply.as_deref())];
        let expected = match &self.reply {
            Some(expected) if !view.busy => expected,
            _ => return MemberComparison::of_texts("reply", vec![Cell::word(ANY)], actual, None),
        };
        let mut violation = expected.violation(view.reply.as_deref());
        if let Some(violation) = &mut violation
            && view.reply.is_none()
            && view.messages.is_some()
        {
            violation.message +=
                "; `messages` can take its place only if `can` in the hello has that word";
        }
        let wanted = vec![Cell::text(Some(expected.answer()))];
        MemberComparison::of_texts("reply", wanted, actual, violation)
    }

    fn compare_cards(&self, view: &View) -> MemberComparison {
        let Some(expected) = &self.cards else {
            return MemberComparison::free("cards", or_null(view.cards));
        };
        let wanted = match expected.count.clone().into_inner() {
            (fewest, most) if fewest == most => most.to_string(),
            (fewest, most) => format!("{fewest} to {most}"),
        };
        let violation = match view.cards {
            None => missing("cards"),
            Some(count) if expected.count.contains(&count) => None,
            Some(count) => {
                let message = format!("the number of cards is {count}, and must be {wanted}");
                Some(Violation::in_view(expected.rule, message))
            }
        };
        MemberComparison::new("cards", wanted, or_null(view.cards), violation)
    }

    fn compare_children(&self, view: &View) -> MemberComparison {
        fn cell(is_busy: Option<bool>, text: Option<&str>) -> Cell<'_> {
            let state = match is_busy {
                Some(true) => "busy",
                Some(false) => "idle",
                None => "busy or idle",
            };
            Cell::labelled(state, text)
        }
        fn shown(child: &ChildView) -> Cell<'_> {
            cell(Some(child.busy), child.text.as_deref())
        }
        let wanted = match &self.children {
            Some(all) => {
                all.declared.iter().map(|one| cell(one.is_busy, Some(one.text()))).collect()
            }
            None => vec![Cell::word(ANY)],
        };
        let violation = match &view.children {
            Some(shown) => self.children.as_ref().and_then(|children| children.violation(shown)),
            None => missing("children"),
        };
        let actual = view.children.iter().flatten().map(shown).collect();
        MemberComparison::of_texts("children", wanted, actual, violation)
    }

    fn compare_tokens(&self, view: &View) -> MemberComparison {
        let actual = or_null(view.tokens);
        let Some(expected) = self.tokens else { return MemberComparison::free("tokens", actual) };
        let mut violation = None;
        if view.tokens != Some(expected) {
            let message = format!("the token count is {actual}, and must be {expected}");
            violation = Some(Violation::in_view(Rule::TOK_1, message));
        }
        MemberComparison::new("tokens", expected, actual, violation)
    }
}

impl MemberComparison {
    /// The violation of the first member that is wrong. Its symptoms are all that are.
    pub fn first_violation(members: &[Self]) -> Option<Violation> {
        let wrong = || members.iter().filter(|one| one.violation.is_some());
        let first = wrong().next()?.violation.clone()?;
        Some(Violation { symptoms: wrong().map(|one| one.member.into()).collect(), ..first })
    }

    fn new(
        member: &'static str,
        expected: impl ToString,
        actual: impl ToString,
        violation: Option<Violation>,
    ) -> Self {
        let [expected, actual] = [expected.to_string(), actual.to_string()].map(|one| vec![one]);
        Self { member, expected, actual, violation }
    }

    pub(super) fn of_texts(
        member: &'static str,
        expected: Vec<Cell<'_>>,
        actual: Vec<Cell<'_>>,
        violation: Option<Violation>,
    ) -> Self {
        let [expected, actual] = table::columns(&expected, &actual, violation.as_ref());
        Self { member, expected, actual, violation }
    }

    /// For a member that may be anything.
    fn free(member: &'static str, actual: impl ToString) -> Self {
        Self::new(member, ANY, actual, None)
    }
}

pub(super) fn missing(member: &str) -> Option<Violation> {
    let message = format!("the driver's hello has `{member}`, and its view does not");
    Some(Violation::fail(Cause::Driver, message))
}

fn or_null(value: Option<impl ToString>) -> String {
    value.map_or("null".into(), |value| value.to_string())
}

fn message_of<S: Serializer>(
    violation: &Option<Violation>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    violation.as_ref().map(|violation| &violation.message).serialize(serializer)
}
