//! The steps of the latest turn's plan.

use super::chat::Chat;
use super::subject::{Subject, Words};
use crate::oracle::Violation;
use crate::oracle::view::StepView;
use crate::protocol::Rule;

pub struct ExpectedSteps {
    pub steps: Vec<ExpectedStep>,
    /// History has no plan, and a screen may take it down at the end of its turn.
    pub may_be_hidden: bool,
}

pub struct ExpectedStep {
    pub text: String,
    pub is_done: bool,
}

impl ExpectedSteps {
    pub(super) fn of(chat: &Chat<'_>) -> Self {
        // A review is two turns, of which the first has the items.
        let mut latest = chat.thread.turns.iter().rev().take(2);
        let turn = latest.clone().take_while(|turn| turn.is_review).last().or(latest.next());
        let Some(turn) = turn else { return Self { steps: Vec::new(), may_be_hidden: true } };
        let step = |step: &serde_json::Value| ExpectedStep {
            text: step["step"].as_str().unwrap_or_default().into(),
            is_done: step["status"] == "completed",
        };
        let may_be_hidden =
            !turn.is_running() || turn.has_gap || turn.has_fatal_error || chat.is_stopping(turn);
        Self { steps: turn.plan.iter().map(step).collect(), may_be_hidden }
    }

    pub fn violation(&self, shown: &[StepView]) -> Option<Violation> {
        if shown.is_empty() && self.may_be_hidden {
            return None;
        }
        let message = if self.steps.is_empty() && !shown.is_empty() {
            "the latest turn has no plan, and steps are shown".into()
        } else if shown.len() != self.steps.len() {
            format!("the number of steps is {}, and must be {}", shown.len(), self.steps.len())
        } else {
            self.steps.iter().zip(shown).find_map(|(step, shown)| step.fault(shown))?
        };
        Some(Violation::in_view(Rule::TURN_13, message))
    }
}

impl ExpectedStep {
    fn fault(&self, shown: &StepView) -> Option<String> {
        let subject = Subject::new([&*self.text]);
        if !subject.may_go_unnamed
            && !subject.is_named_by(&Words::of(shown.text.as_deref().unwrap_or_default()))
        {
            return Some(format!("the step {} is not in its place", subject.quoted()));
        }
        let state = if self.is_done { "done" } else { "not done" };
        if shown.done == self.is_done {
            None
        } else {
            Some(format!("the step {} must be {state}", subject.quoted()))
        }
    }
}
